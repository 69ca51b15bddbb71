//! Writes the hosts' files and profiles, in an order in which no host is offered what it has off.

use std::path::Path;

use console::style;
use mcpctl_hosts::{Change, Host, Survey};

use super::host_profile::{self, Rule, is_written, parts};
use super::switches::Switches;
use super::{journal, short};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::say;

#[derive(Default)]
pub struct Edits<'a> {
    pub files: Vec<Change<'a>>,
    pub profiles: Vec<Switches<'a>>,
}

impl Edits<'_> {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.profiles.is_empty()
    }

    /// What must come before a server is registered, since a host that has mcpctl is offered it at
    /// once: the profiles of those hosts, and the entries that name them.
    pub fn safeguards(mut self, context: &Context, surveys: &[Survey]) -> Self {
        self.profiles.retain(|switches| !switches.survey.bridges.is_empty());
        let has_profile = |host: &Host| {
            is_written(context, host) || self.profiles.iter().any(|it| it.survey.host.id == host.id)
        };
        self.files.retain_mut(|change| {
            let survey = surveys.iter().filter(|it| it.host.id == change.host.id);
            let bridges = Vec::from_iter(survey.flat_map(|it| &it.bridges));
            change.remove.retain(|entry| bridges.iter().any(|it| it.is(entry)));
            change.repair.clear();
            change.add.is_some() && !bridges.is_empty() && has_profile(change.host)
        });
        self
    }

    pub fn without(mut self, done: &Edits) -> Self {
        self.files.retain_mut(|change| {
            let is_same = |it: &&Change| (&it.file, it.host.id) == (&change.file, change.host.id);
            if let Some(done) = done.files.iter().find(is_same) {
                change.add = None;
                change.remove.retain(|entry| !done.remove.iter().any(|it| it.is(entry)));
            }
            !change.is_empty()
        });
        self
    }

    /// Takes back these rules where their servers did not arrive, since others may take the names.
    pub fn drop_needless_rules(&self, context: &Context) -> Outcome {
        let _turn = context.folders.writer()?;
        let is_absent = |(name, _): &&Rule| {
            parts(name).0.parse().is_ok_and(|it| !context.folders.is_registered(&it))
        };
        for Switches { survey, off, .. } in &self.profiles {
            if is_written(context, survey.host) && off.keys().any(|rule| is_absent(&rule)) {
                host_profile::set(context, survey.host, off.keys().filter(is_absent), false)?;
            }
        }
        Ok(())
    }
}

/// After a failure, that host's other files stay as they are, and the other hosts go on.
pub fn apply(context: &Context, edits: &Edits) -> Outcome {
    let _turn = context.folders.writer()?;
    let mut failed = Vec::new();
    for switches in &edits.profiles {
        if let Err(failure) =
            host_profile::set(context, switches.survey.host, switches.off.keys(), true)
        {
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
