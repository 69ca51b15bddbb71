//! Signers, and the changes of signer that a user must accept by name.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::registry::NPM;
use crate::{Launch, is_default};

/// One package of an install.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Member {
    pub name: String,
    pub version: String,
    pub digest: String,
    #[serde(skip_serializing_if = "is_default")]
    pub builds: bool,
    /// The registry that signed it.
    #[serde(skip_serializing_if = "is_default")]
    pub registry: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub provenance: Option<Provenance>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    pub issuer: String,
    pub repository: String,
    /// Tells a repository from a later one of the same name.
    pub repository_id: Option<String>,
    pub workflow: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Provenance,
    /// By a key or identity that the user named.
    Signed,
    RegistrySigned,
    Unsigned,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Level::Provenance => "provenance",
            Level::Signed => "signed",
            Level::RegistrySigned => "registry-signed",
            Level::Unsigned => "unsigned",
        })
    }
}

impl Member {
    pub fn level(&self) -> Level {
        match (&self.provenance, &self.registry) {
            (Some(_), _) => Level::Provenance,
            (_, Some(_)) => Level::RegistrySigned,
            _ => Level::Unsigned,
        }
    }

    pub fn signer(&self) -> String {
        let registry = self.registry.as_deref().map(|registry| match registry {
            NPM => "registry-signed by npm".to_owned(),
            key => format!("registry-signed with the registry's own {key}"),
        });
        let provenance =
            self.provenance.as_ref().map(|Provenance { repository, workflow, .. }| {
                format!(
                    "provenance from {repository}{}",
                    if workflow.is_empty() { String::new() } else { format!(" ({workflow})") }
                )
            });
        let both = Vec::from_iter(provenance.into_iter().chain(registry));
        if both.is_empty() { Level::Unsigned.to_string() } else { both.join(", ") }
    }

    /// A dependency may rename its workflow. Among hundreds, one always has.
    fn keeps_signers_of(&self, old: &Member, is_dependency: bool) -> bool {
        let follows = |old: &Provenance, new: &Provenance| {
            (&old.issuer, &old.repository) == (&new.issuer, &new.repository)
                && (old.repository_id.is_none() || old.repository_id == new.repository_id)
                && (is_dependency || old.workflow == new.workflow)
        };
        (old.registry.is_none() || old.registry == self.registry)
            && old
                .provenance
                .as_ref()
                .is_none_or(|old| self.provenance.as_ref().is_some_and(|new| follows(old, new)))
    }
}

impl Launch {
    pub fn level(&self) -> Level {
        let of_package = self.own_package().map_or(Level::Unsigned, Member::level);
        if self.signature.is_some() { of_package.min(Level::Signed) } else { of_package }
    }

    pub fn signer(&self) -> String {
        match (&self.signature, self.own_package()) {
            (Some(signature), _) => signature.signer(),
            (None, own) => own.map_or(Level::Unsigned.to_string(), Member::signer),
        }
    }

    pub fn own_package(&self) -> Option<&Member> {
        self.tree.first().filter(|_| self.package.is_some())
    }

    pub fn dependencies(&self) -> &[Member] {
        &self.tree[usize::from(self.own_package().is_some())..]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SignerChange {
    /// None for the server itself.
    pub dependency: Option<String>,
    pub old: String,
    pub new: String,
}

/// Each signature that `new` has lost, or has from someone else.
pub fn signer_changes(old: &Launch, new: &Launch) -> Vec<SignerChange> {
    let (nothing, key) = (Member::default(), |launch: &Launch| {
        launch.signature.clone().map(|signature| signature.key)
    });
    let [before, after] = [old, new].map(|launch| launch.own_package().unwrap_or(&nothing));
    let is_kept =
        (key(old).is_none() || key(old) == key(new)) && after.keeps_signers_of(before, false);
    let own = SignerChange { dependency: None, old: old.signer(), new: new.signer() };
    let of_dependency = |member: &Member| {
        let earlier = || old.dependencies().iter().filter(|each| each.name == member.name);
        let old = earlier().min_by_key(|each| each.level())?.signer();
        // Of two versions in the old tree, one with its signature must not hide behind one without.
        let is_kept = match earlier().find(|each| each.version == member.version) {
            Some(same) => member.keeps_signers_of(same, true),
            None => earlier().any(|each| member.keeps_signers_of(each, true)),
        };
        (!is_kept).then(|| SignerChange {
            dependency: Some(member.name.clone()),
            old,
            new: member.signer(),
        })
    };
    let tell_apart = |mut change: SignerChange| {
        if change.old == change.new {
            change.new.push_str(", but another of that name");
        }
        change
    };
    (!is_kept)
        .then_some(own)
        .into_iter()
        .chain(new.dependencies().iter().filter_map(of_dependency))
        .map(tell_apart)
        .collect()
}
