//! A modern server's `input_required`, put to a legacy host as real requests.

use mcpctl_protocol::question::{Question, Topic};
use mcpctl_protocol::{Object, RpcError, roots};

use super::questions::{Asked, Origin, for_legacy};
use super::{CallId, Router};

/// How often one call may come back for more input.
const MAX_ROUNDS: usize = 32;

/// The answers being gathered for a modern server.
pub struct Round {
    state: Option<String>,
    answers: Object<'static>,
    missing: usize,
}

impl Router {
    pub(super) fn begin_round(&mut self, id: CallId, result: &Object) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let (host, process, server) =
            (call.host, call.process, self.processes[&call.process].server.clone());
        let Some(stream) = call.reply.as_ref().map(|reply| reply.stream.clone()) else { return };
        call.rounds += 1;
        if call.rounds > MAX_ROUNDS {
            return self.fail(
                id,
                RpcError::internal(format!(
                    "mcpctl: `{}` asked for input more than {MAX_ROUNDS} times.",
                    server.name
                )),
            );
        }
        let mut able = call.caller;
        let has_roots = std::mem::replace(&mut able.capabilities.roots, true);
        let questions = match Question::admit_all(
            result.get("inputRequests").unwrap_or("{}"),
            &server.asker(),
            &able,
        ) {
            Ok(questions) => questions,
            Err(error) => return self.fail(id, for_legacy(error)),
        };
        let state = result.get("requestState").map(str::to_owned);
        call.round = Some(Box::new(Round {
            state,
            answers: Object::default(),
            missing: questions.len() + 1,
        }));
        for (key, question) in questions {
            if question.topic == Topic::Roots && !has_roots {
                self.gather(id, Some((key, roots::granted(&server.folders).to_string())));
            } else if let Err(error) = self.ask(
                host,
                &question,
                Asked {
                    process,
                    topic: question.topic,
                    origin: Origin::Round(id, key),
                    stream: stream.clone(),
                },
            ) {
                return self.fail(id, error);
            }
        }
        self.gather(id, None);
    }

    /// With the last answer, the call goes to the server again.
    pub(super) fn gather(&mut self, id: CallId, answer: Option<(String, String)>) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let Some(round) = &mut call.round else { return };
        if let Some((key, answer)) = answer {
            round.answers.set(key, answer);
        }
        round.missing -= 1;
        let Some(round) = call.round.take_if(|round| round.missing == 0) else { return };
        let Some(mut call) = self.remove_call(id) else { return };
        let original = call.params.take().unwrap_or_default();
        let mut params = Object::parse(&original).unwrap_or_default();
        params.remove("inputResponses");
        params.remove("requestState");
        if !round.answers.is_empty() {
            params.set("inputResponses", round.answers.to_string());
        }
        if let Some(state) = round.state {
            params.set("requestState", state);
        }
        self.submit(call, params);
    }
}
