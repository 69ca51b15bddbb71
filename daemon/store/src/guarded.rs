//! The files inside a write grant that would make other programs run a server's code.

use std::collections::VecDeque;
use std::fs::{DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mcpctl_sandbox::is_system;
use walkdir::WalkDir;

use crate::git_config::values_of;
use crate::{Folders, paths};

/// Read by git, hosts, editors and shells from whatever folder they work in.
const IN_ANY_FOLDER: &[&str] = &[
    ".mcp.json",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".vscode",
    ".windsurf",
    ".zed",
    ".idea",
    ".envrc",
    ".husky",
    ".githooks",
    ".pre-commit-config.yaml",
];
const IN_GIT: &[&str] = &["hooks", "config", "config.worktree", "commondir"];
const IN_HOME: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".bashrc.d",
    ".zshenv",
    ".zshrc",
    ".zprofile",
    ".zlogin",
    ".zlogout",
    ".oh-my-zsh",
    ".config/fish",
    ".xprofile",
    ".xsessionrc",
    ".xinitrc",
    ".pam_environment",
    ".config/environment.d",
    ".config/autostart",
    ".config/systemd",
    ".local/share/systemd",
    ".local/share/applications",
    ".local/share/dbus-1",
    ".gitconfig",
    ".config/git",
    ".config/uv",
    ".config/pip",
    ".cargo/config.toml",
    ".cargo/env",
    ".vimrc",
    ".vim",
    ".config/nvim",
    ".tmux.conf",
    "bin",
    ".local/bin",
    ".local/lib",
    ".cargo/bin",
];
const NOT_SEARCHED: &[&str] = &["node_modules", "target", "__pycache__", "site-packages"];
/// The search is on the way to every launch. It goes level by level, so the nearest are found.
const MAX_FOLDERS: usize = 10_000;
/// Of one repository, whose files of settings may include each other in a circle.
const MAX_SETTINGS: usize = 100;

#[derive(Default)]
pub struct Guarded {
    /// Those that do not exist are not to be created.
    pub paths: Vec<PathBuf>,
    /// Folders that hold some of them, and must stay where they are.
    pub repositories: Vec<PathBuf>,
    /// Something of the user's whose mode kept it from being searched. A server could make it readable again.
    pub unsearched: Option<PathBuf>,
}

/// A manager of dotfiles links either a whole folder of settings, or each file in it. Links among
/// programs lead to projects' own files, which a server may be there to edit.
fn with_links(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    let has_settings = path.is_dir() && !path.ends_with("bin") && !path.ends_with("lib");
    let inside = has_settings.then(|| WalkDir::new(&path).min_depth(1).max_depth(2));
    let links = inside.into_iter().flatten().flatten().filter(|entry| entry.path_is_symlink());
    [path].into_iter().chain(links.map(walkdir::DirEntry::into_path))
}

/// Whether the path, a link on its way, or its end lies in the grant.
fn leads_through(path: &Path, grant: &Path) -> bool {
    let paths::Resolved { real, links } = paths::resolve(path);
    real.starts_with(grant) || links.iter().any(|link| link.path.starts_with(grant))
}

impl Folders {
    fn start_up_files(&self) -> impl Iterator<Item = PathBuf> {
        IN_HOME.iter().flat_map(|name| self.places(name)).flat_map(with_links)
    }

    /// Whether a path is, or lies in, one that would be guarded.
    pub fn is_guarded_name(&self, path: &Path) -> bool {
        let is_among =
            |names: &[&str]| path.iter().any(|part| names.iter().any(|name| part == *name));
        is_among(IN_ANY_FOLDER)
            || (is_among(&[".git"]) && is_among(IN_GIT))
            || self.start_up_files().any(|named| {
                path.starts_with(&named) || path.starts_with(paths::resolve(&named).real)
            })
    }

    pub fn guarded_in(&self, grant: &Path) -> Guarded {
        let mut guarded = Guarded::default();
        guarded.paths.extend(self.start_up_files().filter(|path| leads_through(path, grant)));
        if grant.ends_with(".git") {
            guarded.add_repository(grant, &self.home);
        }
        let mut queue = VecDeque::from_iter(grant.is_dir().then(|| grant.to_owned()));
        for _ in 0..MAX_FOLDERS {
            let Some(folder) = queue.pop_front() else { break };
            let mut is_project = folder == grant;
            for entry in guarded.search(&folder) {
                let name = entry.file_name().to_string_lossy().into_owned();
                is_project |= name == ".git" || IN_ANY_FOLDER.contains(&name.as_str());
                if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !name.starts_with('.')
                    && !NOT_SEARCHED.contains(&name.as_str())
                {
                    queue.push_back(entry.path());
                }
            }
            if is_project {
                guarded.paths.extend(IN_ANY_FOLDER.iter().map(|name| folder.join(name)));
                guarded.add_repository(&folder.join(".git"), &self.home);
            }
        }
        guarded
    }
}

impl Guarded {
    fn search(&mut self, folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
        self.note_if_shut(folder, Metadata::is_dir, 0o500);
        folder.read_dir().into_iter().flatten().flatten()
    }

    fn note_if_shut(&mut self, path: &Path, is_of_kind: fn(&Metadata) -> bool, needed: u32) {
        let is_shut = |status: Metadata| {
            is_of_kind(&status)
                && status.mode() & needed != needed
                && status.uid() == nix::unistd::getuid().as_raw()
        };
        if path.metadata().is_ok_and(is_shut) {
            self.unsearched.get_or_insert_with(|| path.into());
        }
    }

    /// As a file or a link, `.git` says where the repository is.
    fn add_repository(&mut self, git: &Path, home: &Path) {
        if !git.symlink_metadata().is_ok_and(|status| status.is_dir()) {
            return self.paths.push(git.into());
        }
        self.note_if_shut(git, Metadata::is_dir, 0o500);
        self.repositories.push(git.into());
        self.paths.extend(IN_GIT.iter().map(|name| git.join(name)));
        self.add_hooks_elsewhere(git, home);
        let mut inner = vec![git.join("modules"), git.join("worktrees")];
        while let Some(folder) = inner.pop() {
            let children = self
                .search(&folder)
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            for child in children.map(|entry| entry.path()) {
                if child.join("HEAD").exists() {
                    self.add_repository(&child, home)
                } else {
                    inner.push(child)
                }
            }
        }
    }

    /// Projects keep their hooks under version control, and point git at them by a setting or by links.
    fn add_hooks_elsewhere(&mut self, git: &Path, home: &Path) {
        let settings = self.add_settings(git, home);
        let named = settings.iter().flat_map(|text| values_of("hooksPath", text));
        let named =
            named.map(|path| git.with_file_name("").join(paths::expand(path.as_ref(), home)));
        for folder in named.chain([git.join("hooks")]) {
            let hooks = self.search(&folder).map(|entry| entry.path());
            self.paths.extend(hooks.filter(|hook| hook.is_symlink()).chain([folder]));
        }
    }

    /// Guards the files that a repository's settings include, and returns the text of all.
    fn add_settings(&mut self, git: &Path, home: &Path) -> Vec<String> {
        let (mut files, mut texts) = (vec![git.join("config")], Vec::new());
        while let Some(file) =
            files.get(texts.len()).filter(|_| texts.len() < MAX_SETTINGS).cloned()
        {
            self.note_if_shut(&file, Metadata::is_file, 0o400);
            // Another section's `path` may name a program.
            let may_be_settings = file.is_file() && (texts.is_empty() || !is_system(&file));
            let bytes = may_be_settings.then(|| std::fs::read(&file).ok()).flatten();
            let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
            for included in values_of("path", &text) {
                let included = file.with_file_name("").join(paths::expand(included.as_ref(), home));
                if !included.is_dir() && !files.contains(&included) {
                    files.push(included);
                }
            }
            texts.push(text);
        }
        self.paths.extend(files.drain(1..));
        texts
    }

    /// One that is there now, for a message.
    pub fn example(&self) -> Option<&PathBuf> {
        self.repositories
            .first()
            .or_else(|| self.paths.iter().find(|path| path.symlink_metadata().is_ok()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_of_included_settings_is_read_no_further_than_the_limit() {
        let git = tempfile::tempdir().unwrap();
        for number in 0..=MAX_SETTINGS {
            let name = if number == 0 { "config".into() } else { number.to_string() };
            fs_err::write(git.path().join(name), format!("[include] path = {}", number + 1))
                .unwrap();
        }
        let texts = Guarded::default().add_settings(git.path(), "/".as_ref());
        assert_eq!(texts.last().unwrap(), "[include] path = 100");
    }
}
