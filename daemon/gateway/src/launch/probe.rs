//! Starts a server once, with a throwaway home, to see what it offers.

use std::time::Duration;

use mcpctl_protocol::{Era, Revision};
use mcpctl_remote::Fault;
use mcpctl_store::{Folders, Refusals};
use mcpctl_trust::Features;
use mcpctl_trust::secrets::Values;

use super::interview::Interview;
use super::{
    Address, Connection, Grace, Heard, Home, LaunchError, Listing, ProbeError, Setting, Subject,
    Transcript, frozen_code,
};
use crate::catalog::granted_folders;
use crate::{lines, outbox};

/// Some legacy servers never answer `server/discover`.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(3);
const REMOTE_DISCOVER_PATIENCE: Duration = Duration::from_secs(20);

pub struct Probed {
    pub revision: Revision,
    pub features: Features,
    pub listing: Listing,
    pub refusals: Refusals,
}

/// With no `era`, it finds out which the server speaks.
pub fn probe(folders: &Folders, subject: Subject, era: Option<Era>) -> Result<Probed, ProbeError> {
    probe_with(folders, subject, era, &Values::new())
}

/// For a server whose secrets are not all stored yet.
pub fn probe_with(
    folders: &Folders,
    subject: Subject,
    era: Option<Era>,
    new_secrets: &Values,
) -> Result<Probed, ProbeError> {
    let plain = |cause: std::io::Error| ProbeError {
        cause: cause.into(),
        output: String::new(),
        refusals: Refusals::default(),
    };
    let frozen = frozen_around(folders, subject);
    let (project, _stand_in) =
        match subject.spec.sample_project.clone().filter(|project| project.is_dir()) {
            _ if !subject.spec.uses_project() => (None, None),
            Some(project) => (Some(project), None),
            None => tempfile::tempdir()
                .map(|empty| (Some(empty.path().into()), Some(empty)))
                .map_err(plain)?,
        };
    let setting =
        Setting { home: Home::Throwaway, project, frozen, new_secrets: new_secrets.clone() };
    let patience = subject.spec.policy.start_timeout();
    let attempt = |era, greeting_time| {
        Transcript::keep(async |transcript| {
            attempt(folders, subject, &setting, era, greeting_time, transcript).await
        })
    };
    if let Some(era) = era {
        return attempt(era, patience);
    }
    // A server may fix its era at the first message, or exit on it, so each attempt starts afresh.
    let is_remote = subject.spec.remote.is_some();
    let first = if is_remote { REMOTE_DISCOVER_PATIENCE } else { DISCOVER_PATIENCE };
    let modern = match attempt(Era::Modern, first.min(patience)) {
        Err(error) if error.cause.may_be_era() => error,
        other => return other,
    };
    match attempt(Era::Legacy, patience) {
        Err(ProbeError { cause: LaunchError::Refused { method: "initialize", .. }, .. })
            if matches!(modern.cause, LaunchError::Silent(_)) =>
        {
            attempt(Era::Modern, patience)
        }
        other => other,
    }
}

/// Sets up the sandbox and runs nothing in it, to learn whether these grants can be enforced.
pub fn check_sandbox(folders: &Folders, subject: Subject) -> Result<(), LaunchError> {
    let setting = Setting {
        home: Home::Throwaway,
        project: None,
        frozen: frozen_around(folders, subject),
        new_secrets: Values::new(),
    };
    let tier = super::Confinement::of_machine(folders)?.tier(folders);
    let code = folders.check_code(subject.launch, super::check_for(subject.spec))?;
    let plan = super::plan::plan(folders, subject, &code, &setting, tier, &Values::new())?;
    Ok(mcpctl_sandbox::check(&mcpctl_sandbox::Plan { command: Vec::new(), ..plan })?)
}

fn frozen_around(folders: &Folders, subject: Subject) -> Vec<std::path::PathBuf> {
    let names = folders.names().map(|(names, _)| names).unwrap_or_default();
    let locks: Vec<_> = names.iter().filter_map(|name| folders.read_lock(name).ok()?).collect();
    frozen_code(subject.spec, locks.iter().map(|lock| &lock.current.launch).chain([subject.launch]))
}

impl LaunchError {
    fn may_be_era(&self) -> bool {
        match self {
            LaunchError::Refused { method, .. } | LaunchError::Unusable { method, .. } => {
                *method == "server/discover"
            }
            LaunchError::Ended(ending) => {
                !matches!(ending, mcpctl_sandbox::Ending::Intruded { .. })
            }
            LaunchError::Remote(error) => {
                matches!(
                    error.fault,
                    Fault::Status(..429 | 500 | 501) | Fault::NoAnswer | Fault::Cut
                )
            }
            LaunchError::Silent(_) | LaunchError::Revision => true,
            _ => false,
        }
    }
}

async fn attempt(
    folders: &Folders,
    subject: Subject<'_>,
    setting: &Setting,
    era: Era,
    greeting_time: Duration,
    transcript: &Transcript,
) -> Result<Probed, LaunchError> {
    let (input, drain) = outbox::channel();
    let connection = Connection::new(input, era);
    let interview = Interview {
        connection: &connection,
        transcript,
        granted: granted_folders(&subject.spec.policy_in(setting.project.as_deref())),
        greeting_time,
        patience: subject.spec.policy.start_timeout(),
        changed: false.into(),
    };

    if let Some(remote) = &subject.spec.remote {
        let address = Address::read(folders, subject, remote, &setting.new_secrets)?;
        let distant = address.connect(era).await?;
        let hear = |heard: Heard| interview.hear(heard, || distant.mask());
        let outcome = tokio::select! {
            biased;
            outcome = interview.run(|listing| distant.admit(listing)) => outcome,
            error = distant.run(drain, &connection, hear) => Err(error.into()),
        };
        distant.close().await;
        return outcome.map_err(|error| distant.mask().error(error));
    }

    let started = super::start(folders, subject, setting.clone())?;
    let mask = started.mask.clone();
    let (process, stdout) = transcript.attach(started, drain)?;
    let listen = lines::read(stdout, |framer| {
        while let Some(frame) = framer.next_frame() {
            connection.receive(frame, &mut |heard| interview.hear(heard, || mask.clone()));
        }
    });
    let outcome = tokio::select! {
        biased;
        outcome = interview.run(|listing| mask.listing(listing)) => Some(outcome),
        () = listen => None,
    };
    let ending = process.stop(if outcome.is_some() { Grace::BRIEF } else { Grace::POLITE }).await;
    outcome.unwrap_or_else(|| Err(ending.into())).map_err(|error| mask.error(error))
}
