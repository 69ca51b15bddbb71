//! mcpctl's own conversation with a server, beside the calls that it forwards.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use mcpctl_protocol::greeting::{self, Greeting};
use mcpctl_protocol::{
    Era, Frame, MAX_MESSAGE, Message, Object, Revision, RpcError, Skim, batch, code, compose,
};
use tokio::sync::oneshot;

use super::LaunchError;
use crate::lists::Group;
use crate::outbox::Outbox;

/// What a server wrote that is not for the connection itself.
pub enum Heard<'a> {
    Message(Message<'a>, &'a str),
    /// A response to this id that cannot be passed on, and why.
    Lost(&'a str, &'a str),
    Noise(&'a [u8]),
}

enum Answer {
    Result(String),
    Error(String),
    Lost(String),
    Undelivered(mcpctl_remote::Error),
}

pub struct Connection {
    pub input: Outbox,
    pub era: Era,
    /// The shortest that the server has given a pinned list.
    pub list_lifetime: Cell<Option<Duration>>,
    /// Odd, since the router's are even.
    next_id: Cell<u64>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Answer>>>,
    listen: Cell<Option<u64>>,
}

impl Connection {
    pub fn new(input: Outbox, era: Era) -> Self {
        Self {
            input,
            era,
            list_lifetime: None.into(),
            next_id: 1.into(),
            waiting: RefCell::default(),
            listen: None.into(),
        }
    }

    pub async fn greet(&self) -> Result<Greeting, LaunchError> {
        let (method, params) = greeting::opening(self.era);
        let result = match self.request(method, params.clone()).await {
            Err(LaunchError::Refused { error, .. }) if invites_retry(&error) => {
                self.request(method, params).await
            }
            other => other,
        }?;
        let greeting =
            Object::parse(&result).ok().and_then(|result| Greeting::read(self.era, &result));
        let greeting = greeting.ok_or(LaunchError::Revision)?;
        if self.era == Era::Legacy {
            self.input.tell(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        }
        Ok(greeting)
    }

    /// Asks a modern server to announce changes of its lists, unless it is doing so.
    pub fn listen(&self, greeting: &Greeting) {
        if self.era == Era::Modern && greeting.features.list_changed && self.listen.get().is_none()
        {
            let filter = Group::ALL
                .iter()
                .fold(Object::default(), |filter, group| filter.with(group.filter(), "true"));
            let params = greeting::own_params(self.era).with("notifications", filter.to_string());
            self.listen.set(Some(self.send("subscriptions/listen", params)));
        }
    }

    /// Never returns if the server ends first, so the caller watches for that.
    pub async fn request(
        &self,
        method: &'static str,
        params: Object<'_>,
    ) -> Result<String, LaunchError> {
        let (sender, answer) = oneshot::channel();
        self.waiting.borrow_mut().insert(self.send(method, params), sender);
        match answer.await.unwrap_or_else(|_| Answer::Lost("never came".into())) {
            Answer::Result(result) => Ok(result),
            Answer::Error(error) => Err(LaunchError::Refused { method, error }),
            Answer::Lost(problem) => Err(LaunchError::Unusable { method, problem }),
            Answer::Undelivered(error) => Err(error.into()),
        }
    }

    fn send(&self, method: &str, params: Object) -> u64 {
        let id = self.next_id.replace(self.next_id.get() + 2);
        self.input.tell(compose::request(id, method, params));
        id
    }

    pub fn receive(&self, frame: Frame, other: &mut impl FnMut(Heard)) {
        match frame {
            Frame::Line(line) => match batch(line) {
                Some(messages) => {
                    messages.into_iter().for_each(|text| self.receive_text(text, other))
                }
                None => self.receive_text(line, other),
            },
            Frame::NotText(bytes) => self.lose(&Skim::of(bytes), "is not UTF-8", bytes, other),
            Frame::TooLong(skim) => {
                let problem = format!("is longer than the limit of {} MiB", MAX_MESSAGE >> 20);
                self.lose(&skim, &problem, format!("a line that {problem}").as_bytes(), other);
            }
        }
    }

    fn receive_text(&self, text: &str, other: &mut impl FnMut(Heard)) {
        match Message::parse(text) {
            Ok(Message::Response { id, outcome }) if let Some(waiter) = self.waiter(id) => {
                let answer = outcome.map_or_else(
                    |error| Answer::Error(error.to_string()),
                    |result| Answer::Result(result.to_string()),
                );
                let _ = waiter.send(answer);
            }
            // Any list may now change unannounced. The survey that this brings listens again.
            Ok(message)
                if self
                    .listen
                    .get()
                    .is_some_and(|listen| message.ended_request() == Some(listen)) =>
            {
                self.listen.set(None);
                Self::doubt_lists(other);
            }
            Ok(message) => other(Heard::Message(message, text)),
            Err(_) => self.lose(&Skim::of(text), "is not valid JSON-RPC", text.as_bytes(), other),
        }
    }

    /// Acts as though the server had called every list changed.
    pub fn doubt_lists(other: &mut impl FnMut(Heard)) {
        for group in Group::ALL {
            let (method, params) = (group.notification().into(), Object::default());
            other(Heard::Message(Message::Notification { method, params }, ""));
        }
    }

    /// False if the request is not the connection's own.
    pub fn fail(&self, id: &str, error: &mcpctl_remote::Error) -> bool {
        self.waiter(id).map(|waiter| waiter.send(Answer::Undelivered(error.clone()))).is_some()
    }

    /// Someone may be waiting for what could not be read, on either side.
    fn lose(&self, skim: &Skim, problem: &str, text: &[u8], other: &mut impl FnMut(Heard)) {
        other(Heard::Noise(text));
        if let Some(id) = skim.response_id() {
            match self.waiter(id) {
                Some(waiter) => drop(waiter.send(Answer::Lost(problem.into()))),
                None => other(Heard::Lost(id, problem)),
            }
        } else if let Some(id) = skim.request_id().filter(|_| skim.has_method()) {
            let error = RpcError::invalid_request(format!("The request {problem}"));
            self.input.tell(compose::error(id, error));
        }
    }

    fn waiter(&self, id: &str) -> Option<oneshot::Sender<Answer>> {
        let id = id.parse::<u64>().ok().filter(|id| id % 2 == 1)?;
        self.waiting.borrow_mut().remove(&id)
    }
}

/// A server that is being upgraded may refuse the very revision that it says it supports.
fn invites_retry(error: &str) -> bool {
    let error = Object::parse(error).unwrap_or_default();
    RpcError::code_of(&error) == Some(code::UNSUPPORTED_VERSION)
        && error
            .object("data")
            .is_some_and(|data| data.items("supported").contains(&Revision::MODERN.json()))
}
