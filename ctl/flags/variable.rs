//! The `KEY[=VALUE]` of `--env`.

use crate::failure::{Failure, Outcome};

pub fn name(text: &str) -> &str {
    text.split('=').next().unwrap_or(text)
}

/// Where the text has none, the user's own is taken.
pub fn with_value(text: &str) -> Outcome<(String, String)> {
    match text.split_once('=') {
        Some(("", _)) => Err(Failure::usage("`--env` takes KEY=VALUE")),
        Some((key, value)) => Ok((key.into(), value.into())),
        None => std::env::var(text).map(|value| (text.into(), value)).map_err(|_| {
            Failure::usage("`--env` takes KEY=VALUE, or the name of a variable that is set")
        }),
    }
}
