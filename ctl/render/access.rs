//! What a server runs, and what it can reach.

use std::path::Path;

use console::style;
use mcpctl_gateway::Confinement;
use mcpctl_store::Folders;
use mcpctl_trust::{Access, Build, Definition, Kind, Launch, ServerName, Spec};

use super::{count, say, summary, table, visible};

pub fn field(label: &str, value: impl std::fmt::Display) {
    super::wrapped(&format!("  {:<10} ", style(label).dim()), &visible(value));
}

pub fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quoted = words.into_iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
    Vec::from_iter(quoted).join(" ")
}

pub fn source(launch: &Launch) -> String {
    match &launch.package {
        Some(package) => format!("{}:{}@{}", package.ecosystem, package.name, package.version),
        // A project's entry may be an interpreter, or lie in the store.
        None if launch.command.is_empty() || !launch.tree.is_empty() || launch.cwd.is_some() => {
            launch.identity.clone()
        }
        None => launch.entry.display().to_string(),
    }
}

/// All that is known before anything is installed.
pub fn show_request(folders: &Folders, spec: &Spec) {
    show_subject(folders, spec);
    show_grants(folders, spec);
}

fn show_subject(folders: &Folders, spec: &Spec) {
    match &spec.remote {
        Some(remote) => field("url", &remote.url),
        None => field("command", command_line(&spec.command)),
    }
    spec.only_in.iter().for_each(|project| field("only in", short(folders, project)));
    if spec.unpinned {
        field("pins", "none: changes to its code and tools pass unseen");
    }
    if spec.no_prefix {
        field("names", "its tools keep their own, without a prefix");
    }
    if let Some(Build { net }) = &spec.build {
        let net = if net.is_empty() { "none".into() } else { listed(net) };
        field("builds", format_args!("in a sandbox; network: {net}"));
    }
}

pub fn show_named(folders: &Folders, name: &ServerName, spec: &Spec, launch: &Launch) {
    say!("{}", style(name).bold());
    show(folders, spec, launch);
}

pub fn show(folders: &Folders, spec: &Spec, launch: &Launch) {
    show_subject(folders, spec);
    if spec.remote.is_none() {
        show_code(folders, spec, launch);
    }
    show_grants(folders, spec);
}

fn show_code(folders: &Folders, spec: &Spec, launch: &Launch) {
    let short = |path| short(folders, path);
    if launch.package.is_some() {
        field("package", source(launch));
    }
    for code in launch.code.iter().filter(|code| !code.path.starts_with(folders.installs())) {
        let pin = if spec.unpinned {
            "not pinned".to_owned()
        } else {
            format!("sha256 {}", code.digest.short())
        };
        field("code", format_args!("{} ({pin})", short(&code.path)));
    }
    launch.runtimes.iter().for_each(|path| field("runtime", short(path)));
    super::packages::signer_lines(&launch.signer()).for_each(|line| field("signature", line));
    super::packages::summary(launch).into_iter().for_each(|counts| field("depends on", counts));
}

pub fn tier(confinement: &Confinement) -> &'static str {
    match confinement {
        Confinement::Namespaces => "namespaces, Landlock and seccomp",
        Confinement::LandlockOnly(_) => {
            "Landlock and seccomp, without namespaces (see `mcpctl doctor`)"
        }
    }
}

fn short(folders: &Folders, path: &Path) -> String {
    super::short(&folders.home, path.display())
}

pub fn show_grants(folders: &Folders, spec: &Spec) {
    match &spec.remote {
        Some(remote) => {
            field("sandbox", "none: it runs elsewhere, and gets only what hosts send it");
            if !remote.headers.is_empty() {
                field("headers", listed(remote.headers.keys()));
            }
            show_secrets(spec);
        }
        None => show_local_grants(folders, spec),
    }
    if spec.policy.sampling {
        field("sampling", "may ask the host's model");
    }
}

fn show_secrets(spec: &Spec) {
    if !spec.secrets().is_empty() {
        field("secrets", listed(spec.secrets()));
    }
}

fn show_local_grants(folders: &Folders, spec: &Spec) {
    let short = |path| short(folders, path);

    let hidden = folders.hidden_resolved();
    for (path, access) in spec.policy.grants() {
        let remark = if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            " (CREDENTIALS)"
        } else if hidden.iter().any(|hidden| hidden.starts_with(path) && hidden.exists()) {
            " (without credentials and mcpctl's own files)"
        } else {
            ""
        };
        field(
            if access == Access::Write { "write" } else { "read" },
            format_args!("{}{remark}", short(path)),
        );
    }
    field(
        "files",
        if spec.policy.grants().count() == 0 {
            "only a private home and /tmp"
        } else {
            "besides these, a private home and /tmp"
        },
    );
    let policy = &spec.policy;
    field("network", if policy.net.is_empty() { "none".into() } else { listed(&policy.net) });
    if let Some(proxy) =
        ["https_proxy", "all_proxy", "http_proxy"].iter().find_map(|name| spec.outbound.get(*name))
    {
        field("proxy", proxy);
    }
    policy.sockets.iter().for_each(|path| field("socket", short(path)));
    policy.listen.iter().for_each(|port| field("listens", format_args!("localhost:{port}")));
    show_secrets(spec);
    if policy.expose_hooks {
        field("hooks", "exposed where there are no namespaces");
    }
    if !spec.policy.env.is_empty() {
        field("variables", listed(policy.env.keys()));
    }
}

pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

pub fn items(definitions: &[Definition]) {
    for kind in [Kind::Tool, Kind::Prompt, Kind::Template] {
        let of_kind = definitions.iter().filter(|definition| definition.key.kind == kind);
        let rows: Vec<_> = of_kind
            .map(|item| vec![format!("  {}", visible(&item.key.name)), summary(item)])
            .collect();
        if !rows.is_empty() || kind == Kind::Tool {
            say!("{}", style(count(rows.len(), &kind.to_string())).bold());
            table(&rows);
        }
    }
    if let Some(instructions) =
        definitions.iter().find(|definition| definition.key.kind == Kind::Instructions)
    {
        say!("{}", style("Instructions").bold());
        table(&[vec![String::new(), summary(instructions)]]);
    }
}
