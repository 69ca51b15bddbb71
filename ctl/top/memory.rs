use std::fs;

/// The resident bytes of a process and of all below it. Pages that they share count for each.
pub fn of_tree(root: u32) -> u64 {
    let (mut pending, mut kibibytes) = (vec![root], 0);
    while let Some(pid) = pending.pop() {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        kibibytes += resident(&status).unwrap_or(0);
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending.extend(children.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
        }
    }
    kibibytes << 10
}

/// In KiB. The process's name, on another line, need not be text.
pub(super) fn resident(status: &[u8]) -> Option<u64> {
    let size = status.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(b"VmRSS:"))?;
    str::from_utf8(size).ok()?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_not_text_hides_no_memory() {
        assert_eq!(resident(b"Name:\t\xd0\nVmHWM:\t  9 kB\nVmRSS:\t  7 kB\n"), Some(7));
    }
}
