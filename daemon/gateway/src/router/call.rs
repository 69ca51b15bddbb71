//! A request on its way to a server.

use std::fmt::Display;

use mcpctl_protocol::caller::Caller;
use mcpctl_protocol::translate::{self, Onward};
use mcpctl_protocol::{Era, MAX_MESSAGE, Object, RpcError, compose, roots};
use mcpctl_trust::{Digest, Key};

use super::admission::Permit;
use super::parking::Parking;
use super::process::Process;
use super::reply::Reply;
use super::rounds::Round;
use super::subscriptions::Watch;
use super::{CallId, HostId, ProcessId, Router};

pub struct Request {
    pub host: HostId,
    pub caller: Caller,
    pub reply: Reply,
}

/// What a call is about, as far as mcpctl must know.
#[derive(Default)]
pub struct Target {
    /// The pin that must match for the call to pass.
    pub item: Option<Key>,
    pub resource: Option<Box<Watch>>,
    /// The server's id of the task.
    pub task: Option<String>,
    /// A legacy tool that runs only as a task, for a host that knows of no such thing.
    pub hides_task: bool,
    /// Of the call as its user confirmed it.
    pub confirmed: Option<Box<Digest>>,
}

pub struct Call {
    pub host: HostId,
    pub caller: Caller,
    /// None while it is parked.
    pub reply: Option<Reply>,
    pub process: ProcessId,
    pub method: &'static str,
    pub target: Target,
    pub progress_token: Option<Box<str>>,
    /// Kept only while it waits, or if it may have to be sent again with answers.
    pub params: Option<String>,
    pub is_at_server: bool,
    pub met_refusal: bool,
    pub rounds: usize,
    pub round: Option<Box<Round>>,
    pub parking: Option<Box<Parking>>,
}

impl Router {
    /// Sends the call under a new id, or queues it until its process has been compared with the pins.
    pub(super) fn submit(&mut self, mut call: Call, params: Object) -> CallId {
        let id = self.new_id();
        let (Some(host), Some(process)) =
            (self.hosts.get_mut(&call.host), self.processes.get_mut(&call.process))
        else {
            call.fail(RpcError::internal("mcpctl: the server has stopped."));
            return id;
        };
        if process.input.is_full() || process.waiting_bytes > MAX_MESSAGE {
            call.fail(not_reading(process));
            return id;
        }
        host.calls.insert(id);
        process.note_call(id, self.now);
        let (process_id, deadline) = (call.process, process.next_check());
        if process.is_checked() {
            self.calls.insert(id, call);
            self.pass(id, params);
        } else {
            process.waiting_bytes += call.params.insert(params.to_string()).len();
            process.waiting.push(id);
            self.calls.insert(id, call);
            self.consider_survey(process_id, true);
        }
        if let Some(deadline) = deadline {
            self.wake_by(deadline);
        }
        id
    }

    pub(super) fn send(&mut self, id: CallId, mut params: Object, _: Permit) {
        if self.calls[&id].method == "resources/subscribe" && !self.subscribe(id) {
            return;
        }
        self.ask_for_logs(id);
        let Some(call) = self.calls.get_mut(&id) else { return };
        let Some(process) = self.processes.get_mut(&call.process) else { return };
        let server = &process.server;
        let session =
            self.hosts[&call.host].session.as_ref().filter(|_| call.caller.era() == Era::Legacy);
        if server.era == Era::Modern {
            roots::cut_responses(&mut params, &server.folders);
            call.params = session.map(|_| params.to_string());
        }
        let onward = Onward {
            server: server.era,
            session,
            may_sample: server.spec.policy.sampling,
            token: id,
        };
        call.progress_token =
            translate::request(&mut params, &onward).or(call.progress_token.take());
        if call.target.hides_task && call.target.task.is_none() {
            params.set("task", "{}");
        }
        (call.is_at_server, call.met_refusal) = (true, false);
        process.input.send(compose::request(id, call.method, params));
        process.pulse.has_served = true;
    }

    /// Takes a call out of every table.
    pub(super) fn remove_call(&mut self, id: CallId) -> Option<Call> {
        let mut call = self.calls.remove(&id)?;
        if let Some(host) = self.hosts.get_mut(&call.host) {
            host.calls.remove(&id);
        }
        if let Some(process) = self.processes.get_mut(&call.process) {
            process.calls.remove(&id);
            process.used_at = self.now;
            if let Some(index) = process.waiting.iter().position(|waiting| *waiting == id) {
                process.waiting.remove(index);
                process.waiting_bytes -= call.params.take().map_or(0, |params| params.len());
            }
            if let Some(parking) = &call.parking {
                parking.refuse_open(&process.input);
            }
            if let Some(deadline) = process.next_check() {
                self.wake_by(deadline);
            }
        }
        self.withdraw_questions(call.host, |asked| asked.is_for_call(id));
        Some(call)
    }

    pub(super) fn fail(&mut self, id: CallId, error: RpcError) {
        if !self.keep_for_resume(id, Err(&error))
            && let Some(call) = self.remove_call(id)
        {
            if call.method == "resources/subscribe" && call.is_at_server {
                self.undo_subscribe(&call);
            }
            call.fail(error);
        }
    }
}

pub(super) fn not_reading(process: &Process) -> RpcError {
    RpcError::internal(format!("mcpctl: `{}` is not reading its calls.", process.server.name))
}

impl Call {
    pub fn new(
        Request { host, caller, reply }: Request,
        process: ProcessId,
        target: Target,
    ) -> Self {
        Self {
            host,
            caller,
            method: reply.method,
            reply: Some(reply),
            process,
            target,
            progress_token: None,
            params: None,
            is_at_server: false,
            met_refusal: false,
            rounds: 0,
            round: None,
            parking: None,
        }
    }

    pub fn fail(self, error: impl Display) {
        if let Some(reply) = self.reply {
            reply.error(error);
        }
    }
}
