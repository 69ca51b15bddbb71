use mcpctl_store::code::Check;
use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::Outcome;
use crate::flags::Format;
use crate::render::{self, say};
use crate::review::{self, Changes, approval};

/// Show what has changed in a server since it was approved
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcpctl diff files\n  mcpctl diff files --json")]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    format: Format,
}

pub fn run(context: &Context, Args { name, format }: Args) -> Outcome {
    let registration = review::load(context, &name)?;
    let mut changes = Changes::at_rest(context, &registration, Check::Whole)?;
    changes.add_staged(context, &name, &registration.lock);
    // Code that is not approved does not run, and an edit may be the cure for a server that cannot.
    if !changes.is_pending() {
        changes.add_live(context, &registration, &registration.lock.current.pins)?;
    }
    let is_both = registration.lock.staged.is_some() && render::state::held(&registration) > 0;
    let mut serving =
        if is_both { Changes::observed(context, &registration) } else { Changes::default() };
    let shown = [changes.fingerprints()?, serving.fingerprints()?].concat();
    context.folders.write_review(&name, &registration.lock, Some(&shown))?;
    if format.json {
        changes.held.append(&mut serving.held);
        return render::json(&changes);
    }
    render::changes::show(&changes);
    if !changes.is_pending() {
        say!("Nothing of `{name}` waits for approval.");
    } else {
        say!();
        approval::explain(&name, &registration.lock, &changes);
    }
    if serving.is_pending() {
        say!(
            "\nThe approved version has these held. Accept one with `mcpctl approve {name} --tool NAME`."
        );
        render::changes::show(&serving);
    }
    Ok(())
}
