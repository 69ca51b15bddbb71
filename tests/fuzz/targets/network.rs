//! What comes over a network: a client's first bytes, DNS queries, HTTP headers and events.
//! The first byte says which.
#![no_main]

use std::rc::Rc;

use futures_util::{FutureExt, stream};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue, Request};
use mcpctl_egress::{Egress, Proxy};
use mcpctl_fuzz::chunks;
use mcpctl_gateway::{self as catalog, Catalog, Table};
use mcpctl_protocol::{Message, Object, RpcError};
use mcpctl_remote::client;
use mcpctl_store::{Edit, Registration};
use mcpctl_trust::{Definition, Kind, Lock};
use tokio::net::UdpSocket;
use tokio::runtime::LocalRuntime;

#[path = "../../../daemon/remote/src/oauth/challenge.rs"]
mod challenge;
#[allow(dead_code)]
#[path = "../../../daemon/remote/src/error.rs"]
mod error;
#[allow(dead_code)]
#[path = "../../../daemon/remote/src/events.rs"]
mod events;
#[allow(dead_code)]
#[path = "../../../daemon/egress/src/greeting.rs"]
mod greeting;
#[allow(dead_code)]
#[path = "../../../daemon/gateway/src/endpoint/http/guard.rs"]
mod guard;
#[path = "../../../daemon/gateway/src/endpoint/http/headers.rs"]
mod headers;
#[path = "../../../daemon/remote/src/mirror.rs"]
mod mirror;
#[allow(dead_code)]
#[path = "../../../daemon/egress/src/relay.rs"]
mod relay;
use error::{Error, Fault};
use greeting::{Reading, names_in};

type Result<T> = std::result::Result<T, Error>;

/// `guard` and `headers` take it from their parent.
struct Refusal;

impl Refusal {
    fn new(_: http::StatusCode, _: &str) -> Self {
        Self
    }

    fn bad_request(_: RpcError, _: Option<&str>) -> Self {
        Self
    }
}

const TOOL: &str = r#"{"name":"t","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A"},"b":{"properties":{"c":{"type":"integer","x-mcp-header":"C"}}}}}}"#;

thread_local! {
    static TABLE: Rc<Table> = table();
    static NAME_SERVER: (LocalRuntime, UdpSocket) = name_server();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes.split_first() {
        Some((b'G', head)) => first_bytes(head),
        Some((b'D', query)) => look_up(query),
        Some((b'C', value)) => challenges(value),
        Some((b'H', request)) => own_endpoint(request),
        Some((b'M', text)) => str::from_utf8(text).into_iter().for_each(mirrors),
        Some((b'E', stream)) => event_stream(stream),
        _ => {}
    }
});

/// A connection is let through only for the names that all of its first bytes would give.
fn first_bytes(head: &[u8]) {
    let mut length = 0;
    let mut readings = chunks(head).map(|chunk| {
        length += chunk.len();
        names_in(&head[..length])
    });
    if let Some(early @ Reading::Names(_)) = readings.find(|it| *it != Reading::Incomplete) {
        assert_eq!(early, names_in(head));
    }
}

/// With nothing granted, so that it asks no other.
fn name_server() -> (LocalRuntime, UdpSocket) {
    let runtime = LocalRuntime::new().unwrap();
    let client = runtime.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
    let server = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    runtime.block_on(client.connect(server.local_addr().unwrap())).unwrap();
    let egress = Egress::new(Default::default(), Proxy::new(&Default::default()).unwrap(), drop);
    runtime.spawn_local(egress.serve_names(server.into()));
    (runtime, client)
}

/// It answers "no such name" or nothing, and then goes on serving.
fn look_up(query: &[u8]) {
    const NEXT: &[u8] = b"\xff\xff\x01\0\0\x01\0\0\0\0\0\0\x01a\0\0\x01\0\x01";
    if query.starts_with(&NEXT[..2]) {
        return;
    }
    NAME_SERVER.with(|(runtime, client)| {
        runtime.block_on(async {
            client.send(query).await.unwrap();
            client.send(NEXT).await.unwrap();
            let mut reply = [0; 1500];
            while client.recv(&mut reply).await.is_ok() && reply[..2] != NEXT[..2] {
                assert_eq!((&reply[..2], reply[3] & 0xf, reply[7]), (&query[..2], 3, 0));
            }
        })
    })
}

/// Any text is read, and comes back whole from inside quotes.
fn challenges(value: &[u8]) {
    let read = |value| challenge::challenge_in(&HeaderMap::from_iter([(WWW_AUTHENTICATE, value)]));
    let Ok(value) = HeaderValue::from_bytes(value) else { return };
    read(value.clone());
    let Some(text) = value.to_str().ok().filter(|text| text.len() < 1000) else { return };
    let quoted = format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let written = format!("Basic realm={quoted}, Bearer resource_metadata={quoted}, X scope=x");
    let (found, lacks_scope) = read(written.parse().unwrap());
    assert_eq!(
        (found.metadata.as_deref(), found.scopes.len(), lacks_scope),
        (Some(text), 0, false)
    );
}

/// Lines of headers, and then a message.
fn own_endpoint(request: &[u8]) {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let Ok(httparse::Status::Complete((end, all))) = httparse::parse_headers(request, &mut headers)
    else {
        return;
    };
    let head = all.iter().fold(Request::builder(), |head, it| head.header(it.name, it.value));
    let Ok((head, ())) = head.body(()).map(Request::into_parts) else { return };
    if let (Ok(()), Some(origin)) = (guard::check_origin(&head), guard::header(&head, "origin")) {
        // Browsers send it in this form.
        let url = url::Url::parse(origin).ok();
        let url = url.filter(|url| url.origin().ascii_serialization() == origin);
        assert!(url.as_ref().is_none_or(mcpctl_trust::Remote::is_loopback));
    }
    let message = str::from_utf8(&request[end..]).ok().and_then(|text| Message::parse(text).ok());
    let _ = (headers::check_version(&head, None), headers::era(&head, message.as_ref()));
    if let Some(Message::Request { method, params, .. }) = message
        && TABLE.with(|table| headers::check_mirrors(&head, &method, &params, table)).is_ok()
    {
        assert_eq!(guard::header(&head, "mcp-method"), Some(&*method));
    }
}

fn table() -> Rc<Table> {
    let stored = include_str!("../../formats/1/data/locks/remote.json");
    let mut lock: Lock = serde_json::from_str(stored).unwrap();
    lock.current.pins.approved = vec![Definition::new(Kind::Tool, TOOL).unwrap()];
    let spec = mcpctl_trust::Spec { no_prefix: true, ..lock.current.spec.clone() };
    let (name, observed) = ("s".parse().unwrap(), Default::default());
    let server =
        Registration { name, lock, spec, edit: Edit::None, observed, secrets_revision: None };
    Catalog::new(&[server]).table(64)
}

/// The headers that mcpctl sends to a server pass its own endpoint's check, and none can be left out.
fn mirrors(text: &str) {
    let mut mirrors = mirror::Mirrors::default();
    let _ = mirrors.learn(text);
    mirrors.learn(TOOL).unwrap();
    let Ok(arguments) = Object::parse(text) else { return };
    let inner = arguments.get("b").filter(|json| json.starts_with('{')).map(Object::parse);
    let Ok(inner) = inner.transpose().map(Option::unwrap_or_default) else { return };
    let is_primitive = |json: &str| {
        serde_json::from_str(json)
            .is_ok_and(|it: serde_json::Value| !it.is_array() && !it.is_object())
    };
    if !arguments.get("a").into_iter().chain(inner.get("c")).all(is_primitive) {
        return;
    }
    let params = Object::default().with("name", r#""t""#).with("arguments", arguments.to_string());
    let (mut head, ()) = Request::new(()).into_parts();
    head.headers = mirrors.headers("tools/call", &params);
    let check =
        |head| TABLE.with(|table| headers::check_mirrors(&head, "tools/call", &params, table));
    check(head.clone()).unwrap();
    for name in head.headers.keys() {
        let mut short = head.clone();
        short.headers.remove(name);
        assert!(check(short).is_err(), "{name}");
    }
}

/// However it is cut, it gives the messages that the HTML standard's steps give.
fn event_stream(bytes: &[u8]) {
    let pieces = Vec::from_iter(chunks(bytes).map(|chunk| std::io::Result::Ok(chunk.to_vec())));
    let body = reqwest::Body::wrap_stream(stream::iter(pieces));
    let mut events = events::Events::of(http::Response::new(body).into());
    let mut bookmark = events::Bookmark::default();
    let next = || events.next("message", &mut bookmark).now_or_never().unwrap().ok();
    let read = Vec::from_iter(std::iter::from_fn(next));

    let Ok(text) = str::from_utf8(bytes) else { return };
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut expected, mut kind, mut data) = (Vec::new(), "", Vec::new());
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => kind = value,
            "data" => data.push(value),
            _ if line.is_empty() => {
                let message = std::mem::take(&mut data).join("\n");
                if matches!(std::mem::take(&mut kind), "" | "message") && !message.trim().is_empty()
                {
                    expected.push(message);
                }
            }
            _ => {}
        }
    }
    assert_eq!(read, expected);
}
