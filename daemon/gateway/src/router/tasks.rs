//! Tasks of both eras. Each belongs to the host whose call made it.

use std::sync::Arc;

use mcpctl_protocol::{Message, Object, RpcError, compose, quote, tasks};

use super::answers::mark_questions;
use super::call::{Call, Request, Target};
use super::reply::{Gather, Reply};
use super::{CallId, HostId, ProcessId, Router};
use crate::catalog::Server;

/// For each host and process. Past it the oldest is forgotten, finished ones first.
const MAX_TASKS: usize = 1024;
const MAX_ID_BYTES: usize = 1024;

pub struct Task {
    pub host: HostId,
    pub made_by: CallId,
    pub progress_token: Option<Box<str>>,
    pub is_done: bool,
    caller: mcpctl_protocol::caller::Caller,
}

pub(super) fn extension_missing() -> RpcError {
    RpcError::missing_capability(&format!(r#"{{"extensions":{{"{}":{{}}}}}}"#, tasks::EXTENSION))
}

fn is_done(task: &Object) -> bool {
    matches!(task.string("status").as_deref(), Some("completed" | "failed" | "cancelled"))
}

impl Router {
    /// The server and its own id for a task of this host.
    pub(super) fn task_of(&self, host: HostId, public: &str) -> Option<(Arc<Server>, String)> {
        let (server, id) = tasks::split_id(public)?;
        let server = self.catalog.server(server)?;
        let process = &self.processes[self.hosts.get(&host)?.processes.get(&server.name)?];
        (process.tasks.get(id)?.host == host).then(|| (server.clone(), id.to_owned()))
    }

    pub(super) fn call_task(&mut self, request: Request, mut params: Object) {
        if request.caller.era() == mcpctl_protocol::Era::Modern
            && !request.caller.capabilities.tasks
        {
            return request.reply.error(extension_missing());
        }
        let Some((server, id)) =
            params.string("taskId").and_then(|public| self.task_of(request.host, &public))
        else {
            return request.reply.error(RpcError::invalid_params("Unknown task"));
        };
        params.set("taskId", quote(&id));
        self.forward(request, &server, Target { task: Some(id), ..Target::default() }, params);
    }

    /// Asks for each of the host's tasks, since a shared server's own list would hold everyone's.
    pub(super) fn list_tasks(&mut self, request: Request) {
        let Request { host, caller, reply } = request;
        let mut own: Vec<(CallId, String)> = Vec::new();
        for process in self.hosts[&host].processes.values().map(|id| &self.processes[id]) {
            let of_host = process.tasks.iter().filter(|(_, task)| task.host == host);
            own.extend(of_host.map(|(id, task)| {
                (task.made_by, tasks::public_id(process.server.name.as_str(), id))
            }));
        }
        own.sort();
        let (stream, max_bytes) = (reply.stream.clone(), reply.max_bytes);
        let gather = Gather::new(move |responses| {
            let results = responses.iter().filter_map(|text| match Message::parse(text) {
                Ok(Message::Response { outcome, .. }) => outcome.ok(),
                _ => None,
            });
            reply.ok(Object::default().with("tasks", compose::array(results)));
        });
        for (_, id) in own {
            let gather = Some(gather.clone());
            let reply = Reply {
                id: "null".into(),
                method: "tasks/get",
                era: caller.era(),
                stream: stream.clone(),
                max_bytes,
                gather,
                trace: None,
            };
            self.call_task(
                Request { host, caller, reply },
                Object::default().with("taskId", quote(&id)),
            );
        }
    }

    pub(super) fn fit_task_result(
        &mut self,
        id: CallId,
        call: &Call,
        server: &Server,
        result: &mut Object,
    ) {
        if call.target.hides_task {
            return tasks::remove_related(result);
        }
        let created = tasks::created(result).filter(|task| {
            call.target.task.is_none()
                && server.approved.features.tasks
                && task.len() <= MAX_ID_BYTES
        });
        if created.is_some() || call.target.task.is_some() {
            self.note_task(id, call, created, call.method == "tasks/result" || is_done(result));
            tasks::publish(result, server.name.as_str());
        }
        tasks::publish_related(result, server.name.as_str());
    }

    fn note_task(&mut self, made_by: CallId, call: &Call, created: Option<String>, is_done: bool) {
        let Some(known) = self.processes.get_mut(&call.process).map(|process| &mut process.tasks)
        else {
            return;
        };
        if let Some(task) = call.target.task.as_ref().and_then(|id| known.get_mut(id)) {
            task.is_done |= is_done;
        }
        let Some(created) = created else { return };
        let own = || known.iter().filter(|(_, task)| task.host == call.host);
        let oldest = own()
            .min_by_key(|(_, task)| (!task.is_done, task.made_by))
            .filter(|_| own().count() >= MAX_TASKS);
        if let Some(id) = oldest.map(|(id, _)| id.clone()) {
            known.remove(&id);
        }
        let task = Task {
            host: call.host,
            made_by,
            progress_token: call.progress_token.clone(),
            is_done,
            caller: call.caller,
        };
        known.entry(created).or_insert(task);
    }

    pub(super) fn task_notified(&mut self, id: ProcessId, method: &str, mut params: Object) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        let mut task = params.string("taskId").and_then(|task| process.tasks.get_mut(&*task));
        if let Some(task) = &mut task {
            task.is_done |= is_done(&params);
        }
        let caller = task.as_ref().map(|task| task.caller);
        // A legacy server may report on a task before the result that announces it.
        let Some(host_id) = task.map(|task| task.host).or(process.owner) else { return };
        let Some(host) = self.hosts.get(&host_id) else { return };
        let Some(caller) = caller.or(host.session.as_ref().map(|session| session.caller)) else {
            return;
        };
        if !process.subscribed.hears(&mut params)
            || mark_questions(&mut params, &process.server, &caller).is_err()
        {
            return;
        }
        let server = process.server.clone();
        self.fit_links_of_task(host_id, &server, &mut params);
        tasks::publish(&mut params, server.name.as_str());
        let host = &self.hosts[&host_id];
        let public = params.string("taskId").unwrap_or_default();
        let wants = |listen: &&super::subscriptions::Listen| match method {
            "notifications/tasks" => listen.tasks.iter().any(|task| *task == public),
            _ => listen.reply.is_none(),
        };
        host.listens
            .iter()
            .filter(wants)
            .for_each(|listen| listen.notify(host, method, params.clone()));
    }
}
