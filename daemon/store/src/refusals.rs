//! What each server was refused. Only the daemon writes it.

use std::path::PathBuf;

use mcpctl_trust::{Destination, ServerName};
use serde::{Deserialize, Serialize};

use crate::file::Durability;
use crate::observed::{read_note, write_note};
use crate::{Folders, Result};

const MAX_KEPT: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// It created a guarded file, which was renamed.
    Intrusion {
        #[serde(with = "mcpctl_sandbox::any_path")]
        path: PathBuf,
        #[serde(with = "mcpctl_sandbox::any_path")]
        aside: PathBuf,
    },
    Read(PathBuf),
    Write(PathBuf),
    Socket(PathBuf),
    Listen(u16),
    Lookup(Destination),
    Connect(Destination),
    /// A granted name led to this private address.
    Private {
        name: String,
        address: Destination,
    },
}

/// Oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Refusals(pub Vec<Refusal>);

impl Refusals {
    /// False if it is known already. A flood pushes out no intrusion.
    pub fn add(&mut self, refusal: Refusal) -> bool {
        if self.0.contains(&refusal) {
            return false;
        }
        if self.0.len() == MAX_KEPT {
            self.0.remove(
                self.0
                    .iter()
                    .position(|kept| !matches!(kept, Refusal::Intrusion { .. }))
                    .unwrap_or(0),
            );
        }
        self.0.push(refusal);
        true
    }
}

impl Folders {
    pub(crate) fn refusals_file(&self, name: &ServerName) -> PathBuf {
        self.state.join(format!("refusals/{name}.json"))
    }

    pub fn read_refusals(&self, name: &ServerName, added: u64) -> Refusals {
        read_note(self.refusals_file(name), added).unwrap_or_default()
    }

    pub fn write_refusals(&self, name: &ServerName, added: u64, refusals: &Refusals) -> Result<()> {
        write_note(self.refusals_file(name), added, refusals, Durability::Cache)
    }
}
