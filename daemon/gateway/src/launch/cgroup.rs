//! A cgroup for each sandbox, where systemd has delegated the daemon's own.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use mcpctl_trust::{Policy, ServerName};

const CONTROLLERS: [&str; 2] = ["memory", "pids"];

static DELEGATED: OnceLock<PathBuf> = OnceLock::new();

/// Called once, by the daemon. Any other cgroup than its service's belongs to someone else.
pub fn take_over() {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let Some(root) = of_service(&own) else { return };
    match divide(&root) {
        Ok(()) => drop(DELEGATED.set(root)),
        Err(error) => {
            tracing::info!("limits are set for each process, since cgroups cannot be used: {error}")
        }
    }
}

/// The folder of the service's cgroup, if that is the one in this text of `/proc/PID/cgroup`.
pub(super) fn of_service(own: &str) -> Option<PathBuf> {
    let path = own.lines().find_map(|line| line.strip_prefix("0::/"))?;
    path.ends_with("/mcpctl.service").then(|| Path::new("/sys/fs/cgroup").join(path))
}

fn divide(root: &Path) -> io::Result<()> {
    // Without a controller, its limit would be ignored in silence.
    let offered = fs::read_to_string(root.join("cgroup.controllers"))?;
    if let Some(lacking) =
        CONTROLLERS.iter().find(|wanted| !offered.split_whitespace().any(|each| each == **wanted))
    {
        return Err(io::Error::other(format!("the {lacking} controller is not delegated")));
    }
    // A cgroup that divides its resources may hold no process itself.
    fs::create_dir_all(root.join("daemon"))?;
    fs::write(root.join("daemon/cgroup.procs"), "0")?;
    fs::write(
        root.join("cgroup.subtree_control"),
        CONTROLLERS.map(|name| format!("+{name}")).join(" "),
    )
}

pub fn is_available() -> bool {
    DELEGATED.get().is_some()
}

/// Removed when dropped, which works once its last process has gone.
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    pub fn create(name: &ServerName, policy: &Policy) -> io::Result<Option<Self>> {
        DELEGATED.get().map(|root| Self::create_in(root, name, policy)).transpose()
    }

    fn create_in(root: &Path, name: &ServerName, policy: &Policy) -> io::Result<Self> {
        let cgroup = Self(root.join(format!("server-{name}-{}", &mcpctl_store::random_id()[..8])));
        fs::create_dir(&cgroup.0)?;
        fs::write(cgroup.0.join("memory.max"), policy.memory().as_u64().to_string())?;
        // The file is missing where swap is not accounted for.
        let _ = fs::write(cgroup.0.join("memory.swap.max"), policy.memory().as_u64().to_string());
        fs::write(cgroup.0.join("pids.max"), policy.processes().to_string())?;
        Ok(cgroup)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_written_only_where_both_controllers_are_delegated() {
        let root = tempfile::tempdir().unwrap();
        let read = |path: PathBuf| fs::read_to_string(path).unwrap();
        fs::write(root.path().join("cgroup.controllers"), "cpu pids\n").unwrap();
        assert!(divide(root.path()).is_err());
        fs::write(root.path().join("cgroup.controllers"), "cpu memory pids\n").unwrap();
        divide(root.path()).unwrap();
        assert_eq!(read(root.path().join("cgroup.subtree_control")), "+memory +pids");
        let policy =
            Policy { memory: "1 MiB".parse().ok(), processes: Some(7), ..Policy::default() };
        let cgroup = Cgroup::create_in(root.path(), &"a".parse().unwrap(), &policy).unwrap();
        assert_eq!(
            [read(cgroup.0.join("memory.max")), read(cgroup.0.join("pids.max"))],
            ["1048576", "7"]
        );
    }
}
