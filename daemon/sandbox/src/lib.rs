//! Runs one program under Landlock and seccomp, in namespaces where the system allows them.
//!
//! [`spawn`] has the launcher, which is this program re-executed, fork a keeper. The keeper makes
//! the namespaces and forks an init, which builds the root, starts the program and watches over it.

pub mod any_path;
mod channel;
mod confine;
mod eldest;
mod error;
mod events;
mod forward;
mod guard;
mod heap;
mod init;
mod keeper;
mod launcher;
mod layout;
mod lifeline;
mod limits;
mod mediator;
mod mount;
mod network;
mod notify;
mod plan;
mod proc;
mod reaper;
mod root;
mod rules;
mod spawn;
mod sys;
mod syscalls;
mod system;
mod watch;

pub use eldest::Eldest;
pub use error::Error;
pub use events::{Event, Events};
pub use heap::{Heap, release_memory, share_one_heap};
pub use launcher::{LAUNCHER_VERB, run_launcher};
pub use lifeline::{Ending, Lifeline};
pub use limits::Limits;
pub use plan::{Entry, Kind, Plan, Tier};
pub use proc::status_field;
pub use rules::landlock_abi;
pub use spawn::{Spawned, check, spawn};
pub use sys::detach;
pub use system::{NAMESERVER, SYSTEM_PATH, is_system};

/// An init may have hundreds, and their stacks count against its limit on memory.
fn small_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(128 << 10)
}
