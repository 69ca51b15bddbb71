//! JSON read so that two texts are equal exactly when they mean the same.
//!
//! RFC 8785 would round integers to doubles, and `serde_json::Value` keeps the last of two equal
//! keys. Either would let a host read something that the user never saw.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 100;

/// Displays as canonical JSON: sorted keys, no spaces, one spelling for each string and number.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Json {
    Object(BTreeMap<String, Json>),
    Array(Vec<Json>),
    Text(String),
    Literal(String),
}

impl Json {
    pub(crate) fn parse(text: &str) -> serde_json::Result<Self> {
        Self::nested(serde_json::from_str(text)?, 0)
    }

    fn nested(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Error::custom(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            b'{' => {
                let members = serde_json::Deserializer::from_str(text).deserialize_map(Members)?;
                let member = |(key, value)| Ok((key, Self::nested(value, depth + 1)?));
                Json::Object(members.into_iter().map(member).collect::<serde_json::Result<_>>()?)
            }
            b'[' => {
                let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter();
                Json::Array(
                    items.map(|item| Self::nested(item, depth + 1)).collect::<Result<_, _>>()?,
                )
            }
            b'"' => Json::Text(serde_json::from_str(text)?),
            _ => Json::Literal(match text.parse::<f64>() {
                Ok(number) if text.contains(['.', 'e', 'E']) && number.is_finite() => {
                    number.to_string()
                }
                _ => text.to_owned(),
            }),
        })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Json> {
        match self {
            Json::Object(members) => members.get(key),
            _ => None,
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Json::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Json::Object(members) => {
                f.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), quoted(key)?)?;
                }
                f.write_str("}")
            }
            Json::Array(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_str("]")
            }
            Json::Text(text) => f.write_str(&quoted(text)?),
            Json::Literal(text) => f.write_str(text),
        }
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = BTreeMap<String, &'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = BTreeMap::new();
        while let Some((key, value)) = map.next_entry()? {
            if members.insert(key, value).is_some() {
                return Err(Error::custom("an object has the same key twice"));
            }
        }
        Ok(members)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn canonical(text: &str) -> String {
        Json::parse(text).unwrap().to_string()
    }

    #[test]
    fn order_spacing_and_spelling_do_not_count() {
        let text = r#" { "b" : [1.0, 5e-1, "\u0041\/\n"], "a" : {"y":null,"x":true} } "#;
        assert_eq!(canonical(text), r#"{"a":{"x":true,"y":null},"b":[1,0.5,"A/\n"]}"#);
    }

    #[test]
    fn large_integers_stay_exact() {
        assert_eq!(canonical("[18446744073709551617]"), "[18446744073709551617]");
    }

    #[test]
    fn ambiguous_or_bottomless_text_is_refused() {
        assert!(Json::parse(r#"[{"a":1,"\u0061":2}]"#).is_err());
        for (opening, closing) in [("[", "]"), (r#"{"a":"#, "}")] {
            let nested =
                |depth| Json::parse(&(opening.repeat(depth) + "1" + &closing.repeat(depth)));
            assert!(nested(MAX_DEPTH).is_ok() && nested(MAX_DEPTH + 1).is_err());
        }
    }

    /// From few parts, so that two values often differ in little.
    fn values() -> impl Strategy<Value = Value> {
        let text = r#"[1a",:\\\n😀]{0,2}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            (-2..2i64).prop_map(Value::from),
            (u64::MAX - 2..).prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 12, 3, move |inner| {
            let members = prop::collection::btree_map(text, inner.clone(), 0..3);
            prop_oneof![
                prop::collection::vec(inner, 0..3).prop_map(Value::from),
                members.prop_map(Value::from_iter),
            ]
        })
    }

    /// With its keys in reverse, spaces, every character escaped and small numbers as decimals.
    fn respelled(value: &Value) -> String {
        let escaped = |text: &str| {
            format!(
                "\"{}\"",
                String::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04X}")))
            )
        };
        match value {
            Value::Object(members) => {
                let member = |(key, value): (&String, _)| {
                    format!("{} :\t{}", escaped(key), respelled(value))
                };
                format!("{{ {} }}", Vec::from_iter(members.iter().rev().map(member)).join(" , "))
            }
            Value::Array(items) => {
                format!("[\n{}]", Vec::from_iter(items.iter().map(respelled)).join(", "))
            }
            Value::String(text) => escaped(text),
            Value::Number(number) if number.is_i64() => format!("{number}.0e0"),
            other => other.to_string(),
        }
    }

    proptest! {
        #[test]
        fn every_spelling_of_a_value_has_one_form(value in values()) {
            prop_assert_eq!(canonical(&respelled(&value)), canonical(&value.to_string()));
        }

        /// So two values that differ never share a form, nor a pin.
        #[test]
        fn the_form_reads_back_as_the_value(value in values()) {
            prop_assert_eq!(serde_json::from_str::<Value>(&canonical(&respelled(&value))).unwrap(), value);
        }
    }
}
