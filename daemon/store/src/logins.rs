//! The tokens of remote servers. They are kept as secrets are, but apart, since the daemon renews
//! them and no server restarts for that.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mcpctl_trust::ServerName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::file::{self, Durability};
use crate::secrets::{Stored, unquoted};
use crate::{Error, Folders, Result};

const VERSION: u32 = 1;
const KEY: &str = "login";
const MAX_SCOPES: usize = 200;

/// What a server asks of a login.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Challenge {
    pub scopes: BTreeSet<String>,
    /// The address of its resource metadata.
    pub metadata: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    version: u32,
    origin: String,
    /// As its file has it, so with references in place of secrets.
    url: String,
    /// What it has asked for in vain since the last login.
    unmet: Challenge,
    tokens: Option<Stored>,
}

/// Where the login of the server with this name and URL is kept.
#[derive(Clone)]
pub struct Logins {
    folders: Folders,
    name: ServerName,
    origin: String,
    url: String,
}

/// The sole right to read and change one login.
pub struct Held<'a> {
    logins: &'a Logins,
    _lock: std::fs::File,
}

impl Folders {
    pub fn login_file(&self, name: &ServerName) -> PathBuf {
        self.data.join(format!("logins/{name}.json"))
    }

    pub fn logins(&self, name: &ServerName, origin: &str, url: &str) -> Logins {
        Logins { folders: self.clone(), name: name.clone(), origin: origin.into(), url: url.into() }
    }

    /// Deletes the login under this name, unless it may be for the origin `kept`. False if none was deleted.
    pub fn forget_login(&self, name: &ServerName, kept: Option<&str>) -> Result<bool> {
        let logins = self.logins(name, "", "");
        if !logins.lock_file().exists() && !logins.exist() {
            return Ok(false);
        }
        let held = logins.lock()?;
        let tokens = match (held.read(), kept) {
            (Ok(record), _) if kept != Some(&record.origin) => record.tokens,
            (Err(_), None) => return Ok(file::remove_tree(&self.login_file(name)).map(|()| true)?),
            // Should it become readable, it still serves only its own URL.
            _ => return Ok(false),
        };
        tokens.iter().try_for_each(|tokens| tokens.delete(self, KEY))?;
        file::remove_tree(&self.login_file(name))?;
        Ok(tokens.is_some())
    }
}

impl Logins {
    pub fn exist(&self) -> bool {
        self.file().exists()
    }

    /// Waits until no other thread or process is using it.
    pub fn lock(&self) -> Result<Held<'_>> {
        let lock = file::open_lock(&self.lock_file())?;
        lock.lock()?;
        file::remove_drafts(&self.file())?;
        Ok(Held { logins: self, _lock: lock })
    }

    fn lock_file(&self) -> PathBuf {
        self.file().with_extension("lock")
    }

    fn file(&self) -> PathBuf {
        self.folders.login_file(&self.name)
    }
}

impl Held<'_> {
    /// None if they are for another URL.
    pub fn tokens<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(stored) = self.own()?.and_then(|record| record.tokens) else { return Ok(None) };
        let text = stored.read(&self.logins.folders, KEY)?;
        let damaged =
            |_| unquoted(Error::Damaged { path: self.logins.file(), cause: String::new() });
        serde_json::from_str(&text).map_err(damaged)
    }

    pub fn unmet(&self) -> Challenge {
        self.own().ok().flatten().unwrap_or_default().unmet
    }

    pub fn note_unmet(&self, mut challenge: Challenge) -> Result<()> {
        let record = self.read()?;
        // Another URL's tokens stay until a login replaces them.
        if record.tokens.is_some() && record.url != self.logins.url {
            return Ok(());
        }
        let known = self.unmet();
        challenge.scopes.extend(known.scopes.iter().take(MAX_SCOPES).cloned());
        if challenge == known { Ok(()) } else { self.write(challenge, record.tokens) }
    }

    /// After a login, which has asked for all that was unmet.
    pub fn set_tokens(&self, tokens: &impl Serialize) -> Result<()> {
        self.replace(tokens, Challenge::default())
    }

    pub fn renew_tokens(&self, tokens: &impl Serialize) -> Result<()> {
        self.replace(tokens, self.unmet())
    }

    fn replace(&self, tokens: &impl Serialize, unmet: Challenge) -> Result<()> {
        let Logins { folders, name, .. } = self.logins;
        let old = self.read().unwrap_or_default().tokens;
        let text = serde_json::to_string(tokens).map_err(std::io::Error::from)?;
        self.write(unmet, Some(Stored::new(folders, name, KEY, &text, old.as_ref())))?;
        // Nothing refers to it any more, so a keyring that is away does no harm by keeping it.
        let _ = old.map(|old| old.delete(folders, KEY));
        Ok(())
    }

    fn own(&self) -> Result<Option<Record>> {
        Ok(Some(self.read()?).filter(|record| record.url == self.logins.url))
    }

    fn read(&self) -> Result<Record> {
        Ok(file::read_json(&self.logins.file(), VERSION).map_err(unquoted)?.unwrap_or_default())
    }

    fn write(&self, unmet: Challenge, tokens: Option<Stored>) -> Result<()> {
        let (origin, url) = (self.logins.origin.clone(), self.logins.url.clone());
        let record = Record { version: VERSION, origin, url, unmet, tokens };
        Ok(file::write_json(&self.logins.file(), &record, Durability::Record)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_that_cannot_be_read_goes_only_when_that_is_asked_for() {
        let home = tempfile::tempdir().unwrap();
        let (folders, name) = (Folders::under(home.path()), "a".parse().unwrap());
        let path = folders.login_file(&name);
        file::write(&path, br#"{"version": 2}"#, Durability::Cache).unwrap();
        assert!(
            !folders.forget_login(&name, Some("https://example.com")).unwrap() && path.exists()
        );
        assert!(folders.forget_login(&name, None).unwrap() && !path.exists());
    }
}
