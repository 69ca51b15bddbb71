//! The rule `ask`: a call waits until the user has allowed it through the host's elicitation.
//!
//! A legacy host is sent a request, and a modern one comes back with a ticket. Neither the id nor
//! the ticket ever reaches a server, each counts once, and a model can set only arguments.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use mcpctl_protocol::question::{self, MAX_OPEN, Question};
use mcpctl_protocol::{Era, MAX_MESSAGE, Object, compose, confirmation, quote};
use mcpctl_store::random_id;
use mcpctl_trust::{Digest, Hasher, Kind};

use super::call::{Call, Request};
use super::questions::question_id;
use super::reply::Reply;
use super::{HostId, Router};
use crate::catalog::Server;
use crate::shelf::Item;

const LIFETIME: Duration = Duration::from_secs(30 * 60);
const DECLINED: &str = "mcpctl: the user did not allow this call. It was not made.";

#[derive(Default)]
pub struct Confirmations {
    /// A legacy host's, by the JSON text of the question's id.
    waiting: HashMap<String, Waiting>,
    /// A modern host's, oldest first.
    tickets: VecDeque<Ticket>,
}

struct Waiting {
    request: Request,
    params: String,
    call: Digest,
}

struct Ticket {
    state: String,
    call: Digest,
    expires: Instant,
    stage: Stage,
}

enum Stage {
    Asked,
    /// The server has since asked for input itself, with this `requestState`.
    Confirmed(Option<String>),
}

impl Confirmations {
    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.waiting.values().map(|each| &each.request.reply)
    }

    /// Returns the `requestState`.
    fn issue(&mut self, call: Digest, stage: Stage, now: Instant) -> String {
        if self.tickets.len() == MAX_OPEN {
            self.tickets.pop_front();
        }
        let state = random_id();
        self.tickets.push_back(Ticket {
            state: state.clone(),
            call,
            expires: now + LIFETIME,
            stage,
        });
        state
    }

    fn redeem(&mut self, state: &str, call: Digest, now: Instant) -> Option<Stage> {
        let index = self.tickets.iter().position(|ticket| ticket.state == state)?;
        let ticket = self.tickets.remove(index)?;
        (ticket.call == call && now < ticket.expires).then_some(ticket.stage)
    }
}

/// What the user agrees to: this tool as it is pinned now, with these very arguments.
fn digest(item: &Item, params: &Object) -> Digest {
    let mut hasher = Hasher::default();
    hasher.field(item.server.name.as_str()).field(item.definition.text());
    hasher.field(params.get("arguments").unwrap_or_default());
    hasher.finish()
}

impl Router {
    pub(super) fn confirm<'a>(&mut self, request: Request, item: &'a Item, mut params: Object<'a>) {
        let (call, now, era) = (digest(item, &params), self.now, request.caller.era());
        let Some(host) = self.hosts.get_mut(&request.host) else { return };
        let state = params.string("requestState").filter(|_| era == Era::Modern);
        let has_state = state.is_some();
        match state.and_then(|state| host.confirmations.redeem(&state, call, now)) {
            Some(Stage::Asked) => {
                let answers = params.object("inputResponses").unwrap_or_default();
                if !answers.object(confirmation::KEY).as_ref().is_some_and(confirmation::is_given) {
                    return request.reply.refuse("declined", DECLINED);
                }
                params.remove("inputResponses");
                params.remove("requestState");
                return self.call_confirmed(request, item, params, call);
            }
            Some(Stage::Confirmed(state)) => {
                params.remove("requestState");
                state.into_iter().for_each(|state| params.set("requestState", state));
                return self.call_confirmed(request, item, params, call);
            }
            // This can only take up a parked call, which its server has already.
            None if has_state && item.server.era == Era::Legacy => {
                return self.call(request, item, params, None);
            }
            None if has_state => {
                let message = "`requestState` is unknown, used or expired. Make the call again.";
                return request.reply.refuse("not confirmed", message);
            }
            None => {}
        }
        if !request.caller.capabilities.form || host.is_mute {
            return request.reply.refuse(
                "cannot ask",
                "mcpctl: the user wants to confirm each call of this tool, and this host cannot ask (it offers no elicitation). The call was not made.",
            );
        }
        let question = confirmation::question(&item.public_name, params.get("arguments"));
        if era == Era::Modern {
            let state = host.confirmations.issue(call, Stage::Asked, now);
            let requests = Question::as_input_requests([(confirmation::KEY, &question)]);
            return request.reply.result(question::input_required(requests, Some(&state)), era);
        }
        let waiting = &mut host.confirmations.waiting;
        let held: usize = waiting.values().map(|each| each.params.len()).sum();
        if waiting.len() >= MAX_OPEN || held + params.size() > MAX_MESSAGE {
            let message =
                format!("mcpctl: {MAX_OPEN} calls, of 64 MiB in all, may wait for the user.");
            return request.reply.refuse("cannot ask", message);
        }
        let id = question_id();
        request.reply.stream.send(question.as_request(&id));
        waiting.insert(id, Waiting { request, params: params.to_string(), call });
    }

    fn call_confirmed<'a>(
        &mut self,
        mut request: Request,
        item: &'a Item,
        params: Object<'a>,
        call: Digest,
    ) {
        request.reply.trace.iter_mut().for_each(|trace| trace.detail = "confirmed");
        self.call(request, item, params, Some(call.into()));
    }

    pub(super) fn confirmation_answered(&mut self, host: HostId, id: &str, answer: Option<Object>) {
        let waiting =
            self.hosts.get_mut(&host).and_then(|host| host.confirmations.waiting.remove(id));
        let Some(Waiting { mut request, params, call }) = waiting else { return };
        if !answer.as_ref().is_some_and(confirmation::is_given) {
            return request.reply.refuse("declined", DECLINED);
        }
        // The pins or the profile may have changed while the user thought.
        let (table, params) = (self.table(host), Object::parse(&params).unwrap_or_default());
        match self.find_item(&table, Kind::Tool, &mut request, &params) {
            Some((item, _)) if digest(item, &params) == call => {
                self.call_confirmed(request, item, params, call)
            }
            _ => request.reply.refuse(
                "hidden",
                "mcpctl: the tool was changed or withdrawn meanwhile. The call was not made.",
            ),
        }
    }

    /// Lets a confirmed call come back once with the input that its modern server asks for.
    pub(super) fn carry_confirmation(&mut self, call: &Call, server: &Server, result: &mut Object) {
        if let Some(confirmed) = &call.target.confirmed
            && (server.era, call.caller.era()) == (Era::Modern, Era::Modern)
            && question::is_required(result)
            && let Some(host) = self.hosts.get_mut(&call.host)
        {
            let stage = Stage::Confirmed(result.get("requestState").map(str::to_owned));
            let state = host.confirmations.issue(**confirmed, stage, self.now);
            result.set("requestState", quote(&state));
        }
    }

    /// Tells the host that these questions need no answer, and returns their calls.
    pub(super) fn withdraw_confirmations(
        &mut self,
        host: HostId,
        test: impl Fn(&Reply) -> bool,
    ) -> Vec<Reply> {
        let Some(host) = self.hosts.get_mut(&host) else { return Vec::new() };
        let taken = host.confirmations.waiting.extract_if(|_, each| test(&each.request.reply));
        let withdraw = |(id, Waiting { request, .. })| {
            request.reply.stream.send(compose::cancellation(id));
            request.reply
        };
        taken.map(withdraw).collect()
    }

    pub(super) fn refuse_unconfirmed(&mut self, host: HostId) {
        for reply in self.withdraw_confirmations(host, |_| true) {
            reply.refuse("cannot ask", "mcpctl: the host left before the user answered.");
        }
    }
}
