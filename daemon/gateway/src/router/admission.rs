//! Whether a request may reach a server: by the host's profile, the user's blocks, and the pins.

use std::sync::Arc;

use mcpctl_protocol::{Era, Object, RpcError};
use mcpctl_trust::profile::Rule;
use mcpctl_trust::{Digest, Kind};

use super::call::{Call, Request, Target, not_reading};
use super::{CallId, Router, visits};
use crate::catalog::{Server, Table};
use crate::journal;
use crate::offer::Hidden;
use crate::shelf::Item;

const MAX_IN_FLIGHT: usize = 4096;

/// Proof that the process, as last surveyed, offers the call's item just as it was approved.
pub struct Permit(());

impl Router {
    pub(super) fn call_item(&mut self, mut request: Request, params: Object, kind: Kind) {
        let table = self.table(request.host);
        match self.find_item(&table, kind, &mut request, &params) {
            None => self.refuse_unknown(request, &table, kind, &params),
            // The user is not asked about a call that would be refused.
            Some((item, Rule::Ask)) if !item.is_blocked() => self.confirm(request, item, params),
            Some((item, _)) => self.call(request, item, params, None),
        }
    }

    pub(super) fn call<'a>(
        &mut self,
        request: Request,
        item: &'a Item,
        mut params: Object<'a>,
        confirmed: Option<Box<Digest>>,
    ) {
        params.set("name", &*item.real_name);
        let hides_task = item.runs_as_task
            && (request.caller.era(), item.server.era) == (Era::Modern, Era::Legacy);
        let target = Target { hides_task, confirmed, ..Target::of(item) };
        self.forward(request, &item.server, target, params);
    }

    /// Refuses what it can before a process is started for the call.
    pub(super) fn forward(
        &mut self,
        mut request: Request,
        server: &Arc<Server>,
        target: Target,
        params: Object,
    ) {
        let name = target.item.as_ref().map_or("", |key| &key.name);
        request.reply.note_subject(|| journal::subject(server.name.as_str(), name));
        if (request.caller.era(), server.era) == (Era::Modern, Era::Legacy) {
            if params.has("requestState") {
                return self.resume(request, server, &target, &params);
            }
            if visits::is_declined(&params) {
                let message = "mcpctl: the user declined the page that this call needs.";
                return request.reply.refuse("declined", message);
            }
        }
        if target.item.as_ref().is_some_and(|key| server.pins.blocked.contains(key)) {
            return request.reply.refuse("blocked", "mcpctl: the user has blocked this.");
        }
        if self.hosts.get(&request.host).is_none_or(|host| host.calls.len() >= MAX_IN_FLIGHT) {
            let message = format!("mcpctl: a host may have {MAX_IN_FLIGHT} calls in flight.");
            return request.reply.error(RpcError::internal(message));
        }
        match self.process_for(request.host, server) {
            Ok(process) => drop(self.submit(Call::new(request, process, target), params)),
            Err(error) => request.reply.error(error),
        }
    }

    /// Once the process has been compared with the pins. A block or a backlog may have come meanwhile.
    pub(super) fn pass(&mut self, id: CallId, params: Object) {
        match self.admit(id) {
            Ok(permit) => self.send(id, params, permit),
            Err((reason, error)) => {
                let reply = self.calls.get_mut(&id).and_then(|call| call.reply.as_mut());
                reply.into_iter().for_each(|reply| reply.note_refusal(reason));
                self.fail(id, error)
            }
        }
    }

    fn admit(&self, id: CallId) -> Result<Permit, (&'static str, RpcError)> {
        let call = &self.calls[&id];
        let process = &self.processes[&call.process];
        if process.input.is_full() {
            return Err(("unread", not_reading(process)));
        }
        let Some(key) = &call.target.item else { return Ok(Permit(())) };
        let (server, kind) = (&process.server.name, key.kind);
        let (reason, refusal) = match process.offer.hides(key) {
            _ if process.server.pins.blocked.contains(key) => {
                ("blocked", "the user has blocked this.".to_owned())
            }
            None => return Ok(Permit(())),
            Some(Hidden::Gone) => {
                ("gone", format!("`{server}` does not offer this {kind} at present."))
            }
            Some(Hidden::Held) => (
                "held",
                format!(
                    "`{server}` has changed this {kind} since it was approved, so it is held. Ask the user to review it with `mcpctl diff {server}`."
                ),
            ),
        };
        Err((reason, RpcError::invalid_params(format!("mcpctl: {refusal}"))))
    }

    /// The item that the request names, if its host may use it.
    pub(super) fn find_item<'a>(
        &self,
        table: &'a Table,
        kind: Kind,
        request: &mut Request,
        params: &Object,
    ) -> Option<(&'a Item, Rule)> {
        let item = table.shelf(kind).get(&params.string("name")?)?;
        request.reply.note_subject(|| item.audit_subject.clone());
        Some((item, self.hosts.get(&request.host)?.sight.rule(item)))
            .filter(|(_, rule)| *rule != Rule::Deny)
    }

    /// To the host, what is hidden is no different from what does not exist.
    fn refuse_unknown(&self, mut request: Request, table: &Table, kind: Kind, params: &Object) {
        let name = params.string("name").unwrap_or_default();
        let name = &name[..name.floor_char_boundary(200)];
        request.reply.note_subject(|| journal::subject("", name));
        let reason = if table.shelf(kind).get(name).is_some() { "hidden" } else { "unknown" };
        let message = self.explain_closed(request.host);
        request.reply.refuse(reason, message.unwrap_or(format!("Unknown {kind}: {name}")));
    }
}

impl Target {
    pub(super) fn of(item: &Item) -> Self {
        Self { item: Some(item.definition.key.clone()), ..Self::default() }
    }
}
