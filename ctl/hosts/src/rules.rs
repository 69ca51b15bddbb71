//! What a host's settings say about single tools, under names that will change.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::document::{Data, Document, Node};
use crate::host::Kind;
use crate::{ENTRY, Entry, Place};

/// The tools that a host keeps from its model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    /// A tool must be in each of these lists.
    pub only: Vec<Vec<String>>,
    /// Names, or patterns with `*`.
    pub except: Vec<String>,
}

impl Filter {
    pub fn hides(&self, tool: &str) -> bool {
        let names = [tool, &plain(tool)];
        let matches = |pattern: &String| names.iter().any(|it| WildMatch::new(pattern).matches(it));
        self.only.iter().any(|listed| !listed.iter().any(|name| name == tool))
            || self.except.iter().any(matches)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub place: Place,
    pub written: String,
    /// None for all of the server's tools.
    pub tool: Option<String>,
    /// What stands before and after a tool's name once it comes from mcpctl.
    frame: (String, &'static str),
}

/// What stands before a server's name, between that and the tool's, and after both.
type Form = (&'static str, &'static str, &'static str);

fn forms(kind: Kind) -> &'static [Form] {
    match kind {
        Kind::ClaudeCode | Kind::Codex => &[("mcp__", "__", "")],
        Kind::Cursor => &[("Mcp(", ":", ")"), ("", ":", "")],
        Kind::Gemini => &[("mcp_", "_", ""), ("", "__", "")],
        Kind::Zed => &[("mcp:", ":", "")],
        Kind::ClaudeDesktop | Kind::VsCode | Kind::Windsurf | Kind::Cline => &[],
    }
}

/// The parts of a settings file that name tools.
const SECTIONS: [&str; 7] =
    ["permissions", "hooks", "allowedTools", "mcpAllowlist", "tools", "excludeTools", "agent"];
const DENYING: [&str; 3] = ["deny", "exclude", "excludeTools"];

impl Rule {
    /// How it would be written for this name or pattern of mcpctl's.
    pub fn for_tool(&self, name: &str) -> String {
        [&self.frame.0, name, self.frame.1].concat()
    }

    /// The approvals within an entry, which leave the file with it.
    pub(crate) fn inside(document: &Document, entry: &Node) -> Vec<Rule> {
        let rule = |key: &str, tool: Option<&str>, node: &Node| Rule {
            place: document.place(node),
            written: tool.map_or(key.into(), |tool| format!("{key}: {tool}")),
            tool: tool.map(str::to_owned),
            frame: (format!("{key}: "), ""),
        };
        let mut rules = Vec::new();
        for (key, node) in entry.members() {
            match key.as_str() {
                "autoApprove" | "alwaysAllow" => {
                    rules.extend(node.items().iter().map(|item| rule(key, item.text(), item)));
                }
                "tools" => {
                    rules.extend(node.members().iter().map(|(tool, it)| rule(key, Some(tool), it)));
                }
                "trust" | "default_tools_approval_mode" if !node.is(false) => {
                    rules.push(rule(key, None, node));
                }
                _ => {}
            }
        }
        rules
    }
}

impl Entry {
    /// Takes in the rules that name it, and tells whether one denies the whole server.
    /// Those that deny a tool become a part of its filter.
    pub(crate) fn take_rules(&mut self, document: &Document, settings: &Node) -> bool {
        let earlier = self.filter.except.len();
        for section in SECTIONS {
            self.visit(document, settings.get(section), DENYING.contains(&section));
        }
        for (_, profile) in settings.at(&["agent", "profiles"]).members() {
            let own = profile.at(&["context_servers", &self.name]);
            self.rules.extend(Rule::inside(document, own));
            let off = own.get("tools").members().iter().filter(|(_, state)| state.is(false));
            self.filter.except.extend(off.map(|(tool, _)| tool.clone()));
        }
        self.filter.except.extract_if(earlier.., |tool| tool == "*").count() > 0
    }

    fn visit(&mut self, document: &Document, node: &Node, denies: bool) {
        match &node.data {
            // A hook's matcher may name several.
            Data::Text(text) if !text.contains('(') || !denies => {
                text.split('|').for_each(|text| self.take(document.place(node), text, denies));
            }
            Data::Text(text) => self.take(document.place(node), text, denies),
            Data::List(items) => items.iter().for_each(|item| self.visit(document, item, denies)),
            Data::Map(members) => {
                for (key, value) in members.iter().filter(|(key, _)| key != "command") {
                    let is_denied = value.get("default").text() == Some("deny");
                    self.take(document.place(value), key, is_denied);
                    self.visit(document, value, denies || DENYING.contains(&key.as_str()));
                }
            }
            Data::Null | Data::Flag(_) => {}
        }
    }

    fn take(&mut self, place: Place, written: &str, denies: bool) {
        let written = written.trim();
        for &(before, between, after) in forms(self.host.kind) {
            let Some(rule) = written.strip_suffix(after) else { continue };
            let mut tools = Vec::new();
            for name in BTreeSet::from([self.name.clone(), plain(&self.name)]) {
                let server = [before, &name].concat();
                tools.extend(rests(rule, &[&server, between].concat(), denies));
                let is_whole = rule == server || (denies && WildMatch::new(rule).matches(&server));
                tools.extend((is_whole && !before.is_empty()).then_some("*"));
            }
            if let Some(tool) = tools.last().map(|it| it.to_string()) {
                self.filter.except.extend(tools.into_iter().filter(|_| denies).map(String::from));
                let frame = ([before, ENTRY, between].concat(), after);
                self.rules.push(Rule { place, written: written.into(), tool: Some(tool), frame });
                return;
            }
        }
    }
}

/// The patterns for what must follow `start` in a name, for `rule` to match the whole of it.
fn rests<'a>(rule: &'a str, start: &str, is_glob: bool) -> Vec<&'a str> {
    if !is_glob {
        return Vec::from_iter(rule.strip_prefix(start));
    }
    let cuts = rule.char_indices().map(|(at, each)| (at, at + each.len_utf8()));
    let cuts = cuts.filter(|&(_, end)| WildMatch::new(&rule[..end]).matches(start));
    // A star at the cut goes on matching.
    let rests = cuts.map(|(at, end)| &rule[if &rule[at..end] == "*" { at } else { end }..]);
    rests.filter(|rest| !rest.is_empty()).collect()
}

/// As hosts spell a name for their models.
fn plain(name: &str) -> String {
    name.replace(|each: char| !each.is_ascii_alphanumeric() && each != '-', "_")
}
