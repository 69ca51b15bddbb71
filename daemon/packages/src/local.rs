//! Programs and scripts that are pinned where they lie.

use std::path::{Path, PathBuf};

use mcpctl_sandbox::is_system;
use mcpctl_store::{Folders, paths};
use mcpctl_trust::Spec;

use crate::program::{Finder, is_interpreter};
use crate::{Error, Found, Result, text, tool};

const PACKAGE_FILES: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "deno.json", "Gemfile", "composer.json"];
/// Options of interpreters whose value is not the script.
const VALUE_OPTIONS: &[&str] =
    &["-r", "--require", "--import", "--loader", "--env-file", "-W", "-X", "-cp", "--config"];

pub(crate) fn find(folders: &Folders, spec: &Spec) -> Result<Found> {
    let (program, arguments) =
        (paths::expand(Path::new(&spec.command[0]), &folders.home), &spec.command[1..]);
    if program.is_file() && program.components().count() > 1 && tool::find(&program).is_err() {
        return Err(Error::usage(format!(
            "{} is not executable; put its interpreter before it",
            program.display()
        )));
    }
    let program = tool::find(&program)?;
    let mut found = Finder::new(folders).start(&program)?;
    let mut arguments = arguments.to_vec();
    let mut script = (found.command.len() > 1).then(|| found.entry.clone());
    found.identity = text(&found.entry)?;

    if is_interpreter(&program) {
        script = None;
        if let Some(index) = script_index(&arguments) {
            found.entry =
                fs_err::canonicalize(paths::expand(Path::new(&arguments[index]), &folders.home))?;
            arguments[index] = text(&found.entry)?;
            found.identity = arguments[index].clone();
            found.code.push(found.entry.clone());
            script = Some(found.entry.clone());
        } else {
            found.identity =
                [&found.command[..], &arguments[..arguments.len().min(2)]].concat().join(" ");
            // `python -m` takes its code from the interpreter's own packages.
            let libraries = found
                .runtimes
                .iter()
                .flat_map(|prefix| prefix.join("lib").read_dir())
                .flatten()
                .flatten();
            found.code.extend(
                libraries
                    .map(|library| library.path().join("site-packages"))
                    .filter(|site| site.is_dir()),
            );
        }
    }
    found.command.extend(arguments);

    match named_code(folders, spec)? {
        Some(folder) => found.code.push(folder),
        None => found.code.extend(
            script
                .filter(|script| !is_system(script))
                .and_then(|script| package_around(folders, &script)),
        ),
    }
    Ok(found)
}

pub(crate) fn named_code(folders: &Folders, spec: &Spec) -> Result<Option<PathBuf>> {
    match spec.code.as_ref().map(fs_err::canonicalize).transpose()? {
        Some(folder) if folders.holds_hidden(&folder) => Err(Error::usage(format!(
            "{} holds more than code; name the server's own folder",
            folder.display()
        ))),
        other => Ok(other),
    }
}

/// Which argument of an interpreter is its script, if it runs one.
pub(crate) fn script_index(arguments: &[String]) -> Option<usize> {
    let mut indexed = arguments.iter().enumerate();
    while let Some((index, argument)) = indexed.next() {
        match argument.as_str() {
            "-m" | "-c" | "-e" | "--eval" => return None,
            "run" => {}
            option if VALUE_OPTIONS.contains(&option) => drop(indexed.next()),
            option if option.starts_with('-') => {}
            _ => return Some(index),
        }
    }
    None
}

pub(crate) fn package_around(folders: &Folders, script: &Path) -> Option<PathBuf> {
    let around =
        Vec::from_iter(script.ancestors().take_while(|folder| !folders.holds_hidden(folder)));
    let around = || around.iter().copied();
    // An installed package's dependencies lie beside it, and not in it.
    let installed = around().rfind(|folder| folder.ends_with("node_modules"));
    let is_package = |folder: &&Path| PACKAGE_FILES.iter().any(|file| folder.join(file).is_file());
    installed.or_else(|| around().find(is_package)).map(Path::to_owned)
}
