//! A connection to a remote server: lines go in, and messages come out as they would from a pipe.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{AbortHandle, AbortRegistration, Abortable};
use futures_util::stream::FuturesUnordered;
use http::{HeaderMap, HeaderValue};
use mcpctl_protocol::{Composed, Era, Frame, MAX_MESSAGE, Message, Revision};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;

use crate::endpoint::{Endpoint, VERSION};
use crate::streams::Backoff;
use crate::{Error, Fault, Mirrors, Result, Target};

/// Each takes a connection. More wait their turn.
const MAX_REQUESTS: usize = 128;
/// Apart from those, so that answers and cancellations never wait behind calls.
const MAX_OTHERS: usize = 16;
const MAX_HELD_BYTES: usize = 2 * MAX_MESSAGE;
/// What a waiting message costs beside its text.
const OVERHEAD: usize = 8 << 10;
const FAREWELL: Duration = Duration::from_millis(500);

/// The source of what is sent.
pub trait Lines {
    /// Replaces `lines` with all that is queued. False at the end.
    fn poll_take(&mut self, context: &mut Context<'_>, lines: &mut String) -> Poll<bool>;
}

pub enum Incoming<'a> {
    Frame(Frame<'a>),
    /// A message has failed. If it is a request, this is its id, and it gets no other answer.
    Failed(Option<&'a str>, &'a Error),
    /// Announcements of changes may have been missed.
    Gap,
}

pub(crate) type Sink<'a> = &'a dyn Fn(Incoming);

struct Outgoing {
    /// That of a request.
    id: Option<String>,
    /// Empty for a response.
    method: String,
    headers: HeaderMap,
    text: String,
    cancellation: AbortRegistration,
}

pub struct Link {
    pub(crate) endpoint: Endpoint,
    pub(crate) era: Era,
    /// The HTTP+SSE transport of 2024, in which all answers come on one stream.
    pub(crate) has_one_stream: Cell<bool>,
    /// Held for a message that later requests must not overtake.
    pub(crate) order: Mutex<()>,
    pub(crate) requests: Semaphore,
    pub(crate) others: Semaphore,
    pub(crate) listens: Backoff,
    mirrors: RefCell<Mirrors>,
    open: RefCell<HashMap<String, AbortHandle>>,
    held_bytes: Cell<usize>,
}

impl Link {
    pub async fn open(target: &Target, era: Era) -> Result<Self> {
        let endpoint = Endpoint::open(target).await?;
        if era == Era::Modern {
            endpoint.keep_header(VERSION, HeaderValue::from_static(Revision::MODERN.as_str()));
        }
        Ok(Self {
            endpoint,
            era,
            has_one_stream: false.into(),
            order: Mutex::default(),
            requests: Semaphore::new(MAX_REQUESTS),
            others: Semaphore::new(MAX_OTHERS),
            listens: Backoff::default(),
            mirrors: RefCell::default(),
            open: RefCell::default(),
            held_bytes: 0.into(),
        })
    }

    pub fn set_mirrors(&self, mirrors: Mirrors) {
        self.mirrors.replace(mirrors);
    }

    /// The newest access tokens that the server has seen.
    pub fn tokens(&self) -> Vec<String> {
        self.endpoint.bearer.iter().flat_map(|bearer| bearer.shown()).collect()
    }

    /// Carries messages until the connection is of no more use, and returns why.
    pub async fn run(&self, mut input: impl Lines, sink: impl Fn(Incoming)) -> Error {
        let (mut lines, mut carried) = (String::new(), FuturesUnordered::new());
        loop {
            tokio::select! {
                biased;
                is_open = poll_fn(|context| input.poll_take(context, &mut lines)) => {
                    if !is_open {
                        return Fault::Busy.into();
                    }
                    // Taken, so that an idle link keeps no long message's buffer.
                    let lines = std::mem::take(&mut lines);
                    let admitted = lines.lines().filter_map(|line| self.admit(line, &sink));
                    carried.extend(admitted.map(|message| self.carry(message, &sink)));
                }
                Some(outcome) = carried.next() => if let Err(error) = outcome {
                    return error;
                },
            }
        }
    }

    pub async fn close(&self) {
        if self.endpoint.has_session() {
            let _ = timeout(FAREWELL, self.endpoint.end_session()).await;
        }
    }

    fn admit(&self, line: &str, sink: Sink) -> Option<Outgoing> {
        let refuse = |error: Error| {
            let id = match Composed::of(line) {
                Some(Composed::Request(id)) => Some(id),
                _ => None,
            };
            sink(Incoming::Failed(id, &error));
        };
        let unsendable = |_| refuse(Error::other("the message cannot be sent as JSON-RPC"));
        let (id, method, params) = match Message::parse(line).map_err(unsendable).ok()? {
            Message::Request { id, method, params } => (Some(id), method, params),
            Message::Notification { method, params } => (None, method, params),
            Message::Response { .. } => Default::default(),
        };
        if method == "notifications/cancelled" {
            let cancelled =
                params.get("requestId").and_then(|id| self.open.borrow_mut().remove(id));
            cancelled.inspect(AbortHandle::abort);
        }
        // To a modern server, hanging up is the cancellation.
        if self.era == Era::Modern && id.is_none() {
            return None;
        }
        if self.held_bytes.get() > MAX_HELD_BYTES {
            refuse(Fault::Busy.into());
            return None;
        }
        self.held_bytes.set(self.held_bytes.get() + line.len() + OVERHEAD);
        let headers = match self.era {
            Era::Modern => self.mirrors.borrow().headers(&method, &params),
            Era::Legacy => HeaderMap::new(),
        };
        let (handle, cancellation) = AbortHandle::new_pair();
        id.map(|id| self.open.borrow_mut().insert(id.into(), handle));
        let (id, method) = (id.map(str::to_owned), method.into_owned());
        Some(Outgoing { id, method, headers, text: line.into(), cancellation })
    }

    async fn carry(&self, message: Outgoing, sink: Sink<'_>) -> Result<()> {
        let Outgoing { id, method, headers, text, cancellation } = message;
        let size = text.len() + OVERHEAD;
        let exchange = self.exchange(id.as_deref(), &method, text, headers, sink);
        let outcome = Abortable::new(exchange, cancellation).await.unwrap_or(Ok(()));
        self.held_bytes.set(self.held_bytes.get() - size);
        id.as_ref().map(|id| self.open.borrow_mut().remove(id));
        let Err(error) = outcome else { return Ok(()) };
        sink(Incoming::Failed(id.as_deref(), &error));
        let is_handshake = matches!(&*method, "initialize" | "notifications/initialized");
        if is_handshake || error.is_fatal() { Err(error) } else { Ok(()) }
    }
}
