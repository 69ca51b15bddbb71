//! The policies of well-known servers, from `policies/`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::{Ecosystem, Policy};

macro_rules! policies {
    ($($name:literal),*) => {
        pub const NAMES: &[&str] = &[$($name),*];
        const SOURCES: &[&str] = &[$(include_str!(concat!("../../../policies/", $name, ".toml"))),*];
    };
}

policies![
    "context7",
    "desktop-commander",
    "fetch",
    "filesystem",
    "git",
    "github",
    "memory",
    "playwright",
    "postgres",
    "sentry",
    "sequential-thinking",
    "slack",
    "time"
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundled {
    #[serde(skip)]
    pub name: &'static str,
    pub summary: String,
    /// Such as `npm:left-pad`.
    packages: Vec<String>,
    #[serde(default)]
    pub from_user: FromUser,
    #[serde(default)]
    pub policy: Policy,
}

/// The parts of a policy that `add` fills in.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FromUser {
    /// Every plain argument is a path to write.
    pub write_arguments: bool,
    /// These options take a path to write.
    pub write_options: Vec<String>,
    /// These variables, if given, name a file to write.
    pub write_variables: Vec<String>,
    pub git_identity: bool,
    /// The host of each URL among the arguments is granted, on this port unless the URL names one.
    pub url_port: Option<u16>,
    /// The password in such a URL moves to this variable.
    pub url_password: Option<String>,
    /// Options that take a secret, each with the variable that the server also reads it from.
    pub secret_options: BTreeMap<String, String>,
    /// These options take a host or URL to grant, and so do these variables.
    pub net_options: Vec<String>,
    /// Added to the server's arguments, each unless its option is there already.
    pub add_arguments: Vec<String>,
    /// Folders to read, of which those that exist are granted.
    pub read_if_present: Vec<PathBuf>,
    pub default_program: Option<DefaultProgram>,
}

/// The first of `paths` that exists is passed as `option`, if the user has not chosen.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefaultProgram {
    pub option: String,
    /// Other options that make the choice.
    pub unless: Vec<String>,
    pub paths: Vec<PathBuf>,
}

pub fn all() -> impl Iterator<Item = Bundled> {
    NAMES.iter().zip(SOURCES).map(|(name, text)| Bundled {
        name,
        ..toml::from_str(text).expect("a test parses every bundled policy")
    })
}

pub fn for_package(ecosystem: Ecosystem, name: &str) -> Option<Bundled> {
    let package = format!("{ecosystem}:{name}");
    all().find(|bundled| bundled.packages.contains(&package))
}

impl FromUser {
    /// The arguments that name a path to write, each as its index and the offset of the path.
    pub fn paths_in(&self, arguments: &[String]) -> Vec<(usize, usize)> {
        let is_option = |text: &str| self.write_options.iter().any(|option| option == text);
        let offset = |index: usize, argument: &str| match argument.split_once('=') {
            Some((option, _)) if is_option(option) => Some(option.len() + 1),
            _ if index > 0 && is_option(&arguments[index - 1]) => Some(0),
            _ => (self.write_arguments && !argument.starts_with('-')).then_some(0),
        };
        let indexed = arguments.iter().enumerate();
        indexed.filter_map(|(index, argument)| Some((index, offset(index, argument)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_built_in_and_grants_no_path_by_itself() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../policies"));
        let is_policy =
            |file: &std::fs::DirEntry| file.path().extension().is_some_and(|end| end == "toml");
        assert_eq!(all().count(), files.unwrap().flatten().filter(is_policy).count());
        assert_eq!(Vec::from_iter(all().map(|bundled| bundled.name)), NAMES);
        assert!(all().all(|bundled| bundled.policy.grants().count() == 0));
    }

    #[test]
    fn path_options_are_found_in_both_spellings() {
        let git = for_package(Ecosystem::Pypi, "mcp-server-git").unwrap().from_user;
        let arguments = ["-v", "--repository=/a", "-r", "/b", "c"].map(String::from);
        assert_eq!(git.paths_in(&arguments), [(1, 13), (3, 0)]);
        assert_eq!(git.paths_in(&["--other=/a".into()]), []);
        let plain = FromUser { write_arguments: true, ..FromUser::default() };
        assert_eq!(plain.paths_in(&arguments), [(3, 0), (4, 0)]);
        assert!(for_package(Ecosystem::Npm, "mcp-server-git").is_none());
    }
}
