//! The system calls that have no safe wrapper.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::{ForkResult, Pid, setsid};
use rustix::net::{AddressFamily, SocketType, socket};

/// Returns the child's id in the parent. Only for processes that have started no thread.
pub(crate) fn fork() -> nix::Result<Option<Pid>> {
    // SAFETY: the callers are single-threaded, so the child inherits no lock that is held.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// Only for the start of a process, before it has opened anything.
pub(crate) fn close_inherited_descriptors() -> nix::Result<()> {
    // SAFETY: nothing in this process owns a descriptor above 2 yet.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) }).map(drop)
}

/// Ignored and blocked signals survive `execve`.
pub(crate) fn reset_signals(except: &[Signal]) -> nix::Result<()> {
    let spared = [&[Signal::SIGKILL, Signal::SIGSTOP], except].concat();
    // All zeros are the default action. The C library's own call would refuse two of the signals.
    let (action, set_size) = ([0u64; 4], size_of::<u64>());
    for each in (1..=libc::SIGRTMAX()).filter(|each| !spared.iter().any(|it| *it as i32 == *each)) {
        // SAFETY: `action` is as long as the kernel's structure, and the default action runs none of this program's code.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_rt_sigaction, each, &action, 0usize, set_size)
        })?;
    }
    SigSet::empty().thread_set_mask()
}

/// For the processes that must outlast a program. They end with their lifeline, and so also when
/// every process of mcpctl is asked to end.
pub(crate) fn block_requests_to_end() -> nix::Result<()> {
    use Signal::*;
    SigSet::from_iter([SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE]).thread_block()
}

/// Has the kernel reap this process's children.
pub(crate) fn ignore_children() -> nix::Result<()> {
    // SAFETY: ignoring a signal runs none of this program's code.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }.map(drop)
}

/// Goes on as an orphan in a session of its own, with no descriptor but the standard three.
/// Call it before starting a thread or opening a file.
pub fn detach() -> io::Result<()> {
    close_inherited_descriptors()?;
    reset_signals(&[Signal::SIGPIPE])?;
    if fork()?.is_some() {
        std::process::exit(0);
    }
    setsid()?;
    Ok(())
}

/// Adds `MOUNT_ATTR_*` flags to a mount, and with `recursive` to all below it.
pub(crate) fn restrict_mount(mount: impl AsFd, flags: u64, recursive: bool) -> io::Result<()> {
    let attributes =
        libc::mount_attr { attr_set: flags, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let scope = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (mount.as_fd().as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the path and the structure outlive the call, and `size` is the structure's own.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), scope, &raw const attributes, size)
    };
    Ok(Errno::result(result).map(drop)?)
}

/// With an address besides 127.0.0.1, since look-ups with AI_ADDRCONFIG find nothing without one.
pub(crate) fn raise_loopback() -> io::Result<()> {
    use libc::__c_anonymous_ifr_ifru as Value;
    let handle = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let set = |request, interface: &[u8], value| {
        let mut name = [0; libc::IFNAMSIZ];
        name.iter_mut().zip(interface).for_each(|(slot, byte)| *slot = *byte as libc::c_char);
        let setting = libc::ifreq { ifr_name: name, ifr_ifru: value };
        // SAFETY: both requests read one `ifreq`, which outlives the call.
        Errno::result(unsafe { libc::ioctl(handle.as_raw_fd(), request as _, &setting) }).map(drop)
    };
    set(libc::SIOCSIFFLAGS, b"lo", Value { ifru_flags: libc::IFF_UP as libc::c_short })?;
    // No port, and then 192.0.0.8, which RFC 7600 sets aside as a dummy.
    let sa_data = [0, 0, 192u8, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0].map(|byte| byte as libc::c_char);
    let address = libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data };
    Ok(set(libc::SIOCSIFADDR, b"lo:0", Value { ifru_addr: address })?)
}

/// The network namespace in which a socket was made.
pub(crate) fn network_of(socket: impl AsFd) -> nix::Result<OwnedFd> {
    // SAFETY: the request takes no argument.
    let network =
        Errno::result(unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCGSKNS as _) })?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(network) })
}

pub(crate) fn landlock_abi() -> nix::Result<i32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag, the call reads no memory.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION)
    })
    .map(|abi| abi as i32)
}
