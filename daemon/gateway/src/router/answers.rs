//! A server's response, on its way back.

use std::sync::Arc;

use mcpctl_protocol::question::{self, Question};
use mcpctl_protocol::{Era, Message, Object, Outcome, RpcError, code, quote, tasks, translate};

use super::call::Call;
use super::reply::Reply;
use super::{CallId, ProcessId, Router, visits};
use crate::catalog::Server;
use crate::launch::Heard;

impl Router {
    /// Returns what belongs in the server's log.
    pub fn server_said<'a>(&mut self, id: ProcessId, heard: Heard<'a>) -> Option<&'a [u8]> {
        match heard {
            Heard::Noise(line) => return Some(line),
            Heard::Lost(call, problem) => {
                let call = self.call_at(id, call)?;
                let message = format!(
                    "mcpctl: the answer of `{}` {problem}.",
                    self.processes[&id].server.name
                );
                self.fail(call, RpcError::internal(message));
            }
            Heard::Message(Message::Response { id: request, outcome }, line) => {
                match (self.call_at(id, request), outcome) {
                    (Some(call), outcome) => self.server_answered(call, outcome),
                    (None, Ok(result)) => {
                        self.listen_ended(id, request);
                        self.cancel_unwanted_task(id, request, &result);
                    }
                    // It could not tell which request it meant, and nor can the router.
                    (None, Err(_)) => return (request == "null").then_some(line.as_bytes()),
                }
            }
            Heard::Message(Message::Request { id: request, method, params }, _) => {
                self.server_asked(id, request, &method, params)
            }
            Heard::Message(Message::Notification { method, params }, line) => {
                let is_log = method == "notifications/message";
                return (!self.server_notified(id, &method, params) && is_log)
                    .then_some(line.as_bytes());
            }
        }
        None
    }

    /// The call that a process means by this id. It can name only those that it was sent.
    pub(super) fn call_at(&self, process: ProcessId, id: &str) -> Option<CallId> {
        let id = super::call_id(id)?;
        self.calls.get(&id).filter(|call| call.process == process && call.is_at_server).map(|_| id)
    }

    fn server_answered(&mut self, id: CallId, outcome: Outcome) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.is_at_server = false;
        let server = self.processes[&call.process].server.clone();
        if let Ok(result) = &outcome {
            let asks = server.era == Era::Modern && question::is_required(result);
            if asks && call.caller.era() == Era::Legacy {
                return self.begin_round(id, result);
            }
            if let Some(task) = tasks::created(result)
                .filter(|_| call.target.hides_task && call.target.task.is_none())
            {
                return self.await_task(id, task);
            }
        }
        let as_text = outcome
            .as_ref()
            .map(|result| result as &dyn std::fmt::Display)
            .map_err(|error| error as &dyn std::fmt::Display);
        if !self.keep_for_resume(id, as_text) {
            self.finish(id, &server, outcome);
        }
    }

    /// `tasks/result` waits for the task, and so stands in for the call.
    fn await_task(&mut self, id: CallId, task: String) {
        let parking = self.calls.get_mut(&id).and_then(|call| call.parking.take());
        let Some(mut call) = self.remove_call(id) else { return };
        let params = Object::default().with("taskId", quote(&task));
        (call.method, call.target.item, call.target.task, call.parking) =
            ("tasks/result", None, Some(task), parking);
        let id = self.submit(call, params);
        self.to_present.push(id);
    }

    pub(super) fn finish(&mut self, id: CallId, server: &Arc<Server>, outcome: Outcome) {
        let Some(mut call) = self.remove_call(id) else { return };
        let Some(reply) = call.reply.take() else { return };
        match outcome {
            Ok(mut result) => match self.fit_result(id, &call, server, &mut result) {
                Ok(()) => reply.result(result, server.era),
                Err(error) => reply.error(error),
            },
            Err(error) => {
                if call.method == "resources/subscribe" {
                    self.undo_subscribe(&call);
                }
                relay_error(&call, server, reply, error);
            }
        }
    }

    /// Changes the ids, names and questions in a result. The rest is not read.
    fn fit_result(
        &mut self,
        id: CallId,
        call: &Call,
        server: &Server,
        result: &mut Object,
    ) -> Result<(), RpcError> {
        mark_questions(result, server, &call.caller)?;
        self.fit_task_result(id, call, server, result);
        self.fit_uris(call, server, result);
        self.carry_confirmation(call, server, result);
        if call.met_refusal && result.is_true("isError") {
            let note = Object::default()
                .with("type", r#""text""#)
                .with("text", quote(&format!("mcpctl: {}", refusal_note(server))))
                .to_string();
            let content = mcpctl_protocol::compose::array(
                result.items("content").into_iter().chain([note.as_str()]),
            );
            result.set("content", content);
        }
        Ok(())
    }
}

fn relay_error(call: &Call, server: &Server, reply: Reply, mut error: Object) {
    // mcpctl offers completions for all servers, whether or not each does.
    if (call.method, RpcError::code_of(&error))
        == ("completion/complete", Some(code::METHOD_NOT_FOUND))
    {
        return reply.ok(Object::default().with("completion", r#"{"values":[]}"#));
    }
    match visits::admit(call, server, &mut error) {
        Ok(Some(requests)) => {
            return reply.result(question::input_required(requests, None), Era::Modern);
        }
        Ok(None) => translate::error(&mut error, call.method, server.era, call.caller.era()),
        Err(refusal) => return reply.error(refusal),
    }
    if call.met_refusal {
        let message = error.string("message").unwrap_or_default();
        error.set("message", quote(&format!("{message} (mcpctl: {})", refusal_note(server))));
    }
    reply.error(error);
}

/// What was refused is the server's own text, so this only says where to find it.
pub(super) fn refusal_note(Server { name, .. }: &Server) -> String {
    format!(
        "The sandbox refused `{name}` some access meanwhile. Ask the user to run `mcpctl why {name}`."
    )
}

/// Admits the `inputRequests` of a result or a task, on their way to a modern host.
pub(super) fn mark_questions(
    object: &mut Object,
    server: &Server,
    host: &mcpctl_protocol::caller::Caller,
) -> Result<(), RpcError> {
    if let Some(requests) = object.get("inputRequests").filter(|_| server.era == Era::Modern) {
        let questions = Question::admit_all(requests, &server.asker(), host)?;
        object.set(
            "inputRequests",
            Question::as_input_requests(
                questions.iter().map(|(key, question)| (key.as_str(), question)),
            ),
        );
    } else if host.era() == Era::Modern {
        object.remove("inputRequests");
    }
    Ok(())
}
