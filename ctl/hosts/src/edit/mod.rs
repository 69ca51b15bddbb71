//! Edits that leave the rest of a file as it was written.

mod json;
mod toml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::document::{Document, is_toml};
use crate::{Entry, Error, Host, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The entry that runs `mcpctl connect`.
#[derive(Clone)]
pub struct Bridge {
    pub program: String,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// All that is to happen to one file.
pub struct Change<'a> {
    pub host: &'static Host,
    pub file: PathBuf,
    pub remove: Vec<&'a Entry>,
    pub add: Option<Bridge>,
    /// Entries that get another program, and keep all else.
    pub repair: Vec<(&'a Entry, String)>,
}

impl Change<'_> {
    pub fn is_empty(&self) -> bool {
        self.add.is_none() && self.remove.is_empty() && self.repair.is_empty()
    }
}

pub(crate) enum Edit<'a> {
    Remove(&'a [String]),
    Add(&'a Host, &'a Bridge),
    /// Replaces a text that is there.
    Set(Vec<String>, String),
    /// Brings an entry back from an earlier text of the file.
    Restore(&'a [String], &'a str),
}

pub(crate) fn apply(path: &Path, text: &str, edits: &[Edit]) -> Result<String> {
    let edit = if is_toml(path) { toml::apply } else { json::apply };
    let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    let edited = edit(without_mark(text), edits).map(|edited| [mark, &edited].concat());
    let edited = edited.filter(|edited| Document::parse(path, edited).is_ok());
    edited.ok_or_else(|| Error::file(path, "it has a form that mcpctl cannot edit"))
}

fn without_mark(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK)
}
