//! The kernel's buffer of a pipe or socket. A long message takes a turn of each side for every
//! filling of it, and each turn may have to wake a core.

use std::mem;
use std::os::fd::{AsFd, BorrowedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::unix::{ReadHalf, WriteHalf, pipe};

const USUAL_PIPE: usize = 64 << 10;
/// The most that an ordinary user may ask for a pipe.
const WIDE: usize = 1 << 20;

#[derive(Default)]
pub struct Width {
    is_wide: bool,
    /// Too much was unread to narrow it. The next message brings another try, since a timer would never rest.
    is_stuck: bool,
}

impl Width {
    /// A refusal costs only time.
    pub fn fit(&mut self, stream: impl AsFd, message_bytes: usize) {
        self.is_stuck = false;
        if message_bytes > USUAL_PIPE && !mem::replace(&mut self.is_wide, true) {
            let _ = fcntl(&stream, FcntlArg::F_SETPIPE_SZ(WIDE as i32));
            let _ = setsockopt(&stream, sockopt::SndBuf, &WIDE);
        }
    }

    pub fn can_narrow(&self) -> bool {
        self.is_wide && !self.is_stuck
    }

    /// All of a user's pipes share one allowance. A socket's width costs nothing while it is unused.
    pub fn narrow(&mut self, stream: impl AsFd) {
        if self.is_wide {
            self.is_stuck =
                fcntl(stream, FcntlArg::F_SETPIPE_SZ(USUAL_PIPE as i32)) == Err(Errno::EBUSY);
            self.is_wide = self.is_stuck;
        }
    }
}

/// Tokio's halves of a socket are not `AsFd`.
pub trait Stream: Unpin {
    fn descriptor(&self) -> BorrowedFd<'_>;
}

impl Stream for pipe::Receiver {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_fd()
    }
}

impl Stream for pipe::Sender {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_fd()
    }
}

impl Stream for &mut ReadHalf<'_> {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_ref().as_fd()
    }
}

impl Stream for WriteHalf<'_> {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_ref().as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use nix::sys::socket::getsockopt;

    use super::*;

    #[test]
    fn only_a_long_message_widens_a_stream() {
        let ((mut reader, pipe), mut width) = (std::io::pipe().unwrap(), Width::default());
        let size = || fcntl(&pipe, FcntlArg::F_GETPIPE_SZ).unwrap() as usize;
        let usual = size();
        width.fit(&pipe, USUAL_PIPE);
        assert_eq!(size(), usual);
        width.fit(&pipe, USUAL_PIPE + 1);
        assert_eq!(size(), WIDE);
        let mut unread = vec![0; 2 * USUAL_PIPE];
        (&pipe).write_all(&unread).unwrap();
        width.narrow(&pipe);
        assert!(size() == WIDE && !width.can_narrow());
        reader.read_exact(&mut unread).unwrap();
        width.fit(&pipe, 1);
        assert!(width.can_narrow());
        width.narrow(&pipe);
        assert_eq!(size(), USUAL_PIPE);

        let socket = std::os::unix::net::UnixStream::pair().unwrap().0;
        let usual = getsockopt(&socket, sockopt::SndBuf).unwrap();
        width.fit(&socket, WIDE);
        assert!(getsockopt(&socket, sockopt::SndBuf).unwrap() > usual);
    }
}
