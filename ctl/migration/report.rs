//! The plan and its outcome, as users see them. No file's text is shown, since it may hold tokens.

use console::style;
use mcpctl_hosts::{ENTRY, Entry, Rule, Survey};
use mcpctl_protocol::names::{self, Claim};
use mcpctl_trust::{ServerName, Spec};

use super::edits::{self, Edits};
use super::host_profile;
use super::plan::{Left, Moved, Plan, Sources};
use super::switches::Switches;
use super::{journal, short};
use crate::context::Context;
use crate::render::access::{self, field};
use crate::render::{count, say, visible, visible_lines, wrapped};

fn heading(text: &str) {
    say!("\n{}", style(text).bold());
}

fn note(context: &Context, text: &str) {
    wrapped(&format!("  {:<10} ", style("note").yellow()), &short(context, text));
}

pub fn hosts(context: &Context, surveys: &[Survey]) {
    for survey in surveys {
        let found = count(survey.entries.len(), "server");
        match survey.files.is_empty() {
            true => say!("{} {found}", style("Found").green().bold()),
            false => say!("{} {} with {found}", style("Found").green().bold(), survey.host.title),
        }
        let problems = Vec::from_iter(survey.problems.iter().map(ToString::to_string));
        let obstacle = survey.obstacle.iter().filter(|obstacle| !problems.contains(obstacle));
        for problem in problems.iter().chain(obstacle) {
            let lead = format!("  {} ", style("warning:").yellow().bold());
            wrapped(&lead, &short(context, problem));
        }
        if survey.bridges.iter().any(host_profile::has_users_profile) {
            say!("  It has a profile, which must allow the servers that move.");
        }
        if survey.host.has_unread_switches() && !survey.entries.is_empty() {
            say!("  Servers and tools that you switched off in its window count as on.");
        }
    }
}

fn origin(context: &Context, entry: &Entry) -> String {
    short(context, format_args!("{} at {}", entry.name, entry.place))
}

pub fn drafts(context: &Context, plan: &Plan) {
    for (sources, draft) in &plan.new {
        heading(draft.name.as_str());
        access::show_request(&context.folders, &draft.spec);
        origins(context, sources, &draft.spec, &draft.notes);
    }
}

pub fn origins(context: &Context, sources: &Sources, spec: &Spec, notes: &[String]) {
    for entry in sources {
        field("from", origin(context, entry));
        for listed in &entry.filter.only {
            field("tools", format_args!("only these: {}", listed.join(", ")));
        }
        if !entry.filter.except.is_empty() {
            field("blocked", entry.filter.except.join(", "));
        }
        if !entry.rules.is_empty() {
            let (rules, host) = (count(entry.rules.len(), "rule"), entry.host.title);
            field("rules", format_args!("{rules} of {host} will no longer match its tools"));
        }
    }
    if spec.disabled {
        field("state", "disabled; it runs once now, to be pinned");
    }
    notes.iter().for_each(|text| note(context, text));
}

pub fn known(context: &Context, plan: &Plan) {
    if !plan.known.is_empty() {
        heading("Already in mcpctl");
    }
    for Moved { entry, name, .. } in &plan.known {
        say!("  {name}: {}", origin(context, entry));
    }
}

pub fn left(context: &Context, left: &[Left]) {
    if !left.is_empty() {
        heading("Staying in their hosts, unconfined");
    }
    for Left { entry, why, output, .. } in left {
        say!("  {}", origin(context, entry));
        wrapped("    ", &short(context, why));
        visible_lines(output).for_each(|line| say!("    {} {line}", style("|").dim()));
    }
}

pub fn changes(context: &Context, edits: &Edits, units: bool) {
    let changes = &edits.files;
    if !edits.is_empty() || units {
        heading("Changes");
    }
    for change in changes {
        say!("  {} ({})", short(context, change.file.display()), change.host.title);
        change
            .remove
            .iter()
            .for_each(|entry| say!("    {} {}", style("-").red(), visible(&entry.name)));
        if let Some(bridge) = &change.add {
            let line = access::command_line([&bridge.program].into_iter().chain(&bridge.arguments));
            say!("    {} {ENTRY}: {}", style("+").green(), short(context, line));
        }
        for (entry, program) in &change.repair {
            let (name, program) = (visible(&entry.name), short(context, program));
            say!("    {} {name}: its program becomes {program}", style("~").yellow());
        }
        if edits::is_shared(change) {
            say!("    This is in a repository: commit it only if all who share it use mcpctl.");
        }
    }
    edits.profiles.iter().for_each(|switches| profile(context, switches));
    if units {
        say!("  systemd --user\n    {} mcpctl.service, mcpctl.socket", style("+").green());
    }
    if !changes.is_empty() {
        say!("  Every host that has mcpctl is offered the servers of the others too.");
    }
}

fn profile(context: &Context, Switches { survey, off, .. }: &Switches) {
    let (name, host) = (host_profile::profile_name(survey.host), survey.host.title);
    say!("  The profile {name} keeps off what is off in {host}");
    for (server, project) in off.keys() {
        let place = project.as_ref().map(|it| format!(" in {}", short(context, it.display())));
        say!("    {} {server}{}", style("-").red(), place.unwrap_or_default());
    }
}

/// How a rule must be written from now on.
pub fn renamed(entry: &Entry, name: &ServerName, rule: &Rule) -> String {
    let tool = rule.tool.as_deref().unwrap_or("*");
    let claim = Claim { server: name.as_str(), name: tool, no_prefix: false };
    rule.for_tool(&match tool.contains('*') {
        true => format!("{name}{}{tool}", names::SEPARATOR),
        false => names::assign(&[claim], entry.host.max_name).concat(),
    })
}

pub fn rules(context: &Context, plan: &Plan) {
    let moved = plan.moved();
    let rules = moved
        .iter()
        .flat_map(|it| it.entry.rules.iter().map(move |rule| (it.entry, &it.name, rule)));
    for (index, (entry, name, rule)) in rules.enumerate() {
        if index == 0 {
            heading("Rules to add, since tools have new names; keep the old ones for undo");
        }
        say!("  {}", short(context, &rule.place));
        say!("      {}", visible(&rule.written));
        say!("    {} {}", style("+").green(), visible(renamed(entry, name, rule)));
    }
}

pub fn ending(context: &Context, plan: &Plan, has_edited: bool, pointed: bool) {
    say!();
    if !pointed {
        let imported = count(plan.imported, "server");
        say!("Imported {imported}. `mcpctl install HOST` points a host at mcpctl.");
    } else if has_edited {
        say!("Restart your hosts. `mcpctl why NAME` shows what a server was refused.");
        let backups = short(context, journal(context).0.display());
        say!("`mcpctl setup --undo` restores their files. The backups, with any tokens that");
        say!("they held, are in {backups}, which only you can read.");
    }
}
