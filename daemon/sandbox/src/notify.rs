//! Seccomp's user notifications: system calls that wait for init's word.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::c_long;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use seccompiler::sock_filter;

use crate::proc;

/// Wakes each side on the other's processor, which about halves the cost of a call.
const SYNC_WAKE_UP: u64 = 1;

pub(crate) struct Listener(pub OwnedFd);

pub(crate) struct Call {
    id: u64,
    /// The thread that made it.
    pub thread: i32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

pub(crate) enum Verdict {
    /// The kernel reads the arguments again, so this must never rest on what they point to.
    Continue,
    Done(io::Result<()>),
    /// The call returns this descriptor.
    Open(OwnedFd),
}

impl Listener {
    /// Filters the calling process. None if an outer filter holds the one listener that the kernel allows.
    pub fn install(filter: &[sock_filter]) -> io::Result<Option<Self>> {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_ptr().cast_mut().cast(),
        };
        let install = |flags: libc::c_ulong| {
            let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            // SAFETY: `program` describes `filter`, whose elements have the kernel's layout.
            Errno::result(unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &raw const program,
                )
            })
        };
        // Without this flag, new in Linux 5.19, a signal can interrupt a call that init is carrying out.
        match install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0)) {
            // SAFETY: the call returned a new descriptor, which nothing else owns.
            Ok(descriptor) => Ok(Some(Self(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }))),
            Err(Errno::EBUSY) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn prefer_speed(&self) {
        // SAFETY: this request takes its argument by value. Kernels before 6.6 refuse it, which is harmless.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
    }

    /// None if its maker has been interrupted or killed meanwhile.
    pub fn receive(&self) -> Option<Call> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request fills in one zeroed `seccomp_notif`.
        Errno::result(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
        })
        .ok()?;
        Some(Call {
            id: call.id,
            thread: call.pid as i32,
            number: call.data.nr.into(),
            arguments: call.data.args,
        })
    }

    /// Fails if the call no longer waits. What was read of its thread may then be another's.
    pub fn confirm(&self, call: &Call) -> io::Result<()> {
        // SAFETY: the request reads one u64.
        Ok(Errno::result(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const call.id)
        })
        .map(drop)?)
    }

    pub fn answer(&self, call: &Call, verdict: Verdict) {
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        let done = match verdict {
            Verdict::Continue => {
                answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                Ok(0)
            }
            Verdict::Done(done) => done.map(|()| 0),
            Verdict::Open(file) => self.give(call, file.as_fd()),
        };
        match done {
            Ok(value) => answer.val = value.into(),
            Err(error) => answer.error = -error.raw_os_error().unwrap_or(libc::EPERM),
        }
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only if nobody waits any more.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer)
        };
    }

    fn give(&self, call: &Call, file: BorrowedFd) -> io::Result<i32> {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, libc::O_CLOEXEC as u32);
        let request =
            libc::seccomp_notif_addfd { id: call.id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        Ok(Errno::result(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request)
        })?)
    }
}

impl Call {
    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    /// Fills `bytes` from where an argument points.
    pub fn read(&self, index: usize, bytes: &mut [u8]) -> io::Result<()> {
        let is_whole = self.read_at(self.arguments[index] as usize, bytes)? == bytes.len();
        if is_whole { Ok(()) } else { Err(Errno::EFAULT.into()) }
    }

    fn read_at(&self, base: usize, bytes: &mut [u8]) -> io::Result<usize> {
        let remote = [RemoteIoVec { base, len: bytes.len() }];
        Ok(process_vm_readv(
            nix::unistd::Pid::from_raw(self.thread),
            &mut [IoSliceMut::new(bytes)],
            &remote,
        )?)
    }

    pub fn path(&self, index: usize) -> io::Result<PathBuf> {
        // A read stays within one page, since the next may not be mapped.
        const STEP: usize = 256;
        let (mut path, mut at) = (Vec::new(), self.arguments[index] as usize);
        while path.len() < libc::PATH_MAX as usize {
            let mut chunk = [0; STEP];
            let count = self.read_at(at, &mut chunk[..STEP.min(4096 - at % 4096)])?;
            let end = chunk[..count].iter().position(|byte| *byte == 0);
            path.extend_from_slice(&chunk[..end.unwrap_or(count)]);
            if end.is_some() || count == 0 {
                return Ok(OsString::from_vec(path).into());
            }
            at = at.wrapping_add(count);
        }
        Err(Errno::ENAMETOOLONG.into())
    }

    /// The link in /proc to a folder descriptor of the caller, or to its working folder.
    pub fn folder_link(&self, descriptor: i32) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread).into(),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread).into(),
        }
    }

    /// The very file that an argument names, so that the caller cannot swap it afterwards.
    pub fn descriptor(&self, index: usize) -> io::Result<OwnedFd> {
        let status = std::fs::read(format!("/proc/{}/status", self.thread))?;
        let process = proc::status_field(&status, "Tgid:").and_then(|id| Pid::from_raw(id as i32));
        let process = pidfd_open(process.ok_or(Errno::ESRCH)?, PidfdFlags::empty())?;
        Ok(pidfd_getfd(process, self.int(index), PidfdGetfdFlags::empty())?)
    }
}
