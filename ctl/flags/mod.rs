//! Flags that several verbs take.

mod grants;
mod selection;
mod signature;
mod variable;

pub use grants::{Grants, settle_paths};
pub use selection::Selection;
pub use signature::SignatureFlags;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct NameLimit {
    /// The longest tool name that the host takes
    #[arg(long, value_name = "N", default_value_t = mcpctl_protocol::names::DEFAULT_MAX, value_parser = name_limit)]
    pub max_name: usize,
}

fn name_limit(text: &str) -> Result<usize, String> {
    let smallest = mcpctl_protocol::names::SMALLEST_MAX;
    text.parse()
        .ok()
        .filter(|limit| *limit >= smallest)
        .ok_or(format!("it must be a number, and at least {smallest}"))
}
