//! The sandbox's own network. Of all namespaces it takes the longest to make, so the keeper makes it
//! while init builds the file tree.

use std::net::UdpSocket;
use std::os::fd::{AsFd, OwnedFd};

use nix::sched::{CloneFlags, setns, unshare};
use rustix::net::{RecvFlags, SendFlags};

use crate::error::{Result, Step};
use crate::{NAMESERVER, channel, sys};

/// The keeper's half.
pub(crate) fn make(to_init: &OwnedFd) -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNET).step("create its network namespace")?;
    sys::raise_loopback().step("raise its own loopback interface")?;
    let nameserver = UdpSocket::bind(NAMESERVER).step("open its name server")?;
    // If init has ended, it has said why.
    let _ = channel::send(to_init, b"N", &[nameserver.as_fd()], SendFlags::empty());
    Ok(())
}

/// Init's half. Returns the socket of the name server.
pub(crate) fn join(from_keeper: OwnedFd) -> Result<OwnedFd> {
    let step = "enter its own network";
    let (_, mut sent) = channel::receive(from_keeper, &mut [0], RecvFlags::empty()).step(step)?;
    let nameserver = sent.pop().ok_or("none was made").step(step)?;
    let network = sys::network_of(&nameserver).step(step)?;
    setns(network, CloneFlags::CLONE_NEWNET).step(step)?;
    Ok(nameserver)
}
