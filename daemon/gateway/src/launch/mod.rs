//! From a lock to a confined server that has said what it offers.

pub(crate) mod cgroup;
mod connection;
mod events;
mod filler;
mod interview;
mod mask;
mod plan;
mod probe;
mod process;
mod refusals;
mod remote;
mod survey;
mod task;
mod tier;
mod transcript;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::thread::Builder;
use std::time::Duration;

use mcpctl_egress::Proxy;
use mcpctl_sandbox::{Ending, Spawned};
use mcpctl_store::Folders;
use mcpctl_store::code::{Check, CodeError};
use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::{Destination, Launch, ServerName, Spec};

use cgroup::Cgroup;
pub(crate) use connection::{Connection, Heard};
pub(crate) use mask::Mask;
pub(crate) use plan::frozen_code;
pub use probe::{Probed, check_sandbox, probe, probe_with};
pub(crate) use process::{Grace, Process};
use refusals::Sieve;
pub(crate) use remote::Address;
pub use survey::Listing;
pub use task::run_task;
pub use tier::Confinement;
pub use transcript::ProbeError;
use transcript::Transcript;

/// What to launch.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a ServerName,
    pub spec: &'a Spec,
    pub launch: &'a Launch,
}

/// What differs between the launches of one server.
#[derive(Clone)]
pub(crate) struct Setting {
    pub home: Home,
    pub project: Option<PathBuf>,
    /// Other code that its write grants would reach.
    pub frozen: Vec<PathBuf>,
    /// Secrets that are not stored yet.
    pub new_secrets: Values,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Home {
    Kept,
    /// Empty, and with namespaces at the path of the real one, which descriptions may mention.
    Throwaway,
}

pub(crate) struct Started {
    spawned: Spawned,
    cgroup: Option<Cgroup>,
    surroundings: Surroundings,
    pub mask: Mask,
}

impl Started {
    pub fn credentials(&self) -> Vec<PathBuf> {
        self.surroundings.sieve.credentials.clone()
    }
}

/// What it takes to serve a sandbox's events.
struct Surroundings {
    net: BTreeSet<Destination>,
    proxy: Proxy,
    sieve: Sieve,
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(transparent)]
    Store(#[from] mcpctl_store::Error),
    #[error(
        "without namespaces, the hooks and settings in its write grant cannot be guarded; accept that with `mcpctl allow {0} --expose-hooks`, or see `mcpctl doctor`"
    )]
    Hooks(ServerName),
    /// The fault is one host's, and the server is as fit as before.
    #[error(transparent)]
    Project(mcpctl_store::Error),
    /// The server may have chosen the name, so it is kept out of the message.
    #[error(
        "a folder in its write grant cannot be read, so hooks and settings there cannot be guarded; run `chmod u+rX` on it"
    )]
    Unsearched(String),
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sandbox(#[from] mcpctl_sandbox::Error),
    #[error(transparent)]
    Remote(#[from] mcpctl_remote::Error),
    #[error("{0}")]
    Ended(Ending),
    #[error("it did not answer within {}", humantime::format_duration(*.0))]
    Silent(Duration),
    /// `error` is the server's own text, and so is kept out of the message.
    #[error("it answered `{method}` with an error")]
    Refused { method: &'static str, error: String },
    #[error("it speaks no revision of MCP that mcpctl knows")]
    Revision,
    #[error("its answer to `{method}` {problem}")]
    Unusable { method: &'static str, problem: String },
}

impl From<Ending> for LaunchError {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Failed(error) => LaunchError::Sandbox(error),
            other => LaunchError::Ended(other),
        }
    }
}

impl LaunchError {
    /// The server's own words on it, which are for the user and never for hosts.
    pub fn detail(&self) -> &str {
        match self {
            LaunchError::Refused { error, .. } | LaunchError::Unsearched(error) => error,
            LaunchError::Remote(error) => &error.detail,
            _ => "",
        }
    }
}

fn secret_values(folders: &Folders, subject: Subject, new: &Values) -> Result<Values, LaunchError> {
    let stored = subject.spec.secrets().into_iter().filter(|key| !new.contains_key(*key));
    let mut values = folders.secret_values(subject.name, &subject.launch.identity, stored)?;
    values.extend(new.clone());
    Ok(values)
}

fn check_for(spec: &Spec) -> Check {
    if spec.unpinned { Check::SignatureOnly } else { Check::Quick }
}

/// Checks the code, plans the sandbox and starts the server in it. This blocks on the disk.
pub(crate) fn start(
    folders: &Folders,
    subject: Subject,
    mut setting: Setting,
) -> Result<Started, LaunchError> {
    let Subject { name, spec, launch } = subject;
    // They must exist to be hidden.
    folders.create()?;
    // A process's first launch tries a sandbox, which takes about as long as the check of the code.
    let (verified, confinement) = std::thread::scope(|scope| {
        let trial = Builder::new().spawn_scoped(scope, || Confinement::of_machine(folders));
        trial.map(|trial| (folders.check_code(launch, check_for(spec)), trial.join()))
    })?;
    let verified = verified?;
    let project = setting.project.map(|project| folders.project(&project));
    setting.project = project.transpose().map_err(LaunchError::Project)?;
    let values = secret_values(folders, subject, &setting.new_secrets)?;

    let proxy = Proxy::new(
        &spec
            .outbound
            .iter()
            .map(|(key, value)| (key.clone(), secrets::fill(value, &values)))
            .collect(),
    )?;

    let tier = confinement.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?.tier(folders);
    let mut plan = plan::plan(folders, subject, &verified, &setting, tier, &values)?;
    let cgroup = Cgroup::create(name, &spec.policy)?;
    plan.limits.cgroup = cgroup.as_ref().map(|cgroup| cgroup.0.clone());
    let spawned = mcpctl_sandbox::spawn(&plan)?;

    let mask = Mask::new(&values);

    let surroundings = Surroundings {
        net: spec.policy.net.clone(),
        proxy,
        sieve: Sieve::new(folders, &plan, mask.clone()),
    };
    Ok(Started { spawned, cgroup, surroundings, mask })
}
