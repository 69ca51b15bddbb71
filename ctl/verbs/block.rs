use console::style;
use mcpctl_store::code::Check;
use mcpctl_trust::{Key, Pins, ServerName};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Selection;
use crate::render::{say, visible};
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
    let mut changes = Changes::default();
    changes.add_findings(
        &crate::review::scanner(context, &name, &pins.approved),
        pins,
        registration.observed.findings.clone(),
    );
    let find = |changes: &Changes| {
        items.keys(&name, |key| {
            pins.get(key).is_some()
                || pins.blocked.contains(key)
                || changes.held.iter().any(|held| held.key == *key)
        })
    };
    // A new tool that only `diff` has seen so far is on no record.
    if find(&changes).is_err()
        && Changes::at_rest(context, &registration, Check::Quick)?.code.is_empty()
    {
        changes.add_live(context, &registration, pins)?;
    }
    let keys = find(&changes).map_err(|key| unknown(&name, &key, pins))?;

    let mut lock = registration.lock.clone();
    lock.current.pins.blocked.extend(keys.iter().cloned());
    crate::review::approval::save(context, &name, Some(&registration.lock), &lock, None)?;
    keys.iter()
        .for_each(|key| say!("{} {} of {name}.", style("Blocked").green().bold(), visible(key)));
    Ok(())
}

pub fn unknown(name: &ServerName, key: &Key, pins: &Pins) -> Failure {
    let known = pins.approved.iter().map(|pin| &pin.key).chain(&pins.blocked);
    let names = known.filter(|known| known.kind == key.kind).map(|known| &*known.name);
    Failure::new(format!("`{name}` has no {key}")).hint(crate::suggest::among(
        &key.name,
        names,
        &format!("`mcpctl show {name}` lists what it has"),
    ))
}
