//! Fills in the hosts' variables, and keeps the secret ones apart.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpctl_trust::PROJECT;
use mcpctl_trust::secrets::{self, Values};

use crate::host::{Kind, Syntax};
use crate::{Host, User, file};

pub(crate) struct Filler<'a> {
    pub host: &'a Host,
    pub user: &'a User,
    pub project: Option<&'a Path>,
    /// The entry's own variables, which a server such as mcp-remote fills in itself.
    pub own: BTreeSet<String>,
    pub secrets: Values,
    /// The user's variables and files that were read.
    pub taken: BTreeSet<String>,
}

impl Filler<'_> {
    /// A secret is left as a reference, and one that the host would ask for has no value yet.
    pub fn fill(&mut self, text: &str) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            filled.push_str(before);
            let Some((name, length)) = self.name_at(after) else {
                filled.push('$');
                rest = after;
                continue;
            };
            filled.push_str(&self.value(name)?);
            rest = &after[length..];
        }
        Ok(filled + rest)
    }

    /// The name that follows a `$`, and how much of the text it takes up.
    fn name_at<'t>(&self, text: &'t str) -> Option<(&'t str, usize)> {
        let is_in_name = |each: char| each.is_ascii_alphanumeric() || each == '_';
        match (self.host.syntax, text.strip_prefix('{')) {
            (Syntax::None, _) | (Syntax::Braces, None) => None,
            (_, Some(inner)) => inner.split_once('}').map(|(name, _)| (name, name.len() + 2)),
            (Syntax::Shell, None) => {
                let name = text.split(|each| !is_in_name(each)).next()?;
                // Otherwise it is a part of a password, which the host leaves as it is.
                self.user.variables.contains_key(name).then_some((name, name.len())).or_else(|| {
                    let is_usual = name.starts_with(|first: char| first.is_ascii_uppercase());
                    (is_usual && name == text).then_some((name, name.len()))
                })
            }
        }
    }

    fn value(&mut self, written: &str) -> Result<String, String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (name, default) =
            written.split_once(":-").map_or((written, None), |(name, rest)| (name, Some(rest)));
        let variable = match (name, name.split_once(':')) {
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" | "PWD" | "env:PWD", _) => {
                return Ok(self.project.map_or(PROJECT.into(), text));
            }
            ("workspaceFolderBasename", _) if let Some(project) = self.project => {
                return Ok(text(project.file_name().unwrap_or_default().as_ref()));
            }
            ("userHome" | "HOME" | "env:HOME", _) => return Ok(text(&self.user.home)),
            ("pathSeparator" | "/", _) => return Ok("/".into()),
            (_, Some(("input", id))) => return Ok(secrets::reference(&key_for(id))),
            (_, Some(("file", path))) if self.host.kind == Kind::Windsurf => {
                let value = self.read(path)?.trim().to_owned();
                return Ok(self.keep(key_for(path.rsplit('/').next().unwrap_or(path)), value));
            }
            (_, Some(("env", variable))) => variable,
            _ => name,
        };
        if !secrets::is_key(variable) {
            return Err("it uses a kind of variable that only the host can fill in".into());
        }
        match (self.variable(variable), default) {
            (Ok(value), _) => Ok(value),
            (Err(_), Some(default)) => Ok(self.keep_if_secret(variable, default.into())),
            (Err(_), None) if self.own.contains(variable) => Ok(format!("${{{variable}}}")),
            (unset, None) => unset,
        }
    }

    pub fn variable(&mut self, name: &str) -> Result<String, String> {
        // Someone may have written the token where its variable's name belongs.
        let shown = if secrets::is_key(name) && !secrets::is_secret("", name) { name } else { "" };
        let value = self.user.variables.get(name).filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| {
            format!("the variable {shown} is not set here; set it and run this again")
        })?;
        self.taken.insert(format!("${name}"));
        Ok(self.keep_if_secret(name, value.clone()))
    }

    fn keep_if_secret(&mut self, name: &str, value: String) -> String {
        if secrets::is_secret(name, &value) { self.keep(name.into(), value) } else { value }
    }

    pub fn keep(&mut self, key: String, value: String) -> String {
        let reference = secrets::reference(&key);
        self.secrets.insert(key, value);
        reference
    }

    pub fn path(&self, written: &str) -> PathBuf {
        match Path::new(written).strip_prefix("~") {
            Ok(rest) => self.user.home.join(rest),
            Err(_) => self.project.unwrap_or(&self.user.home).join(written),
        }
    }

    fn read(&mut self, written: &str) -> Result<String, String> {
        let path = self.path(written);
        self.taken.insert(path.display().to_string());
        let text = file::read(&path).map_err(|error| error.to_string())?;
        let text = text.ok_or_else(|| format!("there is no file {written}"))?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// The variables of a `.env` file.
    pub fn env_file(&mut self, written: &str) -> Result<Values, String> {
        let text = self.read(written)?;
        let lines = text.lines().map(str::trim).zip(1..);
        let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let wrong = |number| format!("{written}:{number} is not KEY=VALUE on one line");
        lines.map(|(line, number)| assignment(line).ok_or_else(|| wrong(number))).collect()
    }
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (key, value) = line.trim_start_matches("export ").split_once('=')?;
    let (key, value) = (key.trim(), value.trim());
    let value = match value.chars().next() {
        Some('"') if value.contains("\\\"") => return None,
        Some('"') => value[1..].split_once('"')?.0.replace("\\n", "\n"),
        Some('\'') => value[1..].split_once('\'')?.0.into(),
        _ => value.split(" #").next()?.trim_end().into(),
    };
    secrets::is_key(key).then(|| (key.into(), value))
}

fn key_for(name: &str) -> String {
    name.to_ascii_uppercase().replace(|each: char| !each.is_ascii_alphanumeric(), "_")
}
