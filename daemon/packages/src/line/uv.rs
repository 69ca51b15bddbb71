//! The options of `uvx`, `uv run` and `pipx run`.

use regex_lite::Regex;

use super::words::Words;
use super::{Line, Request, Source, Target};
use crate::Result;
use crate::names::{pypi_name, requirement};

/// They change only what is printed, or say what mcpctl does anyway.
const WITHOUT_EFFECT: &[&str] = &[
    "-q",
    "-qq",
    "--quiet",
    "-v",
    "-vv",
    "--verbose",
    "--no-progress",
    "--isolated",
    "-U",
    "--upgrade",
    "--compile-bytecode",
    "--no-env-file",
];
/// Every command of uv takes these.
pub(crate) const GLOBAL_SWITCHES: &[&str] = &[
    "--offline",
    "-n",
    "--no-cache",
    "--no-config",
    "--native-tls",
    "--system-certs",
    "--managed-python",
    "--no-managed-python",
    "--no-python-downloads",
];
const SWITCHES: &[&str] = &["--refresh", "--no-index"];
const VALUES: &[&str] = &[
    "--index",
    "--default-index",
    "--index-url",
    "--extra-index-url",
    "--index-strategy",
    "--find-links",
    "--prerelease",
    "--resolution",
    "--exclude-newer",
    "--refresh-package",
    "--torch-backend",
];

/// uv takes its own options on either side of its verbs.
pub(super) fn read(mut words: Words) -> Result<Line> {
    project_options(&mut words)?;
    if words.verb(&["run", "tool"])? == "tool" {
        if words.request.directory.is_some() {
            return Err(words.unknown("--directory"));
        }
        project_options(&mut words)?;
        words.verb(&["run", "uvx"])?;
        return read_tool(words);
    }
    project_options(&mut words)?;
    words.request.program = Some(words.word()?.into());
    Ok(Line { source: Source::Project(words.request), package_at: 0, arguments_from: words.next })
}

pub(super) fn read_tool(mut words: Words) -> Result<Line> {
    let mut from = None;
    while let Some((name, attached)) = words.option() {
        match name {
            "--from" | "--spec" => from = Some((words.value(attached)?, words.next - 1)),
            _ => shared_option(&mut words, name, attached)?,
        }
    }
    let word = words.word()?;
    let (spec, package_at) = from.unwrap_or((word, words.next - 1));
    let (mut request, arguments_from) = (words.request, words.next);
    if names_python(spec) {
        let program = Some(from.map_or("python", |_| word).into());
        let python = (spec != "python").then(|| spec.into()).or(request.python.take());
        let request = Request { program, python, no_project: true, ..request };
        return Ok(Line { source: Source::Project(request), package_at: 0, arguments_from });
    }
    // Without `--from`, it is the package's own name.
    request.program = from.map(|_| word).or(pypi_name(word)).map(Into::into);
    request.packages.insert(0, requirement(spec));
    Ok(Line { source: Source::Pypi(request), package_at, arguments_from })
}

/// `uvx python@3.12` starts Python, and not an index's package of that name.
fn names_python(spec: &str) -> bool {
    let pattern = r"^(python|cpython|pypy|graalpy)(@?[0-9][0-9.]*t?|@?[<>=!~][<>=!~0-9.,*]+)?$";
    Regex::new(pattern).expect("it is fixed").is_match(spec)
}

fn project_options(words: &mut Words) -> Result<()> {
    while let Some((name, attached)) = words.option() {
        let request = &mut words.request;
        match name {
            "--frozen" | "--locked" | "--no-sync" | "--no-editable" | "--exact" => {}
            "--no-project" => request.no_project = true,
            "-s" | "--script" => request.target = Target::Script,
            "-m" | "--module" => request.target = Target::Module,
            "--all-extras" => request.parts.all_extras = true,
            "--no-default-groups" => request.parts.no_default_groups = true,
            "--no-dev" => request.parts.without_groups.push("dev".into()),
            "--directory" => words.request.directory = Some(words.value(attached)?.into()),
            "--project" => words.request.project = Some(words.value(attached)?.into()),
            "--extra" | "--group" | "--no-group" => {
                let names = words.value(attached)?.split(',').map(String::from);
                match name {
                    "--extra" => words.request.parts.extras.extend(names),
                    "--group" => words.request.parts.groups.extend(names),
                    _ => words.request.parts.without_groups.extend(names),
                }
            }
            _ => shared_option(words, name, attached)?,
        }
    }
    Ok(())
}

fn shared_option<'a>(words: &mut Words<'a>, name: &str, attached: Option<&'a str>) -> Result<()> {
    match name {
        "-i" => words.pass_value("--index-url", attached)?,
        "-f" => words.pass_value("--find-links", attached)?,
        "-p" | "--python" => words.request.python = Some(words.value(attached)?.into()),
        "-w" | "--with" | "--with-editable" => {
            let packages = split_list(words.value(attached)?);
            words.request.packages.extend(packages);
        }
        "--color" | "--link-mode" => drop(words.value(attached)?),
        _ if WITHOUT_EFFECT.contains(&name) => {}
        _ if GLOBAL_SWITCHES.contains(&name) || SWITCHES.contains(&name) => words.pass_switch(),
        _ if VALUES.contains(&name) => words.pass_value(name, attached)?,
        _ => return Err(words.unknown(name)),
    }
    Ok(())
}

/// uv parts a list at its commas, but not at those in `a>1, <2` or `a[b,c]`.
fn split_list(list: &str) -> Vec<String> {
    let mut packages = Vec::<String>::new();
    for part in list.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let goes_on = |last: &&mut String| {
            part.starts_with(['<', '>', '=', '!', '~']) && !part.starts_with("~/")
                || last.matches('[').count() > last.matches(']').count()
        };
        match packages.last_mut().filter(goes_on) {
            Some(last) => *last = format!("{last},{part}"),
            None => packages.push(part.into()),
        }
    }
    packages
}
