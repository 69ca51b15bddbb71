//! Programs and scripts that are pinned where they lie.

use std::path::{Path, PathBuf};

use mcpctl_sandbox::is_system;
use mcpctl_store::{Folders, paths};
use mcpctl_trust::Spec;

use crate::arguments::{has_code_ending, is_code, value_offset};
use crate::interpreter::{Subject, subject};
use crate::line::wrapper_name;
use crate::program::Finder;
use crate::{Error, Found, Result, imports, text, tool};

const PACKAGE_FILES: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "deno.json", "Gemfile", "composer.json"];

/// Packages whose script runs another, as in `node node_modules/tsx/dist/cli.mjs server.ts`.
const RUNNERS: [&str; 3] = ["tsx", "ts-node", "jiti"];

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
    let subject = subject(&program, &arguments);
    if let Some(wrapper) = wrapper_name(&spec.command[0])
        && subject.map_or(is_system(&found.entry), |it| matches!(it, Subject::Inline(_)))
    {
        return Err(Error::usage(format!(
            "what `{wrapper}` starts cannot be locked; name the server's own command or a script, and give variables with `--env`"
        )));
    }

    let mut scripts = Vec::new();
    let mut others = code_among(&arguments, is_system(&found.entry));
    if let Some(Subject::Script(at)) = subject {
        found.entry =
            fs_err::canonicalize(paths::expand(Path::new(&arguments[at]), &folders.home))?;
        arguments[at] = text(&found.entry)?;
        found.identity = arguments[at].clone();
        scripts.push(found.entry.clone());
        let is_in = |runner: &&str| found.identity.contains(&format!("/node_modules/{runner}/"));
        if RUNNERS.iter().any(is_in) {
            scripts.extend(server_among(&arguments[at + 1..], false));
        } else if has_code_ending(&found.entry) {
            // What follows a script is its own affair, but an unknown option's value may pass for one.
            others = code_among(&arguments[..at], false);
        }
    } else {
        let mut identity = vec![text(&found.entry)?];
        if let Some(Subject::Inline(count)) = subject {
            identity = [&found.command, &arguments[..count]].concat();
        } else if found.command.len() > 1 {
            scripts.push(found.entry.clone());
        }
        // As in `tsx server.ts`, where the program alone does not tell one server from another.
        let first = server_among(&arguments, is_system(&found.entry));
        identity.extend(first.as_deref().map(text).transpose()?);
        scripts.extend(first);
        found.identity = identity.join(" ");
    }
    found.command.extend(arguments);

    match named_code(folders, spec)? {
        Some(folder) => found.code.push(folder),
        None => {
            let own = scripts.iter().filter(|script| !is_system(script));
            found.code.extend(own.filter_map(|script| package_around(folders, script)));
        }
    }
    let is_installed =
        |script: &PathBuf| found.runtimes.iter().any(|prefix| script.starts_with(prefix));
    if matches!(subject, Some(Subject::Inline(_))) || scripts.iter().any(is_installed) {
        found.code.extend(imports::interpreters_packages(&found));
    }
    found.code.extend(imports::places(folders, spec, &found, &scripts));
    found.code.extend(scripts.into_iter().chain(others));
    Ok(found)
}

/// The user's files of code that the arguments name. Data may be executable too, so that counts
/// only where the program is the system's, and may be there to start another.
fn code_among(arguments: &[String], with_programs: bool) -> Vec<PathBuf> {
    let named = arguments.iter().map(|word| Path::new(&word[value_offset(word)..]));
    let files = named.filter(|path| path.is_absolute() && path.is_file());
    let code = files.filter(|path| has_code_ending(path) || (with_programs && is_code(path)));
    code.map(|path| paths::resolve(path).real).filter(|path| !is_system(path)).collect()
}

fn server_among(arguments: &[String], with_programs: bool) -> Option<PathBuf> {
    code_among(&without_settings(arguments), with_programs).into_iter().next()
}

/// A file of settings may be code, and is pinned, but it is not the server.
fn without_settings(arguments: &[String]) -> Vec<String> {
    let names_settings = |word: &str| {
        word.starts_with('-') && word.split('=').take(1).any(|name| name.contains("config"))
    };
    let before = [""].into_iter().chain(arguments.iter().map(String::as_str));
    let kept = arguments.iter().zip(before).filter(|(word, before)| {
        !names_settings(word) && (!names_settings(before) || before.contains('='))
    });
    kept.map(|(word, _)| word.clone()).collect()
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

/// The path and the folders above it, as far as they could be one program's own.
pub(crate) fn upwards<'a>(folders: &Folders, path: &'a Path) -> Vec<&'a Path> {
    path.ancestors().take_while(|folder| !folders.holds_hidden(folder)).collect()
}

pub(crate) fn package_around(folders: &Folders, script: &Path) -> Option<PathBuf> {
    let around = upwards(folders, script);
    let around = || around.iter().copied();
    // An installed package's dependencies lie beside it, and not in it.
    let installed = around().rfind(|folder| folder.ends_with("node_modules"));
    let is_package = |folder: &&Path| PACKAGE_FILES.iter().any(|file| folder.join(file).is_file());
    installed.or_else(|| around().find(is_package)).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_settings_is_not_taken_for_the_server() {
        let line = "--config a.js --tsconfig=b.js server.ts --watch c.js";
        let words = Vec::from_iter(line.split(' ').map(String::from));
        assert_eq!(without_settings(&words), ["server.ts", "--watch", "c.js"]);
    }
}
