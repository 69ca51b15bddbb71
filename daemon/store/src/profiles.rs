//! `profiles/NAME.toml`, which people edit, and the record of which folders have a profile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpctl_trust::profile::{Pattern, Profile, ProfileName, Profiles};
use serde::{Deserialize, Serialize};
use toml_edit::{Array, DocumentMut, RawString, Value, value};

use crate::file::{self, Durability};
use crate::{Error, Folders, Result, Writer};

const PROJECTS_VERSION: u32 = 1;
const NEW_FILE: &str = "\
# Patterns are SERVER or SERVER__TOOL, with * and ?. An edit applies at once.
version = 1
allow = []
";

pub type Projects = BTreeMap<PathBuf, ProfileName>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectsFile {
    version: u32,
    projects: Projects,
}

impl Folders {
    pub fn profiles(&self) -> PathBuf {
        self.config.join("profiles")
    }

    pub fn profile_file(&self, name: &ProfileName) -> PathBuf {
        self.profiles().join(format!("{name}.toml"))
    }

    fn projects_file(&self) -> PathBuf {
        self.data.join("projects.json")
    }

    /// The names of the profiles, and the files whose name is no profile's.
    pub fn profile_names(&self) -> Result<(Vec<ProfileName>, Vec<PathBuf>)> {
        Ok(file::names(&self.profiles(), ".toml")?)
    }

    pub fn read_profile(&self, name: &ProfileName) -> Result<Option<Profile>> {
        let path = self.profile_file(name);
        match file::read_toml::<Profile>(&path)? {
            Some(Profile { version: Some(found), .. }) if found != Profile::VERSION => {
                Err(Error::Version { path, found })
            }
            None if path.is_symlink() => {
                Err(Error::Invalid { path, cause: "the link leads nowhere".into() })
            }
            profile => Ok(profile),
        }
    }

    pub fn read_projects(&self) -> Result<Projects> {
        let file: Option<ProjectsFile> = file::read_json(&self.projects_file(), PROJECTS_VERSION)?;
        Ok(file.map(|file| file.projects).unwrap_or_default())
    }

    /// What cannot be read is marked so, and comes with its error.
    pub fn read_profiles(&self) -> (Profiles, Vec<Error>) {
        let (names, projects) = match (self.profile_names(), self.read_projects()) {
            (Ok((names, _)), Ok(projects)) => (names, projects),
            (Err(error), _) | (_, Err(error)) => {
                return (Profiles { is_unreadable: true, ..Profiles::default() }, vec![error]);
            }
        };
        let mut errors = Vec::new();
        let read = |name| {
            let profile = self.read_profile(&name).map_err(|error| errors.push(error));
            (name, profile.ok().flatten().map(Into::into))
        };
        let by_name = names.into_iter().map(read).collect();
        (Profiles { by_name, projects, is_unreadable: false }, errors)
    }
}

impl Writer<'_> {
    /// Comments, and the patterns that stay, are kept as written.
    pub fn save_profile(&self, name: &ProfileName, profile: &Profile) -> Result<()> {
        // The file may be a link into a folder of dotfiles.
        let path = crate::paths::resolve(&self.folders.profile_file(name)).real;
        let text = file::if_present(fs_err::read_to_string(&path))?;
        let mut document: DocumentMut = (text.as_deref().unwrap_or(NEW_FILE).parse())
            .map_err(|error| Error::Invalid { path: path.clone(), cause: format!("{error}") })?;
        let lists = [("allow", &profile.allow), ("deny", &profile.deny), ("ask", &profile.ask)];
        for (key, patterns) in lists {
            if !patterns.is_empty() || document.contains_key(key) {
                let list = document.entry(key).or_insert(value(Array::new())).as_array_mut();
                list.into_iter().for_each(|list| set_patterns(list, patterns));
            }
        }
        if document.get("search").and_then(|item| item.as_bool()).unwrap_or(false) != profile.search
        {
            document["search"] = value(profile.search);
        }
        Ok(file::write(&path, document.to_string().as_bytes(), Durability::Record)?)
    }

    pub fn remove_profile(&self, name: &ProfileName) -> Result<()> {
        Ok(fs_err::remove_file(self.folders.profile_file(name))?)
    }

    /// Gives the folder a profile, or none. Returns the one that it had.
    pub fn set_project_profile(
        &self,
        folder: &Path,
        name: Option<&ProfileName>,
    ) -> Result<Option<ProfileName>> {
        let mut projects = self.folders.read_projects()?;
        let before = projects.remove(folder);
        projects.extend(name.map(|name| (folder.to_owned(), name.clone())));
        let content = ProjectsFile { version: PROJECTS_VERSION, projects };
        file::write_json(&self.folders.projects_file(), &content, Durability::Record)?;
        Ok(before)
    }
}

fn set_patterns(list: &mut Array, patterns: &[Pattern]) {
    for index in (0..list.len()).rev() {
        let text = list.get(index).and_then(Value::as_str);
        if !patterns.iter().any(|pattern| text == Some(pattern.as_str())) {
            remove_keeping_comments(list, index);
        }
    }
    for pattern in patterns.iter().map(Pattern::as_str) {
        if !list.iter().any(|item| item.as_str() == Some(pattern)) {
            list.push(pattern);
        }
    }
}

/// A comment after one item is stored as the start of the next.
fn remove_keeping_comments(list: &mut Array, index: usize) {
    let start = |item: &Value| {
        item.decor().prefix().and_then(RawString::as_str).unwrap_or_default().to_owned()
    };
    let earlier = start(&list.remove(index));
    let joined = |next: &str| match next.find('\n') {
        Some(end) => format!("{}{}", earlier.trim_end(), &next[end..]),
        None => earlier.clone(),
    };
    match list.get_mut(index) {
        Some(next) => {
            let prefix = joined(&start(next));
            next.decor_mut().set_prefix(prefix);
        }
        None if earlier.contains('\n') => {
            list.set_trailing(joined(list.trailing().as_str().unwrap_or_default()))
        }
        None => {}
    }
}
