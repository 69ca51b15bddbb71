//! Tells package runners from local programs.

mod npm;
mod uv;
mod words;

use std::path::Path;

use mcpctl_trust::Ecosystem;

use crate::names::{normalized, npm_name, pypi_name};
use crate::{Error, Result};
pub(crate) use uv::GLOBAL_SWITCHES;
use words::Words;

/// They start the program that their arguments name.
const WRAPPERS: &[&str] = &[
    "env", "sh", "bash", "dash", "zsh", "ksh", "fish", "cmd", "sudo", "doas", "nice", "ionice",
    "nohup", "setsid", "stdbuf", "timeout",
];
const RUNNERS: &[&str] =
    &["npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "uvx", "uv", "pipx", "docker", "podman"];

#[derive(Debug, PartialEq)]
pub struct Line {
    pub source: Source,
    /// The word that ends with the server's package.
    pub(crate) package_at: usize,
    /// Where the server's own arguments begin.
    pub arguments_from: usize,
}

#[derive(Debug, PartialEq)]
pub enum Source {
    Local,
    Npm(Request),
    Pypi(Request),
    /// `uv run`
    Project(Request),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The runner as it was written. Its package manager is looked for beside it.
    pub runner: String,
    /// In the package manager's own syntax. The first is the server.
    pub packages: Vec<String>,
    /// The program to start, where the line names one.
    pub program: Option<String>,
    pub python: Option<String>,
    /// Options to hand to the package manager.
    pub options: Vec<String>,
    pub directory: Option<String>,
    pub project: Option<String>,
    pub no_project: bool,
    pub(crate) target: Target,
    pub(crate) parts: Parts,
}

/// What `uv run` is told that its program is.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Target {
    #[default]
    ByName,
    Script,
    Module,
}

/// Which of a project's optional dependencies `uv run` installs.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Parts {
    pub extras: Vec<String>,
    pub all_extras: bool,
    pub groups: Vec<String>,
    pub without_groups: Vec<String>,
    pub no_default_groups: bool,
}

impl Line {
    pub fn parse(command: &[String]) -> Result<Self> {
        let line = Self::read(command)?;
        // It would be taken for an option wherever the line is rewritten.
        if let Source::Npm(request) | Source::Pypi(request) | Source::Project(request) =
            &line.source
            && let Some(word) = request.packages.iter().find(|word| word.starts_with('-'))
        {
            return Err(Error::usage(format!("`{word}` is not a package")));
        }
        Ok(line)
    }

    fn read(command: &[String]) -> Result<Self> {
        let words: Vec<&str> = command.iter().map(String::as_str).collect();
        let (first, rest) =
            words.split_first().ok_or_else(|| Error::usage("the command is empty"))?;
        let runner = program_name(first);
        if let Some(inner) = runner_among(rest).filter(|_| WRAPPERS.contains(&runner)) {
            return Err(Error::usage(format!(
                "`{inner}` cannot be locked behind `{runner}`; name its line itself, and give variables with `--env`"
            )));
        }
        let (words, has) = (Words::new(&words), |verb| rest.contains(&verb));
        match (runner, rest) {
            ("npx" | "bunx" | "pnpx", _) => npm::read(words, &[]),
            ("npm", _) if has("exec") || has("x") => npm::read(words, &["exec", "x"]),
            ("pnpm" | "yarn", _) if has("dlx") => npm::read(words, &["dlx"]),
            ("bun", ["x", ..]) => npm::read(words, &["x"]),
            ("uvx", _) => uv::read_tool(words),
            ("pipx", ["run", ..]) => uv::read_tool(Words { next: 2, ..words }),
            ("docker" | "podman" | "nerdctl", _) => Err(Error::usage(format!(
                "`{runner}` needs its engine's socket, and whoever has that can leave any sandbox; use the server's npx or uvx line"
            ))),
            ("uv", _) => uv::read(words),
            ("npm" | "pnpm" | "yarn" | "pipx" | "poetry", _) => Err(unlockable(runner)),
            ("deno" | "go", _) if is_fetched(runner, rest) => Err(unlockable(runner)),
            _ => Ok(Line { source: Source::Local, package_at: 0, arguments_from: 1 }),
        }
    }

    /// The package's name, where it comes from its registry under that name.
    pub fn package(&self) -> Option<(Ecosystem, String)> {
        match &self.source {
            Source::Local | Source::Project(_) => None,
            Source::Npm(request) => {
                Some((Ecosystem::Npm, npm_name(&request.packages[0])?.to_owned()))
            }
            Source::Pypi(request) => {
                Some((Ecosystem::Pypi, normalized(pypi_name(&request.packages[0])?)))
            }
        }
    }
}

pub(crate) fn wrapper_name(word: &str) -> Option<&str> {
    Some(program_name(word)).filter(|name| WRAPPERS.contains(name))
}

fn program_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// What follows a script's name is the script's own.
fn runner_among<'a>(words: &[&'a str]) -> Option<&'a str> {
    let own = words.iter().take_while(|word| word.contains(' ') || !word.ends_with(".sh"));
    let parts = own.flat_map(|word| word.split([' ', ';', '&', '|', '(', '\n']));
    parts.filter(|part| !part.contains('=')).map(program_name).find(|name| RUNNERS.contains(name))
}

/// Whether `deno` or `go` is given a package's address in place of a file.
fn is_fetched(runner: &str, words: &[&str]) -> bool {
    let mut subjects = words.iter().filter(|word| !word.starts_with('-') && **word != "run");
    subjects.next().is_some_and(|subject| match runner {
        "go" => subject.contains('@'),
        _ => ["npm:", "jsr:", "http:", "https:"].iter().any(|start| subject.starts_with(start)),
    })
}

fn unlockable(runner: &str) -> Error {
    Error::usage(format!(
        "`{runner}` would fetch or choose code at each start, which cannot be locked; install the project first, and name its interpreter and script"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Line> {
        Line::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn pasted_lines_name_their_package() {
        let lines = [
            ("npx -y @scope/name@latest -y", "@scope/name", 3),
            ("/opt/node/bin/npx --package=name@^1 run a", "name", 3),
            ("npm exec --yes name -- a", "name", 5),
            ("npm --yes exec name -y -- a", "name", 6),
            ("npm exec -- name -- a", "name", 4),
            ("npm exec run --package name a", "name", 5),
            ("npx --loglevel error --@a:registry https://example.com name -- a", "name", 6),
            ("pnpm dlx name -- a", "name", 3),
            ("pnpm --silent --package=name dlx run", "name", 5),
            ("uv -q tool run -n -f wheels name a", "name", 8),
            ("uvx python-server", "python-server", 2),
            ("uvx --python 3.12 My_Server[cli]@1.0 --from x", "my-server", 4),
            ("uvx --with extra --from name>=2 run", "name", 6),
        ];
        for (line, name, arguments_from) in lines {
            let parsed = parse(line).unwrap();
            assert_eq!(
                (parsed.package().unwrap().1.as_str(), parsed.arguments_from),
                (name, arguments_from),
                "{line}"
            );
        }
    }

    #[test]
    fn uvx_starts_an_interpreter_that_it_is_given_by_name() {
        for (line, python) in [
            ("uvx --with a>1,<2,b[c,d] python -m a", None),
            ("uvx --with a>1,<2 -w b[c,d] python@3.12 -m a", Some("python@3.12")),
            ("uvx --with a>1,<2,b[c,d] --from pypy311 python -m a", Some("pypy311")),
        ] {
            let Source::Project(request) = parse(line).unwrap().source else { panic!("{line}") };
            assert_eq!(request.packages, ["a>1,<2", "b[c,d]"]);
            assert_eq!(
                (request.program.as_deref(), request.python.as_deref()),
                (Some("python"), python)
            );
        }
    }

    #[test]
    fn other_sources_do_not_pass_for_the_registry_package() {
        for line in [
            "npx name@npm:other",
            "npx user/name",
            "npx ./name",
            "npx name.tgz",
            "uvx --from name@git+https://x/y name",
        ] {
            assert_eq!(parse(line).unwrap().package(), None, "{line}");
        }
    }

    #[test]
    fn lines_that_cannot_be_locked_are_refused() {
        for line in [
            "docker run -i x",
            "npm start",
            "npx -c echo",
            "npx -y",
            "npx --no-install x",
            "npx --yes=false x",
            "npm exec x a --port 1",
            "npm exec -p x run",
            "npm run x",
            "uv tool install x",
            "uvx --from",
            "uvx -- --name=x",
            "uv run --with -x a.py",
            "npx -p --name=x run",
            "env A=1 npx -y x",
            "sh -c cd;/bin/uvx",
            "sudo docker run x",
            "deno run -A npm:x",
            "go run example.com/x@latest",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
        for line in ["bash start.sh npm", "env A=/npm ./x", "deno run x.ts https://example.com"] {
            assert_eq!(parse(line).unwrap().source, Source::Local, "{line}");
        }
    }
}
