//! Definitions: their canonical form, pins, differences and the scan. Two lines are two definitions.
#![no_main]

use mcpctl_protocol::Object;
use mcpctl_trust::scan::{self, Scanner};
use mcpctl_trust::{Definition, Digest, Kind, diff};
use serde_json::Value;

#[allow(dead_code)]
#[path = "../../../daemon/trust/src/canonical.rs"]
mod canonical;
use canonical::Json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, ""));
    canonical_form(first);
    scan::deceives(first);
    let kinds = [Kind::Tool, Kind::Template, Kind::Prompt, Kind::Instructions];
    let read = |text| kinds.iter().find_map(|kind| Definition::new(*kind, text).ok());
    let Some(old) = read(first) else { return };
    pin(&old);
    if let Some(new) = read(second) {
        assert_eq!(diff::definitions(Some(&old), &new).is_empty(), old.sha256 == new.sha256);
    }
});

fn canonical_form(text: &str) {
    let Ok(json) = Json::parse(text) else { return };
    let canonical = json.to_string();
    assert_eq!(Json::parse(&canonical).unwrap(), json);
    if let Ok(value) = serde_json::from_str::<Value>(text) {
        assert!(means_the_same(&value, &serde_json::from_str(&canonical).unwrap()), "{canonical}");
    }
}

fn means_the_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, it)| means_the_same(it, &other[key]))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| means_the_same(a, b))
        }
        // serde_json may round the last digits of a fraction either way.
        (Value::Number(one), Value::Number(other)) if one.is_f64() => {
            let (one, other) = (one.as_f64().unwrap(), other.as_f64().unwrap());
            (one - other).abs() <= one.abs() * 1e-14 + f64::MIN_POSITIVE
        }
        _ => one == other,
    }
}

fn pin(definition: &Definition) {
    let (kind, text) = (definition.key.kind, definition.text());
    assert_eq!(definition.sha256, Digest::of(Json::parse(text).unwrap().to_string()));
    let stored = serde_json::to_string_pretty(definition).unwrap();
    assert_eq!(serde_json::from_str::<Definition>(&stored).unwrap().text(), text);
    if kind != Kind::Instructions {
        // The router reads it with another parser than the one that pinned it.
        let object = Object::parse(text).unwrap();
        assert_eq!(object.string(kind.name_field()).unwrap(), *definition.key.name);
    }

    // No other spelling of the same definition may get past the scan.
    let others = [("mail", "send_email"), ("files", "read_file")];
    let scanner = Scanner::new(std::slice::from_ref(definition), others);
    let respelled = Definition::new(kind, &Json::parse(text).unwrap().to_string()).unwrap();
    assert_eq!(scanner.definition(definition), scanner.definition(&respelled));
}
