//! What a host had turned off stays off there, through a profile of that host's own.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mcpctl_hosts::{Entry, Host, Survey, User};
use mcpctl_protocol::names::{self, Claim, DEFAULT_MAX};
use mcpctl_store::paths::resolve;
use mcpctl_trust::ServerName;
use mcpctl_trust::profile::{Folder, Pattern, Profile, ProfileName};

use super::plan::Moved;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::access::listed;

pub const OPTION: &str = "--profile";
/// A profile without it is the user's, and is left alone.
const MARK: &str = "# Written by `mcpctl setup`, and deleted when that is undone.\n";

pub struct Switches<'a> {
    pub survey: &'a Survey,
    /// Servers and tools, each in one project or in all.
    pub off: BTreeSet<(String, Option<PathBuf>)>,
    /// What was off there too, and no rule can keep off.
    unkept: BTreeSet<(ServerName, Option<PathBuf>)>,
    is_written: bool,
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

impl<'a> Switches<'a> {
    pub fn of(context: &Context, survey: &'a Survey, moved: &[Moved]) -> Self {
        let own = moved.iter().filter(|it| it.entry.host.id == survey.host.id);
        let (mut off, mut unkept) = (BTreeSet::new(), BTreeSet::new());
        for Moved { entry, name, hidden, .. } in own.clone() {
            let project = entry.project.as_ref().and_then(|it| context.folders.project(it).ok());
            for tool in hidden {
                let claim = Claim { server: name.as_str(), name: tool, no_prefix: false };
                off.insert((names::assign(&[claim], DEFAULT_MAX).concat(), project.clone()));
            }
        }
        let own = own.filter(|it| it.is_enabled);
        for Moved { entry, name, only_in, .. } in own.clone() {
            let twins =
                own.clone().filter(|it| it.name == *name && !std::ptr::eq(it.entry, *entry));
            let on_in = twins.filter(|it| !it.entry.disabled).map(|it| it.entry.project.as_ref());
            let on_in = Vec::from_iter(on_in);
            let is_on = |it: &PathBuf| on_in.iter().flatten().any(|on| resolve(on).real == *it);
            let whole = entry.disabled.then_some(entry.project.as_ref());
            for place in whole.into_iter().chain(entry.off_in.iter().map(Some)) {
                // A profile's rule holds in every folder below, so it can make no exception there.
                match place.map(|folder| context.folders.project(folder)).transpose() {
                    _ if on_in.contains(&place) => {}
                    Ok(project) if project.is_some() || on_in.is_empty() => {
                        off.insert((name.to_string(), project));
                    }
                    // The server itself is kept to projects in which it was on.
                    _ if !only_in.is_empty() && (place.is_some() || only_in.iter().all(is_on)) => {}
                    _ => drop(unkept.insert((name.clone(), place.cloned()))),
                }
            }
        }
        unkept.retain(|(name, _)| !off.contains(&(name.to_string(), None)));
        Self { survey, off, unkept, is_written: is_written(context, survey.host) }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let (host, own) = (self.survey.host.title, profile_name(self.survey.host));
        self.unkept.iter().map(move |(name, place)| {
            let place = match place {
                Some(folder) => format!("in {}, which is no project", folder.display()),
                None => "outside the projects that turn it on".into(),
            };
            let cure = match self.is_written || !self.off.is_empty() {
                true => format!("`mcpctl profile set {own} --deny {name}`"),
                false => format!(
                    "`mcpctl profile create NAME --deny {name}`, and give its entry `{OPTION} NAME`"
                ),
            };
            format!("{host} will also be offered `{name}` {place}; to hide it in all folders, run {cure}")
        })
    }

    fn listed(&self) -> BTreeSet<&str> {
        self.off.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The warning for an entry of the user's own, which does not name the host's profile.
    pub fn unheeded_by(&self, bridge: &Entry) -> String {
        let cure = match bridge.option(OPTION) {
            Some(users) => {
                let flags =
                    String::from_iter(self.listed().iter().map(|it| format!(" --deny {it}")));
                format!("run `mcpctl profile set {users}{flags}`")
            }
            None => format!("give it `{OPTION} {}`", profile_name(self.survey.host)),
        };
        format!("your own entry at {} is offered {}; {cure}", bridge.place, listed(self.listed()))
    }

    /// The warnings while the host has no profile for them.
    pub fn until_installed(&self) -> Vec<String> {
        let Host { id, title, .. } = self.survey.host;
        let pending = (!self.off.is_empty()).then(|| {
            let off = listed(self.listed());
            format!("{title} has turned off {off}; run `mcpctl install {id}` to keep that so")
        });
        pending.into_iter().chain(self.warnings()).collect()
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
        for (name, project) in &self.off {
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
