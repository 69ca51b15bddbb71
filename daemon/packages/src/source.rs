//! Copies of a repository or folder, for a build to work in.

use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use crate::job::Job;
use crate::{Error, Result, tool};

/// What tools make anew, and what holds a developer's tokens.
const LEFT_OUT: &[&str] = &[".git", ".venv", ".env", ".npmrc", "node_modules", "__pycache__"];

#[derive(Debug, PartialEq)]
pub(crate) struct Repository {
    pub url: String,
    pub reference: Option<String>,
    pub subfolder: Option<String>,
}

impl Repository {
    /// `git+URL#REF`, `github:OWNER/NAME#REF` and the other forms that npm takes.
    pub fn of_npm(spec: &str) -> Option<Self> {
        let (place, reference) =
            spec.split_once('#').map_or((spec, None), |(place, at)| (place, Some(at.into())));
        let hosts =
            [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("bitbucket:", "bitbucket.org")];
        let on = |host: &str, path: &str| format!("https://{host}/{path}");
        let is_bare = place.matches('/').count() == 1
            && !place.contains([':', '@'])
            && !place.starts_with(['.', '/', '~']);
        let is_hosted = hosts.iter().any(|(_, host)| place.starts_with(&on(host, "")));
        let url =
            match hosts.iter().find_map(|(short, host)| Some(on(host, place.strip_prefix(short)?)))
            {
                _ if crate::names::is_archive(place) => return None,
                Some(url) => url,
                None if is_bare => on(hosts[0].1, place),
                None if is_hosted || place.starts_with("git://") || place.starts_with("git@") => {
                    place.into()
                }
                None => place.strip_prefix("git+")?.into(),
            };
        Some(Self { url, reference, subfolder: None })
    }

    /// `git+URL@REF#subdirectory=FOLDER`
    pub fn of_python(spec: &str) -> Option<Self> {
        let mut url = url::Url::parse(spec.strip_prefix("git+")?).ok()?;
        let subfolder = url
            .fragment()
            .into_iter()
            .flat_map(|all| all.split('&'))
            .find_map(|part| part.strip_prefix("subdirectory="))
            .map(str::to_owned);
        let path = url.path().to_owned();
        let (path, reference) =
            path.rsplit_once('@').map_or((&*path, None), |(path, at)| (path, Some(at.into())));
        url.set_path(path);
        url.set_fragment(None);
        Some(Self { url: url.into(), reference, subfolder })
    }

    /// Returns the top of the copy, the folder to build, and the commit. A clone runs none of a repository's code.
    pub fn check_out(&self, job: &Job) -> Result<(PathBuf, PathBuf, String)> {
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
        let reference = self.reference.as_deref().unwrap_or("HEAD");
        let commit_of = |name: &str| {
            git(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
        };
        let commit = commit_of(reference).or_else(|_| commit_of(&format!("origin/{reference}")));
        let commit = commit.map_err(|_| {
            Error::usage(format!("{} has no branch, tag or commit `{reference}`", self.url))
        })?;
        git(&["checkout", "--quiet", "--detach", commit.trim()])?;
        // Its address may hold a token.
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

pub(crate) fn copy(job: &Job, folder: &Path) -> Result<PathBuf> {
    let folder = &fs_err::canonicalize(folder)?;
    if job.folders.holds_hidden(folder) {
        return Err(Error::usage(format!("{} holds more than a package", folder.display())));
    }
    let copy = job.new_folder()?;
    let walk = WalkDir::new(folder).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !LEFT_OUT.iter().any(|name| entry.file_name() == *name))
    {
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
    fn repositories_are_read_as_their_runners_read_them() {
        let brief = |found: Option<Repository>| {
            found.map(|found| format!("{} {:?} {:?}", found.url, found.reference, found.subfolder))
        };
        for spec in [
            "a/b#v1",
            "github:a/b#v1",
            "git+https://github.com/a/b#v1",
            "https://github.com/a/b#v1",
        ] {
            assert_eq!(
                brief(Repository::of_npm(spec)).unwrap(),
                r#"https://github.com/a/b Some("v1") None"#
            );
        }
        for spec in [
            "@a/b",
            "b@1",
            "./a/b",
            "a/b.tgz",
            "https://github.com/a/b/archive/v1.tar.gz",
            "b@npm:a",
        ] {
            assert_eq!(Repository::of_npm(spec), None, "{spec}");
        }
        assert_eq!(
            brief(Repository::of_python(
                "git+ssh://git@example.com/a/b.git@fix/x#egg=b&subdirectory=src/b"
            ))
            .unwrap(),
            r#"ssh://git@example.com/a/b.git Some("fix/x") Some("src/b")"#
        );
    }
}
