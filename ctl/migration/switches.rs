//! What a host had turned off stays off there, through a profile of that host's own.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mcpctl_hosts::{Entry, Host, Survey, User};
use mcpctl_trust::ServerName;
use mcpctl_trust::profile::{Folder, Pattern, Profile, ProfileName};

use super::plan::Moved;
use crate::context::Context;
use crate::failure::{Failure, Outcome};

pub const OPTION: &str = "--profile";
/// A profile without it is the user's, and is left alone.
const MARK: &str = "# Written by `mcpctl setup`, and deleted when that is undone.\n";

pub struct Switches<'a> {
    pub survey: &'a Survey,
    /// Each in one project, or in all.
    pub off: BTreeSet<(ServerName, Option<PathBuf>)>,
    /// What was off there too, and no rule can keep off.
    pub unkept: BTreeSet<(ServerName, Option<PathBuf>)>,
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
        let own = moved.iter().filter(|it| it.entry.host.id == survey.host.id && it.is_enabled);
        let (mut off, mut unkept) = (BTreeSet::new(), BTreeSet::new());
        for Moved { entry, name, is_everywhere, .. } in own.clone() {
            let twins =
                own.clone().filter(|it| it.name == *name && !std::ptr::eq(it.entry, *entry));
            let on_in = twins.filter(|it| !it.entry.disabled).map(|it| it.entry.project.as_ref());
            let on_in = Vec::from_iter(on_in);
            let whole = entry.disabled.then_some(entry.project.as_ref());
            for place in whole.into_iter().chain(entry.off_in.iter().map(Some)) {
                // A profile's rule holds in every folder below, so it can make no exception there.
                match place.map(|folder| context.folders.project(folder)).transpose() {
                    _ if on_in.contains(&place) => {}
                    Ok(project) if project.is_some() || on_in.is_empty() => {
                        off.insert((name.clone(), project));
                    }
                    _ => unkept.extend(is_everywhere.then(|| (name.clone(), place.cloned()))),
                }
            }
        }
        unkept.retain(|(name, _)| !off.contains(&(name.clone(), None)));
        Self { survey, off, unkept }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let host = self.survey.host.title;
        self.unkept.iter().map(move |(name, place)| {
            let place = match place {
                Some(folder) => format!("in {}, which is no project", folder.display()),
                None => "outside the projects that turn it on".into(),
            };
            format!("{host} will also be offered `{name}` {place}")
        })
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
        for (server, project) in &self.off {
            let pattern: Pattern = server.as_str().parse().map_err(Failure::new)?;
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
