//! One message to the server, and all that comes back for it.

use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use mcpctl_protocol::{
    Era, Frame, MAX_MESSAGE, Object, Revision, RpcError, Skim, batch, code, compose,
};
use reqwest::Response;
use tokio::time::{Instant, sleep, timeout};

use crate::endpoint::{SESSION, VERSION};
use crate::events::{Bookmark, Events};
use crate::link::Sink;
use crate::streams::USUAL_RETRY;
use crate::{Error, Fault, Incoming, Link, Result, web};

/// For the end of a reply that has been answered. Only then can its connection be used again.
const LINGER: Duration = Duration::from_secs(1);
/// For a message that the server need only take.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_DETAIL: usize = 16 << 10;
/// How the TypeScript SDK's examples refuse a session that they do not know.
const UNKNOWN_SESSION: i32 = -32000;

impl Link {
    pub(crate) async fn exchange(
        &self,
        id: Option<&str>,
        method: &str,
        text: String,
        headers: HeaderMap,
        sink: Sink<'_>,
    ) -> Result<()> {
        let Some(id) = id else {
            return match method {
                "notifications/initialized" => self.finish_handshake(text, sink).await,
                _ => self.tell(text).await,
            };
        };
        if method == "initialize" {
            return self.initialize(id, text, sink).await;
        }
        let turn = self.order.lock().await;
        let _turn = (method == "logging/setLevel").then_some(turn);
        let _slot = self.requests.acquire().await;
        if self.has_one_stream.get() {
            return self.post_alone(text).await;
        }
        let began = Instant::now();
        let ask = async {
            let response = self.endpoint.post(text, headers).await?;
            let may_be_outdated = method == "tools/call" && response.status() == 400;
            let note_mismatch = |incoming: Incoming| {
                // The tool's schema may name other headers by now.
                if may_be_outdated
                    && let Incoming::Frame(Frame::Line(line)) = &incoming
                    && error_code(line) == Some(code::HEADER_MISMATCH)
                {
                    sink(Incoming::Gap);
                }
                sink(incoming)
            };
            self.read_reply(id, response, &note_mismatch).await
        };
        match method {
            "logging/setLevel" => timeout(PATIENCE, ask).await.map_err(|_| Fault::Cut)?,
            "subscriptions/listen" => match ask.await {
                // As when the server ends it in so many words, so that it is opened anew.
                Err(error) if error.may_have_run() && error.fault != Fault::NoAnswer => {
                    sleep(self.listens.after(began)).await;
                    deliver(compose::cancellation(id).to_string(), sink);
                    Ok(())
                }
                other => other,
            },
            _ => ask.await,
        }
    }

    async fn initialize(&self, id: &str, text: String, sink: Sink<'_>) -> Result<()> {
        let response = self.endpoint.post(text.clone(), HeaderMap::new()).await?;
        if matches!(response.status().as_u16(), 400 | 404 | 405)
            && let Some(events) = self.find_one_stream().await?
        {
            return tokio::try_join!(self.post_alone(text), follow(events, sink)).map(drop);
        }
        if let Some(session) =
            response.headers().get(SESSION).filter(|_| response.status().is_success())
        {
            self.endpoint.keep_header(SESSION, session.clone());
        }
        let note_revision = |incoming: Incoming| {
            if let Incoming::Frame(Frame::Line(line)) = &incoming
                && let Some(revision) = revision_in(line)
            {
                self.endpoint.keep_header(VERSION, HeaderValue::from_static(revision.as_str()));
            }
            sink(incoming)
        };
        self.read_reply(id, response, &note_revision).await
    }

    /// Sends a notification or a response.
    pub(crate) async fn tell(&self, text: String) -> Result<()> {
        let _slot = self.others.acquire().await;
        timeout(PATIENCE, self.post_alone(text)).await.map_err(|_| Fault::Cut)?
    }

    /// For a message whose reply holds nothing.
    async fn post_alone(&self, text: String) -> Result<()> {
        let response = self.endpoint.post(text, HeaderMap::new()).await?;
        let status = response.status();
        let body = timeout(LINGER, web::body(response, MAX_DETAIL)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        if status.is_success() { Ok(()) } else { Err(self.refusal(status.as_u16(), &body)) }
    }

    async fn read_reply(&self, id: &str, response: Response, sink: Sink<'_>) -> Result<()> {
        if Events::are_in(&response) {
            return self.read_stream(id, Events::of(response), sink).await;
        }
        let status = response.status();
        let body = web::body(response, MAX_MESSAGE).await?;
        let refusal = (!status.is_success()).then(|| self.refusal(status.as_u16(), &body));
        if refusal.as_ref().is_some_and(Error::is_fatal) || !answers(&body, id) {
            return Err(refusal.unwrap_or_else(|| Fault::NoAnswer.because(excerpt(&body))));
        }
        deliver(body, sink);
        Ok(())
    }

    async fn read_stream(&self, id: &str, mut events: Events, sink: Sink<'_>) -> Result<()> {
        let mut bookmark = Bookmark::default();
        loop {
            match events.next("message", &mut bookmark).await {
                Ok(data) => {
                    let is_answer = answers(data.as_bytes(), id);
                    deliver(data, sink);
                    if is_answer {
                        let _ = timeout(LINGER, events.next("message", &mut bookmark)).await;
                        return Ok(());
                    }
                }
                Err(error)
                    if error.fault == Fault::Cut
                        && self.era == Era::Legacy
                        && bookmark.id.is_some() =>
                {
                    // The call has been taken, whatever stops its answer now.
                    let resumed = self.reopen(&bookmark, USUAL_RETRY).await;
                    events = resumed.map_err(|error| match error.fault {
                        Fault::SessionEnded => Fault::SessionCut.into(),
                        _ => Fault::Cut.because(error),
                    })?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub(crate) fn refusal(&self, status: u16, body: &[u8]) -> Error {
        let text = excerpt(body);
        let is_unknown = match (status, error_code(&text)) {
            (404, Some(code::METHOD_NOT_FOUND)) => false,
            (404, _) | (400, Some(UNKNOWN_SESSION)) => true,
            _ => false,
        };
        let is_over = is_unknown && (self.endpoint.has_session() || self.has_one_stream.get());
        if is_over { Fault::SessionEnded } else { Fault::Status(status) }.because(&text)
    }
}

/// Passes on a stream's messages until it ends.
async fn follow(mut events: Events, sink: Sink<'_>) -> Result<()> {
    loop {
        deliver(events.next("message", &mut Bookmark::default()).await?, sink);
    }
}

/// To JSON a line break is a space, and hosts read a message as one line.
pub(crate) fn deliver(message: impl Into<Vec<u8>>, sink: Sink) {
    let mut bytes = message.into();
    for byte in &mut bytes {
        *byte = if matches!(*byte, b'\n' | b'\r') { b' ' } else { *byte };
    }
    let bytes = without_bom(&bytes);
    sink(Incoming::Frame(str::from_utf8(bytes).map_or(Frame::NotText(bytes), Frame::Line)));
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn answers(message: &[u8], id: &str) -> bool {
    let message = without_bom(message).trim_ascii_start();
    let is_answer =
        |one: &[u8]| Skim::of(one).response_id().map(|id| id.trim_matches('"')) == Some(id);
    match message.starts_with(b"[").then(|| batch(str::from_utf8(message).ok()?)).flatten() {
        Some(messages) => messages.iter().any(|one| is_answer(one.as_bytes())),
        None => is_answer(message),
    }
}

fn error_code(message: &str) -> Option<i32> {
    RpcError::code_of(&Object::parse(message).ok()?.object("error")?)
}

fn revision_in(line: &str) -> Option<Revision> {
    Revision::parse(&Object::parse(line).ok()?.object("result")?.string("protocolVersion")?)
}

/// A body too long to quote is left out whole, since a cut could halve a secret past masking.
fn excerpt(body: &[u8]) -> String {
    if body.len() > MAX_DETAIL { String::new() } else { String::from_utf8_lossy(body).into_owned() }
}
