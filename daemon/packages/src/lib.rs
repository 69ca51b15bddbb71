//! Turns a command line into a launch: the very files that it runs, pinned.

mod arguments;
mod error;
mod http;
mod imports;
mod interpreter;
mod job;
mod line;
mod local;
mod names;
mod npm;
mod pin;
mod program;
mod pypi;
mod recipe;
mod repository;
mod roots;
mod source;
mod startup;
mod tool;

use std::path::{Path, PathBuf};

use mcpctl_store::{Folders, Install};
use mcpctl_trust::signing::{Evidence, Member};
use mcpctl_trust::{Launch, Link, Package, Spec};

pub use arguments::{own_arguments, settle_paths};
pub use error::{Error, Result};
pub use interpreter::is_shell_line;
use job::Job;
pub use job::{Caller, Versions};
pub use line::{Line, Source};
pub use names::{names_one_version, with_version};
pub use pin::read_signature;
pub use recipe::{Recipe, recipe};
pub use roots::refresh_roots;

const NOTHING_PINNED: &str = "no code is pinned, since its command names only the system's; if it loads any of yours, name that folder with `--code DIR`";

pub struct Prepared {
    pub launch: Launch,
    /// To be kept once a lock names it.
    pub install: Option<Install>,
    /// Things that the user should know before agreeing.
    pub notes: Vec<String>,
}

/// What a command line was found to run.
#[derive(Default)]
struct Found {
    identity: String,
    package: Option<Package>,
    entry: PathBuf,
    command: Vec<String>,
    code: Vec<PathBuf>,
    runtimes: Vec<PathBuf>,
    venvs: Vec<PathBuf>,
    links: Vec<Link>,
    /// Folders for the front of PATH.
    path: Vec<PathBuf>,
    cwd: Option<PathBuf>,
    signed: Option<(Evidence, Vec<Member>)>,
}

/// Installs the package, if the command names one. None of the server's code runs unconfined.
pub fn prepare(
    folders: &Folders,
    spec: &Spec,
    versions: Versions,
    caller: &dyn Caller,
) -> Result<Prepared> {
    if let Some(remote) = &spec.remote {
        let identity = remote.origin().map_err(Error::Usage)?;
        let launch = Launch { identity, ..Launch::default() };
        return Ok(Prepared { launch, install: None, notes: Vec::new() });
    }
    let line = Line::parse(&spec.command)?;
    if line.source == Source::Local {
        caller.progress("Pinning the code");
        let launch = pin::pin(folders, spec, local::find(folders, spec)?)?;
        let notes = Vec::from_iter(launch.code.is_empty().then(|| NOTHING_PINNED.into()));
        return Ok(Prepared { launch, install: None, notes });
    }
    if let Versions::Of(recipe) = versions
        && !recipe.names_only_versions()
    {
        return Err(Error::usage("its recipe names more than versions of a registry's packages"));
    }
    let (install, arguments) = (folders.new_install()?, &spec.command[line.arguments_from..]);
    let job = Job {
        folders,
        spec,
        caller,
        versions,
        scratch: folders.new_install()?,
        notes: Default::default(),
        other_signers: Default::default(),
    };
    let mut found = match &line.source {
        Source::Project(request) => {
            pypi::project::install(&job, request, arguments, install.path())?
        }
        Source::Npm(request) if spec.code.is_none() => npm::install(&job, request, install.path())?,
        Source::Pypi(request) if spec.code.is_none() => {
            pypi::install(&job, request, install.path())?
        }
        _ => return Err(Error::usage("`--code` is for local programs, and this is a package")),
    };
    found.command.extend_from_slice(arguments);
    found.code.push(install.path().into());
    found.signed.iter().try_for_each(|(evidence, _)| install.write_evidence(evidence))?;
    install.make_read_only()?;
    caller.progress("Pinning the code");
    let mut notes = job.notes.take();
    notes.dedup();
    Ok(Prepared { launch: pin::pin(folders, spec, found)?, install: Some(install), notes })
}

/// The launch of a spec whose packages are those already installed for `approved`.
pub fn reuse(folders: &Folders, approved: (&Spec, &Launch), spec: &Spec) -> Result<Option<Launch>> {
    if approved.0.remote.is_some() || spec.remote.is_some() {
        return Ok(None);
    }
    let (old, new) = (Line::parse(&approved.0.command)?, Line::parse(&spec.command)?);
    let (old_arguments, arguments) =
        (&approved.0.command[old.arguments_from..], &spec.command[new.arguments_from..]);
    let is_same = match old.source {
        Source::Local => false,
        // These decide what of the project is code.
        Source::Project(_) => {
            old_arguments == arguments && approved.0.policy.write == spec.policy.write
        }
        Source::Npm(_) | Source::Pypi(_) => true,
    };
    if !is_same
        || (&old.source, &approved.0.code, &approved.0.build)
            != (&new.source, &spec.code, &spec.build)
    {
        return Ok(None);
    }
    let mut launch = approved.1.clone();
    launch.command.truncate(launch.command.len() - old_arguments.len());
    launch.command.extend_from_slice(arguments);
    pin::sign(folders, spec, launch).map(Some)
}

/// Every sandbox has the system's links already.
fn is_users(link: &Link) -> bool {
    !mcpctl_sandbox::is_system(&link.path) && !link.path.starts_with("/etc")
}

fn text(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| Error::usage(format!("the name of {} is not UTF-8", path.display())))
}
