//! What a host had turned off stays off there, through a profile of that host's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpctl_hosts::{Entry, Host, Survey, User};
use mcpctl_protocol::names::{self, Claim, DEFAULT_MAX};
use mcpctl_store::paths::resolve;
use mcpctl_trust::ServerName;
use mcpctl_trust::profile::{Folder, Pattern, Profile, ProfileName};

use super::plan::{Moved, Plan, overlap};
use crate::context::Context;
use crate::failure::{Failure, Outcome};

pub const OPTION: &str = "--profile";
/// A profile without it is the user's, and is left alone.
const MARK: &str = "# Written by `mcpctl setup`, and deleted when that is undone.\n";

/// A server or tool, in one project or in all.
type Rule = (String, Option<PathBuf>);

pub struct Switches<'a> {
    pub survey: &'a Survey,
    /// Each with where the host has it off. A rule that cannot be as narrow as that is wider.
    pub off: BTreeMap<Rule, String>,
}

pub fn profile_name(host: &Host) -> ProfileName {
    format!("setup-{}", host.id).parse().expect("a host's id is fit for a name")
}

/// Whether this entry for mcpctl names a profile that the user has chosen.
pub fn has_users_profile(bridge: &Entry) -> bool {
    bridge.option(OPTION).is_some_and(|name| name != profile_name(bridge.host).as_str())
}

pub fn is_written(context: &Context, host: &Host) -> bool {
    let file = context.folders.profile_file(&profile_name(host));
    fs_err::read_to_string(file).is_ok_and(|text| text.starts_with(MARK))
}

/// Deletes the host's profile unless an entry still names it. The caller holds the writer.
pub fn remove(context: &Context, host: &'static Host, user: &User) -> Outcome<bool> {
    let name = profile_name(host);
    let names_it = |bridge: &Entry| bridge.option(OPTION) == Some(name.as_str());
    if !is_written(context, host) || Survey::of(host, user).bridges.iter().any(names_it) {
        return Ok(false);
    }
    fs_err::remove_file(context.folders.profile_file(&name))?;
    Ok(true)
}

/// Whether the profile of this name denies that already.
pub fn denies(context: &Context, profile: &str, (name, project): &Rule) -> bool {
    let Ok(Ok(Some(profile))) = profile.parse().map(|it| context.folders.read_profile(&it)) else {
        return false;
    };
    let (server, tool) = parts(name);
    let holds = |folder: &Path| project.as_ref().is_some_and(|it| it.starts_with(folder));
    denials(&profile)
        .any(|(it, folder)| folder.is_none_or(holds) && it.covers(server, tool.as_slice()))
}

fn denials(profile: &Profile) -> impl Iterator<Item = (&Pattern, Option<&Path>)> {
    let lists = profile.deny_in.iter().map(|(folder, list)| (list, Some(&**folder)));
    let lists = lists.chain([(&profile.deny, None)]);
    lists.flat_map(|(list, folder)| list.iter().map(move |pattern| (pattern, folder)))
}

fn parts(name: &str) -> (&str, Option<&str>) {
    name.split_once(names::SEPARATOR).map_or((name, None), |(server, tool)| (server, Some(tool)))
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
        let mut off = BTreeMap::new();
        let mut keep_off = |name: &str, folder: Option<&PathBuf>, entry: Option<&Entry>| {
            let cause = match (folder, entry) {
                (Some(folder), _) => format!("in {}", folder.display()),
                (None, Some(entry)) => format!("at {}", entry.place),
                (None, None) => "in its settings".into(),
            };
            let project = folder.and_then(|folder| project(context, survey, &own, folder));
            off.insert((name.to_owned(), project), cause);
        };
        for Moved { entry, name, hidden } in &own {
            for tool in hidden {
                let claim = Claim { server: name.as_str(), name: tool, no_prefix: false };
                let tool = names::assign(&[claim], DEFAULT_MAX).concat();
                keep_off(&tool, entry.project.as_ref(), Some(entry));
            }
        }

        let mut servers = context.folders.names().map(|(names, _)| names).unwrap_or_default();
        let lines = moved.iter().map(|it| (&it.name, it.entry.name.as_str(), Some(it.entry)));
        for (name, alias, entry) in servers.iter().map(|it| (it, it.as_str(), None)).chain(lines) {
            survey.bans(alias, entry).into_iter().for_each(|it| keep_off(name.as_str(), it, None));
        }

        servers.extend(moved.iter().map(|it| it.name.clone()));
        let twins = plan.twins.iter().filter(|it| it.0.host.id == survey.host.id);
        for (entry, name) in twins.filter(|(_, name)| servers.contains(name)) {
            let moving = own.iter().filter(|it| it.name == *name).map(|it| it.entry);
            // A filter that does not move is kept by hiding the whole server.
            let is_whole =
                entry.disabled || (entry.is_filtered() && !moving.clone().any(|it| it.is(entry)));
            let whole = is_whole.then_some(entry.project.as_ref());
            for folder in whole.into_iter().chain(entry.off_in.iter().map(Some)) {
                let runs_there = |other: &Entry| match &other.project {
                    Some(project) => Some(project) == folder,
                    None if folder.is_some() => entry.unapproved,
                    None => other.place.file == entry.place.file,
                };
                if !moving.clone().any(|other| other.is_on() && runs_there(other)) {
                    keep_off(name.as_str(), folder, Some(entry));
                }
            }
        }

        // The entries that an earlier run has moved live on only in the profile.
        let profile = context.folders.read_profile(&profile_name(survey.host));
        for (pattern, folder) in profile.iter().flatten().flat_map(denials) {
            let (server, _) = parts(pattern.as_str());
            let heirs = plan.forerunners.iter().filter(|it| it.1.as_str() == server);
            for (name, _) in heirs.filter(|(name, _)| servers.contains(name)) {
                let name = pattern.as_str().replacen(server, name.as_str(), 1);
                let cause = format!("as `{server}` in the profile {}", profile_name(survey.host));
                off.insert((name, folder.map(Path::to_owned)), cause);
            }
        }
        Self { survey, off }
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
            None => denies(context, profile.as_str(), &rule).then(|| {
                let file = context.folders.profile_file(&profile);
                format!("{} denies `{name}`; take that out, and run this again", file.display())
            }),
        }
    }

    /// What of this server would be offered to an entry for mcpctl that stays as it is.
    pub fn unheeded(&self, context: &Context, name: &ServerName, bridge: &Entry) -> Vec<&str> {
        let is_offered = |rule: &&Rule| {
            (parts(&rule.0).0 == name.as_str() && overlap(rule.1.as_ref(), bridge.project.as_ref()))
                && !bridge.option(OPTION).is_some_and(|profile| denies(context, profile, rule))
        };
        let mut names = Vec::from_iter(self.off.keys().filter(is_offered).map(|it| it.0.as_str()));
        names.dedup();
        names
    }

    /// Adds to what an earlier run has written. The caller holds the writer.
    pub fn save(&self, context: &Context) -> Outcome {
        let name = profile_name(self.survey.host);
        let file = context.folders.profile_file(&name);
        let mut profile = match context.folders.read_profile(&name)? {
            None => Profile {
                allow: Vec::from_iter("*".parse()),
                with_default: true,
                ..Profile::default()
            },
            Some(profile) if is_written(context, self.survey.host) => profile,
            Some(_) => {
                return Err(Failure::new(format!("{} is a profile of yours", file.display()))
                    .hint("give it another name"));
            }
        };
        for (name, project) in self.off.keys() {
            let pattern: Pattern = name.parse().map_err(Failure::new)?;
            let folder = project.clone().map(Folder::try_from).transpose().map_err(Failure::new)?;
            let denied = match folder {
                Some(folder) => profile.deny_in.entry(folder).or_default(),
                None => &mut profile.deny,
            };
            denied.extend((!denied.contains(&pattern)).then_some(pattern));
        }
        let rules = toml::to_string(&profile).map_err(Failure::new)?;
        mcpctl_hosts::replace(&file, &format!("{MARK}version = {}\n{rules}", Profile::VERSION))?;
        Ok(())
    }
}
