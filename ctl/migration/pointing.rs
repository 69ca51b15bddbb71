//! Points the hosts at mcpctl, and takes out the entries that it stands in for.

use std::path::{Path, PathBuf};

use console::style;
use mcpctl_hosts::{Bridge, Change, ENTRY, Entry, Survey};

use super::plan::Moved;
use super::switches::{self, Switches};
use super::{journal, short};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::say;

pub struct Pointer<'a> {
    surveys: &'a [Survey],
    /// Without its arguments.
    bridge: Bridge,
}

#[derive(Default)]
pub struct Edits<'a> {
    pub files: Vec<Change<'a>>,
    pub profiles: Vec<Switches<'a>>,
    /// Where a host will be offered what it had turned off, each with what to run.
    pub warnings: Vec<String>,
}

impl<'a> Pointer<'a> {
    pub fn new(context: &Context, surveys: &'a [Survey]) -> Outcome<Self> {
        // The usual folders are found without help.
        let moved = context.folders.environment().filter(|(name, _)| *name == "MCPCTL_HOME");
        let env =
            moved.map(|(name, value)| (name.into(), value.to_string_lossy().into())).collect();
        Ok(Self { surveys, bridge: Bridge { program: program()?, arguments: Vec::new(), env } })
    }

    /// For a command that edits no host: where `install` is needed to keep something off.
    pub fn warnings_only(&self, context: &Context, moved: &[Moved<'a>]) -> Edits<'a> {
        let hosts = self.surveys.iter().filter(|survey| !survey.files.is_empty());
        let warnings = hosts.flat_map(|it| Switches::of(context, it, moved).until_installed());
        Edits { warnings: warnings.collect(), ..Edits::default() }
    }

    /// A host's own files come first, so that it has mcpctl before a project loses a server.
    pub fn edits(&self, context: &Context, moved: &[Moved<'a>]) -> Edits<'a> {
        let mut edits = Edits::default();
        for survey in self.surveys.iter().filter(|survey| survey.obstacle.is_none()) {
            let switches = Switches::of(context, survey, moved);
            let has_profile =
                !switches.off.is_empty() || switches::is_written(context, survey.host);
            let leaving = moved.iter().map(|it| it.entry).filter(|it| it.host.id == survey.host.id);
            let mut files = Vec::from_iter(&survey.files);
            for entry in leaving.clone().chain(&survey.bridges) {
                files.extend((!files.contains(&&entry.place.file)).then_some(&entry.place.file));
            }
            for file in files {
                let remove = leaving.clone().filter(|entry| entry.place.file == *file).collect();
                edits.files.push(self.change(survey, file, remove, has_profile));
            }
            let unswitched = edits.unswitched(survey).filter(|_| !switches.off.is_empty());
            let unswitched = Vec::from_iter(unswitched.map(|bridge| switches.unheeded_by(bridge)));
            edits.warnings.extend(unswitched.into_iter().chain(switches.warnings()));
            edits.profiles.extend((!switches.off.is_empty()).then_some(switches));
        }
        edits.files.retain(|it| it.add.is_some() || !it.remove.is_empty() || !it.repair.is_empty());
        edits
    }

    fn change(
        &self,
        survey: &'a Survey,
        file: &PathBuf,
        mut remove: Vec<&'a Entry>,
        has_profile: bool,
    ) -> Change<'a> {
        let (host, is_users) = (survey.host, survey.files.contains(file));
        let bridges = survey.bridges.iter().filter(|entry| entry.place.file == *file);
        let mut own = bridges.clone().filter(|entry| !is_users || entry.project.is_none());
        let (first, is_alone) = (own.next(), own.next().is_none());
        // Only one that loses nothing by it is written anew, to name the profile.
        let replaced = first.filter(|entry| {
            (is_users && is_alone && has_profile)
                && (entry.option(switches::OPTION).is_none() && entry.is_plain(&self.bridge))
        });
        let project = remove.first().and_then(|entry| entry.project.as_ref());
        let project = project.filter(|_| !is_users && !host.starts_in_project());

        let is_missing = first.is_none() && (is_users || project.is_some());
        let add = (is_missing || replaced.is_some()).then(|| {
            let mut arguments = Vec::from(["connect", "--max-name"].map(String::from));
            arguments.push(host.max_name.to_string());
            arguments.extend(
                project.iter().flat_map(|it| ["--project".into(), it.display().to_string()]),
            );
            // What the user has chosen still holds.
            if let Some(line) = replaced.and_then(Entry::command) {
                arguments = line[1..].to_vec();
            }
            if has_profile {
                arguments
                    .extend([switches::OPTION.into(), switches::profile_name(host).to_string()]);
            }
            Bridge { arguments, ..self.bridge.clone() }
        });
        remove.extend(replaced);
        let stale = bridges.filter(|entry| is_stale(entry) && !has(&remove, entry));
        let repair = stale.map(|entry| (entry, self.bridge.program.clone())).collect();
        Change { host, file: file.clone(), remove, add, repair }
    }
}

fn has(entries: &[&Entry], entry: &Entry) -> bool {
    entries.iter().any(|other| std::ptr::eq(*other, entry))
}

impl Edits<'_> {
    /// The host's entries for mcpctl that will not name its profile, since they are the user's.
    fn unswitched<'a>(&self, survey: &'a Survey) -> impl Iterator<Item = &'a Entry> {
        survey.bridges.iter().filter(|bridge| {
            switches::has_users_profile(bridge)
                || (bridge.option(switches::OPTION).is_none()
                    && !self.files.iter().any(|change| has(&change.remove, bridge)))
        })
    }
}

/// Whether it names a program that is no longer there.
pub fn is_stale(bridge: &Entry) -> bool {
    bridge.command().is_some_and(|command| which::which(&command[0]).is_err())
}

/// An editor has no shell's PATH. A link on the user's PATH outlasts an upgrade, so it is preferred.
pub fn program() -> Outcome<String> {
    let real = std::env::current_exe()?;
    let is_this =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|it| it == real);
    let path = which::which(ENTRY).ok().filter(is_this).unwrap_or(real);
    path.into_os_string().into_string().map_err(|_| Failure::new("the path of mcpctl is not UTF-8"))
}

/// After a failure, that host's other files stay as they are, and the other hosts go on.
pub fn apply(context: &Context, edits: &Edits) -> Outcome {
    let _turn = context.folders.writer()?;
    let mut failed = Vec::new();
    for switches in &edits.profiles {
        if let Err(failure) = switches.save(context).and_then(|()| context.apply()) {
            failure.report();
            failed.push(switches.survey.host.title);
        }
    }
    for change in &edits.files {
        if failed.contains(&change.host.title) {
            continue;
        }
        match journal(context).apply(change) {
            Ok(()) => {
                say!("{} {}", style("Edited").green().bold(), short(context, change.file.display()))
            }
            Err(error) => {
                Failure::from(error).report();
                failed.push(change.host.title);
            }
        }
    }
    if failed.is_empty() {
        return Ok(());
    }
    Err(Failure::new(format!("not all was changed for {}", failed.join(" and ")))
        .hint("correct what is shown above, and run this again"))
}

/// Whether others may get this file through a repository.
pub fn is_shared(change: &Change) -> bool {
    let in_repository = |project: &Path| {
        change.file.starts_with(project) && project.ancestors().any(|it| it.join(".git").exists())
    };
    let entries = change.remove.iter().chain(change.repair.iter().map(|(entry, _)| entry));
    entries.filter_map(|entry| entry.project.as_deref()).any(in_repository)
}
