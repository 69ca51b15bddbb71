//! What each server was refused. Only the daemon writes it.

use std::path::PathBuf;

use mcpctl_trust::{Destination, ServerName};
use serde::{Deserialize, Serialize};

use crate::file::Durability;
use crate::observed::{read_note, write_note};
use crate::{Folders, Result};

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

/// Each is counted apart, so that a flood of one hides none of another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RefusalClass {
    Intrusion,
    Credentials,
    File,
    Network,
}

impl Refusal {
    pub fn class(&self, credentials: &[PathBuf]) -> RefusalClass {
        use Refusal::*;
        match self {
            Intrusion { .. } => RefusalClass::Intrusion,
            Read(path) | Write(path) | Socket(path)
                if credentials.iter().any(|hidden| path.starts_with(hidden)) =>
            {
                RefusalClass::Credentials
            }
            Read(_) | Write(_) => RefusalClass::File,
            Socket(_) | Listen(_) | Lookup(_) | Connect(_) | Private { .. } => {
                RefusalClass::Network
            }
        }
    }
}

impl Refusals {
    pub const MAX_OF_A_CLASS: usize = 200;

    /// False if it is known already. It may push out the oldest of its class.
    pub fn add(&mut self, refusal: Refusal, credentials: &[PathBuf]) -> bool {
        if self.0.contains(&refusal) {
            return false;
        }
        let class = refusal.class(credentials);
        let is_alike = |index: &usize| self.0[*index].class(credentials) == class;
        let alike = Vec::from_iter((0..self.0.len()).filter(is_alike));
        if alike.len() >= Self::MAX_OF_A_CLASS {
            self.0.remove(alike[0]);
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
        read_note(self.refusals_file(name), added).ok().flatten().unwrap_or_default()
    }

    pub fn write_refusals(&self, name: &ServerName, added: u64, refusals: &Refusals) -> Result<()> {
        write_note(self.refusals_file(name), added, refusals, Durability::Cache)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_class_drops_its_own_oldest() {
        let mut refusals = Refusals(vec![Refusal::Read("/first".into())]);
        (0..=200).for_each(|port| assert!(refusals.add(Refusal::Listen(port), &[])));
        assert_eq!(refusals.0[..2], [Refusal::Read("/first".into()), Refusal::Listen(1)]);
        assert_eq!(refusals.0.len(), 201);
    }
}
