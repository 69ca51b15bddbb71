//! The process above all others of a sandbox, which is the last to end.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{fs, io};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use crate::channel;

pub struct Eldest {
    pub id: u32,
    /// Becomes readable once no process is left in the sandbox.
    pub exit: OwnedFd,
}

impl Eldest {
    /// Names the calling process. It is not the owner's child, so the owner cannot wait for it by id.
    pub(crate) fn announce(socket: BorrowedFd) -> io::Result<()> {
        // Inside a PID namespace, only the machine's /proc tells the id that it has outside.
        let id = fs::read_link("/proc/self")?.into_os_string();
        let exit = pidfd_open(getpid(), PidfdFlags::empty())?;
        channel::send(socket, id.as_encoded_bytes(), &[exit.as_fd()], SendFlags::empty())
    }

    pub(crate) fn receive(socket: BorrowedFd) -> io::Result<Self> {
        let mut text = [0; 16];
        let (length, mut descriptors) = channel::receive(socket, &mut text, RecvFlags::empty())?;
        let id = String::from_utf8_lossy(&text[..length]).parse().ok();
        let eldest = id.zip(descriptors.pop()).map(|(id, exit)| Self { id, exit });
        eldest.ok_or_else(|| io::Error::other("its first process has gone"))
    }

    pub fn wait(&self) -> nix::Result<()> {
        loop {
            match poll(&mut [PollFd::new(self.exit.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE)
            {
                Err(Errno::EINTR) => {}
                other => return other.map(drop),
            }
        }
    }
}
