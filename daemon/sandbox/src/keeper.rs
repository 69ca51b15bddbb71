//! The first process of a sandbox. It makes the namespaces, forks init into them, and leaves.
//! Without namespaces it stays, to end and remove whatever init leaves behind.

use std::fs::{self, DirBuilder};
use std::io::{self, stderr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::{set_child_subreaper, set_dumpable};
use nix::sys::wait::waitpid;
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout, getgid, getuid};

use crate::error::{Result, Step};
use crate::{Eldest, Kind, Lifeline, Plan, Tier, channel, forward, init, network, reaper, sys};

pub(crate) fn run(lifeline: &Lifeline, events: OwnedFd, pipes: [OwnedFd; 3]) -> Result<()> {
    // This also closes the socket on which the launcher takes its orders.
    connect(pipes).step("connect the program's pipes")?;
    let plan: Plan = lifeline.receive().step("read its plan")?;
    sys::reset_signals(&[]).and_then(|()| sys::block_requests_to_end()).step("reset signals")?;
    plan.limits.join_cgroup().step("join its cgroup")?;
    let fork_init = || {
        // The program must not reach into init through /proc.
        set_dumpable(false).step("shield its init")?;
        sys::fork().step("start its init")
    };
    let Tier::Landlock { temporary } = &plan.tier else {
        let forwarded = forward::bind(&plan.listen);
        // Only children enter a new PID namespace, and the first is its init.
        enter_namespaces()?;
        let (to_init, from_keeper) = channel::pair().step("open a channel")?;
        if fork_init()?.is_none() {
            drop(to_init);
            lifeline.finish(init::run(&plan, lifeline, events, Some(from_keeper), forwarded));
        }
        drop(from_keeper);
        // Reported while the channel is open, so that the cause comes before init's complaint.
        lifeline.finish(network::make(&to_init));
    };
    Eldest::announce(events.as_fd()).step("reach its owner")?;
    set_child_subreaper(true).step("adopt orphans")?;
    make_scratch(&plan, temporary).step("make its temporary folder")?;
    let waited = fork_init().and_then(|init| {
        let Some(init) = init else {
            lifeline.finish(init::run(&plan, lifeline, events, None, Vec::new()))
        };
        release_pipes()?;
        waitpid(init, None).step("wait for its init")
    });
    reaper::end_descendants();
    let _ = remove(temporary);
    waited.map(drop)
}

fn connect([input, output, errors]: [OwnedFd; 3]) -> nix::Result<()> {
    dup2_stdin(input).and_then(|()| dup2_stdout(output)).and_then(|()| dup2_stderr(errors))
}

fn enter_namespaces() -> Result<()> {
    let (uid, gid) = (getuid(), getgid());
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWCGROUP;
    unshare(namespaces).step("create user namespaces, which this system may forbid")?;
    // The kernel lets an ordinary user map a group only after giving up setgroups.
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")))
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")))
        .step("map the user into its namespace, which AppArmor may forbid")
}

fn make_scratch(plan: &Plan, temporary: &Path) -> io::Result<()> {
    let inner = plan
        .entries
        .iter()
        .filter(|entry| entry.kind == Kind::Scratch)
        .map(|entry| entry.path.as_path());
    let mut folders =
        [temporary].into_iter().chain(inner).filter(|path| path.starts_with(temporary));
    folders.try_for_each(|path| DirBuilder::new().recursive(true).mode(0o700).create(path))
}

/// The program may have left folders that it made read-only.
fn remove(folder: &Path) -> io::Result<()> {
    if fs::remove_dir_all(folder).is_ok() {
        return Ok(());
    }
    fs::set_permissions(folder, PermissionsExt::from_mode(0o700))?;
    for entry in fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
    {
        remove(&entry.path())?;
    }
    fs::remove_dir_all(folder)
}

/// Lets go of the program's pipes, so that the other side notices when the program closes them.
pub(crate) fn release_pipes() -> Result<()> {
    dup2_stdin(stderr()).and_then(|()| dup2_stdout(stderr())).step("release the program's pipes")
}
