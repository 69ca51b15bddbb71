//! Installs a server's code, with the user at hand for its questions.

use std::collections::BTreeSet;

use mcpctl_gateway::{Confinement, LaunchError, ProbeError, run_task};
use mcpctl_packages::{Caller, Error, Prepared, Versions};
use mcpctl_sandbox::Plan;
use mcpctl_store::Refusal;
use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::signing::SignatureError;
use mcpctl_trust::{Destination, Launch, Spec};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// The newest versions, with nothing built or run. None if only a build would tell them.
pub fn newest_unbuilt(context: &Context, spec: &Spec) -> Outcome<Option<Launch>> {
    let user = &User { context, progress: &|_| {} };
    match mcpctl_packages::prepare(&context.folders, spec, Versions::NewestUnbuilt, user) {
        Err(Error::Unbuilt(_)) => Ok(None),
        prepared => Ok(Some(prepared?.launch)),
    }
}

pub fn install(
    context: &Context,
    spec: &Spec,
    versions: Versions,
    progress: &dyn Fn(&str),
) -> Outcome<Prepared> {
    Ok(mcpctl_packages::prepare(&context.folders, spec, versions, &User { context, progress })?)
}

struct User<'a> {
    context: &'a Context,
    progress: &'a dyn Fn(&str),
}

impl Caller for User<'_> {
    fn progress(&self, step: &str) {
        (self.progress)(step);
    }

    fn allows_build(&self, question: &str) -> Result<bool, Error> {
        self.context.ask(question).map_err(|_| {
            Error::Usage(format!(
                "{question} That needs `--yes` or `--build`, since there is no terminal to ask on"
            ))
        })
    }

    fn agrees_in_person(&self, question: &str) -> bool {
        self.context.ask_in_person(question).unwrap_or(false)
    }

    fn confine(&self, subject: &str, plan: Plan, net: &BTreeSet<Destination>) -> Result<(), Error> {
        let folders = &self.context.folders;
        let tier = Confinement::of_machine(folders)
            .map_err(|error| Error::Usage(error.to_string()))?
            .tier(folders);
        let mut values = Values::new();
        let mut outbound = crate::secrets::outbound(&mut values);
        outbound.values_mut().for_each(|text| *text = secrets::fill(text, &values));
        run_task(folders, &Plan { tier, ..plan }, net, &outbound).map_err(
            |ProbeError { cause, output, refusals }| {
                let refused = refusals.0.into_iter().filter_map(|refusal| match refusal {
                    Refusal::Lookup(host) | Refusal::Connect(host) => Some(host),
                    _ => None,
                });
                match cause {
                    LaunchError::Sandbox(error) => error.into(),
                    cause => Error::Build {
                        subject: subject.into(),
                        cause: cause.to_string(),
                        output,
                        refused: refused.collect(),
                    },
                }
            },
        )
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Error::*;
        let failure = Self::new(&error);
        match error {
            Store(error) => error.into(),
            Tool { tool, output } if ["npm install", "uv pip"].contains(&tool.as_str()) => {
                failure.output(output).hint("check the package's name and version, that its registry can be reached, and that the disk has room")
            }
            Tool { output, .. } => failure.output(output),
            Build { output, refused, .. } if refused.is_empty() => failure.output(output),
            Build { output, refused, .. } => {
                let flags = Vec::from_iter(refused.iter().map(|host| format!("--build-net {host}")));
                failure.output(output).hint(format!("it was refused the network; if it should have that, add {}", flags.join(" ")))
            }
            NotFound(_) => failure.hint("install it, or give its full path"),
            Signature { cause: SignatureError::UnknownKey(_) | SignatureError::Sigstore(_), .. } => {
                failure.hint("if it is newer than the trust roots, run `mcpctl roots --refresh`; otherwise do not run it")
            }
            Signature { cause: SignatureError::Key(_), .. } => {
                failure.hint("`--key` takes the signer's public key, of the same kind as the signature")
            }
            Signature { .. } => failure.hint("do not run this file; get it and its signature again from their publisher"),
            Network { .. } => failure.hint("nothing was changed; try again when it can be reached"),
            Unsigned => failure.hint("give one with `--signature FILE --key PUBKEY_FILE`, or use a registry that passes signatures on"),
            Io(_) | Sandbox(_) | Usage(_) | Unbuilt(_) => failure,
        }
    }
}
