//! What uv does not tell of the user's settings: the names of indexes, and so their logins.

use std::env;
use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use super::read_toml;
use super::uv::Uv;
use crate::http::without_login;
use crate::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    index: Vec<Declared>,
    pip: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declared {
    name: Option<String>,
    url: String,
    authenticate: Authenticate,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Authenticate {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Default)]
pub(super) struct OnIndex {
    pub user: Option<String>,
    pub password: Option<String>,
    pub authenticate: Authenticate,
}

impl Settings {
    pub fn read(uv: &Uv) -> Result<Self> {
        let variables =
            ["UV_INDEX", "UV_DEFAULT_INDEX"].map(|name| env::var(name).unwrap_or_default());
        let options = uv.request.options.iter().filter_map(|option| {
            option.strip_prefix("--index=").or(option.strip_prefix("--default-index="))
        });
        let named =
            options.chain(variables.iter().map(String::as_str)).flat_map(str::split_whitespace);
        let mut index =
            Vec::from_iter(named.filter_map(|text| text.split_once('=')).map(|(name, url)| {
                Declared { name: Some(name.into()), url: url.into(), ..Declared::default() }
            }));
        for file in files(uv) {
            let settings: Self = read_toml(&file)?;
            // `uvx` ignores that table, but the `uv pip` that installs for mcpctl obeys it.
            if let Some(key) =
                ["target", "prefix"].into_iter().find(|key| settings.pip.contains_key(*key))
            {
                return Err(Error::usage(format!(
                    "`{key}` under `[pip]` in {} would install outside the store; take it out, or give uv `--no-config`",
                    file.display()
                )));
            }
            index.extend(settings.index);
        }
        Ok(Self { index, ..Self::default() })
    }

    pub fn on_index(&self, url: &Url) -> OnIndex {
        let plain = |url: &Url| without_login(url).as_str().trim_end_matches('/').to_owned();
        let is_it =
            |index: &&Declared| Url::parse(&index.url).is_ok_and(|own| plain(&own) == plain(url));
        let Some(index) = self.index.iter().find(is_it) else { return OnIndex::default() };
        let variable = |part| {
            let name = index.name.as_ref()?.to_uppercase().replace(['-', '.'], "_");
            env::var(format!("UV_INDEX_{name}_{part}")).ok()
        };
        OnIndex {
            user: variable("USERNAME"),
            password: variable("PASSWORD"),
            authenticate: index.authenticate,
        }
    }
}

/// The user's `uv.toml`, and then the machine's.
fn files(uv: &Uv) -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(file) = variable("UV_CONFIG_FILE") {
        return vec![file.into()];
    }
    let is_off = variable("UV_NO_CONFIG").is_some_and(|value| value != "0" && value != "false");
    if is_off || uv.request.options.iter().any(|option| option == "--no-config") {
        return Vec::new();
    }
    let inside = |folder: PathBuf| Some(folder.join("uv/uv.toml")).filter(|file| file.is_file());
    let own = variable("XDG_CONFIG_HOME").map_or(uv.job.folders.home.join(".config"), Into::into);
    let shared = variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".into());
    inside(own)
        .into_iter()
        .chain(env::split_paths(&shared).chain(["/etc".into()]).find_map(inside))
        .collect()
}
