use mcpctl_store::code::Check;
use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::Outcome;
use crate::flags::Selection;
use crate::render;
use crate::review::Changes;

/// Hide a tool and refuse calls to it, until `approve` names it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mcpctl block files --tool write_file\n  mcpctl block files --instructions"
)]
#[command(mut_group("items", |group| group.required(true)))]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    items: Selection,
}

pub fn run(context: &Context, Args { name, items }: Args) -> Outcome {
    let registration = context.folders.load(&name)?;
    let pins = &registration.lock.current.pins;
    let mut changes = Changes::observed(context, &registration);
    let find = |changes: &Changes| items.find(&name, pins, &changes.held);
    // A new tool that only `diff` has seen so far is on no record.
    if find(&changes).is_err()
        && Changes::at_rest(context, &registration, Check::Quick)?.code.is_empty()
    {
        changes.add_live(context, &registration, pins)?;
    }
    let keys = find(&changes)?;

    let mut lock = registration.lock.clone();
    lock.current.pins.blocked.extend(keys.iter().cloned());
    crate::review::approval::save(context, &name, Some(&registration.lock), &lock, None)?;
    keys.iter().for_each(|key| render::done("Blocked", format_args!("{key} of {name}")));
    Ok(())
}
