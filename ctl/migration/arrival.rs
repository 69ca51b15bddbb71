//! Takes the planned servers through the steps of `add`. One that fails holds up no other.

use std::io::{self, IsTerminal};
use std::sync::Mutex;

use console::style;
use mcpctl_gateway::{LaunchError, Subject, probe_with};
use mcpctl_trust::{Key, Kind};

use super::plan::{Moved, Plan, Sources};
use super::{proposal, report};
use crate::adding::draft::{Candidate, Draft, first_pins};
use crate::adding::trial;
use crate::context::{Context, in_parallel};
use crate::failure::{Failure, Outcome};
use crate::render::{count, say};
use crate::team::vetting;

/// They mostly wait for a registry.
const INSTALLS_AT_ONCE: usize = 6;

/// Takes the drafts out of the plan. None of their code runs.
pub fn install_and_show<'a>(
    context: &Context,
    plan: &mut Plan<'a>,
) -> Vec<(Sources<'a>, Candidate)> {
    let (sources, drafts): (Vec<_>, Vec<_>) = std::mem::take(&mut plan.new).into_iter().unzip();
    let mut candidates = Vec::new();
    for (sources, installed) in sources.into_iter().zip(install_all(context, drafts)) {
        let shown = installed.and_then(|mut candidate| {
            proposal::settle_code(&mut candidate);
            say!();
            let notes = std::mem::take(&mut candidate.draft.notes);
            candidate.show(context)?;
            report::origins(context, &sources, &candidate.draft.spec, &notes);
            if context.yes
                && sources.iter().all(|entry| entry.is_foreign)
                && let Some(key) = vetting::variable_taken(context, &candidate)?
            {
                return Err(proposal::not_given_unasked(&format!("${key}")));
            }
            candidate.complete_secrets(context)?;
            trial::settle_hooks(context, &mut candidate.draft.spec.policy)?;
            Ok(candidate)
        });
        match shown {
            Ok(candidate) => candidates.push((sources, candidate)),
            Err(failure) => plan.leave(&sources, &failure),
        }
    }
    candidates
}

/// In the order of the drafts.
fn install_all(context: &Context, drafts: Vec<Draft>) -> Vec<Outcome<Candidate>> {
    if drafts.is_empty() {
        return Vec::new();
    }
    // No spinner, since it would draw over a question about a build.
    eprintln!("Installing {}", count(drafts.len(), "server"));
    let drafts = Vec::from_iter(drafts.into_iter().map(|draft| Mutex::new(Some(draft))));
    let install =
        |draft: &Mutex<Option<Draft>>| Some(draft.lock().ok()?.take()?.install(context, &|_| {}));
    in_parallel(&drafts, INSTALLS_AT_ONCE, install).into_iter().flatten().collect()
}

/// The user has agreed to all that was shown.
pub fn try_and_register<'a>(
    context: &Context,
    mut candidates: Vec<(Sources<'a>, Candidate)>,
    plan: &mut Plan<'a>,
) {
    let agreed = context.agreed();
    // A login takes as long as the user does.
    candidates.sort_by_key(|(_, candidate)| candidate.draft.spec.remote.is_some());
    for (sources, candidate) in candidates {
        let (name, moved) = (candidate.draft.name.clone(), Moved::all(&sources, &candidate.draft));
        match admit(&agreed, &sources, candidate) {
            Ok(summary) => {
                say!("{} {name}: {summary}", style("Added").green().bold());
                plan.known.extend(moved);
                plan.imported += 1;
            }
            Err(failure) => plan.leave(&sources, &failure),
        }
    }
}

fn admit(context: &Context, sources: &Sources, candidate: Candidate) -> Outcome<String> {
    if candidate.draft.spec.remote.is_some() && !io::stdin().is_terminal() {
        refuse_login(context, &candidate)?;
    }
    let tried = candidate.try_out(context)?;
    let Draft { name, spec, .. } = &tried.candidate.draft;
    let mut pins = first_pins(context, name, spec, &tried.probed)?;
    let is_tool = |key: &&Key| key.kind == Kind::Tool;
    let listed = tried.probed.listing.definitions.iter().map(|it| &it.key).filter(is_tool);
    pins.blocked
        .extend(listed.filter(|key| sources.iter().any(|it| it.filter.hides(&key.name))).cloned());

    let pinned = pins.approved.iter().map(|it| &it.key).filter(is_tool);
    let mut summary = count(pinned.filter(|key| !pins.blocked.contains(key)).count(), "tool");
    if !pins.blocked.is_empty() {
        summary += &format!(", and {} blocked", pins.blocked.len());
    }
    if spec.disabled {
        summary += " (disabled)";
    }
    tried.register_with(context, pins).map(|()| summary)
}

/// Without a terminal nobody is there to log in, and all would wait for the browser.
fn refuse_login(context: &Context, Candidate { draft, launch, .. }: &Candidate) -> Outcome {
    let subject = Subject { name: &draft.name, spec: &draft.spec, launch };
    let Err(error) = probe_with(&context.folders, subject, None, &draft.secrets) else {
        return Ok(());
    };
    Err(match &error.cause {
        LaunchError::Remote(cause) if cause.challenge().is_some() => {
            Failure::new("it needs a login; run this again in a terminal")
        }
        _ => Failure::of_probe(&draft.name, error),
    })
}
