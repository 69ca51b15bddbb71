//! What every command works with.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::ProgressBar;
use mcpctl_gateway::control::{self, Request, Status};
use mcpctl_gateway::{Confinement, LaunchError};
use mcpctl_store::Folders;
pub use mcpctl_store::in_parallel;

use crate::failure::{Failure, Outcome};
use crate::render::visible;

static ASKING: Mutex<()> = Mutex::new(());

thread_local! {
    /// It must not draw over a question.
    static SPINNER: RefCell<ProgressBar> = RefCell::new(ProgressBar::hidden());
}

pub struct Context {
    pub folders: Folders,
    pub yes: bool,
}

impl Context {
    pub fn new(yes: bool) -> Outcome<Self> {
        Ok(Self { folders: Folders::locate()?, yes })
    }

    /// For the steps after the user has agreed to all of them at once.
    pub fn agreed(&self) -> Self {
        Self { folders: self.folders.clone(), yes: true }
    }

    pub fn ask(&self, question: &str) -> Outcome<bool> {
        if self.yes { Ok(true) } else { self.ask_terminal(question) }
    }

    /// For what `--yes` does not cover. Without a terminal, or with `--yes`, the answer is no.
    pub fn ask_in_person(&self, question: &str) -> Outcome<bool> {
        Ok(!self.yes && io::stdin().is_terminal() && self.ask_terminal(question)?)
    }

    fn ask_terminal(&self, question: &str) -> Outcome<bool> {
        if !io::stdin().is_terminal() {
            return Err(Failure::new(
                "this needs your consent, and there is no terminal to ask on",
            )
            .hint("run it again with `--yes`"));
        }
        let _one_at_a_time = ASKING.lock();
        // What was typed before the question appeared is no answer to it.
        let _ = nix::sys::termios::tcflush(io::stdin(), nix::sys::termios::FlushArg::TCIFLUSH);
        let (mut answer, spinner) = (String::new(), SPINNER.with_borrow(Clone::clone));
        spinner.suspend(|| {
            eprint!("{} [y/N] ", console::style(visible(question)).for_stderr().bold());
            io::stdin().read_line(&mut answer)
        })?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    pub fn require(&self, question: &str) -> Outcome {
        if self.ask(question)? {
            Ok(())
        } else {
            Err(Failure::new("declined; nothing was changed"))
        }
    }

    /// None if no daemon runs.
    pub fn tell_daemon(&self, request: &Request) -> Outcome<Option<Status>> {
        control::ask(&self.folders, request)
            .map_err(|error| Failure::new(format!("the daemon did not take the request: {error}")))
    }

    /// The sandbox that servers get. A daemon may have found another than this process would.
    pub fn confinement(&self, status: Option<&Status>) -> Result<Confinement, LaunchError> {
        let of_daemon = status.and_then(|status| status.confinement.clone());
        of_daemon.map_or_else(|| Confinement::of_machine(&self.folders), Ok)
    }

    /// Returns once a running daemon serves what was written.
    pub fn apply(&self) -> Outcome {
        self.tell_daemon(&Request::Reload).map(drop)
    }
}

/// Shows each step of `work`: beside a spinner on a terminal, and elsewhere as a line.
pub fn with_progress<T>(work: impl FnOnce(&dyn Fn(&str)) -> T) -> T {
    let spinner = ProgressBar::new_spinner();
    if spinner.is_hidden() {
        return work(&|step| eprintln!("{}", visible(step)));
    }
    spinner.enable_steady_tick(Duration::from_millis(80));
    SPINNER.set(spinner.clone());
    let outcome = work(&|step| spinner.set_message(visible(step)));
    spinner.finish_and_clear();
    outcome
}
