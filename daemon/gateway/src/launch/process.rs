//! A running sandbox, with its three pipes.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use mcpctl_sandbox::{Ending, Lifeline, Spawned};
use mcpctl_store::Refusal;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::timeout;

use super::cgroup::Cgroup;
use super::{Started, events};
use crate::outbox::Drain;

/// A process may be stuck in the kernel, or have handed its pipe to another.
const AFTER_KILL: Duration = Duration::from_secs(10);

/// How long a server gets after its input is closed, and then after SIGTERM.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grace(Duration, Duration);

impl Grace {
    pub const POLITE: Grace = Grace(Duration::from_secs(1), Duration::from_secs(2));
    /// For a server that has lost its access, or has nothing to save.
    pub const BRIEF: Grace = Grace(Duration::ZERO, Duration::from_millis(200));
}

pub struct Process {
    pub id: u32,
    /// A pidfd, which is only ever polled.
    exit: Receiver,
    lifeline: Lifeline,
    writer: tokio::task::JoinHandle<io::Result<()>>,
    stderr: tokio::task::JoinHandle<()>,
    on_refusal: Rc<dyn Fn(Refusal)>,
    _cgroup: Option<Cgroup>,
}

impl Process {
    /// Feeds it `input` and hands its errors to `log`, with its secrets masked. Returns its output too.
    pub fn attach(
        started: Started,
        input: Drain,
        mut log: impl FnMut(&[u8]) + 'static,
        on_refusal: impl Fn(Refusal) + 'static,
    ) -> io::Result<(Self, Receiver)> {
        let Started { spawned, cgroup, surroundings, mask } = started;
        let Spawned { eldest, stdin, stdout, stderr, lifeline, events } = spawned;
        let (id, exit) = (eldest.id, Receiver::from_owned_fd_unchecked(eldest.exit)?);
        let stdin = Sender::from_owned_fd(stdin.into())?;
        let stdout = Receiver::from_owned_fd(stdout.into())?;
        let mut stderr = Receiver::from_owned_fd(stderr.into())?;
        let stderr = tokio::task::spawn_local(async move {
            let mut pending = Vec::new();
            loop {
                pending.reserve(4 << 10);
                let Ok(1..) = stderr.read_buf(&mut pending).await else {
                    return log(&mask.whole(&pending));
                };
                log(&mask.stream(&mut pending));
                tokio::task::yield_now().await;
            }
        });
        let writer = tokio::task::spawn_local(input.write_to(stdin));
        let on_refusal: Rc<dyn Fn(Refusal)> = Rc::new(on_refusal);
        tokio::task::spawn_local(events::serve(events, surroundings, on_refusal.clone()));
        Ok((Self { id, exit, lifeline, writer, stderr, on_refusal, _cgroup: cgroup }, stdout))
    }

    /// Returns once no process is left in the sandbox.
    pub async fn stop(mut self, Grace(after_close, after_term): Grace) -> Ending {
        // Lets a last cancellation reach the server before its input closes.
        tokio::task::yield_now().await;
        self.writer.abort();
        let mut gone =
            std::pin::pin!(async { tokio::join!(self.exit.readable(), &mut self.stderr) });
        if timeout(after_close, &mut gone).await.is_err() {
            self.lifeline.terminate();
            if timeout(after_term, &mut gone).await.is_err() {
                self.lifeline.kill();
                let _ = timeout(AFTER_KILL, gone).await;
            }
        }
        let ending = self.lifeline.ending();
        if let Ending::Intruded { path, aside } = &ending {
            (self.on_refusal)(Refusal::Intrusion { path: path.clone(), aside: aside.clone() });
        }
        ending
    }
}
