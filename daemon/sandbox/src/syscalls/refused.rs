//! The system calls that fail with EPERM.

use landlock::ABI;
use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};

use super::requests;

/// An argument, a comparison and a value.
pub(super) type Test = (u8, SeccompCmpOp, c_int);
/// A call is refused if all of its tests hold. One that has none is listed once only.
type Refusal = (c_long, Vec<Test>);

/// How a process names itself.
const ITSELF: c_int = 0;
const F_SETOWN_EX: c_int = 15;

const REFUSED: &[c_long] = &[
    // Other processes
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    // Mounts and namespaces
    SYS_mount,
    SYS_umount2,
    SYS_pivot_root,
    SYS_chroot,
    SYS_open_tree,
    SYS_move_mount,
    SYS_fsopen,
    SYS_fspick,
    SYS_mount_setattr,
    SYS_setns,
    SYS_open_by_handle_at,
    // The user's keyrings, which are inherited
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    // The kernel itself
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_syslog,
    SYS_init_module,
    SYS_finit_module,
    SYS_delete_module,
    SYS_kexec_load,
];

/// What namespaces and read-only mounts would otherwise keep apart.
const REFUSED_WITHOUT_NAMESPACES: &[c_long] = &[
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_mq_open,
    SYS_mq_unlink,
    SYS_ioprio_set,
    SYS_fanotify_init,
    SYS_fchown,
    SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    SYS_chown,
    #[cfg(target_arch = "x86_64")]
    SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    SYS_utime,
    #[cfg(target_arch = "x86_64")]
    SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    SYS_futimesat,
];

const SCHEDULING: [c_long; 5] = [
    SYS_sched_setaffinity,
    SYS_sched_setscheduler,
    SYS_sched_setparam,
    SYS_sched_setattr,
    SYS_setpriority,
];

/// Each with the argument that holds its flags.
const OPENS: &[(c_long, u8)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];

pub(super) fn all(has_namespaces: bool, abi: ABI, is_mediated: bool) -> Vec<Refusal> {
    let always = |call: &c_long| (*call, Vec::new());
    let mut refused = Vec::from_iter(REFUSED.iter().map(always).chain(in_any_sandbox()));
    // Before ABI 9, Landlock cannot tell the program's own sockets from another's.
    if abi < ABI::V9 || !has_namespaces {
        refused.extend(unjudged_sockets(is_mediated));
    }
    if !has_namespaces {
        refused.extend(REFUSED_WITHOUT_NAMESPACES.iter().map(always));
        refused.extend(without_namespaces().into_iter().chain(lacking_in_landlock(abi)));
    }
    refused
}

fn in_any_sandbox() -> Vec<Refusal> {
    let mut refused = vec![
        (SYS_clone, vec![has(0, CLONE_NEWUSER)]),
        (SYS_unshare, vec![has(0, CLONE_NEWUSER)]),
        // Other families, such as vsock, reach beyond the network namespace.
        (SYS_socket, [AF_INET, AF_INET6, AF_UNIX, AF_NETLINK].map(|family| (0, Ne, family)).into()),
        (SYS_socketpair, vec![(0, Ne, AF_UNIX)]),
        // Lower limits would make init fail at a moment of the program's choosing.
        (SYS_prlimit64, vec![(0, Ne, ITSELF)]),
        // Were init killed, a listener of the program's own could answer in its place.
        (SYS_seccomp, vec![has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int)]),
    ];
    refused.extend(requests::REFUSED.map(ioctl));
    refused.extend(requests::REFUSED_FAMILIES.map(|family| {
        let spared = requests::CLONES.map(|request| (1, Ne, request));
        (SYS_ioctl, [&[(1, MaskedEq(requests::FAMILY), family)], &spared[..]].concat())
    }));
    refused
}

fn unjudged_sockets(is_mediated: bool) -> Vec<Refusal> {
    // A datagram names its address in memory, where neither a filter nor init can judge it.
    let datagrams = [SYS_socket, SYS_socketpair].into_iter().flat_map(|call| {
        [SOCK_DGRAM, SOCK_RAW].map(|kind| (call, vec![(0, Eq, AF_UNIX), is_type(kind)]))
    });
    datagrams.chain((!is_mediated).then(|| (SYS_socket, vec![(0, Eq, AF_UNIX)]))).collect()
}

fn without_namespaces() -> Vec<Refusal> {
    // Plain TCP is left, and it goes nowhere but through `connect`.
    let mut refused = vec![
        (SYS_socket, vec![(0, Eq, AF_NETLINK)]),
        (SYS_socket, vec![(2, Ne, 0), (2, Ne, IPPROTO_TCP)]),
        (SYS_sendto, vec![has(3, MSG_FASTOPEN)]),
        (SYS_sendmsg, vec![has(2, MSG_FASTOPEN)]),
        (SYS_sendmmsg, vec![has(3, MSG_FASTOPEN)]),
        (SYS_setpriority, vec![(1, Ne, ITSELF)]),
    ];
    let kinds = [SOCK_DGRAM, SOCK_RAW, SOCK_RDM, SOCK_SEQPACKET, SOCK_DCCP];
    refused.extend(kinds.map(|kind| (SYS_socket, vec![(0, Ne, AF_UNIX), is_type(kind)])));
    refused.extend(SCHEDULING.map(|call| (call, vec![(0, Ne, ITSELF)])));
    refused.extend(requests::REFUSED_WITHOUT_NAMESPACES.map(ioctl));
    // This mode neither reads nor writes, so Landlock lets it open anything, for `ioctl`.
    refused.extend(OPENS.iter().map(|(call, flags)| (*call, vec![has(*flags, O_ACCMODE)])));
    refused
}

fn lacking_in_landlock(abi: ABI) -> Vec<Refusal> {
    let mut refused = Vec::new();
    if abi < ABI::V6 {
        refused.extend([F_SETOWN, F_SETOWN_EX].map(|command| (SYS_fcntl, vec![(1, Eq, command)])));
        // A granted socket yields a pidfd for its peer.
        refused.push((SYS_pidfd_send_signal, Vec::new()));
    }
    if abi < ABI::V3 {
        let truncates_unasked = |flags| (flags, MaskedEq((O_TRUNC | O_ACCMODE) as u64), O_TRUNC);
        refused.extend(OPENS.iter().map(|(call, flags)| (*call, vec![truncates_unasked(*flags)])));
        refused.push((SYS_truncate, Vec::new()));
    }
    refused
}

fn has(argument: u8, flags: c_int) -> Test {
    (argument, MaskedEq(flags as u64), flags)
}

fn is_type(kind: c_int) -> Test {
    (1, MaskedEq(0xf), kind)
}

fn ioctl(request: c_int) -> Refusal {
    (SYS_ioctl, vec![(1, Eq, request)])
}
