use mcpctl_trust::{Generation, ServerName, Upgrade};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{self, access};
use crate::review::approval;

/// Go back to the version that the last update replaced. Its access stays as it is now
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpctl rollback files")]
pub struct Args {
    name: ServerName,
}

pub fn run(context: &Context, Args { name }: Args) -> Outcome {
    let registration = context.folders.load(&name)?;
    let lock = &registration.lock;
    if lock.previous.is_none() {
        approval::refuse_local(context, &registration)?;
    }
    let previous = lock.previous.as_ref().ok_or_else(|| {
        Failure::new(format!("`{name}` has no earlier version"))
            .hint(format!("stage one with `mcpctl update {name} --to VERSION`"))
    })?;
    let (spec, launch) =
        approval::with_package_of(context, &registration.spec, (&previous.spec, &previous.launch))?;
    if let Some(upgrade) = Upgrade::between(&lock.current.launch, &launch) {
        render::packages::signers(&upgrade);
        render::packages::steps(&upgrade, "");
    }
    // What the user has blocked since stays blocked.
    let pins = mcpctl_trust::Pins {
        approved: previous.pins.approved.clone(),
        ..lock.current.pins.clone()
    };
    let source = access::source(&launch);
    approval::save(
        context,
        &name,
        Some(lock),
        &lock.with_current(Generation { spec, launch, pins, ..previous.clone() }),
        None,
    )?;
    render::done("Rolled back", format_args!("{name} to {source}"));
    render::note(format_args!(
        "another `rollback` returns to {}",
        access::source(&lock.current.launch)
    ));
    Ok(())
}
