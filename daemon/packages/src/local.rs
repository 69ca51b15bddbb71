//! Programs and scripts that are pinned where they lie.

use std::path::{Path, PathBuf};

use mcpctl_sandbox::is_system;
use mcpctl_store::{Folders, paths};
use mcpctl_trust::{Access, PROJECT, Spec};

use crate::arguments::{has_code_ending, is_code, value_offset, writable_code};
use crate::interpreter::{Subject, is_shell, subject};
use crate::line::wrapper_name;
use crate::program::Finder;
use crate::{Error, Found, Result, imports, text, tool};

const PACKAGE_FILES: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "deno.json", "Gemfile", "composer.json"];

/// Packages whose script runs another, as in `node node_modules/tsx/dist/cli.mjs server.ts`.
const RUNNERS: [&str; 5] = ["tsx", "ts-node", "jiti", "vite-node", "nodemon"];

const PRELOADS: [&str; 5] = ["-r", "--require", "--import", "--loader", "--preload"];

pub(crate) fn find(folders: &Folders, spec: &Spec) -> Result<Found> {
    let (mut found, subject) = program(folders, &spec.command)?;
    let mut arguments = spec.command[1..].to_vec();
    let is_shells = is_shell(found.command[0].as_ref());
    let with_programs = is_shells || is_system(&found.entry);
    let (script, own_from) = match subject {
        Some(Subject::Script(at)) => {
            found.entry =
                fs_err::canonicalize(paths::expand(Path::new(&arguments[at]), &folders.home))?;
            arguments[at] = text(&found.entry)?;
            (Some(found.entry.clone()), at + 1)
        }
        Some(Subject::Inline(_)) => (None, 0),
        None => ((found.command.len() > 1).then(|| found.entry.clone()), 0),
    };
    // What a script may write is its work, unless it is there to run another.
    let is_plain = !is_shells && script.as_deref().is_some_and(is_plain_script);
    let may_be_run = |file: &PathBuf| match script {
        _ if is_plain => has_code_ending(file) && spec.policy.access(file) == Some(Access::Read),
        Some(_) if !is_shells => {
            has_code_ending(file) || spec.policy.access(file) != Some(Access::Write)
        }
        _ => true,
    };
    let run = |words: &[String]| code_among(words, with_programs).into_iter().filter(may_be_run);
    let (options, own) = arguments.split_at(own_from);
    // As in `tsx server.ts`, where the program alone does not tell one server from another.
    let first = run(&without_settings(own, &[])).next();
    let server = run(&without_settings(own, &PRELOADS)).next().or(first.clone());
    let others = Vec::from_iter(run(own).chain(code_among(options, false)));
    if !is_plain && !spec.unpinned {
        let is_server =
            |word: &String| run(std::slice::from_ref(word)).any(|it| Some(it) == server);
        own.iter().take_while(|word| !is_server(word)).try_for_each(refuse_code_of_project)?;
    }
    let mut identity = match subject {
        Some(Subject::Inline(count)) => [&found.command, &arguments[..count]].concat(),
        _ => vec![text(&found.entry)?],
    };
    identity.extend(server.as_deref().map(text).transpose()?);
    found.identity = identity.join(" ");

    for started in [&first, &server] {
        found.code.extend(packages(
            folders,
            spec,
            script.as_deref(),
            started.as_deref(),
            is_plain,
        )?);
    }
    let scripts = Vec::from_iter(script.into_iter().chain(server));
    let is_inline = matches!(subject, Some(Subject::Inline(_)));
    found.code.extend(loaded_from_elsewhere(folders, spec, &found, &scripts, is_inline));
    found.code.extend(scripts.into_iter().chain(others));
    found.command.extend(arguments);
    Ok(found)
}

/// The line's first word, and what it is told to run if it is an interpreter.
fn program(folders: &Folders, command: &[String]) -> Result<(Found, Option<Subject>)> {
    let program = paths::expand(Path::new(&command[0]), &folders.home);
    if program.is_file() && program.components().count() > 1 && tool::find(&program).is_err() {
        return Err(Error::usage(format!(
            "{} is not executable; put its interpreter before it",
            program.display()
        )));
    }
    let program = tool::find(&program)?;
    let (found, subject) =
        (Finder::new(folders).start(&program)?, subject(&program, &command[1..]));
    if let Some(wrapper) = wrapper_name(&command[0])
        && subject.map_or(is_system(&found.entry), |it| matches!(it, Subject::Inline(_)))
    {
        return Err(Error::usage(format!(
            "what `{wrapper}` starts cannot be locked; name the server's own command or a script, and give variables with `--env`"
        )));
    }
    Ok((found, subject))
}

/// One without an ending is a command, which may be there to run another, as fastmcp's is.
fn is_plain_script(script: &Path) -> bool {
    let is_in = |runner| script.to_string_lossy().contains(&format!("/node_modules/{runner}/"));
    has_code_ending(script) && !RUNNERS.into_iter().any(is_in)
}

/// The folders that are pinned with a script, and with the server that it may start.
fn packages(
    folders: &Folders,
    spec: &Spec,
    script: Option<&Path>,
    server: Option<&Path>,
    is_plain: bool,
) -> Result<Vec<PathBuf>> {
    let package_of = |file| package_around(folders, file).filter(|_| !is_system(file));
    // Code is readable, so a file that a script may only be meant to read must not open its package.
    let may_open =
        |package: &PathBuf| !is_plain || spec.policy.access(package) == Some(Access::Read);
    let packages = match named_code(folders, spec)? {
        Some(folder) => vec![folder],
        None => script
            .and_then(package_of)
            .into_iter()
            .chain(server.and_then(package_of).filter(may_open))
            .collect(),
    };
    // In a package, a write grant is left out as data.
    let is_left_out = |file: &&Path| {
        spec.policy.access(file) == Some(Access::Write)
            && packages.iter().any(|it| file.starts_with(it))
    };
    match server.filter(|file| has_code_ending(file) && !spec.unpinned).filter(is_left_out) {
        Some(file) => Err(writable_code(file)),
        None => Ok(packages),
    }
}

fn loaded_from_elsewhere(
    folders: &Folders,
    spec: &Spec,
    found: &Found,
    scripts: &[PathBuf],
    is_inline: bool,
) -> Vec<PathBuf> {
    let mut code = imports::places(folders, spec, found, scripts);
    let is_installed =
        |script: &PathBuf| found.runtimes.iter().any(|prefix| script.starts_with(prefix));
    if is_inline || scripts.iter().any(is_installed) {
        code.extend(imports::interpreters_packages(found));
    }
    code
}

/// The user's files of code that the arguments name. Data may be executable too, so that counts
/// only where the program is the system's, and may be there to start another.
fn code_among(arguments: &[String], with_programs: bool) -> Vec<PathBuf> {
    let named = arguments.iter().map(|word| Path::new(&word[value_offset(word)..]));
    let files = named.filter(|path| path.is_absolute() && path.is_file());
    let code = files.filter(|path| has_code_ending(path) || (with_programs && is_code(path)));
    code.map(|path| paths::resolve(path).real).filter(|path| !is_system(path)).collect()
}

fn refuse_code_of_project(word: &String) -> Result<()> {
    // As in fastmcp's `server.py:app`.
    let file = word.rsplit(['/', '=']).next().and_then(|name| name.split(':').next());
    let is_code =
        file.is_some_and(|file| has_code_ending(file.as_ref()) && !file.contains("config"));
    if is_code && word.contains(PROJECT) && !word.contains('*') {
        return Err(Error::usage(format!(
            "{word} is other code in each project, so it cannot be pinned; give its real path, or `--unpinned` if you write it"
        )));
    }
    Ok(())
}

/// A file of settings or of output may be code, but it is not the server. Nor is what `others` name.
fn without_settings(arguments: &[String], others: &[&str]) -> Vec<String> {
    let names_settings = |word: &str| {
        let is_for_settings = |name: &str| {
            name.contains("config") || name.starts_with("--out") || others.contains(&name)
        };
        word.starts_with('-') && word.split('=').take(1).any(is_for_settings)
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
        let line = "--config a.js --import p.js --out o.js --tsconfig=b.js server.ts --watch c.js";
        let words = Vec::from_iter(line.split(' ').map(String::from));
        assert_eq!(without_settings(&words, &PRELOADS), ["server.ts", "--watch", "c.js"]);
    }
}
