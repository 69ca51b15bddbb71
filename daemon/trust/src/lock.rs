use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::signing::{Member, Signature};
use crate::{Definition, Digest, Pins, Spec, is_default};

/// What was approved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub version: u32,
    /// Milliseconds since 1970. Of two servers that claim a name, the older keeps it.
    pub added: u64,
    pub current: Generation,
    #[serde(default, skip_serializing_if = "is_default")]
    pub staged: Option<Staged>,
    /// What the last change of package replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: Option<Generation>,
}

impl Lock {
    pub const VERSION: u32 = 1;

    pub fn new(added: u64, current: Generation) -> Self {
        Self { version: Self::VERSION, added, current, staged: None, previous: None }
    }

    /// Of every generation.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        let generations = self.previous.iter().chain([&self.current]).map(|each| &each.launch);
        generations.chain(self.staged.iter().map(|staged| &staged.launch))
    }

    /// With `current` in force. Other packages than before end the stage, and can be rolled back.
    pub fn with_current(&self, current: Generation) -> Self {
        let mut lock = Self { current, ..self.clone() };
        let (old, new) = (&self.current.launch, &lock.current.launch);
        if old.identity != new.identity {
            (lock.staged, lock.previous) = (None, None);
        } else if old.tree != new.tree {
            (lock.staged, lock.previous) = (None, Some(self.current.clone()));
        }
        lock
    }
}

/// A new version that is installed, and waits for approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Staged {
    pub spec: Spec,
    pub launch: Launch,
    /// None if it has not run.
    pub definitions: Option<Vec<Definition>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generation {
    pub spec: Spec,
    pub launch: Launch,
    /// The revision of MCP that the server spoke, since some do not survive being asked.
    pub protocol: String,
    pub features: Features,
    pub pins: Pins,
    /// The JSON text of the resources listed then. They are data, served until the server runs.
    pub resources: Vec<String>,
}

/// A command line resolved to the very files that it runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// What makes this the same server after an update. Its private home is named after it.
    pub identity: String,
    pub package: Option<Package>,
    /// Every installed package. The server's own, if it is one, comes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tree: Vec<Member>,
    /// The program or script, which is what a signature covers.
    pub entry: PathBuf,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The folder of its code, for a line that starts it there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<PathBuf>,
    pub code: Vec<Code>,
    /// Installations of interpreters outside the system's prefixes.
    pub runtimes: Vec<PathBuf>,
    pub links: Vec<Link>,
    pub signature: Option<Signature>,
}

/// A pinned file or folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    pub path: PathBuf,
    pub digest: Digest,
    /// Paths inside it that are data.
    pub except: Vec<PathBuf>,
}

/// A symbolic link on the way to the code or its interpreter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub path: PathBuf,
    pub target: PathBuf,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    #[default]
    Npm,
    Pypi,
}

impl fmt::Display for Ecosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Ecosystem::Npm => "npm",
            Ecosystem::Pypi => "pypi",
        })
    }
}

/// The capabilities that a server declared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    pub tools: bool,
    pub prompts: bool,
    pub resources: bool,
    pub subscribe: bool,
    pub list_changed: bool,
    pub completions: bool,
    pub logging: bool,
    pub tasks: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generation(identity: &str, version: &str, argument: &str) -> Generation {
        let tree = vec![Member { version: version.into(), ..Member::default() }];
        let launch = Launch {
            identity: identity.into(),
            tree,
            command: vec![argument.into()],
            ..Launch::default()
        };
        let (spec, protocol, features, pins, resources) = Default::default();
        Generation { spec, launch, protocol, features, pins, resources }
    }

    #[test]
    fn only_other_packages_of_the_same_server_can_be_rolled_back() {
        let [previous, current, next] = ["1", "2", "3"].map(|version| generation("a", version, ""));
        let staged = Some(Staged { spec: next.spec, launch: next.launch, definitions: None });
        let lock = Lock { staged, previous: Some(previous), ..Lock::new(0, current) };
        // The versions that it then holds: previous, current and staged.
        for (new, versions) in [
            (generation("a", "2", "--edited"), "123"),
            (generation("a", "4", ""), "24"),
            (generation("b", "2", ""), "2"),
            (generation("b", "4", ""), "4"),
        ] {
            let lock = lock.with_current(new.clone());
            assert_eq!(
                String::from_iter(lock.launches().map(|each| &*each.tree[0].version)),
                versions
            );
            assert_eq!(lock.current, new);
        }
    }
}
