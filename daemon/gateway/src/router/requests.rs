//! What a host sends, sorted by method.

use std::rc::Rc;

use mcpctl_protocol::caller::{Caller, HostLimits, LogLevel, Session, client_name};
use mcpctl_protocol::{
    Era, Frame, MAX_BATCH, Message, Object, RpcError, Skim, batch, compose, greeting,
};
use mcpctl_trust::Kind;

use super::call::Request;
use super::reply::{Gather, Reply};
use super::{HostId, Router};
use crate::lists::List;
use crate::outbox::Outbox;

const COMMON: &[&str] = &[
    "tools/call",
    "tools/list",
    "prompts/get",
    "prompts/list",
    "resources/read",
    "resources/list",
    "resources/templates/list",
    "completion/complete",
    "tasks/get",
    "tasks/cancel",
];
const LEGACY: &[&str] = &[
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "tasks/result",
    "tasks/list",
];
const MODERN: &[&str] = &["server/discover", "subscriptions/listen", "tasks/update"];

impl Router {
    pub fn host_frame(&mut self, host: HostId, frame: Frame, stream: &Outbox) {
        match frame.text().map_err(|unreadable| *unreadable) {
            Ok(line) => self.host_line(host, line, stream),
            Err((skim, error)) => {
                if let Some(refusal) = self.unreadable(host, &skim, error) {
                    stream.send(refusal);
                }
            }
        }
    }

    pub fn host_line(&mut self, host: HostId, line: &str, stream: &Outbox) {
        let Some(messages) = batch(line).filter(|messages| messages.len() <= MAX_BATCH) else {
            return self.host_text(host, line, stream, None);
        };
        let way_back = stream.clone();
        let gather = Gather::new(move |responses| {
            if !responses.is_empty() {
                way_back.send(compose::array(responses));
            }
        });
        for text in messages {
            self.host_text(host, text, stream, Some(&gather));
        }
    }

    fn host_text(
        &mut self,
        host: HostId,
        text: &str,
        stream: &Outbox,
        gather: Option<&Rc<Gather>>,
    ) {
        match Message::parse(text) {
            Ok(message) => self.host_message(host, message, stream, gather),
            Err(error) => match (self.unreadable(host, &Skim::of(text), error), gather) {
                (Some(refusal), Some(gather)) => gather.add(refusal),
                (Some(refusal), None) => stream.send(refusal),
                (None, _) => {}
            },
        }
    }

    /// Returns the response that the host is owed, if it is owed one.
    fn unreadable(&mut self, host: HostId, skim: &Skim, error: RpcError) -> Option<String> {
        if let Some(id) = skim.response_id() {
            self.host_answered(host, id, Err(error.to_string()));
            return None;
        }
        Some(match skim.request_id() {
            Some(id) => compose::error(id, error).to_string(),
            None => compose::error_without_id(error).to_string(),
        })
    }

    pub fn host_message(
        &mut self,
        id: HostId,
        message: Message,
        stream: &Outbox,
        gather: Option<&Rc<Gather>>,
    ) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        let (request_id, method, params) = match message {
            Message::Request { id, method, params } => (id, method, params),
            Message::Notification { method, params } => {
                return self.host_notified(id, &method, &params);
            }
            Message::Response { id: asked, outcome } => {
                return self.host_answered(id, asked, outcome.map_err(|error| error.to_string()));
            }
        };
        // A ping does not name its client, and is the first thing that a bridge sends a new daemon.
        let is_first = host.limits.is_none() && method != "ping";
        if is_first {
            host.client = client_name(&params);
            host.limits = Some(HostLimits::of(&host.client));
            host.relabel(id);
        }
        let max_bytes = host.limits().message_bytes;
        let mut reply = Reply {
            id: request_id.into(),
            method: "",
            era: Era::Legacy,
            stream: stream.clone(),
            max_bytes,
            gather: gather.cloned(),
            trace: None,
        };
        let modern = match Caller::from_envelope(&params) {
            Ok(modern) => modern,
            Err(error) => return reply.error(error),
        };
        reply.era = if modern.is_some() { Era::Modern } else { Era::Legacy };
        let of_era = if modern.is_some() { MODERN } else { LEGACY };
        let known = COMMON.iter().chain(of_era).find(|known| **known == method);
        let caller = modern.or(host.session.as_ref().map(|session| session.caller));
        reply.method = known.copied().unwrap_or_default();
        if matches!(reply.method, "tools/call" | "prompts/get" | "resources/read") {
            reply.trace = self.journal.trace(&host.label, reply.method, &params, self.now);
        }
        match (reply.method, caller) {
            ("initialize", _) => self.initialize(id, &params, reply),
            ("ping", _) => reply.ok(Object::default()),
            (_, None) => reply.error(Caller::envelope_missing()),
            (_, Some(caller)) => self.dispatch(Request { host: id, caller, reply }, params),
        }
        if is_first {
            self.start_wanted();
        }
    }

    fn dispatch(&mut self, request: Request, params: Object) {
        match request.reply.method {
            "tools/call" if self.hosts[&request.host].sight.searches() => {
                self.call_in_search_mode(request, params)
            }
            "tools/call" => self.call_item(request, params, Kind::Tool),
            "prompts/get" => self.call_item(request, params, Kind::Prompt),
            "resources/read" | "resources/subscribe" => self.call_resource(request, params),
            "resources/unsubscribe" => self.unsubscribe(request, &params),
            "completion/complete" => self.complete(request, params),
            "subscriptions/listen" => self.listen(request, &params),
            "logging/setLevel" => self.set_level(request, &params),
            "tasks/list" => self.list_tasks(request),
            "tasks/get" | "tasks/result" | "tasks/update" | "tasks/cancel" => {
                self.call_task(request, params)
            }
            "server/discover" => request.reply.ok(greeting::answer(
                request.caller.revision,
                self.instructions(request.host).as_deref(),
            )),
            method => match List::ALL.into_iter().find(|list| list.method() == method) {
                Some(list) => self.list(request, list, &params),
                None => request.reply.error(RpcError::method_not_found()),
            },
        }
    }

    fn initialize(&mut self, id: HostId, params: &Object, reply: Reply) {
        let session = match Session::open(params) {
            Ok(session) => session,
            Err(error) => return reply.error(error),
        };
        reply.ok(greeting::answer(session.caller.revision, self.instructions(id).as_deref()));
        if let Some(host) = self.hosts.get_mut(&id) {
            host.session = Some(session);
            host.listens.retain(|listen| listen.reply.is_some());
            host.listens.push(super::subscriptions::Listen::of_session());
        }
    }

    fn set_level(&mut self, request: Request, params: &Object) {
        let Some(level) = params.get("level").and_then(LogLevel::from_json) else {
            return request.reply.error(RpcError::invalid_params("No such log level"));
        };
        if let Some(session) =
            self.hosts.get_mut(&request.host).and_then(|host| host.session.as_mut())
        {
            session.caller.log_level = Some(level);
        }
        for process in self.own_processes(request.host) {
            self.tell_level(process, level);
        }
        request.reply.ok(Object::default());
    }

    fn host_notified(&mut self, host: HostId, method: &str, params: &Object) {
        match (method, params.get("requestId")) {
            ("notifications/cancelled", Some(id)) => {
                self.cancel_where(host, params.get("reason"), |call| {
                    call.reply.as_ref().is_some_and(|reply| *reply.id == *id)
                });
                self.deferred.retain(|deferred| deferred.host != host || *deferred.reply.id != *id);
                self.end_listens(host, |reply| *reply.id == *id);
                self.withdraw_confirmations(host, |reply| *reply.id == *id);
            }
            ("notifications/roots/list_changed", _) => {
                for process in self.own_processes(host) {
                    self.processes[&process].input.tell(compose::notification(method, "{}"));
                }
            }
            _ => {}
        }
    }
}
