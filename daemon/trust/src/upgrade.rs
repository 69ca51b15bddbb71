//! How the packages and signers of two launches differ.

use serde::Serialize;

use crate::signing::{Member, SignerChange, signer_changes};
use crate::{Digest, Launch};

#[derive(Debug, Serialize)]
pub struct Upgrade {
    /// Each must be accepted by name.
    pub signers: Vec<SignerChange>,
    /// The server's own package first, and then the riskiest.
    pub steps: Vec<Step>,
}

/// One package that comes, goes or changes.
#[derive(Debug, Serialize)]
pub struct Step {
    pub is_dependency: bool,
    pub old: Option<Member>,
    pub new: Option<Member>,
}

impl Upgrade {
    /// None if they do not differ.
    pub fn between(old: &Launch, new: &Launch) -> Option<Self> {
        let own = Step {
            is_dependency: false,
            old: old.own_package().cloned(),
            new: new.own_package().cloned(),
        };
        let only_in = |one: &Launch, other: &Launch| {
            Vec::from_iter(
                one.dependencies()
                    .iter()
                    .filter(|each| !other.dependencies().contains(each))
                    .cloned(),
            )
        };
        let (mut gone, mut steps) = (only_in(old, new), Vec::new());
        for member in only_in(new, old) {
            let old = gone.iter().position(|old| old.name == member.name).map(|at| gone.remove(at));
            steps.push(Step { is_dependency: true, old, new: Some(member) });
        }
        steps.sort_by_key(|step| {
            (
                !step.is_republished(),
                !step.gains_scripts(),
                step.old.is_some(),
                std::cmp::Reverse(step.new.as_ref().map(Member::level)),
            )
        });
        steps.extend(gone.into_iter().map(|old| Step {
            is_dependency: true,
            old: Some(old),
            new: None,
        }));
        steps.splice(..0, (own.old != own.new).then_some(own));
        let signers = signer_changes(old, new);
        (!(steps.is_empty() && signers.is_empty())).then_some(Self { signers, steps })
    }

    /// What `--signer` takes to accept these very changes of signer.
    pub fn token(&self, new: &Launch) -> String {
        if new.signature.is_none() && new.tree.is_empty() {
            return "none".into();
        }
        // A key's id only labels it, and a short digest could be matched by trying ids.
        let key = new.signature.as_ref().map(|signature| &signature.key);
        Digest::of(serde_json::json!([self.signers, key]).to_string()).to_string()[..24].into()
    }
}

impl Step {
    /// The same version with other bytes, which a registry does not allow.
    pub fn is_republished(&self) -> bool {
        let is_archive = |member: &Member| !member.digest.contains(':');
        matches!((&self.old, &self.new), (Some(old), Some(new)) if old.version == new.version && old.digest != new.digest && is_archive(new))
    }

    pub fn gains_scripts(&self) -> bool {
        let builds = |member: &Option<Member>| member.as_ref().is_some_and(|member| member.builds);
        builds(&self.new) && !builds(&self.old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each package is `NAME VERSION DIGEST`, and then perhaps `builds` or the registry that signed it.
    fn launch(packages: &[&str]) -> Launch {
        let member = |text: &&str| {
            let words = Vec::from_iter(text.split(' ').map(String::from));
            let [name, version, digest] = [0, 1, 2].map(|index| words[index].clone());
            let builds = text.ends_with("builds");
            let registry = words.get(3).filter(|_| !builds).cloned();
            Member { name, version, digest, builds, registry, provenance: None }
        };
        let tree = packages.iter().map(member).collect();
        Launch { package: Some(Default::default()), tree, ..Launch::default() }
    }

    #[test]
    fn the_own_package_comes_first_and_then_the_riskiest() {
        let old = launch(&[
            "own 1 a",
            "same 1 a",
            "gone 1 a",
            "plain 1 a builds",
            "git 1 git:a",
            "scripts 1 a",
            "again 1 a",
        ]);
        let new = launch(&[
            "own 2 b",
            "same 1 a",
            "plain 2 b builds",
            "git 1 git:b",
            "signed 1 a npm",
            "new 1 a",
            "scripts 2 b builds",
            "again 1 b",
        ]);
        assert!(Upgrade::between(&old, &old).is_none());
        let steps = Upgrade::between(&old, &new).unwrap().steps;
        let names =
            steps.iter().map(|step| &*step.new.as_ref().or(step.old.as_ref()).unwrap().name);
        assert_eq!(Vec::from_iter(names).join(" "), "own again scripts new signed plain git gone");
        let places = |test: fn(&Step) -> bool| {
            Vec::from_iter((0..steps.len()).filter(|at| test(&steps[*at])))
        };
        assert_eq!([places(Step::is_republished), places(Step::gains_scripts)], [[1], [2]]);
        assert!(
            steps.iter().all(|step| step
                .old
                .iter()
                .zip(&step.new)
                .all(|(old, new)| old.name == new.name))
        );
    }

    #[test]
    fn a_token_accepts_one_change_of_signers_and_no_other() {
        let token = |packages: &[&str]| {
            let (old, new) = (launch(&["own 1 a npm", "dep 1 a npm"]), launch(packages));
            Upgrade::between(&old, &new).unwrap().token(&new)
        };
        let lost = token(&["own 2 b", "dep 1 a npm"]);
        assert_eq!(lost, token(&["own 3 c", "dep 1 a npm"]));
        for other in [["own 2 b key", "dep 1 a npm"], ["own 2 b", "dep 2 b"]] {
            assert_ne!(lost, token(&other));
        }
    }
}
