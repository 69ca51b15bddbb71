//! Mounts made by descriptor, so that no link can redirect one between check and use.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use nix::sys::statvfs::{FsFlags, statvfs};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use crate::sys;

pub(crate) const WRITABLE: u64 = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
pub(crate) const READ_ONLY: u64 = WRITABLE | MOUNT_ATTR_RDONLY;
/// Devices still take writes there, but root's servers cannot change their mode.
pub(crate) const DEVICE: u64 = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY;

/// Follows no link. If the path itself is one, the link is what is opened.
pub(crate) fn open(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Opens what was granted, which was no link then.
pub(crate) fn open_source(path: &Path) -> io::Result<OwnedFd> {
    match open(path) {
        Ok(opened) if file_type(&opened)? != FileType::Symlink => Ok(opened),
        Err(error) if error.raw_os_error() != Some(libc::ELOOP) => Err(error),
        _ => Err(io::Error::other("it has become a link since it was granted")),
    }
}

pub(crate) fn file_type(fd: impl AsFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fstat(fd)?.st_mode))
}

/// A detached copy of `source` and of the mounts below it.
pub(crate) fn copy(source: impl AsFd, flags: u64) -> io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(source, "", how)?;
    sys::restrict_mount(&tree, flags, true)?;
    Ok(tree)
}

pub(crate) fn tmpfs(mode: &str, size: Option<u64>) -> io::Result<OwnedFd> {
    let size = size.map_or("50%".to_owned(), |size| size.to_string());
    create("tmpfs", &[("mode", mode), ("size", &size)], MountAttrFlags::empty())
}

/// Read-only, because root needs no capability to write kernel settings there.
pub(crate) fn proc() -> io::Result<OwnedFd> {
    let mut flags = MountAttrFlags::MOUNT_ATTR_RDONLY | MountAttrFlags::MOUNT_ATTR_NOEXEC;
    // The kernel refuses one that keeps access times otherwise than the machine's does.
    let machines = statvfs("/proc")?.flags();
    flags.set(MountAttrFlags::MOUNT_ATTR_NODIRATIME, machines.contains(FsFlags::ST_NODIRATIME));
    if machines.contains(FsFlags::ST_NOATIME) {
        flags |= MountAttrFlags::MOUNT_ATTR_NOATIME;
    } else if !machines.contains(FsFlags::ST_RELATIME) {
        flags |= MountAttrFlags::MOUNT_ATTR_STRICTATIME;
    }
    create("proc", &[("hidepid", "ptraceable")], flags)
}

fn create(kind: &str, options: &[(&str, &str)], flags: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options.iter().try_for_each(|(key, value)| fsconfig_set_string(&context, *key, *value))?;
    fsconfig_create(&context)?;
    let flags = flags | MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

pub(crate) fn attach(mount: impl AsFd, target: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(mount, "", target, "", flags)?)
}
