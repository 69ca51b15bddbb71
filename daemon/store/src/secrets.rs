//! Each server's secrets: in the desktop's keyring where there is one, and otherwise in a private file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mcpctl_trust::ServerName;
use mcpctl_trust::secrets::Values;
use serde::{Deserialize, Serialize};

use crate::file::{self, Durability};
use crate::{Error, Folders, Result, Writer, keyring, random_id};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secrets {
    version: u32,
    pub(crate) revision: String,
    /// The identity of the server that they are for. None if they were set before it was added.
    owner: Option<String>,
    entries: BTreeMap<String, Stored>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stored {
    Value(String),
    Keyring(keyring::Item),
}

impl Stored {
    /// The daemon knows no bus but the one that the value it `replaces` is on.
    pub fn new(
        folders: &Folders,
        name: &ServerName,
        key: &str,
        value: &str,
        replaces: Option<&Stored>,
    ) -> Self {
        let earlier = match replaces {
            Some(Stored::Keyring(item)) => Some(item.bus.clone()),
            _ => None,
        };
        let store =
            |bus| keyring::Item::store(bus, &format!("mcpctl: {key} of {name}"), value).ok();
        let item = folders.session_bus().into_iter().chain(earlier).find_map(store);
        item.map_or_else(|| Stored::Value(value.into()), Stored::Keyring)
    }

    pub fn read(&self, folders: &Folders, key: &str) -> Result<String> {
        match self {
            Stored::Value(value) => Ok(value.clone()),
            Stored::Keyring(item) => item
                .read(folders.session_bus())
                .map_err(|cause| Error::Keyring { key: key.into(), cause }),
        }
    }

    pub fn delete(&self, folders: &Folders, key: &str) -> Result<()> {
        let Stored::Keyring(item) = self else { return Ok(()) };
        item.delete(folders.session_bus())
            .map_err(|cause| Error::Keyring { key: key.into(), cause })
    }
}

/// A parser's message may quote what it could not read.
pub(crate) fn unquoted(error: Error) -> Error {
    match error {
        Error::Damaged { path, .. } => {
            Error::Damaged { path, cause: "it is not in the form that mcpctl writes".into() }
        }
        other => other,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Keyring,
    File,
}

impl Secrets {
    pub fn places(&self) -> impl Iterator<Item = (&str, Place)> {
        self.entries.iter().map(|(key, stored)| {
            (
                key.as_str(),
                if matches!(stored, Stored::Value(_)) { Place::File } else { Place::Keyring },
            )
        })
    }

    pub fn has(&self, key: &str, identity: &str) -> bool {
        self.entries.contains_key(key)
            && self.owner.as_deref().is_none_or(|owner| owner == identity)
    }
}

impl Folders {
    pub fn secrets_file(&self, name: &ServerName) -> PathBuf {
        self.data.join(format!("secrets/{name}.json"))
    }

    pub fn names_with_secrets(&self) -> Result<Vec<ServerName>> {
        Ok(file::names(&self.data.join("secrets"), ".json")?.0)
    }

    pub fn read_secrets(&self, name: &ServerName) -> Result<Secrets> {
        let none = || Secrets {
            version: VERSION,
            revision: String::new(),
            owner: None,
            entries: BTreeMap::new(),
        };
        Ok(file::read_json(&self.secrets_file(name), VERSION)
            .map_err(unquoted)?
            .unwrap_or_else(none))
    }

    /// The values of `keys`, if the server with this identity is the one that they were set for.
    pub fn secret_values<'a>(
        &self,
        name: &ServerName,
        identity: &str,
        keys: impl Iterator<Item = &'a str>,
    ) -> Result<Values> {
        let mut keys = keys.peekable();
        if keys.peek().is_none() {
            return Ok(Values::new());
        }
        let secrets = self.read_secrets(name)?;
        let value =
            |key: &str| match secrets.entries.get(key).filter(|_| secrets.has(key, identity)) {
                None => Err(Error::NoSecret { server: name.clone(), key: key.into() }),
                Some(stored) => stored.read(self, key),
            };
        keys.map(|key| Ok((key.to_owned(), value(key)?))).collect()
    }

    pub fn session_bus(&self) -> Option<String> {
        let usual = self.runtime.with_file_name("bus");
        std::env::var("DBUS_SESSION_BUS_ADDRESS")
            .ok()
            .or_else(|| usual.exists().then(|| format!("unix:path={}", usual.display())))
    }
}

impl Writer<'_> {
    /// Stores `values` for the server with this identity, or for the next that is added under the
    /// name. Those of an earlier server of that name are deleted.
    pub fn set_secrets(
        &self,
        name: &ServerName,
        identity: Option<&str>,
        values: &Values,
    ) -> Result<Vec<Place>> {
        if identity.is_some() {
            self.folders.forget_login(name, identity)?;
        }
        let mut secrets = self.folders.read_secrets(name)?;
        let has_none = secrets.entries.is_empty() && !self.folders.login_file(name).exists();
        if values.is_empty() && (has_none || secrets.owner.as_deref() == identity) {
            return Ok(Vec::new());
        }
        let is_inherited = secrets.owner.is_some() && secrets.owner.as_deref() != identity;
        let mut replaced = Vec::from_iter(
            secrets
                .entries
                .extract_if(.., |key, _| is_inherited || values.contains_key(key))
                .map(|(_, old)| old),
        );
        secrets.owner = identity.map(str::to_owned);
        for (key, value) in values {
            let stored = Stored::new(self.folders, name, key, value, None);
            replaced.extend(secrets.entries.insert(key.clone(), stored));
        }
        let places = secrets
            .places()
            .filter(|(key, _)| values.contains_key(*key))
            .map(|(_, place)| place)
            .collect();
        self.save_secrets(name, secrets)?;
        // Nothing refers to these any more, so a keyring that is away does no harm by keeping them.
        let _ = replaced.iter().try_for_each(|old| old.delete(self.folders, ""));
        Ok(places)
    }

    /// False if there was none.
    pub fn remove_secret(&self, name: &ServerName, key: &str) -> Result<bool> {
        let mut secrets = self.folders.read_secrets(name)?;
        let Some(stored) = secrets.entries.remove(key) else { return Ok(false) };
        stored.delete(self.folders, key)?;
        self.save_secrets(name, secrets).map(|()| true)
    }

    pub(crate) fn purge_secrets(&self, name: &ServerName) -> Result<()> {
        let entries =
            self.folders.read_secrets(name).map(|secrets| secrets.entries).unwrap_or_default();
        entries.iter().try_for_each(|(key, stored)| stored.delete(self.folders, key))?;
        self.folders.forget_login(name, None)?;
        file::remove_drafts(&self.folders.secrets_file(name))?;
        Ok(file::remove_tree(&self.folders.secrets_file(name))?)
    }

    /// Makes the daemon, at its next reload, drop what it has started with the old credentials.
    pub fn mark_secrets_changed(&self, name: &ServerName) -> Result<()> {
        self.save_secrets(name, self.folders.read_secrets(name)?)
    }

    fn save_secrets(&self, name: &ServerName, secrets: Secrets) -> Result<()> {
        file::remove_drafts(&self.folders.secrets_file(name))?;
        Ok(file::write_json(
            &self.folders.secrets_file(name),
            &Secrets { revision: random_id(), ..secrets },
            Durability::Record,
        )?)
    }
}
