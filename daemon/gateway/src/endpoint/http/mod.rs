//! Streamable HTTP at `/mcp`, for both eras.

mod body;
mod connections;
mod guard;
mod headers;
mod hosts;

use std::cell::RefCell;
use std::rc::Rc;

use http_body_util::{BodyExt, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::header::{ALLOW, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use mcpctl_protocol::{Era, MAX_MESSAGE, Message, RpcError, Skim, batch, compose};
use mcpctl_store::Token;

use self::body::{Body, Exchange};
pub use self::connections::serve;
use self::hosts::Hosts;
use crate::state::State;

const SESSION: &str = "mcp-session-id";

struct Endpoint {
    state: Rc<State>,
    hosts: RefCell<Hosts>,
}

/// A request that is turned away before the router sees it.
struct Refusal {
    status: StatusCode,
    error: RpcError,
    id: Option<String>,
}

impl Refusal {
    fn new(status: StatusCode, message: &str) -> Self {
        Self { status, error: RpcError::invalid_request(message), id: None }
    }

    fn bad_request(error: RpcError, id: Option<&str>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, error, id: id.map(str::to_owned) }
    }

    fn unread() -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "This host has left too many responses unread")
    }

    fn into_response(self) -> Response<Body> {
        let text = match self.id {
            Some(id) => compose::error(id, self.error).to_string(),
            None => compose::error_without_id(self.error).to_string(),
        };
        let mut response = body::json(self.status, text.into());
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED => (ALLOW, "POST"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

impl Endpoint {
    async fn handle(&self, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let (head, body) = request.into_parts();
        guard::check_origin(&head)?;
        let token = guard::authenticate(&head, &self.state.tokens.borrow())?;
        if head.uri.path() != "/mcp" {
            return Err(Refusal::new(StatusCode::NOT_FOUND, "The endpoint is /mcp"));
        }
        if head.method != Method::POST && head.headers.contains_key(SESSION) {
            headers::check_version(&head, None)?;
        }
        match head.method {
            Method::POST => self.post(&head, &token, &read_body(body).await?).await,
            Method::GET if head.headers.contains_key(SESSION) => {
                let host = self.session(&head, &token)?;
                let (stream, drain) = host.allowance.channel();
                self.state.route(|router| router.set_stream(host.id, stream));
                Ok(Exchange::new(drain, None).into_stream(Default::default()))
            }
            Method::DELETE if head.headers.contains_key(SESSION) => {
                let host = self.session(&head, &token)?;
                self.hosts.borrow_mut().end(&self.state, |other| other.id == host.id);
                Ok(body::empty(StatusCode::OK))
            }
            _ => Err(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "Without a session, only POST is allowed",
            )),
        }
    }

    async fn post(
        &self,
        head: &Parts,
        token: &Token,
        text: &str,
    ) -> Result<Response<Body>, Refusal> {
        let message = match batch(text) {
            Some(_) => None,
            None => Some(
                Message::parse(text)
                    .map_err(|error| Refusal::bad_request(error, Skim::of(text).request_id()))?,
            ),
        };
        let era = headers::era(head, message.as_ref())?;
        let (host, new_session) = match (&message, era) {
            (_, Era::Modern) => (self.hosts.borrow_mut().of_token(&self.state, token)?, None),
            (Some(Message::Request { method, .. }), _) if method == "initialize" => {
                let (host, session) = self.hosts.borrow_mut().open_session(&self.state, token)?;
                (host, Some(session))
            }
            _ => (self.session(head, token)?, None),
        };
        if let (Some(Message::Request { id, method, params }), Era::Modern) = (&message, era) {
            let table = self.state.route(|router| router.table(host.id));
            headers::check_mirrors(head, method, params, &table)
                .map_err(|error| Refusal::bad_request(error, Some(id)))?;
        }

        let is_request = matches!(message, Some(Message::Request { .. }));
        if is_request && host.allowance.is_spent() {
            return Err(Refusal::unread());
        }
        let (stream, drain) = host.allowance.channel();
        self.state.route_message(|router| match message {
            // Clients that share a token would cancel each other's ids. Theirs is to disconnect.
            Some(Message::Notification { .. }) if era == Era::Modern => {}
            Some(message) => router.host_message(host.id, message, &stream, None),
            None => router.host_line(host.id, text, &stream),
        });
        drop(stream);
        let cancel = (era == Era::Modern).then(|| (self.state.clone(), host.id));
        let mut response = Exchange::new(drain, cancel).respond(era, is_request).await;
        if let Some(session) = new_session.and_then(|session| HeaderValue::try_from(session).ok()) {
            response.headers_mut().insert(SESSION, session);
        }
        Ok(response)
    }

    fn session(&self, head: &Parts, token: &Token) -> Result<hosts::Host, Refusal> {
        let missing = || {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                "Send `initialize` first, and then its Mcp-Session-Id with each request",
            )
        };
        let session = guard::header(head, SESSION).ok_or_else(missing)?;
        let host = self.hosts.borrow_mut().of_session(session, token);
        host.ok_or_else(|| {
            Refusal::new(StatusCode::NOT_FOUND, "The session has ended; send `initialize` again")
        })
    }
}

/// As one line, since it may go on to a server as one.
async fn read_body(body: Incoming) -> Result<String, Refusal> {
    let too_long =
        || Refusal { status: StatusCode::PAYLOAD_TOO_LARGE, error: RpcError::too_long(), id: None };
    if body.size_hint().lower() > MAX_MESSAGE as u64 {
        return Err(too_long());
    }
    let mut bytes = Vec::from(
        Limited::new(body, MAX_MESSAGE).collect().await.map_err(|_| too_long())?.to_bytes(),
    );
    let mut from = 0;
    while let Some(offset) = memchr::memchr2(b'\n', b'\r', &bytes[from..]) {
        from += offset;
        bytes[from] = b' ';
    }
    String::from_utf8(bytes).map_err(|_| Refusal::bad_request(RpcError::not_text(), None))
}
