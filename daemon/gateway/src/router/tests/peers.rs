//! The rig's hosts and processes. A test fails if one is sent a message that it does not expect.
//!
//! JSON is written with single quotes. A pattern names some of a message's members: `null` stands
//! for one that is absent, and a string that begins with `~` for any that contains the rest.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Instant;

use mcpctl_protocol::{Frame, Revision, meta};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::messages::{self, FEATURES};
use super::rig::{Rig, approved, read};
use crate::hello::Hello;
use crate::launch::{Connection, Listing};
use crate::outbox::{self, Drain, Outbox};
use crate::router::{Command, HostId, ProcessId};

pub const RESULT: &str = "{'result':{}}";
pub const CANCELLED: &str = "{'method':'notifications/cancelled'}";

pub fn parse(text: &str) -> Value {
    serde_json::from_str(&text.replace('\'', "\"")).expect(text)
}

fn fits(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().all(|(key, pattern)| fits(&value[key], pattern))
        }
        (Value::Array(items), Value::Array(patterns)) => {
            items.len() == patterns.len()
                && items.iter().zip(patterns).all(|(item, pattern)| fits(item, pattern))
        }
        (Value::String(text), Value::String(pattern)) if pattern.starts_with('~') => {
            text.contains(&pattern[1..])
        }
        _ => value == pattern,
    }
}

type Deliver = Box<dyn Fn(&str)>;

pub struct Peer {
    /// The router's way to it.
    pub stream: Outbox,
    drain: RefCell<Drain>,
    unread: RefCell<VecDeque<Value>>,
    changes: RefCell<Vec<String>>,
    deliver: Deliver,
}

impl Peer {
    fn new((stream, drain): (Outbox, Drain), deliver: Deliver) -> Self {
        Self {
            stream,
            drain: drain.into(),
            unread: RefCell::default(),
            changes: RefCell::default(),
            deliver,
        }
    }

    pub fn writes(&self, line: &str) {
        (self.deliver)(&line.replace('\'', "\""));
    }

    pub fn says(&self, members: &str) {
        self.writes(&format!("{{'jsonrpc':'2.0',{members}}}"));
    }

    /// With so many letters in the place of `...`.
    pub fn says_at_length(&self, members: &str, bytes: usize) {
        let line = format!("{{'jsonrpc':'2.0',{members}}}").replace('\'', "\"");
        (self.deliver)(&line.replace("...", &"x".repeat(bytes)));
    }

    pub fn notifies(&self, event: &str, params: &str) {
        self.says(&format!("'method':'notifications/{event}','params':{params}"));
    }

    pub fn answers(&self, request: &Value, result: &str) {
        self.says(&format!("'id':{},'result':{result}", request["id"]));
    }

    pub fn refuses(&self, request: &Value) {
        self.says(&format!("'id':{},'error':{{'code':1,'message':'no'}}", request["id"]));
    }

    fn collect(&self) {
        for message in read(&mut self.drain.borrow_mut()) {
            match message["method"].as_str().and_then(|method| method.strip_suffix("/list_changed"))
            {
                Some(list) => self.changes.borrow_mut().push(list.replace("notifications/", "")),
                None => self.unread.borrow_mut().push_back(message),
            }
        }
    }

    pub fn gets_all(&self) -> Vec<Value> {
        self.collect();
        self.unread.take().into()
    }

    /// All that it has been sent since it last looked, as it was written.
    pub fn gets_text(&self) -> String {
        let mut text = String::new();
        let _ =
            self.drain.borrow_mut().poll_text(&mut Context::from_waker(Waker::noop()), &mut text);
        text
    }

    #[track_caller]
    pub fn gets(&self, pattern: &str) -> Value {
        self.collect();
        let message = self.unread.borrow_mut().pop_front().unwrap_or_default();
        assert!(fits(&message, &parse(pattern)), "got {message}, and not {pattern}");
        message
    }

    #[track_caller]
    pub fn gets_error(&self, text: &str) {
        self.gets(&format!("{{'error':{{'message':'~{text}'}}}}"));
    }

    #[track_caller]
    pub fn gets_nothing(&self) {
        assert_eq!(Value::from(self.gets_all()).to_string(), "[]");
    }

    /// The lists that have been called changed since it last looked.
    pub fn changes(&self) -> String {
        self.collect();
        self.changes.take().join(" ")
    }

    /// Lets so many bytes wait unread, without their being messages.
    pub fn lags(&self, bytes: usize) {
        self.stream.send(" ".repeat(bytes - 3) + "[]");
    }

    pub fn hangs_up(&self) {
        self.drain.borrow().close();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.gets_nothing();
        }
    }
}

pub struct Host {
    pub id: HostId,
    peer: Peer,
    /// What a modern host puts in each request.
    envelope: Option<Value>,
    last_id: Cell<u64>,
}

impl Host {
    /// Each host counts its ids from 1.
    pub fn asks(&self, method: &str, params: &str) {
        let mut params = params.to_owned();
        if let Some(envelope) = self.envelope.as_ref().and_then(Value::as_object) {
            let mut value = parse(&params);
            envelope.iter().for_each(|(key, member)| value["_meta"][key] = member.clone());
            params = value.to_string();
        }
        self.last_id.set(self.last_id.get() + 1);
        self.says(&format!("'id':{},'method':'{method}','params':{params}", self.last_id.get()));
    }

    pub fn calls(&self, tool: &str) {
        self.asks("tools/call", &format!("{{'name':'{tool}'}}"));
    }

    pub fn cancels(&self, id: u64) {
        self.notifies("cancelled", &format!("{{'requestId':{id}}}"));
    }

    /// Calls again, with the state of the `input_required` that it got.
    pub fn retries(&self, tool: &str, pause: &Value, answers: &str) {
        let state = &pause["result"]["requestState"];
        self.asks(
            "tools/call",
            &format!("{{'name':'{tool}','requestState':{state},'inputResponses':{answers}}}"),
        );
    }

    /// The names or URIs in a list.
    pub fn lists(&self, list: &str) -> String {
        self.asks(&format!("{list}/list"), "{}");
        let items = self.gets(RESULT)["result"][list].take();
        let name =
            |item: &Value| item.get("uri").unwrap_or(&item["name"]).as_str().map(String::from);
        Vec::from_iter(items.as_array().unwrap().iter().filter_map(name)).join(" ")
    }
}

pub struct Process {
    pub id: ProcessId,
    pub not_before: Instant,
    pub logged_lines: Rc<Cell<usize>>,
    peer: Peer,
    rig: Rig,
    commands: RefCell<UnboundedReceiver<Command>>,
}

impl Process {
    pub fn lists(&self, listing: Listing) {
        self.rig.route(|router| router.surveyed(self.id, FEATURES, listing));
    }

    pub fn asks(&self, id: &str, method: &str) {
        self.says(&format!("'id':'{id}','method':'{method}','params':{{}}"));
    }

    #[track_caller]
    pub fn gets_call(&self) -> Value {
        self.gets("{'method':'tools/call'}")
    }

    pub fn crashes(&self) {
        self.rig.route(|router| router.failed(self.id, "It crashed.".into(), true));
    }

    /// What the supervisor has been told to do with it since it last looked.
    pub fn orders(&self) -> String {
        let commands = std::iter::from_fn(|| self.commands.borrow_mut().try_recv().ok());
        let name = |command| if matches!(command, Command::Stop(_)) { "stop" } else { "survey" };
        Vec::from_iter(commands.map(name)).join(" ")
    }
}

impl Deref for Host {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

impl Deref for Process {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

impl Rig {
    pub fn legacy(&self) -> Host {
        self.host(false, messages::capabilities(), None)
    }

    pub fn modern(&self) -> Host {
        self.host(true, messages::capabilities(), None)
    }

    pub fn host(&self, is_modern: bool, capabilities: Value, project: Option<&str>) -> Host {
        let (stream, drain) = outbox::channel();
        let hello = Hello::new(project.map(Into::into), 64);
        let id = self.route(|router| router.connect(hello, Some(stream.clone())));
        let (rig, way_back) = (self.clone(), stream.clone());
        let deliver = move |line: &str| {
            rig.route(|router| router.host_frame(id, Frame::Line(line), &way_back))
        };
        let peer = Peer::new((stream, drain), Box::new(deliver));
        let envelope =
            json!({meta::VERSION: Revision::MODERN.as_str(), meta::CAPABILITIES: capabilities});
        if !is_modern {
            let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities});
            peer.says(&format!("'id':0,'method':'initialize','params':{params}"));
            peer.gets(RESULT);
        }
        Host { id, peer, envelope: is_modern.then_some(envelope), last_id: 0.into() }
    }

    /// The oldest launch that was ordered, before its first survey.
    #[track_caller]
    pub fn launch(&self) -> Process {
        let job = self.world().jobs.pop_front().expect("no launch was ordered");
        let (id, rig) = (job.id, self.clone());
        let connection = Connection::new(job.input.0.clone(), job.server.era);
        let logged_lines = Rc::new(Cell::new(0));
        let logged = logged_lines.clone();
        let deliver = move |text: &str| {
            rig.route(|router| {
                router.heard_from(id);
                for line in text.lines() {
                    connection.receive(Frame::Line(line), &mut |heard| {
                        let line = router.server_said(id, heard);
                        logged.set(logged.get() + usize::from(line.is_some()));
                    });
                }
            })
        };
        let peer = Peer::new(job.input, Box::new(deliver));
        Process {
            id,
            not_before: job.not_before,
            logged_lines,
            peer,
            rig: self.clone(),
            commands: job.commands.into(),
        }
    }

    #[track_caller]
    pub fn start(&self) -> Process {
        let process = self.launch();
        process.lists(approved());
        process
    }

    /// A new process, and the host's call of `plain` that it has been sent.
    #[track_caller]
    pub fn busy(&self, host: &Host, server: &str) -> (Process, Value) {
        host.calls(&format!("{server}__plain"));
        let process = self.start();
        let call = process.gets_call();
        (process, call)
    }

    /// A new process that has answered one call of the host.
    #[track_caller]
    pub fn idle(&self, host: &Host, server: &str) -> Process {
        let (process, call) = self.busy(host, server);
        process.answers(&call, "{}");
        host.gets(RESULT);
        process
    }

    pub fn leave(&self, host: &Host) {
        self.route(|router| router.disconnect(host.id));
    }
}
