use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::Outcome;
use crate::render::{self, say};

/// Stop a server and forget it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl remove files
  mcpctl remove github --purge")]
pub struct Args {
    name: ServerName,
    /// Also delete its private home and secrets, even if it was removed earlier
    #[arg(long)]
    purge: bool,
}

pub fn run(context: &Context, Args { name, purge }: Args) -> Outcome {
    let (folders, writer) = (&context.folders, context.folders.writer()?);
    let (was_registered, has_home) = (folders.is_registered(&name), folders.has_data(&name));
    if !(was_registered || folders.lock_file(&name).exists() || (purge && has_home)) {
        // An interrupted removal may have left these.
        writer.forget_history(&name).and_then(|()| writer.collect_unused())?;
        return Err(mcpctl_store::Error::Unknown(name).into());
    }
    writer.unregister(&name)?;
    // Its processes must be gone before their files are.
    context.apply()?;
    writer.forget_history(&name)?;
    if purge {
        writer.purge(&name)?;
    }
    writer.collect_unused()?;
    render::done("Removed", &name);
    if has_home && !purge {
        say!("Its private home and secrets are kept. `mcpctl remove {name} --purge` deletes them.");
    }
    Ok(())
}
