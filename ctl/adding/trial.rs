//! A server's first start: agreed beforehand, and explained if it fails.

use std::io::{self, IsTerminal};

use mcpctl_gateway::{Confinement, LaunchError, Probed, Subject, probe_with};
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{Access, Launch, PROJECT, Policy, ServerName, Spec};

use crate::advice;
use crate::context::{Context, with_progress};
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::remote::login::{Browser, log_in};
use crate::render::{self, say};

/// A server may ask for more once it has seen the first token.
const MAX_LOGINS: usize = 2;

pub struct Trial<'a> {
    pub context: &'a Context,
    pub name: &'a ServerName,
    pub launch: &'a Launch,
}

impl Trial<'_> {
    /// Asks about the access that has been shown, and then starts it.
    pub fn run(&self, spec: &Spec) -> Outcome<Probed> {
        if spec.remote.is_some() {
            return self.connect(spec, &Values::new());
        }
        self.context.require("Run it with this access?")?;
        self.start(spec, &Values::new()).map_err(|(failure, _)| failure)
    }

    /// As `run`, but on a terminal it offers to grant what the server was refused, and tries again.
    pub fn run_and_propose(&self, spec: &mut Spec, new_secrets: &mut Values) -> Outcome<Probed> {
        if spec.remote.is_some() {
            return self.connect(spec, new_secrets);
        }
        self.context.require("Run it with this access?")?;
        loop {
            let (mut failure, proposed) = match self.start(spec, new_secrets) {
                Ok(probed) => return Ok(probed),
                Err(failed) => failed,
            };
            // `--yes` agreed to the access that was typed, and not to whatever the server reaches for.
            if *proposed == Policy::default() || self.context.yes || !io::stdin().is_terminal() {
                return Err(failure);
            }
            failure.hint = None;
            failure.report();
            self.context.require("Grant the flags shown above, and try again?")?;
            spec.policy.widen(&proposed);
            if !proposed.net.is_empty() {
                spec.outbound = crate::secrets::outbound(new_secrets);
            }
            settle_hooks(self.context, &mut spec.policy)?;
        }
    }

    /// Logs the user in, if the server asks for that.
    fn connect(&self, spec: &Spec, new_secrets: &Values) -> Outcome<Probed> {
        let Self { context, name, launch } = *self;
        remote::refuse_grants(spec)?;
        let approved = context.folders.read_lock(name)?.map(|lock| lock.current.launch.identity);
        if let Some(other) = approved.filter(|other| *other != launch.identity)
            && spec.secrets().iter().any(|key| !new_secrets.contains_key(*key))
        {
            return Err(Failure::new(format!("the secrets of `{name}` go to {other} only"))
                .hint(format!("run `mcpctl remove {name}`, and add it with its new URL")));
        }
        context.require("Connect to it?")?;
        let (subject, mut logins) = (Subject { name, spec, launch }, 0..MAX_LOGINS);
        loop {
            let error = match with_progress(|progress| {
                progress("Connecting");
                probe_with(&context.folders, subject, None, new_secrets)
            }) {
                Ok(probed) => return Ok(note_problems(probed)),
                Err(error) => error,
            };
            let challenge = match &error.cause {
                LaunchError::Remote(error) => error.challenge().cloned(),
                _ => None,
            };
            if challenge.is_none() {
                return Err(Failure::of_probe(name, error));
            }
            if logins.next().is_none() {
                return Err(Failure::new(format!("`{name}` does not accept the login"))
                    .hint("check that your account has access to it"));
            }
            log_in(context, subject, new_secrets, challenge, Browser::Open)?;
        }
    }

    fn start(&self, spec: &Spec, new_secrets: &Values) -> Result<Probed, (Failure, Box<Policy>)> {
        let Self { context, name, launch } = *self;
        let probed = with_progress(|progress| {
            progress("Starting it in the sandbox");
            probe_with(&context.folders, Subject { name, spec, launch }, None, new_secrets)
        });
        let refusals =
            probed.as_ref().map_or_else(|error| &error.refusals, |probed| &probed.refusals);
        let mut refused = advice::on(&context.folders, spec, launch, &refusals.0);
        refused.retain(|advice| probed.is_err() || advice.suspicious);
        if !refused.is_empty() {
            say!("While starting, it was refused:");
            advice::show(&refused, "");
        }
        match probed {
            Ok(probed) => Ok(note_problems(probed)),
            Err(error) => {
                let mut proposed = Box::<Policy>::default();
                refused.iter().for_each(|advice| proposed.add(&advice.policy));
                let has_exited = matches!(error.cause, LaunchError::Ended(_));
                let mut failure = Failure::of_probe(name, error);
                if has_exited && spec.uses_project() && spec.sample_project.is_none() {
                    failure = failure.hint(
                        "its project was an empty folder; if it needs more, add it from a project's folder",
                    );
                }
                Err((
                    if *proposed == Policy::default() {
                        failure
                    } else {
                        failure.hint("if it should have that access, add the flags shown above")
                    },
                    proposed,
                ))
            }
        }
    }
}

pub fn note_problems(probed: Probed) -> Probed {
    for problem in &probed.listing.problems {
        render::note(format_args!("left out {problem}"));
    }
    probed
}

/// Without namespaces a write grant cannot leave anything out, so the user must know.
pub fn settle_hooks(context: &Context, policy: &mut Policy) -> Outcome {
    if policy.expose_hooks
        || policy.write.is_empty()
        || confinement(context)? == Confinement::Namespaces
    {
        return Ok(());
    }
    let exposed =
        policy.grants().filter(|(_, access)| *access == Access::Write).find_map(|(path, _)| {
            match path.starts_with(PROJECT) {
                true => Some(path.join(".git")),
                false => context.folders.guarded_in(path).example().cloned(),
            }
        });
    if let Some(example) = exposed {
        render::note(format_args!(
            "without namespaces, hooks and settings such as {} are exposed: the server can change them, and git or your editor would then run its code outside the sandbox",
            example.display()
        ));
        context.require("Accept that?")?;
        policy.expose_hooks = true;
    }
    Ok(())
}

pub fn confinement(context: &Context) -> Outcome<Confinement> {
    Confinement::of_machine(&context.folders).map_err(no_sandbox)
}

pub fn no_sandbox(error: LaunchError) -> Failure {
    Failure::new(format!("no server can run here: {error}")).hint("see `mcpctl doctor`")
}

/// Refuses grants now that would stop the server at its next start.
pub fn check_enforceable(
    context: &Context,
    name: &ServerName,
    spec: &Spec,
    launch: &Launch,
) -> Outcome {
    if spec.remote.is_some() {
        return remote::refuse_grants(spec);
    }
    match mcpctl_gateway::check_sandbox(&context.folders, Subject { name, spec, launch }) {
        Err(error @ LaunchError::Sandbox(_)) => Err(Failure::new(error)),
        _ => Ok(()),
    }
}
