//! What a host has turned off, as rules for a profile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpctl_hosts::{Entry, Survey};
use mcpctl_protocol::names::{self, Claim, DEFAULT_MAX};
use mcpctl_store::paths::resolve;
use mcpctl_trust::ServerName;
use mcpctl_trust::profile::Profile;

use super::host_profile::{self, OPTION, Rule, denials, denies, parts, profile_name};
use super::plan::{Moved, Plan, overlap};
use crate::context::Context;

pub struct Switches<'a> {
    pub survey: &'a Survey,
    /// Each with where the host has it off. A rule that cannot be as narrow as that is wider.
    pub off: BTreeMap<Rule, String>,
    /// As earlier runs have left it.
    pub profile: Option<Profile>,
}

/// A server or tool, the folder in which it is off, and the entry that says so.
type Off<'a> = (String, Option<&'a PathBuf>, Option<&'a Entry>);

fn hidden_tools<'a>(Moved { entry, name, hidden }: &Moved<'a>) -> Vec<Off<'a>> {
    let claim = |tool| [Claim { server: name.as_str(), name: tool, no_prefix: false }];
    let tools = hidden.iter().map(|tool| names::assign(&claim(tool), DEFAULT_MAX).concat());
    tools.map(|tool| (tool, entry.project.as_ref(), Some(*entry))).collect()
}

/// By the host's settings, which know a server by its name there or by its line.
fn banned<'a>(survey: &'a Survey, registered: &[ServerName], moved: &[Moved]) -> Vec<Off<'a>> {
    let lines = moved.iter().map(|it| (&it.name, it.entry.name.as_str(), Some(it.entry)));
    let servers = registered.iter().map(|it| (it, it.as_str(), None)).chain(lines);
    let bans = servers.flat_map(|(name, alias, entry)| {
        survey.bans(alias, entry).into_iter().map(|folder| (name.to_string(), folder, None))
    });
    bans.collect()
}

/// Where `entry` has the server off, and none of the host's moving entries has it on.
fn turned_off<'a>(entry: &'a Entry, name: &ServerName, own: &[&Moved]) -> Vec<Off<'a>> {
    let moving = own.iter().filter(|it| it.name == *name).map(|it| it.entry);
    // A filter that does not move is kept by hiding the whole server.
    let is_whole =
        entry.disabled || (entry.is_filtered() && !moving.clone().any(|it| it.is(entry)));
    let whole = is_whole.then_some(entry.project.as_ref());
    let runs_in = |folder: Option<&PathBuf>, other: &Entry| match &other.project {
        Some(project) => Some(project) == folder,
        None if folder.is_some() => entry.unapproved,
        None => other.place.file == entry.place.file,
    };
    let folders = whole.into_iter().chain(entry.off_in.iter().map(Some));
    let off = folders.filter(|folder| !moving.clone().any(|it| it.is_on() && runs_in(*folder, it)));
    off.map(|folder| (name.to_string(), folder, Some(entry))).collect()
}

/// The project for a rule that is to hold in `folder`, if mcpctl is told when the host is there.
fn project(
    context: &Context,
    survey: &Survey,
    own: &[&Moved],
    folder: &PathBuf,
) -> Option<PathBuf> {
    let is_there = |entry: &Entry| entry.project.as_ref() == Some(folder);
    let is_told = match survey.bridges.iter().find(|it| is_there(it)) {
        _ if survey.host.starts_in_project() => true,
        Some(bridge) => bridge.option("--project").is_some(),
        None => own.iter().any(|it| is_there(it.entry)),
    };
    let gone = || (folder.is_absolute() && !folder.exists()).then(|| resolve(folder).real);
    context.folders.project(folder).ok().or_else(gone).filter(|_| is_told)
}

impl<'a> Switches<'a> {
    pub fn of(context: &Context, survey: &'a Survey, plan: &Plan, moved: &[Moved]) -> Self {
        let own = Vec::from_iter(moved.iter().filter(|it| it.entry.host.id == survey.host.id));
        let registered = context.folders.names().map(|(names, _)| names).unwrap_or_default();
        let exists = |name: &ServerName| {
            registered.contains(name) || moved.iter().any(|it| it.name == *name)
        };
        let twins = plan.twins.iter().filter(|it| it.0.host.id == survey.host.id && exists(&it.1));
        let found = (own.iter().flat_map(|it| hidden_tools(it)))
            .chain(banned(survey, &registered, moved))
            .chain(twins.flat_map(|(entry, name)| turned_off(entry, name, &own)));
        let mut off = BTreeMap::from_iter(found.map(|(name, folder, entry)| {
            let cause = match (folder, entry) {
                (Some(folder), _) => format!("in {}", folder.display()),
                (None, Some(entry)) => format!("at {}", entry.place),
                (None, None) => "in its settings".into(),
            };
            ((name, folder.and_then(|folder| project(context, survey, &own, folder))), cause)
        }));

        // The entries that an earlier run has moved live on only in the profile.
        let profile = host_profile::read(context, profile_name(survey.host).as_str());
        for (pattern, folder) in denials(profile.as_ref()) {
            let (server, _) = parts(pattern.as_str());
            let heirs = plan.forerunners.iter().filter(|it| it.1.as_str() == server);
            for (name, _) in heirs.filter(|(name, _)| exists(name)) {
                let name = pattern.as_str().replacen(server, name.as_str(), 1);
                let cause = format!("as `{server}` in the profile {}", profile_name(survey.host));
                off.insert((name, folder.map(Path::to_owned)), cause);
            }
        }
        Self { survey, off, profile }
    }

    /// Why the host's profile would hide this server where its entry has it on.
    pub fn would_hide(
        &self,
        context: &Context,
        Moved { entry, name, .. }: &Moved,
    ) -> Option<String> {
        let (host, profile) = (self.survey.host, profile_name(self.survey.host));
        if entry.host.id != host.id || !entry.is_on() {
            return None;
        }
        let rule = (name.to_string(), entry.project.as_ref().map(|it| resolve(it).real));
        let holds = |folder: &PathBuf| rule.1.as_ref().is_some_and(|it| it.starts_with(folder));
        let mut rules = self.off.iter().filter(|((server, _), _)| *server == rule.0);
        match rules.find(|((_, folder), _)| folder.as_ref().is_none_or(holds)) {
            Some((_, cause)) => Some(format!(
                "{} has it off or replaced {cause}, and no profile can hide it only there; make it on or off throughout that host, and run this again",
                host.title
            )),
            None => denies(self.profile.as_ref(), &rule).then(|| {
                let file = context.folders.profile_file(&profile);
                format!("{} denies `{name}`; take that out, and run this again", file.display())
            }),
        }
    }

    /// What of this server would be offered to an entry for mcpctl that stays as it is.
    pub fn unheeded(&self, context: &Context, name: &ServerName, bridge: &Entry) -> Vec<&str> {
        let profile = bridge.option(OPTION).and_then(|name| host_profile::read(context, name));
        let is_offered = |rule: &&Rule| {
            (parts(&rule.0).0 == name.as_str() && overlap(rule.1.as_ref(), bridge.project.as_ref()))
                && !denies(profile.as_ref(), rule)
        };
        let mut names = Vec::from_iter(self.off.keys().filter(is_offered).map(|it| it.0.as_str()));
        names.dedup();
        names
    }
}
