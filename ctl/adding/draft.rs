//! The steps by which a server is added: drafted, installed, tried out and registered.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use console::style;
use mcpctl_gateway::Probed;
use mcpctl_packages::{Line, Prepared, Versions};
use mcpctl_store::{Install, Observed};
use mcpctl_trust::bundled::{self, Bundled};
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{Generation, Launch, Lock, Pins, ServerName, Spec};

use crate::adding::prepare;
use crate::adding::trial::{self, Trial};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{self, access, say};
use crate::review::Changes;
use crate::{remote, secrets};

/// The bundled policies of servers that are of no use without a folder.
const WORK_IN_A_FOLDER: [&str; 2] = ["filesystem", "git"];

/// A server with its whole policy, before anything is installed.
pub struct Draft {
    pub name: ServerName,
    pub spec: Spec,
    pub bundled: Option<Bundled>,
    pub secrets: Values,
    /// The paths that its arguments name.
    pub named_paths: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// Installed and pinned. It has not run.
pub struct Candidate {
    pub draft: Draft,
    pub launch: Launch,
    install: Option<Install>,
}

/// It has worked in the sandbox.
pub struct Tried {
    pub candidate: Candidate,
    pub probed: Probed,
}

impl Draft {
    /// Completes what the user named with the bundled `policy` (left out, the one for its package),
    /// and takes the secrets out. Relative paths start at the working folder.
    pub fn new(
        context: &Context,
        name: ServerName,
        named: Spec,
        mut secrets: Values,
        policy: Option<&str>,
    ) -> Outcome<Self> {
        let (folders, mut spec) = (&context.folders, Spec { version: Spec::VERSION, ..named });
        secrets::check_names(&spec)?;
        if let Some(remote) = remote::behind(&spec.command, &spec.policy.env, &mut secrets)? {
            (spec.remote, spec.command, spec.policy.env) =
                (Some(remote), Vec::new(), Values::new());
        }
        if spec.remote.is_some() {
            spec.outbound = secrets::outbound(&mut secrets);
            let (named_paths, notes) = Default::default();
            return Ok(Self { name, spec, bundled: None, secrets, named_paths, notes });
        }
        let bundled = match policy {
            Some(name) => bundled::all().find(|bundled| bundled.name == name),
            None => Line::parse(&spec.command)?
                .package()
                .and_then(|(ecosystem, name)| bundled::for_package(ecosystem, &name)),
        };
        let named_paths = mcpctl_packages::settle_paths(folders, &mut spec.command)?;
        let mut policy = spec.policy.clone();
        policy.write.retain(|path| !policy.read.contains(path));
        if let Some(bundled) = &bundled {
            policy = crate::adding::bundled::apply(
                folders,
                bundled,
                policy,
                &mut spec.command,
                &mut secrets,
            )?;
        }
        secrets::take_from_variables(&mut policy, &mut secrets);
        let in_arguments = secrets::take_from_arguments(&mut spec.command, &mut secrets)?;
        let notes = Vec::from_iter(in_arguments.then(|| "a secret in its arguments shows in the process list while it runs; use `--secret` if it can read a variable".to_owned()));
        if !policy.net.is_empty() {
            spec.outbound = secrets::outbound(&mut secrets);
        }
        spec.policy = policy;
        spec.sample_project = folders.project(Path::new(".")).ok().filter(|_| spec.uses_project());
        Ok(Self { name, spec, bundled, secrets, named_paths, notes })
    }

    pub fn lacks_folder(&self) -> bool {
        self.bundled.as_ref().is_some_and(|bundled| WORK_IN_A_FOLDER.contains(&bundled.name))
            && self.spec.policy.grants().count() == 0
    }

    /// Prints nothing and does not depend on the working folder, so several can run at once.
    pub fn install(self, context: &Context, progress: &dyn Fn(&str)) -> Outcome<Candidate> {
        self.install_as(context, Versions::Usual, progress)
    }

    pub fn install_as(
        mut self,
        context: &Context,
        versions: Versions,
        progress: &dyn Fn(&str),
    ) -> Outcome<Candidate> {
        let Prepared { launch, install, notes } =
            prepare::install(context, &self.spec, versions, progress)?;
        self.notes.extend(notes);
        Ok(Candidate { draft: self, launch, install })
    }
}

impl Candidate {
    /// Asks for the secrets that are neither given nor stored.
    pub fn complete_secrets(&mut self, context: &Context) -> Outcome {
        let Draft { name, spec, secrets, .. } = &mut self.draft;
        secrets::complete(context, name, &self.launch.identity, spec, secrets)
    }

    pub fn show(&self, context: &Context) -> Outcome {
        let (Draft { name, spec, bundled, named_paths, notes, .. }, launch) =
            (&self.draft, &self.launch);
        access::show_named(&context.folders, name, spec, launch);
        if spec.remote.is_none() {
            access::field("sandbox", access::tier(&trial::confinement(context)?));
        }
        if let Some(Bundled { name, summary, .. }) = bundled {
            access::field("policy", format_args!("{name} (bundled): {summary}"));
        }
        notes.iter().for_each(render::note);
        for path in named_paths.iter().filter(|path| !is_reachable(path, spec, launch)) {
            render::note(format_args!(
                "{} is on its command line, but not granted; see --read and --write",
                path.display()
            ));
        }
        Ok(())
    }

    /// Asks whether it may run, and starts it once.
    pub fn try_out(mut self, context: &Context) -> Outcome<Tried> {
        let Draft { name, spec, secrets, .. } = &mut self.draft;
        trial::settle_hooks(context, &mut spec.policy)?;
        let probed =
            Trial { context, name, launch: &self.launch }.run_and_propose(spec, secrets)?;
        Ok(Tried { candidate: self, probed })
    }
}

impl Tried {
    pub fn register(self, context: &Context) -> Outcome {
        let pins = first_pins(
            context,
            &self.candidate.draft.name,
            &self.candidate.draft.spec,
            &self.probed,
        )?;
        self.register_with(context, pins)
    }

    /// What it lists besides `pins` is held.
    pub fn register_with(self, context: &Context, pins: Pins) -> Outcome {
        let Candidate { draft: Draft { name, spec, secrets, .. }, launch, install } =
            self.candidate;
        let findings = pins.compare(&self.probed.listing.definitions);
        let lock = first_lock(generation(spec, launch, pins, self.probed));
        let writer = context.folders.writer()?;
        refuse_taken(context, &name)?;
        secrets::store(context, &writer, &name, Some(&lock.current.launch.identity), &secrets)?;
        writer.register(&name, &lock)?;
        if !findings.is_empty() {
            // So that `list` tells of them before the daemon has first seen the server.
            context.folders.write_observed(
                &name,
                lock.added,
                &Observed { findings, ..Observed::default() },
            )?;
        }
        install.into_iter().for_each(Install::keep);
        writer.collect_unused()?;
        drop(writer);
        context.apply()
    }
}

/// All that a new server lists, but for what the scan holds back.
pub fn first_pins(
    context: &Context,
    name: &ServerName,
    spec: &Spec,
    probed: &Probed,
) -> Outcome<Pins> {
    let (mut pins, mut listed) = (Pins::default(), Changes::default());
    listed.add_listing(context, name, &pins, &probed.listing.definitions);
    for held in listed.held.iter().filter(|held| !held.warnings.is_empty()) {
        say!("{}", style(render::visible(&held.key)).yellow().bold());
        render::changes::warnings(&held.warnings);
    }
    let risky = Vec::from_iter(
        listed
            .held
            .iter()
            .filter(|held| held.is_high_risk() && !spec.unpinned)
            .map(|held| &held.key),
    );
    pins.approved = probed
        .listing
        .definitions
        .iter()
        .filter(|each| !risky.contains(&&each.key))
        .cloned()
        .collect();
    if !risky.is_empty() {
        render::note(format_args!(
            "{} held as high-risk; see `mcpctl diff {name}`",
            render::count(risky.len(), "item")
        ));
    }
    if probed.listing.definitions.is_empty() && !probed.listing.problems.is_empty() {
        return Err(Failure::new(format!(
            "nothing that `{name}` lists is valid MCP, so it would offer nothing"
        ))
        .hint("try another version of it"));
    }
    Ok(pins)
}

pub fn first_lock(current: Generation) -> Lock {
    Lock::new(UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64, current)
}

pub fn generation(spec: Spec, launch: Launch, pins: Pins, probed: Probed) -> Generation {
    let Probed { revision, features, listing, .. } = probed;
    Generation {
        spec,
        launch,
        protocol: revision.as_str().into(),
        features,
        pins,
        resources: listing.resources,
    }
}

pub fn refuse_taken(context: &Context, name: &ServerName) -> Outcome {
    if context.folders.is_registered(name) {
        return Err(Failure::new(format!("there is a server named `{name}` already"))
            .hint(format!("choose another name, or run `mcpctl remove {name}`")));
    }
    Ok(())
}

fn is_reachable(path: &Path, spec: &Spec, launch: &Launch) -> bool {
    let mut own = launch.code.iter().map(|code| &code.path).chain(&launch.runtimes);
    spec.policy.access(path).is_some()
        || mcpctl_sandbox::is_system(path)
        || own.any(|own| path.starts_with(own))
}
