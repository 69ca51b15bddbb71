mod host;
mod world;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use host::{Era, Host};
pub use world::{Ran, World};

/// Only ever reached by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

fn path_from(variable: &str, default: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or(default.into()).into()
}

/// These two move when the tests run as a user who cannot read the checkout.
pub fn program() -> PathBuf {
    path_from("MCPCTL_TEST_PROGRAM", env!("CARGO_BIN_EXE_mcpctl"))
}

pub fn source(path: &str) -> PathBuf {
    path_from("MCPCTL_TEST_SOURCE", env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file among the real programs that `tests/install-tools` installs.
pub fn tool(path: &str) -> PathBuf {
    let path = tools().join(path);
    assert!(path.exists(), "{} is missing; run tests/install-tools", path.display());
    path
}

fn tools() -> PathBuf {
    path_from("MCPCTL_TEST_TOOLS", concat!(env!("CARGO_MANIFEST_DIR"), "/target/test-tools"))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// All processes below this one, zombies included. Each comes before its own children.
pub fn descendants(process: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
    let children = String::from_iter(lists);
    let children = children.split_whitespace().flat_map(str::parse);
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}
