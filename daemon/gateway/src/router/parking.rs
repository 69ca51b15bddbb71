//! A legacy server's questions for a modern host. The host is answered `input_required` while the
//! call stays open at the server, and its retry takes the call up again.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpctl_protocol::question::{self, MAX_OPEN, Question, Topic};
use mcpctl_protocol::{Era, MAX_MESSAGE, Object, RpcError, compose, meta, roots};
use mcpctl_store::random_id;

use super::call::{Call, Request, Target};
use super::{CallId, Router, questions};
use crate::catalog::Server;
use crate::outbox::Outbox;

/// How long a host may take to come back, which includes its user's thinking.
const LIFETIME: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub struct Parking {
    open: Vec<Open>,
    asked: usize,
    /// Set while the host is away.
    ticket: Option<Ticket>,
    /// How the call ended meanwhile, as JSON text.
    outcome: Option<Result<String, String>>,
}

struct Open {
    key: String,
    request: Box<str>,
    question: Question,
}

struct Ticket {
    state: String,
    expires: Instant,
    /// The retry must be for the same thing.
    subject: (&'static str, mcpctl_trust::ServerName),
}

impl Parking {
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn forget(&mut self, request: &str) {
        self.open.retain(|open| *open.request != *request);
    }

    pub fn refuse_open(&self, server: &Outbox) {
        for open in &self.open {
            server.tell(compose::error(
                &open.request,
                RpcError::internal("mcpctl: the host gave no answer."),
            ));
        }
    }

    pub fn expires(&self) -> Option<Instant> {
        self.ticket.as_ref().map(|ticket| ticket.expires)
    }
}

impl Call {
    /// Whether `input_required` is a valid answer to it.
    pub fn may_ask(&self) -> bool {
        self.target.hides_task
            || matches!(self.method, "tools/call" | "prompts/get" | "resources/read")
    }
}

impl Router {
    pub(super) fn park(
        &mut self,
        id: CallId,
        request: &str,
        question: Question,
    ) -> Result<(), RpcError> {
        let Some(call) = self.calls.get_mut(&id) else { return Ok(()) };
        let parking = call.parking.get_or_insert_default();
        let held: usize = parking.open.iter().map(|open| open.question.size()).sum();
        if parking.open.len() >= MAX_OPEN || held + question.size() > MAX_MESSAGE {
            return Err(questions::too_many());
        }
        parking.asked += 1;
        parking.open.push(Open {
            key: format!("question-{}", parking.asked),
            request: request.into(),
            question,
        });
        self.to_present.push(id);
        Ok(())
    }

    /// Runs after each lot of events, so that questions that came together share a round.
    pub(super) fn present_questions(&mut self) {
        while let Some(id) = self.to_present.pop() {
            let Some(call) = self.calls.get_mut(&id) else { continue };
            let (Some(parking), Some(process)) =
                (&mut call.parking, self.processes.get(&call.process))
            else {
                continue;
            };
            let Some(reply) = call.reply.take_if(|_| parking.is_open()) else { continue };
            let (state, expires) = (random_id(), self.now + LIFETIME);
            let requests = Question::as_input_requests(
                parking.open.iter().map(|open| (open.key.as_str(), &open.question)),
            );
            let result = question::input_required(requests, Some(&state));
            parking.ticket = Some(Ticket {
                state,
                expires,
                subject: (reply.method, process.server.name.clone()),
            });
            reply.result(result, Era::Modern);
            self.wake_by(expires);
        }
    }

    /// False unless the host is away, or has questions to see first.
    pub(super) fn keep_for_resume(
        &mut self,
        id: CallId,
        outcome: Result<&dyn Display, &dyn Display>,
    ) -> bool {
        let Some(call) = self.calls.get_mut(&id) else { return false };
        let is_alive = self.processes.contains_key(&call.process);
        let Some(parking) = call
            .parking
            .as_mut()
            .filter(|parking| parking.ticket.is_some() || (parking.is_open() && is_alive))
        else {
            return false;
        };
        call.is_at_server = false;
        parking
            .outcome
            .get_or_insert_with(|| outcome.map(ToString::to_string).map_err(ToString::to_string));
        true
    }

    pub(super) fn resume(
        &mut self,
        request: Request,
        server: &Arc<Server>,
        target: &Target,
        params: &Object,
    ) {
        let Request { host, caller, reply } = request;
        let state = params.string("requestState").unwrap_or_default();
        let is_it = |id: &&CallId| {
            let call = &self.calls[id];
            let ticket = call.parking.as_ref().and_then(|parking| parking.ticket.as_ref());
            ticket.is_some_and(|ticket| {
                ticket.state == state && ticket.subject == (reply.method, server.name.clone())
            }) && (call.target.hides_task || call.target.item == target.item)
        };
        let id = self.hosts.get(&host).and_then(|host| host.calls.iter().find(is_it)).copied();
        let Some((id, call)) = id.and_then(|id| Some((id, self.calls.get_mut(&id)?))) else {
            return reply.error(RpcError::invalid_params(
                "`requestState` is unknown, used or expired. Make the call again.",
            ));
        };
        let token = params
            .object("_meta")
            .and_then(|envelope| envelope.get(meta::PROGRESS_TOKEN).map(Box::from));
        (call.reply, call.caller, call.progress_token) = (Some(reply), caller, token);
        let (process_id, parking) = (call.process, call.parking.get_or_insert_default());
        parking.ticket = None;

        let (answers, mut process) = (
            params.object("inputResponses").unwrap_or_default(),
            self.processes.get_mut(&process_id),
        );
        parking.open.retain(|open| {
            let Some(process) = &mut process else { return false };
            let Some(answer) = answers.object(&open.key) else { return true };
            let answer = if open.question.topic == Topic::Roots {
                roots::cut(&answer, &process.server.folders)
            } else {
                answer
            };
            process.input.send(compose::result(&open.request, answer));
            process.note_heard(self.now);
            false
        });
        if parking.is_open() {
            self.to_present.push(id);
        } else if let Some(outcome) = parking.outcome.take() {
            let parse = |text| Object::parse(text).unwrap_or_default();
            self.finish(id, server, outcome.as_deref().map(parse).map_err(|error| parse(error)));
        }
        self.check_process(process_id);
    }
}
