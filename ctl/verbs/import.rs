use std::path::PathBuf;

use mcpctl_hosts::Survey;
use mcpctl_store::paths;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::SignatureFlags;
use crate::migration::{self, Steps};
use crate::team;

/// Add the servers of a host's file or of a team's, and leave the file as it is
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A host's configuration, or what `export` wrote. Left out, those of all hosts that are found
    file: Option<PathBuf>,
    /// Leave out the host's server of this name
    #[arg(long, value_name = "NAME")]
    skip: Vec<String>,
    /// Show the servers with their access, and add none
    #[arg(long)]
    dry_run: bool,
    /// Print the dry run of a host's file as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    #[command(flatten)]
    signature: SignatureFlags,
}

const EXAMPLES: &str = "Examples:
  mcpctl import --dry-run
  mcpctl import .mcp.json
  mcpctl import ~/.codex/config.toml --skip playwright
  mcpctl import team.json --signature team.json.minisig --key team.pub";

pub fn run(context: &Context, arguments: Args) -> Outcome {
    let Args { file, signature, skip, dry_run, json } = arguments;
    let signature = signature.files(context)?;
    let absolute = |path: PathBuf| paths::absolute(&path, &context.folders.home);
    let (user, file) = (migration::user(context), file.map(absolute).transpose()?);
    let surveys = match file {
        Some(file) if team::is_team_file(&file) => {
            if json || !skip.is_empty() {
                return Err(Failure::usage("`--json` and `--skip` are for a host's file"));
            }
            return team::import(context, &file, signature, dry_run);
        }
        _ if signature.is_some() => {
            return Err(Failure::new(
                "a signature was given, but `export` did not write this file",
            ));
        }
        Some(file) => vec![Survey::of_file(&file, &user, &std::env::current_dir()?)?],
        None => migration::survey(&user, &[]),
    };
    if surveys.is_empty() {
        return Err(migration::no_host().hint("name a file: `mcpctl import FILE`"));
    }
    let steps = Steps { import: true, skip: &skip, dry_run, json, ..Steps::default() };
    migration::run(context, &user, &surveys, steps)
}
