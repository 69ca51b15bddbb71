//! What a project or script declares: its pyproject.toml or block (PEP 723), and its uv.lock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::parse_toml;
use crate::line::Parts;
use crate::names::{normalized, pypi_name, split_extras};
use crate::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Manifest {
    pub project: Project,
    dependency_groups: BTreeMap<String, Vec<InGroup>>,
    build_system: Option<toml::Table>,
    pub tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Project {
    name: String,
    dependencies: Vec<String>,
    optional_dependencies: BTreeMap<String, Vec<String>>,
    pub requires_python: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "kebab-case")]
enum InGroup {
    Requirement(String),
    Other { include_group: String },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tools {
    pub uv: ForUv,
}

/// `[tool.uv]`, or a project's uv.toml.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct ForUv {
    index_url: Option<String>,
    extra_index_url: Vec<String>,
    find_links: Vec<String>,
    index: Vec<toml::Table>,
    pub sources: toml::Table,
    package: Option<bool>,
    dev_dependencies: Vec<String>,
    /// A list, or "all".
    default_groups: Option<toml::Value>,
    pub constraint_dependencies: Vec<String>,
    pub override_dependencies: Vec<String>,
    workspace: Workspace,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Workspace {
    members: Vec<String>,
    exclude: Vec<String>,
}

impl ForUv {
    pub fn names_index(&self) -> bool {
        self.index_url.is_some()
            || self.index.len() + self.extra_index_url.len() + self.find_links.len() > 0
    }

    pub fn has_member(&self, relative: &Path) -> bool {
        let is_among = |patterns: &[String]| {
            let patterns = patterns
                .iter()
                .map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/'));
            patterns.map(WildMatch::new).any(|pattern| pattern.matches(&relative.to_string_lossy()))
        };
        is_among(&self.workspace.members) && !is_among(&self.workspace.exclude)
    }
}

impl Manifest {
    /// None for a script without a block.
    pub fn of_script(script: &Path) -> Result<Option<Self>> {
        let bytes = fs_err::read(script)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_end);
        if !lines.any(|line| line == "# /// script") {
            return Ok(None);
        }
        let comments = Vec::from_iter(
            lines.map_while(|line| line.strip_prefix("# ").or((line == "#").then_some(""))),
        );
        let unclosed = || {
            Error::usage(format!(
                "the `# /// script` block of {} has no closing `# ///`",
                script.display()
            ))
        };
        let block = comments
            [..comments.iter().rposition(|line| *line == "///").ok_or_else(unclosed)?]
            .join("\n");
        Ok(Some(Self { project: parse_toml(script, &block)?, ..parse_toml(script, &block)? }))
    }

    /// Whether the project itself is built and installed.
    pub fn is_package(&self) -> bool {
        self.tool.uv.package.unwrap_or(self.build_system.is_some())
    }

    /// What `uv run` would install for it, besides the project itself.
    pub fn requirements(&self, parts: &Parts) -> Result<Vec<String>> {
        let extras = &self.project.optional_dependencies;
        let every = extras.keys().filter(|_| parts.all_extras);
        // Each goes with the markers of the requirements that led to it.
        let always = |name: String| (name, BTreeSet::<String>::new());
        let declared = [self.project.dependencies.clone(), self.in_groups(parts)?].concat();
        let mut queue = Vec::from_iter(declared.into_iter().map(always));
        let mut wanted_extras =
            Vec::from_iter(parts.extras.iter().chain(every).cloned().map(always));
        let (mut requirements, mut seen) = (Vec::new(), Vec::<(String, BTreeSet<String>)>::new());
        loop {
            if let Some((extra, markers)) = wanted_extras.pop() {
                let name = normalized(&extra);
                if !seen.iter().any(|(other, fewer)| *other == name && fewer.is_subset(&markers)) {
                    let listed = named(extras, &extra).ok_or_else(|| unknown("extra", &extra))?;
                    queue.extend(listed.iter().map(|each| (each.clone(), markers.clone())));
                    seen.push((name, markers));
                }
                continue;
            }
            let Some((requirement, mut markers)) = queue.pop() else { return Ok(requirements) };
            let is_as_written = markers.is_empty();
            let (package, marker) = split_marker(&requirement);
            markers.extend(marker.map(|marker| format!("({marker})")));
            // An extra may name the project for its other extras, and an index's package of that name is a stranger's.
            if name_in(&requirement) == normalized(&self.project.name) {
                let names = split_extras(package).1.split(['[', ']', ',', ' ']);
                let names = names.filter(|name| !name.is_empty());
                wanted_extras.extend(names.map(|name| (name.into(), markers.clone())));
            } else if is_as_written {
                requirements.push(requirement);
            } else {
                requirements.push(format!("{package} ; {}", Vec::from_iter(markers).join(" and ")));
            }
        }
    }

    fn in_groups(&self, parts: &Parts) -> Result<Vec<String>> {
        let mut queue = match &self.tool.uv.default_groups {
            _ if parts.no_default_groups => Vec::new(),
            None => vec!["dev"],
            Some(toml::Value::Array(names)) => {
                names.iter().filter_map(toml::Value::as_str).collect()
            }
            Some(_) => self.dependency_groups.keys().map(String::as_str).chain(["dev"]).collect(),
        };
        queue.extend(parts.groups.iter().map(String::as_str));
        queue.retain(|name| {
            parts.without_groups.iter().all(|other| normalized(other) != normalized(name))
        });
        let (mut requirements, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some(name) = queue.pop() {
            if !seen.insert(normalized(name)) {
                continue;
            }
            let entries = named(&self.dependency_groups, name);
            if name == "dev" {
                requirements.extend_from_slice(&self.tool.uv.dev_dependencies);
            } else if entries.is_none() {
                return Err(unknown("dependency group", name));
            }
            for entry in entries.into_iter().flatten() {
                match entry {
                    InGroup::Requirement(requirement) => requirements.push(requirement.clone()),
                    InGroup::Other { include_group } => queue.push(include_group),
                }
            }
        }
        Ok(requirements)
    }
}

pub(super) fn name_in(requirement: &str) -> String {
    let start = requirement.split(['@', ';']).next().unwrap_or_default();
    normalized(pypi_name(start.trim()).unwrap_or(start))
}

/// An address may hold a `;` of its own, so after one it takes a space to begin a marker.
fn split_marker(requirement: &str) -> (&str, Option<&str>) {
    let has_address = requirement.split(';').next().is_some_and(|start| start.contains('@'));
    let parts = match has_address {
        true => requirement.split_once(" ;").or(requirement.split_once("; ")),
        false => requirement.split_once(';'),
    };
    parts.map_or((requirement.trim(), None), |(start, end)| (start.trim(), Some(end.trim())))
}

fn named<'a, T>(lists: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    lists.iter().find(|(own, _)| normalized(own) == normalized(name)).map(|(_, list)| list)
}

fn unknown(kind: &str, name: &str) -> Error {
    Error::usage(format!("the project has no {kind} named `{name}`"))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Lockfile {
    package: Vec<Locked>,
    conflicts: Vec<toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Locked {
    name: String,
    version: String,
    source: toml::Table,
    /// The machines that this version is for, where the package is locked at several.
    resolution_markers: Vec<String>,
}

impl Lockfile {
    /// Versions that differ by extra or group are left to uv.
    pub fn constraints(&self) -> Vec<String> {
        let constraint = |Locked { name, version, resolution_markers: markers, .. }: &Locked| {
            if self.package.iter().filter(|other| other.name == *name).count() == 1 {
                return Some(format!("{name}=={version}"));
            }
            (self.conflicts.is_empty() && !markers.is_empty())
                .then(|| format!("{name}=={version} ; ({})", markers.join(") or (")))
        };
        let from_index =
            self.package.iter().filter(|package| package.source.contains_key("registry"));
        from_index.filter_map(constraint).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extras_and_groups_are_chosen_as_uv_run_chooses_them() {
        let manifest: Manifest = toml::from_str(
            "project = {name = 'App', dependencies = ['a'], optional-dependencies = {x = ['b'], all = ['app[x]']}}
            dependency-groups = {dev = ['c', {include-group = 'more'}], more = ['d', {include-group = 'dev'}], docs = ['e']}",
        )
        .unwrap();
        let chosen = |parts| {
            manifest.requirements(&parts).map(|all| String::from_iter(BTreeSet::from_iter(all)))
        };
        let none = || Parts { without_groups: vec!["dev".into()], ..Parts::default() };
        assert_eq!(chosen(Parts::default()).unwrap(), "acd");
        assert_eq!(chosen(Parts { extras: vec!["all".into()], ..none() }).unwrap(), "ab");
        assert_eq!(
            chosen(Parts { groups: vec!["docs".into()], all_extras: true, ..none() }).unwrap(),
            "abe"
        );
        assert!(chosen(Parts { extras: vec!["y".into()], ..none() }).is_err());
    }

    #[test]
    fn the_projects_own_extra_keeps_its_marker() {
        let manifest: Manifest = toml::from_str(
            "[project]
            name = 'app'
            dependencies = ['app[win]; w', 'a;x']
            optional-dependencies = {win = ['b', 'c; y or z', 'd @ http://e/f;g', 'app[win]; v']}",
        )
        .unwrap();
        let chosen = |all_extras| {
            let parts = Parts { all_extras, ..Parts::default() };
            Vec::from_iter(BTreeSet::from_iter(manifest.requirements(&parts).unwrap()))
        };
        assert_eq!(
            chosen(false),
            ["a;x", "b ; (w)", "c ; (w) and (y or z)", "d @ http://e/f;g ; (w)"]
        );
        assert_eq!(chosen(true), ["a;x", "b", "c; y or z", "d @ http://e/f;g"]);
    }

    #[test]
    fn a_package_that_is_locked_at_several_versions_keeps_each_for_its_machines() {
        let lock: Lockfile = toml::from_str(
            "package = [
                {name = 'a', version = '1', source = {registry = ''}, resolution-markers = ['x', 'y']},
                {name = 'a', version = '2', source = {registry = ''}, resolution-markers = ['z']},
                {name = 'b', version = '3', source = {registry = ''}},
                {name = 'c', version = '4', source = {editable = '.'}}]",
        )
        .unwrap();
        assert_eq!(lock.constraints(), ["a==1 ; (x) or (y)", "a==2 ; (z)", "b==3"]);
    }
}
