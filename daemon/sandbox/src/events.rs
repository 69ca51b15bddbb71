//! What a sandbox tells and asks its owner while the program runs.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Mutex;

use rustix::net::{RecvFlags, SendFlags};
use serde::{Deserialize, Serialize};

use crate::channel;

const MAX_BYTES: usize = 32 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// The program reached for a path that it may not read, or may not write.
    Path {
        #[serde(with = "crate::any_path")]
        path: PathBuf,
        write: bool,
    },
    Socket(#[serde(with = "crate::any_path")] PathBuf),
    Listen(u16),
    /// It found nothing at this address of its own loopback, or may not connect to it.
    Unreached(SocketAddr),
    /// May it connect to this address? It waits for [`Events::answer`].
    Connect(SocketAddr),
    /// Comes with a TCP stream whose other end the program takes for this address.
    Stream(SocketAddr),
    /// Comes with the UDP socket at which the program looks up names.
    Nameserver,
}

/// The owner's end.
pub struct Events;

impl Events {
    /// Does not wait. None once the sandbox has ended.
    pub fn receive(socket: impl AsFd) -> io::Result<Option<(Event, Option<OwnedFd>)>> {
        let mut text = [0; MAX_BYTES];
        match channel::receive(socket, &mut text, RecvFlags::DONTWAIT)? {
            (0, _) => Ok(None),
            (length, mut descriptors) => {
                Ok(Some((serde_json::from_slice(&text[..length])?, descriptors.pop())))
            }
        }
    }

    pub fn answer(socket: impl AsFd, is_allowed: bool) -> io::Result<()> {
        channel::send(socket, &[is_allowed.into()], &[], SendFlags::DONTWAIT)
    }
}

/// The sandbox's end.
pub(crate) struct Owner {
    socket: OwnedFd,
    /// Answers name no question, so one is asked at a time.
    asking: Mutex<()>,
}

impl Owner {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, asking: Mutex::new(()) }
    }

    /// A note is dropped if the owner is behind.
    pub fn note(&self, event: &Event) {
        let _ = self.send(event, &[], SendFlags::DONTWAIT);
    }

    pub fn hand_over(&self, event: &Event, descriptor: impl AsFd) -> io::Result<()> {
        self.send(event, &[descriptor.as_fd()], SendFlags::empty())
    }

    pub fn allows(&self, address: SocketAddr) -> bool {
        let (_turn, mut answer) = (self.asking.lock(), [0]);
        let asked = self.send(&Event::Connect(address), &[], SendFlags::empty());
        asked.and_then(|()| channel::receive(&self.socket, &mut answer, RecvFlags::empty())).is_ok()
            && answer == [1]
    }

    fn send(&self, event: &Event, descriptors: &[BorrowedFd], flags: SendFlags) -> io::Result<()> {
        let text = serde_json::to_vec(event)?;
        // The owner would get only a part, and stop listening.
        if text.len() > MAX_BYTES {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        channel::send(&self.socket, &text, descriptors, flags)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::net::UnixDatagram;

    use super::*;

    fn first_to_arrive(notes: &[Event]) -> Event {
        let (inner, outer) = UnixDatagram::pair().unwrap();
        let owner = Owner::new(inner.into());
        notes.iter().for_each(|event| owner.note(event));
        Events::receive(outer).unwrap().unwrap().0
    }

    #[test]
    fn a_sockets_path_need_not_be_text() {
        let path = PathBuf::from(OsStr::from_bytes(b"/run/\xff"));
        let event = first_to_arrive(&[Event::Socket(path.clone())]);
        assert!(matches!(event, Event::Socket(noted) if noted == path));
    }

    #[test]
    fn a_note_that_is_too_long_does_not_cost_the_next() {
        // A working folder and a path below it, each as long as the kernel allows.
        let path = "/\x01\x01\x01\x01\x01\x01\x01".repeat(1023).into();
        let event = first_to_arrive(&[Event::Path { path, write: true }, Event::Listen(1)]);
        assert!(matches!(event, Event::Listen(1)));
    }
}
