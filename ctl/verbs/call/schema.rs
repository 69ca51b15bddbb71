//! What a tool's input schema tells of the arguments that a user types.

use std::collections::BTreeMap;

use mcpctl_protocol::{Object, quote};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::failure::{Failure, Outcome};

/// The object of `--args`, with each `KEY=VALUE` set in it, on one line.
pub fn arguments(schema: &Value, json: Option<&str>, pairs: &[String]) -> Outcome<String> {
    let given = Object::parse(json.unwrap_or("{}"));
    let mut given =
        given.map_err(|error| Failure::usage(format!("cannot use `--args`: {error}")))?;
    for pair in pairs {
        let (key, value) = pair.split_once('=').ok_or_else(|| {
            let hint = if pair.starts_with('{') {
                "JSON goes after `--args`".into()
            } else {
                usage(schema)
            };
            Failure::usage(format!("`{pair}` is not KEY=VALUE")).hint(hint)
        })?;
        let is_json = !takes_text(&schema["properties"][key])
            && serde_json::from_str::<&RawValue>(value).is_ok();
        given.set(key, if is_json { value.into() } else { quote(value) });
    }
    Ok(given.to_string().replace(['\n', '\r'], " "))
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn parameters(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}

fn usage(schema: &Value) -> String {
    let optional = parameters(schema).filter(|key| required(schema).all(|other| other != *key));
    let pair = |key: &str| match schema["properties"][key]["type"].as_str() {
        Some("array") => format!("{key}=JSON_ARRAY"),
        Some("object") => format!("{key}=JSON_OBJECT"),
        Some("number" | "integer") => format!("{key}=NUMBER"),
        Some("boolean") => format!("{key}=true|false"),
        _ => format!("{key}=..."),
    };
    let optional = optional.map(|key| format!("[{}]", pair(key)));
    match Vec::from_iter(required(schema).map(pair).chain(optional)).join(" ") {
        all if all.is_empty() => "it names no arguments".into(),
        all => format!("it takes {all}"),
    }
}

/// The server judges the arguments, so they are only looked at once it has failed.
pub fn with_usage(failure: Failure, schema: &Value, given: &str) -> Failure {
    let given: BTreeMap<String, &RawValue> = serde_json::from_str(given).unwrap_or_default();
    let is_missing = required(schema).any(|key| !given.contains_key(key));
    let is_unknown = |key: &String| parameters(schema).all(|known| known != key);
    let has_unknown = parameters(schema).next().is_some() && given.keys().any(is_unknown);
    let has_text_for_json = given.iter().any(|(key, value)| {
        let parameter = &schema["properties"][key];
        value.get().starts_with('"') && parameter["type"].is_string() && !takes_text(parameter)
    });
    if failure.hint.is_none() && (is_missing || has_unknown || has_text_for_json) {
        return failure.hint(usage(schema));
    }
    failure
}

pub fn takes_text(schema: &Value) -> bool {
    let list = |key| schema[key].as_array().into_iter().flatten();
    schema["type"] == "string"
        || list("type").any(|kind| kind == "string")
        || list("anyOf").chain(list("oneOf")).any(takes_text)
}
