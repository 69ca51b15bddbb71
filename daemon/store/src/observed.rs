//! Notes that approve nothing. The daemon's count as empty when they are damaged, which is safe
//! because every process is compared with the lock before it serves.

use std::path::PathBuf;

use mcpctl_trust::{Digest, Finding, Lock, Policy, ServerName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::file::{self, Durability};
use crate::{Folders, Result};

const VERSION: u32 = 1;

/// What the daemon last saw of a server. Only the daemon writes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub findings: Vec<Finding>,
    /// The JSON text of each listed resource. None until the server has run.
    pub resources: Option<Vec<String>>,
    /// An approved policy, and what the last edit that only dropped access left of it.
    pub narrowed: Option<(Policy, Policy)>,
    /// An edit to its file has disabled it.
    #[serde(default)]
    pub disabled: bool,
}

impl Observed {
    /// A power cut must not bring back access that was dropped. Any write replaces the whole note,
    /// so it is not enough to sync the one that drops it.
    fn durability(&self) -> Durability {
        if self.narrowed.is_some() || self.disabled {
            Durability::Record
        } else {
            Durability::Cache
        }
    }
}

/// The fingerprints of the changes that `diff` last showed.
pub type Review = Vec<Digest>;

#[derive(Serialize, Deserialize)]
struct Note<T> {
    version: u32,
    /// Tells this server from an earlier one of the same name.
    added: u64,
    content: T,
}

impl Folders {
    pub(crate) fn observed_file(&self, name: &ServerName) -> PathBuf {
        self.state.join(format!("observed/{name}.json"))
    }

    pub(crate) fn review_file(&self, name: &ServerName) -> PathBuf {
        self.state.join(format!("reviews/{name}.json"))
    }

    pub(crate) fn read_observed(&self, name: &ServerName, lock: &Lock) -> Observed {
        read_note(self.observed_file(name), lock.added).ok().flatten().unwrap_or_default()
    }

    pub fn write_observed(&self, name: &ServerName, added: u64, observed: &Observed) -> Result<()> {
        write_note(self.observed_file(name), added, observed, observed.durability())
    }

    /// A damaged one is an error, since without one `approve --yes` takes what is there.
    pub fn read_review(&self, name: &ServerName, lock: &Lock) -> Result<Option<Review>> {
        read_note(self.review_file(name), lock.added)
    }

    pub fn write_review(
        &self,
        name: &ServerName,
        lock: &Lock,
        review: Option<&Review>,
    ) -> Result<()> {
        match review {
            Some(review) => {
                write_note(self.review_file(name), lock.added, review, Durability::Record)
            }
            None => Ok(file::remove_tree(&self.review_file(name))?),
        }
    }
}

pub(crate) fn read_note<T: DeserializeOwned>(path: PathBuf, added: u64) -> Result<Option<T>> {
    let note: Option<Note<T>> = file::read_json(&path, VERSION)?;
    Ok(note.filter(|note| note.added == added).map(|note| note.content))
}

pub(crate) fn write_note(
    path: PathBuf,
    added: u64,
    content: impl Serialize,
    durability: Durability,
) -> Result<()> {
    Ok(file::write_json(&path, &Note { version: VERSION, added, content }, durability)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_of_a_review_is_read() {
        let sample =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/1/state/reviews/full.json");
        let read = |added| read_note::<Review>(sample.into(), added).unwrap().map(|it| it.len());
        assert_eq!([read(1799086099909), read(1)], [Some(1), None]);
    }

    #[test]
    fn only_a_note_of_dropped_access_is_synced() {
        let narrowed = Observed { narrowed: Some(Default::default()), ..Observed::default() };
        let disabled = Observed { disabled: true, ..Observed::default() };
        let notes = [narrowed, disabled, Observed::default()];
        assert_eq!(notes.map(|note| note.durability() == Durability::Record), [true, true, false]);
    }
}
