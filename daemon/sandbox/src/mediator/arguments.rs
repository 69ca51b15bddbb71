//! The addresses and paths that a program passes to its calls. It chooses every byte of them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::net::SocketAddrAny;
use rustix::net::addr::SocketAddrStorage;

/// None if the bytes are too few or too many to be one.
pub(super) fn socket_address(bytes: &[u8]) -> Option<SocketAddrAny> {
    let family = libc::sa_family_t::from_ne_bytes(*bytes.first_chunk()?);
    let fits = match family.into() {
        libc::AF_INET => size_of::<libc::sockaddr_in>()..=size_of::<SocketAddrStorage>(),
        libc::AF_INET6 => size_of::<libc::sockaddr_in6>()..=size_of::<SocketAddrStorage>(),
        libc::AF_UNIX => 0..=size_of::<libc::sockaddr_un>(),
        _ => 0..=size_of::<SocketAddrStorage>(),
    };
    // SAFETY: that many bytes are there, and their number suits the family. They are copied bytewise.
    fits.contains(&bytes.len())
        .then(|| unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), bytes.len() as u32) })
}

/// As the kernel reads it: up to the first zero, whatever follows.
pub(super) fn unix_path(address: &[u8]) -> Option<PathBuf> {
    let path = address
        .strip_prefix(&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes())?
        .split(|byte| *byte == 0)
        .next()?;
    (!path.is_empty()).then(|| OsStr::from_bytes(path).into())
}

/// Without `.` and `..`, as if no part were a link.
pub(super) fn flattened(path: &Path) -> PathBuf {
    let mut flat = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            flat.pop();
        } else {
            flat.push(part);
        }
    }
    flat
}
