//! A server's state in a few words, without starting it.

use std::collections::BTreeSet;

use mcpctl_gateway::control::{ServerStatus, Status};
use mcpctl_store::{Edit, Folders, Refusal, Registration};
use mcpctl_trust::{Kind, ServerName};

pub fn of_daemon<'a>(status: Option<&'a Status>, name: &ServerName) -> Option<&'a ServerStatus> {
    status?.servers.iter().find(|server| server.name == *name)
}

pub fn word(server: Option<&ServerStatus>) -> &'static str {
    match server {
        Some(server) if server.processes.iter().any(|process| process.ready) => "running",
        Some(server) if !server.processes.is_empty() => "starting",
        Some(server) if server.failure.is_some() => "failed",
        _ => "stopped",
    }
}

pub fn failure(server: &ServerStatus) -> Option<String> {
    server.failure.as_deref().map(for_user)
}

/// The daemon words its advice for a model, which is to pass it on.
pub fn for_user(text: &str) -> String {
    let mut text = text.to_owned();
    for (to_model, to_user) in [
        (". Ask the user to run ", ". Run "),
        (". Tell the user to run ", ". Run "),
        (". Ask the user to review ", ". Review "),
        (". Ask the user to renew ", ". Renew "),
    ] {
        text = text.replace(to_model, to_user);
    }
    text
}

pub fn held(registration: &Registration) -> usize {
    registration
        .observed
        .findings
        .iter()
        .filter(|finding| finding.is_held() && !registration.spec.unpinned)
        .count()
}

/// Those that are neither blocked, held nor gone.
pub fn offered_tools(Registration { lock, spec, observed, .. }: &Registration) -> usize {
    let pins = &lock.current.pins;
    let mut offered = BTreeSet::from_iter(pins.approved.iter().map(|pin| &pin.key));
    for finding in &observed.findings {
        match spec.unpinned && finding.is_held() {
            true => offered.insert(&finding.key),
            false => offered.remove(&finding.key),
        };
    }
    offered.iter().filter(|key| key.kind == Kind::Tool && !pins.blocked.contains(key)).count()
}

/// What needs the user's attention, each with what to run.
pub fn notes(registration: &Registration, server: Option<&ServerStatus>) -> Vec<String> {
    let name = &registration.name;
    let mut notes = Vec::from_iter(server.and_then(failure));
    match &registration.edit {
        Edit::Waiting(_) => {
            notes.push(format!("an edit to `{name}` waits for approval; see `mcpctl diff {name}`"))
        }
        Edit::Broken(error) => notes.push(format!("{error}; `{name}` goes on as it was")),
        Edit::None | Edit::Narrowed => {}
    }
    match held(registration) {
        0 => {}
        held => notes.push(format!(
            "`{name}` has {} held; see `mcpctl diff {name}`",
            super::count(held, "change")
        )),
    }
    notes
}

/// Stands until the user has dealt with the file that was set aside.
pub fn intrusion(
    folders: &Folders,
    Registration { name, lock, .. }: &Registration,
) -> Option<String> {
    let is_open = |refusal: &Refusal| matches!(refusal, Refusal::Intrusion { aside, .. } if aside.symlink_metadata().is_ok());
    let refusals = folders.read_refusals(name, lock.added);
    refusals.0.iter().any(is_open).then(|| {
        format!("`{name}` created a file that other programs trust; see `mcpctl why {name}`")
    })
}

/// Why a host in this folder gets nothing of the server, whatever its profile.
pub fn why_not_offered(Registration { name, spec, .. }: &Registration) -> Option<String> {
    if spec.disabled {
        return Some(format!("`{name}` is disabled; see `mcpctl enable {name}`"));
    }
    let folders: Vec<_> = spec.only_in.iter().map(|folder| folder.to_string_lossy()).collect();
    (!spec.is_offered_in(std::env::current_dir().ok().as_deref()))
        .then(|| format!("`{name}` is offered only in {}", folders.join(" and ")))
}
