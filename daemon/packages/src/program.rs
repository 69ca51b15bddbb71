//! Follows links, shims, shebangs and venvs to what really runs, because the daemon has no PATH.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use mcpctl_sandbox::is_system;
use mcpctl_store::{Folders, paths};

use crate::interpreter::is_interpreter;
use crate::{Error, Found, Result, startup, text, tool};

/// Version managers whose `which` tells what a shim stands for.
const MANAGERS: &[&str] = &["pyenv", "nodenv", "rbenv", "asdf", "mise", "volta"];
/// As deep as the kernel follows interpreters.
const MAX_DEPTH: usize = 4;

pub(crate) struct Finder<'a> {
    folders: &'a Folders,
    preferred: Option<PathBuf>,
    found: Found,
}

impl<'a> Finder<'a> {
    pub fn new(folders: &'a Folders) -> Self {
        Self { folders, preferred: None, found: Found::default() }
    }

    /// A shebang that names this program gets it, and not the one on PATH.
    pub fn preferring(self, program: PathBuf) -> Self {
        Self { preferred: Some(program), ..self }
    }

    /// `program` is absolute. The result's command starts it, with no arguments yet.
    pub fn start(mut self, program: &Path) -> Result<Found> {
        let program = self.unshim(program)?;
        self.found.entry = program.canonicalize()?;
        self.found.command = self.command(&program, 0)?;
        Ok(self.found)
    }

    fn command(&mut self, program: &Path, depth: usize) -> Result<Vec<String>> {
        if depth > MAX_DEPTH {
            return Err(Error::usage(format!(
                "the `#!` lines around {} go in a circle",
                program.display()
            )));
        }
        let real =
            program.canonicalize().map_err(|_| Error::NotFound(program.display().to_string()))?;
        let Some(words) = shebang(&real)? else { return Ok(vec![text(&self.binary(program))?]) };
        let (interpreter, options) = match venv_of(&real) {
            Some(venv) if is_python_in_shell(&real)? => (venv.join("bin/python"), &words[..0]),
            _ => (self.interpreter(&words[0], &real)?, &words[1..]),
        };
        // A venv's script in another language may start the venv's other programs.
        if let Some(venv) = venv_of(&real).filter(|_| venv_of(&interpreter).is_none()) {
            self.binary(&venv.join("bin/python"));
        }
        self.found.code.push(real.clone());
        let mut command = self.command(&interpreter, depth + 1)?;
        command.extend_from_slice(options);
        command.push(text(&real)?);
        Ok(command)
    }

    fn interpreter(&self, name: &str, script: &Path) -> Result<PathBuf> {
        let of_venv =
            venv_of(script).map(|venv| venv.join("bin").join(name)).filter(|path| path.exists());
        let preferred = self.preferred.clone().filter(|path| path.ends_with(name));
        self.unshim(&of_venv.or(preferred).map_or_else(|| tool::find(Path::new(name)), Ok)?)
    }

    fn unshim(&self, program: &Path) -> Result<PathBuf> {
        let Some(root) = program.parent().and_then(Path::parent) else { return Ok(program.into()) };
        let manager = root.file_name().unwrap_or_default().to_string_lossy();
        let manager = manager.trim_start_matches('.');
        let shims = root.join(if manager == "volta" { "bin" } else { "shims" });
        // The manager runs unconfined, so it must be the user's own, and not a package's look-alike.
        let search = std::env::var_os("PATH").unwrap_or_default();
        let homes = [self.folders.home.clone(), self.folders.home.join(".local/share")];
        let is_users = std::env::split_paths(&search).any(|folder| folder == shims)
            || homes.iter().any(|home| root.parent() == Some(home));
        if !(MANAGERS.contains(&manager) && program.starts_with(shims) && is_users) {
            return Ok(program.into());
        }
        let manager = tool::find(&root.join("bin").join(manager))
            .or_else(|_| tool::find(Path::new(manager)))?;
        let answer = tool::run(Command::new(manager).arg("which").args(program.file_name()))?;
        tool::find(Path::new(answer.trim()))
    }

    /// Returns the path to start it by. That keeps its last link, since Python finds its venv and
    /// other programs their role by the name that they were started under.
    fn binary(&mut self, program: &Path) -> PathBuf {
        let folder = paths::resolve(program.parent().unwrap_or(program)).real;
        let named = folder.join(program.file_name().unwrap_or_default());
        let paths::Resolved { real, links } = paths::resolve(&named);
        self.found.links.extend(links);
        if let Some(venv) = venv_of(&named) {
            self.venv(&venv);
        }
        if is_interpreter(&named) || is_interpreter(&real) {
            self.found.path.extend(real.parent().map(Path::to_owned));
            self.runtime(&real);
        }
        self.found.code.push(real);
        named
    }

    fn venv(&mut self, venv: &Path) {
        self.found.code.push(venv.into());
        self.found.venvs.push(venv.into());
        self.found.path.push(venv.join("bin"));
        let settings = fs_err::read_to_string(venv.join("pyvenv.cfg")).unwrap_or_default();
        for home in startup::values(&settings, "home") {
            let paths::Resolved { real, links } = paths::resolve(Path::new(home));
            self.found.links.extend(links);
            // A venv made with --copies has no link to its base.
            if !venv.join("bin/python").is_symlink() && real.is_dir() {
                self.runtime(&real.join("python"));
            }
        }
    }

    /// An interpreter needs the whole installation around its `bin`, unless that is a general
    /// folder of the user's.
    fn runtime(&mut self, interpreter: &Path) {
        if is_system(interpreter) || venv_of(interpreter).is_some() {
            return;
        }
        let prefix = interpreter.parent().filter(|bin| bin.ends_with("bin")).and_then(Path::parent);
        let is_own =
            |prefix: &&Path| prefix.join("lib").is_dir() && !self.folders.holds_hidden(prefix);
        self.found.runtimes.push(prefix.filter(is_own).unwrap_or(interpreter).into());
    }
}

fn venv_of(program: &Path) -> Option<PathBuf> {
    let folder = program.parent().filter(|bin| bin.ends_with("bin"))?.parent()?;
    folder.join("pyvenv.cfg").is_file().then(|| folder.into())
}

fn head_of(file: &Path) -> Result<String> {
    let mut head = Vec::new();
    fs_err::File::open(file)?.take(4096).read_to_end(&mut head)?;
    Ok(String::from_utf8_lossy(&head).into_owned())
}

/// Installers start a Python script so, where its interpreter's path does not fit a `#!` line.
fn is_python_in_shell(script: &Path) -> Result<bool> {
    Ok(head_of(script)?.starts_with("#!/bin/sh\n'''exec' "))
}

fn shebang(file: &Path) -> Result<Option<Vec<String>>> {
    let Some(words) = startup::shebang(&head_of(file)?) else { return Ok(None) };
    // Such a script would fetch its code at each start.
    match crate::Line::parse(&words)?.source {
        crate::Source::Local => Ok(Some(words)),
        _ => Err(Error::usage(format!(
            "{} starts through a package runner; name that line itself",
            file.display()
        ))),
    }
}
