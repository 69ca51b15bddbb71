//! The flags that name access, for `add`, `allow` and `revoke`.

use std::path::{Path, PathBuf};

use mcpctl_store::{Folders, paths};
use mcpctl_trust::{Access, Destination, PROJECT, Policy, secrets};

use super::variable;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[group(id = "grants", multiple = true)]
#[command(next_help_heading = "Grants")]
pub struct Grants {
    /// Read this file or folder. '${project}' is the folder in which the host started
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Read and write this file or folder
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Connect to this host, on port 443 unless named: '*.example.com', localhost:5432, public
    #[arg(long, value_name = "HOST[:PORT]")]
    net: Vec<Destination>,
    /// Connect to this unix socket
    #[arg(long, value_name = "PATH")]
    socket: Vec<PathBuf>,
    /// Be reached on this port of the machine's loopback
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    listen: Vec<u16>,
    /// Get this variable. Without a value, yours is taken. A token becomes a secret
    #[arg(long, short, value_name = "KEY[=VALUE]")]
    env: Vec<String>,
    /// Get this secret as a variable. Its value is taken from your variable, a prompt or standard input
    #[arg(long, value_name = "KEY")]
    secret: Vec<String>,
    /// Ask the host's model for completions
    #[arg(long)]
    sampling: bool,
    /// Without namespaces, run even though the hooks in its write grants cannot be guarded
    #[arg(long)]
    expose_hooks: bool,
}

impl Grants {
    /// What the flags give, checked and in canonical form.
    pub fn to_grant(&self, folders: &Folders) -> Outcome<Policy> {
        let mut policy = Policy {
            read: self.read.iter().cloned().collect(),
            write: self.write.iter().cloned().collect(),
            sockets: self.socket.iter().cloned().collect(),
            env: self.env.iter().map(|text| variable::with_value(text)).collect::<Outcome<_>>()?,
            ..self.pathless()?
        };
        settle_paths(folders, &mut policy).map(|()| policy)
    }

    /// What the flags take from `held`. A path need not exist any more.
    pub fn to_revoke(&self, folders: &Folders, held: &Policy) -> Outcome<Policy> {
        let find = |path: &PathBuf| -> Outcome<PathBuf> {
            let written = if path.starts_with(PROJECT) {
                path.clone()
            } else {
                paths::absolute(path, &folders.home)?
            };
            let is_held = |path: &Path| {
                [&held.read, &held.write, &held.sockets].iter().any(|grants| grants.contains(path))
            };
            Ok(if is_held(&written) || written.is_relative() {
                written
            } else {
                paths::resolve(&written).real
            })
        };
        let all = |paths: &[PathBuf]| paths.iter().map(find).collect::<Outcome<_>>();
        Ok(Policy {
            read: all(&self.read)?,
            write: all(&self.write)?,
            sockets: all(&self.socket)?,
            env: self.env.iter().map(|text| (variable::name(text).into(), String::new())).collect(),
            ..self.pathless()?
        })
    }

    fn pathless(&self) -> Outcome<Policy> {
        // The argument may be the value itself, so it is not repeated.
        if !self.secret.iter().all(|key| secrets::is_key(key)) {
            return Err(Failure::usage(
                "`--secret` takes the name of a variable, and never its value",
            ));
        }
        Ok(Policy {
            net: self.net.iter().cloned().collect(),
            listen: self.listen.iter().copied().collect(),
            secrets: self.secret.iter().cloned().collect(),
            sampling: self.sampling,
            expose_hooks: self.expose_hooks,
            ..Policy::default()
        })
    }
}

/// Checks that each path can be granted, and makes it canonical.
pub fn settle_paths(folders: &Folders, policy: &mut Policy) -> Outcome {
    for (paths, access) in [(&mut policy.read, Access::Read), (&mut policy.write, Access::Write)] {
        *paths = paths.iter().map(|it| folders.grantable(it, access)).collect::<Result<_, _>>()?;
    }
    let sockets = policy.sockets.iter().map(|path| folders.grantable_socket(path));
    policy.sockets = sockets.collect::<Result<_, _>>()?;
    Ok(())
}
