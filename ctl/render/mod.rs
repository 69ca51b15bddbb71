//! Output. Whatever a server or a file chose goes through [`visible`] first.

pub mod access;
pub mod changes;
mod folder;
pub mod packages;
pub mod record;
pub mod state;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};
use mcpctl_trust::invisible::is_invisible;
use serde::Serialize;

pub use self::folder::replace_folder;
use crate::failure::Outcome;

const WIDTH_OF_A_PIPE: usize = 160;

/// Like `println!`, but a closed pipe ends the program quietly.
macro_rules! say {
    () => { $crate::render::write_line("") };
    ($($argument:tt)*) => { $crate::render::write_line(format_args!($($argument)*)) };
}
pub(crate) use say;

pub fn write_line(line: impl Display) {
    if writeln!(io::stdout(), "{line}").is_err() {
        std::process::exit(1);
    }
}

/// On one line, with control and invisible characters spelled out.
pub fn visible(text: impl Display) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        if is_invisible(character) {
            shown.extend(character.escape_default())
        } else {
            shown.push(character)
        }
    }
    shown
}

pub fn visible_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| line.split('\t').map(visible).collect::<Vec<_>>().join("\t"))
}

/// As [`visible`], with `~` for the home folder wherever a path starts with it.
pub fn short(home: &Path, text: impl Display) -> String {
    let (home, text) = (visible(home.join("").display()), visible(text));
    match home.trim_end_matches('/') {
        "" => text,
        bare if bare == text => "~".into(),
        _ => replace_folder(&text, &home, "~/"),
    }
}

pub fn json(value: &impl Serialize) -> Outcome {
    json_text(&serde_json::to_string_pretty(value)?);
    Ok(())
}

/// The same JSON, with what a terminal would hide or obey written as escapes.
pub fn json_text(text: &str) {
    say!("{}", visible_json(text));
}

fn visible_json(text: &str) -> String {
    let mut shown = String::new();
    // A carriage return can stand only between values, where it means nothing and has no escape.
    for character in text.chars().filter(|character| *character != '\r') {
        if character > '~' && is_invisible(character) {
            shown.extend(
                character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The last column is cut to fit the terminal.
pub fn table(rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| measure_text_width(cell))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let columns = console::Term::stdout()
        .size_checked()
        .map_or(WIDTH_OF_A_PIPE, |(_, columns)| columns.into());
    for row in rows {
        let Some((last, first)) = row.split_last() else { continue };
        let start: String = first
            .iter()
            .zip(&widths)
            .map(|(cell, width)| pad_str(cell, width + 2, Alignment::Left, None))
            .collect();
        let room = columns.saturating_sub(measure_text_width(&start)).max(20);
        say!("{}", format!("{start}{}", truncate_str(last, room, "…")).trim_end());
    }
}

/// On a terminal, further lines begin below the end of `lead`.
pub fn wrapped(lead: &str, text: &str) {
    let columns =
        console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    let (mut line, indent) = (lead.to_owned(), measure_text_width(lead));
    for word in text.split_inclusive(' ') {
        let used = measure_text_width(&line);
        if used > indent && used + measure_text_width(word.trim_end()) > columns {
            say!("{}", std::mem::replace(&mut line, " ".repeat(indent)).trim_end());
        }
        line.push_str(word);
    }
    say!("{line}");
}

pub fn heading(columns: &[&str]) -> Vec<String> {
    columns.iter().map(|column| style(column).bold().to_string()).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The line with which a command that has changed something ends.
pub fn done(verb: &str, what: impl Display) {
    say!("{} {}.", style(verb).green().bold(), visible(what));
}

pub fn note(text: impl Display) {
    say!("{} {}", style("note:").yellow().bold(), visible(text));
}

/// The first line of a description.
pub fn summary(definition: &mcpctl_trust::Definition) -> String {
    visible(definition.description().unwrap_or_default().trim().lines().next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_hides_or_obeys_is_left() {
        assert_eq!(
            visible("a\u{1b}[2K\r\n\u{202e}\u{e0041}\u{3164} é日"),
            r"a\u{1b}[2K\r\n\u{202e}\u{e0041}\u{3164} é日"
        );
        assert_eq!(visible_json("[1,\r\"\\r\u{202e}\"]"), r#"[1,"\r\u202e"]"#);
    }

    #[test]
    fn only_the_home_itself_is_shortened() {
        let short = |text| short(Path::new("/home/a"), text);
        assert_eq!(short("/home/a/x: /mnt/home/a/x /home/ab/x"), "~/x: /mnt/home/a/x /home/ab/x");
        assert_eq!([short("/home/a"), short("/home/a b")], ["~", "/home/a b"]);
    }
}
