//! Everything that one host would run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::document::{Document, is_toml};
use crate::host::Kind;
use crate::settings::{Settings, denies, settle_overrides, shuts_out};
use crate::{ENTRY, Entry, Error, HOSTS, Host, Result, User, file};

/// What an administrator has set for Claude Code.
const MANAGED: &str = "/etc/claude-code/managed-settings.json";

pub struct Survey {
    pub host: &'static Host,
    /// The user's files, each of which needs an entry for mcpctl. Empty if the host is not here.
    pub files: Vec<PathBuf>,
    /// Without those that lead to mcpctl.
    pub entries: Vec<Entry>,
    pub bridges: Vec<Entry>,
    /// Files that could not be read.
    pub problems: Vec<Error>,
    /// Why the host cannot be pointed at mcpctl.
    pub obstacle: Option<String>,
    settings: Settings,
}

impl Survey {
    pub fn of(host: &'static Host, user: &User) -> Self {
        let mut survey = Self::empty(host, host.user_files(user));
        if let Err(error) = survey.read_all(user) {
            survey.obstacle = Some(error.to_string());
            survey.problems.push(error);
            // Without all of its settings, nothing is known of what is turned off or denied.
            survey.entries.retain(Entry::is_bridge);
        }
        survey.bridges = survey.entries.extract_if(.., |entry| entry.is_bridge()).collect();
        survey.obstacle = survey.obstacle.take().or_else(|| survey.find_obstacle());
        survey
    }

    /// For a host that has not made its folder yet.
    pub fn or_usual_file(mut self, user: &User) -> Self {
        if self.files.is_empty() {
            self.files.push(self.host.usual_file(user));
        }
        self
    }

    /// The projects in which it bans a server that it need not have itself. None stands for all.
    pub fn bans(&self, name: &str, entry: Option<&Entry>) -> Vec<Option<&PathBuf>> {
        let banning = self.settings.iter().filter(|(_, it)| denies(&it.root, name, entry));
        banning.map(|(project, _)| project.as_ref()).collect()
    }

    /// The entries of one file that the user names, wherever it lies.
    pub fn of_file(path: &Path, user: &User, folder: &Path) -> Result<Self> {
        let text = file::read(path)?.ok_or_else(|| Error::file(path, "there is no such file"))?;
        let document = Document::parse(path, &text)?;
        let is_this = |file: &Path| file.canonicalize().ok() == path.canonicalize().ok();
        let project_of = |host: &Host| {
            let name = Path::new(host.project_file.filter(|name| path.ends_with(name))?);
            path.ancestors().nth(name.components().count())?.canonicalize().ok()
        };
        let owner = HOSTS.iter().find(|host| host.user_files(user).iter().any(|it| is_this(it)));
        let in_project = HOSTS.iter().find_map(|host| Some((host, project_of(host)?)));

        let mut survey = match (owner, in_project) {
            (Some(host), _) => Self::of(host, user),
            (None, Some((host, project))) => {
                let (home, variables) = (user.home.clone(), user.variables.clone());
                Self::of(host, &User { home, variables, project: Some(project) })
            }
            (None, None) => Self::of_shape(&document, user, folder)?,
        };
        survey.entries.retain(|entry| is_this(&entry.place.file));
        survey.entries.iter_mut().for_each(|entry| entry.unapproved = false);
        Ok(survey)
    }

    fn of_shape(document: &Document, user: &User, folder: &Path) -> Result<Self> {
        // VS Code used to keep them in its settings.
        let places = HOSTS.iter().flat_map(|it| [(it, vec![it.key]), (it, vec!["mcp", it.key])]);
        let mut places = places.filter(|(_, keys)| document.root.at(keys).is_present());
        let Some((host, keys)) = places.next() else {
            let key = if is_toml(&document.path) { "mcp_servers" } else { "mcpServers" };
            let cause = format!("it has no `{key}`, `servers` or `context_servers`");
            return Err(Error::file(&document.path, cause));
        };
        let mut survey = Self::empty(host, Vec::new());
        survey.take(user, document, &keys, Some(folder))?;
        survey.entries.retain(|entry| !entry.is_bridge());
        for entry in &mut survey.entries {
            (entry.project, entry.is_foreign) = (None, true);
            entry.disabled |= entry.take_rules(document, &document.root);
        }
        Ok(survey)
    }

    fn empty(host: &'static Host, files: Vec<PathBuf>) -> Self {
        let (entries, bridges, problems, obstacle, settings) = Default::default();
        Self { host, files, entries, bridges, problems, obstacle, settings }
    }

    fn read_all(&mut self, user: &User) -> Result<()> {
        let (host, mut settings) = (self.host, Settings::new());
        let mut projects = BTreeSet::from_iter(user.project.clone());
        for path in self.files.clone() {
            let document = Document::read(&path)?;
            self.take(user, &document, &[host.key], None)?;
            for (project, _) in document.root.get("projects").members() {
                self.take(
                    user,
                    &document,
                    &["projects", project, host.key],
                    Some(project.as_ref()),
                )?;
                projects.insert(project.into());
            }
            settings.push((None, document));
        }
        let (own, of_project): (&[&str], &[&str]) = match host.kind {
            Kind::ClaudeCode => (
                &["settings.json", MANAGED],
                &[".claude/settings.json", ".claude/settings.local.json"],
            ),
            Kind::Cursor => (&["permissions.json", "cli-config.json"], &[".cursor/cli.json"]),
            Kind::Gemini => (&["mcp-server-enablement.json"], &[]),
            _ => (&[], &[]),
        };
        for name in own {
            settings.push((None, Document::read(&host.own_folder(user).join(name))?));
        }
        for project in projects {
            for name in host.project_file.iter().chain(of_project) {
                let (path, holds_servers) = (project.join(name), host.project_file == Some(name));
                // In the home folder, a project's file would be the user's own.
                if settings.iter().any(|(_, read)| read.path == path) {
                    continue;
                }
                match Document::read(&path) {
                    Ok(document) => {
                        if holds_servers {
                            let taken = self.take(user, &document, &[host.key], Some(&project));
                            self.problems.extend(taken.err());
                        }
                        settings.push((Some(project.clone()), document));
                    }
                    Err(error) if name.ends_with("mcp.json") => self.problems.push(error),
                    // Any other may hold rules for the user's own servers too.
                    Err(error) => return Err(error),
                }
            }
        }
        self.entries.iter_mut().for_each(|entry| entry.take_settings(&settings));
        settle_overrides(&mut self.entries);
        let bridge = self.entries.iter().find(|entry| entry.is_bridge());
        let mut documents = settings.iter().map(|(_, document)| document);
        if let Some(document) = documents.find(|it| shuts_out(host.kind, &it.root, ENTRY, bridge)) {
            let path = document.path.display();
            self.obstacle = Some(format!("{path} does not allow a server named `{ENTRY}`"));
        }
        self.settings = settings;
        Ok(())
    }

    fn take(
        &mut self,
        user: &User,
        document: &Document,
        keys: &[&str],
        project: Option<&Path>,
    ) -> Result<()> {
        let servers = document.root.at(keys);
        if servers.is_present() && !servers.is_map() {
            let cause = format!("`{}` must hold servers by their names", self.host.key);
            return Err(document.wrong(servers, cause));
        }
        let counted =
            servers.members().iter().filter(|(key, it)| std::ptr::eq(servers.get(key), it));
        // Some people write a comment as a member.
        for (name, _) in counted.filter(|(_, node)| node.is_map()) {
            let keys = keys.iter().copied().chain([name.as_str()]).map(String::from).collect();
            self.entries.push(Entry::read((self.host, user), document, keys, project));
        }
        Ok(())
    }

    fn find_obstacle(&self) -> Option<String> {
        let namesake = self.entries.iter().find(|entry| entry.name == ENTRY);
        let off = self.bridges.iter().find(|it| it.disabled && it.project.is_none());
        (namesake.map(|it| format!("{}: another server is named `{ENTRY}`", it.place)))
            .or(off.map(|it| format!("{}: the entry for mcpctl is turned off", it.place)))
            .or(self.files.iter().find_map(|it| Some(file::check_writable(it).err()?.to_string())))
    }
}
