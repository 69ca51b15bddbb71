//! A venv with exactly the files whose provenance was checked.
//!
//! uv starts an environment's interpreter before it installs, which runs the `.pth` files there.
//! So everything goes in by one command, and uv never sees the environment again.

use std::path::{Path, PathBuf};

use mcpctl_trust::signing::Proof;
use mcpctl_trust::{Digest, Ecosystem};
use serde::Deserialize;
use url::Url;

use super::index::Indexes;
use super::messages::lacking_wheel;
use super::page::Hashes;
use super::project::refuse_other_sources;
use super::uv::Uv;
use crate::repository::Repository;
use crate::{Error, Result, text, tool};

#[derive(Default)]
pub(super) struct Wanted {
    pub requirements: Vec<String>,
    pub constraints: Vec<String>,
    pub overrides: Vec<String>,
    /// How many builds this environment is for. That of the server is for none.
    pub depth: usize,
}

/// One file of a package, and the line that makes uv install no other.
struct Chosen {
    proof: Proof,
    line: String,
    is_from_index: bool,
}

#[derive(Deserialize)]
struct Resolution {
    #[serde(default)]
    packages: Vec<Resolved>,
}

#[derive(Deserialize)]
struct Resolved {
    name: String,
    #[serde(default)]
    version: String,
    /// Those that fit this machine.
    #[serde(default)]
    wheels: Vec<Archive>,
    archive: Option<Archive>,
    vcs: Option<Vcs>,
}

#[derive(Deserialize)]
struct Archive {
    url: Option<Url>,
    path: Option<PathBuf>,
    hashes: Option<Hashes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Vcs {
    url: String,
    commit_id: String,
    subdirectory: Option<String>,
}

impl Uv<'_> {
    /// `environment` is a new venv.
    pub fn install(&self, environment: &Path, wanted: &Wanted) -> Result<Vec<Proof>> {
        let work = self.job.new_folder()?;
        let resolved = self.resolve(environment, &work, wanted)?;
        let (proofs, lines) = self.prove(environment, &work, resolved, wanted.depth)?;
        if lines.is_empty() {
            return Ok(proofs);
        }
        let options = ["--no-deps", "--verify-hashes", "--link-mode=copy", "--no-compile-bytecode"];
        let (mut command, before) = (self.pip("install", environment)?, interpreter(environment));
        tool::run(command.args(options).arg("--requirements").arg(listed(
            &work,
            "chosen.txt",
            &lines,
        )?))?;
        if interpreter(environment) != before {
            return Err(Error::usage(
                "a package has replaced its environment's interpreter or settings",
            ));
        }
        Ok(proofs)
    }

    /// Those of the requirements themselves. There are none if uv would need a build to tell.
    pub fn direct_proofs(&self, environment: &Path, wanted: &Wanted) -> Result<Vec<Proof>> {
        let work = self.job.new_folder()?;
        match self.compile(environment, &work, wanted, &["--no-deps"]) {
            Err(error) if lacking_wheel(&error).is_some() => Ok(Vec::new()),
            resolved => Ok(self.prove(environment, &work, resolved?, wanted.depth)?.0),
        }
    }

    fn indexes(&self, environment: &Path) -> Result<&Indexes> {
        if let Some(indexes) = self.indexes.get() {
            return Ok(indexes);
        }
        let indexes = Indexes::of(self, environment)?;
        Ok(self.indexes.get_or_init(|| indexes))
    }

    /// uv may build nothing, so each package that it lacks a wheel of is built here, and offered to it.
    fn resolve(&self, environment: &Path, work: &Path, wanted: &Wanted) -> Result<Vec<Resolved>> {
        let (indexes, mut tried) = (self.indexes(environment)?, Vec::new());
        loop {
            let outcome = self.compile(environment, work, wanted, &[]);
            let lacking = outcome.as_ref().err().and_then(lacking_wheel);
            let Some((name, version)) = lacking.filter(|lacking| !tried.contains(lacking)) else {
                return outcome;
            };
            self.job.require_build(&name)?;
            let (proof, archive) = indexes.source(self, &name, version.as_deref())?;
            self.build_archive(&name, proof, &archive, wanted.depth)?;
            tried.push((name, version));
        }
    }

    fn compile(
        &self,
        environment: &Path,
        work: &Path,
        wanted: &Wanted,
        options: &[&str],
    ) -> Result<Vec<Resolved>> {
        let (mut command, output) = (self.pip("compile", environment)?, work.join("pylock.toml"));
        command.arg(listed(work, "wanted.txt", &wanted.requirements)?).args(options);
        command.arg("--output-file").arg(&output);
        for (kind, lines, variable) in [
            ("constraints", &wanted.constraints, "UV_CONSTRAINT"),
            ("overrides", &wanted.overrides, "UV_OVERRIDE"),
        ] {
            let option = format!("--{kind}");
            command.arg(&option).arg(listed(work, &format!("{kind}.txt"), lines)?);
            // The option would displace the user's own files.
            let own = std::env::var(variable).ok().filter(|_| wanted.depth == 0);
            for file in own.unwrap_or_default().split_whitespace() {
                let place =
                    if file.contains("://") { file.into() } else { std::path::absolute(file)? };
                command.arg(&option).arg(place);
            }
        }
        // uv takes `--refresh` neither twice nor offline.
        let is_settled =
            self.request.options.iter().any(|own| own == "--refresh" || own == "--offline");
        command.args((self.job.versions.are_newest() && !is_settled).then_some("--refresh"));
        for folder in self.built.borrow().iter().filter_map(|built| built.wheel.parent()) {
            command.arg("--find-links").arg(folder);
        }
        tool::run(&mut command)?;
        let resolution = toml::from_str::<Resolution>(&fs_err::read_to_string(output)?);
        Ok(resolution.map_err(std::io::Error::other)?.packages)
    }

    /// Returns the proofs of the chosen files, and the lines that install them.
    fn prove(
        &self,
        environment: &Path,
        work: &Path,
        resolved: Vec<Resolved>,
        depth: usize,
    ) -> Result<(Vec<Proof>, Vec<String>)> {
        let chosen = resolved.into_iter().map(|package| self.choose(package, work, depth));
        let mut chosen = chosen.collect::<Result<Vec<_>>>()?;
        refuse_other_sources(&self.sources.borrow(), self.request, |name| {
            let was_archive = |proof: &Proof| proof.builds && proof.file.is_some();
            let mut named = chosen.iter().filter(|each| depth == 0 && each.proof.name == name);
            named.any(|each| each.is_from_index || was_archive(&each.proof))
        })?;
        self.job.caller.progress("Checking signatures");
        let from_index =
            chosen.iter_mut().filter(|each| each.is_from_index).map(|each| &mut each.proof);
        self.indexes(environment)?.add_provenance(self, from_index.collect())?;
        Ok(chosen.into_iter().map(|each| (each.proof, each.line)).unzip())
    }

    fn choose(&self, package: Resolved, work: &Path, depth: usize) -> Result<Chosen> {
        let Resolved { name, version, wheels, archive, vcs } = package;
        let (is_direct, generality) = (archive.is_some(), |file: String| {
            (file.ends_with("-any.whl"), file.contains("-abi3-"))
        });
        let archive = match vcs {
            Some(Vcs { url, commit_id, subdirectory }) => {
                let repository =
                    Repository { url, reference: Some(commit_id), subfolder: subdirectory };
                Some(Archive {
                    url: None,
                    path: Some(self.build_repository(&repository, depth)?),
                    hashes: None,
                })
            }
            None => {
                wheels.into_iter().chain(archive).min_by_key(|archive| generality(archive.name()))
            }
        };
        let archive = archive.filter(|archive| archive.name().ends_with(".whl"));
        let archive = archive.ok_or_else(|| {
            Error::usage(format!("the dependency {name} is neither a wheel nor a repository"))
        })?;
        let local = archive
            .path
            .as_ref()
            .map(|path| work.join(path))
            .or(archive.url.as_ref().and_then(|url| url.to_file_path().ok()));
        let mut proof = Proof { file: Some(archive.name()), ..Proof::default() };
        let is_listed = local.is_none() && !is_direct;
        let line = match (local, archive.url) {
            (Some(path), _) => {
                let (path, built) = (fs_err::canonicalize(path)?, self.built.borrow());
                proof.digest = Digest::of(fs_err::read(&path)?).to_string();
                proof = built
                    .iter()
                    .find(|built| built.wheel == path)
                    .map_or(proof, |built| built.source.clone());
                file_url(&path)?
            }
            (None, url) => {
                proof.digest = archive.hashes.and_then(|hashes| hashes.sha256).unwrap_or_default();
                let hash = if proof.digest.is_empty() {
                    String::new()
                } else {
                    format!(" --hash=sha256:{}", proof.digest)
                };
                url.filter(|_| is_direct)
                    .map_or(format!("{name}=={version}"), |url| format!("{name} @ {url}"))
                    + &hash
            }
        };
        let is_from_index = is_listed && !proof.digest.is_empty();
        Ok(Chosen {
            proof: Proof { ecosystem: Ecosystem::Pypi, name, version, ..proof },
            line,
            is_from_index,
        })
    }
}

impl Archive {
    fn name(&self) -> String {
        let place = self
            .url
            .as_ref()
            .map_or_else(|| self.path.clone().unwrap_or_default(), |url| url.path().into());
        let name = place.file_name().unwrap_or_default().to_string_lossy();
        percent_encoding::percent_decode_str(&name).decode_utf8_lossy().into_owned()
    }
}

/// A wheel's data files go anywhere in the environment. These decide what starts in it, and
/// which of the user's folders a sandbox holds for that.
fn interpreter(environment: &Path) -> impl PartialEq + use<> {
    let programs = std::fs::read_dir(environment.join("bin")).into_iter().flatten().flatten();
    let links = programs.filter_map(|each| Some((each.file_name(), each.path().read_link().ok()?)));
    let settings =
        ["pyvenv.cfg", "bin/pyvenv.cfg"].map(|name| std::fs::read(environment.join(name)).ok());
    (std::collections::BTreeSet::from_iter(links), settings)
}

pub(super) fn file_url(path: &Path) -> Result<String> {
    Url::from_file_path(path).map(String::from).or_else(|()| text(path))
}

/// In such a file an option or a variable would be obeyed, and a package may have chosen the line.
fn listed(folder: &Path, name: &str, lines: &[String]) -> Result<PathBuf> {
    if let Some(line) = lines
        .iter()
        .find(|line| line.trim_start().starts_with('-') || line.contains(['\n', '\r', '$']))
    {
        return Err(Error::usage(format!("`{line}` is not a requirement")));
    }
    fs_err::write(folder.join(name), lines.join("\n"))?;
    Ok(folder.join(name))
}
