//! What is read from and rewritten in messages, and what the bridge keeps of them. A line is a message.
#![no_main]

use std::collections::HashSet;
use std::path::PathBuf;

use mcpctl_fuzz::is_json;
use mcpctl_protocol::caller::{Caller, Session, client_name};
use mcpctl_protocol::greeting::Greeting;
use mcpctl_protocol::names::{self, Claim};
use mcpctl_protocol::question::{Asker, Question, Topic};
use mcpctl_protocol::translate::{self, Onward};
use mcpctl_protocol::{
    Era, Message, Object, RpcError, compose, confirmation, meta, reply_id, roots, tasks, uri,
};
use serde_json::Value;

#[allow(dead_code)]
#[path = "../../../ctl/bridge/memory.rs"]
mod memory;

const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
const ABLE_HOST: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"roots":{},"sampling":{},"elicitation":{"form":{},"url":{}}}}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut session = Session::open(&Object::parse(ABLE_HOST).unwrap()).unwrap();
    for message in text.split('\n').filter_map(|line| Message::parse(line).ok()) {
        match message {
            Message::Request { method, params, .. } => {
                session = Session::open(&params).unwrap_or(session);
                request(&params, &session);
                question(&method, &params, &session.caller);
            }
            Message::Response { outcome: Ok(body), .. } => result(&body, &session.caller),
            Message::Response { outcome: Err(body), .. } => error(&body),
            Message::Notification { .. } => {}
        }
    }
    bridge(text);
    naming(text);
});

/// Each member but the `owned` ones keeps its bytes and its order.
fn assert_faithful(before: &Object, after: &Object, owned: &[&str]) {
    let text = after.to_string();
    assert!(is_json(&text), "{text}");
    let is_payload = |(key, _): &(&str, &str)| !owned.contains(key);
    let after = Object::parse(&text).unwrap();
    assert!(before.iter().filter(is_payload).eq(after.iter().filter(is_payload)), "{text}");
}

/// As a peer would read it.
fn tree(json: impl ToString) -> Value {
    serde_json::from_str(&json.to_string()).unwrap_or_default()
}

fn request(params: &Object, session: &Session) {
    client_name(params);
    let Ok(modern) = Caller::from_envelope(params) else { return };
    for server in ERAS {
        let (mut sent, session) = (params.clone(), modern.is_none().then_some(session));
        roots::cut_responses(&mut sent, &["/srv".into()]);
        let onward = Onward { server, session, may_sample: false, token: 9 };
        let token = translate::request(&mut sent, &onward);
        assert_faithful(params, &sent, &["_meta", "inputResponses", "requestState", "task"]);
        assert_eq!(Caller::from_envelope(&sent).unwrap().is_some(), server == Era::Modern);
        let envelope = sent.object("_meta").unwrap_or_default();
        assert_eq!(envelope.get(meta::PROGRESS_TOKEN), token.map(|_| "9"));
        assert!(tree(&envelope)[meta::CAPABILITIES]["sampling"].is_null());
    }
    let asked = tree(confirmation::question("tool", params.get("arguments")).as_request(1));
    let mut lines = asked["params"]["message"].as_str().unwrap().lines().skip(1);
    assert!(lines.all(|line| line.starts_with("  ") && !line.contains(char::is_control)));
}

fn question(method: &str, params: &Object, host: &Caller) {
    let admit = |may_sample| {
        Question::admit(method, params.clone(), &Asker { server: "s", may_sample }, host)
    };
    let Ok(question) = admit(true) else { return };
    assert_eq!(admit(false).is_err(), question.topic == Topic::Sampling);
    let line = question.as_request(1).to_string();
    let request = Object::parse(&line).unwrap();
    let sent = request.object("params").unwrap();
    let marked = if question.topic == Topic::Sampling { "systemPrompt" } else { "message" };
    assert_faithful(params, &sent, &[marked, "includeContext", "task", "_meta", "elicitationId"]);
    assert!(question.topic == Topic::Roots || sent.string(marked).unwrap().starts_with("[s]"));
    assert!(!sent.has("includeContext") && tree(&sent)["_meta"][meta::PROGRESS_TOKEN].is_null());
}

fn result(body: &Object, host: &Caller) {
    for (server, host) in ERAS.into_iter().flat_map(|server| ERAS.map(|host| (server, host))) {
        Greeting::read(server, body);
        let mut sent = body.clone();
        translate::result(&mut sent, "tools/list", server, host);
        let owned = ["_meta", "resultType", "ttlMs", "cacheScope", "structuredContent"];
        assert_faithful(body, &sent, &owned);
    }

    let mut sent = body.clone();
    tasks::publish(&mut sent, "s");
    tasks::publish_related(&mut sent, "s");
    assert_faithful(body, &sent, &["_meta", "task", "taskId"]);
    assert_eq!(tasks::created(&sent), tasks::created(body).map(|id| tasks::public_id("s", &id)));
    if let Some(related) = tree(&sent)["_meta"][meta::RELATED_TASK]["taskId"].as_str() {
        assert!(related.starts_with("s:"), "{sent}");
    }

    let (requests, asker) = (body.get("inputRequests"), Asker { server: "s", may_sample: true });
    if let Ok(all) = Question::admit_all(requests.unwrap_or_default(), &asker, host) {
        let sent = Question::as_input_requests(all.iter().map(|(key, it)| (key.as_str(), it)));
        assert_eq!(Question::admit_all(&sent, &asker, host).unwrap().len(), all.len());
    }

    let folders = ["/h/my notes", "/srv"].map(PathBuf::from);
    let cut = roots::cut(body, &folders);
    assert_eq!(roots::cut(&cut, &folders).to_string(), cut.to_string());
    for root in tree(cut)["roots"].as_array().into_iter().flatten() {
        let path = root["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let parts = path.trim_start_matches("localhost").split('/');
        let parts = Vec::from_iter(parts.filter(|part| !matches!(*part, "" | ".")));
        assert!(matches!(parts[..], ["srv", ..] | ["h", "my notes", ..]) && !parts.contains(&".."));
    }
}

fn error(body: &Object) {
    for (server, host) in [(Era::Legacy, Era::Modern), (Era::Modern, Era::Legacy)] {
        let mut sent = body.clone();
        translate::error(&mut sent, "resources/read", server, host);
        assert_faithful(body, &sent, &["code"]);
        assert!(RpcError::code_of(&sent).is_some());
    }
}

/// The responses are the daemon's. When it dies, each open request gets one error.
fn bridge(text: &str) {
    let (mut memory, mut open, mut written) = (memory::Memory::default(), vec![], String::new());
    for line in text.split('\n').filter(|line| !line.contains("mcpctl-bridge")) {
        match Message::parse(line) {
            Ok(Message::Response { id, .. }) => {
                let answer = compose::result(id, "{}").to_string();
                assert!(memory.note_daemon_line(&answer, &mut written));
                open.iter().position(|it| it == id).map(|index| open.remove(index));
                continue;
            }
            Ok(Message::Request { method, .. }) if method == "subscriptions/listen" => {}
            Ok(Message::Request { id, .. }) => open.push(id.to_owned()),
            Ok(Message::Notification { method, params }) if method == "notifications/cancelled" => {
                open.retain(|id| params.get("requestId") != Some(id));
            }
            _ => continue,
        }
        memory.note_host_line(line);
    }
    let failures = memory.fail_in_flight(&RpcError::internal("gone"));
    let mut failed = Vec::from_iter(failures.lines().map(|line| reply_id(line).unwrap()));
    failed.sort();
    open.sort();
    assert_eq!(failed, open);
    assert!(memory.replay().lines().all(|line| Message::parse(line).is_ok()));
}

/// Each word is the name of a tool, and a template, of two servers.
fn naming(text: &str) {
    let mut words = Vec::from_iter(text.split(' ').take(4));
    words.sort();
    words.dedup();
    let of = |server| words.iter().map(move |name| Claim { server, name, no_prefix: true });
    let claims = Vec::from_iter(of("a").chain(of("b")));
    let (tools, templates) = (names::assign(&claims, names::SMALLEST_MAX), uri::assign(&claims));
    assert_eq!(names::assign(&claims[..words.len()], names::SMALLEST_MAX), tools[..words.len()]);
    assert!(tools.iter().all(|name| name.is_ascii() && name.len() <= names::SMALLEST_MAX));
    for assigned in [&tools, &templates] {
        assert_eq!(HashSet::<&String>::from_iter(assigned).len(), claims.len());
    }
    for (claim, template) in claims.iter().zip(&templates) {
        let own = (claim.server, claim.name);
        assert_eq!(uri::original(template).unwrap_or((claim.server, template)), own);
    }
    if let [a, b, c, value] = &Vec::from_iter(words.iter().map(|it| it.replace('{', "")))[..] {
        let expanded = format!("{a}{value}{b}{value}{c}");
        assert!(uri::fits(&format!("{a}{{x}}{b}{{?y}}{c}"), &expanded));
    }
}
