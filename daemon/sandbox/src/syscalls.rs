//! Seccomp: closes the parts of the kernel that neither namespaces nor Landlock divide, and sends
//! to init the calls that it must see.

mod refused;
mod requests;

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use landlock::ABI;
use libc::*;
use seccompiler::SeccompCmpOp::MaskedEq;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule, apply_filter, sock_filter,
};

use crate::error::Step;
use crate::mediator::{METADATA_CALLS, PATH_CALLS, SIGNAL_CALLS, Use};
use crate::notify::Listener;
use refused::Test;

const ATTRIBUTES: &[c_long] = &[
    SYS_getxattr,
    SYS_lgetxattr,
    SYS_listxattr,
    SYS_llistxattr,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
];

/// A filter cannot read these calls' arguments. Told that they do not exist, libraries fall back.
const UNKNOWN: &[c_long] = &[SYS_clone3, SYS_io_uring_setup, SYS_openat2];
/// Every later call is unknown too, until someone has read what it does. So are x32's.
const FIRST_UNREAD: c_long = SYS_fchmodat2;

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;
type Compiled<T> = Result<T, BackendError>;

/// Returns the listener, unless an outer filter has taken the only one.
pub(crate) fn filter(
    has_namespaces: bool,
    note_reads: bool,
    abi: ABI,
) -> crate::error::Result<Option<Listener>> {
    let mediated = mediated(has_namespaces, note_reads, abi).step("compile its seccomp filter")?;
    let listener = Listener::install(&mediated).step("enforce seccomp")?;
    if listener.is_none() && !has_namespaces {
        return Err("another program holds the only one, and without namespaces it is needed")
            .step("open a seccomp listener");
    }
    let refusals =
        refusals(has_namespaces, abi, listener.is_some()).step("compile its seccomp filter")?;
    apply_filter(&[unknown_calls(has_namespaces), refusals].concat()).step("enforce seccomp")?;
    Ok(listener)
}

fn mediated(has_namespaces: bool, note_reads: bool, abi: ABI) -> Compiled<BpfProgram> {
    let mut rules = Rules::from([(SYS_connect, Vec::new())]);
    for (call, usage, _) in PATH_CALLS {
        let plain =
            |flags| rule([(flags, MaskedEq((AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) as u64), 0)]);
        let only_if = match *usage {
            Use::Look | Use::Stat(_) if !note_reads => continue,
            // Without namespaces, an open may be for one of the sandbox's own settings.
            Use::Open(flags) if !note_reads && has_namespaces => {
                Some(rule([(flags as u8, MaskedEq(O_CREAT as u64), O_CREAT)]))
            }
            Use::Stat(flags) => Some(plain(flags)),
            _ => None,
        };
        rules.insert(*call, Vec::from_iter(only_if.transpose()?));
    }
    if !has_namespaces {
        rules.extend(always([SYS_bind, SYS_listen].iter().chain(METADATA_CALLS)));
        rules.extend(always(SIGNAL_CALLS.iter().filter(|_| abi < ABI::V6)));
    }
    // The compiler lacks this action, so another stands in for it.
    let mut program = compile(rules, SeccompAction::Trace(0))?;
    for step in program
        .iter_mut()
        .filter(|step| (u32::from(step.code), step.k) == (BPF_RET | BPF_K, SECCOMP_RET_TRACE))
    {
        step.k = SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

/// Goes in front of the compiled filter, which can express only one error and no range.
fn unknown_calls(has_namespaces: bool) -> BpfProgram {
    let op = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let unknown = UNKNOWN.iter().map(|call| (BPF_JEQ, *call, ENOSYS)).chain([(
        BPF_JGE,
        FIRST_UNREAD,
        ENOSYS,
    )]);
    let unsupported =
        ATTRIBUTES.iter().filter(|_| !has_namespaces).map(|call| (BPF_JEQ, *call, EOPNOTSUPP));
    let mut program = vec![op(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for (test, call, error) in unknown.chain(unsupported) {
        program.push(op(BPF_JMP | test | BPF_K, call as u32, 1));
        program.push(op(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error as u32, 0));
    }
    program
}

fn refusals(has_namespaces: bool, abi: ABI, is_mediated: bool) -> Compiled<BpfProgram> {
    let mut rules = Rules::new();
    for (call, tests) in refused::all(has_namespaces, abi, is_mediated) {
        let only_if = (!tests.is_empty()).then(|| rule(tests)).transpose()?;
        rules.entry(call).or_default().extend(only_if);
    }
    compile(rules, SeccompAction::Errno(EPERM as u32))
}

fn always<'a>(
    calls: impl IntoIterator<Item = &'a c_long>,
) -> impl Iterator<Item = (c_long, Vec<SeccompRule>)> {
    calls.into_iter().map(|call| (*call, Vec::new()))
}

fn compile(rules: Rules, action: SeccompAction) -> Compiled<BpfProgram> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, ARCH.try_into()?)?.try_into()
}

/// Matches when every test holds.
fn rule(tests: impl IntoIterator<Item = Test>) -> Compiled<SeccompRule> {
    let condition = |(argument, comparison, value): Test| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, (value as u32).into())
    };
    SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)
}
