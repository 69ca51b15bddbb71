//! The registered servers. A server exists while its file does, and runs as its lock says.

use std::fs::File;
use std::path::PathBuf;

use mcpctl_trust::{Lock, ServerName, Spec};

use crate::file::{self, Durability};
use crate::{Error, Folders, Observed, Result};

pub struct Registration {
    pub name: ServerName,
    pub lock: Lock,
    /// What is in force: the approved spec, less any access that an edit has dropped.
    pub spec: Spec,
    pub edit: Edit,
    /// Without the findings that the lock has settled since.
    pub observed: Observed,
    /// Changes whenever one of its secrets does.
    pub secrets_revision: Option<String>,
}

/// How the server's file stands to its lock.
pub enum Edit {
    None,
    Narrowed,
    Waiting(Box<Spec>),
    Broken(Error),
}

impl Folders {
    /// The names of the server files, and the files whose name is no server's.
    pub fn names(&self) -> Result<(Vec<ServerName>, Vec<PathBuf>)> {
        Ok(file::names(&self.servers(), ".toml")?)
    }

    pub fn is_registered(&self, name: &ServerName) -> bool {
        self.server_file(name).symlink_metadata().is_ok()
    }

    pub fn read_lock(&self, name: &ServerName) -> Result<Option<Lock>> {
        file::read_json(&self.lock_file(name), Lock::VERSION)
    }

    /// The file of a server that has no lock yet.
    pub fn read_unapproved(&self, name: &ServerName) -> Result<Spec> {
        self.read_spec(name, None)
    }

    pub fn load(&self, name: &ServerName) -> Result<Registration> {
        if !self.is_registered(name) {
            return Err(Error::Unknown(name.clone()));
        }
        let lock = self.read_lock(name)?.ok_or_else(|| Error::Unapproved(name.clone()))?;
        let approved = &lock.current.spec;
        let mut observed = self.read_observed(name, &lock);
        observed.findings = lock.current.pins.unsettled(&observed.findings);

        let is_within = |spec: &Spec| spec.is_within(approved, &self.hidden_resolved());
        // A later slip in the file must not bring back access that was dropped.
        let last_in_force = |disabled: bool| {
            let narrowed = observed
                .narrowed
                .clone()
                .filter(|(from, _)| *from == approved.policy)
                .map(|(_, policy)| Spec { policy, ..approved.clone() });
            let spec = narrowed.filter(is_within).unwrap_or_else(|| approved.clone());
            Spec { disabled: disabled || approved.disabled, ..spec }
        };
        // A file that names the staged version asks for nothing that is not waiting already.
        let unstaged = |wanted: Spec| match &lock.staged {
            Some(staged) if staged.spec.command == wanted.command => {
                Spec { command: approved.command.clone(), ..wanted }
            }
            _ => wanted,
        };
        let (spec, edit) = match self.read_spec(name, Some(approved)).map(unstaged) {
            Ok(wanted) if wanted == *approved => (wanted, Edit::None),
            Ok(wanted) if is_within(&wanted) => (wanted, Edit::Narrowed),
            Ok(wanted) => (last_in_force(wanted.disabled), Edit::Waiting(wanted.into())),
            Err(error) => (last_in_force(observed.disabled), Edit::Broken(error)),
        };
        let secrets_revision = self.read_secrets(name).ok().map(|secrets| secrets.revision);
        Ok(Registration { name: name.clone(), lock, spec, edit, observed, secrets_revision })
    }

    /// Waits until no other command is writing.
    pub fn writer(&self) -> Result<Writer<'_>> {
        self.create()?;
        let lock = file::open_lock(&self.data.join("write.lock"))?;
        lock.lock()?;
        Ok(Writer { folders: self, _lock: lock })
    }
}

/// The right to change what is approved.
pub struct Writer<'a> {
    pub(crate) folders: &'a Folders,
    _lock: File,
}

impl Writer<'_> {
    /// The server's file goes last, so that an interruption registers nothing.
    pub fn register(&self, name: &ServerName, lock: &Lock) -> Result<()> {
        self.forget_history(name)?;
        self.save_lock(name, lock)?;
        self.folders.write_spec(name, &lock.current.spec)
    }

    pub fn save_lock(&self, name: &ServerName, lock: &Lock) -> Result<()> {
        let before = self.folders.read_lock(name).ok().flatten();
        file::write_json(&self.folders.lock_file(name), lock, Durability::Record)?;
        let before = before.filter(|before| before.added == lock.added);
        self.record_approval(name, before.as_ref().map(|lock| &lock.current), Some(&lock.current));
        Ok(())
    }

    /// Makes one change to both what is approved and the server's file. Other edits go on waiting.
    /// Interrupted, it leaves the lesser access in force.
    pub fn amend(&self, registration: &Registration, change: impl Fn(&mut Spec)) -> Result<()> {
        let Registration { name, spec, .. } = registration;
        let written = self.folders.read_spec(name, Some(&registration.lock.current.spec))?;
        let (mut lock, mut rewritten) = (registration.lock.clone(), written.clone());
        lock.current.spec = spec.clone();
        change(&mut lock.current.spec);
        change(&mut rewritten);
        self.folders.rewrite_spec(name, &written, &rewritten)?;
        self.save_lock(name, &lock)
    }

    pub fn unregister(&self, name: &ServerName) -> Result<()> {
        file::remove_tree(&self.folders.server_file(name))?;
        file::remove_tree(&self.folders.lock_file(name))?;
        self.record_approval(name, None, None);
        Ok(())
    }

    /// Logs and findings.
    pub fn forget_history(&self, name: &ServerName) -> Result<()> {
        let folders = self.folders;
        let files = folders.log_files(Some(name)).into_iter();
        let mut files = files.chain([
            folders.observed_file(name),
            folders.review_file(name),
            folders.refusals_file(name),
        ]);
        Ok(files.try_for_each(|path| file::remove_tree(&path))?)
    }

    /// Removes the private homes and the secrets of every server that has had this name.
    pub fn purge(&self, name: &ServerName) -> Result<()> {
        self.purge_secrets(name)?;
        Ok(file::remove_tree(&self.folders.homes(name))?)
    }
}
