//! Decides where every message goes. It does no I/O: lines come in with the time, and go out
//! through outboxes, while launches and records are ordered from the supervisor.

mod admission;
mod answers;
mod call;
mod cancellation;
mod completion;
mod confirmations;
mod ending;
mod host;
mod listing;
mod notices;
mod parking;
mod process;
mod questions;
mod reply;
mod requests;
mod resources;
mod rounds;
mod search;
mod sights;
mod standing;
mod subscriptions;
mod surveys;
mod tasks;
#[cfg(test)]
mod tests;
mod timers;
mod upstream;
mod visits;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use mcpctl_store::Observed;
use mcpctl_trust::ServerName;
use mcpctl_trust::profile::Profiles;
use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::catalog::{Catalog, Server};
use crate::journal::Journal;
use crate::launch::Grace;
use crate::lists::Groups;
use crate::outbox::{Drain, Outbox};

pub use questions::answer_alone;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct HostId(u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProcessId(u64);

/// Also the id and the progress token that the server sees.
type CallId = u64;

/// From JSON text. Some servers give a number back as a string.
fn call_id(text: &str) -> Option<CallId> {
    text.trim_matches('"').parse().ok()
}

pub enum Order {
    Launch(Job),
    Record {
        server: Arc<Server>,
        observed: Box<Observed>,
    },
    /// Call [`Router::tick`] then.
    Wake(Instant),
}

pub struct Job {
    pub id: ProcessId,
    pub server: Arc<Server>,
    pub not_before: Instant,
    pub input: (Outbox, Drain),
    pub commands: UnboundedReceiver<Command>,
}

pub enum Command {
    Survey(Groups),
    Stop(Grace),
}

pub struct Router {
    now: Instant,
    alarm: Option<Instant>,
    orders: UnboundedSender<Order>,
    journal: Rc<Journal>,
    catalog: Catalog,
    profiles: Profiles,
    standings: FxHashMap<ServerName, standing::Standing>,
    hosts: FxHashMap<HostId, host::Host>,
    processes: FxHashMap<ProcessId, process::Process>,
    calls: FxHashMap<CallId, call::Call>,
    /// Lists that wait for a survey under way.
    deferred: Vec<listing::Deferred>,
    /// Calls with questions that their modern host has not seen yet.
    to_present: Vec<CallId>,
    last_id: u64,
}

impl Router {
    pub fn new(orders: UnboundedSender<Order>, journal: Rc<Journal>, now: Instant) -> Self {
        Self {
            now,
            alarm: None,
            orders,
            journal,
            catalog: Catalog::default(),
            profiles: Profiles::default(),
            standings: FxHashMap::default(),
            hosts: FxHashMap::default(),
            processes: FxHashMap::default(),
            calls: FxHashMap::default(),
            deferred: Vec::new(),
            to_present: Vec::new(),
            last_id: 0,
        }
    }

    /// Handles the events that came at one moment.
    pub fn at<T>(&mut self, now: Instant, events: impl FnOnce(&mut Self) -> T) -> T {
        self.now = now;
        let outcome = events(self);
        self.present_questions();
        outcome
    }

    /// Even, since a connection's own ids are odd.
    fn new_id(&mut self) -> u64 {
        self.last_id += 2;
        self.last_id
    }

    fn order(&self, order: Order) {
        // The supervisor stops listening only when the daemon ends.
        let _ = self.orders.send(order);
    }

    fn wake_by(&mut self, time: Instant) {
        if self.alarm.is_none_or(|alarm| time < alarm) {
            self.alarm = Some(time);
            self.order(Order::Wake(time));
        }
    }
}
