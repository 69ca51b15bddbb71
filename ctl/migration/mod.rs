//! Moves servers out of the hosts' own files and into mcpctl, and back.

mod arrival;
mod edits;
pub mod host_profile;
mod json;
mod plan;
pub mod pointing;
mod proposal;
mod report;
mod switches;
pub mod undo;
pub mod units;

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcpctl_hosts::{HOSTS, Host, Journal, Survey, User};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{count, say};
use edits::Edits;
use plan::{Moved, Plan};
use pointing::Pointer;

/// Which parts of `setup` a command carries out.
#[derive(Default)]
pub struct Steps<'a> {
    pub import: bool,
    pub point: bool,
    pub units: bool,
    /// Servers to leave alone, by their names in the hosts.
    pub skip: &'a [String],
    pub dry_run: bool,
    pub json: bool,
}

pub fn run(context: &Context, user: &User, surveys: &[Survey], steps: Steps) -> Outcome {
    // A new server reaches every host that has mcpctl, and not only those that are edited.
    let edited = if steps.point { surveys } else { &[] };
    let others = HOSTS.iter().filter(|host| edited.iter().all(|it| it.host.id != host.id));
    let mut others = Vec::from_iter(others.map(|host| Survey::of(host, user)));
    others.retain(|survey| !survey.bridges.is_empty());
    let mut plan = Plan::new(context, surveys, &others, &steps)?;
    let pointer = Pointer::new(context, edited, &others)?;
    pointer.hold_back(context, &mut plan);
    let units = steps.units.then(|| units::Manager::find(context, user)).flatten();
    let units = units.filter(|manager| !manager.is_set_up());
    if steps.json {
        return json::show(
            surveys,
            &plan,
            &pointer.edits(context, &plan, &plan.moved()),
            units.is_some(),
        );
    }

    report::hosts(context, surveys);
    let mut candidates = Vec::new();
    if steps.dry_run {
        report::drafts(context, &plan);
    } else {
        candidates = arrival::install_and_show(context, &mut plan);
    }
    let arriving = candidates.iter().flat_map(|(sources, it)| Moved::all(sources, &it.draft));
    let edits =
        pointer.edits(context, &plan, &Vec::from_iter(plan.moved().into_iter().chain(arriving)));
    report::known(context, &plan);
    report::left(context, &plan.left);
    report::changes(context, &edits, units.is_some());

    let shown = plan.left.len();
    if steps.dry_run {
        report::rules(context, &plan);
        say!("\nThis was a dry run: nothing was installed, started or changed.");
    } else if candidates.is_empty() && edits.is_empty() && units.is_none() {
        say!("\nNothing to do.");
    } else {
        say!();
        context.require(&match (candidates.len(), edits.is_empty()) {
            (0, _) => "Make these changes?".into(),
            (number, true) => format!("Run {} with this access?", count(number, "server")),
            (number, false) => {
                format!("Run {} with this access, and make these changes?", count(number, "server"))
            }
        })?;
        let early = if candidates.is_empty() {
            Edits::default()
        } else {
            edits.safeguards(context, edited)
        };
        edits::apply(context, &early).inspect_err(|_| drop(early.drop_needless_rules(context)))?;
        arrival::try_and_register(context, candidates, &mut plan);
        pointer.hold_back(context, &mut plan);
        let edits = pointer.edits(context, &plan, &plan.moved()).without(&early);
        let pointed = edits::apply(context, &edits).and(early.drop_needless_rules(context));
        units.iter().for_each(units::Manager::set_up);
        report::left(context, &plan.left[shown..]);
        if steps.point {
            report::rules(context, &plan);
        }
        pointed?;
        let has_edited = !(early.files.is_empty() && edits.files.is_empty());
        report::ending(context, &plan, has_edited, steps.point);
    }

    match surveys.iter().flat_map(|survey| &survey.problems).count() {
        0 if steps.point || steps.dry_run || plan.left.iter().all(|it| it.is_wanted) => Ok(()),
        0 => Err(Failure::new("not every server was imported")),
        number => Err(Failure::new(format!("{} could not be read", count(number, "file")))
            .hint("correct what is shown at the top, and run this again")),
    }
}

pub fn user(context: &Context) -> User {
    let text = |(key, value): (std::ffi::OsString, std::ffi::OsString)| {
        key.into_string().ok().zip(value.into_string().ok())
    };
    User {
        home: context.folders.home.clone(),
        project: context.folders.project(Path::new(".")).ok(),
        variables: std::env::vars_os().filter_map(text).collect(),
    }
}

/// The hosts that are on this machine, and those that are `named` even if they are not.
pub fn survey(user: &User, named: &[&'static Host]) -> Vec<Survey> {
    let chosen = HOSTS.iter().filter(|host| named.is_empty() || is_among(host, named));
    let surveys = chosen.map(|host| Survey::of(host, user));
    let surveys = surveys.map(|it| if named.is_empty() { it } else { it.or_usual_file(user) });
    surveys.filter(|survey| !survey.files.is_empty()).collect()
}

fn is_among(host: &Host, hosts: &[&Host]) -> bool {
    hosts.iter().any(|other| other.id == host.id)
}

pub fn no_host() -> Failure {
    Failure::new("no host was found on this machine")
        .hint("start yours once, or name it: see `mcpctl install --help`")
}

pub fn host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(HOSTS.iter().map(|host| host.id))
        .try_map(|id| Host::named(&id).ok_or("there is no such host"))
}

fn journal(context: &Context) -> Journal {
    Journal(context.folders.data.join("hosts"))
}

pub fn short(context: &Context, text: impl std::fmt::Display) -> String {
    crate::render::short(&context.folders.home, text)
}

impl From<mcpctl_hosts::Error> for Failure {
    fn from(error: mcpctl_hosts::Error) -> Self {
        Self::new(error)
    }
}
