use mcpctl_gateway::control::Request;
use mcpctl_trust::ServerName;

use crate::advice;
use crate::context::Context;
use crate::failure::Outcome;
use crate::flags::Format;
use crate::render::{self, say};

/// Show what a server was refused, and the command that would allow it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpctl why files")]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    format: Format,
}

pub fn run(context: &Context, Args { name, format }: Args) -> Outcome {
    let registration = context.folders.load(&name)?;
    // Once it has answered, it has written down all that came before.
    context.tell_daemon(&Request::Status)?;
    let refusals = context.folders.read_refusals(&name, registration.lock.added);
    let all = advice::on(
        &context.folders,
        &registration.spec,
        &registration.lock.current.launch,
        &refusals.0,
    );
    if format.json {
        return render::json(&all);
    }
    if all.is_empty() {
        say!("`{name}` has been refused nothing that it still lacks.");
    }
    advice::show(&all, &format!("mcpctl allow {name} "));
    Ok(())
}
