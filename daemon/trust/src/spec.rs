use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Destination, PROJECT, Policy, Remote, is_default, secrets};

/// What the user wants of a server: the content of `servers/NAME.toml`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    #[serde(default = "first_version")]
    pub version: u32,
    /// Empty for a remote server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// Neither offered nor started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,
    /// If any are named, only hosts that start in or below one of these folders are offered it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_in: BTreeSet<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_prefix: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unpinned: bool,
    /// The project in which commands start it to read its definitions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sample_project: Option<PathBuf>,
    /// The user's proxy and CA variables, which the daemon has no other way to know.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outbound: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub signature: Option<SignatureFiles>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub build: Option<Build>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub remote: Option<Remote>,
    #[serde(default)]
    pub policy: Policy,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignatureFiles {
    pub file: PathBuf,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<PathBuf>,
    /// These two stand for the key of a keyless cosign bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub issuer: Option<String>,
}

/// Leave for install scripts and source builds to run, in a sandbox of their own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Build {
    pub net: BTreeSet<Destination>,
}

fn first_version() -> u32 {
    1
}

impl Spec {
    pub const VERSION: u32 = 1;

    /// Whether it runs once for each project.
    pub fn uses_project(&self) -> bool {
        let mut texts = self.command.iter().chain(self.policy.env.values());
        texts.any(|text| text.contains(PROJECT))
            || self.policy.grants().any(|(path, _)| path.starts_with(PROJECT))
    }

    pub fn policy_in(&self, project: Option<&Path>) -> Policy {
        self.policy.in_project(project)
    }

    pub fn is_offered_in(&self, project: Option<&Path>) -> bool {
        let holds = |folder: &PathBuf| project.is_some_and(|project| project.starts_with(folder));
        !self.disabled && (self.only_in.is_empty() || self.only_in.iter().any(holds))
    }

    /// Every secret that it cannot start without.
    pub fn secrets(&self) -> BTreeSet<&str> {
        let texts =
            self.command.iter().chain(self.policy.env.values()).chain(self.outbound.values());
        texts
            .chain(self.remote.iter().flat_map(Remote::texts))
            .flat_map(|text| secrets::references(text))
            .chain(self.policy.secrets.iter().map(String::as_str))
            .collect()
    }

    /// Whether it differs from `approved` at most by having less access.
    pub fn is_within(&self, approved: &Spec, hidden: &[PathBuf]) -> bool {
        let (policy, disabled) = (approved.policy.clone(), approved.disabled);
        Spec { policy, disabled, ..self.clone() } == *approved
            && self.disabled >= disabled
            && self.policy.is_within(&approved.policy, hidden)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> Spec {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn only_disabling_or_a_narrower_policy_needs_no_approval() {
        for (approved, edited, is_within) in [
            ("", "version = 1", true),
            ("", "disabled = true", true),
            ("disabled = true", "", false),
            ("policy.read = ['/a']", "", true),
            ("", "policy.read = ['/a']", false),
            ("command = ['a']", "command = ['b']", false),
            ("", "unpinned = true", false),
            ("only_in = ['/a']", "", false),
            ("signature.file = '/a'", "", false),
            ("", "[build]", false),
        ] {
            assert_eq!(
                spec(edited).is_within(&spec(approved), &[]),
                is_within,
                "{approved} {edited}"
            );
        }
    }

    #[test]
    fn only_what_was_set_is_written() {
        let text = "version = 1\nunpinned = true\n\n[policy]\nread = []\nwrite = []\n";
        assert_eq!(toml::to_string(&spec(text)).unwrap(), text);
    }

    #[test]
    fn it_is_offered_only_in_its_folders() {
        for (text, project, is_offered) in [
            ("", None, true),
            ("disabled = true", None, false),
            ("only_in = ['/a', '/b']", Some("/b/c"), true),
            ("only_in = ['/a']", Some("/ab"), false),
            ("only_in = ['/a']", None, false),
        ] {
            assert_eq!(
                spec(text).is_offered_in(project.map(Path::new)),
                is_offered,
                "{text} {project:?}"
            );
        }
    }

    #[test]
    fn a_grant_of_the_project_is_none_without_one() {
        let own =
            spec("policy = {read = ['/r', '${project}/r'], write = ['${project}'], listen = [1]}");
        let placed = spec("policy = {read = ['/r', '/p/r'], write = ['/p'], listen = [1]}");
        assert_eq!(own.policy_in(Some("/p".as_ref())), placed.policy);
        assert_eq!(own.policy_in(None), spec("policy = {read = ['/r'], listen = [1]}").policy);
        assert!(own.uses_project() && !placed.uses_project());
        assert!(spec("command = ['-r=${project}']").uses_project());
        assert!(!spec("command = ['project']").uses_project());
        assert!(spec("policy.env.A = '${project}'").uses_project());
    }

    #[test]
    fn a_secret_is_needed_wherever_it_is_named() {
        let text = "command = ['${secret:A}:${secret:B}']\noutbound.x = '${secret:C}'
        remote = {url = '${secret:D}', client_secret = '${secret:E}', headers.x = '${secret:F}'}
        policy = {env.x = '${secret:G}', secrets = ['H']}";
        assert_eq!(String::from_iter(spec(text).secrets()), "ABCDEFGH");
    }
}
