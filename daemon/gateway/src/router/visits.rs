//! A legacy server asks for a visit to a URL by an error, where a modern one asks by a result.

use mcpctl_protocol::question::Question;
use mcpctl_protocol::{Era, Object, RpcError, code, compose};

use super::call::Call;
use super::questions::for_legacy;
use crate::catalog::Server;

const KEY: &str = "url-";

/// Admits the questions in such an error, which are marked where they stand. For a modern host,
/// returns them as `inputRequests`.
pub fn admit(call: &Call, server: &Server, error: &mut Object) -> Result<Option<String>, RpcError> {
    if RpcError::code_of(error) != Some(code::URL_ELICITATION_REQUIRED) {
        return Ok(None);
    }
    let is_modern = call.caller.era() == Era::Modern;
    let admit = |params| {
        let params = Object::parse(params).unwrap_or_default();
        Question::admit("elicitation/create", params, &server.asker(), &call.caller)
            .map_err(|refusal| if is_modern { refusal } else { for_legacy(refusal) })
    };
    let data = error.object("data").unwrap_or_default();
    let questions: Vec<_> =
        data.items("elicitations").into_iter().map(admit).collect::<Result<_, _>>()?;
    drop(data);
    let marked = compose::array(questions.iter().map(Question::params));
    error.edit("data", |data| data.set("elicitations", marked));

    let keys = Vec::from_iter((0..questions.len()).map(|index| format!("{KEY}{index}")));
    let requests = || Question::as_input_requests(keys.iter().map(String::as_str).zip(&questions));
    Ok((is_modern && call.may_ask() && !questions.is_empty()).then(requests))
}

/// Whether a modern host's retry says that its user would not go.
pub fn is_declined(params: &Object) -> bool {
    let answers = params.object("inputResponses").unwrap_or_default();
    let is_accepted = |key| {
        answers
            .object(key)
            .is_some_and(|answer| answer.string("action").as_deref() == Some("accept"))
    };
    answers.iter().any(|(key, _)| key.starts_with(KEY) && !is_accepted(key))
}
