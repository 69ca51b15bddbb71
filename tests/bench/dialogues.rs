//! What takes more than a request and its answer: questions, tasks and subscriptions.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use mcpctl_protocol::{Message, Object, compose, meta, question, quote, tasks};

use crate::calls::over_direct;
use crate::client::{Client, Era};
use crate::rig::{self, ERAS, Rig, SMALL, word};
use crate::{medians, row, timed};

const URI: &str = "bench://note";
const FORM: &str = r#"{"message":"Go on?","requestedSchema":{"type":"object","properties":{}}}"#;
const CONSENT: &str = r#"{"action":"accept","content":{}}"#;
const DONE: &str = r#"{"resultType":"complete","content":[]}"#;
const TASK: &str = r#""status":"working","createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z""#;

pub fn measure() -> io::Result<()> {
    for server in ERAS {
        println!("with a {} server; tasks are made by hosts of its era", word(server));
        let rig = Rig::new(0, server);
        // A shared legacy server cannot ask.
        let program = rig::own_program().display().to_string();
        rig.world.add("s0", &[], &[&program, "serve", word(server)]);
        let mut clients = vec![rig::direct(server)?];
        clients.extend(rig.hosts()?);
        clients.iter_mut().try_for_each(subscribe)?;
        let asked = over_direct(medians(&mut clients, 2000, ask)?);
        let updated = over_direct(medians(&mut clients, 2000, touch)?);
        row("", ["question", "update"]);
        for (index, client) in clients.iter().enumerate() {
            row(&client.name, [&asked[index], &updated[index]]);
        }
        clients.retain(|client| client.era == server);
        let polled = over_direct(medians(&mut clients, 2000, make_and_poll)?);
        row("", ["task"]);
        clients.iter().zip(polled).for_each(|(client, time)| row(&client.name, [time]));
    }
    Ok(())
}

/// A call in which the server asks once.
fn ask(client: &mut Client) -> io::Result<Duration> {
    let call = client.call("ask", SMALL);
    timed(|| {
        client.send(&call)?;
        if client.era == Era::Legacy {
            client.answer_question(CONSENT)?;
            return client.receive().map(drop);
        }
        let result = client.result()?;
        let asked = Object::parse(&result).map_err(io::Error::other)?;
        let requests = asked.object("inputRequests").ok_or(io::ErrorKind::InvalidData)?;
        let answers =
            requests.iter().fold(Object::default(), |all, (key, _)| all.with(key, CONSENT));
        let state = asked.get("requestState").unwrap_or("null");
        let again = call.with("inputResponses", answers.to_string()).with("requestState", state);
        client.ask(&again).map(drop)
    })
}

fn subscribe(client: &mut Client) -> io::Result<()> {
    if client.era == Era::Legacy {
        client.ask(&client.request("resources/subscribe", "uri", URI, |_| {}))?;
        return client.open_stream(None);
    }
    let filter = format!(r#"{{"resourceSubscriptions":["{URI}"]}}"#);
    let listen = client.request("subscriptions/listen", "name", "", |params| {
        params.remove("name");
        params.set("notifications", filter);
    });
    client.open_stream(Some(&listen))?;
    client.notice("acknowledged")
}

/// A call that changes a resource, until the host has heard of that.
fn touch(client: &mut Client) -> io::Result<Duration> {
    let call = client.call("touch", SMALL);
    timed(|| {
        client.send(&call)?;
        client.notice("resources/updated")?;
        client.receive()
    })
}

fn make_and_poll(client: &mut Client) -> io::Result<Duration> {
    let mut call = client.call("task", SMALL);
    if client.era == Era::Legacy {
        call = call.with("task", "{}");
    }
    timed(|| {
        client.send(&call)?;
        let result = client.result()?;
        let id = Object::parse(&result).ok().and_then(|result| tasks::created(&result));
        let id = id.ok_or(io::ErrorKind::InvalidData)?;
        client.ask(&client.request("tasks/get", "taskId", &id, |_| {}))
    })
}

/// The server's side of all that. False if the message is of another kind.
pub fn serve(is_modern: bool, message: &Message, output: &mut impl Write) -> io::Result<bool> {
    static LISTEN: Mutex<String> = Mutex::new(String::new());
    let mut send = |line: &dyn std::fmt::Display| writeln!(output, "{line}").map(|()| true);
    let (id, method, params) = match message {
        Message::Request { id, method, params } => (*id, &**method, params),
        // A legacy question has the id of its call.
        Message::Response { id, .. } => return send(&compose::result(id, DONE)),
        Message::Notification { .. } => return Ok(false),
    };
    let tagged = |listen: &str| {
        let tag = Object::default().with(meta::SUBSCRIPTION, listen).to_string();
        if is_modern { Object::default().with("_meta", tag) } else { Object::default() }
    };
    let result = match (method, &*params.string("name").unwrap_or_default()) {
        ("subscriptions/listen", _) => {
            *LISTEN.lock().unwrap() = id.into();
            let filter = params.get("notifications").unwrap_or("{}");
            let params = tagged(id).with("notifications", filter.to_owned());
            return send(&compose::notification(
                "notifications/subscriptions/acknowledged",
                params,
            ));
        }
        (_, "ask") if !is_modern => return send(&compose::request(id, "elicitation/create", FORM)),
        (_, "ask") if params.has("inputResponses") => DONE.into(),
        (_, "ask") => {
            let request = format!(r#"{{"q":{{"method":"elicitation/create","params":{FORM}}}}}"#);
            question::input_required(request, None).to_string()
        }
        (_, "touch") => {
            let params = tagged(&LISTEN.lock().unwrap()).with("uri", quote(URI));
            send(&compose::notification("notifications/resources/updated", params))?;
            DONE.into()
        }
        (_, "task") if is_modern => format!(r#"{{"resultType":"task","taskId":"{id}",{TASK}}}"#),
        (_, "task") => format!(r#"{{"task":{{"taskId":"{id}",{TASK}}}}}"#),
        ("tasks/get", _) => {
            let task = params.get("taskId").unwrap_or_default();
            format!(r#"{{"resultType":"complete","taskId":{task},{TASK}}}"#)
        }
        _ => return Ok(false),
    };
    send(&compose::result(id, result))
}
