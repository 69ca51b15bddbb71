//! What a server asks of a user, a model or a host.

use std::fmt::Display;

use crate::caller::Caller;
use crate::{Era, Object, RpcError, quote};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Topic {
    Form,
    Url,
    Sampling,
    Roots,
}

/// A question as a host may see it.
#[derive(Debug, Clone)]
pub struct Question {
    pub topic: Topic,
    params: String,
}

/// Who is asking, and with what leave.
pub struct Asker<'a> {
    pub server: &'a str,
    pub may_sample: bool,
}

impl Topic {
    pub fn of(method: &str, params: &Object) -> Option<Self> {
        match method {
            "elicitation/create" if params.string("mode").as_deref() == Some("url") => {
                Some(Topic::Url)
            }
            "elicitation/create" => Some(Topic::Form),
            "sampling/createMessage" => Some(Topic::Sampling),
            "roots/list" => Some(Topic::Roots),
            _ => None,
        }
    }

    pub fn method(self) -> &'static str {
        match self {
            Topic::Form | Topic::Url => "elicitation/create",
            Topic::Sampling => "sampling/createMessage",
            Topic::Roots => "roots/list",
        }
    }
}

impl Question {
    pub(crate) fn own_form(params: Object) -> Self {
        Self { topic: Topic::Form, params: params.to_string() }
    }

    /// Checks that this host may be asked, and puts the server's name on the question.
    pub fn admit(
        method: &str,
        mut params: Object,
        asker: &Asker,
        host: &Caller,
    ) -> Result<Self, RpcError> {
        let topic = Topic::of(method, &params).ok_or_else(RpcError::method_not_found)?;
        let Asker { server, may_sample } = *asker;
        if topic == Topic::Sampling && !may_sample {
            return Err(RpcError::invalid_request(format!(
                "mcpctl: `{server}` may not use the host's model. To allow it, run `mcpctl allow {server} --sampling`."
            )));
        }
        let able = host.capabilities;
        let lacking = match topic {
            Topic::Form if !able.form => Some(r#"{"elicitation":{}}"#),
            Topic::Url if !able.url => Some(r#"{"elicitation":{"url":{}}}"#),
            Topic::Sampling if !able.sampling => Some(r#"{"sampling":{}}"#),
            Topic::Sampling if params.has("tools") && !able.sampling_tools => {
                Some(r#"{"sampling":{"tools":{}}}"#)
            }
            Topic::Roots if !able.roots => Some(r#"{"roots":{}}"#),
            _ => None,
        };
        if let Some(required) = lacking {
            return Err(RpcError::missing_capability(required));
        }

        let mut mark = |field: &'static str| {
            let text = params.string(field).unwrap_or_default();
            let marked = quote(format!("[{server}] {text}").trim_end());
            params.set(field, marked);
        };
        match topic {
            Topic::Form | Topic::Url => mark("message"),
            Topic::Sampling => mark("systemPrompt"),
            Topic::Roots => {}
        }
        // To the host all servers are one, so "this server's context" would be everyone's.
        params.remove("includeContext");
        // Progress and tasks are not carried in this direction.
        params.remove("task");
        params.edit("_meta", |envelope| drop(envelope.remove(crate::meta::PROGRESS_TOKEN)));
        if topic == Topic::Url && host.era() == Era::Legacy && !params.has("elicitationId") {
            let id = mcpctl_trust::Digest::of(params.to_string()).short();
            params.set("elicitationId", quote(&id));
        }
        Ok(Self { topic, params: params.to_string() })
    }

    /// Admits each entry of an `inputRequests` object.
    pub fn admit_all(
        requests: &str,
        asker: &Asker,
        host: &Caller,
    ) -> Result<Vec<(String, Self)>, RpcError> {
        let malformed = || {
            RpcError::internal(format!("mcpctl: `{}` asked a malformed question.", asker.server))
        };
        let admit = |(key, request): (&str, &str)| {
            let request = Object::parse(request).map_err(|_| malformed())?;
            let method = request.string("method").ok_or_else(malformed)?;
            let params =
                Object::parse(request.get("params").unwrap_or("{}")).map_err(|_| malformed())?;
            Ok((key.to_owned(), Self::admit(&method, params, asker, host)?))
        };
        let requests = Object::parse(requests).map_err(|_| malformed())?;
        if requests.iter().count() > MAX_OPEN {
            return Err(malformed());
        }
        requests.iter().map(admit).collect()
    }

    pub fn params(&self) -> &str {
        &self.params
    }

    pub fn size(&self) -> usize {
        self.params.len()
    }

    /// For a legacy host.
    pub fn as_request(&self, id: impl Display) -> impl Display {
        crate::compose::request(id, self.topic.method(), &self.params)
    }

    /// For a modern host: the value of `inputRequests`.
    pub fn as_input_requests<'a>(
        questions: impl IntoIterator<Item = (&'a str, &'a Question)>,
    ) -> String {
        let entry = |(key, question): (&'a str, &Question)| {
            (
                key,
                format!(
                    r#"{{"method":"{}","params":{}}}"#,
                    question.topic.method(),
                    question.params
                ),
            )
        };
        let entries = questions.into_iter().map(entry);
        entries.fold(Object::default(), |all, (key, request)| all.with(key, request)).to_string()
    }
}

/// How many questions of one server may wait for one host.
pub const MAX_OPEN: usize = 64;

/// Whether a modern result asks for input.
pub fn is_required(result: &Object) -> bool {
    result.string("resultType").as_deref() == Some("input_required")
}

/// A result that asks a modern host for input.
pub fn input_required(requests: String, state: Option<&str>) -> Object<'static> {
    let mut result =
        Object::default().with("resultType", r#""input_required""#).with("inputRequests", requests);
    if let Some(state) = state {
        result.set("requestState", quote(state));
    }
    result
}
