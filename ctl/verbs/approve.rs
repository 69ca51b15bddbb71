use mcpctl_store::code::Check;
use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Selection;
use crate::render::{self, say};
use crate::review::approval::{self, Accepted};
use crate::review::{self, Changes};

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

pub fn run(context: &Context, Args { name, only, keep_text, accepted }: Args) -> Outcome {
    let registration = match review::load(context, &name) {
        Err(mcpctl_store::Error::Unapproved(_)) => return approval::approve_new(context, &name),
        loaded => loaded?,
    };
    let lock = &registration.lock;
    let changes = Changes::at_rest(context, &registration, Check::Whole)?;
    let is_intact = changes.code.is_empty();

    let (approved, install) = if only.is_empty() && (changes.is_pending() || lock.staged.is_some())
    {
        approval::approve_launch(context, &registration, is_intact, &accepted)?
    } else if is_intact {
        (approval::approve_definitions(context, &registration, &only, keep_text, &accepted)?, None)
    } else {
        return Err(Failure::new(format!(
            "the code of `{name}` has changed, and that comes first"
        ))
        .hint(format!("run `mcpctl approve {name}`")));
    };

    if approved == lock.current {
        approval::finish_interrupted(context, &name)?;
        say!("Nothing of `{name}` waits for approval.");
    } else {
        approval::save(context, &name, Some(lock), &lock.with_current(approved), install)?;
        render::done("Approved", &name);
        if !only.is_empty()
            && let held @ 1.. = render::state::held(&context.folders.load(&name)?)
        {
            render::note(format_args!("{held} more held; see `mcpctl diff {name}`"));
        }
    }
    Ok(())
}
