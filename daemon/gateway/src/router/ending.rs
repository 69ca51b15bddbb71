//! The ends of a process, and what becomes of its calls.

use mcpctl_protocol::RpcError;
use mcpctl_store::audit::{Event, Outcome};

use super::{Command, HostId, ProcessId, Router};
use crate::launch::Grace;

impl Router {
    pub(super) fn leave(&mut self, host: HostId, id: ProcessId) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        process.users.remove(&host);
        process.tasks.retain(|_, task| task.host != host);
        process.used_at = self.now;
        if process.owner.is_some() {
            return self.stop(id, Grace::POLITE, "its host has left.");
        }
        self.sync_subscriptions(id);
        self.check_process(id);
    }

    /// It has crashed, hung, or could not start. `cause` is a whole sentence, with its subject.
    pub fn failed(&mut self, id: ProcessId, cause: String, counts: bool) {
        let Some(process) = self.processes.get(&id) else { return };
        tracing::warn!(server = %process.server.name, "{cause}");
        if let Some(standing) = self.standings.get_mut(&process.server.name) {
            standing.note_failure(
                cause.clone(),
                counts,
                self.now.saturating_duration_since(process.started_at),
                self.now,
            );
        }
        self.end(id, Grace::BRIEF, &cause, Outcome::Error);
        self.start_wanted();
    }

    /// It cannot run for these hosts, which says nothing of the server.
    pub fn turn_away(&mut self, id: ProcessId, cause: &str) {
        self.end(id, Grace::BRIEF, cause, Outcome::Error);
    }

    pub(super) fn stop(&mut self, id: ProcessId, grace: Grace, why: &str) {
        let Some(process) = self.processes.get(&id) else { return };
        tracing::info!(server = %process.server.name, "stopping: {why}");
        self.end(id, grace, &format!("`{}` was stopped: {why}", process.server.name), Outcome::Ok);
    }

    fn end(&mut self, id: ProcessId, grace: Grace, cause: &str, outcome: Outcome) {
        let Some(process) = self.processes.remove(&id) else { return };
        self.journal.add(match (&process.listing, outcome) {
            (Some(_), _) => process.record(Event::Exit, outcome, cause, self.now),
            (None, Outcome::Ok) => {
                process.record(Event::Launch, Outcome::Cancelled, cause, self.now)
            }
            (None, _) => process.record(Event::Launch, outcome, cause, self.now),
        });
        let _ = process.commands.send(Command::Stop(grace));
        if let Some(standing) = self.standings.get_mut(&process.server.name) {
            standing.shared.retain(|_, shared| *shared != id);
        }
        for host in &process.users {
            if let Some(host) = self.hosts.get_mut(host) {
                host.processes.remove(&process.server.name);
            }
            self.withdraw_questions(*host, |asked| asked.process == id);
        }
        for call in &process.calls {
            let was_sent = self.calls.get(call).is_some_and(|call| call.is_at_server);
            let effect = if was_sent {
                " The call may have taken effect, and was not sent again."
            } else {
                ""
            };
            let met_refusal = self.calls.get(call).is_some_and(|call| call.met_refusal);
            let advice = if met_refusal {
                format!(" {}", super::answers::refusal_note(&process.server))
            } else {
                String::new()
            };
            self.fail(*call, RpcError::internal(format!("mcpctl: {cause}{effect}{advice}")));
        }
        process.users.iter().for_each(|host| self.announce_changes_to(*host));
        self.answer_deferred();
    }

    pub fn stop_all(&mut self) {
        self.catalog = crate::catalog::Catalog::default();
        self.hosts.values_mut().for_each(|host| host.listens.clear());
        for id in self.processes.keys().copied().collect::<Vec<_>>() {
            self.stop(id, Grace::POLITE, "the daemon is shutting down.");
        }
    }
}
