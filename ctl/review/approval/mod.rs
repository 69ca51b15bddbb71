//! What an approval asks, refuses and writes.

mod definitions;
mod launch;
mod staging;

use mcpctl_store::{Install, Registration};
use mcpctl_trust::{Key, Kind, Lock, ServerName};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{self, say, visible};
use crate::review::{Changes, Held};
pub use definitions::approve_definitions;
pub use launch::{approve_launch, approve_new, with_package_of};
pub use staging::{list_in_isolation, look_ahead, refuse_local, stage};

/// What the user has accepted by name, beyond a plain yes.
#[derive(clap::Args, Default)]
pub struct Accepted {
    /// Accept a lost or changed signature, by the id that `diff` gives for it
    #[arg(long, value_name = "ID")]
    pub signer: Option<String>,
    /// Accept one high-risk item, by the digest that `diff` gives for it
    #[arg(long, value_name = "DIGEST")]
    pub risk: Option<String>,
}

/// What the user agrees to: the ordinary items by `ask`, and each high-risk item by itself.
fn agreed<'a>(
    context: &Context,
    name: &ServerName,
    held: &'a [Held],
    accepted: &Accepted,
    ask: impl FnOnce() -> Outcome<bool>,
) -> Outcome<Vec<&'a Held>> {
    let (risky, ordinary): (Vec<&Held>, Vec<&Held>) =
        held.iter().partition(|held| held.is_high_risk());
    let mut agreed = if !ordinary.is_empty() && ask()? { ordinary } else { Vec::new() };
    for held in risky {
        if accepted.risk == Some(held.sha256.short())
            || context
                .ask_in_person(&format!("The {} is HIGH RISK. Approve it even so?", held.key))?
        {
            agreed.push(held);
        } else {
            render::note(format_args!("the {} stays held; {}", held.key, risk_hint(name, held)));
        }
    }
    Ok(agreed)
}

fn risk_hint(name: &ServerName, held: &Held) -> String {
    format!("`{} --risk {}` accepts it", line_for(name, &held.key), held.sha256.short())
}

/// The command that approves one item.
pub fn line_for(name: &ServerName, key: &Key) -> String {
    let item = match key.kind {
        Kind::Instructions => "--instructions".into(),
        kind => format!("--{kind}={}", shlex::try_quote(&visible(&key.name)).unwrap_or_default()),
    };
    format!("mcpctl approve {name} {item}")
}

/// What to run next, after `changes` were shown.
pub fn explain(name: &ServerName, lock: &Lock, changes: &Changes) {
    let Some((upgrade, staged)) = changes.packages.as_ref().zip(lock.staged.as_ref()) else {
        if changes.held.is_empty() {
            return say!("Accept this with `mcpctl approve {name}`.");
        }
        say!("Accept all with `mcpctl approve {name}`, or one with `--tool NAME`.");
        for held in changes.held.iter().filter(|held| held.is_high_risk()) {
            say!("That leaves a high-risk item held; {}.", risk_hint(name, held));
        }
        return say!("Keep one out with `mcpctl block {name} --tool NAME`.");
    };
    if staged.definitions.is_none() {
        say!("The new version has not run, so its definitions are shown when you approve it.");
    }
    let signer = if upgrade.signers.is_empty() {
        String::new()
    } else {
        format!(" --signer {}", upgrade.token(&staged.launch))
    };
    say!(
        "Switch to it with `mcpctl approve {name}{signer}`,\nor drop it with `mcpctl update {name} --discard`."
    );
}

/// With `--yes` nobody reads what is printed now, so what `diff` last showed is what was agreed.
fn is_reviewed(context: &Context, registration: &Registration, changes: &Changes) -> Outcome<bool> {
    if !context.yes {
        return Ok(true);
    }
    let Registration { name, lock, .. } = registration;
    let unreadable = |error| Failure::from(error).hint(format!("run `mcpctl diff {name}` again"));
    let Some(reviewed) = context.folders.read_review(name, lock).map_err(unreadable)? else {
        return Ok(true);
    };
    Ok(changes.fingerprints()?.iter().all(|change| reviewed.contains(change)))
}

fn refuse_unreviewed(context: &Context, registration: &Registration, changes: &Changes) -> Outcome {
    if is_reviewed(context, registration, changes)? {
        return Ok(());
    }
    let name = &registration.name;
    Err(Failure::new(format!("`{name}` has changed again since `mcpctl diff` showed it"))
        .hint(format!("run `mcpctl diff {name}` again")))
}

/// Writes `new`, unless another command has replaced `old` meanwhile.
pub fn save(
    context: &Context,
    name: &ServerName,
    old: Option<&Lock>,
    new: &Lock,
    install: Option<Install>,
) -> Outcome {
    let (folders, writer) = (&context.folders, context.folders.writer()?);
    if folders.read_lock(name)?.as_ref() != old || !folders.is_registered(name) {
        return Err(Failure::new(format!(
            "another command changed `{name}` meanwhile, so nothing was written"
        ))
        .hint("run this again"));
    }
    // A damaged file must stop a change of their owner before it is approved, and not after.
    if old.is_none_or(|old| old.current.launch.identity != new.current.launch.identity) {
        folders.read_secrets(name)?;
    }
    // Interrupted after this, the old version stays in force, and the file names the one that is wanted.
    if let Some(old) = old {
        writer.follow_command(name, &old.current.spec, &new.current.spec)?;
    }
    writer.save_lock(name, new)?;
    install.into_iter().for_each(Install::keep);
    // Only now, since this deletes the secrets of a program that is no longer the server's.
    let claimed = writer.set_secrets(name, Some(&new.current.launch.identity), &Default::default());
    context.apply()?;
    claimed?;
    // What is still held has still been seen. Once nothing is, the review has served.
    if render::state::held(&folders.load(name)?) == 0 && new.staged.is_none() {
        folders.write_review(name, new, None)?;
    }
    Ok(writer.collect_unused()?)
}

/// An interrupted approval may have left the secrets or the login of the earlier program.
pub fn finish_interrupted(context: &Context, name: &ServerName) -> Outcome {
    let writer = context.folders.writer()?;
    if let Some(lock) = context.folders.read_lock(name)? {
        writer.set_secrets(name, Some(&lock.current.launch.identity), &Default::default())?;
    }
    Ok(())
}
