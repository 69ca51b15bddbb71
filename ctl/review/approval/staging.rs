//! A new version, installed beside the approved one and started with nothing of the user's.

use std::path::Path;

use mcpctl_gateway::{Subject, probe_with};
use mcpctl_packages::{Prepared, Versions, names_one_version, with_version};
use mcpctl_store::{Install, Registration};
use mcpctl_trust::{Definition, Launch, PROJECT, Policy, ServerName, Spec, Staged};

use super::launch::settled;
use crate::adding::prepare;
use crate::adding::trial::note_problems;
use crate::context::Context;
use crate::failure::{Failure, Outcome};

const NO_SECRET: &str = "withheld-until-approved";

/// Only what mcpctl has installed has versions to move between.
pub fn refuse_local(context: &Context, Registration { name, lock, .. }: &Registration) -> Outcome {
    if context.folders.install_of(&lock.current.launch).is_some() {
        return Ok(());
    }
    Err(Failure::new(format!("`{name}` is not installed from a package"))
        .hint(format!("when it has changed, `mcpctl diff {name}` shows how")))
}

/// Installs the version `to`, or the newest that the command allows. A command that names one version moves to the newest.
pub fn stage(
    context: &Context,
    registration: &Registration,
    to: Option<&str>,
    progress: &dyn Fn(&str),
) -> Outcome<(Staged, Option<Install>, Vec<String>)> {
    let (mut spec, is_moved) = moved(&registration.spec, to)?;
    let Prepared { launch, install, notes } = prepare::install(
        context,
        &settled(context, &spec)?,
        Versions::After(&registration.lock.current.launch),
        progress,
    )?;
    if let Some(package) = launch.package.as_ref().filter(|_| is_moved) {
        spec.command = with_version(&spec.command, Some(&package.version))?;
    }
    Ok((Staged { spec, launch, definitions: None }, install, notes))
}

/// What `stage` would install. None if only a build would tell.
pub fn look_ahead(context: &Context, registration: &Registration) -> Outcome<Option<Launch>> {
    prepare::newest_unbuilt(context, &settled(context, &moved(&registration.spec, None)?.0)?)
}

fn moved(spec: &Spec, to: Option<&str>) -> Outcome<(Spec, bool)> {
    let is_moved = to.is_some() || names_one_version(&spec.command)?;
    let command = if is_moved { with_version(&spec.command, to)? } else { spec.command.clone() };
    Ok((Spec { command, ..spec.clone() }, is_moved))
}

/// With no grant, an empty home in place of each granted path, and a stand-in for each secret.
pub fn list_in_isolation(
    context: &Context,
    name: &ServerName,
    Staged { spec, launch, .. }: &Staged,
) -> Outcome<Vec<Definition>> {
    let replace = |word: &String| {
        let (option, value) = word.split_at(word.find('=').map_or(0, |at| at + 1));
        let is_code = launch.code.iter().any(|code| Path::new(value).starts_with(&code.path));
        let is_granted = spec.policy.access(Path::new(value)).is_some()
            && !is_code
            && !launch.runtimes.iter().any(|runtime| Path::new(value).starts_with(runtime));
        if is_granted { format!("{option}${{home}}") } else { word.replace(PROJECT, "${home}") }
    };
    let Policy { env, secrets, start_timeout, memory, processes, open_files, .. } =
        spec.policy.clone();
    let env =
        env.into_iter().map(|(key, value)| (key, value.replace(PROJECT, "${home}"))).collect();
    let policy =
        Policy { env, secrets, start_timeout, memory, processes, open_files, ..Policy::default() };
    let spec =
        &Spec { command: spec.command.iter().map(replace).collect(), policy, ..Spec::default() };
    let launch =
        &Launch { command: launch.command.iter().map(replace).collect(), ..launch.clone() };
    let stand_ins = spec.secrets().into_iter().map(|key| (key.into(), NO_SECRET.into())).collect();
    let probed = probe_with(&context.folders, Subject { name, spec, launch }, None, &stand_ins);
    Ok(note_problems(probed.map_err(|error| Failure::of_probe(name, error))?).listing.definitions)
}
