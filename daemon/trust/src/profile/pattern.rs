//! The patterns by which a profile names servers, tools and prompts.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// `SERVER` or `SERVER__NAME`, with `*` and `?` in either part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    server: WildMatch,
    /// None for all that the server has, resources included.
    item: Option<WildMatch>,
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn names_server(&self, server: &str) -> bool {
        self.server.matches(server)
    }

    pub fn covers_all_of(&self, server: &str) -> bool {
        self.item.is_none() && self.names_server(server)
    }

    /// `names` are the spellings of one tool or prompt.
    pub fn covers(&self, server: &str, names: &[&str]) -> bool {
        self.names_server(server)
            && self.item.as_ref().is_none_or(|item| names.iter().any(|name| item.matches(name)))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    /// A `deny` that could never match would protect nothing, so those are refused.
    fn try_from(text: String) -> Result<Self, String> {
        let (server, item) = text.split_once("__").unwrap_or((&text, "*"));
        let fits = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*' | b'?');
        let is_sound = !server.is_empty()
            && server.bytes().all(fits)
            && !item.is_empty()
            && item.trim() == item
            && !item.contains([',', '|', '[', '{']);
        if !is_sound {
            return Err(format!(
                "{text:?} is no pattern; write SERVER or SERVER__TOOL with * and ?, such as \"git\" or \"*__delete*\""
            ));
        }
        let item = item.bytes().any(|byte| byte != b'*').then(|| WildMatch::new(item));
        Ok(Self { server: WildMatch::new(server), item, text })
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}
