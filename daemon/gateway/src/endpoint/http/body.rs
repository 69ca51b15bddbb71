//! Responses: one JSON document where that is all there is, and otherwise an event stream.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http_body_util::Either;
use hyper::body::{Bytes, Frame, SizeHint};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use mcpctl_protocol::{Composed, Era, Message, RpcError, code, reply_id};
use tokio::time::{Instant, Sleep, sleep};

use super::Refusal;
use crate::outbox::Drain;
use crate::queued::Queued;
use crate::router::HostId;
use crate::state::State;

/// Clients give up on a response that stays quiet for five minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub type Body = Either<Pieces, Events>;

pub fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(Either::Left(Pieces::default()));
    *response.status_mut() = status;
    response
}

pub fn json(status: StatusCode, text: Queued) -> Response<Body> {
    let mut response = empty(status).map(|_| Either::Left(Pieces::of(text)));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// What the router sends in answer to one HTTP request.
pub struct Exchange {
    drain: Drain,
    /// In the modern era, hanging up cancels the request.
    cancel: Option<(Rc<State>, HostId)>,
}

impl Exchange {
    pub fn new(drain: Drain, cancel: Option<(Rc<State>, HostId)>) -> Self {
        Self { drain, cancel }
    }

    /// The status depends on the server's first message, so the headers wait for that.
    pub async fn respond(mut self, era: Era, is_request: bool) -> Response<Body> {
        let mut lines = Queued::default();
        match tokio::time::timeout(KEEP_ALIVE, self.drain.take(&mut lines)).await {
            Ok(false) if self.drain.is_closed() => Refusal::unread().into_response(),
            // A request that was cancelled gets an empty stream.
            Ok(false) if !is_request => empty(StatusCode::ACCEPTED),
            Ok(true) if self.drain.is_finished() && is_one_response(&lines.text) => {
                if era == Era::Legacy
                    || matches!(Composed::of(&lines.text), Some(Composed::Result(_)))
                {
                    return json(StatusCode::OK, lines);
                }
                let text = lines.into_string();
                json(status_of(&text), text.into())
            }
            _ => self.into_stream(lines),
        }
    }

    pub fn into_stream(self, first: Queued) -> Response<Body> {
        let events =
            Events { exchange: self, unsent: events(first), quiet: Box::pin(sleep(KEEP_ALIVE)) };
        let mut response = Response::new(Either::Right(events));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        response
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some((state, host)) = self.cancel.as_ref().filter(|_| !self.drain.is_finished()) {
            self.drain.close();
            state.route(|router| router.abandon_closed(*host));
        }
    }
}

fn is_one_response(lines: &str) -> bool {
    (reply_id(lines).is_some() || lines.starts_with('['))
        && memchr::memchr(b'\n', lines.as_bytes()) == Some(lines.len() - 1)
}

/// In the modern era, some errors have one of their own.
fn status_of(response: &str) -> StatusCode {
    let Ok(Message::Response { outcome: Err(error), .. }) = Message::parse(response) else {
        return StatusCode::OK;
    };
    match RpcError::code_of(&error) {
        Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

#[derive(Default)]
pub struct Pieces(std::vec::IntoIter<Bytes>);

impl Pieces {
    fn of(lines: Queued) -> Self {
        Self(lines.into_pieces().into_iter())
    }
}

type NextFrame = Poll<Option<Result<Frame<Bytes>, Infallible>>>;

impl hyper::body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> NextFrame {
        Poll::Ready(self.0.next().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_slice().is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.as_slice().iter().map(|piece| piece.len() as u64).sum())
    }
}

/// No lines give a comment, which keeps the stream alive.
fn events(mut lines: Queued) -> Pieces {
    let event = |line| ["event: message\ndata: ", line, "\n\n"];
    let events = String::from_iter(lines.text.lines().flat_map(event));
    lines.text = if events.is_empty() { ":\n\n".into() } else { events };
    Pieces::of(lines)
}

pub struct Events {
    exchange: Exchange,
    unsent: Pieces,
    quiet: Pin<Box<Sleep>>,
}

impl hyper::body::Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame {
        if self.unsent.is_end_stream() {
            let mut lines = Queued::default();
            match self.exchange.drain.poll_take(context, &mut lines) {
                Poll::Ready(false) => return Poll::Ready(None),
                Poll::Ready(true) => {}
                Poll::Pending => ready!(self.quiet.as_mut().poll(context)),
            }
            self.quiet.as_mut().reset(Instant::now() + KEEP_ALIVE);
            self.unsent = events(lines);
        }
        Pin::new(&mut self.unsent).poll_frame(context)
    }
}
