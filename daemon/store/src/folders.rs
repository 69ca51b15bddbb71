use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use mcpctl_trust::{CREDENTIALS, Digest, Launch, ServerName};
use nix::unistd::{gethostname, getuid};
use serde::{Deserialize, Serialize};

use crate::file::{self, Durability};
use crate::{Result, paths};

const OVERRIDE: &str = "MCPCTL_HOME";
const CONFIG: &str = "XDG_CONFIG_HOME";
const DATA: &str = "XDG_DATA_HOME";
const STATE: &str = "XDG_STATE_HOME";
const RUNTIME: &str = "XDG_RUNTIME_DIR";

/// Where this user's files are.
#[derive(Debug, Clone)]
pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    pub data: PathBuf,
    pub state: PathBuf,
    pub runtime: PathBuf,
    /// The variables that lead here.
    variables: BTreeMap<String, PathBuf>,
}

/// The XDG variables as a command last saw them, for hosts that strip them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Remembered {
    version: u32,
    variables: BTreeMap<String, PathBuf>,
}

impl Folders {
    pub fn locate() -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute());
        let home =
            paths::resolve(&home.ok_or_else(|| io::Error::other("HOME is not set to a folder"))?)
                .real;
        let root = env::var_os(OVERRIDE).filter(|root| !root.is_empty());
        let root = root.map(|root| paths::absolute(Path::new(&root), &home)).transpose()?;

        // They also tell where other programs keep credentials, so they count under a root too.
        let remembered: Option<Remembered> = file::read_json(&memo(&home, root.as_ref()), 1)?;
        let mut variables = remembered.unwrap_or_default().variables;
        variables.retain(|_, folder| folder.is_dir());
        for name in [CONFIG, DATA, STATE, RUNTIME] {
            let set = env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
            variables.extend(set.map(|folder| (name.to_owned(), folder)));
        }
        if let Some(root) = root {
            let [config, data, state, runtime] =
                ["config", "data", "state", "run"].map(|name| root.join(name));
            variables.insert(OVERRIDE.into(), root);
            return Ok(Self { home, config, data, state, runtime, variables });
        }
        let folder = |name, default| {
            variables.get(name).cloned().unwrap_or_else(|| home.join(default)).join("mcpctl")
        };
        let (config, data, state) = (
            folder(CONFIG, ".config"),
            folder(DATA, ".local/share"),
            folder(STATE, ".local/state"),
        );
        let runtime = runtime_folder(variables.get(RUNTIME), &state)?;
        Ok(Self { home, config, data, state, runtime, variables })
    }

    /// Makes the folders, private, and leaves word of where they are.
    pub fn create(&self) -> Result<()> {
        for folder in self.own() {
            file::create_folder(&folder)?;
            if folder.metadata()?.mode() & 0o077 != 0 {
                fs_err::set_permissions(folder, PermissionsExt::from_mode(0o700))?;
            }
        }
        [self.servers(), self.locks()].iter().try_for_each(|folder| file::create_folder(folder))?;
        let now = Remembered { version: 1, variables: self.variables.clone() };
        let memo = memo(&self.home, self.variables.get(OVERRIDE));
        if file::read_json(&memo, 1)?.as_ref() != Some(&now) {
            file::write_json(&memo, &now, Durability::Record)?;
        }
        Ok(())
    }

    pub fn is_overridden(&self) -> bool {
        self.variables.contains_key(OVERRIDE)
    }

    /// The environment in which another mcpctl finds the same folders.
    pub fn environment(&self) -> impl Iterator<Item = (&str, OsString)> {
        let variables = self.variables.iter().map(|(name, folder)| (name.as_str(), folder));
        variables.chain([("HOME", &self.home)]).map(|(name, folder)| (name, folder.into()))
    }

    /// The folders that hold mcpctl's own files.
    pub fn own(&self) -> Vec<PathBuf> {
        let mut own =
            vec![self.config.clone(), self.data.clone(), self.state.clone(), self.runtime.clone()];
        if !self.is_overridden() {
            own.extend(memo(&self.home, None).parent().map(Path::to_owned));
        }
        own
    }

    /// What no wider grant includes, as named and not yet resolved.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let mut hidden = self.own();
        // These are mcpctl's too whenever the variables are otherwise.
        let usual = [".config/mcpctl", ".local/share/mcpctl", ".local/state/mcpctl"];
        hidden.extend(usual.iter().chain(CREDENTIALS).flat_map(|path| self.places(path)));
        hidden.extend(self.variables.get(RUNTIME).cloned());
        hidden.extend(
            [
                "/run/user",
                "/tmp/.X11-unix",
                "/etc/shadow",
                "/etc/gshadow",
                "/etc/ssh",
                "/etc/ssl/private",
            ]
            .map(PathBuf::from),
        );
        hidden.sort();
        hidden.dedup();
        hidden
    }

    /// A path in the home, and where an XDG variable has moved it.
    pub(crate) fn places(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        let bases = [(CONFIG, ".config"), (DATA, ".local/share"), (STATE, ".local/state")];
        let moved = bases.iter().find_map(|(name, default)| {
            Some(self.variables.get(*name)?.join(Path::new(path).strip_prefix(default).ok()?))
        });
        [self.home.join(path)].into_iter().chain(moved)
    }

    pub fn servers(&self) -> PathBuf {
        self.config.join("servers")
    }

    pub fn locks(&self) -> PathBuf {
        self.data.join("locks")
    }

    pub fn server_file(&self, name: &ServerName) -> PathBuf {
        self.servers().join(format!("{name}.toml"))
    }

    pub fn lock_file(&self, name: &ServerName) -> PathBuf {
        self.locks().join(format!("{name}.json"))
    }

    pub(crate) fn homes(&self, name: &ServerName) -> PathBuf {
        self.data.join("homes").join(name.as_str())
    }

    /// Another server that later takes the name gets another folder, and so does each project.
    pub fn private_home(
        &self,
        name: &ServerName,
        launch: &Launch,
        project: Option<&Path>,
    ) -> PathBuf {
        let of_project = project
            .map(|path| format!("-{}", Digest::of(path.as_os_str().as_encoded_bytes()).short()));
        paths::resolve(&self.homes(name))
            .real
            .join(Digest::of(&launch.identity).short() + &of_project.unwrap_or_default())
    }

    /// A new name for a sandbox's temporary folder, where it can have no /tmp of its own.
    pub fn new_temporary(&self) -> PathBuf {
        paths::resolve(&self.state).real.join("tmp").join(&crate::random_id()[..8])
    }

    /// Whether `purge` would find anything.
    pub fn has_data(&self, name: &ServerName) -> bool {
        self.homes(name).exists()
            || self.secrets_file(name).exists()
            || self.login_file(name).exists()
    }

    pub fn create_private_home(&self, path: &Path) -> io::Result<()> {
        file::create_folder(path)
    }
}

fn memo(home: &Path, root: Option<&PathBuf>) -> PathBuf {
    root.map_or(home.join(".local/state/mcpctl"), |root| root.join("state")).join("folders.json")
}

fn runtime_folder(variable: Option<&PathBuf>, state: &Path) -> io::Result<PathBuf> {
    // The home may be shared between machines, and each has its own daemon.
    let fallback =
        state.join(format!("run-{}", Digest::of(gethostname()?.as_encoded_bytes()).short()));
    // A daemon that started before the login made a runtime folder stays the one daemon.
    if crate::socket::daemon_runs_in(&fallback) {
        return Ok(fallback);
    }
    let usual = PathBuf::from(format!("/run/user/{}", getuid()));
    let is_ours =
        |base: &&PathBuf| base.metadata().is_ok_and(|found| found.uid() == getuid().as_raw());
    Ok(variable
        .into_iter()
        .chain([&usual])
        .find(is_ours)
        .map_or(fallback, |base| base.join("mcpctl")))
}

/// npm's machine-wide settings may hold a token, and lie inside Node's own installation.
pub fn registry_settings(runtimes: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let prefixes =
        runtimes.iter().map(PathBuf::as_path).chain(["/usr", "/usr/local"].map(Path::new));
    prefixes.map(|prefix| prefix.join("etc/npmrc")).filter(|path| path.is_file())
}

#[cfg(test)]
impl Folders {
    pub(crate) fn under(home: &Path) -> Self {
        let [config, data, state, runtime] =
            ["config", "data", "state", "run"].map(|name| home.join(name));
        Self { home: home.into(), config, data, state, runtime, variables: BTreeMap::new() }
    }
}
