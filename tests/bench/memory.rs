//! What processes cost, as /proc tells.

use std::path::Path;
use std::{fs, io};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::support::descendants;

/// Proportional set size: a page that several share counts once among them.
pub fn megabytes(processes: impl IntoIterator<Item = u32>) -> f64 {
    total(processes, "Pss:")
}

pub fn anonymous_megabytes(processes: impl IntoIterator<Item = u32>) -> f64 {
    total(processes, "Pss_Anon:")
}

fn total(processes: impl IntoIterator<Item = u32>, name: &str) -> f64 {
    let of = |pid| {
        let file = format!("/proc/{pid}/smaps_rollup");
        // Only root can read an init's, and leaving it out would flatter mcpctl.
        let is_closed =
            fs::read(&file).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        if is_closed { f64::NAN } else { field(&file, name) as f64 }
    };
    processes.into_iter().map(of).sum::<f64>() * 1024.0 / 1e6
}

/// As after a reboot. A program that was just written is cached in huge pieces, which are mapped whole.
pub fn drop_from_cache(program: &Path) -> io::Result<()> {
    let file = fs::File::open(program)?;
    file.sync_all()?;
    Ok(posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
}

pub fn peak_megabytes(pid: u32) -> f64 {
    field(&format!("/proc/{pid}/status"), "VmHWM:") as f64 * 1024.0 / 1e6
}

/// How often its threads have gone to sleep.
pub fn sleeps(pid: u32) -> u64 {
    threads(pid).map(|thread| field(&format!("{thread}/status"), "voluntary_ctxt_switches:")).sum()
}

/// The process and all below it.
pub fn family(pid: u32) -> Vec<u32> {
    [pid].into_iter().chain(descendants(pid as i32).into_iter().map(|pid| pid as u32)).collect()
}

/// The daemon, its launcher and the init of each sandbox, but no server.
pub fn own_family(daemon: u32) -> Vec<u32> {
    let is_own = |pid: &u32| {
        *pid == daemon
            || fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|words| words.starts_with(b"mcpctl\0"))
    };
    family(daemon).into_iter().filter(is_own).collect()
}

fn threads(pid: u32) -> impl Iterator<Item = String> {
    fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|thread| thread.path().display().to_string())
}

fn field(file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap_or(0)
}
