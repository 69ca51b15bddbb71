use std::net::SocketAddr;

use serde::Deserialize;

use crate::{Error, Folders, Result, file};

/// `daemon.toml`. The daemon reads it once.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    version: Option<u32>,
    pub http: Option<SocketAddr>,
    /// False confines servers without namespaces, even where there are some. True runs none without.
    pub namespaces: Option<bool>,
    pub audit: Auditing,
}

/// How much the audit log takes in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Auditing {
    Off,
    #[default]
    On,
    /// With the values of arguments, which may be secrets.
    Arguments,
}

impl Folders {
    pub fn read_settings(&self) -> Result<Settings> {
        let path = self.config.join("daemon.toml");
        let settings: Settings = file::read_toml(&path)?.unwrap_or_default();
        match settings.version {
            Some(found) if found != 1 => Err(Error::Version { path, found }),
            _ => Ok(settings),
        }
    }
}
