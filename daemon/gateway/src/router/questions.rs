//! A server's questions: who gets them, and how they reach a legacy host as real requests.

use std::path::PathBuf;

use mcpctl_protocol::question::{Asker, MAX_OPEN, Question, Topic};
use mcpctl_protocol::{Era, Object, RpcError, code, compose, quote, roots, tasks};
use mcpctl_store::random_id;

use super::{CallId, HostId, ProcessId, Router};
use crate::catalog::Server;
use crate::outbox::Outbox;

/// A question that a legacy host has been sent.
pub struct Asked {
    pub process: ProcessId,
    pub topic: Topic,
    pub origin: Origin,
    pub stream: Outbox,
}

pub enum Origin {
    /// A legacy server's request, by its id.
    Request(Box<str>),
    /// An entry of a modern server's `inputRequests`.
    Round(CallId, String),
}

impl Asked {
    pub fn is_for_call(&self, id: CallId) -> bool {
        matches!(self.origin, Origin::Round(call, _) if call == id)
    }
}

impl Server {
    pub(super) fn asker(&self) -> Asker<'_> {
        Asker { server: self.name.as_str(), may_sample: self.spec.policy.sampling }
    }
}

/// The answer to a legacy server's request when there is no host to ask.
pub fn answer_alone(method: &str, granted: &[PathBuf]) -> Result<Object<'static>, RpcError> {
    match method {
        "ping" => Ok(Object::default()),
        "roots/list" => Ok(roots::granted(granted)),
        _ => Err(RpcError::new(
            code::METHOD_NOT_FOUND,
            "mcpctl: there is no single host to ask. A server that asks needs `share = \"host\"`, and a call in flight.",
        )),
    }
}

impl Router {
    pub(super) fn server_asked(
        &mut self,
        id: ProcessId,
        request: &str,
        method: &str,
        params: Object,
    ) {
        let Some(process) = self.processes.get(&id) else { return };
        let (server, input) = (process.server.clone(), process.input.clone());
        let owner = process.owner.filter(|_| server.era == Era::Legacy && method != "ping");
        let refusal = match owner.map(|host| self.ask_owner(id, host, request, method, params)) {
            Some(Ok(true)) => return,
            Some(Err(refusal)) if method != "roots/list" => Err(refusal),
            _ => answer_alone(method, &server.folders),
        };
        match refusal {
            Ok(result) => input.tell(compose::result(request, result)),
            Err(error) => input.tell(compose::error(request, error)),
        }
    }

    /// False if there is no way to reach the host.
    fn ask_owner(
        &mut self,
        id: ProcessId,
        host_id: HostId,
        request: &str,
        method: &str,
        mut params: Object,
    ) -> Result<bool, RpcError> {
        let (process, Some(host)) = (&self.processes[&id], self.hosts.get(&host_id)) else {
            return Ok(false);
        };
        let server = process.server.clone();
        let calls = || process.calls.iter().rev().map(|id| (*id, &self.calls[id]));
        // The process serves this host alone, so any of its calls can carry the question.
        let askable =
            || calls().filter(|(_, call)| call.caller.era() == Era::Modern && call.may_ask());
        let carrier = askable().find(|(_, call)| call.reply.is_some()).or_else(|| askable().next());
        if host.is_mute {
            return Ok(false);
        }
        if let Some((call_id, call)) = carrier {
            tasks::remove_related(&mut params);
            let question = Question::admit(method, params, &server.asker(), &call.caller)?;
            return self.park(call_id, request, question).map(|()| true);
        }
        let streams =
            calls().filter_map(|(_, call)| Some(&call.reply.as_ref()?.stream)).chain(&host.stream);
        let (Some(session), Some(stream)) =
            (&host.session, streams.into_iter().find(|stream| !stream.is_closed()))
        else {
            return Ok(false);
        };
        tasks::publish_related(&mut params, server.name.as_str());
        let question = Question::admit(method, params, &server.asker(), &session.caller)
            .map_err(for_legacy)?;
        let asked = Asked {
            process: id,
            topic: question.topic,
            origin: Origin::Request(request.into()),
            stream: stream.clone(),
        };
        self.ask(host_id, &question, asked).map(|()| true)
    }

    pub(super) fn ask(
        &mut self,
        host: HostId,
        question: &Question,
        asked: Asked,
    ) -> Result<(), RpcError> {
        let host =
            self.hosts.get_mut(&host).filter(|host| !host.is_mute && !asked.stream.is_closed());
        let host = host.ok_or_else(|| RpcError::internal("mcpctl: the host has left."))?;
        if host.asked.values().filter(|open| open.process == asked.process).count() >= MAX_OPEN {
            return Err(too_many());
        }
        // A server that asks and cancels without end must not fill the host's queue.
        if asked.stream.is_congested() {
            return Err(RpcError::internal(
                "mcpctl: the host is not keeping up with its messages.",
            ));
        }
        let id = question_id();
        if !asked.stream.send_within(host.limits().message_bytes, question.as_request(&id)) {
            return Err(RpcError::invalid_request(
                "mcpctl: the request is too long for this host.",
            ));
        }
        host.asked.insert(id, asked);
        Ok(())
    }

    /// An error is the JSON text of one.
    pub(super) fn host_answered(
        &mut self,
        host: HostId,
        id: &str,
        outcome: Result<Object, String>,
    ) {
        if let Some(asked) = self.hosts.get_mut(&host).and_then(|host| host.asked.remove(id)) {
            self.relay_answer(asked, outcome);
        } else {
            self.confirmation_answered(host, id, outcome.ok());
        }
    }

    fn relay_answer(&mut self, asked: Asked, outcome: Result<Object, String>) {
        let Some(process) = self.processes.get_mut(&asked.process) else { return };
        process.note_heard(self.now);
        let outcome = match outcome {
            outcome if asked.topic == Topic::Roots => {
                Ok(roots::cut(&outcome.unwrap_or_default(), &process.server.folders).to_string())
            }
            Ok(mut answer) => {
                tasks::remove_related(&mut answer);
                Ok(answer.to_string())
            }
            Err(error) => Err(error),
        };
        match (asked.origin, outcome) {
            (Origin::Request(id), Ok(answer)) => process.input.send(compose::result(id, answer)),
            (Origin::Request(id), Err(error)) => process.input.send(compose::error(id, error)),
            (Origin::Round(call, key), Ok(answer)) => self.gather(call, Some((key, answer))),
            (Origin::Round(call, _), Err(error)) => {
                if let Some(call) = self.remove_call(call) {
                    call.fail(error);
                }
            }
        }
        self.check_process(asked.process);
    }

    /// Tells the host that these need no answer, and whoever still waits that none will come.
    pub(super) fn withdraw_questions(&mut self, host: HostId, test: impl Fn(&Asked) -> bool) {
        for asked in self.take_back(host, test) {
            self.relay_answer(
                asked,
                Err(RpcError::internal("mcpctl: the host has left.").to_string()),
            );
        }
    }

    /// A legacy server has cancelled its own request.
    pub(super) fn question_cancelled(&mut self, process: ProcessId, request: &str) {
        let Some(owner) = self.processes[&process].owner else { return };
        self.take_back(owner, |asked| {
            asked.process == process
                && matches!(&asked.origin, Origin::Request(id) if **id == *request)
        });
        for id in &self.processes[&process].calls {
            if let Some(parking) = self.calls.get_mut(id).and_then(|call| call.parking.as_mut()) {
                parking.forget(request);
            }
        }
    }

    fn take_back(&mut self, host: HostId, test: impl Fn(&Asked) -> bool) -> Vec<Asked> {
        let Some(host) = self.hosts.get_mut(&host) else { return Vec::new() };
        let mut taken = Vec::new();
        for (id, asked) in host.asked.extract_if(|_, asked| test(asked)) {
            asked.stream.send(compose::cancellation(id));
            taken.push(asked);
        }
        taken
    }
}

/// As JSON. Random, so that a late answer meant for an earlier daemon matches nothing.
pub(super) fn question_id() -> String {
    quote(&format!("mcpctl-{}", &random_id()[..12]))
}

pub(super) fn too_many() -> RpcError {
    RpcError::internal(format!(
        "mcpctl: a server may have {MAX_OPEN} questions open, of 64 MiB in all."
    ))
}

/// The legacy era has no code for a missing capability.
pub(super) fn for_legacy(error: RpcError) -> RpcError {
    if error.code == code::MISSING_CAPABILITY {
        RpcError::new(code::METHOD_NOT_FOUND, error.message)
    } else {
        error
    }
}
