//! Sorts the hosts' entries into new servers, those that mcpctl has, and those that must stay.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mcpctl_hosts::{Entry, Survey};
use mcpctl_store::Registration;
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
    /// How many have been registered just now.
    pub imported: usize,
}

/// An entry that mcpctl stands in for, or will.
#[derive(Clone)]
pub struct Moved<'a> {
    pub entry: &'a Entry,
    pub name: ServerName,
    /// In mcpctl.
    pub is_enabled: bool,
    /// In mcpctl, the projects that it is kept to, if any.
    pub only_in: BTreeSet<PathBuf>,
    /// The tools that the entry hides, and that mcpctl has not blocked.
    pub hidden: Vec<String>,
}

impl<'a> Moved<'a> {
    fn to(entry: &'a Entry, name: &ServerName, spec: &Spec) -> Self {
        let (is_enabled, only_in) = (!spec.disabled, spec.only_in.clone());
        Self { entry, name: name.clone(), is_enabled, only_in, hidden: Vec::new() }
    }

    pub fn all(sources: &Sources<'a>, draft: &Draft) -> Vec<Self> {
        Vec::from_iter(sources.iter().map(|entry| Self::to(entry, &draft.name, &draft.spec)))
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
    pub fn new(context: &Context, surveys: &'a [Survey], steps: &Steps) -> Outcome<Self> {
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
        Ok(plan)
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
        same.retain(|it| entry.disabled || covers(&it.spec, &draft.spec));
        if let Some(registration) = same.first() {
            self.known.push(to_registered(entry, registration)?);
        } else if !steps.import {
            return Err(Failure::new("mcpctl does not have it; see `mcpctl import`"));
        } else if let Some((sources, twin)) = self.new.iter_mut().find(|(_, other)| {
            runs_alike(&other.spec, &draft.spec) && other.secrets == draft.secrets
        }) {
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
        && (one.only_in == other.only_in
            || one.policy.grants().eq(other.policy.grants())
            || one.only_in.is_empty())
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
    Ok(Moved { hidden, ..Moved::to(entry, name, spec) })
}

/// It is offered wherever one of its entries was.
fn settle_reach(sources: &Sources, Draft { spec, .. }: &mut Draft) {
    spec.disabled = sources.iter().all(|entry| entry.disabled);
    let counted = sources.iter().filter(|entry| entry.disabled == spec.disabled);
    let projects =
        counted.map(|entry| Some(mcpctl_store::paths::resolve(entry.project.as_ref()?).real));
    spec.only_in = projects.collect::<Option<_>>().unwrap_or_default();
}
