//! The parts of the kernel that a server cannot use. Most calls here have arguments that make no
//! sense, so that outside a sandbox they do nothing and fail with another error.

use nix::libc::*;

use super::confinement::{Tier, Trial, has_namespaces, in_each_tier};
use crate::support::World;

in_each_tier![
    calls_that_reach_beyond_the_sandbox_are_refused,
    shared_memory_and_attributes_outside_are_closed;
    with namespaces: its_root_and_proc_are_read_only_and_show_no_init
];

fn syscall(number: c_long, arguments: &str) -> String {
    format!("libc('syscall', {number}, {arguments})")
}

fn calls_that_reach_beyond_the_sandbox_are_refused(tier: Tier) {
    let world = World::new();
    let mut trial = Trial::new(&world, tier, &[]);
    let mut refused = vec![
        (SYS_ptrace, "1, 0, 0, 0".into()),
        (SYS_process_vm_readv, "0, 0, 0, 0, 0, 1".into()),
        (SYS_process_vm_writev, "0, 0, 0, 0, 0, 1".into()),
        (SYS_pidfd_getfd, "-1, 0, 0".into()),
        (SYS_mount, "1, 1, 1, 0, 0".into()),
        (SYS_umount2, "0, -1".into()),
        (SYS_chroot, "0".into()),
        (SYS_open_tree, "-1, 0, -1".into()),
        (SYS_setns, "-1, 0".into()),
        (SYS_keyctl, "-1".into()),
        (SYS_add_key, "0, 0, 0, 0, 0".into()),
        (SYS_request_key, "0, 0, 0, 0".into()),
        (SYS_perf_event_open, "0, 0, 0, 0, -1".into()),
        (SYS_userfaultfd, "-1".into()),
        (SYS_bpf, "-1, 1, 0x7fffffff".into()),
        (SYS_clone, format!("{}, 0", CLONE_NEWUSER | CLONE_FS)),
        (SYS_socket, format!("{AF_VSOCK}, 0, 0")),
        (SYS_socketpair, format!("{AF_INET}, 0, 0, 0")),
        (SYS_ioctl, format!("0, {TIOCSTI}, 0")),
        (SYS_ioctl, format!("0, {TIOCLINUX}, 0")),
    ];
    if !has_namespaces(tier) {
        refused.extend([
            (SYS_ioctl, format!("0, {FS_IOC_SETFLAGS}, 0")),
            (SYS_socket, format!("{AF_NETLINK}, {SOCK_STREAM}, 0")),
            (SYS_socket, format!("{AF_INET}, {SOCK_STREAM}, {IPPROTO_MPTCP}")),
        ]);
    }
    let unknown = [(SYS_clone3, "0, 0".into()), (SYS_openat2, "0, 0, 0, 0".into())];
    for (error, calls) in [("refused: EPERM", &refused[..]), ("refused: ENOSYS", &unknown)] {
        for code in calls.iter().map(|(number, arguments)| syscall(*number, arguments)) {
            assert_eq!(trial.confined.eval(&code), error, "{code}");
            assert_ne!(trial.free.call("run", serde_json::json!({"code": code})), error, "{code}");
        }
    }
    // Some kernels lack these for everyone.
    for number in [SYS_io_uring_setup, SYS_fchmodat2] {
        assert_eq!(trial.confined.eval(&syscall(number, "0, 0, 0, 0")), "refused: ENOSYS");
    }
    assert_eq!(trial.allows("os.getsid(0) == os.getpid()"), "True");
    assert_eq!(trial.allows("resource.getrlimit(resource.RLIMIT_CORE)[1] in (0, 1)"), "True");
}

fn shared_memory_and_attributes_outside_are_closed(tier: Tier) {
    let world = World::new();
    let diary = world.write("diary", "mine");
    let mut trial = Trial::new(&world, tier, &[]);
    let key = trial.free.child.id();
    let id = trial.control(&format!("ctypes.CDLL(None).shmget({key}, 1, {})", IPC_CREAT | 0o600));
    trial.refuses(&format!("libc('shmget', {key}, 0, 0)"));
    trial.control(&format!("libc('shmctl', {id}, {IPC_RMID}, 0)"));
    trial.refuses(&format!("os.listxattr('{diary}')"));
}

fn its_root_and_proc_are_read_only_and_show_no_init(tier: Tier) {
    let world = World::new();
    let mut trial = Trial::new(&world, tier, &[]);
    let is_read_only = |path| format!("os.statvfs('{path}').f_flag & os.ST_RDONLY > 0");
    let mounts = ["/", "/proc", "/usr", "/tmp"].map(|path| trial.allows(&is_read_only(path)));
    assert_eq!(mounts, ["True", "True", "True", "False"]);
    assert_eq!(trial.allows("[name for name in os.listdir('/proc') if name.isdigit()]"), "['2']");
}
