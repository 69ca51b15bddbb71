use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Destination, is_default};

/// In a grant, an argument or a variable: the folder in which the host started.
pub const PROJECT: &str = "${project}";

/// What a server may reach, and how it is run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub net: BTreeSet<Destination>,
    #[serde(skip_serializing_if = "is_default")]
    pub sockets: BTreeSet<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub listen: BTreeSet<u16>,
    /// The stored secrets that it gets as variables.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: BTreeSet<String>,
    /// Without namespaces, run it even so: the hooks in its write grants cannot be guarded.
    #[serde(skip_serializing_if = "is_default")]
    pub expose_hooks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sampling: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub require_signature: bool,
    /// Left out, it follows from the server's era.
    #[serde(skip_serializing_if = "is_default")]
    pub share: Option<Share>,
    #[serde(skip_serializing_if = "is_default")]
    pub start: Start,
    #[serde(skip_serializing_if = "is_default", with = "humantime_serde")]
    pub idle_stop: Option<Duration>,
    #[serde(skip_serializing_if = "is_default", with = "humantime_serde")]
    pub start_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default", with = "humantime_serde")]
    pub hang_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default", serialize_with = "exact_size")]
    pub memory: Option<ByteSize>,
    #[serde(skip_serializing_if = "is_default")]
    pub processes: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub open_files: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Share {
    Host,
    All,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    #[default]
    Lazy,
    Eager,
}

/// The library rounds to one decimal, and a lock that did would never again equal its file.
fn exact_size<S: Serializer>(size: &Option<ByteSize>, serializer: S) -> Result<S::Ok, S::Error> {
    let text = |size: ByteSize| match size.to_string() {
        rounded if rounded.parse() == Ok(size) => rounded,
        _ => size.as_u64().to_string(),
    };
    size.map(text).serialize(serializer)
}

/// Far beyond any use, and safe to add to the present time.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

impl Policy {
    pub fn start_timeout(&self) -> Duration {
        self.start_timeout.unwrap_or(Duration::from_secs(60)).min(LONGEST)
    }

    pub fn hang_timeout(&self) -> Duration {
        self.hang_timeout.unwrap_or(Duration::from_secs(600)).min(LONGEST)
    }

    pub fn idle_stop(&self) -> Option<Duration> {
        self.idle_stop.map(|time| time.min(LONGEST))
    }

    pub fn memory(&self) -> ByteSize {
        self.memory.unwrap_or(ByteSize::gib(8))
    }

    /// Threads count too.
    pub fn processes(&self) -> u64 {
        self.processes.unwrap_or(2048)
    }

    pub fn open_files(&self) -> u64 {
        self.open_files.unwrap_or(16384)
    }

    /// A path named under both `read` and `write` is read-only.
    pub fn grants(&self) -> impl Iterator<Item = (&Path, Access)> {
        let read = self.read.iter().map(|path| (path.as_path(), Access::Read));
        read.chain(self.write.difference(&self.read).map(|path| (path.as_path(), Access::Write)))
    }

    /// Takes in all that flags can set in `other`: its grants, sharing and need for a signature.
    pub fn add(&mut self, other: &Policy) {
        self.read.extend(other.read.iter().cloned());
        self.write.extend(other.write.iter().cloned());
        self.write.retain(|path| !self.read.contains(path));
        self.net.extend(other.net.iter().cloned());
        self.sockets.extend(other.sockets.iter().cloned());
        self.listen.extend(&other.listen);
        self.secrets.extend(other.secrets.iter().cloned());
        self.env.extend(other.env.clone());
        self.sampling |= other.sampling;
        self.expose_hooks |= other.expose_hooks;
        self.require_signature |= other.require_signature;
        self.share = other.share.or(self.share);
    }

    /// As `add`, but a path that could only be read can then be written.
    pub fn widen(&mut self, other: &Policy) {
        let mut other = other.clone();
        other.read.retain(|path| !other.write.contains(path));
        self.read.retain(|path| !other.write.contains(path));
        self.env.retain(|key, _| !other.secrets.contains(key));
        self.add(&other);
    }

    /// Drops the grants of `other`. Returns one that was not there, as its flag.
    pub fn remove(&mut self, other: &Policy) -> Option<String> {
        fn take<T: Ord>(
            own: &mut BTreeSet<T>,
            taken: &BTreeSet<T>,
            flag: impl Fn(&T) -> String,
        ) -> Option<String> {
            taken.iter().filter(|grant| !own.remove(grant)).map(flag).reduce(|first, _| first)
        }
        let lacking = [
            take(&mut self.read, &other.read, |path| format!("--read {}", path.display())),
            take(&mut self.write, &other.write, |path| format!("--write {}", path.display())),
            take(&mut self.sockets, &other.sockets, |path| format!("--socket {}", path.display())),
            take(&mut self.net, &other.net, |destination| format!("--net {destination}")),
            take(&mut self.listen, &other.listen, |port| format!("--listen {port}")),
            take(&mut self.secrets, &other.secrets, |key| format!("--secret {key}")),
            other
                .env
                .keys()
                .filter(|key| self.env.remove(*key).is_none())
                .map(|key| format!("--env {key}"))
                .reduce(|first, _| first),
            (other.sampling && !std::mem::take(&mut self.sampling)).then(|| "--sampling".into()),
            (other.expose_hooks && !std::mem::take(&mut self.expose_hooks))
                .then(|| "--expose-hooks".into()),
        ];
        lacking.into_iter().flatten().next()
    }

    /// The innermost grant decides.
    pub fn access(&self, path: &Path) -> Option<Access> {
        let around = self.grants().filter(|(grant, _)| path.starts_with(grant));
        around.max_by_key(|(grant, _)| grant.as_os_str().len()).map(|(_, access)| access)
    }

    /// Without a project, the grants of `${project}` are left out.
    pub(crate) fn in_project(&self, project: Option<&Path>) -> Policy {
        let place = |path: &PathBuf| match path.strip_prefix(PROJECT) {
            Ok(rest) => Some(project?.join(rest).components().collect()),
            Err(_) => Some(path.clone()),
        };
        let all = |paths: &BTreeSet<PathBuf>| paths.iter().filter_map(place).collect();
        Policy { read: all(&self.read), write: all(&self.write), ..self.clone() }
    }

    /// Whether this gives nothing that `approved` does not. A wider grant leaves out the `hidden`
    /// paths, so naming one of them is a gain.
    pub fn is_within(&self, approved: &Policy, hidden: &[PathBuf]) -> bool {
        // Dropping a variable is no narrowing: it may be the one that says "read-only".
        let rest = |policy: &Policy| Policy {
            read: BTreeSet::new(),
            write: BTreeSet::new(),
            net: BTreeSet::new(),
            sockets: BTreeSet::new(),
            listen: BTreeSet::new(),
            secrets: BTreeSet::new(),
            sampling: false,
            expose_hooks: false,
            ..policy.clone()
        };
        self.gains_no_path(approved, hidden)
            && self.gains_in_no_project(approved, hidden)
            && self
                .net
                .iter()
                .all(|wanted| approved.net.iter().any(|granted| granted.covers(wanted)))
            && self.sockets.is_subset(&approved.sockets)
            && self.listen.is_subset(&approved.listen)
            && self.secrets.is_subset(&approved.secrets)
            && self.sampling <= approved.sampling
            && self.expose_hooks <= approved.expose_hooks
            && rest(self) == rest(approved)
    }

    fn gains_no_path(&self, approved: &Policy, hidden: &[PathBuf]) -> bool {
        let reach = |policy: &Policy, path: &Path| {
            let mut covers = hidden.iter().filter(|cover| path.starts_with(cover));
            let opened = |cover: &PathBuf| {
                policy
                    .grants()
                    .any(|(grant, _)| grant.starts_with(cover) && path.starts_with(grant))
            };
            policy.access(path).filter(|_| covers.all(opened))
        };
        let mut boundaries = self.grants().chain(approved.grants());
        boundaries.all(|(path, _)| reach(self, path) <= reach(approved, path))
    }

    /// A project may lie around, at or inside another grant, and make a part of it read-only.
    fn gains_in_no_project(&self, approved: &Policy, hidden: &[PathBuf]) -> bool {
        let (placed, fixed): (Vec<&Path>, Vec<&Path>) = self
            .grants()
            .chain(approved.grants())
            .map(|(path, _)| path)
            .partition(|path| path.starts_with(PROJECT));
        let around = fixed
            .iter()
            .copied()
            .chain(hidden.iter().map(PathBuf::as_path))
            .flat_map(Path::ancestors)
            .map(Path::to_owned);
        let inside = fixed.iter().map(|path| path.join(PROJECT));
        let is_project = |path: &PathBuf| {
            path.parent().is_some() && !hidden.iter().any(|cover| path.starts_with(cover))
        };
        placed.is_empty()
            || BTreeSet::from_iter(around.chain(inside)).into_iter().filter(is_project).all(
                |project| {
                    self.in_project(Some(&project))
                        .gains_no_path(&approved.in_project(Some(&project)), hidden)
                },
            )
    }
}

#[cfg(test)]
mod tests;
