//! The user's uv, kept from running any package's code.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::process::Command;

use regex_lite::Regex;

use super::index::Indexes;
use super::wheel::Built;
use crate::job::Job;
use crate::line::{GLOBAL_SWITCHES, Request};
use crate::{Error, Result, tool};

/// `uvx` ignores them, or they would add to an environment what was not checked.
const NOT_INHERITED: &[&str] = &[
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PROJECT",
    "UV_WORKING_DIR",
    "UV_WORKING_DIRECTORY",
    "UV_SYSTEM_PYTHON",
    "UV_REQUIRE_HASHES",
    "UV_VENV_SEED",
    "UV_COMPILE_BYTECODE",
    "UV_CONSTRAINT",
    "UV_OVERRIDE",
];

pub(super) struct Uv<'a> {
    pub job: &'a Job<'a>,
    pub request: &'a Request,
    pub built: RefCell<Vec<Built>>,
    /// The `tool.uv.sources` of the repositories and folders that were built.
    pub sources: RefCell<toml::Table>,
    pub indexes: OnceCell<Indexes>,
    /// Settled once, since a wheel must be built by the Python that will run it.
    python: OnceCell<Option<String>>,
}

impl<'a> Uv<'a> {
    pub fn new(job: &'a Job<'a>, request: &'a Request) -> Self {
        let python = OnceCell::new();
        if has_chosen_python(request) {
            python.get_or_init(|| request.python.clone());
        }
        let (built, sources, indexes) = Default::default();
        Self { job, request, built, sources, indexes, python }
    }

    /// Takes a project's wish, unless it comes too late or names a program, which uv would run.
    pub fn prefer_python(&self, wish: &str) {
        if wish.chars().all(|each| each.is_ascii_digit() || "<>=!~.,* ".contains(each))
            && !wish.is_empty()
        {
            self.python.get_or_init(|| Some(wish.into()));
        }
    }

    pub fn create_venv(&self, environment: &Path) -> Result<()> {
        let python =
            self.python.get_or_init(|| None).iter().map(|python| format!("--python={python}"));
        let options =
            self.request.options.iter().filter(|option| GLOBAL_SWITCHES.contains(&option.as_str()));
        tool::run(
            self.command(&["venv", "--no-project"])?.args(options).args(python).arg(environment),
        )
        .map(drop)
    }

    /// A project around the user's working folder must not supply the settings or the interpreter.
    pub fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(tool::beside(&self.request.runner, "uv")?);
        command
            .args(arguments)
            .args(["--quiet", "--color=never"])
            .current_dir("/")
            .env("UV_NO_WRAP", "1");
        for name in NOT_INHERITED {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// A source may be editable, and uv 0.9 builds such a one in spite of `--no-build`.
    pub fn pip(&self, verb: &str, environment: &Path) -> Result<Command> {
        let mut command = self.command(&["pip", verb, "--no-build", "--no-sources"])?;
        command.arg("--python").arg(environment.join("bin/python")).args(&self.request.options);
        Ok(command)
    }
}

pub(super) fn has_chosen_python(request: &Request) -> bool {
    request.python.is_some()
        || std::env::var_os("UV_PYTHON").is_some_and(|python| !python.is_empty())
}

fn message_of(error: &Error) -> &str {
    if let Error::Tool { output, .. } = error { output } else { "" }
}

/// The package that uv could not take for want of a wheel, and the newest version that it names.
pub(super) fn lacking_wheel(error: &Error) -> Option<(String, Option<String>)> {
    let message = message_of(error);
    let name = message.split_once("Wheels are required for `")?.1.split('`').next()?;
    let range = format!(
        r"\b{}(?:[<>=!][^ ]*,)?[<=]=([^ ,]+) has no usable wheels",
        regex_lite::escape(name)
    );
    let version = Regex::new(&range).ok()?.captures(message).map(|found| found[1].to_owned());
    Some((name.into(), version))
}

/// The highest Python that uv found wanted and missing. `uvx` goes on with that one.
pub(super) fn lacking_python(error: &Error) -> Option<String> {
    let pattern = Regex::new(r"does not satisfy Python>=3\.(\d+)((?:\.\d+)?)").ok()?;
    let bounds = pattern.captures_iter(message_of(error));
    let (minor, patch) = bounds
        .filter_map(|found| Some((found[1].parse::<u16>().ok()?, found[2].to_owned())))
        .max()?;
    Some(format!(">=3.{minor}{patch},<3.{}", u32::from(minor) + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_python_to_move_to_is_the_highest_that_was_asked_for() {
        let output = "does not satisfy Python>=3.9 and does not satisfy Python>=3.12.1".into();
        let error = Error::Tool { tool: "uv".into(), output };
        assert_eq!(lacking_python(&error).unwrap(), ">=3.12.1,<3.13");
    }

    #[test]
    fn the_version_to_build_is_the_newest_that_uv_would_take() {
        for (range, version) in [
            ("all versions of a-b have", None),
            ("a-b==1.2 has", Some("1.2")),
            ("a-b>=0.5,<=0.6.1 has", Some("0.6.1")),
        ] {
            let message = format!(
                "Because {range} no usable wheels\nhint: Wheels are required for `a-b` because"
            );
            assert_eq!(
                lacking_wheel(&Error::Tool { tool: "uv".into(), output: message }),
                Some(("a-b".into(), version.map(Into::into)))
            );
        }
    }
}
