//! Tells the refusals that a user would care about from the look-ups that every runtime makes.

use std::path::{Path, PathBuf};

use mcpctl_egress::Refused;
use mcpctl_sandbox::{Kind, Plan, is_system};
use mcpctl_store::{Folders, Refusal, paths};
use mcpctl_trust::{Destination, Host};

use super::Mask;

/// The machine's own state, where runtimes look for optional settings and services.
const MACHINE: &[&str] = &[
    "/proc",
    "/sys",
    "/dev",
    "/etc",
    "/run/systemd",
    "/run/nscd",
    "/run/udev",
    "/var/lib/sss",
    "/var/lib/dbus",
    "/var/cache",
    "/var/db",
    "/.dockerenv",
    "/run/.containerenv",
];
/// Searched for in every folder above the code or the working folder.
const SEARCHED_UPWARD: &[&str] = &[
    "package.json",
    "node_modules",
    "tsconfig.json",
    "pyproject.toml",
    "pyvenv.cfg",
    ".git",
    "HEAD",
    ".env",
    ".npmrc",
    ".editorconfig",
];

pub struct Sieve {
    /// What the sandbox holds, apart from the system.
    held: Vec<PathBuf>,
    pub credentials: Vec<PathBuf>,
    own: Vec<PathBuf>,
    home: PathBuf,
    mask: Mask,
}

impl Sieve {
    pub fn new(folders: &Folders, plan: &Plan, mask: Mask) -> Self {
        let held = plan
            .entries
            .iter()
            .filter(|entry| !matches!(entry.kind, Kind::Hide | Kind::Freeze | Kind::Anchor));
        let own: Vec<PathBuf> =
            folders.own().iter().map(|path| paths::resolve(path).real).collect();
        let credentials =
            folders.hidden_resolved().into_iter().filter(|path| !own.contains(path)).collect();
        Self {
            held: held.map(|entry| entry.path.clone()).collect(),
            credentials,
            own,
            home: folders.home.clone(),
            mask,
        }
    }

    pub fn path(&self, path: &Path, write: bool) -> Option<Refusal> {
        let leads_in = |folder: &Path| self.held.iter().any(|held| held.starts_with(folder));
        let is_searched = path.ancestors().any(|part| {
            part.file_name().is_some_and(|name| SEARCHED_UPWARD.iter().any(|known| name == *known))
                && part.parent().is_some_and(leads_in)
        });
        let is_cache = path.iter().any(|part| part == "__pycache__");
        if (leads_in(path) && !self.held.iter().any(|held| held == path)) || is_cache {
            return None;
        }
        let real = paths::resolve(path).real;
        let is_credential = self.credentials.iter().any(|hidden| real.starts_with(hidden));
        // It would have failed without the sandbox too.
        let is_moot = !(real.exists() || (write && real.parent().is_some_and(Path::exists)));
        let is_own_lookup =
            self.own.iter().any(|own| real.starts_with(own)) && !real.exists() && !write;
        // Each copy of OpenSSL looks for this under the prefix that it was built with.
        let is_optional = is_searched || path.ends_with("openssl.cnf");
        let is_routine = (is_optional && !write)
            || is_moot
            || is_own_lookup
            || self.is_machine(&real)
            || self.is_machine(path)
            || (is_system(&real) && !write);
        let real = self.masked(&real);
        (is_credential || !is_routine).then_some(if write {
            Refusal::Write(real)
        } else {
            Refusal::Read(real)
        })
    }

    pub fn socket(&self, path: &Path) -> Option<Refusal> {
        let real = paths::resolve(path).real;
        (real.exists() && !self.is_machine(&real)).then(|| Refusal::Socket(self.masked(&real)))
    }

    pub fn network(&self, refused: Refused) -> Option<Refusal> {
        let destination = |host: &str, port| {
            let host = host.parse().map_or_else(
                |_| {
                    self.mask
                        .text(host)
                        .replace(['[', ']'], "")
                        .parse()
                        .ok()
                        .map(|named: Destination| named.host)
                },
                |address| Some(Host::Address(address)),
            );
            // Only a plain host is ever proposed, whatever the server called it.
            Some(Destination {
                host: host.filter(|host| !matches!(host, Host::Public | Host::Below(_)))?,
                port: Some(port),
            })
        };
        Some(match refused {
            Refused::Lookup(name) => Refusal::Lookup(destination(&name, 443)?),
            Refused::Connect { host, port } => Refusal::Connect(destination(&host, port)?),
            Refused::Private { name, address, port } => Refusal::Private {
                name: self.mask.text(&name),
                address: destination(&address.to_string(), port)?,
            },
        })
    }

    /// A service's user may have its home there.
    fn is_machine(&self, path: &Path) -> bool {
        let holds = |folder: &&str| {
            path.starts_with(folder)
                && !(self.home.starts_with(folder) && path.starts_with(&self.home))
        };
        // Programs pass through /var on their way to /var/tmp.
        MACHINE.iter().any(holds) || path == Path::new("/var")
    }

    fn masked(&self, path: &Path) -> PathBuf {
        self.mask.text(&path.to_string_lossy()).into()
    }
}
