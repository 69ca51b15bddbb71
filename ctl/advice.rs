//! What to make of each refusal: grant it, distrust it, or leave it.

use std::path::{Path, PathBuf};

use console::style;
use mcpctl_store::{Folders, Refusal};
use mcpctl_trust::{Access, Destination, Host, Launch, PROJECT, Policy, Spec};
use serde::Serialize;

use crate::render::{say, visible};

/// With so many refusals in one folder, the folder is proposed.
const MANY: usize = 3;

#[derive(Serialize)]
pub struct Advice {
    pub refused: String,
    /// The flags that would grant it.
    pub grant: Option<String>,
    pub suspicious: bool,
    pub remark: Option<String>,
    #[serde(skip)]
    pub policy: Policy,
}

struct Adviser<'a> {
    folders: &'a Folders,
    policy: &'a Policy,
    launch: &'a Launch,
    hidden: Vec<PathBuf>,
    refusals: &'a [Refusal],
}

/// Suspicious ones come first. What has been granted since is left out.
pub fn on(folders: &Folders, spec: &Spec, launch: &Launch, refusals: &[Refusal]) -> Vec<Advice> {
    let adviser = Adviser {
        folders,
        policy: &spec.policy,
        launch,
        hidden: folders.hidden_resolved(),
        refusals,
    };
    let mut all: Vec<Advice> =
        refusals.iter().filter_map(|refusal| adviser.advise(refusal)).collect();
    all.sort_by(|a, b| {
        (!a.suspicious, &a.grant, &a.refused).cmp(&(!b.suspicious, &b.grant, &b.refused))
    });
    all
}

/// `command` goes before the flags of each grant, which stands once, under all that it would allow.
pub fn show(all: &[Advice], command: &str) {
    for alike in all.chunk_by(|a, b| a.grant.is_some() && a.grant == b.grant) {
        for advice in alike {
            let mark = if advice.suspicious {
                style("SUSPICIOUS ").red().bold().to_string()
            } else {
                String::new()
            };
            say!("{mark}{}", visible(&advice.refused));
            advice.remark.iter().for_each(|remark| say!("    {}", visible(remark)));
        }
        alike[0]
            .grant
            .iter()
            .for_each(|flags| say!("    {}", style(format!("{command}{flags}")).cyan()));
    }
}

impl Advice {
    fn new(refused: String) -> Self {
        Self { refused, grant: None, suspicious: false, remark: None, policy: Policy::default() }
    }

    fn remark(self, remark: impl Into<String>) -> Self {
        Self { remark: Some(remark.into()), ..self }
    }

    fn suspicious(self, remark: impl Into<String>) -> Self {
        Self { suspicious: true, ..self.remark(remark) }
    }

    /// The server chose the value, and users paste the command, so it must be all that it seems.
    fn grant(self, flag: &str, value: &str, policy: Policy) -> Self {
        match shlex::try_quote(value) {
            Ok(quoted) if visible(value) == value => {
                Self { grant: Some(format!("--{flag} {quoted}")), policy, ..self }
            }
            _ => self.suspicious("its name has characters that a terminal hides or obeys"),
        }
    }
}

impl Adviser<'_> {
    fn advise(&self, refusal: &Refusal) -> Option<Advice> {
        match refusal {
            Refusal::Intrusion { path, aside } => aside.symlink_metadata().is_ok().then(|| {
                Advice::new(format!("created {}", path.display())).suspicious(format!(
                    "other programs trust that name; read {} and delete it, or rename it back",
                    aside.display()
                ))
            }),
            Refusal::Read(path) => self.path(path, Access::Read),
            Refusal::Write(path) => self.path(path, Access::Write),
            Refusal::Socket(path) if self.policy.sockets.contains(path) => None,
            Refusal::Socket(path) => {
                let advice = Advice::new(format!("connect to {}", path.display()));
                Some(match self.folders.is_way_out(path) || self.is_hidden(path) {
                    true => advice.suspicious("that socket acts in your name, outside the sandbox"),
                    false => advice.grant(
                        "socket",
                        &path.to_string_lossy(),
                        Policy { sockets: [path.clone()].into(), ..Policy::default() },
                    ),
                })
            }
            Refusal::Listen(port) => (!self.policy.listen.contains(port)).then(|| {
                Advice::new(format!("listen on port {port}")).grant(
                    "listen",
                    &port.to_string(),
                    Policy { listen: [*port].into(), ..Policy::default() },
                )
            }),
            Refusal::Lookup(name)
                if self.policy.net.iter().any(|grant| {
                    grant.covers(&Destination { port: grant.port, ..name.clone() })
                }) =>
            {
                None
            }
            Refusal::Lookup(name) => self.network(format!("look up {name}"), name),
            Refusal::Connect(destination) => {
                self.network(format!("connect to {destination}"), destination)
            }
            Refusal::Private { name, address } => {
                self.network(format!("{name} leads to {address}, which is not public"), address)
            }
        }
    }

    fn network(&self, refused: String, destination: &Destination) -> Option<Advice> {
        let is_metadata = match &destination.host {
            Host::Address(std::net::IpAddr::V4(address)) => {
                address.is_link_local() || address.octets() == [100, 100, 100, 200]
            }
            Host::Address(std::net::IpAddr::V6(address)) => {
                address.segments()[..2] == [0xfd00, 0xec2]
            }
            host => host.is_name_for("metadata.google.internal"),
        };
        if self.policy.net.iter().any(|grant| grant.covers(destination)) {
            return None;
        }
        let advice = Advice::new(refused);
        Some(match is_metadata {
            true => advice.suspicious("clouds hand out credentials there"),
            false => advice.grant(
                "net",
                &destination.to_string(),
                Policy { net: [destination.clone()].into(), ..Policy::default() },
            ),
        })
    }

    fn path(&self, path: &Path, access: Access) -> Option<Advice> {
        let verb = if access == Access::Write { "write" } else { "read" };
        let advice = Advice::new(format!("{verb} {}", path.display()));
        let is_opened = |(grant, given): (&Path, Access)| {
            path.starts_with(grant) && self.is_hidden(grant) && given >= access
        };
        if self.is_hidden(path) && !self.is_code(path) {
            return (!self.policy.grants().any(is_opened)).then(|| {
                advice.suspicious("that is where credentials, or mcpctl's own files, are kept")
            });
        }
        if access == Access::Write && self.is_code(path) {
            return Some(advice.remark("that is its own code, which stays read-only; it may have a setting for where to keep data"));
        }
        if access == Access::Write
            && self.folders.is_guarded_name(path)
            && !self.policy.write.iter().any(|grant| grant == path)
        {
            return Some(advice.suspicious("other programs run what is written there"));
        }
        if self.policy.access(path) >= Some(access) {
            return None;
        }
        let target = self.target(path, access);
        let Ok(target) = self.folders.grantable(&target, access) else {
            return Some(advice.remark(match target.exists() {
                true => "that cannot be granted",
                false => "only what exists can be granted, so create it first",
            }));
        };
        let mut policy = Policy::default();
        if access == Access::Write { &mut policy.write } else { &mut policy.read }
            .insert(target.clone());
        let is_of_project =
            self.policy.read.contains(Path::new(PROJECT)) && access == Access::Write;
        let advice = advice.grant(verb, &target.to_string_lossy(), policy);
        Some(if is_of_project {
            advice
                .remark("if that lies in the project, `--write '${project}'` covers every project")
        } else {
            advice
        })
    }

    /// Programs save a file by making another beside it, so writing takes its folder.
    fn target(&self, path: &Path, access: Access) -> PathBuf {
        // A read grant of the file itself would outweigh a write grant of its folder.
        let stands_alone = path.is_dir() || self.policy.read.contains(path);
        let Some(folder) = path.parent().filter(|_| !stands_alone) else { return path.into() };
        let is_beside = |refusal: &&Refusal| matches!(refusal, Refusal::Read(other) if other.parent() == Some(folder));
        let wants_folder =
            access == Access::Write || self.refusals.iter().filter(is_beside).count() >= MANY;
        let is_narrow = !self.hidden.iter().any(|hidden| hidden.starts_with(folder));
        if wants_folder && is_narrow { folder.into() } else { path.into() }
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    fn is_code(&self, path: &Path) -> bool {
        self.launch
            .code
            .iter()
            .map(|code| &code.path)
            .chain(&self.launch.runtimes)
            .any(|own| path.starts_with(own))
    }
}
