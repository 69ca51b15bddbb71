//! Notes the paths that the program is about to be refused. Mounts and Landlock do the refusing.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use libc::*;
use rustix::fs::{MemfdFlags, memfd_create};

use super::Mediator;
use super::arguments::flattened;
use crate::Event;
use crate::notify::{Call, Verdict};
use crate::plan::Kind;

/// What a call does to the paths that it names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Look,
    /// As `Look`, and noted only if this argument holds no flag. Programs that walk trees make very
    /// many that follow no link, or that name a descriptor.
    Stat(u8),
    /// This argument holds the flags of `open`.
    Open(usize),
    Create,
    /// As `Create`. Programs try it on folders that are there already.
    MakeFolder,
    Change,
}

/// A path's argument, after that of the folder which it is relative to, if there is one.
type Place = (Option<usize>, usize);

const FIRST: &[Place] = &[(None, 0)];
const FIRST_AT: &[Place] = &[(Some(0), 1)];
const BOTH_AT: &[Place] = &[(Some(0), 1), (Some(2), 3)];

pub(crate) const CALLS: &[(c_long, Use, &[Place])] = &[
    (SYS_openat, Use::Open(2), FIRST_AT),
    (SYS_newfstatat, Use::Stat(3), FIRST_AT),
    (SYS_statx, Use::Stat(2), FIRST_AT),
    (SYS_faccessat, Use::Look, FIRST_AT),
    (SYS_faccessat2, Use::Look, FIRST_AT),
    (SYS_chdir, Use::Look, FIRST),
    (SYS_execve, Use::Look, FIRST),
    (SYS_mkdirat, Use::MakeFolder, FIRST_AT),
    (SYS_mknodat, Use::Create, FIRST_AT),
    (SYS_symlinkat, Use::Create, &[(Some(1), 2)]),
    (SYS_linkat, Use::Create, &[(Some(2), 3)]),
    (SYS_renameat2, Use::Create, BOTH_AT),
    (SYS_renameat, Use::Create, BOTH_AT),
    (SYS_unlinkat, Use::Change, FIRST_AT),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, Use::Open(1), FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_stat, Use::Look, FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_access, Use::Look, FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_creat, Use::Create, FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_mkdir, Use::MakeFolder, FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_mknod, Use::Create, FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_symlink, Use::Create, &[(None, 1)]),
    #[cfg(target_arch = "x86_64")]
    (SYS_link, Use::Create, &[(None, 1)]),
    #[cfg(target_arch = "x86_64")]
    (SYS_rename, Use::Create, &[(None, 0), (None, 1)]),
    #[cfg(target_arch = "x86_64")]
    (SYS_unlink, Use::Change, FIRST),
    #[cfg(target_arch = "x86_64")]
    (SYS_rmdir, Use::Change, FIRST),
];

fn lookup(call: &Call) -> Option<(Use, &'static [Place])> {
    CALLS
        .iter()
        .find(|(number, ..)| *number == call.number)
        .map(|(_, usage, places)| (*usage, *places))
}

/// Told from the registers alone, which the program cannot change while the call waits.
pub(crate) fn may_create(call: &Call) -> bool {
    match lookup(call) {
        Some((Use::Open(flags), _)) => call.int(flags) & O_CREAT != 0,
        Some((usage, _)) => matches!(usage, Use::Create | Use::MakeFolder),
        None => false,
    }
}

impl Mediator {
    pub(super) fn note_paths(&self, call: &Call) -> Verdict {
        let Some((usage, places)) = lookup(call) else { return Verdict::Continue };
        let write = match usage {
            Use::Open(flags) => call.int(flags) & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC) != 0,
            _ => matches!(usage, Use::Create | Use::MakeFolder | Use::Change),
        };
        for (folder, index) in places {
            let unusual = call
                .path(*index)
                .ok()
                .filter(|path| write || !self.layout.is_plainly_readable(path));
            let Some(path) = unusual.and_then(|path| absolute(call, *folder, path, write)) else {
                continue;
            };
            match self.layout.kind_at(&path) {
                Some(Kind::Read | Kind::Freeze) | None
                    if usage == Use::MakeFolder && path.symlink_metadata().is_ok() => {}
                // With no mounts, this is how the program gets the sandbox's own settings.
                Some(Kind::Text(text))
                    if !self.has_namespaces && !write && matches!(usage, Use::Open(_)) =>
                {
                    return memory_file(text).map_or(Verdict::Continue, Verdict::Open);
                }
                Some(Kind::Read | Kind::Freeze) if write => {
                    self.owner.note(&Event::Path { path, write })
                }
                // A path in the sandbox's own /tmp may have been meant for the machine's.
                Some(Kind::Scratch) if !write && !path.exists() => {
                    self.owner.note(&Event::Path { path, write })
                }
                // Programs such as git do without a setting that is missing, but not one that is closed.
                None if !self.has_namespaces && !write && self.is_closed_setting(&path) => {
                    return Verdict::Done(Err(io::Error::from_raw_os_error(ENOENT)));
                }
                None | Some(Kind::Hide) => self.owner.note(&Event::Path { path, write }),
                Some(_) => {}
            }
        }
        Verdict::Continue
    }

    fn is_closed_setting(&self, path: &Path) -> bool {
        let is_closed = |real: PathBuf| real.is_file() && self.layout.kind_at(&real).is_none();
        path.starts_with("/etc") && path.canonicalize().is_ok_and(is_closed)
    }
}

/// None for a path that reads no further than a folder that the program already has.
fn absolute(call: &Call, folder: Option<usize>, path: PathBuf, write: bool) -> Option<PathBuf> {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    if path.is_absolute() {
        return Some(if climbs { flattened(&path) } else { path });
    }
    let base = call.folder_link(folder.map_or(AT_FDCWD, |folder| call.int(folder)));
    (write || climbs).then(|| Some(flattened(&base.read_link().ok()?.join(path))))?
}

fn memory_file(text: &str) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("settings", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}
