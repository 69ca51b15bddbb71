//! How a command line becomes a server. `draft` has the steps, and the others each do one of them.

pub mod bundled;
pub mod draft;
pub mod prepare;
pub mod trial;
pub mod urls;
