//! Errors as users see them: what failed and why, the evidence, and what to run next.

use std::io;
use std::process::ExitCode;

use console::style;
use mcpctl_gateway::{DaemonError, LaunchError, ProbeError};
use mcpctl_remote::Fault;
use mcpctl_trust::ServerName;
use nix::errno::Errno;

use crate::render::{visible, visible_lines};

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub what: String,
    /// Another program's output.
    pub output: String,
    pub hint: Option<String>,
    status: u8,
}

impl Failure {
    pub fn new(what: impl ToString) -> Self {
        Self { what: what.to_string(), output: String::new(), hint: None, status: 1 }
    }

    pub fn usage(what: impl ToString) -> Self {
        Self { status: 2, ..Self::new(what) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn output(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }

    pub fn of_probe(
        name: &ServerName,
        ProbeError { cause, mut output, refusals }: ProbeError,
    ) -> Self {
        let hint = match &cause {
            LaunchError::Store(_)
            | LaunchError::Project(_)
            | LaunchError::Hooks(_)
            | LaunchError::Io(_) => {
                return Self::new(format!("`{name}` was not started: {cause}"));
            }
            LaunchError::Remote(error) => {
                let hint = match error.fault {
                    Fault::Login(_) | Fault::Scope(_) => format!("run `mcpctl login {name}`"),
                    Fault::Credentials => "check the token, and that it has not expired".into(),
                    Fault::Redirect => "if you trust that address, add it instead".into(),
                    Fault::Unreachable => {
                        "check the URL; proxy and CA variables are recorded by `add`".into()
                    }
                    _ => "check that the URL is the server's MCP endpoint".into(),
                };
                let detail: String = error.detail.chars().take(1000).collect();
                return Self::new(format!("`{name}` failed: {error}")).output(detail).hint(hint);
            }
            LaunchError::Sandbox(_) => "see `mcpctl doctor`".to_owned(),
            LaunchError::Code(_) => format!("review the change with `mcpctl diff {name}`"),
            LaunchError::Silent(_) => {
                "check that the command starts an MCP server on standard input and output"
                    .to_owned()
            }
            LaunchError::Ended(_) if refusals.0.is_empty() => {
                "no refusal was noted; it may lack a variable (`--env`, `--secret`), or fail without mcpctl too".to_owned()
            }
            _ => "the sandbox holds only what is granted; see the grants in `mcpctl add --help`"
                .to_owned(),
        };
        output.push_str(cause.detail());
        Self::new(format!("`{name}` could not start: {cause}")).output(output).hint(hint)
    }

    /// With its hint, for a report on several things.
    pub fn line(&self) -> String {
        self.hint.as_ref().map_or(self.what.clone(), |hint| format!("{}; {hint}", self.what))
    }

    pub fn report(self) -> ExitCode {
        eprintln!("{} {}", style("error:").for_stderr().red().bold(), visible(&self.what));
        for line in visible_lines(self.output.trim_end()) {
            eprintln!("  {} {line}", style("|").for_stderr().dim());
        }
        if let Some(hint) = &self.hint {
            eprintln!("{} {}", style("hint:").for_stderr().cyan().bold(), visible(hint));
        }
        self.status.into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}

impl From<mcpctl_store::Error> for Failure {
    fn from(error: mcpctl_store::Error) -> Self {
        use mcpctl_store::Error::*;
        let hint = match &error {
            Unknown(name) => crate::suggest::server(name),
            Unapproved(name) => format!("review and approve it with `mcpctl approve {name}`"),
            Damaged { .. } => {
                "restore the file from a backup, or remove what it describes and add that again"
                    .to_owned()
            }
            Version { .. } => "upgrade mcpctl".to_owned(),
            // Which is what the shell makes of "${project}".
            Grant { path, .. } if path.as_os_str().is_empty() => {
                return Self::usage("a path is empty")
                    .hint("write '${project}' in single quotes, or the shell replaces it");
            }
            Grant { why, .. } if *why == io::Error::from(Errno::ENOENT).to_string() => {
                "only what exists can be granted; check the path, or create it first".to_owned()
            }
            Io(_)
            | Syntax { .. }
            | Invalid { .. }
            | Grant { .. }
            | NoSecret { .. }
            | Keyring { .. } => return Self::new(error),
        };
        Self::new(error).hint(hint)
    }
}

impl From<DaemonError> for Failure {
    fn from(error: DaemonError) -> Self {
        match error {
            DaemonError::Store(error) => error.into(),
            DaemonError::AlreadyRunning => Self::new(error).hint("stop it with `mcpctl shutdown`"),
            DaemonError::NotLoopback(_) => {
                Self::usage(error).hint("use an address such as 127.0.0.1:8931")
            }
            DaemonError::Listen(..) | DaemonError::Io(_) => Self::new(error),
        }
    }
}
