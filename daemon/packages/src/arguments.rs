//! The paths among a server's arguments.

use std::path::{Path, PathBuf};

use mcpctl_store::{Folders, paths};
use mcpctl_trust::Spec;

use crate::interpreter::{Subject, subject};
use crate::line::Target;
use crate::names::{local_part, split_extras};
use crate::pypi::project;
use crate::{Error, Line, Result, Source, text};

/// Rewrites the paths in a command so that they mean the same from any folder and in the sandbox,
/// which has another home and none of the user's links. Returns the arguments that name something
/// that exists.
pub fn settle_paths(folders: &Folders, command: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    if command.is_empty() {
        return Ok(Vec::new());
    }
    let base = settle_project(folders, command)?;
    let line = Line::parse(command)?;
    if command[0].contains('/') {
        command[0] = text(&paths::absolute(Path::new(&command[0]), &folders.home)?)?;
    }
    settle_runner(folders, &base, &line, command)?;
    let script = script_of(&line, command);
    let arguments = &mut command[line.arguments_from..];
    let mut named = Vec::new();
    for (index, argument) in arguments.iter_mut().enumerate() {
        let offset = value_offset(argument);
        let written = &argument[offset..];
        // A bare word is more likely a subcommand or a module than the folder of that name.
        let is_file_name = written.contains('.') && base.join(written).is_file();
        let is_path = script == Some(index)
            || is_file_name
            || written.contains('/')
            || matches!(written, "." | ".." | "~");
        if let Ok(real) = base.join(paths::expand(Path::new(written), &folders.home)).canonicalize()
            && is_path
            && real.parent().is_some()
            && !["/dev", "/proc"]
                .iter()
                .any(|own| real.starts_with(own) || Path::new(written).starts_with(own))
        {
            argument.replace_range(offset.., &text(&real)?);
            named.push(real);
        }
    }
    Ok(named)
}

/// The paths before the server's own arguments.
fn settle_runner(
    folders: &Folders,
    base: &Path,
    line: &Line,
    command: &mut [String],
) -> Result<()> {
    let is_script =
        matches!(&line.source, Source::Project(request) if request.target == Target::Script);
    for at in 1..line.arguments_from {
        let (word, offset) = (&command[at], value_offset(&command[at]));
        let option = if offset == 0 { &command[at - 1] } else { &word[..offset - 1] };
        let place = local_part(&word[offset..]);
        let (start, written) = (word.len() - place.len(), split_extras(place).0);
        // To npm, `owner/name` is a repository even where a folder has that name.
        let is_path = written.starts_with(['.', '~'])
            || written.matches('/').count() > usize::from(matches!(line.source, Source::Npm(_)))
            || word[..start].ends_with("file:")
            || [".tgz", ".tar", ".tar.gz", ".zip", ".whl", ".py"]
                .iter()
                .any(|end| written.ends_with(end))
            || ["-f", "--find-links", "--with-editable"].contains(&option)
            || (is_script && at + 1 == line.arguments_from);
        let path = base.join(paths::expand(Path::new(written), &folders.home));
        if is_path && path.exists() {
            let range = start..start + written.len();
            command[at].replace_range(range, &text(&paths::absolute(&path, &folders.home)?)?);
        }
    }
    Ok(())
}

/// Makes a `uv run` line name its project. Returns the folder that its relative paths start at.
fn settle_project(folders: &Folders, command: &mut Vec<String>) -> Result<PathBuf> {
    let line = Line::parse(command)?;
    let Source::Project(request) = line.source else { return Ok(PathBuf::new()) };
    let mut base = PathBuf::new();
    for (option, written) in [("--directory", &request.directory), ("--project", &request.project)]
    {
        let Some(written) = written else { continue };
        let folder =
            fs_err::canonicalize(base.join(paths::expand(Path::new(written), &folders.home)))?;
        let at = command
            .iter()
            .position(|word| word.split('=').next() == Some(option))
            .unwrap_or_default();
        match command[at] == option {
            true => command[at + 1] = text(&folder)?,
            false => command[at] = format!("{option}={}", text(&folder)?),
        }
        base = if option == "--directory" { folder } else { base };
    }
    if request.directory.is_none() && request.project.is_none() && !request.no_project {
        let root = project::around(folders, &std::env::current_dir()?)
            .map(|root| text(&root))
            .transpose()?;
        let after_verb = command.iter().position(|word| word == "run").map_or(1, |at| at + 1);
        command.insert(
            after_verb,
            root.map_or("--no-project".into(), |root| format!("--project={root}")),
        );
    }
    Ok(base)
}

/// Past `--option=`.
pub(crate) fn value_offset(word: &str) -> usize {
    word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1)
}

/// The arguments that are for the server, and not for its runner or interpreter.
pub fn own_arguments<'a>(line: &Line, command: &'a mut [String]) -> &'a mut [String] {
    let after_script = script_of(line, command).map_or(0, |index| index + 1);
    &mut command[line.arguments_from + after_script..]
}

fn script_of(line: &Line, command: &[String]) -> Option<usize> {
    match subject(Path::new(&command[0]), &command[line.arguments_from..]) {
        Some(Subject::Script(at)) if line.source == Source::Local => Some(at),
        _ => None,
    }
}

/// What lies inside pinned code and is not code: what the server may write, the repository, and
/// the data files that its arguments name.
pub(crate) fn data_inside(code: &Path, spec: &Spec, entry: &Path) -> Result<Vec<PathBuf>> {
    let mut data = Vec::new();
    for path in
        spec.policy.write.difference(&spec.policy.read).filter(|path| path.starts_with(code))
    {
        if path == code || entry.starts_with(path) {
            return Err(writable_code(path));
        }
        data.push(path.clone());
    }
    let values =
        spec.command[1..].iter().map(|argument| argument.rsplit('=').next().unwrap_or(argument));
    let files = values.map(Path::new).filter(|path| {
        path.starts_with(code) && *path != entry && path.is_file() && !is_code(path)
    });
    data.extend(files.map(Path::to_owned));
    data.extend(code.is_dir().then(|| code.join(".git")));
    let is_own_venv = matches!(Line::parse(&spec.command)?.source, Source::Project(_));
    data.extend((code.is_dir() && is_own_venv).then(|| code.join(".venv")));
    Ok(data)
}

pub(crate) fn writable_code(path: &Path) -> Error {
    Error::usage(format!(
        "{} is the server's own code, which stays read-only; grant a folder beside or below it",
        path.display()
    ))
}

/// An argument may also be a plug-in or a script to preload.
pub(crate) fn is_code(file: &Path) -> bool {
    has_code_ending(file) || which::which(file).is_ok()
}

pub(crate) fn has_code_ending(file: &Path) -> bool {
    const CODE: &[&str] = &[
        "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "py", "pyc", "pyw", "pyz", "rb",
        "pl", "pm", "php", "phar", "sh", "bash", "zsh", "fish", "lua", "go", "java", "class",
        "jar", "dll", "so", "node", "wasm",
    ];
    file.extension().is_some_and(|ending| CODE.iter().any(|code| ending == *code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_and_compiled_code_is_not_data() {
        for name in ["a.mts", "a.cts", "a.tsx", "a.jsx", "a.pyc"] {
            assert!(is_code(Path::new(name)), "{name}");
        }
        assert!(!is_code(Path::new("/a.csv")));
    }
}
