//! Differences between two definitions, field by field.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::Definition;
use crate::canonical::Json;

#[derive(Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `inputSchema.properties.path.description`. Empty for the instructions.
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

pub fn definitions(old: Option<&Definition>, new: &Definition) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk("", old.map(Definition::json).as_ref(), Some(&new.json()), &mut changes);
    changes
}

/// Differences between any two values that serialize as JSON.
pub fn values<T: Serialize>(old: &T, new: &T) -> serde_json::Result<Vec<FieldChange>> {
    let json = |value| Json::parse(&serde_json::to_string(value)?);
    let mut changes = Vec::new();
    walk("", Some(&json(old)?), Some(&json(new)?), &mut changes);
    Ok(changes)
}

fn walk(field: &str, old: Option<&Json>, new: Option<&Json>, changes: &mut Vec<FieldChange>) {
    if old == new {
        return;
    }
    let sides = || old.into_iter().chain(new);
    let keys: BTreeSet<&String> = sides()
        .filter_map(
            |side| if let Json::Object(members) = side { Some(members.keys()) } else { None },
        )
        .flatten()
        .collect();
    if !keys.is_empty() && sides().all(|side| matches!(side, Json::Object(_))) {
        for key in keys {
            let inner = if field.is_empty() { key.clone() } else { format!("{field}.{key}") };
            walk(
                &inner,
                old.and_then(|old| old.get(key)),
                new.and_then(|new| new.get(key)),
                changes,
            );
        }
        return;
    }
    // Prose is shown bare, unless the quotes are what tells the sides apart.
    let is_prose = sides().all(|side| side.as_str().is_some());
    let show = |side: &Json| {
        side.as_str().filter(|_| is_prose).map_or_else(|| side.to_string(), str::to_owned)
    };
    changes.push(FieldChange { field: field.to_owned(), old: old.map(show), new: new.map(show) });
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn every_difference_is_shown_at_its_own_field() {
        let old =
            json!({"same": 1, "gone": "a", "in": {"text": "a", "type": "1", "shape": {"a": 1}}});
        let new = json!({"same": 1, "empty": {}, "in": {"text": "b", "type": 1, "shape": [1]}});
        let shown = |change: FieldChange| json!([change.field, change.old, change.new]);
        let expected = json!([
            ["empty", null, "{}"],
            ["gone", "a", null],
            ["in.shape", "{\"a\":1}", "[1]"],
            ["in.text", "a", "b"],
            ["in.type", "\"1\"", "1"]
        ]);
        assert_eq!(Value::from_iter(values(&old, &new).unwrap().into_iter().map(shown)), expected);
        let prompt = Definition::new(crate::Kind::Prompt, r#"{"name":"a"}"#).unwrap();
        assert_eq!(definitions(Some(&prompt), &prompt), []);
        assert_eq!(
            Vec::from_iter(definitions(None, &prompt).into_iter().map(shown)),
            [json!(["name", null, "a"])]
        );
    }
}
