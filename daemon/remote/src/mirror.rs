//! The headers in which a modern request repeats parts of its body. No I/O.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use mcpctl_protocol::{Object, unquote};
use serde_json::Value;

const MARK: &str = "x-mcp-header";

/// By tool, each header and the path to its argument.
#[derive(Default)]
pub struct Mirrors(HashMap<String, Vec<(HeaderName, Vec<String>)>>);

impl Mirrors {
    /// A tool with an annotation that is not valid must not be offered.
    pub fn learn(&mut self, tool: &str) -> Result<(), &'static str> {
        if !tool.contains(MARK) {
            return Ok(());
        }
        let tool: Value = serde_json::from_str(tool).map_err(|_| "it is nested too deeply")?;
        let mut found = Vec::new();
        collect(&tool["inputSchema"], Some(&[]), &mut found)?;
        self.0.insert(tool["name"].as_str().unwrap_or_default().into(), found);
        Ok(())
    }

    pub(crate) fn headers(&self, method: &str, params: &Object) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let mut set = |name, value: &str| headers.extend(encode(value).map(|value| (name, value)));
        set(HeaderName::from_static("mcp-method"), method);
        let Some(field) = mcpctl_protocol::named_by(method) else { return headers };
        let name = params.string(field).unwrap_or_default();
        set(HeaderName::from_static("mcp-name"), &name);
        let mirrors = self.0.get(&*name).filter(|_| method == "tools/call");
        for (header, path) in mirrors.into_iter().flatten() {
            if let Some(value) = params.get("arguments").and_then(|json| argument(json, path)) {
                set(header.clone(), &value);
            }
        }
        headers
    }
}

/// `path` is None below any keyword but `properties`.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<(HeaderName, Vec<String>)>,
) -> Result<(), &'static str> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect(schema, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => {
                let name = value.as_str().filter(|name| !name.is_empty());
                let name = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
                let name: HeaderName = name.ok_or("an x-mcp-header is not the name of a header")?;
                let path = path.filter(|path| !path.is_empty() && is_primitive(&schema["type"]));
                let path =
                    path.ok_or("an x-mcp-header is not on a string, integer or boolean property")?;
                if found.iter().any(|(other, _)| *other == name) {
                    return Err("an x-mcp-header is there twice");
                }
                found.push((name, path.to_vec()));
            }
            "properties" => {
                for (key, schema) in value.as_object().into_iter().flatten() {
                    let path = path.map(|path| [path, std::slice::from_ref(key)].concat());
                    collect(schema, path.as_deref(), found)?;
                }
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn is_primitive(kind: &Value) -> bool {
    match kind {
        Value::Array(kinds) => {
            kinds.iter().any(is_primitive)
                && kinds.iter().all(|kind| kind == "null" || is_primitive(kind))
        }
        _ => matches!(kind.as_str(), Some("string" | "integer" | "boolean")),
    }
}

fn argument(json: &str, path: &[String]) -> Option<String> {
    match path.split_first() {
        Some((key, rest)) => argument(Object::parse(json).ok()?.get(key)?, rest),
        None if json.starts_with(['{', '[']) => None,
        None => Some(unquote(json).map_or_else(|| plain(json), Into::into)),
    }
}

/// To JSON Schema `1e2` and `100.0` are integers too, and a header takes only `100`.
fn plain(literal: &str) -> String {
    let number = literal.parse::<f64>().ok().filter(|_| literal.contains(['.', 'e', 'E']));
    number.map_or(literal.into(), |number| number.to_string())
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    match is_plain {
        true => text.parse().ok(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(properties: &str) -> String {
        format!(r#"{{"name":"t","inputSchema":{{"type":"object","properties":{properties}}}}}"#)
    }

    #[test]
    fn a_nested_argument_is_mirrored_and_cannot_start_another_header() {
        let mut mirrors = Mirrors::default();
        let nested = r#"{"a":{"properties":{"b":{"type":["string","null"],"x-mcp-header":"B"}}}}"#;
        mirrors.learn(&tool(nested)).unwrap();
        let call = Object::parse(r#"{"name":"t","arguments":{"a":{"b":"x\r\ny"}}}"#).unwrap();
        assert_eq!(mirrors.headers("tools/call", &call)["mcp-param-b"], "=?base64?eA0KeQ==?=");
        assert!(!mirrors.headers("prompts/get", &call).contains_key("mcp-param-b"));
    }

    #[test]
    fn an_integer_is_mirrored_in_decimal() {
        let mirrored = ["1e2", "100.0", "-7", "true", "null", r#""1e2""#].map(|value| {
            argument(&format!(r#"{{"a":{value}}}"#), &["a".into()]).unwrap_or_default()
        });
        assert_eq!(mirrored, ["100", "100", "-7", "true", "", "1e2"]);
    }

    #[test]
    fn only_an_annotation_that_properties_lead_to_is_valid() {
        let learn = |properties| Mirrors::default().learn(&tool(properties));
        assert!(learn(r#"{"a":{"items":{"type":"string","x-mcp-header":"A"}}}"#).is_err());
        assert!(learn(r#"{"a":{"anyOf":[{"type":"string","x-mcp-header":"A"}]}}"#).is_err());
        assert!(learn(r#"{"a":{"type":"number","x-mcp-header":"A"}}"#).is_err());
        assert!(learn(r#"{"x-mcp-header":{"default":{"x-mcp-header":1}}}"#).is_ok());
    }
}
