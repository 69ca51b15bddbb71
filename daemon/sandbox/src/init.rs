//! The parent of the program. When it exits, the kernel or the keeper ends every other process.

use std::io::Read;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, sethostname, setsid};
use rustix::net::RecvFlags;
use rustix::process::{WaitOptions, wait};

use crate::error::{Result, Step};
use crate::events::Owner;
use crate::layout::Layout;
use crate::mediator::Mediator;
use crate::notify::Listener;
use crate::watch::Watch;
use crate::{
    Eldest, Ending, Event, Lifeline, Plan, channel, confine, forward, keeper, mount, network,
    reaper, root, rules, sys, system,
};

pub(crate) fn run(
    plan: &Plan,
    lifeline: &Lifeline,
    events: OwnedFd,
    from_keeper: Option<OwnedFd>,
    forwarded: Vec<TcpListener>,
) -> Result<()> {
    if plan.has_namespaces() {
        Eldest::announce(events.as_fd()).step("reach its owner")?;
    }
    let owner = Owner::new(events);
    setsid().step("leave the terminal's session")?;
    let layout = Arc::new(Layout::new([system::entries(plan), plan.entries.clone()].concat()));
    let watch = match from_keeper {
        Some(from_keeper) => furnish(plan, &layout, &owner, from_keeper)?,
        None => go_without(&layout).map(|()| None)?,
    };

    let exits = SigSet::from(Signal::SIGCHLD);
    exits.thread_block().step("block SIGCHLD")?;
    let exits = SignalFd::with_flags(&exits, SfdFlags::SFD_CLOEXEC).step("watch for exits")?;
    let _ruled_files = (!plan.has_namespaces()).then(|| rules::hold(&layout.entries));
    let (from_program, to_init) = channel::pair().step("open a channel")?;
    let Some(program) = sys::fork().step("fork the program")? else {
        lifeline.finish(confine::and_execute(plan, &layout, to_init));
    };
    drop(to_init);
    // Now, while the program does not yet wait for init.
    crate::release_memory();
    let _ruled_proc_entry =
        (!plan.has_namespaces()).then(|| mount::open(format!("/proc/{program}").as_ref()));
    keeper::release_pipes()?;
    let (_, mut listener) = channel::receive(from_program, &mut [0], RecvFlags::empty())
        .step("receive its seccomp listener")?;
    let mediator = listener.pop().map(|listener| {
        let (listener, listen) = (Listener(listener), plan.listen.clone());
        listener.prefer_speed();
        Arc::new(Mediator {
            listener,
            layout,
            owner,
            has_namespaces: plan.has_namespaces(),
            listen,
            threads: 0.into(),
        })
    });
    forwarded.into_iter().try_for_each(forward::start).step("forward its ports")?;

    let mut init = Init { program, exits, watch, mediator, has_namespaces: plan.has_namespaces() };
    let served = init.serve(lifeline);
    served.iter().flatten().for_each(|ending| lifeline.report(ending));
    init.end(lifeline).and(served.map(drop))
}

fn furnish(
    plan: &Plan,
    layout: &Layout,
    owner: &Owner,
    from_keeper: OwnedFd,
) -> Result<Option<Watch>> {
    sethostname(system::HOSTNAME).step("set the host name")?;
    root::build(&layout.entries, plan.limits.scratch)?;
    let nameserver = network::join(from_keeper)?;
    // An owner that has closed its end wants no network.
    let _ = owner.hand_over(&Event::Nameserver, nameserver);
    Watch::start(layout)
}

fn go_without(layout: &Layout) -> Result<()> {
    if let Some(path) = layout.in_writable.iter().min() {
        return Err("that takes namespaces; grant a narrower folder, or see `mcpctl doctor` for how to get them").step(format_args!("keep {} out of a write grant", path.display()));
    }
    set_child_subreaper(true).step("adopt orphans")?;
    // What init does for the program, it must do with no more right than the program.
    confine::drop_capabilities(false).step("drop capabilities")
}

struct Init {
    program: Pid,
    exits: SignalFd,
    watch: Option<Watch>,
    mediator: Option<Arc<Mediator>>,
    has_namespaces: bool,
}

impl Init {
    /// Returns how the program ended, or None if the owner has gone.
    fn serve(&mut self, lifeline: &Lifeline) -> Result<Option<Ending>> {
        let mut has_callers = true;
        loop {
            let (guards, calls) = (
                self.watch.as_ref().map(AsFd::as_fd),
                self.mediator.as_ref().filter(|_| has_callers).map(|each| each.listener.0.as_fd()),
            );
            let patience = self
                .watch
                .as_ref()
                .and_then(Watch::patience)
                .map_or(PollTimeout::NONE, PollTimeout::from);
            let events @ [.., of_calls] = wait_for(
                [Some(lifeline.as_fd()), Some(self.exits.as_fd()), guards, calls],
                patience,
            )?;
            let [has_order, has_exit, has_change, _] = events.map(|each| !each.is_empty());
            // The listener hangs up as the last process begins to exit, and is ready from then on.
            has_callers &= !of_calls.contains(PollFlags::POLLHUP);
            // Guards come first, so that no call goes on while one is down.
            if let Some(watch) = &mut self.watch
                && let Some(intrusion) = watch.renew(has_change, self.mediator.is_some())?
            {
                return Ok(Some(intrusion));
            }
            if let Some(mediator) =
                self.mediator.as_ref().filter(|_| of_calls.contains(PollFlags::POLLIN))
                && let Some(call) = mediator.listener.receive()
            {
                self.watch.iter_mut().for_each(|watch| watch.note(&call));
                mediator.handle(call);
            }
            if has_exit {
                self.exits.read_signal().step("watch for exits")?;
                if let Some(ending) = reap(self.program) {
                    return Ok(Some(self.last_look()?.unwrap_or(ending)));
                }
            }
            if has_order {
                if !matches!((&lifeline.0).read(&mut [0]), Ok(1)) {
                    return Ok(None);
                }
                self.signal_all(Signal::SIGTERM);
            }
        }
    }

    fn signal_all(&self, signal: Signal) {
        if self.has_namespaces {
            let _ = kill(Pid::from_raw(-1), signal);
        } else {
            reaper::signal_descendants(signal);
        }
    }

    /// Ends every process, and then finds what the last of them left behind.
    fn last_look(&mut self) -> Result<Option<Ending>> {
        let Some(mut watch) = self.watch.take() else { return Ok(None) };
        self.signal_all(Signal::SIGKILL);
        while wait(WaitOptions::empty()).is_ok() {}
        watch.last_look(self.mediator.is_some())
    }

    fn end(mut self, lifeline: &Lifeline) -> Result<()> {
        if !self.has_namespaces {
            reaper::end_descendants();
        }
        self.last_look()
            .map(|intrusion| intrusion.iter().for_each(|intrusion| lifeline.report(intrusion)))
    }
}

fn wait_for(sources: [Option<BorrowedFd>; 4], patience: PollTimeout) -> Result<[PollFlags; 4]> {
    let mut polled: Vec<PollFd> =
        sources.iter().flatten().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    match poll(&mut polled, patience) {
        Err(Errno::EINTR) => return Ok([PollFlags::empty(); 4]),
        other => other.step("wait for events")?,
    };
    let mut events = polled.iter().map(|each| each.revents().unwrap_or(PollFlags::POLLIN));
    Ok(sources.map(|source| source.and_then(|_| events.next()).unwrap_or(PollFlags::empty())))
}

/// Collects every process that has exited, and tells whether the program was among them.
fn reap(program: Pid) -> Option<Ending> {
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        if pid.as_raw_pid() == program.as_raw() {
            let exited = status.exit_status().map(Ending::Exited);
            return exited.or(status.terminating_signal().map(Ending::Signalled));
        }
    }
    None
}
