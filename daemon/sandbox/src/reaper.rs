//! Finds and ends the program's processes where no PID namespace does that.

use std::collections::HashMap;
use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};
use rustix::process::{WaitOptions, wait};

use crate::proc;

const MAX_DEPTH: usize = 100_000;

fn parent_of(process: i32) -> Option<i32> {
    proc::parent(&fs::read(format!("/proc/{process}/stat")).ok()?)
}

fn descends(process: i32, parent_of: impl Fn(i32) -> Option<i32>) -> bool {
    let mut ancestors =
        std::iter::successors(parent_of(process), |parent| parent_of(*parent)).take(MAX_DEPTH);
    ancestors.any(|ancestor| ancestor == getpid().as_raw())
}

pub(crate) fn is_descendant(process: i32) -> bool {
    descends(process, parent_of)
}

pub(crate) fn signal_descendants(signal: Signal) {
    let processes = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: HashMap<i32, i32> =
        processes.filter_map(|process| Some((process, parent_of(process)?))).collect();
    for process in
        parents.keys().filter(|process| descends(**process, |each| parents.get(&each).copied()))
    {
        let _ = kill(Pid::from_raw(*process), signal);
    }
}

/// Orphans come to this process, so when it has no child, it has no descendant.
pub(crate) fn end_descendants() {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => {
                signal_descendants(Signal::SIGKILL);
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            Err(_) => return,
        }
    }
}
