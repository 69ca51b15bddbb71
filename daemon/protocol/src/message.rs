use std::borrow::Cow;

use crate::object::{is_json, leading_value, scan, skip_space};
use crate::{JsonError, Object, RpcError, code, compose, items, unquote};

const MAX_ID_BYTES: usize = 1024;
pub const MAX_BATCH: usize = 1024;

/// A result, or an error object.
pub type Outcome<'a> = Result<Object<'a>, Object<'a>>;

/// Ids are JSON text, so that they go back exactly as they came.
#[derive(Debug)]
pub enum Message<'a> {
    Request { id: &'a str, method: Cow<'a, str>, params: Object<'a> },
    Notification { method: Cow<'a, str>, params: Object<'a> },
    Response { id: &'a str, outcome: Outcome<'a> },
}

#[derive(Default)]
struct Fields<'a> {
    jsonrpc: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Option<Object<'a>>,
    result: Option<Object<'a>>,
    error: Option<Object<'a>>,
}

impl<'a> Message<'a> {
    pub fn parse(line: &'a str) -> Result<Self, RpcError> {
        let invalid = |why: &str| RpcError::invalid_request(format!("Invalid message: {why}"));
        let fields = Fields::read(line).map_err(|error| match error {
            JsonError::NotObject if skip_space(line).starts_with('[') && is_json(line) => {
                invalid(&format!("a batch holds from 1 to {MAX_BATCH} messages"))
            }
            JsonError::DuplicateKey | JsonError::NotObject | JsonError::TooWide
                if is_json(line) =>
            {
                invalid(&error.to_string())
            }
            _ => RpcError::new(code::PARSE, "Parse error: the message is not valid JSON"),
        })?;
        if fields.jsonrpc != Some(r#""2.0""#) {
            return Err(invalid(r#"`jsonrpc` must be "2.0""#));
        }
        match fields {
            Fields { method: Some(method), id, params, result: None, error: None, .. } => {
                let method = unquote(method).ok_or_else(|| invalid("`method` must be a string"))?;
                let params = params.unwrap_or_default();
                match id {
                    None => Ok(Message::Notification { method, params }),
                    Some(id) if is_id(id) => Ok(Message::Request { id, method, params }),
                    Some(_) => Err(invalid("`id` must be a string or a number, of at most 1 KiB")),
                }
            }
            Fields { method: None, id: Some(id), result: Some(result), error: None, .. } => {
                Ok(Message::Response { id, outcome: Ok(result) })
            }
            Fields { method: None, id, result: None, error: Some(error), .. } => {
                Ok(Message::Response { id: id.unwrap_or("null"), outcome: Err(error) })
            }
            _ => Err(invalid("it needs exactly one of `method`, `result` and `error`")),
        }
    }

    /// The request of mcpctl's that a modern server ends by this message, short of refusing it.
    pub fn ended_request(&self) -> Option<u64> {
        match self {
            Message::Response { id, outcome: Ok(_) } => id.parse().ok(),
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                params.get("requestId")?.parse().ok()
            }
            _ => None,
        }
    }
}

impl<'a> Fields<'a> {
    fn read(line: &'a str) -> Result<Self, JsonError> {
        fn once<T>(slot: &mut Option<T>, value: T) -> Result<(), JsonError> {
            slot.replace(value).map_or(Ok(()), |_| Err(JsonError::DuplicateKey))
        }
        let mut fields = Fields::default();
        let rest = scan(skip_space(line), |key, text| {
            let body = match &*key {
                "params" => Some(&mut fields.params),
                "result" => Some(&mut fields.result),
                "error" => Some(&mut fields.error),
                _ => None,
            };
            if let Some(slot) = body.filter(|_| !text.starts_with("null")) {
                let (object, rest) = Object::leading(text)?;
                if object.repeats_key(fold_case) {
                    return Err(JsonError::DuplicateKey);
                }
                return once(slot, object).map(|()| rest);
            }
            let (value, rest) = leading_value(text)?;
            match &*key {
                "jsonrpc" => once(&mut fields.jsonrpc, value)?,
                "id" => once(&mut fields.id, value)?,
                "method" => once(&mut fields.method, value)?,
                _ => {}
            }
            Ok(rest)
        })?;
        if skip_space(rest).is_empty() { Ok(fields) } else { Err(JsonError::Syntax) }
    }
}

/// Go's decoder takes `Name` for `name`, so there the two are one key.
fn fold_case(key: &str) -> Cow<'_, str> {
    if key.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        key.into()
    } else if key.is_ascii() {
        key.to_ascii_lowercase().into()
    } else {
        key.to_uppercase().to_lowercase().into()
    }
}

pub(crate) fn is_id(json: &str) -> bool {
    json.len() <= MAX_ID_BYTES && json.starts_with(|first| matches!(first, '"' | '-' | '0'..='9'))
}

/// The messages of a batch, if the line is one.
pub fn batch(line: &str) -> Option<Vec<&str>> {
    skip_space(line)
        .starts_with('[')
        .then(|| items(line))
        .flatten()
        .filter(|items| !items.is_empty())
}

/// What a message that mcpctl composed is, and its id, found without reading its payload.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Composed<'a> {
    Request(&'a str),
    Result(&'a str),
    Error(&'a str),
}

impl<'a> Composed<'a> {
    /// None if it has no id.
    pub fn of(line: &'a str) -> Option<Self> {
        let (id, rest) = leading_value(line.strip_prefix(compose::BEFORE_ID)?).ok()?;
        Some(if rest.starts_with(r#","result""#) {
            Self::Result(id)
        } else if rest.starts_with(r#","error""#) {
            Self::Error(id)
        } else {
            Self::Request(id)
        })
    }
}

/// The id of a response that mcpctl composed.
pub fn reply_id(line: &str) -> Option<&str> {
    match Composed::of(line)? {
        Composed::Result(id) | Composed::Error(id) => Some(id),
        Composed::Request(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_only_begins_as_json_is_a_parse_error() {
        let code_of = |line| Message::parse(line).unwrap_err().code;
        assert_eq!(["2027 ", "[]"].map(code_of), [code::INVALID_REQUEST; 2]);
        assert_eq!(["2027-01-04 started", "[] x"].map(code_of), [code::PARSE; 2]);
    }

    #[test]
    fn a_call_that_two_readers_would_read_differently_is_refused() {
        let call = |params| {
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)
        };
        assert!(Message::parse(&call(r#"{"name":"a"}"#)).is_ok());
        let twins = [
            r#"{"name":"a","name":"b"}"#,
            r#"{"name":"a","n\u0061me":"b"}"#,
            r#"{"name":"a","Name":"b"}"#,
            r#"{"arguments":{},"argumentſ":{}}"#,
            r#"{"name":"a"},"params":{"name":"b"}"#,
        ];
        for params in twins {
            assert_eq!(
                Message::parse(&call(params)).unwrap_err().code,
                code::INVALID_REQUEST,
                "{params}"
            );
        }
    }
}
