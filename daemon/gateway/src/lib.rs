//! The daemon. One thread runs all of it, so a call crosses no thread and takes no lock.

mod catalog;
pub mod control;
mod daemon;
mod endpoint;
pub mod hello;
mod holds;
mod journal;
mod launch;
mod lines;
mod lists;
mod manager;
mod offer;
mod outbox;
mod queued;
mod recorder;
mod router;
mod rush;
pub mod search;
mod shelf;
mod sight;
mod state;
mod supervisor;
mod watch;
mod width;

pub use catalog::{Catalog, Server, Table};
pub use daemon::{DaemonError, Options, run};
pub use launch::{
    Confinement, LaunchError, Listing, ProbeError, Probed, Subject, check_sandbox, probe,
    probe_with, run_task,
};
pub use rush::Rush;
pub use shelf::Item;
pub use sight::Sight;
pub use width::Width;
