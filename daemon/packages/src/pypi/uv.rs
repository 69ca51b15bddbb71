//! The user's uv, kept from running any package's code.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::process::Command;

use super::index::Indexes;
use super::wheel::Built;
use crate::job::Job;
use crate::line::{GLOBAL_SWITCHES, Request};
use crate::{Result, tool};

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
