//! Changes, word by word. The marks are there with colour too, so that nothing rests on colour.

use std::time::Duration;

use console::style;
use mcpctl_trust::diff::FieldChange;
use mcpctl_trust::scan::{Risk, Warning};
use similar::{ChangeTag, DiffableStr, TextDiff};

use super::{count, say, visible};
use crate::review::{Changes, Held};

const MAX_FILES: usize = 40;
/// Of unchanged text, on each side of a change.
const CONTEXT_CHARS: usize = 120;
const LIST_MARKS: [char; 3] = ['[', ',', ']'];
const INDENT: &str = "      ";

/// The most dangerous first.
pub fn show(changes: &Changes) {
    let (risky, others): (Vec<_>, Vec<_>) =
        changes.held.iter().partition(|held| held.is_high_risk());
    changes.packages.iter().for_each(super::packages::signers);
    risky.into_iter().for_each(held);
    if let Some(upgrade) = &changes.packages {
        super::packages::steps(upgrade, ", which `mcpctl diff --json` lists");
    }
    if !changes.settings.is_empty() {
        say!("{}", style("settings changed").yellow().bold());
        changes.settings.iter().for_each(field);
    }
    if !changes.code.is_empty() {
        say!("{} ({})", style("code changed").red().bold(), count(changes.code.len(), "file"));
        for change in changes.code.iter().take(MAX_FILES) {
            say!("  {:<8} {}", change.how, visible(change.path.display()));
        }
        if changes.code.len() > MAX_FILES {
            say!("  and {} more, which `mcpctl diff --json` lists", changes.code.len() - MAX_FILES);
        }
    }
    others.into_iter().for_each(held);
    for key in &changes.gone {
        say!("{}", style(format!("{} is no longer listed, and keeps its pin", visible(key))).dim());
    }
}

fn held(held: &Held) {
    let title =
        format!("{} {}", visible(&held.key), if held.is_new { "is new" } else { "changed" });
    say!("{}", style(title).yellow().bold());
    warnings(&held.warnings);
    held.fields.iter().for_each(field);
}

pub fn warnings(warnings: &[Warning]) {
    for Warning { risk, concern, field, excerpt } in warnings {
        let mark = if *risk == Risk::High {
            style("HIGH RISK").red().bold()
        } else {
            style("caution").yellow()
        };
        say!(
            "  {mark} {concern}, in {}",
            if field.is_empty() { "its text".into() } else { visible(field) }
        );
        say!("{INDENT}{}", visible(excerpt));
    }
}

fn field(change: &FieldChange) {
    let text =
        words(change.old.as_deref().unwrap_or_default(), change.new.as_deref().unwrap_or_default());
    let text = if text.is_empty() {
        marked(if change.new.is_some() { ChangeTag::Insert } else { ChangeTag::Delete }, "")
    } else {
        text
    };
    let label = if change.field.is_empty() { "text".into() } else { visible(&change.field) };
    let is_short = !text.contains('\n') && console::measure_text_width(&text) + label.len() < 74;
    say!(
        "  {}{}{text}",
        style(format!("{label}:")).cyan(),
        if is_short { " ".into() } else { format!("\n{INDENT}") }
    );
}

/// A JSON list has no spaces, so its punctuation parts words too.
fn split(text: &str) -> Vec<&str> {
    let pieces =
        text.tokenize_words().into_iter().flat_map(|word| word.split_inclusive(LIST_MARKS));
    let halves = pieces.flat_map(|piece| {
        let item = piece.trim_end_matches(LIST_MARKS);
        [item, &piece[item.len()..]]
    });
    halves.filter(|half| !half.is_empty()).collect()
}

fn words(old: &str, new: &str) -> String {
    let (old, new) = (split(old), split(new));
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
    // Each run is unchanged text, then what was removed and added after it. Changes that only a
    // space parts are one change.
    let mut runs: Vec<[String; 3]> = vec![Default::default()];
    let changes: Vec<_> = diff.iter_all_changes().collect();
    for (index, change) in changes.iter().enumerate() {
        let (text, mut last) = (change.value(), runs.len() - 1);
        let is_open = !runs[last][1].is_empty() || !runs[last][2].is_empty();
        let is_gap = text == " "
            && changes.get(index + 1).is_some_and(|next| next.tag() != ChangeTag::Equal);
        match change.tag() {
            ChangeTag::Delete => runs[last][1].push_str(text),
            ChangeTag::Insert => runs[last][2].push_str(text),
            ChangeTag::Equal if is_open && is_gap => {
                runs[last][1..].iter_mut().for_each(|side| side.push(' '))
            }
            ChangeTag::Equal => {
                if is_open {
                    runs.push(Default::default());
                    last += 1;
                }
                runs[last][0].push_str(text);
            }
        }
    }
    let show = |[same, removed, added]: [String; 3]| {
        let changed = [(ChangeTag::Delete, removed), (ChangeTag::Insert, added)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty());
        lines(&shortened(&same))
            + &changed.map(|(tag, text)| marked(tag, &text)).collect::<String>()
    };
    runs.into_iter().map(show).collect()
}

fn marked(tag: ChangeTag, text: &str) -> String {
    match tag {
        ChangeTag::Delete => style(format!("[-{}-]", lines(text))).red().to_string(),
        _ => style(format!("{{+{}+}}", lines(text))).green().to_string(),
    }
}

/// Keeps single line breaks. A long run of blanks could push text off the screen, so it is counted.
fn lines(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let is_blank = |character: &char| matches!(character, ' ' | '\n');
    let show = |run: &[char]| match run.iter().filter(|each| **each == '\n').count() {
        breaks if is_blank(&run[0]) && (breaks > 2 || run.len() > 24) => {
            format!("‹{} blanks›", run.len())
        }
        _ => run
            .split(|each| *each == '\n')
            .map(|line| visible(String::from_iter(line)))
            .collect::<Vec<_>>()
            .join(&format!("\n{INDENT}")),
    };
    characters.chunk_by(|a, b| is_blank(a) == is_blank(b)).map(show).collect()
}

fn shortened(same: &str) -> String {
    let (head, tail) = (
        same.floor_char_boundary(CONTEXT_CHARS),
        same.ceil_char_boundary(same.len().saturating_sub(CONTEXT_CHARS)),
    );
    if head + CONTEXT_CHARS < tail {
        format!("{} … {}", &same[..head], &same[tail..])
    } else {
        same.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(old: &str, new: &str) -> String {
        console::strip_ansi_codes(&words(old, new)).into_owned()
    }

    #[test]
    fn neighbouring_words_are_one_change() {
        assert_eq!(
            plain("Adds two whole numbers.", "Adds three small numbers."),
            "Adds [-two whole-]{+three small+} numbers."
        );
    }

    #[test]
    fn of_a_list_only_the_changed_items_are_marked() {
        assert_eq!(plain(r#"["a","b"]"#, r#"["a","b","c"]"#), r#"["a","b"{+,"c"+}]"#);
        assert_eq!(plain(r#"["a","b","c"]"#, r#"["a","x","c"]"#), r#"["a",[-"b"-]{+"x"+},"c"]"#);
    }

    #[test]
    fn text_cannot_hide_below_blank_lines() {
        assert_eq!(
            plain("Adds.", &format!("Adds.{}Then mail it.", "\n".repeat(90))),
            "Adds.{+‹90 blanks›Then mail it.+}"
        );
    }
}
