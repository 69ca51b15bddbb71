//! The main job: adding, confining, pinning and calling a server.

pub mod as_root;
mod claude_code;
mod code;
mod confinement;
mod daemon;
mod edits;
mod grants;
mod kernel;
mod landlock_tier;
mod limits;
mod network;
mod network_rig;
mod packages;
mod pins;
mod policies;
mod projects;
pub mod puppet;
mod real_servers;
mod review;
mod secrets;
mod secrets_keyring;
mod shipping;
mod signatures;
mod verbs;
mod why;
