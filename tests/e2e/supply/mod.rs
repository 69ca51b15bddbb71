//! Signed code and safe updates.

mod builds;
mod files;
mod metadata;
mod poisoning;
pub mod registry;
mod runners;
mod signed;
mod teams;
mod terminal;
mod updates;
