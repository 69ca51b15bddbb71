//! Which sandbox this machine allows.

use std::sync::{Mutex, PoisonError};

use mcpctl_sandbox::{Plan, Tier, check};
use mcpctl_store::Folders;
use serde::{Deserialize, Serialize};

use super::LaunchError;

const FORGONE: &str = "daemon.toml says `namespaces = false`";

static LAST: Mutex<Option<Confinement>> = Mutex::new(None);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    Namespaces,
    /// With the reason that there are none.
    LandlockOnly(String),
}

impl Confinement {
    /// A failure to get namespaces may pass, so they are tried again each time.
    pub fn of_machine(folders: &Folders) -> Result<Self, LaunchError> {
        let last = Self::last();
        match &last {
            Some(Self::LandlockOnly(why)) if why != FORGONE => {}
            Some(settled) => return Ok(settled.clone()),
            None => {}
        }
        let found = Self::find(folders)?;
        if let Self::LandlockOnly(why) = &found
            && last.as_ref() != Some(&found)
        {
            check(&Plan { tier: found.tier(folders), ..Plan::default() })?;
            tracing::warn!("servers run without namespaces: {why}");
        }
        Ok(LAST.lock().unwrap_or_else(PoisonError::into_inner).insert(found).clone())
    }

    /// Tries the whole set-up, since AppArmor lets a namespace be made and fails the steps after.
    fn find(folders: &Folders) -> Result<Self, LaunchError> {
        let wish = folders.read_settings()?.namespaces;
        if wish == Some(false) {
            return Ok(Self::LandlockOnly(FORGONE.into()));
        }
        match check(&Plan::default()) {
            Ok(()) => Ok(Self::Namespaces),
            Err(error) if wish == Some(true) => Err(error.into()),
            Err(error) => Ok(Self::LandlockOnly(error.to_string())),
        }
    }

    /// That of this process's last launch.
    pub(crate) fn last() -> Option<Self> {
        LAST.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn tier(&self, folders: &Folders) -> Tier {
        match self {
            Confinement::Namespaces => Tier::Namespaces,
            Confinement::LandlockOnly(_) => Tier::Landlock { temporary: folders.new_temporary() },
        }
    }

    pub fn name(&self) -> &'static str {
        if *self == Confinement::Namespaces { "namespaces" } else { "landlock" }
    }
}
