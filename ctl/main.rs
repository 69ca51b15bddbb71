//! The command line, the stdio bridge and the daemon's entry point.

mod adding;
mod advice;
mod bridge;
mod completion;
mod context;
mod failure;
mod flags;
mod follow;
mod migration;
mod remote;
mod render;
mod review;
mod secrets;
mod start;
mod suggest;
mod team;
mod toolset;
mod top;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static HEAP: mcpctl_sandbox::Heap = mcpctl_sandbox::Heap;

/// Run MCP servers sandboxed, verified and pinned, behind one endpoint.
#[derive(Parser)]
#[command(version, after_help = EXAMPLE)]
struct Cli {
    #[command(subcommand)]
    verb: verbs::Verb,
    /// Agree without being asked, except to high risks and to changes of signer
    #[arg(long, short, global = true)]
    yes: bool,
}

const EXAMPLE: &str = "Example:
  mcpctl add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  claude mcp add --scope user mcpctl -- mcpctl connect";

fn main() -> ExitCode {
    // A process with threads cannot enter a user namespace, so this comes before all else.
    if std::env::args_os().nth(1).is_some_and(|verb| verb == mcpctl_sandbox::LAUNCHER_VERB) {
        mcpctl_sandbox::run_launcher();
    }
    completion::answer_shell();
    match verbs::Resident::try_parse() {
        Ok(verb) => run(false, |context| verb.run(context)),
        Err(_) => match Cli::try_parse() {
            Ok(cli) => run_line(cli),
            Err(error) => {
                verbs::explain_slip(&error).map_or_else(|| error.exit(), |it| it.report())
            }
        },
    }
}

fn run_line(cli: Cli) -> ExitCode {
    run(cli.yes, |context| cli.verb.run(context))
}

fn run(yes: bool, verb: impl FnOnce(&context::Context) -> failure::Outcome) -> ExitCode {
    match context::Context::new(yes).and_then(|context| verb(&context)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
