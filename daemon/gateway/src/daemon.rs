//! The daemon's start and end.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use mcpctl_store::{Folders, Socket};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, UnixListener};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use crate::state::State;
use crate::{control, endpoint, holds, manager, supervisor, watch};

/// For last answers to reach their hosts.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Options {
    pub http: Option<SocketAddr>,
    /// Called once hosts can connect.
    pub on_ready: Box<dyn FnOnce()>,
}

#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error("a daemon is running already")]
    AlreadyRunning,
    #[error("{0} is not a loopback address, and the HTTP endpoint is for this machine only")]
    NotLoopback(SocketAddr),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(transparent)]
    Store(#[from] mcpctl_store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn run(folders: Folders, options: Options) -> Result<(), DaemonError> {
    mcpctl_sandbox::share_one_heap();
    let activated = listenfd::ListenFd::from_env().take_unix_listener(0)?;
    let settings = folders.read_settings()?;
    let http = options.http.or(settings.http);
    if let Some(address) = http.filter(|address| !address.ip().is_loopback()) {
        return Err(DaemonError::NotLoopback(address));
    }
    folders.create()?;
    let _lock = lock(&folders, activated.is_some())?;
    // A daemon that was run by hand may have replaced the path of systemd's socket.
    let activated = activated.filter(|_| folders.connect(Socket::Mcp).is_ok());
    crate::launch::cgroup::take_over();
    // Each process takes five descriptors, and each connection that it makes takes six.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).map_err(io::Error::from)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most).map_err(io::Error::from)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_secs(1))
        .build()?;
    LocalSet::new().block_on(&runtime, async {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (orders, received) = tokio::sync::mpsc::unbounded_channel();
        let state = Rc::new(State::new(folders, orders, settings.audit));
        if let Some(address) = http {
            let listener = TcpListener::bind(address)
                .await
                .map_err(|error| DaemonError::Listen(address, error))?;
            state.http.set(Some(listener.local_addr()?));
            spawn_local(endpoint::http::serve(state.clone(), listener));
        }
        // Both come before the first load, so that no change can fall between them and it.
        let control = asynchronous(state.folders.listen(Socket::Control)?)?;
        match watch::start(state.clone()) {
            Ok(reloads) => drop(spawn_local(reloads)),
            Err(error) => {
                tracing::warn!("hand edits are not noticed until the next command: {error}")
            }
        }
        let mcp = asynchronous(activated.map_or_else(|| state.folders.listen(Socket::Mcp), Ok)?)?;
        state.reload().await;
        spawn_local(supervisor::run(state.clone(), received));
        spawn_local(state.journal.clone().keep_writing(state.folders.audit_log()));
        spawn_local(state.clone().tidy());
        spawn_local(state.clone().stay_awake());
        spawn_local(holds::announce(state.clone()));
        let accepting = [
            spawn_local(endpoint::accept(state.clone(), control, control::serve)),
            spawn_local(endpoint::accept(state.clone(), mcp, endpoint::socket::serve)),
        ];
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            http = state.http.get().map(tracing::field::display),
            "ready"
        );
        manager::tell("READY=1");
        (options.on_ready)();

        tokio::select! {
            () = state.shutdown.notified() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("shutting down");
        manager::tell("STOPPING=1");
        accepting.iter().for_each(|task| task.abort());
        state.is_ending.set(true);
        state.route(|router| router.stop_all());
        state.changed.notify_waiters();
        let farewell = tokio::time::timeout(FAREWELL, state.until(|| state.connections.get() == 0));
        let _ = tokio::join!(state.stopped_are_gone(), farewell);
        state.route(|router| router.disconnect_all());
        state.journal.flush(&state.folders.audit_log()).await;
        Ok(())
    })
}

/// Under systemd the service is the daemon, so one that was started on demand makes way.
fn lock(folders: &Folders, is_service: bool) -> Result<std::fs::File, DaemonError> {
    if let Some(lock) = folders.lock_daemon()? {
        return Ok(lock);
    }
    if is_service {
        control::ask(folders, &control::Request::Shutdown)?;
    }
    folders.lock_daemon()?.ok_or(DaemonError::AlreadyRunning)
}

fn asynchronous(listener: std::os::unix::net::UnixListener) -> io::Result<UnixListener> {
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}
