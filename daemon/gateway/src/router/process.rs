//! One process of a server, and the order to launch it.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpctl_protocol::caller::LogLevel;
use mcpctl_protocol::{Era, RpcError};
use mcpctl_store::audit::{Event, Outcome, Record};
use mcpctl_trust::{Features, Finding, Start};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::surveys::Pace;
use super::tasks::Task;
use super::timers::Pulse;
use super::upstream::Upstream;
use super::{CallId, Command, HostId, Job, Order, ProcessId, Router};
use crate::catalog::Server;
use crate::launch::Listing;
use crate::lists::Groups;
use crate::offer::Offer;
use crate::outbox::{self, Outbox};

/// A call waits for a restart that is this near, and is refused if it is further off.
const MAX_BACKOFF_WAIT: Duration = Duration::from_secs(2);

pub struct Process {
    pub server: Arc<Server>,
    /// None if it is shared.
    pub owner: Option<HostId>,
    pub users: FxHashSet<HostId>,
    pub input: Outbox,
    pub commands: UnboundedSender<Command>,
    pub pid: Option<u32>,
    pub started_at: Instant,
    pub used_at: Instant,
    pub pulse: Pulse,

    pub features: Features,
    /// None until its first survey.
    pub listing: Option<Listing>,
    pub findings: Vec<Finding>,
    pub offer: Rc<Offer>,
    /// The lists that it has called changed since their last survey began.
    pub stale: Groups,
    pub pace: Pace,

    pub calls: BTreeSet<CallId>,
    pub waiting: Vec<CallId>,
    pub waiting_bytes: usize,
    /// When each host last cancelled a call.
    pub cancelled: FxHashMap<HostId, Instant>,
    pub log_level: Option<LogLevel>,
    pub subscribed: Upstream,
    pub tasks: HashMap<String, Task>,
    /// Cancelled calls that were to make a task.
    pub unwanted_tasks: BTreeSet<CallId>,
}

impl Process {
    pub fn record<'a>(
        &'a self,
        event: Event,
        outcome: Outcome,
        detail: &'a str,
        now: Instant,
    ) -> Record<'a> {
        let micros = now.saturating_duration_since(self.started_at).as_micros() as u64;
        let record = Record::now(event, self.server.name.as_str(), detail);
        Record { outcome: Some(outcome), micros: Some(micros), ..record }
    }

    pub fn is_checked(&self) -> bool {
        self.stale.is_empty() && self.pace.under_way.is_none_or(Groups::is_empty)
    }

    pub fn is_eager(&self) -> bool {
        self.server.spec.policy.start == Start::Eager
            && (self.server.project.is_none() || !self.users.is_empty())
    }
}

impl Router {
    pub(super) fn process_for(
        &mut self,
        host_id: HostId,
        server: &Arc<Server>,
    ) -> Result<ProcessId, RpcError> {
        if let Some(id) = self.hosts.get(&host_id).and_then(|host| host.processes.get(&server.name))
        {
            return Ok(*id);
        }
        let project = self
            .hosts
            .get(&host_id)
            .and_then(|host| host.hello.project.clone())
            .filter(|_| server.spec.uses_project());
        if project.is_none() && server.spec.uses_project() {
            return Err(RpcError::internal(format!(
                "mcpctl: `{}` works in the host's project, and this host has none. Use `mcpctl connect`, in the project's folder.",
                server.name
            )));
        }
        let id = match self.standings[&server.name].shared.get(&project) {
            Some(shared) => *shared,
            None => {
                self.launch(&server.in_project(project), (!server.is_shared()).then_some(host_id))?
            }
        };
        if let (Some(process), Some(host)) =
            (self.processes.get_mut(&id), self.hosts.get_mut(&host_id))
        {
            process.users.insert(host_id);
            host.processes.insert(server.name.clone(), id);
        }
        Ok(id)
    }

    pub(super) fn launch(
        &mut self,
        server: &Arc<Server>,
        owner: Option<HostId>,
    ) -> Result<ProcessId, RpcError> {
        let (id, name) = (ProcessId(self.new_id()), &server.name);
        let standing = self
            .standings
            .get_mut(name)
            .ok_or_else(|| RpcError::internal("mcpctl: the server has been removed."))?;
        let not_before = standing.retry_at.unwrap_or(self.now).max(self.now);
        if not_before > self.now + MAX_BACKOFF_WAIT {
            let (cause, seconds) = (
                standing.failure.as_deref().unwrap_or_default(),
                (not_before - self.now).as_secs() + 1,
            );
            return Err(RpcError::internal(format!(
                "mcpctl: {cause} It is not started again for {seconds} s."
            )));
        }
        if owner.is_none() {
            standing.shared.insert(server.project.clone(), id);
        }
        let ((input, drain), (commands, received)) = (outbox::channel(), unbounded_channel());
        let process = Process {
            server: server.clone(),
            owner,
            users: FxHashSet::default(),
            input: input.clone(),
            commands,
            pid: None,
            started_at: not_before,
            used_at: not_before,
            pulse: Pulse::new(not_before),
            features: Features::default(),
            listing: None,
            findings: Vec::new(),
            offer: standing.offer.clone(),
            stale: Groups::default(),
            pace: Pace::starting(self.now),
            calls: BTreeSet::new(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            cancelled: FxHashMap::default(),
            log_level: None,
            subscribed: Upstream::default(),
            tasks: HashMap::new(),
            unwanted_tasks: BTreeSet::new(),
        };
        self.processes.insert(id, process);
        self.order(Order::Launch(Job {
            id,
            server: server.clone(),
            not_before,
            input: (input, drain),
            commands: received,
        }));
        Ok(id)
    }

    pub fn spawned(&mut self, id: ProcessId, pid: u32) {
        if let Some(process) = self.processes.get_mut(&id) {
            process.pid = Some(pid);
        }
    }

    /// The sandbox has refused it something. Any of its calls may be the one that suffers.
    pub fn refused(&mut self, id: ProcessId) {
        for call in self.processes.get(&id).into_iter().flat_map(|process| &process.calls) {
            self.calls.entry(*call).and_modify(|call| call.met_refusal = true);
        }
    }

    pub fn has_process(&self, id: ProcessId) -> bool {
        self.processes.contains_key(&id)
    }

    /// The legacy processes that serve this host alone and have finished their handshake.
    pub(super) fn own_processes(&self, host: HostId) -> Vec<ProcessId> {
        let used =
            self.hosts.get(&host).into_iter().flat_map(|host| host.processes.values().copied());
        let is_own = |process: &Process| {
            process.owner.is_some()
                && process.server.era == Era::Legacy
                && process.listing.is_some()
        };
        used.filter(|id| is_own(&self.processes[id])).collect()
    }
}
