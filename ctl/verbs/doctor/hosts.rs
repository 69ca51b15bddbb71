//! Whether each host reaches mcpctl, and what it still runs by itself.

use std::path::PathBuf;

use mcpctl_hosts::{Entry, Survey, User};
use mcpctl_protocol::names::DEFAULT_MAX;

use super::Check;
use crate::context::Context;
use crate::failure::Failure;
use crate::migration::{self, host_profile, pointing};
use crate::render::{access, state};

pub fn all(context: &Context, user: &User) -> Vec<Check> {
    let surveys = migration::survey(user, &[]);
    if surveys.is_empty() {
        let none = migration::no_host();
        return vec![Check::warn("hosts", "none found", none.hint.unwrap_or_default())];
    }
    let tools = offered_tools(context);
    surveys.iter().flat_map(|survey| of_host(context, survey, tools)).collect()
}

fn of_host(context: &Context, survey: &Survey, tools: usize) -> Vec<Check> {
    let (host, title) = (survey.host, survey.host.title);
    let install = format!("run `mcpctl install {}`", host.id);
    let unread = survey.problems.iter().map(|it| Check::fail(title, it, "correct that file"));
    let mut checks = Vec::from_iter(unread);

    let bridges = survey.bridges.iter().filter(|it| !it.disabled);
    let is_pointed =
        |file: &PathBuf| bridges.clone().any(|it| it.place.file == *file && it.project.is_none());
    if checks.is_empty() && !survey.files.iter().all(is_pointed) {
        let projects = bridges.clone().filter_map(|it| Some(it.project.as_ref()?.display()));
        let found = match access::listed(projects) {
            projects if projects.is_empty() => "not pointed at mcpctl".into(),
            projects => format!("pointed at mcpctl only in {projects}"),
        };
        let fix = survey.obstacle.as_ref().map(|it| format!("{it}; change that, and {install}"));
        checks.push(Check::warn(title, found, fix.unwrap_or(install.clone())));
    }
    for bridge in &survey.bridges {
        if pointing::is_stale(bridge) {
            let found = format!("{}: this mcpctl is gone", bridge.place);
            checks.push(Check::fail(title, found, &install));
        } else if let Some(failure) = unusable_profile(context, bridge) {
            let found = format!("{}: it is offered nothing: {}", bridge.place, failure.what);
            checks.push(Check::fail(title, found, "see `mcpctl profile list`"));
        } else if name_limit(bridge).is_some_and(|limit| limit > host.max_name) {
            let fix = format!("at {}, give it `--max-name {}`", bridge.place, host.max_name);
            checks.push(Check::warn(title, "long tool names may be cut or dropped", fix));
        }
    }
    let outside = survey.entries.iter().filter(|entry| !entry.disabled && !entry.unapproved);
    let outside = Vec::from_iter(outside.map(|entry| entry.name.as_str()));
    if !outside.is_empty() {
        let found = format!("runs outside mcpctl: {}", outside.join(", "));
        checks.push(Check::warn(
            title,
            found,
            format!("`mcpctl setup --host {}` moves them, or says why not", host.id),
        ));
    }
    let has_profile = survey.bridges.iter().any(host_profile::has_users_profile);
    if let Some(limit) = host.max_tools.filter(|limit| tools > *limit && !has_profile) {
        let found = format!("it takes {limit} tools, and mcpctl offers {tools}");
        checks.push(Check::warn(title, found, "give it a profile: see `mcpctl profile --help`"));
    }
    if checks.is_empty() {
        checks.push(Check::ok(title, "pointed at mcpctl, and its files run nothing else"));
    }
    checks
}

fn unusable_profile(context: &Context, bridge: &Entry) -> Option<Failure> {
    let name = bridge.option(host_profile::OPTION)?.parse().map_err(Failure::new);
    name.and_then(|name| crate::toolset::profile(&context.folders, &name)).err()
}

/// None over HTTP, where the token carries it.
fn name_limit(bridge: &Entry) -> Option<usize> {
    bridge.command()?;
    bridge.option("--max-name").map_or(Some(DEFAULT_MAX), |limit| limit.parse().ok())
}

fn offered_tools(context: &Context) -> usize {
    let names = context.folders.names().map(|(names, _)| names).unwrap_or_default();
    let servers = names.iter().flat_map(|name| context.folders.load(name));
    let offered = servers.filter(|server| server.spec.is_offered_in(None));
    offered.map(|server| state::offered_tools(&server)).sum()
}
