use std::fs;

/// The resident bytes of a process and of all below it. Pages that they share count for each.
pub fn of_tree(root: u32) -> u64 {
    let (mut pending, mut kibibytes) = (vec![root], 0);
    while let Some(pid) = pending.pop() {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        kibibytes += mcpctl_sandbox::status_field(&status, "VmRSS:").unwrap_or(0) as u64;
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending.extend(children.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
        }
    }
    kibibytes << 10
}
