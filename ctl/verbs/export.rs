use std::path::PathBuf;

use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{self, count};
use crate::team;

/// Write servers, policies and locks to one file for git, without secrets or personal paths
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mcpctl export --output mcpctl.json\n  mcpctl export git fetch > team.json"
)]
pub struct Args {
    /// Left out, every server is written
    names: Vec<ServerName>,
    /// Left out, it is printed. Paths in the file's folder are written as relative to it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(context: &Context, Args { names, output }: Args) -> Outcome {
    let names = if names.is_empty() { context.folders.names()?.0 } else { names };
    let text = team::export(context, &names, output.as_deref())?;
    let Some(output) = output else {
        render::json_text(&text);
        return Ok(());
    };
    if output.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Failure::usage(format!("{} is not a file", output.display()))
            .hint("without `--output`, it is printed"));
    }
    mcpctl_hosts::replace(&std::path::absolute(&output)?, &(text + "\n"))?;
    render::done(
        "Exported",
        format_args!("{} to {}", count(names.len(), "server"), output.display()),
    );
    Ok(())
}
