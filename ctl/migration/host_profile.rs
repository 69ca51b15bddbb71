//! The profile that `setup` writes for a host, to keep off what was off there.

use std::path::{Path, PathBuf};

use mcpctl_hosts::{Entry, Host, Survey, User};
use mcpctl_protocol::names;
use mcpctl_trust::profile::{Folder, Pattern, Profile, ProfileName};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

pub const OPTION: &str = "--profile";
/// A profile without it is the user's, and is left alone.
const MARK: &str = "# Written by `mcpctl setup`, and deleted when that is undone.\n";

/// A server or tool, in one project or in all.
pub type Rule = (String, Option<PathBuf>);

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

/// None if there is none, or it cannot be read.
pub fn read(context: &Context, name: &str) -> Option<Profile> {
    context.folders.read_profile(&name.parse().ok()?).ok()?
}

/// Whether the profile denies that already.
pub fn denies(profile: Option<&Profile>, (name, project): &Rule) -> bool {
    let (server, tool) = parts(name);
    let holds = |folder: &Path| project.as_ref().is_some_and(|it| it.starts_with(folder));
    denials(profile)
        .any(|(it, folder)| folder.is_none_or(holds) && it.covers(server, tool.as_slice()))
}

pub fn denials(profile: Option<&Profile>) -> impl Iterator<Item = (&Pattern, Option<&Path>)> {
    let lists = profile.into_iter().flat_map(|profile| {
        let lists = profile.deny_in.iter().map(|(folder, list)| (list, Some(&**folder)));
        lists.chain([(&profile.deny, None)])
    });
    lists.flat_map(|(list, folder)| list.iter().map(move |pattern| (pattern, folder)))
}

/// The server, and the tool if there is one.
pub fn parts(name: &str) -> (&str, Option<&str>) {
    name.split_once(names::SEPARATOR).map_or((name, None), |(server, tool)| (server, Some(tool)))
}

/// Puts each rule in, or takes it out, and keeps what earlier runs wrote. The caller holds the writer.
pub fn set<'a>(
    context: &Context,
    host: &Host,
    rules: impl Iterator<Item = &'a Rule>,
    is_denied: bool,
) -> Outcome {
    let name = profile_name(host);
    let file = context.folders.profile_file(&name);
    let mut profile = match context.folders.read_profile(&name)? {
        None => {
            Profile { allow: Vec::from_iter("*".parse()), with_default: true, ..Profile::default() }
        }
        Some(profile) if is_written(context, host) => profile,
        Some(_) => {
            return Err(Failure::new(format!("{} is a profile of yours", file.display()))
                .hint("give it another name"));
        }
    };
    for (name, project) in rules {
        let pattern: Pattern = name.parse().map_err(Failure::new)?;
        let denied = match project.clone().map(Folder::try_from) {
            Some(folder) => profile.deny_in.entry(folder.map_err(Failure::new)?).or_default(),
            None => &mut profile.deny,
        };
        denied.retain(|it| *it != pattern);
        denied.extend(is_denied.then_some(pattern));
    }
    profile.deny_in.retain(|_, denied| !denied.is_empty());
    let rules = toml::to_string(&profile).map_err(Failure::new)?;
    mcpctl_hosts::replace(&file, &format!("{MARK}version = {}\n{rules}", Profile::VERSION))?;
    context.apply()
}
