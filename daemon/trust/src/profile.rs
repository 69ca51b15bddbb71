//! Profiles: which servers and tools a host is offered, and which calls its user confirms.

mod pattern;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::pattern::Pattern;
use crate::ServerName;

/// The profile of hosts that name none, if it exists.
pub const DEFAULT: &str = "default";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProfileName(ServerName);

impl ProfileName {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for ProfileName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.parse::<ServerName>()
            .map(Self)
            .map_err(|error| error.to_string().replace("server", "profile"))
    }
}

impl fmt::Display for ProfileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Absolute, since a rule for any other path would never hold.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct Folder(PathBuf);

impl TryFrom<PathBuf> for Folder {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        if path.is_absolute() { Ok(Self(path)) } else { Err(format!("{path:?} must begin with /")) }
    }
}

impl std::ops::Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// The content of `profiles/NAME.toml`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(default, skip_serializing)]
    pub version: Option<u32>,
    /// Required, so that a file that was cut short offers nothing.
    pub allow: Vec<Pattern>,
    #[serde(default)]
    pub deny: Vec<Pattern>,
    #[serde(default)]
    pub ask: Vec<Pattern>,
    /// Offer a search and a call tool in place of the list.
    #[serde(default)]
    pub search: bool,
    /// The profile `default` holds as well, if there is one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_default: bool,
    /// More to deny to the hosts in or below each folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub deny_in: BTreeMap<Folder, Vec<Pattern>>,
}

/// Of several, the greatest holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Allow,
    Ask,
    Deny,
}

impl Profile {
    pub const VERSION: u32 = 1;

    pub fn rule(&self, server: &str, names: &[&str]) -> Rule {
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|each| each.covers(server, names));
        match () {
            () if is_in(&self.deny) || !is_in(&self.allow) => Rule::Deny,
            () if is_in(&self.ask) => Rule::Ask,
            () => Rule::Allow,
        }
    }

    /// As it holds for a host in this project.
    fn within(self: &Arc<Self>, project: Option<&Path>) -> Arc<Self> {
        let mut profile = self.clone();
        for (folder, patterns) in &self.deny_in {
            if project.is_some_and(|project| project.starts_with(&**folder)) {
                Arc::make_mut(&mut profile).deny.extend_from_slice(patterns);
            }
        }
        profile
    }

    /// Whether the server's resources are offered.
    pub fn allows_all_of(&self, server: &str) -> bool {
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|each| each.covers_all_of(server));
        is_in(&self.allow) && !is_in(&self.deny)
    }
}

/// Every profile, and the folders that have one.
#[derive(Debug, Default)]
pub struct Profiles {
    /// None for one that cannot be read.
    pub by_name: BTreeMap<ProfileName, Option<Arc<Profile>>>,
    pub projects: BTreeMap<PathBuf, ProfileName>,
    /// It is not known which profiles there are, or which folders have one.
    pub is_unreadable: bool,
}

/// Why a host is offered nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unusable {
    #[error("no profile is named `{0}`")]
    Missing(String),
    #[error("the profile `{0}` cannot be read")]
    Broken(ProfileName),
    #[error("the profiles cannot be read")]
    Unreadable,
}

impl Profiles {
    /// Those that hold for a host. Each can only take away from what the others allow.
    pub fn of_host(
        &self,
        named: Option<&str>,
        project: Option<&Path>,
    ) -> Result<Vec<(ProfileName, Arc<Profile>)>, Unusable> {
        if self.is_unreadable {
            return Err(Unusable::Unreadable);
        }
        let find = |name: &str| self.by_name.iter().find(|(each, _)| each.as_str() == name);
        let keeps_default = |name| {
            name != DEFAULT && matches!(find(name), Some((_, Some(own))) if own.with_default)
        };
        let default = find(DEFAULT).filter(|_| named.is_none_or(keeps_default)).map(|_| DEFAULT);
        let of_folders = project.into_iter().flat_map(Path::ancestors);
        let of_folders = of_folders.filter_map(|folder| self.projects.get(folder));
        let usable = |name: &str| match find(name) {
            Some((name, Some(profile))) => Ok((name.clone(), profile.within(project))),
            Some((name, None)) => Err(Unusable::Broken(name.clone())),
            None => Err(Unusable::Missing(name.chars().take(64).collect())),
        };
        named
            .into_iter()
            .chain(default)
            .chain(of_folders.map(ProfileName::as_str))
            .map(usable)
            .collect()
    }
}

#[cfg(test)]
mod tests;
