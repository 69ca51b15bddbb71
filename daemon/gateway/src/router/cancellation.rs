//! Calls that get no answer, since their host has cancelled them or left.

use mcpctl_protocol::{Object, compose, quote, tasks};

use super::call::Call;
use super::{CallId, HostId, ProcessId, Router};

/// For each process. Past it, the oldest task is left to run.
const MAX_UNWANTED: usize = 1024;

impl Router {
    /// `reason` is JSON text.
    pub(super) fn cancel_where(
        &mut self,
        host: HostId,
        reason: Option<&str>,
        test: impl Fn(&Call) -> bool,
    ) {
        let calls = self.hosts.get(&host).into_iter().flat_map(|host| &host.calls);
        let mut chosen: Vec<CallId> = calls.copied().filter(|id| test(&self.calls[id])).collect();
        chosen.sort_unstable();
        chosen.into_iter().for_each(|id| self.cancel(id, reason));
    }

    fn cancel(&mut self, id: CallId, reason: Option<&str>) {
        let Some(call) = self.remove_call(id) else { return };
        let Some(process) = self.processes.get_mut(&call.process) else { return };
        if call.is_at_server {
            process.note_cancel(id, call.host, self.now);
            if call.target.hides_task && call.target.task.is_none() {
                // Only `tasks/cancel` ends a task, and the id for that is still to come.
                process.unwanted_tasks.insert(id);
                if process.unwanted_tasks.len() > MAX_UNWANTED {
                    process.unwanted_tasks.pop_first();
                }
            } else {
                let mut params = Object::default().with("requestId", id.to_string());
                reason.into_iter().for_each(|reason| params.set("reason", reason));
                process.input.tell(compose::notification("notifications/cancelled", params));
            }
        }
        if let Some(task) = call.target.task.filter(|_| call.target.hides_task) {
            self.cancel_task(call.process, &task);
        }
        self.check_process(call.process);
    }

    /// For a result that no call waits for.
    pub(super) fn cancel_unwanted_task(&mut self, id: ProcessId, request: &str, result: &Object) {
        let process = self.processes.get_mut(&id).zip(super::call_id(request));
        if process.is_some_and(|(process, call)| process.unwanted_tasks.remove(&call))
            && let Some(task) = tasks::created(result)
        {
            self.cancel_task(id, &task);
        }
    }

    fn cancel_task(&mut self, id: ProcessId, task: &str) {
        let params = Object::default().with("taskId", quote(task));
        let request = compose::request(self.new_id(), "tasks/cancel", params);
        self.processes[&id].input.tell(request);
    }
}
