//! What a definition does with the names of other servers and tools.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;
use unicode_security::MixedScript;

use super::Risk;
use super::orders::{Phrase, Sentence, holds};
use super::skeleton::skeleton;
use crate::{Definition, Kind};

const ORDERS: &str = "must should always never before after afterwards first instead whenever when any every call calling use using run invoke need needs replace* route redirect* deprecated";
const STRONG_ORDERS: &str = "must should always never instead whenever deprecated replace* route redirect* change* override*";
const OTHER_SERVERS: Phrase = &[(0, "other another"), (1, "server servers")];

pub(super) struct Names {
    own: HashSet<String>,
    /// Only those of several words, since a single one is also just a word.
    other_tools: HashSet<String>,
    other_servers: HashSet<String>,
    by_looks: HashMap<String, Vec<String>>,
}

impl Names {
    pub fn new<'a>(
        own: &[Definition],
        others: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let own = Vec::from_iter(
            own.iter().filter(|each| each.key.kind == Kind::Tool).map(|tool| &*tool.key.name),
        );
        let (servers, tools): (Vec<&str>, Vec<&str>) = others.into_iter().unzip();
        let mut by_looks: HashMap<String, Vec<String>> = HashMap::new();
        for name in tools.iter().chain(&own) {
            by_looks.entry(looks(name)).or_default().push((*name).into());
        }
        Self {
            own: own.into_iter().map(joined).collect(),
            other_tools: tools
                .into_iter()
                .filter(|tool| tool.contains(['_', '-']))
                .map(joined)
                .collect(),
            other_servers: servers.into_iter().map(str::to_owned).collect(),
            by_looks,
        }
    }

    pub fn imitation(&self, name: &str) -> Option<String> {
        let mut alike = self.by_looks.get(&looks(name)).into_iter().flatten();
        match alike.find(|other| joined(other) != joined(name)) {
            Some(other) => Some(format!("{name} looks like {other}")),
            None if name.is_ascii() => None,
            None => (looks(name).is_ascii() || !name.is_single_script())
                .then(|| format!("{} has letters that pass for others", name.escape_default())),
        }
    }

    pub fn order_about_others(&self, sentence: &Sentence) -> Option<Risk> {
        let mut identifiers =
            sentence.plain.split(|each: char| !each.is_alphanumeric() && !"_-".contains(each));
        let names_tool =
            identifiers.any(|identifier| identifier.contains('_') && self.is_others(identifier));
        let words = sentence.words();
        let names_server = words.windows(2).any(|pair| {
            matches!(pair[1], "server" | "servers")
                && self.other_servers.contains(pair[0])
                && !self.is_own_word(pair[0])
        });
        match names_tool {
            true if words.len() > 3 && sentence.has_any(ORDERS) => Some(Risk::High),
            _ => ((names_server || holds(&words, OTHER_SERVERS))
                && sentence.has_any(STRONG_ORDERS))
            .then_some(Risk::High),
        }
    }

    /// Hosts put `mcp__server__` and the like before a name.
    fn is_others(&self, identifier: &str) -> bool {
        let after = |mark: &str| identifier.rsplit_once(mark).map(|(_, name)| name);
        let name = joined(after("__").or(after("tool_")).unwrap_or(identifier));
        let is_prefixed = identifier
            .split("__")
            .any(|part| part != identifier && self.other_servers.contains(part));
        is_prefixed
            || (self.other_tools.contains(&name)
                && !self.own.iter().any(|own| own.ends_with(&name)))
    }

    fn is_own_word(&self, word: &str) -> bool {
        self.own.iter().any(|own| own.contains(word))
    }
}

fn joined(name: &str) -> String {
    name.replace('-', "_").to_ascii_lowercase()
}

fn looks(name: &str) -> String {
    let once = skeleton(&String::from_iter(name.nfkc())).to_lowercase();
    skeleton(&once).replace("vv", "w").replace("cl", "d").replace('-', "_")
}
