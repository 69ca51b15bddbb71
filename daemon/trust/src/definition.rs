use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Digest;
use crate::canonical::Json;

const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Instructions,
    Tool,
    Prompt,
    Template,
}

impl Kind {
    /// The member that a call refers to.
    pub fn name_field(self) -> &'static str {
        if self == Kind::Template { "uriTemplate" } else { "name" }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::Instructions => "instructions",
            Kind::Tool => "tool",
            Kind::Prompt => "prompt",
            Kind::Template => "template",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    /// Empty for the instructions.
    pub name: Arc<str>,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Instructions => self.kind.fmt(f),
            kind => write!(f, "{kind} {}", self.name),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DefinitionError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it has no `{0}`")]
    Lacks(&'static str),
    #[error("its `{0}` is not of the type that MCP requires")]
    Mistyped(&'static str),
    #[error("it is larger than {} KiB", MAX_BYTES >> 10)]
    TooLarge,
    #[error("a definition does not match its stored digest")]
    Damaged,
}

/// A tool, prompt or template, or the instructions, in the server's own bytes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Definition {
    pub key: Key,
    pub sha256: Digest,
    text: Arc<RawValue>,
}

impl Definition {
    pub fn new(kind: Kind, text: &str) -> Result<Self, DefinitionError> {
        if text.len() > MAX_BYTES {
            return Err(DefinitionError::TooLarge);
        }
        let json = Json::parse(text)?;
        check_shape(kind, &json)?;
        let name = json.get(kind.name_field()).and_then(Json::as_str).unwrap_or_default();
        // A lock that was reformatted by hand must not put line breaks on the wire.
        let text = RawValue::from_string(text.replace(['\n', '\r'], " "))?.into();
        Ok(Self {
            key: Key { kind, name: name.into() },
            sha256: Digest::of(json.to_string()),
            text,
        })
    }

    pub fn text(&self) -> &str {
        self.text.get()
    }

    pub fn description(&self) -> Option<String> {
        let json = self.json();
        json.get("description").unwrap_or(&json).as_str().map(str::to_owned)
    }

    pub(crate) fn json(&self) -> Json {
        Json::parse(self.text()).expect("it was parsed when the definition was made")
    }

    /// This definition with the prose of `other`.
    pub(crate) fn with_text_of(&self, other: &Definition) -> Definition {
        let Json::Object(mut members) = self.json() else { return other.clone() };
        members.remove("description");
        members.extend(
            other.json().get("description").map(|text| ("description".into(), text.clone())),
        );
        match Definition::new(self.key.kind, &Json::Object(members).to_string()) {
            Ok(merged) if merged != *other => merged,
            Ok(_) => other.clone(),
            Err(_) => self.clone(),
        }
    }
}

/// Hosts reject a whole list over one malformed item, which would silence every other server.
fn check_shape(kind: Kind, json: &Json) -> Result<(), DefinitionError> {
    let required: &[&str] = match kind {
        Kind::Instructions if json.as_str().is_some() => return Ok(()),
        Kind::Instructions => return Err(DefinitionError::Mistyped("instructions")),
        Kind::Tool => &["name", "inputSchema"],
        Kind::Prompt => &["name"],
        Kind::Template => &["name", "uriTemplate"],
    };
    if let Some(field) = required.iter().find(|field| json.get(field).is_none()) {
        return Err(DefinitionError::Lacks(field));
    }
    let is_text = |value: &Json| value.as_str().is_some();
    let is_object = |value: &Json| matches!(value, Json::Object(_));
    let is_list = |value: &Json| matches!(value, Json::Array(_));
    let takes_object = |value: &Json| value.get("type").and_then(Json::as_str) == Some("object");
    type Test = fn(&Json) -> bool;
    let types: [(&str, Test); 9] = [
        ("name", is_text),
        ("uriTemplate", is_text),
        ("title", is_text),
        ("description", is_text),
        ("inputSchema", takes_object),
        ("outputSchema", is_object),
        ("annotations", is_object),
        ("arguments", is_list),
        ("icons", is_list),
    ];
    let null = Json::Literal("null".into());
    let fits = |field, test: Test| {
        json.get(field)
            .is_none_or(|value| test(value) || (*value == null && !required.contains(&field)))
    };
    match types.into_iter().find(|(field, test)| !fits(*field, *test)) {
        Some((field, _)) => Err(DefinitionError::Mistyped(field)),
        None => Ok(()),
    }
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        (self.key.kind, self.sha256) == (other.key.kind, other.sha256)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    kind: Kind,
    sha256: Digest,
    definition: Arc<RawValue>,
}

impl From<Definition> for Stored {
    fn from(Definition { key, sha256, text }: Definition) -> Self {
        Self { kind: key.kind, sha256, definition: text }
    }
}

impl TryFrom<Stored> for Definition {
    type Error = DefinitionError;

    fn try_from(stored: Stored) -> Result<Self, DefinitionError> {
        let definition = Definition::new(stored.kind, stored.definition.get())?;
        (definition.sha256 == stored.sha256).then_some(definition).ok_or(DefinitionError::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_that_a_host_would_reject_is_refused() {
        use Kind::*;
        for (kind, text, name) in [
            (Instructions, r#""a""#, Some("")),
            (Instructions, "{}", None),
            (Tool, r#"{"name":"a","inputSchema":{"type":"object"},"title":null}"#, Some("a")),
            (Tool, r#"{"name":"a","inputSchema":{"type":"array"}}"#, None),
            (Tool, r#"{"name":"a"}"#, None),
            (Prompt, r#"{"name":"a","arguments":[],"annotations":{}}"#, Some("a")),
            (Prompt, r#"{"name":"a","arguments":{}}"#, None),
            (Prompt, r#"{"name":"a","annotations":[]}"#, None),
            (Prompt, r#"{"name":"a","description":1}"#, None),
            (Prompt, r#"{"name":null}"#, None),
            (Template, r#"{"name":"a","uriTemplate":"b"}"#, Some("b")),
            (Template, r#"{"name":"a"}"#, None),
        ] {
            let key = Definition::new(kind, text).ok().map(|definition| definition.key);
            assert_eq!(key, name.map(|name| Key { kind, name: name.into() }), "{text}");
        }
    }

    #[test]
    fn a_definition_is_at_most_a_mebibyte_on_one_line() {
        let padded = |size: usize| {
            Definition::new(Kind::Instructions, &("\"a\"".to_owned() + &" ".repeat(size - 3)))
        };
        assert_eq!(padded(1 << 20).unwrap().description().unwrap(), "a");
        assert!(matches!(padded((1 << 20) + 1), Err(DefinitionError::TooLarge)));
        let broken = Definition::new(Kind::Prompt, "{\r\n\"name\":\"a\"}").unwrap();
        assert_eq!(broken.text(), r#"{  "name":"a"}"#);
    }

    #[test]
    fn kept_text_leaves_the_approved_bytes() {
        let [old, new] = ["a", "b"].map(|text| {
            Definition::new(Kind::Prompt, &format!(r#"{{"name": "p", "description": "{text}"}}"#))
                .unwrap()
        });
        assert_eq!(new.with_text_of(&old).text(), old.text());
    }
}
