//! Files that are wholly old or wholly new, and that say which format they have.

use std::borrow::Cow;
use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use fs_err::File;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(naming("create", path))
}

/// Whether a write must survive a power cut.
#[derive(PartialEq)]
pub(crate) enum Durability {
    Record,
    Cache,
}

/// Replaces the file in one step. Only its owner can read it.
pub(crate) fn write(path: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let replace = || {
        let mut draft = tempfile::NamedTempFile::with_prefix_in(draft_prefix(path), folder)?;
        draft.as_file_mut().write_all(content)?;
        if durability == Durability::Record {
            draft.as_file().sync_all()?;
        }
        draft.persist(path)?;
        if durability == Durability::Record { File::open(folder)?.sync_all() } else { Ok(()) }
    };
    replace().map_err(naming("write", path))
}

fn draft_prefix(path: &Path) -> String {
    format!(".{}.draft-", name_of(path))
}

fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// A folder that is not there has none.
pub fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = if_present(fs_err::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.path())).collect()
}

/// Removes what interrupted writes of this file have left, which matters where it holds secrets.
/// Nobody else may be writing it.
pub(crate) fn remove_drafts(path: &Path) -> io::Result<()> {
    let (folder, prefix) = (path.parent().unwrap_or(path), draft_prefix(path));
    for draft in children(folder)?.iter().filter(|path| name_of(path).starts_with(&prefix)) {
        fs_err::remove_file(draft)?;
    }
    Ok(())
}

pub(crate) fn write_json(
    path: &Path,
    value: &impl Serialize,
    durability: Durability,
) -> io::Result<()> {
    let text = match durability {
        Durability::Record => serde_json::to_string_pretty(value)?,
        Durability::Cache => serde_json::to_string(value)?,
    };
    write(path, (text + "\n").as_bytes(), durability)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, version: u32) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Some(bytes) = if_present(fs_err::read(path))? else { return Ok(None) };
    let damaged =
        |cause: serde_json::Error| Error::Damaged { path: path.into(), cause: cause.to_string() };
    let Versioned { version: found } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if found != version {
        return Err(Error::Version { path: path.into(), found });
    }
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// For files that people write, so errors name the line.
pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = if_present(fs_err::read(path))? else { return Ok(None) };
    let syntax = |offset: usize, cause: &str| Error::Syntax {
        path: path.into(),
        line: bytes.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1,
        cause: cause.to_owned(),
    };
    let text = str::from_utf8(&bytes)
        .map_err(|error| syntax(error.valid_up_to(), "the file must be saved as UTF-8"))?;
    let parsed = toml::from_str(text);
    parsed.map(Some).map_err(|error| {
        syntax(error.span().map_or(0, |span| span.start), &with_suggestion(error.message()))
    })
}

/// Serde names the word that it does not know and then all that it does, each in backticks.
fn with_suggestion(message: &str) -> String {
    let Some((start, expected)) =
        message.split_once(", expected").filter(|_| message.starts_with("unknown "))
    else {
        return message.to_owned();
    };
    let word = start.split('`').nth(1).unwrap_or_default();
    match closest(word, expected.split('`').skip(1).step_by(2)) {
        Some(meant) => format!("{start}; did you mean `{meant}`?"),
        None => message.to_owned(),
    }
}

/// The candidate that `word` is likely a slip for.
pub fn closest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = word.to_lowercase();
    let likeness = |candidate: &T| {
        let candidate = candidate.as_ref().to_lowercase();
        let is_part = word.len() >= 3 && candidate.contains(&word);
        strsim::normalized_damerau_levenshtein(&word, &candidate) + if is_part { 0.6 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(&candidate), candidate));
    let best = scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, candidate)| candidate)
}

/// The names of a folder's files with this ending, in order, and the files whose name is not valid.
pub(crate) fn names<T: FromStr + Ord>(
    folder: &Path,
    ending: &str,
) -> io::Result<(Vec<T>, Vec<PathBuf>)> {
    let (mut names, mut strays) = (Vec::new(), Vec::new());
    for path in children(folder)? {
        let file_name = name_of(&path);
        let stem = file_name.strip_suffix(ending).filter(|stem| !stem.starts_with('.'));
        match stem.map(str::parse) {
            Some(Ok(name)) => names.push(name),
            Some(Err(_)) => strays.push(path),
            None => {}
        }
    }
    names.sort();
    Ok((names, strays))
}

pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Also removes folders that a server made read-only.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        fs_err::set_permissions(path, PermissionsExt::from_mode(0o700))?;
        fs_err::read_dir(path)?.try_for_each(|entry| remove_tree(&entry?.path()))?;
        return fs_err::remove_dir(path);
    }
    if_present(fs_err::remove_file(path)).map(drop)
}

pub(crate) fn open_lock(path: &Path) -> io::Result<std::fs::File> {
    path.parent().map_or(Ok(()), create_folder)?;
    Ok(File::options().create(true).append(true).open(path)?.into_file())
}

pub(crate) fn naming(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| {
        io::Error::new(error.kind(), format!("failed to {action} `{}`: {error}", path.display()))
    }
}
