//! The headers that must agree with the body.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::http::request::Parts;
use mcpctl_protocol::caller::{Caller, unsupported_version};
use mcpctl_protocol::{Era, Message, Object, Revision, RpcError, code, meta, unquote};
use mcpctl_trust::Kind;

use super::Refusal;
use super::guard::header;
use crate::catalog::Table;

const VERSION: &str = "mcp-protocol-version";

pub fn era(head: &Parts, message: Option<&Message>) -> Result<Era, Refusal> {
    let declared = header(head, VERSION);
    let known = declared.and_then(Revision::parse).map(Revision::era);
    let (id, params) = match message {
        Some(Message::Request { id, params, .. }) => (Some(*id), Some(params)),
        _ => (None, None),
    };
    let refuse = |error| Refusal::bad_request(error, id);
    let envelope = params.and_then(|params| params.object("_meta")).unwrap_or_default();
    match (envelope.string(meta::VERSION), known) {
        (Some(version), _) if declared != Some(&version) => {
            Err(refuse(mismatch("MCP-Protocol-Version")))
        }
        (Some(_), _) => {
            params.map_or(Ok(None), Caller::from_envelope).map(|_| Era::Modern).map_err(refuse)
        }
        (None, Some(Era::Modern)) if matches!(message, Some(Message::Notification { .. })) => {
            Ok(Era::Modern)
        }
        (None, Some(Era::Modern)) => Err(refuse(Caller::envelope_missing())),
        (None, _) => check_version(head, id).map(|()| Era::Legacy),
    }
}

pub fn check_version(head: &Parts, id: Option<&str>) -> Result<(), Refusal> {
    let unknown = header(head, VERSION).filter(|declared| Revision::parse(declared).is_none());
    unknown.map_or(Ok(()), |unknown| Err(Refusal::bad_request(unsupported_version(unknown), id)))
}

pub fn check_mirrors(
    head: &Parts,
    method: &str,
    params: &Object,
    table: &Table,
) -> Result<(), RpcError> {
    if header(head, "mcp-method") != Some(method) {
        return Err(mismatch("Mcp-Method"));
    }
    let Some(field) = mcpctl_protocol::named_by(method) else { return Ok(()) };
    check(head, "Mcp-Name", params.get(field))?;
    let tool = params
        .string("name")
        .filter(|_| method == "tools/call")
        .and_then(|name| table.shelf(Kind::Tool).get(&name));
    let Some(definition) =
        tool.map(|tool| tool.definition.text()).filter(|text| text.contains("x-mcp-header"))
    else {
        return Ok(());
    };
    let definition = Object::parse(definition).unwrap_or_default();
    check_arguments(
        head,
        &definition.object("inputSchema").unwrap_or_default(),
        params.get("arguments"),
    )
}

fn check_arguments(head: &Parts, schema: &Object, value: Option<&str>) -> Result<(), RpcError> {
    if let Some(name) = schema.string("x-mcp-header") {
        check(head, &format!("Mcp-Param-{name}"), value)?;
    }
    let Some(properties) = schema.object("properties") else { return Ok(()) };
    let members = value.filter(|json| json.starts_with('{')).map(Object::parse).transpose();
    let members = members
        .map_err(|error| RpcError::invalid_params(format!("Invalid arguments: {error}")))?
        .unwrap_or_default();
    properties.iter().try_for_each(|(key, schema)| {
        check_arguments(head, &Object::parse(schema).unwrap_or_default(), members.get(key))
    })
}

/// `value` is JSON text.
fn check(head: &Parts, name: &str, value: Option<&str>) -> Result<(), RpcError> {
    let agrees = match (header(head, name).and_then(decode), value) {
        (_, None) => !head.headers.contains_key(name),
        (None, Some(_)) => false,
        (Some(sent), Some(json)) => match unquote(json) {
            Some(text) => text == sent,
            None => {
                json == sent || json.parse::<f64>().is_ok_and(|number| sent.parse() == Ok(number))
            }
        },
    };
    if agrees && head.headers.get_all(name).iter().count() <= 1 {
        Ok(())
    } else {
        Err(mismatch(name))
    }
}

fn decode(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => {
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::from)
        }
        None => Some(value.into()),
    }
}

fn mismatch(name: &str) -> RpcError {
    RpcError::new(
        code::HEADER_MISMATCH,
        format!("Header mismatch: {name} is missing or differs from the body"),
    )
}
