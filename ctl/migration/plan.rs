//! Sorts the hosts' entries into new servers, those that mcpctl has, and those that must stay.

use std::path::PathBuf;

use mcpctl_hosts::{Entry, Host, Survey};
use mcpctl_store::Registration;
use mcpctl_store::paths::resolve;
use mcpctl_trust::{Kind, ServerName, Spec};

use super::{Steps, proposal};
use crate::adding::draft::Draft;
use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// Leaves room for a suffix, and for the tools' own names.
const LONGEST_NAME: usize = 28;

/// The entries, in any hosts, that are one and the same server.
pub type Sources<'a> = Vec<&'a Entry>;

#[derive(Default)]
pub struct Plan<'a> {
    pub new: Vec<(Sources<'a>, Draft)>,
    pub known: Vec<Moved<'a>>,
    pub left: Vec<Left<'a>>,
    /// Each entry that has something off, whether it moves or not, with each server that it is.
    pub twins: Vec<(&'a Entry, ServerName)>,
    /// Each new server, with any that mcpctl runs from the same line for other projects.
    pub forerunners: Vec<(ServerName, ServerName)>,
    /// How many have been registered just now.
    pub imported: usize,
}

/// An entry that mcpctl stands in for, or will.
#[derive(Clone)]
pub struct Moved<'a> {
    pub entry: &'a Entry,
    pub name: ServerName,
    /// The tools that the entry hides, and that mcpctl has not blocked.
    pub hidden: Vec<String>,
}

impl<'a> Moved<'a> {
    pub fn all(sources: &Sources<'a>, draft: &Draft) -> Vec<Self> {
        let moved = |&entry| Self { entry, name: draft.name.clone(), hidden: Vec::new() };
        sources.iter().map(moved).collect()
    }
}

pub struct Left<'a> {
    pub entry: &'a Entry,
    pub why: String,
    /// The last of what the server or its installer printed.
    pub output: String,
    /// The user asked for it to stay.
    pub is_wanted: bool,
}

impl<'a> Plan<'a> {
    /// Nothing moves out of the `others`, but what is off in them counts.
    pub fn new(
        context: &Context,
        surveys: &'a [Survey],
        others: &'a [Survey],
        steps: &Steps,
    ) -> Outcome<Self> {
        let entries = surveys.iter().flat_map(|it| it.entries.iter().map(move |entry| (it, entry)));
        let mut entries = Vec::from_iter(entries);
        if let Some(name) =
            steps.skip.iter().find(|it| entries.iter().all(|(_, entry)| entry.name != **it))
        {
            return Err(Failure::usage(format!("no host has a server named `{name}` to skip")));
        }
        // The user's own servers have first call on a name.
        entries.sort_by_key(|(_, entry)| entry.project.is_some());
        let names = context.folders.names()?.0;
        let registered = Vec::from_iter(names.iter().flat_map(|name| context.folders.load(name)));

        let mut plan = Self::default();
        for (survey, entry) in entries {
            if steps.skip.contains(&entry.name) {
                let (why, output) = ("you skipped it".into(), String::new());
                plan.left.push(Left { entry, why, output, is_wanted: true });
            } else if let Err(failure) = check_movable(survey, entry, steps)
                .and_then(|()| plan.take(context, entry, &registered, steps))
            {
                plan.leave(&[entry], &failure);
            }
        }
        plan.new.iter_mut().for_each(|(sources, draft)| settle_reach(sources, draft));
        for (_, draft) in &plan.new {
            let same = registered.iter().filter(|it| is_same(context, draft, it));
            plan.forerunners.extend(same.map(|it| (draft.name.clone(), it.name.clone())));
        }
        let edited = surveys.iter().filter(|_| steps.point);
        for entry in edited.chain(others).flat_map(|survey| &survey.entries) {
            if entry.disabled || entry.is_filtered() || !entry.off_in.is_empty() {
                let names = plan.servers_of(context, entry, &registered);
                plan.twins.extend(names.into_iter().map(|name| (entry, name)));
            }
        }
        Ok(plan)
    }

    /// Those that run what the entry does, and reach where it holds.
    fn servers_of(
        &self,
        context: &Context,
        entry: &Entry,
        registered: &[Registration],
    ) -> Vec<ServerName> {
        let name = self.free_name(context, entry);
        let Ok(draft) = name.and_then(|name| proposal::draft(context, entry, name)) else {
            // Its line cannot be compared, so its name must do.
            let moved = self.moved().into_iter().filter(|it| it.entry.name == entry.name);
            let known = registered.iter().filter(|it| it.name.as_str() == slug(&entry.name));
            return moved.map(|it| it.name).chain(known.map(|it| it.name.clone())).collect();
        };
        let known = registered.iter().filter(|it| is_same(context, &draft, it));
        let new = self.new.iter().map(|(_, it)| it).filter(|it| is_twin(it, &draft));
        let servers =
            known.map(|it| (&it.name, &it.spec)).chain(new.map(|it| (&it.name, &it.spec)));
        let reaches = |spec: &Spec| {
            let project = draft.spec.only_in.first();
            spec.only_in.is_empty() || spec.only_in.iter().any(|it| overlap(Some(it), project))
        };
        servers.filter(|(_, spec)| reaches(spec)).map(|(name, _)| name.clone()).collect()
    }

    fn take(
        &mut self,
        context: &Context,
        entry: &'a Entry,
        registered: &[Registration],
        steps: &Steps,
    ) -> Outcome {
        let draft = proposal::draft(context, entry, self.free_name(context, entry)?)?;
        let mut same = Vec::from_iter(registered.iter().filter(|it| is_same(context, &draft, it)));
        same.retain(|it| reaches_alike(&it.spec, &draft.spec));
        same.retain(|it| entry.disabled || covers(&it.spec, &draft.spec));
        if let Some(registration) = same.first() {
            self.known.push(to_registered(entry, registration)?);
        } else if !steps.import {
            return Err(Failure::new("mcpctl does not have it; see `mcpctl import`"));
        } else if let Some((sources, twin)) = self
            .new
            .iter_mut()
            .find(|(_, other)| is_twin(other, &draft) && reaches_alike(&other.spec, &draft.spec))
        {
            sources.push(entry);
            twin.notes.extend(Vec::from_iter(
                draft.notes.into_iter().filter(|it| !twin.notes.contains(it)),
            ));
        } else {
            let taken = entry.server.iter().flat_map(|server| &server.taken).next();
            if let Some(source) = taken.filter(|_| context.yes && entry.is_foreign) {
                return Err(proposal::not_given_unasked(source));
            }
            self.new.push((vec![entry], draft));
        }
        Ok(())
    }

    fn free_name(&self, context: &Context, entry: &Entry) -> Outcome<ServerName> {
        let base = slug(&entry.name);
        let place = entry.project.as_deref().and_then(|project| project.file_name());
        let place = slug(&place.map_or(entry.host.id.into(), |name| name.to_string_lossy()));
        let numbered = (2..1000).map(|number| format!("{base}-{number}"));
        let names = [base.clone(), format!("{base}-{place}")].into_iter().chain(numbered);
        let is_free = |name: &ServerName| {
            !context.folders.is_registered(name) && self.new.iter().all(|(_, it)| it.name != *name)
        };
        let name = names.flat_map(ServerName::try_from).find(is_free);
        name.ok_or_else(|| Failure::new("too many servers have its name"))
    }

    pub fn leave(&mut self, sources: &[&'a Entry], failure: &Failure) {
        let mut lines = Vec::from_iter(failure.output.lines().filter(|it| !it.trim().is_empty()));
        lines.drain(..lines.len().saturating_sub(4));
        self.left.extend(sources.iter().map(|entry| {
            // The entry's own place is shown beside it.
            let why = failure.what.trim_start_matches(&format!("{}: ", entry.place)).to_owned();
            Left { entry, why, output: lines.join("\n"), is_wanted: false }
        }));
    }

    /// A new server is not added at all. One that mcpctl has stays in this host.
    pub fn hold_back(&mut self, name: &ServerName, host: &Host, why: &Failure) {
        let new = self.new.extract_if(.., |(_, draft)| draft.name == *name).flat_map(|it| it.0);
        let known = self.known.extract_if(.., |it| it.name == *name && it.entry.host.id == host.id);
        let sources = Vec::from_iter(new.chain(known.map(|it| it.entry)));
        self.leave(&sources, why);
    }

    pub fn moved(&self) -> Vec<Moved<'a>> {
        let new = self.new.iter().flat_map(|(sources, draft)| Moved::all(sources, draft));
        self.known.iter().cloned().chain(new).collect()
    }
}

fn check_movable(survey: &Survey, entry: &Entry, steps: &Steps) -> Outcome {
    match &survey.obstacle {
        Some(_) if steps.point => Err(Failure::new("its host cannot be pointed at mcpctl")),
        _ if entry.unapproved => Err(Failure::new(format!(
            "it came with the project, and you have not approved it in {}; `mcpctl import FILE` takes it even so",
            entry.host.title
        ))),
        _ => Ok(()),
    }
}

fn slug(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|each: char| !each.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut slug = Vec::from_iter(words).join("-");
    slug.truncate(LONGEST_NAME);
    if slug.is_empty() { "server".into() } else { slug.trim_end_matches('-').into() }
}

/// Grants are left out, since the user may have changed them since.
fn runs_alike(one: &Spec, other: &Spec) -> bool {
    (&one.command, &one.remote, &one.policy.env, &one.policy.secrets)
        == (&other.command, &other.remote, &other.policy.env, &other.policy.secrets)
}

fn reaches_alike(one: &Spec, other: &Spec) -> bool {
    one.only_in == other.only_in
        || one.policy.grants().eq(other.policy.grants())
        || one.only_in.is_empty()
}

/// Whether two projects have a folder in common. None stands for all.
pub fn overlap(one: Option<&PathBuf>, other: Option<&PathBuf>) -> bool {
    let both = one.zip(other).map(|(one, other)| (resolve(one).real, resolve(other).real));
    both.is_none_or(|(one, other)| one.starts_with(&other) || other.starts_with(&one))
}

fn is_twin(one: &Draft, other: &Draft) -> bool {
    runs_alike(&one.spec, &other.spec) && one.secrets == other.secrets
}

fn is_same(
    context: &Context,
    draft: &Draft,
    Registration { name, spec, lock, .. }: &Registration,
) -> bool {
    let (identity, keys) = (&lock.current.launch.identity, draft.secrets.keys());
    runs_alike(spec, &draft.spec)
        && (context.folders.secret_values(name, identity, keys.map(String::as_str)))
            .is_ok_and(|stored| stored == draft.secrets)
}

fn covers(registered: &Spec, wanted: &Spec) -> bool {
    registered.only_in.is_empty()
        || (!wanted.only_in.is_empty() && wanted.only_in.is_subset(&registered.only_in))
}

/// A server that mcpctl has already must neither go missing nor offer what the host hides.
fn to_registered<'a>(
    entry: &'a Entry,
    Registration { name, spec, lock, observed, .. }: &Registration,
) -> Outcome<Moved<'a>> {
    if spec.disabled && !entry.disabled {
        return Err(Failure::new(format!(
            "mcpctl has it, disabled; run `mcpctl enable {name}` first"
        )));
    }
    let pins = &lock.current.pins;
    let keys = pins.approved.iter().map(|pin| &pin.key);
    let keys = keys.chain(observed.findings.iter().map(|finding| &finding.key));
    let tools = keys.filter(|key| key.kind == Kind::Tool && !pins.blocked.contains(key));
    let hidden =
        tools.map(|key| key.name.to_string()).filter(|it| entry.filter.hides(it)).collect();
    Ok(Moved { entry, name: name.clone(), hidden })
}

/// It is offered wherever one of its entries was.
fn settle_reach(sources: &Sources, Draft { spec, .. }: &mut Draft) {
    spec.disabled = sources.iter().all(|entry| entry.disabled);
    let counted = sources.iter().filter(|entry| entry.disabled == spec.disabled);
    let projects = counted.map(|entry| Some(resolve(entry.project.as_ref()?).real));
    spec.only_in = projects.collect::<Option<_>>().unwrap_or_default();
}
