use mcpctl_packages::Prepared;
use mcpctl_store::code::Check;
use mcpctl_store::{Edit, Registration};
use mcpctl_trust::{Generation, Key, ServerName};

use crate::adding::draft;
use crate::adding::trial::Trial;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Selection;
use crate::render::{self, access, say};
use crate::review::approval::{self, Accepted};
use crate::review::{Changes, Held};

/// Accept a staged update, or what has changed in a server's settings, code or definitions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    only: Selection,
    /// Go on serving the approved description of these items, and ignore changes to it
    #[arg(long, requires = "items")]
    keep_text: bool,
    #[command(flatten)]
    accepted: Accepted,
}

const EXAMPLES: &str = "Examples:
  mcpctl approve files
  mcpctl approve files --tool read_file --keep-text";

pub fn run(context: &Context, arguments: Args) -> Outcome {
    let name = &arguments.name;
    let registration = match context.folders.load(name) {
        Err(mcpctl_store::Error::Unapproved(_)) => return approve_new(context, name),
        Ok(Registration { edit: Edit::Broken(error), .. }) => return Err(error.into()),
        other => other?,
    };
    let (lock, changes) =
        (&registration.lock, Changes::at_rest(context, &registration, Check::Whole)?);
    let is_intact = changes.code.is_empty();
    let (approved, install) = match arguments.only.is_empty() {
        true if changes.is_pending() || lock.staged.is_some() => {
            approval::approve_launch(context, &registration, is_intact, &arguments.accepted)?
        }
        false if !is_intact => {
            return Err(Failure::new(format!(
                "the code of `{name}` has changed, and that comes first"
            ))
            .hint(format!("run `mcpctl approve {name}`")));
        }
        _ => (approve_definitions(context, &registration, &arguments)?, None),
    };
    if approved == lock.current {
        say!("Nothing of `{name}` waits for approval.");
        return Ok(());
    }
    approval::save(context, name, Some(lock), &lock.with_current(approved), install)?;
    approval::done("Approved", name);
    Ok(())
}

/// A server file that was written by hand.
fn approve_new(context: &Context, name: &ServerName) -> Outcome {
    let spec = context.folders.read_unapproved(name)?;
    let Prepared { launch, install, .. } = approval::install(context, &spec, None, true)?;
    access::show(&context.folders, &spec, &launch);
    let probed = Trial { context, name, launch: &launch }.run(&spec)?;
    access::items(&probed.listing.definitions);
    let pins = draft::first_pins(context, name, &spec, &probed)?;
    approval::save(
        context,
        name,
        None,
        &draft::first_lock(draft::generation(spec, launch, pins, probed)),
        install,
    )?;
    approval::done("Approved", name);
    Ok(())
}

fn approve_definitions(
    context: &Context,
    registration: &Registration,
    arguments: &Args,
) -> Outcome<Generation> {
    let (name, mut approved) = (&registration.name, registration.lock.current.clone());
    let mut changes = Changes::default();
    // Naming a blocked item lifts the block, and what it has become meanwhile must be seen first.
    let mut unblocked = registration.lock.clone();
    unblocked.current.pins.blocked.retain(|key| !arguments.only.names(name, key));
    let probed = changes.add_live(context, registration, &unblocked.current.pins)?;
    let pins = &mut unblocked.current.pins;
    let is_known = |key: &Key| {
        pins.get(key).is_some()
            || approved.pins.blocked.contains(key)
            || changes.held.iter().any(|held| held.key == *key)
    };
    let chosen = arguments
        .only
        .keys(name, is_known)
        .map_err(|key| super::block::unknown(name, &key, &approved.pins))?;
    changes.held.retain(|held| chosen.is_empty() || chosen.contains(&held.key));
    changes.gone.clear();
    render::changes::show(&changes);
    approval::refuse_unreviewed(context, registration, &changes)?;
    let question = if arguments.keep_text {
        "Approve this, keeping the approved description?"
    } else {
        "Approve these definitions?"
    };
    let mut pinned = Vec::new();
    let pin = |held: &Held| {
        pins.approve(&held.live, arguments.keep_text);
        pinned.push(held.key.clone());
    };
    approval::pin_held(
        context,
        name,
        &changes.held,
        &arguments.accepted,
        || context.require(question).map(|()| true),
        pin,
    )?;
    if pinned.is_empty() && changes.is_pending() {
        return Err(
            Failure::new("nothing was approved").hint("`--yes` does not cover a high-risk item")
        );
    }
    pins.keep_text.extend(chosen.into_iter().filter(|_| arguments.keep_text));
    (approved.pins, approved.spec) = (unblocked.current.pins, registration.spec.clone());
    (approved.protocol, approved.features) = (probed.revision.as_str().into(), probed.features);
    Ok(approved)
}
