//! A cursor over a runner's line.

use super::{Request, unlockable};
use crate::{Error, Result};

pub(super) struct Words<'a> {
    pub all: &'a [&'a str],
    pub next: usize,
    /// After `--` nothing is an option.
    pub is_closed: bool,
    pub request: Request,
}

impl<'a> Words<'a> {
    pub fn new(all: &'a [&'a str]) -> Self {
        let request = Request { runner: all[0].into(), ..Request::default() };
        Self { all, next: 1, is_closed: false, request }
    }

    /// The next option's name, and the value after its `=`.
    pub fn option(&mut self) -> Option<(&'a str, Option<&'a str>)> {
        let word =
            self.all.get(self.next).filter(|word| !self.is_closed && word.starts_with('-'))?;
        self.next += 1;
        self.is_closed = *word == "--";
        let parts = word.split_once('=').map_or((*word, None), |(name, value)| (name, Some(value)));
        (!self.is_closed).then_some(parts)
    }

    pub fn value(&mut self, attached: Option<&'a str>) -> Result<&'a str> {
        attached.map_or_else(|| self.word(), Ok)
    }

    /// Keeps the last option for the package manager.
    pub fn pass_switch(&mut self) {
        self.request.options.push(self.all[self.next - 1].into());
    }

    pub fn pass_value(&mut self, name: &str, attached: Option<&'a str>) -> Result<()> {
        let value = self.value(attached)?;
        self.request.options.push(format!("{name}={value}"));
        Ok(())
    }

    pub fn word(&mut self) -> Result<&'a str> {
        let missing = || Error::usage(format!("`{}` names no package", self.all.join(" ")));
        let word = self.all.get(self.next).filter(|word| !word.is_empty()).ok_or_else(missing)?;
        self.next += 1;
        Ok(word)
    }

    pub fn verb(&mut self, known: &[&str]) -> Result<&'a str> {
        self.word().ok().filter(|verb| known.contains(verb)).ok_or_else(|| unlockable(self.all[0]))
    }

    pub fn unknown(&self, option: &str) -> Error {
        Error::usage(format!(
            "mcpctl does not know the option `{option}` of `{}`; leave it out, or put it in that program's own settings",
            self.all[0]
        ))
    }
}
