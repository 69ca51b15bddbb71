//! Carries out the router's orders: runs processes, keeps time and writes down what was seen.

mod life;

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use mcpctl_sandbox::Ending;
use mcpctl_store::Log;
use mcpctl_store::code::CodeError;
use mcpctl_trust::ServerName;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::sleep_until;

use crate::launch::{self, Connection, Grace, Home, LaunchError, Process, Setting};
use crate::recorder::recorder;
use crate::router::{Job, Order};
use crate::state::State;
use life::Life;

const MAX_NOISE_BYTES: usize = 4 << 10;

type SharedLog = Rc<RefCell<Log>>;

pub async fn run(state: Rc<State>, mut orders: UnboundedReceiver<Order>) {
    let mut alarm = None;
    // The processes of one server share its log, so that it is rotated once.
    let mut logs: std::collections::HashMap<ServerName, std::rc::Weak<RefCell<Log>>> =
        Default::default();
    loop {
        let ringing = async move {
            match alarm {
                Some(time) => sleep_until(time).await,
                None => std::future::pending().await,
            }
        };
        let order = tokio::select! {
            Some(order) = orders.recv() => order,
            () = ringing => {
                alarm = None;
                state.route(|router| router.tick());
                continue;
            }
        };
        match order {
            Order::Wake(time) => alarm = Some(time.into()),
            Order::Record { server, observed } => {
                if let Err(error) =
                    state.folders.write_observed(&server.name, server.added, &observed)
                {
                    tracing::warn!(server = %server.name, "{error}");
                }
            }
            Order::Launch(job) => {
                let name = &job.server.name;
                logs.retain(|_, log| log.strong_count() > 0);
                let log = logs
                    .get(name)
                    .and_then(std::rc::Weak::upgrade)
                    .unwrap_or_else(|| Rc::new(state.folders.log(Some(name)).into()));
                logs.insert(name.clone(), Rc::downgrade(&log));
                state.alive.borrow_mut().insert(job.id);
                spawn_local(supervise(state.clone(), job, log));
            }
        }
    }
}

async fn supervise(state: Rc<State>, job: Job, log: SharedLog) {
    let (id, name) = (job.id, job.server.name.clone());
    let report = |error: LaunchError| {
        note(&log, format!("mcpctl: {error} {}", error.detail()).trim_end().as_bytes());
        state.route(|router| {
            let cause = explain(&name, &error, router.is_starting(id));
            match &error {
                LaunchError::Project(_) => router.turn_away(id, &cause),
                error => router.failed(id, cause, calls_for_backoff(error)),
            }
        });
        state.changed.notify_waiters();
    };
    if let Err(error) = live(&state, job, &log, &report).await {
        report(error);
    }
    state.alive.borrow_mut().remove(&id);
    state.changed.notify_waiters();
}

/// The whole life of one process. A failure that leaves it running is reported before it is stopped.
async fn live(
    state: &Rc<State>,
    job: Job,
    log: &SharedLog,
    report: &impl Fn(LaunchError),
) -> Result<(), LaunchError> {
    let Job { id, server, not_before, input: (input, drain), mut commands } = job;
    if not_before > std::time::Instant::now() {
        tokio::select! {
            () = sleep_until(not_before.into()) => {}
            _ = commands.recv() => return Ok(()),
        }
    }
    let connection = Connection::new(input, server.era);
    let life = Life { state, id, server: &server, connection: &connection, log };
    if let Some(remote) = server.spec.remote.clone() {
        return life.afar(remote, drain, commands, report).await;
    }
    let (folders, subject) = (state.folders.clone(), server.clone());
    let setting = Setting {
        home: Home::Kept,
        project: server.project.clone(),
        frozen: server.frozen.clone(),
        new_secrets: Default::default(),
    };
    let started = spawn_blocking(move || launch::start(&folders, subject.subject(), setting));
    let started = started.await.map_err(std::io::Error::from)??;
    let (errors, mask) = (log.clone(), started.mask.clone());
    let on_refusal = recorder(state.clone(), server.clone(), id, started.credentials());
    let (process, stdout) = Process::attach(
        started,
        drain,
        move |bytes| drop(errors.borrow_mut().write_all(bytes)),
        on_refusal,
    )?;
    tracing::info!(server = %server.name, pid = process.id, "started");
    state.route(|router| router.spawned(id, process.id));

    let mut listen = std::pin::pin!(life.listen(stdout, &mask));
    let attend =
        life.attend(commands, |listing| mask.listing(listing), |error| report(mask.error(error)));
    let grace = tokio::select! {
        biased;
        () = &mut listen => return Err(process.stop(Grace::POLITE).await.into()),
        grace = attend => grace,
    };
    // Its output is still read, so that it cannot block on the way out.
    tokio::join!(process.stop(grace), listen);
    Ok(())
}

fn note(log: &SharedLog, line: &[u8]) {
    // A full disk must not stop a server.
    let _ = log.borrow_mut().write_all(&[&line[..line.len().min(MAX_NOISE_BYTES)], b"\n"].concat());
}

/// Not if nothing ran, or if the user only has to log in.
fn calls_for_backoff(error: &LaunchError) -> bool {
    use LaunchError::*;
    match error {
        Code(_) | Store(_) | Hooks(_) | Unsearched(_) => false,
        Remote(error) => error.challenge().is_none(),
        _ => true,
    }
}

/// For hosts, so it holds nothing that the server chose.
fn explain(name: &ServerName, error: &LaunchError, was_starting: bool) -> String {
    match error {
        LaunchError::Code(CodeError::Unreadable(_)) => {
            format!(
                "`{name}` was not started: its code cannot be read. Ask the user to run `mcpctl verify {name}`."
            )
        }
        LaunchError::Code(_) => format!(
            "`{name}` was not started: {error}. Ask the user to review it with `mcpctl diff {name}`."
        ),
        LaunchError::Store(_) | LaunchError::Project(_) | LaunchError::Hooks(_) => {
            format!("`{name}` was not started: {error}.")
        }
        LaunchError::Remote(error) => format!("`{name}` failed: {error}. {}", error.advice(name)),
        LaunchError::Ended(Ending::Intruded { .. }) => {
            format!("`{name}` was stopped: {error}. Tell the user to run `mcpctl why {name}`.")
        }
        _ if was_starting => {
            format!("`{name}` could not start: {error}. See `mcpctl logs {name}`.")
        }
        _ => format!("`{name}` failed: {error}. See `mcpctl logs {name}`."),
    }
}
