//! Paths as users write them, turned into paths that can be mounted.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};

use mcpctl_sandbox::is_system;
use mcpctl_trust::{Access, Link, PROJECT};

use crate::{Error, Folders, Result};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

#[derive(Debug, Default)]
pub struct Resolved {
    pub real: PathBuf,
    pub links: Vec<Link>,
}

/// Follows every link in an absolute path, which need not exist.
pub fn resolve(path: &Path) -> Resolved {
    fn walk(path: &Path, so_far: &mut Resolved) {
        for component in path.components() {
            if component == Component::ParentDir {
                so_far.real.pop();
            } else if component != Component::CurDir {
                so_far.real.push(component);
                if so_far.links.len() < MAX_LINKS
                    && let Ok(target) = so_far.real.read_link()
                {
                    so_far.links.push(Link { path: so_far.real.clone(), target: target.clone() });
                    so_far.real.pop();
                    walk(&target, so_far);
                }
            }
        }
    }
    let mut resolved = Resolved::default();
    walk(path, &mut resolved);
    resolved
}

/// Expands a leading `~`, which a shell leaves alone in quotes, after `=` and in files.
pub fn expand(path: &Path, home: &Path) -> PathBuf {
    path.strip_prefix("~")
        .map_or_else(|_| path.to_owned(), |rest| home.join(rest))
        .components()
        .collect()
}

pub fn absolute(path: &Path, home: &Path) -> io::Result<PathBuf> {
    std::path::absolute(expand(path, home))
}

/// None if a path that starts with `${project}` climbs out again.
pub(crate) fn in_project(path: &Path) -> Option<PathBuf> {
    path.components().all(|part| part != Component::ParentDir).then(|| path.components().collect())
}

impl Folders {
    /// The canonical form of a path that may be granted.
    pub fn grantable(&self, path: &Path, access: Access) -> Result<PathBuf> {
        let refuse = |why: &str| Error::Grant { path: path.into(), why: why.to_owned() };
        if path.starts_with(PROJECT) {
            return in_project(path).ok_or_else(|| refuse("it leads out of the project"));
        }
        let real = absolute(path, &self.home).and_then(|path| path.canonicalize());
        let real = real.map_err(|error| refuse(&error.to_string()))?;
        if real.to_str().is_none() {
            return Err(refuse("its name is not UTF-8"));
        }
        if real.parent().is_none() {
            return Err(refuse("it holds everything; grant the folders that the server needs"));
        }
        if ["/proc", "/sys", "/dev"].iter().any(|kernel| real.starts_with(kernel)) {
            return Err(refuse("it leads to the kernel and to other processes"));
        }
        if self.own().iter().any(|own| real.starts_with(resolve(own).real)) {
            return Err(refuse("it is among mcpctl's own files"));
        }
        if access == Access::Write
            && (is_system(&real) || real.starts_with("/etc") || real == Path::new("/nix"))
        {
            return Err(refuse("the system's programs and settings are read-only for servers"));
        }
        if real == Path::new("/etc") {
            return Err(refuse(
                "it would cover the sandbox's own users and name lookups; grant what the server needs of it",
            ));
        }
        if !real.is_dir() && !real.is_file() {
            return Err(refuse(
                "it is neither a file nor a folder; a socket is granted with `--socket`",
            ));
        }
        Ok(real)
    }

    /// The canonical form of a socket that may be granted.
    pub fn grantable_socket(&self, path: &Path) -> Result<PathBuf> {
        let refuse = |why: &str| Error::Grant { path: path.into(), why: why.to_owned() };
        let real = absolute(path, &self.home)
            .and_then(|path| path.canonicalize())
            .map_err(|error| refuse(&error.to_string()))?;
        if !real.metadata()?.file_type().is_socket() || real.to_str().is_none() {
            return Err(refuse("it is not a socket"));
        }
        if self.is_way_out(&real) {
            return Err(refuse("whoever can use that socket can leave the sandbox"));
        }
        Ok(real)
    }

    /// Whether this is a socket of mcpctl, or of a service that starts programs for its clients.
    pub fn is_way_out(&self, socket: &Path) -> bool {
        const STARTERS: &[&str] = &[
            "bus",
            "system_bus_socket",
            "systemd",
            "docker.sock",
            "podman.sock",
            "containerd.sock",
            ".X11-unix",
        ];
        socket.iter().any(|part| STARTERS.iter().any(|name| part == *name))
            || self.own().iter().any(|own| socket.starts_with(resolve(own).real))
    }

    /// The canonical form of a folder that may stand for `${project}`.
    pub fn project(&self, folder: &Path) -> Result<PathBuf> {
        let real = resolve(&absolute(folder, &self.home)?).real;
        let is_dot_folder = real
            .strip_prefix(&self.home)
            .is_ok_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."));
        let is_hidden = self.hidden_resolved().iter().any(|hidden| real.starts_with(hidden));
        if self.home.starts_with(&real) || is_dot_folder || is_hidden {
            let why = "a project is not the home folder, one above it, or a hidden folder in it"
                .to_owned();
            return Err(Error::Grant { path: real, why });
        }
        self.grantable(&real, Access::Write)
    }

    /// Whether it is too wide to be one program's own: it holds credentials or mcpctl's files.
    pub fn holds_hidden(&self, folder: &Path) -> bool {
        self.home.starts_with(folder)
            || self.hidden_resolved().iter().any(|path| path.starts_with(folder))
    }

    pub fn hidden_resolved(&self) -> Vec<PathBuf> {
        self.hidden().iter().map(|path| resolve(path).real).collect()
    }
}
