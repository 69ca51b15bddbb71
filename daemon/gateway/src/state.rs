//! What the daemon's tasks share.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use mcpctl_store::{Auditing, Edit, Folders, Token};
use mcpctl_trust::ServerName;
use mcpctl_trust::profile::Profiles;
use tokio::sync::{Mutex, Notify, mpsc};

use crate::Rush;
use crate::catalog::Catalog;
use crate::journal::Journal;
use crate::router::{Order, ProcessId, Router};

/// In seconds. Steady work has no end at which to give memory back.
const LONGEST_BURST: usize = 10;

pub struct State {
    pub folders: Arc<Folders>,
    pub started_at: Instant,
    pub http: Cell<Option<std::net::SocketAddr>>,
    router: RefCell<Router>,
    pub journal: Rc<Journal>,
    pub tokens: RefCell<Vec<Token>>,
    /// The processes whose sandbox may still hold anything.
    pub alive: RefCell<HashSet<ProcessId>>,
    /// Notified when a process starts or ends, after a reload, and while the daemon ends.
    pub changed: Notify,
    pub shutdown: Notify,
    pub is_ending: Cell<bool>,
    /// Of hosts on the socket.
    pub connections: Cell<usize>,
    rush: RefCell<Rush>,
    began_rush: Notify,
    has_worked: Cell<bool>,
    began_work: Notify,
    /// Reloads take turns. It holds the problems already logged.
    reloading: Mutex<Problems>,
}

impl State {
    pub fn new(folders: Folders, orders: mpsc::UnboundedSender<Order>, auditing: Auditing) -> Self {
        let journal = Rc::new(Journal::new(auditing));
        Self {
            folders: folders.into(),
            started_at: Instant::now(),
            http: Cell::new(None),
            router: Router::new(orders, journal.clone(), Instant::now()).into(),
            journal,
            tokens: RefCell::default(),
            alive: RefCell::default(),
            changed: Notify::new(),
            shutdown: Notify::new(),
            is_ending: Cell::new(false),
            connections: Cell::new(0),
            rush: Rush::new(Instant::now()).into(),
            began_rush: Notify::new(),
            has_worked: Cell::new(false),
            began_work: Notify::new(),
            reloading: Mutex::default(),
        }
    }

    pub fn route<T>(&self, events: impl FnOnce(&mut Router) -> T) -> T {
        self.route_at(Instant::now(), events)
    }

    /// For lines of a host or a server.
    pub fn route_message<T>(&self, events: impl FnOnce(&mut Router) -> T) -> T {
        let now = Instant::now();
        if self.rush.borrow_mut().note(now) {
            self.began_rush.notify_one();
        }
        self.route_at(now, events)
    }

    fn route_at<T>(&self, now: Instant, events: impl FnOnce(&mut Router) -> T) -> T {
        if !self.has_worked.replace(true) {
            self.began_work.notify_one();
        }
        self.router.borrow_mut().at(now, events)
    }

    /// While this task is ready, the runtime looks for input without going to sleep.
    pub async fn stay_awake(self: Rc<Self>) {
        loop {
            self.began_rush.notified().await;
            loop {
                tokio::task::yield_now().await;
                if !self.rush.borrow_mut().linger() {
                    break;
                }
            }
        }
    }

    /// Gives memory back after each burst of work, and sleeps until the next.
    pub async fn tidy(self: Rc<Self>) {
        loop {
            self.began_work.notified().await;
            self.has_worked.set(false);
            for _ in 0..LONGEST_BURST {
                tokio::time::sleep(2 * mcpctl_protocol::SETTLE).await;
                if !self.has_worked.take() {
                    break;
                }
            }
            mcpctl_sandbox::release_memory();
        }
    }

    pub async fn until(&self, condition: impl Fn() -> bool) {
        while !condition() {
            self.changed.notified().await;
        }
    }

    /// Waits for the processes that the router has let go.
    pub async fn stopped_are_gone(&self) {
        let stopped: Vec<ProcessId> = self.route(|router| {
            self.alive.borrow().iter().copied().filter(|id| !router.has_process(*id)).collect()
        });
        self.until(|| stopped.iter().all(|id| !self.alive.borrow().contains(id))).await;
    }

    /// Reads every server again. One that cannot be read is left out, and the others go on.
    pub async fn reload(&self) {
        let mut logged = self.reloading.lock().await;
        let folders = self.folders.clone();
        let Ok(Loaded { servers, tokens, profiles, problems }) =
            tokio::task::spawn_blocking(move || load(&folders)).await
        else {
            return;
        };
        for (name, problem) in problems.difference(&logged) {
            tracing::warn!(
                server = name.as_ref().map(ServerName::as_str),
                "{}",
                problem.escape_debug()
            );
        }
        *logged = problems;
        if !self.is_ending.get() {
            self.tokens.replace(tokens);
            self.route(|router| router.install(servers, profiles));
            self.changed.notify_waiters();
        }
    }
}

type Problems = HashSet<(Option<ServerName>, String)>;

struct Loaded {
    servers: Vec<(Arc<crate::Server>, mcpctl_store::Observed)>,
    tokens: Vec<Token>,
    profiles: Profiles,
    problems: Problems,
}

fn load(folders: &Folders) -> Loaded {
    let mut problems = Problems::new();
    let mut report = |name: Option<&ServerName>, error: &mcpctl_store::Error| {
        problems.insert((name.cloned(), error.to_string()));
    };
    let (profiles, errors) = folders.read_profiles();
    errors.iter().for_each(|error| report(None, error));
    let (names, _) = folders.names().inspect_err(|error| report(None, error)).unwrap_or_default();
    let mut registrations = Vec::new();
    for name in &names {
        match folders.load(name) {
            Ok(registration) => {
                if let Edit::Broken(error) = &registration.edit {
                    report(Some(name), error);
                }
                registrations.push(registration);
            }
            Err(error) => report(Some(name), &error),
        }
    }
    let tokens = folders
        .read_tokens()
        .inspect_err(|error| report(None, error))
        .map(|file| file.tokens)
        .unwrap_or_default();
    let servers = Catalog::servers(&registrations)
        .into_iter()
        .zip(registrations.into_iter().map(|each| each.observed));
    Loaded { servers: servers.collect(), tokens, profiles, problems }
}
