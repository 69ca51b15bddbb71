//! Runs the user's own package managers, with the user's settings.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Result};

/// The program `name` beside the runner that the line names, or else on PATH.
pub(crate) fn beside(runner: &str, name: &str) -> Result<PathBuf> {
    let sibling = runner
        .contains('/')
        .then(|| Path::new(runner).with_file_name(name))
        .filter(|path| path.exists());
    find(sibling.as_deref().unwrap_or(Path::new(name)))
}

pub(crate) fn find(program: &Path) -> Result<PathBuf> {
    let found =
        which::which(program).map_err(|_| Error::NotFound(program.display().to_string()))?;
    Ok(std::path::absolute(found)?)
}

/// Returns what it printed. It does not get the user's terminal as its input.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let name = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words =
        [name].into_iter().chain(command.get_args().take(1)).map(|word| word.to_string_lossy());
    let tool = words.collect::<Vec<_>>().join(" ");
    Err(Error::Tool { tool, output: String::from_utf8_lossy(&output.stderr).into_owned() })
}
