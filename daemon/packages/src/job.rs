//! What the steps of one install share.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mcpctl_sandbox::{Entry, Kind, Limits, Plan, SYSTEM_PATH, is_system};
use mcpctl_store::{Folders, Install, random_id};
use mcpctl_trust::signing::{Evidence, Member, Proof, SignerChange};
use mcpctl_trust::{Destination, Launch, Policy, Spec, Upgrade};

use crate::{Error, Found, Recipe, Result, text};

/// The one who asked for the install.
pub trait Caller {
    fn progress(&self, step: &str);
    /// Whether a build that a package needs may run, in the sandbox.
    fn allows_build(&self, question: &str) -> Result<bool>;
    /// For what no flag agrees to.
    fn agrees_in_person(&self, question: &str) -> bool;
    /// Runs `plan` to its end, in this machine's kind of sandbox.
    fn confine(&self, subject: &str, plan: Plan, net: &BTreeSet<Destination>) -> Result<()>;
}

/// Which versions to take, where the command line leaves a choice.
#[derive(Clone, Copy, PartialEq)]
pub enum Versions<'a> {
    /// As the package manager's cache has them.
    Usual,
    /// The same, in place of this approved launch.
    Replacing(&'a Launch),
    /// The newest, to follow this approved launch.
    After(&'a Launch),
    /// Only to learn which those are. Nothing is built, so the install is not fit to run.
    NewestUnbuilt,
    Of(&'a Recipe),
}

impl<'a> Versions<'a> {
    pub(crate) fn approved(self) -> Option<&'a Launch> {
        match self {
            Self::Replacing(approved) | Self::After(approved) => Some(approved),
            _ => None,
        }
    }

    pub(crate) fn are_newest(self) -> bool {
        matches!(self, Self::After(_) | Self::NewestUnbuilt)
    }
}

pub(crate) struct Job<'a> {
    pub folders: &'a Folders,
    pub spec: &'a Spec,
    pub caller: &'a dyn Caller,
    pub versions: Versions<'a>,
    /// For sources and what is built from them. It is never kept.
    pub scratch: Install,
    pub notes: RefCell<Vec<String>>,
    /// Each with whether the user has let builds run in spite of it.
    pub other_signers: RefCell<Vec<(SignerChange, bool)>>,
}

/// A program to run in a sandbox that holds nothing of the user's.
pub(crate) struct Task<'a> {
    pub subject: &'a str,
    /// It gives the start of the command, and what that needs.
    pub program: &'a Found,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: &'a Path,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl Job<'_> {
    pub fn note(&self, text: String) {
        self.notes.borrow_mut().push(text);
    }

    pub fn new_folder(&self) -> Result<PathBuf> {
        let path = self.scratch.path().join(&random_id()[..8]);
        fs_err::create_dir(&path)?;
        Ok(path)
    }

    pub fn judge(&self, packages: Vec<Proof>) -> Result<(Evidence, Vec<Member>)> {
        let evidence = Evidence { version: Evidence::VERSION, packages };
        let members = evidence.judge(&self.folders.roots()?);
        Ok((evidence, members.map_err(|(subject, cause)| Error::Signature { subject, cause })?))
    }

    /// Notes who has signed these in place of the approved signers, for any later build.
    pub fn watch_signers(&self, members: &[Member]) {
        let Some(approved) = self.versions.approved() else { return };
        let mut tree = members.to_vec();
        if let Some(own) = approved.own_package() {
            let newer = tree.iter().position(|member| member.name == own.name);
            let own = newer.map_or(own.clone(), |at| tree.remove(at));
            tree.insert(0, own);
        }
        let mut known = self.other_signers.borrow_mut();
        let upgrade = Upgrade::between(approved, &Launch { tree, ..approved.clone() });
        for change in upgrade.into_iter().flat_map(|upgrade| upgrade.signers) {
            if known.iter().all(|(other, _)| *other != change) {
                known.push((change, false));
            }
        }
    }

    /// A build runs a package's code, so a new signer's has to wait for the user.
    pub fn require_signers(&self) -> Result<()> {
        for (change, is_agreed) in self.other_signers.borrow_mut().iter_mut() {
            let subject = change.dependency.as_deref().unwrap_or("the server");
            let what =
                format!("signer of {subject} would change from {} to {}", change.old, change.new);
            let question =
                format!("The {what}. Run the new version's builds in the sandbox all the same?");
            if !*is_agreed && !self.caller.agrees_in_person(&question) {
                return Err(Error::usage(format!(
                    "the {what}, so nothing more was built; if you expect that, run this on a terminal and without `--yes`"
                )));
            }
            *is_agreed = true;
        }
        Ok(())
    }

    pub fn may_build(&self, need: &str) -> Result<bool> {
        self.require_signers()?;
        let question =
            format!("{need}. Build it in a sandbox, without your files, credentials or network?");
        Ok(self.versions != Versions::NewestUnbuilt
            && (self.spec.build.is_some() || self.caller.allows_build(&question)?))
    }

    pub fn require_build(&self, subject: &str) -> Result<()> {
        match self.may_build(&format!("{subject} comes as source"))? {
            true => Ok(()),
            false => Err(Error::Unbuilt(subject.into())),
        }
    }

    pub fn run(&self, task: Task) -> Result<()> {
        let Task { subject, program, arguments, mut env, cwd, read, write } = task;
        let home = self.new_folder()?;
        let links = program.links.iter().filter(|link| crate::is_users(link));
        let mut entries = Vec::from_iter(
            links.map(|link| Entry::new(&link.path, Kind::Link(link.target.clone()))),
        );
        let readable = program.runtimes.iter().chain(&program.code).chain(&read);
        entries.extend(
            readable.filter(|path| !is_system(path)).map(|path| Entry::new(path, Kind::Read)),
        );
        entries.extend(write.iter().chain([&home]).map(|path| Entry::new(path, Kind::Private)));
        entries.extend(
            mcpctl_store::registry_settings(&program.runtimes)
                .map(|path| Entry::new(path, Kind::Hide)),
        );

        let path = program
            .path
            .iter()
            .map(|folder| Ok(text(folder)? + ":"))
            .collect::<Result<String>>()?;
        env.extend(
            [("PATH", path + SYSTEM_PATH), ("HOME", text(&home)?), ("USER", "user".into())]
                .map(|(key, value)| (key.into(), value)),
        );
        let memory = Policy::default().memory().as_u64();
        let plan = Plan {
            command: [program.command.clone(), arguments].concat(),
            env,
            cwd: cwd.into(),
            entries,
            limits: Limits { data: Some(memory), scratch: Some(memory), ..Limits::default() },
            ..Plan::default()
        };
        self.caller.confine(subject, plan, &self.spec.build.clone().unwrap_or_default().net)
    }
}

/// The one thing that a build left in `folder`. A link could lead to a file of the user's.
pub(crate) fn only_child(folder: &Path) -> Result<PathBuf> {
    let children = fs_err::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
    match children.as_slice() {
        [child] if child.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir()) => {
            Ok(child.path())
        }
        _ => Err(Error::usage("a build did not leave exactly one file")),
    }
}

/// None unless it is a plain file.
pub(crate) fn read_plain(path: &Path) -> Result<Option<String>> {
    let is_plain = path.symlink_metadata().is_ok_and(|status| status.is_file());
    Ok(is_plain.then(|| fs_err::read_to_string(path)).transpose()?)
}
