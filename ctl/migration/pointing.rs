//! Points the hosts at mcpctl, and takes out the entries that it stands in for.

use std::path::PathBuf;

use mcpctl_hosts::{Bridge, Change, ENTRY, Entry, Survey};
use mcpctl_trust::ServerName;

use super::edits::Edits;
use super::host_profile::{self, OPTION, is_written, profile_name};
use super::plan::{Moved, Plan};
use super::switches::Switches;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::access::listed;

pub struct Pointer<'a> {
    edited: Vec<&'a Survey>,
    /// The hosts that this command leaves as they are.
    others: Vec<&'a Survey>,
    /// Without its arguments.
    bridge: Bridge,
}

impl<'a> Pointer<'a> {
    pub fn new(context: &Context, surveys: &'a [Survey], others: &'a [Survey]) -> Outcome<Self> {
        // The usual folders are found without help.
        let moved = context.folders.environment().filter(|(name, _)| *name == "MCPCTL_HOME");
        let env =
            moved.map(|(name, value)| (name.into(), value.to_string_lossy().into())).collect();
        let bridge = Bridge { program: program()?, arguments: Vec::new(), env };
        let (edited, barred): (_, Vec<_>) = surveys.iter().partition(|it| it.obstacle.is_none());
        Ok(Self { edited, others: others.iter().chain(barred).collect(), bridge })
    }

    /// Leaves where it is any server with an "off" that could not be kept.
    pub fn hold_back(&self, context: &Context, plan: &mut Plan) {
        // An entry that stays may widen a rule, and so hold back another.
        while let Some((name, survey, why)) = self.unkept(context, plan) {
            plan.hold_back(&name, survey.host, &Failure::new(why));
        }
    }

    fn unkept(&self, context: &Context, plan: &Plan) -> Option<(ServerName, &'a Survey, String)> {
        let is_unread = |it: &&&Survey| {
            it.obstacle.is_some() && !it.problems.is_empty() && !it.bridges.is_empty()
        };
        if let (Some(survey), Some((_, draft))) =
            (self.others.iter().find(is_unread), plan.new.first())
        {
            let (host, problem) = (survey.host.title, survey.obstacle.as_ref()?);
            let why =
                format!("{host} would be offered it, and what it has off is not known: {problem}");
            return Some((draft.name.clone(), survey, why));
        }
        let moved = plan.moved();
        let edited = self.edited.iter().map(|it| (*it, true));
        edited.chain(self.others.iter().map(|it| (*it, false))).find_map(|(survey, is_edited)| {
            let switches = Switches::of(context, survey, plan, &moved);
            let mut affecting = moved.iter().filter(|it| {
                (is_edited && it.entry.host.id == survey.host.id)
                    || plan.new.iter().any(|(_, draft)| draft.name == it.name)
            });
            affecting.find_map(|it| {
                let hidden = is_edited.then(|| switches.would_hide(context, it)).flatten();
                let why = hidden.or_else(|| self.would_offer(context, &switches, it, is_edited))?;
                Some((it.name.clone(), survey, why))
            })
        })
    }

    /// Why one of the host's entries for mcpctl would be offered what is off of this server.
    fn would_offer(
        &self,
        context: &Context,
        switches: &Switches,
        Moved { name, .. }: &Moved,
        is_edited: bool,
    ) -> Option<String> {
        let (survey, own) = (switches.survey, profile_name(switches.survey.host));
        let is_ours =
            is_written(context, survey.host) || !context.folders.profile_file(&own).exists();
        survey.bridges.iter().find_map(|bridge| {
            let (profile, off) = (bridge.option(OPTION), switches.unheeded(context, name, bridge));
            let names_own = profile == Some(own.as_str()) || self.can_replace(survey, bridge);
            let cure = match profile {
                _ if off.is_empty() || (is_edited && is_ours && names_own) => return None,
                Some(profile) => {
                    format!("run `mcpctl profile set {profile} --deny {}`", off.join(" --deny "))
                }
                None if is_edited => format!("give it `{OPTION} {own}`"),
                None => "run `mcpctl setup`, or give it a profile that denies that".into(),
            };
            let (host, off, place) = (survey.host.title, listed(off), &bridge.place);
            Some(format!(
                "{host} has {off} off, which its entry at {place} would be offered; {cure}"
            ))
        })
    }

    /// Whether it loses nothing by being written anew, to name the host's profile.
    fn can_replace(&self, survey: &Survey, bridge: &Entry) -> bool {
        let is_ours = match survey.files.contains(&bridge.place.file) {
            true => bridge.project.is_none(),
            false => !survey.host.starts_in_project(),
        };
        is_ours && bridge.option(OPTION).is_none() && bridge.is_plain(&self.bridge)
    }

    /// A host's own files come first, so that it has mcpctl before a project loses a server.
    pub fn edits(&self, context: &Context, plan: &Plan, moved: &[Moved<'a>]) -> Edits<'a> {
        let mut edits = Edits::default();
        for survey in &self.edited {
            let mut switches = Switches::of(context, survey, plan, moved);
            let has_profile = !switches.off.is_empty() || is_written(context, survey.host);
            let leaving = moved.iter().map(|it| it.entry).filter(|it| it.host.id == survey.host.id);
            let mut files = Vec::from_iter(&survey.files);
            for entry in leaving.clone().chain(&survey.bridges) {
                files.extend((!files.contains(&&entry.place.file)).then_some(&entry.place.file));
            }
            for file in files {
                let remove = leaving.clone().filter(|entry| entry.place.file == *file).collect();
                edits.files.push(self.change(survey, file, remove, has_profile));
            }
            switches.off.retain(|rule, _| !host_profile::denies(switches.profile.as_ref(), rule));
            edits.profiles.extend((!switches.off.is_empty()).then_some(switches));
        }
        edits.files.retain(|change| !change.is_empty());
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
        let has_own = bridges.clone().any(|entry| !is_users || entry.project.is_none());
        let replaced = bridges.clone().find(|it| has_profile && self.can_replace(survey, it));
        let project = remove.first().and_then(|entry| entry.project.as_ref());
        let project = project.filter(|_| !is_users && !host.starts_in_project());

        let is_missing = !has_own && (is_users || project.is_some());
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
                arguments.extend([OPTION.into(), profile_name(host).to_string()]);
            }
            Bridge { arguments, ..self.bridge.clone() }
        });
        remove.extend(replaced);
        let stale =
            bridges.filter(|entry| is_stale(entry) && !remove.iter().any(|it| it.is(entry)));
        let repair = stale.map(|entry| (entry, self.bridge.program.clone())).collect();
        Change { host, file: file.clone(), remove, add, repair }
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
