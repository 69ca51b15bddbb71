use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;

use mcpctl_gateway::Options;
use tracing_subscriber::fmt::writer::MakeWriterExt;

use crate::context::Context;
use crate::failure::Outcome;

/// Run the daemon in the foreground
#[derive(clap::Args)]
#[command(
    after_help = "With `http = \"127.0.0.1:8931\"` in ~/.config/mcpctl/daemon.toml, every daemon serves HTTP.

Example:
  mcpctl daemon --http 127.0.0.1:8931"
)]
pub struct Args {
    /// Also serve Streamable HTTP at http://ADDR/mcp, such as 127.0.0.1:8931. See `mcpctl token`
    #[arg(long, value_name = "ADDR")]
    http: Option<SocketAddr>,
    /// Leave the caller behind, and close standard error when ready
    #[arg(long, hide = true)]
    detach: bool,
}

pub fn run(context: &Context, Args { http, detach }: Args) -> Outcome {
    if detach {
        mcpctl_sandbox::detach()?;
    }
    let (log, logger) =
        (Mutex::new(context.folders.log(None)), tracing_subscriber::fmt().with_target(false));
    if detach {
        logger.with_writer(log).init()
    } else {
        logger.with_writer(log.and(io::stderr)).init()
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    let on_ready = Box::new(move || {
        if detach {
            // Standard output is /dev/null then.
            let _ = nix::unistd::dup2_stderr(io::stdout());
        }
    });
    Ok(mcpctl_gateway::run(context.folders.clone(), Options { http, on_ready })?)
}
