use mcpctl_gateway::control::Request;
use mcpctl_protocol::names;
use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{self, state};
use crate::start::Starter;

/// Stop a server's processes and start it again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpctl restart files")]
pub struct Args {
    name: ServerName,
}

pub fn run(context: &Context, Args { name }: Args) -> Outcome {
    if context.folders.load(&name)?.spec.disabled {
        return Err(Failure::new(format!("`{name}` is disabled"))
            .hint(format!("run `mcpctl enable {name}`")));
    }
    Starter::new(&context.folders, names::DEFAULT_MAX)?.wait_until_serving()?;
    let status = context.tell_daemon(&Request::Restart(name.clone()))?;
    let server = state::of_daemon(status.as_ref(), &name)
        .ok_or_else(|| Failure::new("the daemon ended meanwhile").hint("see `mcpctl logs`"))?;
    if let Some(failure) = state::failure(server) {
        return Err(Failure::new(failure));
    }
    render::done("Restarted", &name);
    state::notes(&context.folders.load(&name)?, None).iter().for_each(render::note);
    Ok(())
}
