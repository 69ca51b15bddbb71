//! What a host's other settings say of an entry: whether it runs, and with which tools.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::document::{Document, Node};
use crate::host::Kind;
use crate::{ENTRY, Entry, Error, Server, Transport};

/// Each file, with the project that it lies in. None for the user's own.
pub(crate) type Settings = Vec<(Option<PathBuf>, Document)>;

/// Whether lists of servers keep this one from running. Without an entry, only its name is known.
pub(crate) fn shuts_out(kind: Kind, settings: &Node, name: &str, entry: Option<&Entry>) -> bool {
    if kind == Kind::Gemini {
        let allowed = settings.at(&["mcp", "allowed"]);
        return (!allowed.items().is_empty() && !allowed.lists(name))
            || settings.at(&["mcp", "excluded"]).lists(name)
            || settings.at(&[name.to_lowercase().trim(), "enabled"]).is(false);
    }
    let allowed = settings.get("allowedMcpServers");
    let is_remote = entry.is_some_and(|it| !it.node.get("command").is_present());
    let key = if is_remote { "serverUrl" } else { "serverCommand" };
    let (by_line, by_name): (Vec<_>, Vec<_>) =
        allowed.items().iter().partition(|item| item.get(key).is_present());
    // Once the list has a line of its kind, a name is not enough.
    let counted = if by_line.is_empty() { by_name } else { by_line };
    (allowed.is_present() && !counted.iter().any(|item| names(item, name, entry)))
        || denies(settings, name, entry)
}

pub(crate) fn denies(settings: &Node, name: &str, entry: Option<&Entry>) -> bool {
    settings.get("deniedMcpServers").items().iter().any(|item| names(item, name, entry))
}

/// An item of Claude Code's lists holds a name, a whole command line, or a pattern for URLs.
fn names(item: &Node, name: &str, entry: Option<&Entry>) -> bool {
    let line = Vec::from_iter(item.get("serverCommand").items().iter().flat_map(Node::text));
    let is_url = |url: &str| {
        item.get("serverUrl").text().is_some_and(|pattern| {
            let any_path = (pattern.matches('/').count() < 3).then(|| format!("{pattern}/*"));
            let mut patterns = any_path.as_deref().into_iter().chain([pattern]);
            patterns.any(|it| WildMatch::new_case_insensitive(it).matches(url))
        })
    };
    // As it is written, or with its variables filled in.
    let is_line = |entry: &Entry| {
        let words = [entry.node.get("command")].into_iter().chain(entry.node.get("args").items());
        (!line.is_empty() && line == Vec::from_iter(words.flat_map(Node::text)))
            || entry.node.get("url").text().is_some_and(is_url)
            || entry.server.as_ref().is_ok_and(|Server { transport, .. }| match transport {
                Transport::Local { command, .. } => *command == line,
                Transport::Remote { url, .. } => is_url(url),
            })
    };
    item.get("serverName").text() == Some(name) || entry.is_some_and(is_line)
}

impl Entry {
    pub(crate) fn take_settings(&mut self, settings: &Settings) {
        let (mut approvals, mut trusted, mut refused) = (Vec::new(), false, false);
        for (lies_in, document) in settings {
            let is_users = lies_in.is_none();
            let parts = document.root.get("projects").members().iter().filter(|_| is_users);
            let parts = parts.map(|(project, node)| (Some(Path::new(project)), node));
            for (project, node) in parts.chain([(lies_in.as_deref(), &document.root)]) {
                if project.zip(self.project.as_deref()).is_some_and(|(one, other)| one != other) {
                    continue;
                }
                let is_off = self.take_rules(document, node)
                    || node.get("disabledMcpServers").lists(&self.name)
                    || shuts_out(self.host.kind, node, &self.name, Some(self));
                match project.filter(|_| self.project.is_none()) {
                    Some(project) if is_off => self.off_in.push(project.into()),
                    _ => self.disabled |= is_off,
                }
                let approves = node.get("enabledMcpjsonServers").lists(&self.name)
                    || node.get("enableAllProjectMcpServers").is(true)
                    || node.get("trust_level").text() == Some("trusted");
                approvals.extend(approves.then_some(is_users));
                trusted |= is_users && node.get("hasTrustDialogAccepted").is(true);
                refused |= node.get("disabledMcpjsonServers").lists(&self.name);
            }
        }
        // A repository can approve its own servers only once the user trusts it.
        let approved = approvals.into_iter().any(|by_user| by_user || trusted);
        let came_with_project = self.project.is_some() && self.keys.len() == 2;
        let asks_first = matches!(self.host.kind, Kind::ClaudeCode | Kind::Codex);
        self.unapproved = came_with_project && asks_first && (refused || !approved);
        self.is_foreign = self.unapproved || (came_with_project && !asks_first);
        self.disabled |= came_with_project && refused;
    }
}

/// Of entries with one name, a project runs only the most particular.
pub(crate) fn settle_overrides(entries: &mut [Entry]) {
    let rank = |entry: &Entry| (entry.project.is_some(), entry.keys.len());
    for index in 0..entries.len() {
        let entry = &entries[index];
        let overrides = entries.iter().filter(|other| {
            (other.name == entry.name && entry.name != ENTRY && entry.host.kind != Kind::VsCode)
                && (rank(other) > rank(entry) && !other.unapproved)
                && (entry.project.is_none() || entry.project == other.project)
        });
        let projects = Vec::from_iter(overrides.clone().filter_map(|other| other.project.clone()));
        // Codex merges the two, and would be left with half an entry.
        let is_partial = |other: &&Entry| {
            other.host.kind == Kind::Codex
                && !["command", "url"].iter().any(|key| other.node.get(key).is_present())
        };
        if let Some(partial) = overrides.clone().find(is_partial) {
            let cause = format!("{} builds on this entry", partial.place);
            entries[index].server = Err(Error::At { place: entry.place.clone(), cause });
        }
        entries[index].off_in.extend(projects);
    }
}
