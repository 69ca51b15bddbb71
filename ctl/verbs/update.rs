mod survey;

use console::style;
use mcpctl_gateway::{Subject, probe};
use mcpctl_store::code::Check;
use mcpctl_trust::{Launch, Lock, ServerName, Staged, Upgrade};

use crate::context::{Context, with_progress};
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, access, say, visible};
use crate::review::Changes;
use crate::review::approval;

/// Stage a server's new version for review, while the approved one goes on serving
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Left out, every server is checked, and nothing is staged or run
    name: Option<ServerName>,
    /// Stage this version, and not the newest
    #[arg(long, value_name = "VERSION", requires = "name")]
    to: Option<String>,
    /// If it cannot list its tools without them, give it its grants and secrets for that
    #[arg(long, requires = "name")]
    with_access: bool,
    /// Drop the staged version
    #[arg(long, requires = "name", conflicts_with_all = ["to", "with_access"])]
    discard: bool,
    #[command(flatten)]
    format: Format,
}

const EXAMPLES: &str = "Examples:
  mcpctl update
  mcpctl update files && mcpctl approve files
  mcpctl update git --to 2026.1.14";

pub fn run(context: &Context, arguments: Args) -> Outcome {
    let Some(name) = &arguments.name else { return survey::report_all(context, &arguments.format) };
    let registration = context.folders.load(name)?;
    let save = |staged, install| {
        let lock = Lock { staged, ..registration.lock.clone() };
        approval::save(context, name, Some(&registration.lock), &lock, install).map(|()| lock)
    };
    if arguments.discard {
        registration
            .lock
            .staged
            .as_ref()
            .ok_or(Failure::new(format!("no update of `{name}` is staged")))?;
        save(None, None)?;
        render::done("Dropped", format_args!("the staged update of {name}"));
        return Ok(());
    }
    let current = &registration.lock.current.launch;
    approval::refuse_local(context, &registration)?;
    if let Some(build) = registration.spec.build.as_ref().filter(|build| !build.net.is_empty()) {
        context.require(&format!(
            "The new version's builds run before you see it, and may connect to {}. Go on?",
            access::listed(&build.net)
        ))?;
    }
    let (mut staged, install, notes) = with_progress(|progress| {
        approval::stage(context, &registration, arguments.to.as_deref(), progress)
    })?;
    let lock = match Upgrade::between(current, &staged.launch) {
        None => save(None, None)?,
        Some(upgrade) => {
            // A server from another signer does not start, even confined, before that is accepted.
            if upgrade.signers.is_empty() && !holds_more(context, &staged.launch, current) {
                list(context, name, &mut staged, arguments.with_access)?;
            }
            save(Some(staged), install)?
        }
    };
    // `approve` would accept edits and changed files with it.
    let mut changes = match lock.staged {
        Some(_) => Changes::at_rest(context, &registration, Check::Whole)?,
        None => Changes::default(),
    };
    changes.add_staged(context, name, &lock);
    if changes.is_pending() {
        context.folders.write_review(name, &lock, Some(&changes.fingerprints()?))?;
    }
    if arguments.format.json {
        render::json(&changes)?;
    } else if changes.is_pending() {
        render::changes::show(&changes);
        notes.iter().for_each(render::note);
        let state =
            if changes.code.is_empty() { "goes on serving" } else { "has changed, and cannot run" };
        say!(
            "\n{} an update of {name}. The approved version {state}.",
            style("Staged").green().bold()
        );
        approval::explain(name, &lock, &changes);
    } else {
        say!("`{name}` is up to date: {}.", visible(access::source(current)));
    }
    match changes.packages.is_some_and(|upgrade| !upgrade.signers.is_empty()) {
        true => Err(Failure::new(format!(
            "the update of `{name}` has lost a signature or changed signer"
        ))),
        false => Ok(()),
    }
}

/// A package chooses its interpreter, and so could choose any folder of the user's that looks like one.
fn holds_more(context: &Context, new: &Launch, old: &Launch) -> bool {
    let outside = |launch: &Launch| {
        let paths = launch.code.iter().map(|code| &code.path).chain(&launch.runtimes);
        Vec::from_iter(paths.filter(|path| !path.starts_with(context.folders.installs())).cloned())
    };
    let known = outside(old);
    outside(new).iter().any(|path| !known.contains(path))
}

fn list(context: &Context, name: &ServerName, staged: &mut Staged, with_access: bool) -> Outcome {
    let isolated = with_progress(|progress| {
        progress("Starting it with none of your files, secrets or network");
        approval::list_in_isolation(context, name, staged)
    });
    staged.definitions = isolated.ok();
    let question = "It does not start without its access. Give the new version its grants and secrets, to list its tools?";
    if staged.definitions.is_none() && (with_access || context.ask_in_person(question)?) {
        let probed = probe(
            &context.folders,
            Subject { name, spec: &staged.spec, launch: &staged.launch },
            None,
        );
        staged.definitions =
            Some(probed.map_err(|error| Failure::of_probe(name, error))?.listing.definitions);
    }
    Ok(())
}
