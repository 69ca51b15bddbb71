//! Messages as values that display as one line of JSON, without the line break.

use std::fmt::{self, Display};

use crate::Object;

pub(crate) const BEFORE_ID: &str = r#"{"jsonrpc":"2.0","id":"#;

/// `method` must need no escaping.
pub fn request(id: impl Display, method: &str, params: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, r#"{BEFORE_ID}{id},"method":"{method}","params":{params}}}"#))
}

pub fn notification(method: &str, params: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#))
}

pub fn result(id: impl Display, result: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, r#"{BEFORE_ID}{id},"result":{result}}}"#))
}

pub fn error(id: impl Display, error: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, r#"{BEFORE_ID}{id},"error":{error}}}"#))
}

/// For a message whose id could not be read.
pub fn error_without_id(error: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, r#"{{"jsonrpc":"2.0","error":{error}}}"#))
}

pub fn cancellation(id: impl Display) -> impl Display {
    notification(
        "notifications/cancelled",
        fmt::from_fn(move |f| write!(f, r#"{{"requestId":{id}}}"#)),
    )
}

/// A JSON array of values that display as JSON.
pub fn array(items: impl IntoIterator<Item = impl Display>) -> String {
    use fmt::Write;
    let mut text = String::from("[");
    for item in items {
        let comma = if text.len() > 1 { "," } else { "" };
        let _ = write!(text, "{comma}{item}");
    }
    text + "]"
}

/// `rest` with an array before its own members. No key may need escaping.
pub fn with_array(key: &str, items: &[&str], rest: &Object) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, r#"{{"{key}":["#)?;
        for (index, item) in items.iter().enumerate() {
            f.write_str(if index > 0 { "," } else { "" })?;
            f.write_str(item)?;
        }
        f.write_str("]")?;
        rest.iter().try_for_each(|(key, value)| write!(f, r#","{key}":{value}"#))?;
        f.write_str("}")
    })
}
