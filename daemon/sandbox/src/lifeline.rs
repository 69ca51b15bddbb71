//! The socket between a sandbox and its owner. The plan goes in and the ending comes out.
//! When the owner's end closes, however that comes about, the sandbox ends.

use std::fmt;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Ending {
    Failed(Error),
    Exited(i32),
    Signalled(i32),
    /// The program created a guarded path, which was renamed.
    Intruded {
        #[serde(with = "crate::any_path")]
        path: PathBuf,
        #[serde(with = "crate::any_path")]
        aside: PathBuf,
    },
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Failed(error) => error.fmt(f),
            // The name is one of the guarded ones, but its folder may be of the program's choosing.
            Ending::Intruded { path, .. } => {
                let name = path.file_name().unwrap_or_default().display();
                write!(f, "it created `{name}`, which other programs trust, so that was set aside")
            }
            Ending::Exited(status) => write!(f, "it exited with status {status}"),
            Ending::Signalled(number) => match Signal::try_from(*number) {
                Ok(signal) => write!(f, "it was ended by {signal}"),
                Err(_) => write!(f, "it was ended by signal {number}"),
            },
        }
    }
}

pub struct Lifeline(pub(crate) UnixStream);

impl Lifeline {
    /// Sends SIGTERM to every process in the sandbox.
    pub fn terminate(&self) {
        // An error means that the sandbox has ended already.
        let _ = (&self.0).write(b"T");
    }

    pub fn kill(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }

    /// How the sandbox ended. Ask once no process is left in it.
    pub fn ending(&self) -> Ending {
        let reported = self.0.set_nonblocking(true).and_then(|()| self.receive());
        reported.unwrap_or(Ending::Signalled(Signal::SIGKILL as i32))
    }

    /// Why a sandbox that has not come up failed, if it tells.
    pub(crate) fn await_failure(&self) -> Option<Error> {
        self.kill();
        if let Ok(Ending::Failed(error)) = self.receive() { Some(error) } else { None }
    }

    pub(crate) fn report(&self, ending: &Ending) {
        let _ = self.send(ending);
    }

    /// Ends a process of the sandbox, each of which reports its own failure.
    pub(crate) fn finish(&self, outcome: Result<(), Error>) -> ! {
        if let Err(error) = &outcome {
            self.report(&Ending::Failed(error.clone()));
        }
        std::process::exit(outcome.is_err().into())
    }

    pub(crate) fn send(&self, value: &impl Serialize) -> io::Result<()> {
        (&self.0).write_all((serde_json::to_string(value)? + "\n").as_bytes())
    }

    /// It may read ahead, so the other end sends nothing more until it has been answered.
    pub(crate) fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let mut line = String::new();
        BufReader::new(&self.0).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl AsFd for Lifeline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
