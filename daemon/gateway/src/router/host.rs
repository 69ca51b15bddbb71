//! One connection, session or token.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use mcpctl_protocol::caller::{HostLimits, Session};
use mcpctl_trust::ServerName;
use rustc_hash::{FxHashMap, FxHashSet};

use super::confirmations::Confirmations;
use super::questions::Asked;
use super::reply::Reply;
use super::resources::Claims;
use super::subscriptions::Listen;
use super::{CallId, HostId, ProcessId, Router};
use crate::control::HostStatus;
use crate::hello::Hello;
use crate::journal;
use crate::outbox::Outbox;
use crate::sight::Sight;

pub struct Host {
    pub hello: Hello,
    pub sight: Sight,
    /// What it calls itself.
    pub client: String,
    /// What its audit records say of it.
    pub label: Rc<str>,
    pub confirmations: Confirmations,
    /// For messages that belong to no request. An HTTP host may have none.
    pub stream: Option<Outbox>,
    pub session: Option<Session>,
    /// Known from its first request.
    pub limits: Option<HostLimits>,
    pub calls: FxHashSet<CallId>,
    /// The process that it uses of each server.
    pub processes: FxHashMap<ServerName, ProcessId>,
    /// By the JSON text of the id that it was sent.
    pub asked: HashMap<String, Asked>,
    pub listens: Vec<Listen>,
    pub claims: Claims,
    /// Of the lists as it was last told of them.
    pub fingerprints: [u64; 3],
    /// It has closed its side, and only waits for answers.
    pub is_mute: bool,
}

impl Host {
    pub fn limits(&self) -> HostLimits {
        self.limits.unwrap_or(HostLimits::NONE)
    }

    /// Those in force, or else the one that it asks for in vain.
    fn profiles(&self) -> String {
        let names: Vec<&str> = self.sight.profile_names().map(|name| name.as_str()).collect();
        self.hello.profile.clone().filter(|_| names.is_empty()).unwrap_or(names.join(","))
    }

    pub fn relabel(&mut self, HostId(id): HostId) {
        let Hello { project, token, .. } = &self.hello;
        self.label = journal::members([
            ("host", self.client.as_str().into()),
            ("connection", format!("{}-{id}", std::process::id()).into()),
            ("token", token.as_deref().unwrap_or_default().into()),
            ("project", project.as_deref().map(Path::to_string_lossy).unwrap_or_default()),
            ("profile", self.profiles().into()),
        ]);
    }
}

impl Router {
    pub fn connect(&mut self, hello: Hello, stream: Option<Outbox>) -> HostId {
        let id = HostId(self.new_id());
        let mut host = Host {
            sight: Sight::new(&hello, &self.profiles),
            client: String::new(),
            label: Rc::default(),
            confirmations: Confirmations::default(),
            hello,
            stream,
            session: None,
            limits: None,
            calls: FxHashSet::default(),
            processes: FxHashMap::default(),
            asked: HashMap::new(),
            listens: Vec::new(),
            claims: Claims::default(),
            fingerprints: [0; 3],
            is_mute: false,
        };
        host.relabel(id);
        self.hosts.insert(id, host);
        self.announce_changes_to(id);
        id
    }

    pub fn set_stream(&mut self, id: HostId, stream: Outbox) {
        if let Some(host) = self.hosts.get_mut(&id) {
            host.stream = Some(stream);
        }
    }

    /// The host will send nothing more. Its stream ends with the answer to its last call.
    pub fn mute(&mut self, id: HostId) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        (host.is_mute, host.stream) = (true, None);
        host.listens.clear();
        self.withdraw_questions(id, |_| true);
        self.refuse_unconfirmed(id);
    }

    pub fn disconnect(&mut self, id: HostId) {
        self.mute(id);
        self.cancel_where(id, None, |_| true);
        self.deferred.retain(|deferred| deferred.host != id);
        for process in
            self.hosts.remove(&id).into_iter().flat_map(|host| host.processes.into_values())
        {
            self.leave(id, process);
        }
    }

    /// So that the calls that still wait for a user get their audit records.
    pub fn disconnect_all(&mut self) {
        self.hosts
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|id| self.disconnect(id));
    }

    /// Cancels the requests whose own stream has been closed.
    pub fn abandon_closed(&mut self, id: HostId) {
        self.cancel_where(id, None, |call| {
            call.reply.as_ref().is_some_and(|reply| reply.stream.is_closed())
        });
        self.end_listens(id, |reply| reply.stream.is_closed());
        self.withdraw_confirmations(id, |reply| reply.stream.is_closed());
    }

    /// Whether someone is still there to be answered. A legacy call goes on when its stream closes.
    pub fn is_busy(&self, id: HostId) -> bool {
        self.hosts.get(&id).is_some_and(|host| {
            let is_open = |reply: &Reply| !reply.stream.is_closed();
            host.listens.iter().any(|listen| listen.reply.is_some())
                || host.calls.iter().any(|call| self.calls[call].reply.as_ref().is_none_or(is_open))
                || host.confirmations.replies().any(is_open)
                || host.stream.as_ref().is_some_and(|stream| !stream.is_closed())
        })
    }

    /// Oldest first.
    pub fn host_status(&self) -> Vec<HostStatus> {
        let mut hosts: Vec<_> = self.hosts.iter().collect();
        hosts.sort_by_key(|(id, _)| id.0);
        let status = |(_, host): (_, &Host)| HostStatus {
            name: host.client.clone(),
            token: host.hello.token.clone(),
            project: host.hello.project.clone(),
            profile: host.profiles(),
            problem: host.sight.problem().map(ToString::to_string),
            calls: host.calls.len(),
        };
        hosts.into_iter().map(status).collect()
    }

    pub fn host_count(&self) -> usize {
        self.hosts.len()
    }
}
