//! Gives the hosts their own entries back.

use std::collections::BTreeSet;

use console::style;
use mcpctl_hosts::{Change, ENTRY, HOSTS, Host, Rule, Survey, Undone, User};

use super::units::Manager;
use super::{host_profile, is_among, journal, short};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::{self, say, visible};

/// With no host named, takes back all that `setup` and `install` did, and only that.
pub fn run(context: &Context, user: &User, named: &[&'static Host], dry_run: bool) -> Outcome {
    let _turn = (!dry_run).then(|| context.folders.writer()).transpose()?;
    let (mut changed, mut failed, mut rules) = (false, Vec::new(), Vec::new());
    let removal = style(if dry_run { "Would remove" } else { "Removed" }).green().bold();
    // Backwards, in case two hosts share a file.
    for host in HOSTS.iter().rev().filter(|host| named.is_empty() || is_among(host, named)) {
        let bridges = Survey::of(host, user).bridges;
        let mut show_all = |undone: &Vec<Undone>| {
            changed |= !undone.is_empty();
            undone.iter().for_each(|undone| show(context, host, undone, dry_run));
        };
        let mut outcome = journal(context).undo(host, dry_run).inspect(&mut show_all);
        if !named.is_empty() || outcome.as_ref().is_ok_and(|undone| !undone.is_empty()) {
            rules.extend(bridges.into_iter().flat_map(|bridge| bridge.rules));
        }
        if let Ok(undone) = &outcome
            && !named.is_empty()
        {
            let mut survey = Survey::of(host, user);
            let is_counted = |file| undone.iter().any(|it| it.bridge_removed && it.file == file);
            survey.bridges.retain(|bridge| !(dry_run && is_counted(bridge.place.file.clone())));
            outcome = remove_bridges(context, survey, dry_run).inspect(show_all);
        }
        let removed = outcome.map_err(Failure::from).and_then(|_| match dry_run {
            true => Ok(host_profile::is_written(context, host)),
            false => host_profile::remove(context, host, user),
        });
        match removed {
            Ok(true) => {
                changed = true;
                say!("{removal} the profile {}", host_profile::profile_name(host));
            }
            Ok(false) => {}
            Err(failure) => {
                failure.report();
                failed.push(host.title);
            }
        }
    }
    let manager = named.is_empty().then(|| Manager::find(context, user)).flatten();
    if let Some(manager) = manager.filter(Manager::has_own_units) {
        changed = true;
        if !dry_run {
            manager.take_down()?;
        }
        say!("{removal} mcpctl.service and mcpctl.socket");
    }
    show_rules(context, &rules);
    if !failed.is_empty() {
        let backups = journal(context).0;
        return Err(Failure::new(format!("not all was restored for {}", failed.join(" and ")))
            .hint(format!(
                "correct that and run this again; the backups are in {}",
                backups.display()
            )));
    }
    if !changed {
        say!("Nothing to undo.");
    } else if !dry_run {
        say!("Restart your hosts. mcpctl keeps its servers; `mcpctl remove NAME` forgets one.");
    }
    Ok(())
}

/// Those that the user wrote, of which there is no record.
fn remove_bridges(
    context: &Context,
    mut survey: Survey,
    dry_run: bool,
) -> mcpctl_hosts::Result<Vec<Undone>> {
    if let Some(problem) = survey.problems.pop().filter(|_| survey.obstacle.is_some()) {
        return Err(problem);
    }
    let remove = |bridge: &mcpctl_hosts::Entry| {
        let file = bridge.place.file.clone();
        if !dry_run {
            let (host, remove, repair) = (survey.host, vec![bridge], Vec::new());
            let change = Change { host, file: file.clone(), remove, add: None, repair };
            journal(context).apply_for_good(&change)?;
        }
        Ok(Undone { file, restored: Vec::new(), bridge_removed: true, displaced: Vec::new() })
    };
    survey.bridges.iter().map(remove).collect()
}

fn show_rules(context: &Context, rules: &[Rule]) {
    let rules = rules.iter().filter(|rule| rule.written.contains(ENTRY));
    let lines = rules.map(|rule| short(context, format_args!("{}: {}", rule.place, rule.written)));
    for (index, line) in BTreeSet::from_iter(lines).iter().enumerate() {
        if index == 0 {
            say!("These rules name mcpctl. A restored server needs them under its own name:");
        }
        say!("  {}", visible(line));
    }
}

fn show(context: &Context, host: &Host, undone: &Undone, dry_run: bool) {
    let verb = style(if dry_run { "Would restore" } else { "Restored" }).green().bold();
    say!("{verb} {} ({})", short(context, undone.file.display()), host.title);
    if undone.bridge_removed {
        say!("  {} {ENTRY}", style("-").red());
    }
    undone.restored.iter().for_each(|name| say!("  {} {}", style("+").green(), visible(name)));
    for (name, backup) in &undone.displaced {
        let backup = short(context, backup.display());
        render::note(format_args!(
            "a later edit to `{name}` is kept; the old entry is in {backup}"
        ));
    }
}
