use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::bridge;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::NameLimit;
use crate::start::Starter;
use crate::toolset::{self, Choice};

/// Speak MCP on standard input and output. This is the command that hosts run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude mcp add --scope user mcpctl -- mcpctl connect
  codex mcp add mcpctl -- mcpctl connect --profile review")]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// The project, for a host that starts its servers in another folder
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    limit: NameLimit,
}

pub fn run(context: &Context, Args { choice, project, limit }: Args) -> Outcome {
    if let Some(folder) = project {
        std::env::set_current_dir(mcpctl_store::paths::expand(&folder, &context.folders.home))
            .map_err(|error| Failure::new(format!("cannot enter {}: {error}", folder.display())))?;
    }
    let hello = choice.hello(limit.max_name);
    // The daemon would offer nothing, but this way the host shows its user why.
    toolset::sight(&context.folders, &hello)?;
    if io::stdin().is_terminal() {
        eprintln!("Waiting for MCP messages. Hosts run this command: see `mcpctl install --help`.");
    }
    let outcome = Starter::with_hello(&context.folders, &hello).and_then(bridge::run);
    outcome.map_err(|error| {
        Failure::new(format!("cannot reach the daemon: {error}"))
            .hint("run `mcpctl daemon` to see it start")
    })
}
