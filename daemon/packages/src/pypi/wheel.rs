//! Wheels from source. What a build needs is fetched outside the sandbox, and runs only inside.

use std::path::{Path, PathBuf};

use mcpctl_trust::Digest;
use mcpctl_trust::signing::Proof;
use serde::Deserialize;
use url::Url;

use super::environment::{Wanted, file_url};
use super::site::Site;
use super::uv::Uv;
use super::{manifest, parse_toml};
use crate::job::{Task, only_child, read_plain};
use crate::names::{is_tarball, name_and_place, pypi_name, split_extras, wheel_name};
use crate::program::Finder;
use crate::repository::Repository;
use crate::{Error, Result, http, source, text};

/// A build may need a tool that has to be built in turn.
const MAX_DEPTH: usize = 3;

pub(super) struct Built {
    pub wheel: PathBuf,
    /// Of what it was built from.
    pub source: Proof,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Manifest {
    build_system: BuildSystem,
    project: toml::Table,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct BuildSystem {
    requires: Vec<String>,
    build_backend: String,
    backend_path: Vec<String>,
}

impl Default for BuildSystem {
    fn default() -> Self {
        let build_backend = "setuptools.build_meta:__legacy__".into();
        Self { requires: vec!["setuptools".into()], build_backend, backend_path: Vec::new() }
    }
}

impl Uv<'_> {
    /// The same requirement, as a wheel if it names a repository, folder or source archive.
    /// Returns that wheel too.
    pub fn installable(&self, spec: &str) -> Result<(String, Option<PathBuf>)> {
        let (name, place) = name_and_place(spec);
        let (place, extras) = match split_extras(place.trim()) {
            (place, "") => (place, split_extras(name.unwrap_or_default()).1),
            with_extras => with_extras,
        };
        let url = Url::parse(place).ok();
        let path = url.as_ref().and_then(|url| url.to_file_path().ok()).unwrap_or(place.into());
        let wheel = match (Repository::of_python(place), url) {
            _ if pypi_name(spec).is_some() => return Ok((spec.into(), None)),
            (Some(repository), _) => self.build_repository(&repository, 0)?,
            _ if path.is_dir() => self.build_folder(&path)?,
            _ if path.is_file() && place.ends_with(".whl") => fs_err::canonicalize(path)?,
            (_, url) if is_tarball(place) || place.ends_with(".zip") => {
                self.job.require_build(place)?;
                let bytes = match url.filter(|url| url.scheme() != "file") {
                    Some(url) => {
                        let site = Site::new(&url, Default::default());
                        http::with_client(async |client| {
                            site.download(self, &client, &site.url).await
                        })?
                    }
                    None => fs_err::read(path)?,
                };
                let (file, digest) =
                    (place.rsplit('/').next().map(Into::into), Digest::of(&bytes).to_string());
                self.build_archive(place, Proof { file, digest, ..Proof::default() }, &bytes, 0)?
            }
            _ => return Ok((spec.into(), None)),
        };
        Ok((requirement_for(&wheel, extras)?, Some(wheel)))
    }

    pub fn build_repository(&self, repository: &Repository, depth: usize) -> Result<PathBuf> {
        self.job.require_build(&repository.url)?;
        let (top, folder, digest) = repository.check_out(self.job)?;
        // The top may be that of a workspace.
        self.note_sources(&top)?;
        self.note_sources(&folder)?;
        self.build(&repository.url, [&top, &folder], Proof { digest, ..Proof::default() }, depth)
    }

    pub fn build_folder(&self, folder: &Path) -> Result<PathBuf> {
        let subject = text(folder)?;
        self.job.require_build(&subject)?;
        let copy = source::copy(self.job, folder)?;
        self.note_sources(&copy)?;
        let digest = format!("folder:{}", self.job.folders.pin_code(&copy, Vec::new())?.digest);
        self.build(&subject, [&copy, &copy], Proof { digest, ..Proof::default() }, 0)
    }

    fn note_sources(&self, folder: &Path) -> Result<()> {
        let text = read_plain(&folder.join("pyproject.toml"))?.unwrap_or_default();
        let manifest: manifest::Manifest = parse_toml(Path::new("pyproject.toml"), &text)?;
        self.sources.borrow_mut().extend(manifest.tool.uv.sources);
        Ok(())
    }

    pub fn build_archive(
        &self,
        subject: &str,
        source: Proof,
        bytes: &[u8],
        depth: usize,
    ) -> Result<PathBuf> {
        let [download, top, python] =
            [self.job.new_folder()?, self.job.new_folder()?, self.job.new_folder()?];
        // Nothing of it runs until its provenance has held.
        let (_, members) = self.job.judge(vec![Proof {
            ecosystem: mcpctl_trust::Ecosystem::Pypi,
            name: subject.into(),
            ..source.clone()
        }])?;
        self.job.watch_signers(&members);
        self.job.require_signers()?;
        let archive =
            download.join(if bytes.starts_with(b"PK") { "source.zip" } else { "source.tar.gz" });
        fs_err::write(&archive, bytes)?;
        self.create_venv(&python)?;
        self.backend(subject, &python, [&download, &download], "unpack", &top, &[text(&archive)?])?;
        self.build(subject, [&top, &only_child(&top)?], source, depth)
    }

    fn build(
        &self,
        subject: &str,
        folders: [&Path; 2],
        source: Proof,
        depth: usize,
    ) -> Result<PathBuf> {
        if depth == MAX_DEPTH {
            return Err(Error::usage(format!("the builds that {subject} needs go in a circle")));
        }
        let job = self.job;
        let manifest = read_plain(&folders[1].join("pyproject.toml"))?.unwrap_or_default();
        let manifest = toml::from_str::<Manifest>(&manifest).map_err(|error| {
            Error::usage(format!("the pyproject.toml of {subject}: {}", error.message()))
        })?;
        if let Some(wish) = manifest.project.get("requires-python").and_then(toml::Value::as_str) {
            self.prefer_python(wish);
        }
        let BuildSystem { mut requires, build_backend, backend_path } = manifest.build_system;
        let hook = [vec![build_backend], backend_path].concat();
        let tools = |requires: &[String]| {
            if let Some(other) = requires
                .iter()
                .find(|spec| pypi_name(spec.split(';').next().unwrap_or_default()).is_none())
            {
                return Err(Error::usage(format!(
                    "the build of {subject} wants `{other}`, which is not from an index"
                )));
            }
            job.caller.progress(&format!("Installing what builds {subject}"));
            let environment = job.new_folder()?;
            self.create_venv(&environment)?;
            let wanted =
                Wanted { requirements: requires.into(), depth: depth + 1, ..Wanted::default() };
            job.judge(self.install(&environment, &wanted)?)?;
            job.caller.progress(&format!("Building {subject} in the sandbox"));
            Ok(environment)
        };

        let (mut environment, answer, output) =
            (tools(&requires)?, job.new_folder()?, job.new_folder()?);
        self.backend(subject, &environment, folders, "requires", &answer, &hook)?;
        let more = read_plain(&answer.join("requires.json"))?.unwrap_or_default();
        let more: Vec<String> = serde_json::from_str(&more).map_err(std::io::Error::from)?;
        if !more.is_empty() {
            requires.extend(more);
            environment = tools(&requires)?;
        }
        self.backend(subject, &environment, folders, "wheel", &output, &hook)?;
        let wheel = only_child(&output)?;
        if !(wheel.is_file() && wheel.extension().is_some_and(|end| end == "whl")) {
            return Err(Error::usage(format!("the build of {subject} made no wheel")));
        }
        job.note(format!("{subject} was built in the sandbox."));
        self.built
            .borrow_mut()
            .push(Built { wheel: wheel.clone(), source: Proof { builds: true, ..source } });
        Ok(wheel)
    }

    /// One step of `backend.py`, which may write to `top` and works in `cwd`.
    fn backend(
        &self,
        subject: &str,
        environment: &Path,
        [top, cwd]: [&Path; 2],
        step: &str,
        output: &Path,
        more: &[String],
    ) -> Result<()> {
        let own = ["-I", "-c", include_str!("backend.py"), step, &text(output)?].map(String::from);
        self.job.run(Task {
            subject,
            program: &Finder::new(self.job.folders).start(&environment.join("bin/python"))?,
            arguments: [&own, more].concat(),
            env: Default::default(),
            cwd,
            read: Vec::new(),
            write: vec![top.into(), output.into()],
        })
    }
}

pub(super) fn requirement_for(wheel: &Path, extras: &str) -> Result<String> {
    Ok(format!("{}{extras} @ {}", wheel_name(wheel), file_url(wheel)?))
}
