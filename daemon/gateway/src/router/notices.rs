//! A server's notifications, each to the host that it is for and to no other.

use std::time::Duration;

use mcpctl_protocol::caller::LogLevel;
use mcpctl_protocol::{Era, Object, compose, meta, tasks};

use super::{CallId, ProcessId, Router};
use crate::lists::Group;

/// A cancelled call may go on logging for a moment.
const CANCEL_ECHO: Duration = Duration::from_secs(10);

impl Router {
    /// Whether it reached a host.
    pub(super) fn server_notified(
        &mut self,
        id: ProcessId,
        method: &str,
        mut params: Object,
    ) -> bool {
        let Some(process) = self.processes.get_mut(&id) else { return false };
        if let Some(group) = Group::changed_by(method) {
            process.stale.insert(group);
            self.consider_survey(id, false);
            return false;
        }
        tasks::publish_related(&mut params, process.server.name.as_str());
        match method {
            "notifications/progress" => return self.progress(id, params).is_some(),
            "notifications/message" => return self.log(id, params).is_some(),
            "notifications/resources/updated" => self.resource_updated(id, params),
            "notifications/subscriptions/acknowledged" => self.listen_acknowledged(id, &params),
            "notifications/tasks" | "notifications/tasks/status" => {
                self.task_notified(id, method, params)
            }
            "notifications/cancelled" => {
                if let Some(request) = params.get("requestId") {
                    self.question_cancelled(id, request);
                    self.listen_ended(id, request);
                }
            }
            "notifications/elicitation/complete" => {
                return self.tell_owner(id, method, params).is_some();
            }
            _ => {}
        }
        false
    }

    fn progress(&self, id: ProcessId, mut params: Object) -> Option<()> {
        let token = params.get(meta::PROGRESS_TOKEN)?;
        let (host, token, stream) = match self.call_at(id, token) {
            Some(call) => {
                let call = &self.calls[&call];
                (
                    &self.hosts[&call.host],
                    call.progress_token.as_ref()?,
                    &call.reply.as_ref()?.stream,
                )
            }
            // A legacy task reports progress under the token of the call that made it.
            None => {
                let made_by: CallId = token.parse().ok()?;
                let task = self.processes[&id]
                    .tasks
                    .values()
                    .find(|task| task.made_by == made_by && !task.is_done)?;
                let host = self.hosts.get(&task.host).filter(|host| host.session.is_some())?;
                (host, task.progress_token.as_ref()?, host.stream.as_ref()?)
            }
        };
        params.set(meta::PROGRESS_TOKEN, token.to_string());
        stream.offer(
            host.limits().message_bytes,
            compose::notification("notifications/progress", params),
        );
        Some(())
    }

    /// A log names no call. It is delivered only where one host alone can be meant.
    fn log(&self, id: ProcessId, params: Object) -> Option<()> {
        let process = &self.processes[&id];
        let level = LogLevel::from_json(params.get("level")?)?;
        let calls = || {
            process.calls.iter().rev().map(|id| &self.calls[id]).filter(|call| call.is_at_server)
        };
        let host_id = match process.owner {
            Some(owner) => owner,
            None if process.server.era == Era::Legacy => return None,
            None => {
                let cancelled =
                    process.cancelled.iter().filter(|(_, at)| self.now < **at + CANCEL_ECHO);
                let mut hosts =
                    calls().map(|call| call.host).chain(cancelled.map(|(host, _)| *host));
                hosts.next().filter(|first| hosts.all(|other| other == *first))?
            }
        };
        let host = self.hosts.get(&host_id)?;
        // A legacy host hears all until it sets a level, and a modern one nothing.
        let of_session =
            host.session.as_ref().is_some_and(|session| session.caller.log_level <= Some(level));
        let wants = |call: &&super::call::Call| match call.caller.era() {
            Era::Legacy => of_session,
            Era::Modern => call.caller.log_level.is_some_and(|least| least <= level),
        };
        let of_call = calls().filter(wants).find_map(|call| Some(&call.reply.as_ref()?.stream));
        let stream = of_call.or(host.stream.as_ref().filter(|_| of_session))?;
        stream.offer(
            host.limits().message_bytes,
            compose::notification("notifications/message", params),
        );
        Some(())
    }

    fn tell_owner(&self, id: ProcessId, method: &str, params: Object) -> Option<()> {
        let host =
            self.hosts.get(&self.processes[&id].owner?).filter(|host| host.session.is_some())?;
        host.stream
            .as_ref()?
            .offer(host.limits().message_bytes, compose::notification(method, params));
        Some(())
    }

    /// A legacy server has one level, where a modern host names one for each call.
    pub(super) fn ask_for_logs(&mut self, id: CallId) {
        let call = &self.calls[&id];
        let told = self.processes[&call.process].log_level;
        if let Some(level) =
            call.caller.log_level.filter(|level| told.is_none_or(|told| *level < told))
        {
            self.tell_level(call.process, level);
        }
    }

    pub(super) fn tell_level(&mut self, id: ProcessId, level: LogLevel) {
        let request = self.new_id();
        let Some(process) = self.processes.get_mut(&id) else { return };
        if process.server.era == Era::Legacy && process.owner.is_some() && process.features.logging
        {
            process.log_level = Some(level);
            let params = Object::default().with("level", level.json());
            process.input.tell(compose::request(request, "logging/setLevel", params));
        }
    }
}
