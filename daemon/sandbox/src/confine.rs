//! The last steps, in the process that becomes the program.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::setsid;
use rustix::io::Errno;
use rustix::net::SendFlags;
use rustix::thread::{
    CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities,
};

use crate::error::{Result, Step};
use crate::layout::Layout;
use crate::plan::{Plan, Tier};
use crate::{channel, rules, syscalls};

/// Returns only if a step failed, or if there is no command.
pub(crate) fn and_execute(plan: &Plan, layout: &Layout, to_init: OwnedFd) -> Result<()> {
    SigSet::empty().thread_set_mask().step("unblock signals")?;
    setsid().step("leave init's session")?;
    let abi = rules::enforce(plan, layout)?;
    drop_capabilities(plan.has_namespaces()).step("drop capabilities")?;
    // The keeper ends all if init is killed. This is for when both are.
    set_pdeathsig(Signal::SIGKILL).step("tie the program to its init")?;
    if let Some(listener) = syscalls::filter(plan.has_namespaces(), plan.note_reads, abi)? {
        channel::send(&to_init, b"L", &[listener.0.as_fd()], SendFlags::empty())
            .step("hand over its seccomp listener")?;
    }
    drop(to_init);
    let Some((program, arguments)) = plan.command.split_first() else { return Ok(()) };
    let mut command = Command::new(program);
    if let Tier::Landlock { temporary } = &plan.tier {
        command.env("TMPDIR", temporary);
    }
    command.args(arguments).envs(&plan.env).current_dir(&plan.cwd);
    plan.limits.apply().step("set its limits")?;
    Err(command.exec()).step(format_args!("execute {program}"))
}

/// With an empty bounding set, not even root regains any by executing a program. Emptying it takes
/// a capability itself, and where that is lacking, no_new_privs has the same effect.
pub(crate) fn drop_capabilities(has_all: bool) -> rustix::io::Result<()> {
    for bit in 0..u64::BITS {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            Err(Errno::INVAL) if bit > 0 => break,
            Err(Errno::PERM) if !has_all => break,
            other => other?,
        }
    }
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
}
