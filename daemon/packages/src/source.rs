//! Copies of a repository or folder, for a build to work in.

use std::path::{Path, PathBuf};
use std::process::Command;

use url::Url;
use walkdir::WalkDir;

use crate::http::without_login;
use crate::job::Job;
use crate::repository::Repository;
use crate::{Error, Result, tool};

/// What tools make anew, and what holds a developer's tokens.
const LEFT_OUT: &[&str] =
    &[".git", ".venv", ".env", ".envrc", ".npmrc", "node_modules", "__pycache__"];
/// A `.env.NAME` that holds no values, and that a package may ship.
const TEMPLATES: &[&str] = &["example", "sample", "template"];

impl Repository {
    /// Returns the top of the copy, the folder to build, and the commit. A clone runs none of a repository's code.
    pub fn check_out(&self, job: &Job) -> Result<(PathBuf, PathBuf, String)> {
        let reference = self.reference.as_deref().unwrap_or("HEAD");
        if reference.contains(':') {
            return Err(Error::usage(format!(
                "mcpctl cannot follow `{reference}`; name a branch, tag or commit"
            )));
        }
        let (top, program) = (job.new_folder()?, tool::find(Path::new("git"))?);
        let git = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            command.args(arguments).current_dir(&top).env("GIT_TERMINAL_PROMPT", "0");
            tool::run(command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE"))
        };
        job.caller.progress(&format!("Cloning {}", self.url));
        git(&[
            "clone",
            "--quiet",
            "--no-local",
            "--no-checkout",
            "--template=",
            "--origin=origin",
            "--",
            &self.url,
            ".",
        ])?;
        let commit_of = |name: &str| {
            git(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
        };
        let commit = commit_of(reference).or_else(|_| {
            // A clone has only one branch as its own, and lacks such names as `refs/pull/1/head`.
            git(&["fetch", "--quiet", "--", "origin", reference])?;
            commit_of("FETCH_HEAD")
        });
        let commit = commit.map_err(|_| {
            Error::usage(format!("{} has no branch, tag or commit `{reference}`", self.url))
        })?;
        git(&["checkout", "--quiet", "--detach", commit.trim()])?;
        // Its address may hold a token, which relative submodules would copy into their settings.
        if let Some(url) = Url::parse(&self.url).ok().filter(|url| url.scheme().starts_with("http"))
        {
            git(&["remote", "set-url", "origin", without_login(&url).as_str()])?;
        }
        git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        git(&["remote", "remove", "origin"])?;
        let _ = fs_err::remove_dir_all(top.join(".git/logs"));
        let folder = top
            .join(self.subfolder.as_deref().unwrap_or("."))
            .canonicalize()
            .ok()
            .filter(|folder| folder.starts_with(&top));
        let folder =
            folder.ok_or_else(|| Error::usage(format!("{} has no such folder", self.url)))?;
        Ok((top, folder, format!("git:{}", commit.trim())))
    }
}

fn is_left_out(name: &str) -> bool {
    LEFT_OUT.contains(&name)
        || name.strip_prefix(".env.").is_some_and(|rest| !TEMPLATES.contains(&rest))
}

pub(crate) fn copy(job: &Job, folder: &Path) -> Result<PathBuf> {
    let folder = &fs_err::canonicalize(folder)?;
    if job.folders.holds_hidden(folder) {
        return Err(Error::usage(format!("{} holds more than a package", folder.display())));
    }
    let copy = job.new_folder()?;
    let walk = WalkDir::new(folder).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !is_left_out(&entry.file_name().to_string_lossy())) {
        let entry = entry.map_err(std::io::Error::from)?;
        let (from, kind) = (entry.path(), entry.file_type());
        let to = copy.join(from.strip_prefix(folder).unwrap_or(from));
        if kind.is_dir() {
            fs_err::create_dir(to)?;
        } else if kind.is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?;
        } else if kind.is_file() {
            fs_err::copy(from, to)?;
        }
    }
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_gets_no_file_of_variables_but_a_template() {
        let names = [".env", ".env.local", ".env.production", ".env.example", ".environment"];
        assert_eq!(names.map(is_left_out), [true, true, true, false, false]);
    }
}
