//! Servers that are reached over HTTP, in any of MCP's three transports, and logins to them.

pub mod client;
mod endpoint;
mod error;
mod events;
mod exchange;
mod link;
mod mirror;
mod oauth;
mod reach;
mod streams;
mod target;
mod web;

pub use error::{Error, Fault};
pub use link::{Incoming, Lines, Link};
pub use mirror::Mirrors;
pub use oauth::log_in;
pub use target::{Target, basic_credentials};

pub type Result<T> = std::result::Result<T, Error>;
