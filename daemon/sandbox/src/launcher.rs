//! One process without threads, from which every sandbox of an owner is forked. So they share its
//! pages, and none pays for loading the program. It never reads a plan, and so holds no secret.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio, exit};
use std::sync::{Mutex, PoisonError};

use nix::sys::prctl::{set_child_subreaper, set_name};
use rustix::net::{RecvFlags, SendFlags};

use crate::error::Step;
use crate::{Lifeline, channel, keeper, sys};

/// A program that links this crate calls [`run_launcher`] first thing when given this argument.
pub const LAUNCHER_VERB: &str = "__sandbox";

/// The sandbox's ends of its lifeline, its events and the program's three pipes.
pub(crate) type Ends = [OwnedFd; 5];

struct Launcher {
    process: Child,
    orders: OwnedFd,
}

/// Starts the launcher if there is none yet, or if it has been killed.
pub(crate) fn order(ends: Ends) -> io::Result<()> {
    static RUNNING: Mutex<Option<Launcher>> = Mutex::new(None);
    let send = |to: &Launcher| {
        channel::send(&to.orders, b"S", &ends.each_ref().map(AsFd::as_fd), SendFlags::empty())
    };
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    if running.as_ref().is_some_and(|launcher| send(launcher).is_ok()) {
        return Ok(());
    }
    send(running.insert(Launcher::start()?))
}

impl Launcher {
    fn start() -> io::Result<Self> {
        let (orders, theirs) = channel::pair()?;
        // This path still works after an upgrade has replaced the file.
        let process = Command::new("/proc/self/exe")
            .arg0("mcpctl")
            .arg(LAUNCHER_VERB)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process, orders })
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        // Its sandboxes go on, since each hangs on its own lifeline.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Serves until the owner has gone.
pub fn run_launcher() -> ! {
    let prepared = sys::close_inherited_descriptors()
        .and_then(|()| set_name(c"mcpctl"))
        // An init whose keeper has left comes here, and the kernel reaps it.
        .and_then(|()| set_child_subreaper(true))
        .and_then(|()| sys::ignore_children())
        .step("prepare its launcher");
    while let Ok((1, ends)) = channel::receive(io::stdin(), &mut [0], RecvFlags::empty()) {
        let Ok([lifeline, events, pipes @ ..]) = Ends::try_from(ends) else { continue };
        let lifeline = Lifeline(lifeline.into());
        match prepared.clone().and_then(|()| sys::fork().step("fork its keeper")) {
            Ok(Some(_)) => {}
            Ok(None) => lifeline.finish(keeper::run(&lifeline, events, pipes)),
            Err(error) => lifeline.report(&crate::Ending::Failed(error)),
        }
    }
    exit(0)
}
