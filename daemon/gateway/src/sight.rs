//! What one host may see and use.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use mcpctl_protocol::names::{self, Claim, DEFAULT_MAX, SEPARATOR};
use mcpctl_trust::Kind;
use mcpctl_trust::profile::{Profile, ProfileName, Profiles, Rule, Unusable};

use crate::catalog::Server;
use crate::hello::Hello;
use crate::shelf::Item;

pub struct Sight {
    project: Option<PathBuf>,
    /// A host whose profile cannot be used sees nothing.
    profiles: Result<Vec<(ProfileName, Arc<Profile>)>, Unusable>,
}

impl Sight {
    pub fn new(hello: &Hello, profiles: &Profiles) -> Self {
        let profiles = profiles.of_host(hello.profile.as_deref(), hello.project.as_deref());
        Self { project: hello.project.clone(), profiles }
    }

    pub fn problem(&self) -> Option<&Unusable> {
        self.profiles.as_ref().err()
    }

    pub fn profile_names(&self) -> impl Iterator<Item = &ProfileName> {
        self.profiles.iter().flatten().map(|(name, _)| name)
    }

    fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.profiles.iter().flatten().map(|(_, profile)| &**profile)
    }

    /// Whether it gets the search and call tools in place of the list.
    pub fn searches(&self) -> bool {
        self.profiles().any(|profile| profile.search)
    }

    fn reaches(&self, server: &Server) -> bool {
        self.profiles.is_ok() && server.spec.is_offered_in(self.project.as_deref())
    }

    fn rule_by_name(&self, item: &Item) -> Rule {
        if !self.reaches(&item.server) {
            return Rule::Deny;
        }
        // So that a list need not read each name.
        if self.profiles().next().is_none() {
            return Rule::Allow;
        }
        let (server, [own, public]) = (item.server.name.as_str(), item.spellings());
        // A rule may be copied from `mcpctl tools`, which cuts a name elsewhere than this host.
        let differs = own != public || item.public_name.len() > DEFAULT_MAX;
        let claim = Claim { server, name: own, no_prefix: false };
        let listed = differs.then(|| names::assign(&[claim], DEFAULT_MAX).concat());
        let listed = listed.as_deref().and_then(|name| name.split_once(SEPARATOR));
        let names = [own, public, listed.map_or(own, |(_, name)| name)];
        let rules = self.profiles().map(|profile| profile.rule(server, &names));
        rules.max().unwrap_or(Rule::Allow)
    }

    pub fn rule(&self, item: &Item) -> Rule {
        match item.definition.key.kind {
            Kind::Tool => self.rule_by_name(item),
            Kind::Prompt if self.rule_by_name(item) != Rule::Deny => Rule::Allow,
            Kind::Template if self.sees_all_of(&item.server) => Rule::Allow,
            _ => Rule::Deny,
        }
    }

    pub fn shows(&self, item: &Item) -> bool {
        self.rule(item) != Rule::Deny
    }

    /// Whether the server's resources are offered.
    pub fn sees_all_of(&self, server: &Server) -> bool {
        self.reaches(server)
            && self.profiles().all(|profile| profile.allows_all_of(server.name.as_str()))
    }

    /// Changes when what the profiles show does. Zero if there are none.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = None::<DefaultHasher>;
        for Profile { allow, deny, search, .. } in self.profiles() {
            let hasher = hasher.get_or_insert_default();
            (allow.len(), search).hash(hasher);
            allow.iter().chain(deny).for_each(|pattern| pattern.as_str().hash(hasher));
        }
        hasher.map_or(0, |hasher| hasher.finish())
    }
}

impl Item {
    /// Its own name, and the one that hosts see after the server's.
    pub fn spellings(&self) -> [&str; 2] {
        let public = self.public_name.strip_prefix(self.server.name.as_str());
        let public = public.and_then(|rest| rest.strip_prefix(SEPARATOR));
        [&self.definition.key.name, public.unwrap_or(&self.definition.key.name)]
    }
}
