use std::path::PathBuf;
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// A cgroup to join, whose own limits its maker has set.
    pub cgroup: Option<PathBuf>,
    /// Bytes of writable private memory, for each process.
    pub data: Option<u64>,
    /// Bytes, for each folder in memory.
    pub scratch: Option<u64>,
    /// The kernel counts these within the user namespace, and not for root.
    pub processes: Option<u64>,
    pub open_files: Option<u64>,
}

impl Limits {
    pub(crate) fn join_cgroup(&self) -> io::Result<()> {
        self.cgroup.as_ref().map_or(Ok(()), |cgroup| fs::write(cgroup.join("cgroup.procs"), "0"))
    }

    pub(crate) fn apply(&self) -> nix::Result<()> {
        let limits = [
            (Resource::RLIMIT_DATA, self.data),
            (Resource::RLIMIT_NPROC, self.processes),
            (Resource::RLIMIT_NOFILE, self.open_files),
            // A dump would hold the server's secrets. Unlike 0, 1 also stops one that is piped to a handler.
            (Resource::RLIMIT_CORE, Some(1)),
        ];
        for (resource, limit) in
            limits.into_iter().filter_map(|(resource, limit)| Some((resource, limit?)))
        {
            let limit = limit.min(getrlimit(resource)?.1);
            setrlimit(resource, limit, limit)?;
        }
        Ok(())
    }
}
