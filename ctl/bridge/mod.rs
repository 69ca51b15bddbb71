//! The stdio bridge. It outlives the daemon: what was in flight fails, and the rest is restored.
//!
//! One thread serves each direction, so a host that writes much before it reads cannot deadlock.

mod memory;
mod stdio;

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use mcpctl_gateway::hello::GOODBYE;
use mcpctl_gateway::{Rush, Width};
use mcpctl_protocol::{Frame, Framer, RpcError, Skim};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::memory::Memory;
use self::stdio::{Output, fill};
use crate::start::Starter;

/// How often a bridge with no daemon looks for one, and the least time between its starts of one.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A longer line is not copied to join others.
const WORTH_A_WRITE: usize = 32 << 10;

struct Bridge {
    starter: Starter,
    link: Mutex<Link>,
    linked: Condvar,
    host: Mutex<Output>,
}

#[derive(Default)]
struct Link {
    daemon: Option<Arc<UnixStream>>,
    memory: Memory,
    host_is_done: bool,
}

pub fn run(starter: Starter) -> io::Result<()> {
    let link = Link { daemon: Some(starter.connect()?.into()), ..Link::default() };
    let (input, output) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let bridge = Arc::new(Bridge {
        starter,
        link: link.into(),
        linked: Condvar::new(),
        host: Output::new(output.into()).into(),
    });
    let upward = bridge.clone();
    std::thread::spawn(move || upward.relay_host(input.into()));
    let mut is_wanted = false;
    while let Some(daemon) = bridge.next_daemon(is_wanted) {
        let since = Instant::now();
        let said_goodbye = bridge.relay_daemon(&daemon);
        is_wanted = !said_goodbye && since.elapsed() > LOOK_EVERY;
        let mut link = bridge.link();
        link.daemon = None;
        let error = RpcError::internal(
            "mcpctl: the daemon ended during this request. It may have taken effect, and was not sent again.",
        );
        let answers = link.memory.fail_in_flight(&error);
        drop(link);
        bridge.host().write([&answers]);
        if !said_goodbye && !is_wanted {
            // A daemon that dies as it starts is not started again at once.
            drop(bridge.linked.wait_timeout(bridge.link(), LOOK_EVERY));
            is_wanted = true;
        }
    }
    Ok(())
}

impl Bridge {
    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// None once the host has finished. After a shutdown, only the host's next request starts a daemon.
    fn next_daemon(&self, mut may_start: bool) -> Option<Arc<UnixStream>> {
        let mut link = self.link();
        while link.daemon.is_none() && !link.host_is_done {
            let stream = if std::mem::take(&mut may_start) {
                self.starter.connect().ok()
            } else {
                self.starter.connect_if_running()
            };
            match stream {
                Some(stream) => link.restore(stream),
                None => link = self.linked.wait_timeout(link, LOOK_EVERY).ok()?.0,
            }
        }
        link.daemon.clone()
    }

    /// Returns whether the daemon was shut down on purpose.
    fn relay_daemon(&self, mut daemon: &UnixStream) -> bool {
        let (mut framer, mut lines, mut said_goodbye) =
            (Framer::from_daemon(), String::new(), false);
        // Only whole lines go on, so a daemon that dies in the middle of one leaves no half.
        let mut rush = Rush::new(Instant::now());
        let can_narrow = || self.host().can_narrow();
        while fill(&mut framer, &mut rush, &mut daemon, can_narrow(), || {
            lines.shrink_to_fit();
            self.host().narrow();
        }) {
            while let Some(frame) = framer.next_frame() {
                match frame {
                    Frame::Line(GOODBYE) => said_goodbye = true,
                    Frame::Line(line) if !self.link().memory.note_daemon_line(line, &mut lines) => {
                    }
                    Frame::Line(line) if line.len() < WORTH_A_WRITE => lines.extend([line, "\n"]),
                    Frame::Line(line) => {
                        self.host().write([&std::mem::take(&mut lines), line, "\n"])
                    }
                    Frame::NotText(_) | Frame::TooLong(_) => {}
                }
            }
            self.host().write([&lines]);
            lines.clear();
        }
        said_goodbye
    }

    fn host(&self) -> MutexGuard<'_, Output> {
        self.host.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn relay_host(&self, input: File) {
        let (mut framer, mut lines) = (Framer::default(), String::new());
        let (mut rush, mut width) = (Rush::new(Instant::now()), Width::default());
        while fill(&mut framer, &mut rush, &mut &input, width.can_narrow(), || {
            lines.shrink_to_fit();
            width.narrow(&input);
        }) {
            width.fit(&input, framer.unfinished());
            self.forward(&mut framer, &mut lines);
        }
        framer.finish();
        self.forward(&mut framer, &mut lines);
        let mut link = self.link();
        link.host_is_done = true;
        // The daemon answers what is in flight, and then closes its side.
        if let Some(daemon) = &link.daemon {
            let _ = daemon.shutdown(Shutdown::Write);
        }
        drop(link);
        self.linked.notify_all();
        // If nobody reads those answers, there is no reason to wait for them.
        while poll(&mut [PollFd::new(io::stdout().as_fd(), PollFlags::empty())], PollTimeout::NONE)
            .is_err()
        {}
        std::process::exit(0);
    }

    fn forward(&self, framer: &mut Framer, lines: &mut String) {
        let (mut link, mut refusals) = (self.link(), String::new());
        while let Some(frame) = framer.next_frame() {
            let (skim, error) = match frame.text() {
                Ok(line) => match self.ensure_daemon(&mut link) {
                    Ok(()) => {
                        link.memory.note_host_line(line);
                        lines.extend([line, "\n"]);
                        continue;
                    }
                    Err(error) => {
                        let message = format!("mcpctl: the daemon cannot be started: {error}");
                        (Skim::of(line), RpcError::internal(message))
                    }
                },
                Err(unreadable) => *unreadable,
            };
            memory::refuse(&skim, &error, &mut refusals, lines);
        }
        let daemon = link.daemon.clone();
        drop(link);
        // If this fails, the other thread finds the connection closed and fails these requests.
        if let Some(daemon) = daemon {
            Width::default().fit(&daemon, lines.len());
            let _ = (&*daemon).write_all(lines.as_bytes());
        }
        lines.clear();
        lines.shrink_to(4 << 20);
        if !refusals.is_empty() {
            self.host().write([&refusals]);
        }
    }

    fn ensure_daemon(&self, link: &mut Link) -> io::Result<()> {
        if link.daemon.is_none() {
            link.restore(self.starter.connect()?);
            self.linked.notify_all();
        }
        Ok(())
    }
}

impl Link {
    fn restore(&mut self, mut daemon: UnixStream) {
        let _ = daemon.write_all(self.memory.replay().as_bytes());
        self.daemon = Some(daemon.into());
    }
}
