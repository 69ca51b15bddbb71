//! Reproduces the servers of a team file, or says what differs.

use std::path::Path;

use console::style;
use mcpctl_packages::Versions;
use mcpctl_trust::diff::FieldChange;
use mcpctl_trust::secrets::Values;
use mcpctl_trust::signing::Member;
use mcpctl_trust::{Launch, Pins, ServerName, SignatureFiles, Spec, Upgrade};

use super::{Places, Shared, TeamFile, VERSION, local_code, vetting};
use crate::adding::draft::{self, Draft};
use crate::adding::{bundled, trial};
use crate::context::{Context, with_progress};
use crate::failure::{Failure, Outcome};
use crate::render::{self, access, count, say, visible};
use crate::review::Changes;

pub fn import(
    context: &Context,
    file: &Path,
    signature: Option<SignatureFiles>,
    dry_run: bool,
) -> Outcome {
    let bytes = fs_err::read(file)?;
    if let Some(files) = &signature {
        let signature = mcpctl_packages::read_signature(&context.folders, files, file, &bytes)?;
        say!("{} is signed by {}.", visible(file.display()), visible(signature.signer()));
    }
    let (servers, places) = (parse(file, &bytes)?.servers, Places::new(context, file)?);
    let mut failed = 0;
    for (name, shared) in &servers {
        let outcome = places.localize(&shared.spec).and_then(|spec| {
            match context.folders.is_registered(name) {
                true => compare_registered(context, name, &spec, shared),
                false if dry_run => {
                    say!("{} would be added", style(name).bold());
                    access::show_request(&context.folders, &spec);
                    Ok(())
                }
                false => add(context, name, spec, shared, signature.is_some()),
            }
        });
        if let Err(failure) = outcome {
            failure.report();
            failed += 1;
        }
    }
    match failed {
        0 => Ok(()),
        _ => Err(Failure::new(format!(
            "{failed} of {} could not be reproduced",
            count(servers.len(), "server")
        ))),
    }
}

fn parse(file: &Path, bytes: &[u8]) -> Outcome<TeamFile> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        mcpctl_export: u32,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let invalid = |error: serde_json::Error| {
        Failure::new(format!("{}: {error}", file.display()))
            .hint("if it was edited or merged, write it again with `mcpctl export`")
    };
    match serde_json::from_slice::<Versioned>(bytes).map_err(invalid)?.mcpctl_export {
        VERSION => serde_json::from_slice(bytes).map_err(invalid),
        found => Err(mcpctl_store::Error::Version { path: file.into(), found }.into()),
    }
}

fn add(
    context: &Context,
    name: &ServerName,
    mut spec: Spec,
    shared: &Shared,
    is_signed: bool,
) -> Outcome {
    vetting::refuse_own_tools(name, &spec)?;
    let (folders, policy) = (&context.folders, &mut spec.policy);
    crate::flags::settle_paths(folders, policy)?;
    // Accepting exposed hooks is each user's own choice.
    (policy.expose_hooks, spec.outbound) = Default::default();
    if shared.git_identity {
        policy.env.extend(bundled::git_identity(policy));
    }
    let draft = Draft::new(context, name.clone(), spec, Values::new(), Some("none"))?;
    // The file chose what the package managers fetch, and what builds may reach.
    if !context.yes && draft.spec.remote.is_none() {
        say!("{}", style(name).bold());
        access::show_request(folders, &draft.spec);
        context.require("Install it?")?;
    }
    let versions = shared.recipe.as_ref().map_or(Versions::Usual, Versions::Of);
    let mut candidate = with_progress(|progress| draft.install_as(context, versions, progress))?;
    refuse_other_local_code(context, name, &candidate.launch, shared)?;
    refuse_other_packages(context, name, &candidate.launch, shared)?;
    candidate.show(context)?;
    // The file chose the secrets' names, so none is taken from the user's variables before they agree.
    context.require("Add it with this access?")?;
    if context.yes && !is_signed {
        vetting::refuse_variables(context, &candidate)?;
    }
    candidate.complete_secrets(context)?;
    trial::settle_hooks(context, &mut candidate.draft.spec.policy)?;
    let tried = candidate.try_out(&context.agreed())?;

    let safe = draft::first_pins(context, name, &tried.candidate.draft.spec, &tried.probed)?;
    let is_kept = |pin: &&mcpctl_trust::Definition| {
        safe.approved.contains(pin) || !tried.probed.listing.definitions.contains(pin)
    };
    let scanner = crate::review::scanner(context, name, &shared.pins.approved);
    let approved = shared
        .pins
        .approved
        .iter()
        .filter(is_kept)
        .filter(|pin| !mcpctl_trust::scan::is_high_risk(&scanner.definition(pin)));
    let (pins, mut listed) =
        (Pins { approved: approved.cloned().collect(), ..shared.pins.clone() }, Changes::default());
    listed.add_listing(context, name, &shared.pins, &tried.probed.listing.definitions);
    render::changes::show(&listed);
    tried.register_with(context, pins)?;
    render::done("Added", name);
    match listed.held.len() {
        0 => Ok(()),
        held => Err(Failure::new(format!(
            "`{name}` lists {} that the file does not have, now held",
            count(held, "definition")
        ))
        .hint(format!("see `mcpctl diff {name}`"))),
    }
}

fn compare_registered(
    context: &Context,
    name: &ServerName,
    spec: &Spec,
    shared: &Shared,
) -> Outcome {
    let own = context.folders.load(name)?;
    let launch = &own.lock.current.launch;
    refuse_other_local_code(context, name, launch, shared)?;
    let places = Places::new(context, Path::new("/-"))?;
    let ours =
        places.localize(&super::share(context, &places, context.folders.load(name)?)?.spec)?;
    let mut changes =
        Changes { settings: crate::review::settings(&ours, spec)?, ..Changes::default() };
    changes.add_listing(context, name, &own.lock.current.pins, &shared.pins.approved);
    changes.gone.clear();
    // Behind a mirror, the same packages have other signatures.
    changes.packages =
        Upgrade::between(launch, &with_tree_of(launch, shared)).filter(has_other_bytes);
    for key in shared.pins.blocked.difference(&own.lock.current.pins.blocked) {
        changes.settings.push(FieldChange {
            field: "blocked".into(),
            old: None,
            new: Some(key.to_string()),
        });
    }
    if !changes.is_pending() {
        say!("{} is here already, as in the file.", style(name).bold());
        return Ok(());
    }
    render::changes::show(&changes);
    Err(Failure::new(format!("`{name}` is here already, and the file differs from it as shown"))
        .hint(format!("to take the file's, run `mcpctl remove {name}` and import again")))
}

fn refuse_other_local_code(
    context: &Context,
    name: &ServerName,
    launch: &Launch,
    shared: &Shared,
) -> Outcome {
    if shared.spec.unpinned || local_code(context, launch) == shared.code {
        return Ok(());
    }
    Err(Failure::new(format!("the code of `{name}` here and in the file differ"))
        .hint("check out the same commit as the one who exported it"))
}

/// Another processor or Python takes other files of the same version, and a mirror may carry no signatures.
fn refuse_other_packages(
    context: &Context,
    name: &ServerName,
    launch: &Launch,
    shared: &Shared,
) -> Outcome {
    let Some(upgrade) = Upgrade::between(&with_tree_of(launch, shared), launch) else {
        return Ok(());
    };
    render::packages::signers(&upgrade);
    render::packages::steps(&upgrade, "");
    if has_other_bytes(&upgrade) {
        render::note("these are not the file's packages; another kind of machine may need others");
        if !context.ask_in_person("Go on even so?")? {
            return Err(Failure::new(format!(
                "the packages of `{name}` here and in the file differ"
            ))
            .hint("on a terminal, and without `--yes`, you are asked whether to go on"));
        }
    }
    Ok(())
}

fn with_tree_of(launch: &Launch, shared: &Shared) -> Launch {
    Launch { tree: shared.packages.clone(), ..launch.clone() }
}

fn has_other_bytes(upgrade: &Upgrade) -> bool {
    let identity = |member: &Option<Member>| {
        member.as_ref().map(|member| (member.version.clone(), member.digest.clone()))
    };
    upgrade.steps.iter().any(|step| identity(&step.old) != identity(&step.new))
}
