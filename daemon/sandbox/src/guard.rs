//! Mounts that take a path out of a wider grant.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::getuid;
use rustix::fs::FileType;

use crate::mount;
use crate::plan::{Entry, Kind};

/// An empty file that nobody may open, mounted over hidden files.
pub(crate) const BLANK_FILE: &str = "/.hidden";

/// Guards the path if it exists. A hidden folder's cover is returned, still writable.
pub(crate) fn apply(entry: &Entry) -> io::Result<Option<OwnedFd>> {
    let Some(target) = open_if_present(&entry.path)? else { return Ok(None) };
    let hides_folder =
        entry.kind == Kind::Hide && mount::file_type(&target)? == FileType::Directory;
    let cover = match entry.kind {
        _ if hides_folder => mount::tmpfs("755", None)?,
        Kind::Hide => mount::copy(mount::open(Path::new(BLANK_FILE))?, mount::READ_ONLY)?,
        Kind::Freeze => mount::copy(&target, mount::READ_ONLY)?,
        _ => mount::copy(&target, mount::WRITABLE)?,
    };
    mount::attach(&cover, target)?;
    Ok(hides_folder.then_some(cover))
}

pub(crate) fn open_if_present(path: &Path) -> io::Result<Option<OwnedFd>> {
    use libc::{EACCES, ELOOP, ENOENT, ENOTDIR};
    match mount::open(path).map_err(|error| (error.raw_os_error(), error)) {
        Ok(opened) => Ok(Some(opened)),
        Err((Some(ENOENT | ENOTDIR | ELOOP), _)) => Ok(None),
        Err((Some(EACCES), _)) if !is_shut_by_own_folder(path) => Ok(None),
        Err((_, error)) => Err(error),
    }
}

/// For a path that cannot be reached. The program could change the mode of such a folder, and
/// find what lies below it unguarded.
pub(crate) fn is_shut_by_own_folder(path: &Path) -> bool {
    let nearest = path.ancestors().find_map(|folder| folder.symlink_metadata().ok());
    nearest
        .is_some_and(|folder| folder.uid() == getuid().as_raw() && folder.mode() & 0o500 != 0o500)
}
