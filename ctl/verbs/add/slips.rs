//! The mistakes that are common in a first `add`. No word is repeated, since it may be a token.

use std::path::Path;

use mcpctl_packages::Line;
use mcpctl_trust::ServerName;

use crate::adding::draft::Draft;
use crate::failure::{Failure, Outcome};

/// Those of `add` that few servers have.
const OWN_FLAGS: [&str; 5] = ["--yes", "--read", "--write", "--net", "--secret"];

/// `stray` are the words between the name and `--`.
pub fn refuse(name: &ServerName, stray: &[String], command: &[String]) -> Outcome {
    let (what, cure) = match (stray, command) {
        ([first, ..], _) | ([], [first, ..]) if is_url(first) => {
            ("a remote server is added by its URL", "--url URL")
        }
        ([_, ..], []) => ("`--` must stand before the server's command", "-- COMMAND..."),
        ([_, ..], _) => (
            "only the name and flags stand before `--`, and each flag takes one value",
            "--read PATH --read PATH -- COMMAND...",
        ),
        ([], [first, ..]) if first.starts_with('@') && !Path::new(first).exists() => {
            ("that is a package, and not a program", "-- npx -y PACKAGE")
        }
        ([], [line]) if line.contains(' ') && !Path::new(line).exists() => {
            ("the command must not be in quotes", "-- PROGRAM ARGUMENT...")
        }
        _ => return Ok(()),
    };
    let name = if ["npx", "uvx"].contains(&name.as_str()) { "NAME" } else { name.as_str() };
    Err(Failure::usage(what).hint(format!("write `mcpctl add {name} {cure}`")))
}

/// Where `--` is missing, the parser stops at the first of the server's own flags.
pub fn explain_slip(error: &clap::Error) -> Option<Failure> {
    let words = Vec::from_iter(std::env::args_os().map(|it| it.to_string_lossy().into_owned()));
    let [_, verb, name, first, ..] = &words[..] else { return None };
    let is_unknown = error.kind() == clap::error::ErrorKind::UnknownArgument;
    if !is_unknown || verb != "add" || first.starts_with('-') || words.iter().any(|it| it == "--") {
        return None;
    }
    refuse(&name.parse().ok()?, &words[3..], &[]).err()
}

fn is_url(word: &str) -> bool {
    word.starts_with("https://") || word.starts_with("http://")
}

/// What is allowed, and yet seldom meant.
pub fn notes(draft: &Draft) -> Vec<String> {
    let command = &draft.spec.command;
    let arguments = Line::parse(command).map_or(&[][..], |line| &command[line.arguments_from..]);
    let misplaced = OWN_FLAGS.iter().filter(|flag| arguments.iter().any(|word| word == **flag));
    let mut notes = Vec::from_iter(misplaced.map(|flag| {
        format!("`{flag}` goes to the server; if it is meant for mcpctl, put it before `--`")
    }));
    if draft.lacks_folder() {
        notes.push("it has no folder to work in; name one in its command".into());
    }
    notes
}
