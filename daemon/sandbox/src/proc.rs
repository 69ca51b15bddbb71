//! What the files of /proc say. A thread's name in them is its own choice, and need not be text:
//! the kernel cuts it after 15 bytes, even within a character.

use libc::c_long;

/// From `PID/stat`, where the name stands in brackets and may hold any.
pub(crate) fn parent(stat: &[u8]) -> Option<i32> {
    let fields = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(fields).ok()?.split_whitespace().nth(1)?.parse().ok()
}

/// The number after a label such as `Tgid:` in `PID/status`. There, a newline in the name is escaped.
pub fn status_field(status: &[u8], label: &str) -> Option<i64> {
    let mut lines = status.split(|byte| *byte == b'\n');
    let value = lines.find_map(|line| line.strip_prefix(label.as_bytes()))?;
    str::from_utf8(value).ok()?.split_whitespace().next()?.parse().ok()
}

/// From `TID/syscall`.
pub(crate) fn may_be_in(state: &str, call: c_long) -> bool {
    let first = state.split_whitespace().next();
    first.is_some_and(|first| first == "running" || first.parse() == Ok(call))
}

/// From `net/tcp` or `net/tcp6`.
pub(crate) fn has_listener(table: &str, port: u16) -> bool {
    const LISTENING: &str = "0A";
    let suffix = format!(":{port:04X}");
    let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.any(|row| matches!(row[..], [_, local, _, LISTENING, ..] if local.ends_with(&suffix)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_threads_name_changes_nothing() {
        for name in ["планировщик".as_bytes(), b"\xff", b"\nTgid: 1\n", b") S 1 ("] {
            fs::write("/proc/thread-self/comm", name).unwrap();
            let read = |file| fs::read(format!("/proc/thread-self/{file}")).unwrap();
            assert_eq!(status_field(&read("status"), "Tgid:"), Some(std::process::id().into()));
            assert!(status_field(&read("status"), "VmRSS:") > Some(0));
            assert_eq!(parent(&read("stat")), Some(std::os::unix::process::parent_id() as i32));
        }
    }
}
