//! What a server's sandbox holds.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use mcpctl_sandbox::{Entry, Kind, Limits, Plan, Tier, is_system};
use mcpctl_store::code::Verified;
use mcpctl_store::{Folders, paths};
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{Access, Launch, PROJECT, Policy, Spec};

use super::filler::Filler;
use super::{Home, LaunchError, Setting, Subject};

/// Lets tests see how the sandbox holds on an older kernel.
const MAX_ABI: &str = "MCPCTL_MAX_LANDLOCK_ABI";

/// The code that a server's write grants could otherwise reach: mcpctl's, and every server's.
pub fn frozen_code<'a>(spec: &Spec, launches: impl Iterator<Item = &'a Launch>) -> Vec<PathBuf> {
    let of_launch = |launch: &'a Launch| {
        let links = launch.links.iter().map(|link| &link.path);
        // Installed packages lie among mcpctl's own files, which no grant reaches.
        let code = launch
            .code
            .iter()
            .map(|code| &code.path)
            .filter(|path| launch.package.is_none() || !launch.entry.starts_with(path));
        code.chain(&launch.runtimes).chain(links).cloned()
    };
    let mut frozen: Vec<PathBuf> = launches.flat_map(of_launch).chain(own_program()).collect();
    frozen.retain(|path| {
        spec.policy.write.iter().any(|grant| {
            grant.starts_with(PROJECT) || path.starts_with(grant) || grant.starts_with(path)
        })
    });
    frozen.sort();
    frozen.dedup();
    frozen
}

fn own_program() -> Option<PathBuf> {
    let path = env::current_exe().ok()?;
    // After an upgrade the new file is the one to protect.
    Some(
        path.to_str()
            .and_then(|text| text.strip_suffix(" (deleted)"))
            .map_or_else(|| path.clone(), PathBuf::from),
    )
}

pub fn plan(
    folders: &Folders,
    subject: Subject,
    code: &Verified,
    setting: &Setting,
    tier: Tier,
    values: &Values,
) -> Result<Plan, LaunchError> {
    let (launch, policy) = (code.launch(), subject.spec.policy_in(setting.project.as_deref()));
    let home = match (&tier, setting.home) {
        (Tier::Landlock { temporary }, Home::Throwaway) => temporary.join("home"),
        _ => folders.private_home(subject.name, launch, setting.project.as_deref()),
    };
    let certificates = certificates(subject.spec);

    let mut entries = Vec::from_iter(
        launch.links.iter().map(|link| Entry::new(&link.path, Kind::Link(link.target.clone()))),
    );
    entries.extend(policy.grants().map(|(path, access)| {
        Entry::new(path, if access == Access::Write { Kind::Write } else { Kind::Read })
    }));
    entries.extend(policy.sockets.iter().map(|path| Entry::new(path, Kind::Socket)));
    let own = launch
        .code
        .iter()
        .map(|code| &code.path)
        .chain(&launch.runtimes)
        .chain(certificates.values());
    entries.extend(own.filter(|path| !is_system(path)).map(|path| Entry::new(path, Kind::Read)));
    if setting.home == Home::Kept {
        folders.create_private_home(&home)?;
    }
    entries.push(Entry::new(
        &home,
        if setting.home == Home::Kept { Kind::Private } else { Kind::Scratch },
    ));
    entries.extend(setting.frozen.iter().map(|path| Entry::new(path, Kind::Freeze)));
    entries.extend(hidden(folders, &policy, launch));
    entries.extend(guarded(folders, subject, &policy, &tier)?);

    let filler = Filler { home: &home, project: setting.project.as_deref(), values };
    Ok(Plan {
        command: launch.command.iter().map(|word| filler.fill(word)).collect(),
        env: filler.environment(launch, &policy, &certificates),
        cwd: launch
            .cwd
            .clone()
            .or(setting.project.clone().filter(|project| policy.access(project).is_some()))
            .unwrap_or(home.clone()),
        entries,
        listen: policy
            .listen
            .iter()
            .copied()
            .filter(|_| setting.home == Home::Kept || tier != Tier::Namespaces)
            .collect(),
        limits: limits(&policy, &tier),
        note_reads: true,
        max_landlock_abi: env::var(MAX_ABI).ok().and_then(|text| text.parse().ok()),
        tier,
    })
}

/// The user's own CA files, by the variables that name them.
fn certificates(spec: &Spec) -> BTreeMap<String, PathBuf> {
    let named = spec
        .outbound
        .iter()
        .filter(|(key, _)| !key.ends_with("_proxy") && !spec.policy.net.is_empty());
    named
        .filter_map(|(key, path)| Some((key.clone(), Path::new(path).canonicalize().ok()?)))
        .collect()
}

fn is_granted(policy: &Policy, path: &Path) -> bool {
    policy.grants().any(|(grant, _)| grant == path)
}

/// A link on the way to a guarded path must not be pointed elsewhere.
fn guard(path: &Path, kind: Kind, policy: &Policy) -> impl Iterator<Item = Entry> + use<> {
    let resolved = paths::resolve(path);
    let itself = Some(resolved.real)
        .filter(|path| !is_granted(policy, path))
        .map(|path| Entry::new(path, kind));
    resolved.links.into_iter().map(|link| Entry::new(link.path, Kind::Anchor)).chain(itself)
}

fn hidden(folders: &Folders, policy: &Policy, launch: &Launch) -> Vec<Entry> {
    // A repository or venv inside the code is not pinned, so it is not there to load from.
    let repositories = launch
        .code
        .iter()
        .flat_map(|code| &code.except)
        .filter(|path| path.ends_with(".git") || path.ends_with(".venv"));
    let repositories = repositories.filter(|path| path.exists() && policy.access(path).is_none());
    let mut hidden = folders.hidden();
    hidden.extend(mcpctl_store::registry_settings(&launch.runtimes));
    hidden.iter().chain(repositories).flat_map(|path| guard(path, Kind::Hide, policy)).collect()
}

fn guarded(
    folders: &Folders,
    subject: Subject,
    policy: &Policy,
    tier: &Tier,
) -> Result<Vec<Entry>, LaunchError> {
    let mut entries = Vec::new();
    if *tier != Tier::Namespaces && policy.expose_hooks {
        return Ok(entries);
    }
    for (grant, _) in policy.grants().filter(|(_, access)| *access == Access::Write) {
        let guarded = folders.guarded_in(grant);
        if let Some(path) = guarded.unsearched {
            return Err(LaunchError::Unsearched(path.display().to_string()));
        }
        if *tier == Tier::Namespaces {
            entries.extend(guarded.paths.iter().flat_map(|path| guard(path, Kind::Freeze, policy)));
        } else if guarded.example().is_some() {
            return Err(LaunchError::Hooks(subject.name.clone()));
        }
    }
    Ok(entries)
}

fn limits(policy: &Policy, tier: &Tier) -> Limits {
    let (memory, by_process) = (policy.memory().as_u64(), !super::cgroup::is_available());
    Limits {
        cgroup: None,
        data: by_process.then_some(memory),
        scratch: Some(memory),
        // Outside a user namespace the kernel would count all of the user's processes.
        processes: (by_process && *tier == Tier::Namespaces).then(|| policy.processes()),
        open_files: Some(policy.open_files()),
    }
}
