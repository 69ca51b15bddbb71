mod environment;
mod index;
mod manifest;
mod messages;
mod netrc;
mod page;
pub(crate) mod project;
mod settings;
mod site;
mod uv;
mod wheel;

use std::path::{Path, PathBuf};
use std::process::Command;

use mcpctl_trust::signing::{Evidence, Level, Member};
use mcpctl_trust::{Ecosystem, Package};
use serde::de::DeserializeOwned;

use crate::job::{Job, Task, Versions};
use crate::line::Request;
use crate::names::{name_and_place, normalized, pypi_name, split_extras, wheel_name};
use crate::program::Finder;
use crate::{Error, Found, Recipe, Result, text, tool};
use environment::Wanted;
use uv::Uv;

const COMPILE: &str = include_str!("compile.py");

/// As `uvx` does, it moves to a newer Python if the usual one is too old for the package.
pub(crate) fn install(job: &Job, request: &Request, folder: &Path) -> Result<Found> {
    let outcome = install_as_asked(job, request, folder);
    let python = outcome.as_ref().err().and_then(messages::lacking_python);
    if python.is_none() || uv::has_chosen_python(request) {
        return outcome;
    }
    if folder.join("env").exists() {
        fs_err::remove_dir_all(folder.join("env"))?;
    }
    install_as_asked(job, &Request { python, ..request.clone() }, folder)
}

fn install_as_asked(job: &Job, request: &Request, folder: &Path) -> Result<Found> {
    let (uv, spec) = (Uv::new(job, request), &request.packages[0]);
    let (requirements, wheels): (Vec<_>, Vec<_>) =
        request.packages.iter().map(|spec| uv.installable(spec)).collect::<Result<_>>()?;
    let written = pypi_name(spec.split('@').next().unwrap_or(spec)).or(request.program.as_deref());
    let name =
        wheels[0].as_deref().map_or_else(|| normalized(written.unwrap_or_default()), wheel_name);

    job.caller.progress(&format!("Installing {spec}"));
    let environment = folder.join("env");
    let signed = fill(&uv, &environment, Wanted { requirements, ..Wanted::default() }, &name)?;
    let program = request.program.as_deref().unwrap_or(&name);
    let entry = program_in(&environment, program).ok_or_else(|| {
        Error::usage(format!(
            "{spec} has no program named `{program}`; name one with `uvx --from {spec} PROGRAM`"
        ))
    })?;
    let found = Finder::new(job.folders).start(&entry)?;
    let own = signed.1.first().filter(|own| own.name == name);
    let package =
        own.map(|own| Package { ecosystem: Ecosystem::Pypi, name, version: own.version.clone() });
    Ok(Found { identity: identity(spec), package, signed: Some(signed), ..found })
}

/// What stays the same from one version, or one commit, to the next.
fn identity(spec: &str) -> String {
    let place = split_extras(name_and_place(spec).1.trim()).0;
    let unversioned = crate::repository::Repository::of_python(place)
        .map(|repository| repository.url + "#" + &repository.subfolder.unwrap_or_default());
    format!("pypi:{}", pypi_name(spec).map(normalized).or(unversioned).unwrap_or(spec.into()))
}

/// The package `first` comes first in what it returns.
fn fill(
    uv: &Uv,
    environment: &Path,
    mut wanted: Wanted,
    first: &str,
) -> Result<(Evidence, Vec<Member>)> {
    let job = uv.job;
    if let Versions::Of(Recipe::Pypi(versions)) = job.versions {
        wanted.constraints.extend(versions.iter().cloned());
    }
    uv.create_venv(environment)?;
    let python = Finder::new(job.folders).start(&environment.join("bin/python"))?;
    // uv's own Pythons come without bytecode, and in a sandbox cannot keep what they compile. This
    // is the user's interpreter on its own files, before any package is there to steer it.
    if !python.runtimes.is_empty() && job.versions != Versions::NewestUnbuilt {
        tool::run(Command::new(environment.join("bin/python")).args(["-I", "-S", "-c", COMPILE]))?;
    }
    // A dependency may need a build before the whole tree is known.
    if let Some(approved) = job.versions.approved()
        && approved.own_package().is_some_and(|own| own.level() != Level::Unsigned)
    {
        let own = Wanted {
            requirements: wanted.requirements.iter().take(1).cloned().collect(),
            ..Wanted::default()
        };
        job.watch_signers(&job.judge(uv.direct_proofs(environment, &own)?)?.1);
    }
    let mut proofs = uv.install(environment, &wanted)?;
    proofs.sort_by_key(|proof| proof.name != first);
    let signed = job.judge(proofs)?;
    if job.versions == Versions::NewestUnbuilt {
        return Ok(signed);
    }

    // The store is read-only later, so without this Python would compile at every start.
    // `-S` keeps `.pth` files from running, and so from changing the code before it is pinned.
    job.caller.progress("Compiling bytecode in the sandbox");
    job.run(Task {
        subject: "the bytecode",
        program: &python,
        arguments: ["-I", "-S", "-c", COMPILE, &text(&environment.join("lib"))?]
            .map(String::from)
            .into(),
        env: Default::default(),
        cwd: Path::new("/"),
        read: Vec::new(),
        write: vec![environment.into()],
    })?;
    Ok(signed)
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(path, &fs_err::read_to_string(path)?)
}

fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text)
        .map_err(|error| Error::usage(format!("{}: {}", path.display(), error.message())))
}

fn program_in(environment: &Path, program: &str) -> Option<PathBuf> {
    let names =
        [program.to_owned(), normalized(program)].into_iter().filter(|name| !name.contains('/'));
    names.map(|name| environment.join("bin").join(name)).find(|entry| entry.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_commit_is_the_same_server_and_another_repository_is_not() {
        for spec in [
            "git+https://example.com/a@v1",
            "x @ git+https://example.com/a@v2",
            "x[cli]@git+https://example.com/a",
        ] {
            assert_eq!(identity(spec), "pypi:https://example.com/a#", "{spec}");
        }
        assert_eq!(identity("x @ git+https://example.com/b@v1"), "pypi:https://example.com/b#");
        assert_eq!(identity("X_y[cli]==1"), "pypi:x-y");
    }
}
