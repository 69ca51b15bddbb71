//! The way back to a host, which travels with its request.

use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;

use mcpctl_protocol::{Era, MAX_MESSAGE, Object, RpcError, compose, question, translate};
use mcpctl_store::audit::Outcome;

use crate::journal::Trace;
use crate::outbox::Outbox;

/// The rest of a message is for the commas, and the errors that stand in for what did not fit.
pub const MAX_GATHERED: usize = MAX_MESSAGE - (2 << 20);

/// Answering consumes it, so no request is answered twice.
pub struct Reply {
    pub id: Box<str>,
    pub method: &'static str,
    pub era: Era,
    /// Also takes the messages that belong to this request.
    pub stream: Outbox,
    pub max_bytes: usize,
    pub gather: Option<Rc<Gather>>,
    /// For the requests that the audit log takes.
    pub trace: Option<Trace>,
}

impl Reply {
    /// With a result of mcpctl's own.
    pub fn ok(self, result: Object) {
        self.result(result, Era::Legacy);
    }

    pub fn result(mut self, mut result: Object, from: Era) {
        if let Some(trace) = &mut self.trace {
            trace.bytes_out = result.size();
            trace.outcome = match () {
                () if result.is_true("isError") => Outcome::Error,
                () if from == Era::Modern && question::is_required(&result) => Outcome::Asked,
                () => Outcome::Ok,
            };
        }
        translate::result(&mut result, self.method, from, self.era);
        self.deliver(Ok(&result));
    }

    /// With a list of mcpctl's own, whose items go straight to the host's buffer.
    pub fn list(self, field: &str, items: &[&str], mut rest: Object) {
        translate::result(&mut rest, self.method, Era::Legacy, self.era);
        self.deliver(Ok(&compose::with_array(field, items, &rest)));
    }

    pub fn error(mut self, error: impl Display) {
        if let Some(trace) = self.trace.as_mut().filter(|trace| trace.outcome != Outcome::Refused) {
            trace.outcome = Outcome::Error;
        }
        self.deliver(Err(&error));
    }

    /// With an error by which mcpctl keeps the call from its server.
    pub fn refuse(mut self, reason: &'static str, message: impl Into<String>) {
        self.note_refusal(reason);
        self.error(RpcError::invalid_params(message));
    }

    pub fn note_refusal(&mut self, reason: &'static str) {
        if let Some(trace) = &mut self.trace {
            (trace.outcome, trace.detail) = (Outcome::Refused, reason);
        }
    }

    /// Tells the audit log what the request is for, unless it knows.
    pub fn note_subject(&mut self, subject: impl FnOnce() -> Rc<str>) {
        if let Some(trace) = &mut self.trace {
            trace.subject.get_or_insert_with(subject);
        }
    }

    fn deliver(mut self, outcome: Result<&dyn Display, &dyn Display>) {
        let response = std::fmt::from_fn(|f| match &outcome {
            Ok(result) => compose::result(&self.id, result).fmt(f),
            Err(error) => compose::error(&self.id, error).fmt(f),
        });
        if let Some(gather) = &self.gather {
            return gather.add(response);
        }
        if !self.stream.send_within(self.max_bytes, response) {
            let message = format!(
                "mcpctl: the answer is over {} MB, at which this host would disconnect. Ask for less.",
                self.max_bytes / 1_000_000
            );
            self.stream.send(compose::error(&self.id, RpcError::internal(message)));
            if let Some(trace) = &mut self.trace {
                (trace.outcome, trace.detail) = (Outcome::Error, "too long for the host");
            }
        }
    }
}

/// Collects the responses to several requests, and hands them on when the last one is done.
pub struct Gather {
    responses: RefCell<Vec<String>>,
    then: Option<Box<dyn FnOnce(Vec<String>)>>,
}

impl Gather {
    pub fn new(then: impl FnOnce(Vec<String>) + 'static) -> Rc<Self> {
        Rc::new(Self { responses: RefCell::default(), then: Some(Box::new(then)) })
    }

    pub fn add(&self, response: impl Display) {
        let mut responses = self.responses.borrow_mut();
        let mut response = response.to_string();
        if responses.iter().map(String::len).sum::<usize>() + response.len() > MAX_GATHERED {
            let error = RpcError::internal(
                "mcpctl: the answers to this batch are together past the limit for one message.",
            );
            let refusal =
                compose::error(mcpctl_protocol::reply_id(&response).unwrap_or("null"), error)
                    .to_string();
            response = refusal;
        }
        responses.push(response);
    }
}

impl Drop for Gather {
    fn drop(&mut self) {
        if let Some(then) = self.then.take() {
            then(self.responses.take());
        }
    }
}
