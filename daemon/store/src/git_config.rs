//! Reads git's settings, for the files that they point to.

use std::str::Chars;

/// Those of any section, since one too many only guards more.
pub(crate) fn values_of(name: &str, settings: &str) -> Vec<String> {
    let settings = settings.replace("\r\n", "\n");
    let (mut rest, mut key, mut values) = (settings.chars(), String::new(), Vec::new());
    while let Some(next) = rest.next() {
        match next {
            '=' => {
                let value = value(&mut rest);
                values.extend(key.trim().eq_ignore_ascii_case(name).then_some(value));
            }
            '[' => skip_header(&mut rest),
            '#' | ';' => skip_line(&mut rest),
            '\n' => {}
            _ => {
                key.push(next);
                continue;
            }
        }
        key.clear();
    }
    values
}

fn skip_line(rest: &mut Chars) {
    rest.find(|each| *each == '\n');
}

/// A setting may follow it on the same line.
fn skip_header(rest: &mut Chars) {
    let mut is_quoted = false;
    while let Some(next) = rest.next().filter(|next| *next != '\n' && (is_quoted || *next != ']')) {
        is_quoted ^= next == '"';
        if next == '\\' {
            rest.next();
        }
    }
}

/// Without its quotes, its comment and the spaces around it.
fn value(rest: &mut Chars) -> String {
    let (mut value, mut length, mut is_quoted) = (String::new(), 0, false);
    while let Some(next) = rest.next().filter(|next| *next != '\n') {
        match next {
            ' ' | '\t' | '\r' if !is_quoted => {
                value.extend((length > 0).then_some(next));
                continue;
            }
            '#' | ';' if !is_quoted => {
                skip_line(rest);
                break;
            }
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(match rest.next() {
                Some('\n') => None,
                Some('n') => Some('\n'),
                Some('t') => Some('\t'),
                Some('b') => Some('\x08'),
                other => other,
            }),
            _ => value.push(next),
        }
        length = value.len();
    }
    value.truncate(length);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_read_as_git_reads_it() {
        for (settings, folder) in [
            ("[core]\n\thooksPath = my hooks # shared\n", "my hooks"),
            ("[core] hookspath=\"a;b \"\r\n", "a;b "),
            ("[core]\nhooksPath = a\\\"b\\\\\\\nc", "a\"b\\c"),
            ("[a \"]=\\\"\"]\n# hooksPath = no\n[core]\nbare\nhooksPath = a", "a"),
        ] {
            assert_eq!(values_of("hooksPath", settings), [folder]);
        }
    }
}
