use console::style;
use mcpctl_gateway::Confinement;
use mcpctl_gateway::control::Request;
use mcpctl_trust::{Policy, ServerName};
use nix::sys::resource::{Resource, getrlimit};
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::flags::Format;
use crate::render::{self, access, say, state};

/// Show a server's code, access and pins
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcpctl show files\n  mcpctl show files --json")]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    format: Format,
}

pub fn run(context: &Context, Args { name, format }: Args) -> Outcome {
    let folders = &context.folders;
    let registration = folders.load(&name)?;
    let status = context.tell_daemon(&Request::Status)?;
    let (approved, running) =
        (&registration.lock.current, state::of_daemon(status.as_ref(), &name));
    let (spec, launch, pins) = (&registration.spec, &approved.launch, &approved.pins);
    let (file, home, notes) = (
        folders.server_file(&name),
        folders.private_home(&name, launch, None),
        state::notes(&registration, running),
    );
    let is_local = spec.remote.is_none();
    let found = context.confinement(status.as_ref()).ok();
    let confinement = found.as_ref().filter(|_| is_local);
    let has_cgroups = status.as_ref().is_some_and(|status| status.has_cgroups);
    let limits =
        if is_local { limits(&spec.policy, confinement, has_cgroups).into() } else { Vec::new() };
    let (home, state) =
        (is_local.then_some(home), if spec.disabled { "disabled" } else { state::word(running) });
    if format.json {
        let mut policy = spec.policy.clone();
        policy.env.values_mut().for_each(|value| *value = "(not shown)".into());
        return render::json(&json!({
            "name": name, "state": state, "command": spec.command, "url": spec.remote.as_ref().map(|remote| &remote.url),
            "policy": policy,
            "package": launch.package, "code": launch.code, "signature": launch.signer(), "dependencies": launch.dependencies(),
            "unpinned": spec.unpinned, "protocol": approved.protocol, "pins": pins,
            "sandbox": confinement.map(Confinement::name), "limits": limits,
            "file": file, "home": home, "notes": notes,
        }));
    }
    say!("{} ({})", style(&name).bold(), state);
    access::show(folders, spec, launch);
    if is_local {
        access::field("sandbox", confinement.map_or("none; see `mcpctl doctor`", access::tier));
    }
    limits.iter().for_each(|limit| access::field("limit", limit));
    access::field("protocol", &approved.protocol);
    access::field("settings", file.display());
    if let Some(home) = home {
        let each = if spec.uses_project() { "-*, one for each project" } else { "" };
        access::field("home", format_args!("{}{each}", home.display()));
    }
    pins.blocked.iter().for_each(|key| access::field("blocked", key));
    pins.keep_text.iter().for_each(|key| access::field("kept text", key));
    access::items(&pins.approved);
    notes.iter().for_each(render::note);
    Ok(())
}

/// Each limit, and whether the kernel really holds the server to it.
fn limits(policy: &Policy, confinement: Option<&Confinement>, has_cgroups: bool) -> [String; 3] {
    let (memory, processes) = (policy.memory(), policy.processes());
    let most_files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(_, hard)| hard);
    let how_counted = match confinement {
        _ if has_cgroups => "in force (cgroup)",
        Some(Confinement::Namespaces) if nix::unistd::getuid().is_root() => {
            "not in force: the kernel exempts root"
        }
        Some(Confinement::Namespaces) => "in force",
        _ => "not in force: that takes namespaces or a cgroup",
    };
    [
        format!(
            "{memory} of memory, in force {}",
            if has_cgroups {
                "for the whole sandbox (cgroup)"
            } else {
                "for each process's private memory"
            }
        ),
        format!("{processes} processes and threads, {how_counted}"),
        format!("{} open files, in force for each process", policy.open_files().min(most_files)),
    ]
}
