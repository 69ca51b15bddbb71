//! What the daemon tells the service manager that started it.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// One of the assignments in sd_notify(3). The manager's socket may be abstract, which the crate of
/// that name does not know.
pub fn tell(assignment: &str) {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let address = match socket.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&socket),
    };
    let line = format!("{assignment}\n");
    if let Err(error) =
        address.and_then(|to| UnixDatagram::unbound()?.send_to_addr(line.as_bytes(), &to))
    {
        tracing::warn!("cannot reach the service manager: {error}");
    }
}
