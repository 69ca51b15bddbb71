//! Remote servers, as users name them.

mod address;
pub mod login;
mod wrapper;

use mcpctl_trust::secrets::Values;
use mcpctl_trust::{Policy, Remote, Spec};

pub use address::at;
use address::{header, hide};
pub use wrapper::{behind, is_wrapper};

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[command(next_help_heading = "Remote servers")]
pub struct Flags {
    /// Where the server is, in place of a command
    #[arg(long, conflicts_with = "policy")]
    url: Option<String>,
    /// Send this header. Its value is kept as a secret; ${KEY} in it names one
    #[arg(long, value_name = "'NAME: VALUE'", requires = "url", conflicts_with = "command")]
    header: Vec<String>,
    /// An OAuth client registered beforehand, or the URL of a client metadata document
    #[arg(long, value_name = "ID", requires = "url", conflicts_with = "command")]
    client_id: Option<String>,
    /// That client's secret, or ${KEY} to be asked for it
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// The port in that client's redirect URI, http://127.0.0.1:PORT/callback
    #[arg(long, value_name = "PORT", requires = "url", conflicts_with = "command")]
    callback_port: Option<u16>,
}

impl Flags {
    /// Credentials move to `found`.
    pub fn to_remote(&self, found: &mut Values) -> Outcome<Option<Remote>> {
        let Some(url) = &self.url else { return Ok(None) };
        let headers: Vec<_> =
            self.header.iter().map(|text| header(text)).collect::<Outcome<_>>()?;
        Ok(Some(Remote {
            client_id: self.client_id.clone(),
            client_secret: self
                .client_secret
                .as_ref()
                .map(|text| hide("CLIENT_SECRET", text, found)),
            callback_port: self.callback_port,
            ..at(url, &headers, found)?
        }))
    }
}

/// Grants and checks that would seem to confine or verify a server that runs elsewhere.
pub fn refuse_grants(spec: &Spec) -> Outcome {
    let Policy { read, write, net, sockets, listen, secrets, env, .. } = &spec.policy;
    let given = [
        ("--read", !read.is_empty()),
        ("--write", !write.is_empty()),
        ("--net", !net.is_empty()),
        ("--socket", !sockets.is_empty()),
        ("--listen", !listen.is_empty()),
        ("--secret", !secrets.is_empty()),
        ("--env", !env.is_empty()),
        ("--expose-hooks", spec.policy.expose_hooks),
        ("--code", spec.code.is_some()),
        ("--signature", spec.signature.is_some() || spec.policy.require_signature),
        ("--build", spec.build.is_some()),
    ];
    match given.iter().find(|(_, is_given)| *is_given && spec.remote.is_some()) {
        Some((flag, _)) => Err(Failure::usage(format!(
            "`{flag}` means nothing for a remote server, which does not run on this machine"
        ))
        .hint("credentials go in `--header`")),
        None => Ok(()),
    }
}
