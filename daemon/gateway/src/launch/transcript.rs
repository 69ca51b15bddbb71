//! What a program that a command runs has written and been refused, to show if it fails.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use mcpctl_store::Refusals;
use tokio::net::unix::pipe::Receiver;

use super::{LaunchError, Process, Started};
use crate::outbox::Drain;

const MAX_OUTPUT: usize = 8 << 10;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ProbeError {
    pub cause: LaunchError,
    /// The end of what the server wrote that was not MCP.
    pub output: String,
    pub refusals: Refusals,
}

#[derive(Clone, Default)]
pub struct Transcript {
    output: Rc<RefCell<Vec<u8>>>,
    pub refusals: Rc<RefCell<Refusals>>,
}

impl Transcript {
    /// Runs `work` on a runtime of its own, for a caller that has none.
    pub fn keep<T>(
        work: impl AsyncFnOnce(&Self) -> Result<T, LaunchError>,
    ) -> Result<T, ProbeError> {
        let transcript = Self::default();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let run = |runtime| tokio::task::LocalSet::new().block_on(&runtime, work(&transcript));
        runtime.map_err(LaunchError::from).and_then(run).map_err(|cause| ProbeError {
            cause,
            output: String::from_utf8_lossy(&transcript.output.borrow()).into_owned(),
            refusals: transcript.refusals.take(),
        })
    }

    pub fn attach(&self, started: Started, input: Drain) -> io::Result<(Process, Receiver)> {
        let (transcript, refusals) = (self.clone(), self.refusals.clone());
        let credentials = started.credentials();
        let on_refusal = move |refusal| _ = refusals.borrow_mut().add(refusal, &credentials);
        Process::attach(started, input, move |bytes| transcript.write(bytes), on_refusal)
    }

    pub fn write(&self, bytes: &[u8]) {
        let mut tail = self.output.borrow_mut();
        tail.extend_from_slice(bytes);
        let excess = tail.len().saturating_sub(MAX_OUTPUT);
        tail.drain(..excess);
    }
}
