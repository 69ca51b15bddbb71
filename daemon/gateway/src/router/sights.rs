//! Keeps each host to the servers that it is offered.

use std::sync::Arc;

use mcpctl_protocol::RpcError;
use mcpctl_trust::Kind;

use super::host::Host;
use super::reply::Reply;
use super::{CallId, HostId, ProcessId, Router};
use crate::catalog::Server;
use crate::sight::Sight;

impl Router {
    /// Whether the host is offered anything of the server.
    pub(super) fn sees(&self, host: &Host, server: &Server) -> bool {
        host.sight.sees_all_of(server) || {
            let table = self.catalog.table(host.hello.max_name);
            let mut items =
                [Kind::Tool, Kind::Prompt].into_iter().flat_map(|kind| &table.shelf(kind).items);
            items.any(|item| item.server.name == server.name && host.sight.shows(item))
        }
    }

    pub(super) fn servers_of(&self, host: HostId) -> impl Iterator<Item = &Arc<Server>> {
        let host = self.hosts.get(&host);
        self.catalog
            .servers
            .iter()
            .filter(move |server| host.is_some_and(|host| self.sees(host, server)))
    }

    /// The servers whose resources the host may read.
    pub(super) fn sources_of(&self, host: HostId) -> impl Iterator<Item = &Arc<Server>> {
        let sight = self.hosts.get(&host).map(|host| &host.sight);
        let servers = self.catalog.servers.iter();
        servers.filter(move |server| sight.is_some_and(|sight| sight.sees_all_of(server)))
    }

    /// Why the host is offered nothing, if its profile is the cause.
    pub(super) fn explain_closed(&self, host: HostId) -> Option<String> {
        let problem = self.hosts.get(&host)?.sight.problem()?;
        Some(format!(
            "mcpctl: {problem}, so nothing is offered. Ask the user to run `mcpctl profile list`."
        ))
    }

    /// Applies the present profiles, and ends all that the host has with what they now hide.
    pub(super) fn renew_sight(&mut self, id: HostId) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        host.sight = Sight::new(&host.hello, &self.profiles);
        host.relabel(id);
        for listen in &mut host.listens {
            listen.resources.retain(|watch| {
                let server = self.catalog.server(watch.server.as_str());
                server.is_none_or(|server| host.sight.sees_all_of(server))
            });
        }
        let host = &self.hosts[&id];
        let used = host.processes.values().copied();
        let hidden: Vec<ProcessId> =
            used.filter(|id| !self.sees(host, &self.processes[id].server)).collect();
        for process in hidden {
            let calls = self.hosts[&id].calls.iter().copied();
            let calls: Vec<CallId> =
                calls.filter(|call| self.calls[call].process == process).collect();
            let replies = calls.iter().filter_map(|call| self.calls.get_mut(call)?.reply.take());
            let replies: Vec<Reply> = replies.collect();
            self.cancel_where(id, None, |call| call.process == process);
            let error = RpcError::internal(
                "mcpctl: the server is no longer offered to this host. The call may have taken effect.",
            );
            replies.into_iter().for_each(|reply| reply.error(&error));
            self.withdraw_questions(id, |asked| asked.process == process);
            if let Some(host) = self.hosts.get_mut(&id) {
                host.processes.retain(|_, used| *used != process);
            }
            self.leave(id, process);
        }
        self.sync_host(id);
    }
}
