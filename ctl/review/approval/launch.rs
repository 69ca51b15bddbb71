//! New settings, code or packages. They are agreed before they run, and what they list is agreed after.

use mcpctl_gateway::Probed;
use mcpctl_packages::{Line, Prepared, Versions};
use mcpctl_store::code::Check;
use mcpctl_store::{Edit, Install, Registration};
use mcpctl_trust::{Destination, Generation, Launch, Pins, ServerName, Spec, Upgrade};

use super::{Accepted, agreed, is_reviewed, refuse_unreviewed, save};
use crate::adding::trial::Trial;
use crate::adding::{draft, prepare};
use crate::context::{Context, with_progress};
use crate::failure::{Failure, Outcome};
use crate::render::{self, access};
use crate::review::Changes;

pub fn approve_launch(
    context: &Context,
    registration: &Registration,
    is_intact: bool,
    accepted: &Accepted,
) -> Outcome<(Generation, Option<Install>)> {
    let name = &registration.name;
    let (spec, Prepared { launch, install, .. }, is_staged) =
        choose(context, registration, is_intact)?;

    // Read again, now that the code is pinned, so that what is shown is what was pinned.
    let mut changes = Changes::at_rest(context, registration, Check::Quick)?;
    if is_staged {
        changes.add_staged(context, name, &registration.lock);
    }
    let review = refuse_unreviewed(context, registration, &changes);
    // That was what `diff` can tell. An edit may also bring other packages, or another key.
    changes.packages = Upgrade::between(&registration.lock.current.launch, &launch);

    render::changes::show(&changes);
    access::show_named(&context.folders, name, &spec, &launch);
    refuse_other_signer(name, changes.packages.as_ref(), &launch, accepted)?;
    review?;
    refuse_other_owner(name, &spec, &registration.lock.current.launch, &launch)?;
    let probed = Trial { context, name, launch: &launch }.run(&spec)?;
    let pins = pin_listed(context, registration, &changes, &probed, accepted)?;
    Ok((draft::generation(spec, launch, pins, probed), install))
}

/// A server file that was written by hand.
pub fn approve_new(context: &Context, name: &ServerName) -> Outcome {
    let spec = context.folders.read_unapproved(name)?;
    let Prepared { launch, install, .. } = install(context, &spec, None, true)?;
    access::show_named(&context.folders, name, &spec, &launch);
    let probed = Trial { context, name, launch: &launch }.run(&spec)?;
    access::items(&probed.listing.definitions);
    let pins = draft::first_pins(context, name, &spec, &probed)?;
    let lock = draft::first_lock(draft::generation(spec, launch, pins, probed));
    save(context, name, None, &lock, install)?;
    render::done("Approved", name);
    Ok(())
}

/// What was not `shown` before the start takes a question of its own.
fn pin_listed(
    context: &Context,
    registration: &Registration,
    shown: &Changes,
    probed: &Probed,
    accepted: &Accepted,
) -> Outcome<Pins> {
    let (name, mut pins) = (&registration.name, registration.lock.current.pins.clone());
    let mut listed = Changes::default();
    listed.add_listing(context, name, &pins, &probed.listing.definitions);
    listed.gone.retain(|key| !shown.gone.contains(key));
    let was_shown =
        listed.held.iter().all(|held| shown.held.iter().any(|shown| shown.live == held.live));
    if !was_shown || !listed.gone.is_empty() {
        render::changes::show(&listed);
    }
    if !is_reviewed(context, registration, &listed)? {
        render::note(format_args!("these stay held until `mcpctl diff {name}` has shown them"));
        return Ok(pins);
    }
    let ask =
        || Ok(was_shown || context.ask("Approve these definitions? If not, they stay held.")?);
    for held in agreed(context, name, &listed.held, accepted, ask)? {
        pins.approve(&held.live, false);
    }
    Ok(pins)
}

/// What would run, and whether that is the staged update. An edit that names another package outdates that.
fn choose(
    context: &Context,
    Registration { lock, spec, edit, .. }: &Registration,
    is_intact: bool,
) -> Outcome<(Spec, Prepared, bool)> {
    let wanted = if let Edit::Waiting(wanted) = edit { &**wanted } else { spec };
    let source = |spec: &Spec| Line::parse(&spec.command).ok().map(|line| line.source);
    match &lock.staged {
        Some(staged) if source(wanted) == source(spec) && wanted.build == staged.spec.build => {
            let (spec, launch) = with_package_of(context, wanted, (&staged.spec, &staged.launch))?;
            Ok((spec, Prepared { launch, install: None, notes: Vec::new() }, true))
        }
        _ => Ok((wanted.clone(), install(context, wanted, Some(&lock.current), is_intact)?, false)),
    }
}

/// `spec`, with its own arguments and access, on the packages of another generation.
pub fn with_package_of(
    context: &Context,
    spec: &Spec,
    other: (&Spec, &Launch),
) -> Outcome<(Spec, Launch)> {
    let start = |spec: &Spec| Line::parse(&spec.command).map(|line| line.arguments_from);
    let command = [&other.0.command[..start(other.0)?], &spec.command[start(spec)?..]].concat();
    let spec = Spec { command, ..spec.clone() };
    let outdated = |why: String| {
        Failure::new(format!("that version cannot be used: {why}"))
            .hint("stage it again with `mcpctl update`")
    };
    context
        .folders
        .check_code(other.1, Check::Whole)
        .map_err(|error| outdated(error.to_string()))?;
    let launch = mcpctl_packages::reuse(&context.folders, other, &settled(context, &spec)?)?;
    Ok((spec, launch.ok_or_else(|| outdated("it was installed for other settings".into()))?))
}

/// While the spec names the packages of `approved`, they are kept, or else installed again as they were.
fn install(
    context: &Context,
    spec: &Spec,
    approved: Option<&Generation>,
    is_intact: bool,
) -> Outcome<Prepared> {
    let mut spec = settled(context, spec)?;
    if let Some(approved) = approved
        && let Some(launch) =
            mcpctl_packages::reuse(&context.folders, (&approved.spec, &approved.launch), &spec)
                .or_else(|error| if is_intact { Err(error) } else { Ok(None) })?
    {
        if is_intact {
            return Ok(Prepared { launch, install: None, notes: Vec::new() });
        }
        let version = launch.package.map(|package| package.version);
        spec.command = mcpctl_packages::with_version(&spec.command, version.as_deref())
            .unwrap_or(spec.command);
    }
    // An edit is not agreed until after the install.
    let is_new = |host: &&Destination| {
        let before = approved.and_then(|approved| approved.spec.build.as_ref());
        before.is_none_or(|build| !build.net.contains(host))
    };
    let hosts = Vec::from_iter(spec.build.iter().flat_map(|build| &build.net).filter(is_new));
    if !hosts.is_empty() {
        context.require(&format!("Let its builds connect to {}?", access::listed(hosts)))?;
    }
    let versions = approved.map_or(Versions::Usual, |before| Versions::Replacing(&before.launch));
    let prepared = with_progress(|progress| prepare::install(context, &spec, versions, progress))?;
    prepared.notes.iter().for_each(render::note);
    Ok(prepared)
}

pub(super) fn settled(context: &Context, spec: &Spec) -> Outcome<Spec> {
    let mut settled = spec.clone();
    mcpctl_packages::settle_paths(&context.folders, &mut settled.command)?;
    for (path, access) in spec.policy.grants() {
        context.folders.grantable(path, access)?;
    }
    for path in &spec.policy.sockets {
        context.folders.grantable_socket(path)?;
    }
    Ok(settled)
}

/// Until the approval, `secret set` too stores for the earlier program.
fn refuse_other_owner(name: &ServerName, spec: &Spec, old: &Launch, new: &Launch) -> Outcome {
    if spec.remote.is_some() || old.identity == new.identity || spec.secrets().is_empty() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "the secrets of `{name}` go to {} only",
        render::visible(&old.identity)
    ))
    .hint(format!("run `mcpctl remove {name}`, then add it and give its secrets again")))
}

fn refuse_other_signer(
    name: &ServerName,
    upgrade: Option<&Upgrade>,
    new: &Launch,
    accepted: &Accepted,
) -> Outcome {
    let Some((upgrade, first)) =
        upgrade.and_then(|upgrade| Some((upgrade, upgrade.signers.first()?)))
    else {
        return Ok(());
    };
    let token = upgrade.token(new);
    if accepted.signer.as_ref().is_some_and(|accepted| accepted.eq_ignore_ascii_case(&token)) {
        return Ok(());
    }
    let subject = first.dependency.clone().unwrap_or(format!("`{name}`"));
    Err(Failure::new(format!(
        "the signer of {subject} would change from {} to {}",
        first.old, first.new
    ))
    .hint(format!("if you expect that, run `mcpctl approve {name} --signer {token}`")))
}
