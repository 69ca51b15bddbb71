//! The options of `npx` and its kin.

use super::words::Words;
use super::{Line, Source, program_name};
use crate::{Error, Result};

/// They change only what is printed or asked, or say what mcpctl does anyway.
const WITHOUT_EFFECT: &[&str] = &[
    "-q",
    "--quiet",
    "-s",
    "--silent",
    "--verbose",
    "--ignore-scripts",
    "--bun",
    "--no-audit",
    "--no-fund",
    "--no-progress",
    "--no-update-notifier",
];
const SWITCHES: &[&str] =
    &["--prefer-offline", "--prefer-online", "--offline", "--legacy-peer-deps"];
const VALUES: &[&str] = &["--registry", "--before", "--min-release-age"];

/// `verbs` is empty for a runner that needs none.
pub(super) fn read(mut words: Words, verbs: &[&str]) -> Result<Line> {
    let (is_npm, mut package_at) = (program_name(words.all[0]) == "npm", None);
    if !verbs.is_empty() {
        options(&mut words, is_npm, &mut package_at)?;
        words.verb(verbs)?;
    }
    options(&mut words, is_npm, &mut package_at)?;
    let (word, word_at) = (words.word()?.to_owned(), words.next - 1);
    // Unlike the others, `npm exec` takes every option before `--` for itself.
    if is_npm {
        options(&mut words, is_npm, &mut package_at)?;
        let later = words.all[words.next..].iter().find(|word| word.starts_with('-'));
        if let Some(option) = later.filter(|_| !words.is_closed) {
            return Err(Error::usage(format!(
                "`npm exec` would keep `{option}` from the server; put `--` before `{word}`"
            )));
        }
    }
    let mut request = words.request;
    match package_at {
        Some(_) => request.program = Some(word),
        None => request.packages.push(word),
    }
    let package_at = package_at.unwrap_or(word_at);
    Ok(Line { source: Source::Npm(request), package_at, arguments_from: words.next })
}

fn options(words: &mut Words, is_npm: bool, package_at: &mut Option<usize>) -> Result<()> {
    while let Some((name, attached)) = words.option() {
        let is_scopes_registry = name.starts_with("--@") && name.ends_with(":registry");
        match (name, attached) {
            // Whatever a registry has under that name may be a stranger's.
            ("--no" | "--no-install" | "--no-yes", _) | ("-y" | "--yes", Some("false")) => {
                return Err(Error::usage(format!(
                    "`{}` runs only what is installed already; name that program by its path",
                    words.all[words.next - 1]
                )));
            }
            ("-y" | "--yes", _) => {}
            ("--loglevel", _) => drop(words.value(attached)?),
            // To `npm` itself it means `--parseable`.
            ("-p", _) if is_npm => return Err(words.unknown(name)),
            ("-p" | "--package", _) => {
                let package = words.value(attached)?;
                words.request.packages.push(package.into());
                package_at.get_or_insert(words.next - 1);
            }
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ if SWITCHES.contains(&name) => words.pass_switch(),
            _ if VALUES.contains(&name) || is_scopes_registry => {
                words.pass_value(name, attached)?
            }
            _ => return Err(words.unknown(name)),
        }
    }
    Ok(())
}
