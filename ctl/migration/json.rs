//! The plan, for scripts. No variable's value is in it.

use mcpctl_hosts::{Entry, Rule, Survey};
use mcpctl_trust::ServerName;
use serde_json::{Value, json};

use super::edits::Edits;
use super::host_profile::profile_name;
use super::plan::Plan;
use super::report::renamed;
use crate::failure::Outcome;
use crate::render;

pub fn show(surveys: &[Survey], plan: &Plan, edits: &Edits, units: bool) -> Outcome {
    let source = |entry: &Entry, name: Option<&ServerName>| {
        let rule = |rule: &Rule| {
            let now = name.map(|name| renamed(entry, name, rule));
            json!({ "file": rule.place.file.to_string_lossy(), "line": rule.place.line, "rule": rule.written, "now": now })
        };
        json!({
            "host": entry.host.id, "name": entry.name,
            "file": entry.place.file.to_string_lossy(), "line": entry.place.line,
            "only_tools": entry.filter.only, "blocked_tools": entry.filter.except,
            "rules": Value::from_iter(entry.rules.iter().map(rule)),
        })
    };
    let hosts = surveys.iter().map(|it| {
        let problems = Value::from_iter(it.problems.iter().map(ToString::to_string));
        json!({ "host": it.host.id, "problems": problems, "obstacle": it.obstacle })
    });
    let new = plan.new.iter().map(|(sources, draft)| {
        let from = Value::from_iter(sources.iter().map(|it| source(it, Some(&draft.name))));
        // As on the screen, variables go without their values.
        let mut spec = json!(draft.spec);
        spec["policy"]["env"] = Value::from_iter(draft.spec.policy.env.keys().cloned());
        json!({ "name": draft.name, "spec": spec, "notes": draft.notes, "from": from })
    });
    let known = plan
        .known
        .iter()
        .map(|it| json!({ "name": it.name, "from": source(it.entry, Some(&it.name)) }));
    let left = plan.left.iter().map(|it| json!({ "from": source(it.entry, None), "why": it.why }));
    let changes = edits.files.iter().map(|it| {
        let add = it.add.as_ref().map(|it| json!({ "command": it.program, "args": it.arguments }));
        let remove = Value::from_iter(it.remove.iter().map(|entry| entry.name.as_str()));
        let repair = Value::from_iter(it.repair.iter().map(|(entry, _)| entry.name.as_str()));
        json!({ "host": it.host.id, "file": it.file.to_string_lossy(), "remove": remove, "add": add, "repair": repair })
    });
    let profiles = edits.profiles.iter().map(|it| {
        let off = it.off.keys().map(|(name, project)| {
            json!({ "name": name, "project": project.as_ref().map(|it| it.to_string_lossy()) })
        });
        json!({ "name": profile_name(it.survey.host), "hides": Value::from_iter(off) })
    });
    render::json(&json!({
        "hosts": Value::from_iter(hosts), "new": Value::from_iter(new),
        "known": Value::from_iter(known), "left": Value::from_iter(left),
        "changes": Value::from_iter(changes), "profiles": Value::from_iter(profiles),
        "units": units,
    }))
}
