//! The owner's side of a sandbox's start.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use crate::error::{Result, Step};
use crate::{Eldest, Ending, Lifeline, Plan, channel, launcher};

pub struct Spawned {
    pub eldest: Eldest,
    pub stdin: PipeWriter,
    pub stdout: PipeReader,
    pub stderr: PipeReader,
    pub lifeline: Lifeline,
    /// For [`crate::Events`]. Once it is closed, every connection is refused.
    pub events: OwnedFd,
}

pub fn spawn(plan: &Plan) -> Result<Spawned> {
    let (lifeline, their_lifeline) = UnixStream::pair().step("open its lifeline")?;
    let (events, their_events) = channel::pair().step("open its channel")?;
    let pipe = || io::pipe().step("open a pipe");
    let ((input, stdin), (stdout, output), (stderr, errors)) = (pipe()?, pipe()?, pipe()?);
    let ends = [their_lifeline.into(), their_events, input.into(), output.into(), errors.into()];
    launcher::order(ends).step("start its launcher")?;

    let lifeline = Lifeline(lifeline);
    match lifeline.send(plan).and_then(|()| Eldest::receive(events.as_fd())) {
        Ok(eldest) => Ok(Spawned { eldest, stdin, stdout, stderr, lifeline, events }),
        Err(error) => lifeline.await_failure().map_or_else(|| Err(error).step("start"), Err),
    }
}

/// Runs a plan that needs no input, output or network. Fails only if the sandbox does.
pub fn check(plan: &Plan) -> Result<()> {
    let Spawned { eldest, lifeline, events, .. } = spawn(plan)?;
    drop(events);
    eldest.wait().step("wait for its end")?;
    if let Ending::Failed(error) = lifeline.ending() { Err(error) } else { Ok(()) }
}
