use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::Outcome;
use crate::render::{self, say};

/// Offer servers that were disabled again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpctl enable github")]
pub struct Args {
    #[arg(required = true, value_name = "NAME")]
    names: Vec<ServerName>,
}

pub fn run(context: &Context, Args { names }: Args) -> Outcome {
    switch(context, &names, false)
}

pub fn switch(context: &Context, names: &[ServerName], disabled: bool) -> Outcome {
    let (folders, writer) = (&context.folders, context.folders.writer()?);
    // A misspelt name changes nothing.
    names.iter().try_for_each(|name| folders.load(name).map(drop))?;
    let state = if disabled { "Disabled" } else { "Enabled" };
    for name in names {
        let registration = folders.load(name)?;
        let was_so = registration.spec.disabled == disabled;
        writer.amend(&registration, |spec| spec.disabled = disabled)?;
        context.apply()?;
        if was_so {
            say!("`{name}` is {} already.", state.to_lowercase());
        } else {
            render::done(state, name);
        }
    }
    Ok(())
}
