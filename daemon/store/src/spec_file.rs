//! `servers/NAME.toml`, which people edit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpctl_trust::{PROJECT, ServerName, Spec, secrets};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::file::{self, Durability};
use crate::{Error, Folders, Result, Writer, paths};

impl Folders {
    /// Grants come back canonical. Those in `approved` stay as they are, so that one that has
    /// become a link stops the launch instead of moving.
    pub(crate) fn read_spec(&self, name: &ServerName, approved: Option<&Spec>) -> Result<Spec> {
        let path = self.server_file(name);
        let mut spec: Spec = file::read_toml(&path)?.ok_or_else(|| Error::Unknown(name.clone()))?;
        let invalid = |cause: String| Error::Invalid { path: path.clone(), cause };
        if spec.version != Spec::VERSION {
            return Err(Error::Version { path, found: spec.version });
        }
        match &spec.remote {
            None if spec.command.is_empty() => return Err(invalid("`command` is empty".into())),
            Some(_) if !spec.command.is_empty() => {
                return Err(invalid("it has both a `command` and a `[remote]`".into()));
            }
            Some(remote) => drop(remote.origin().map_err(invalid)?),
            None => {}
        }
        if let Some(key) =
            spec.policy.env.keys().find(|key| key.is_empty() || key.contains(['=', '\0']))
        {
            return Err(invalid(format!("{key:?} cannot be the name of a variable")));
        }

        let expand = |written: &Path| {
            let relative = || invalid(format!("the path {written:?} must start with / or ~/"));
            Some(paths::expand(written, &self.home))
                .filter(|path| path.is_absolute())
                .ok_or_else(relative)
        };
        let signature = spec
            .signature
            .iter_mut()
            .flat_map(|files| files.key.iter_mut().chain([&mut files.file]));
        for path in spec.code.iter_mut().chain(signature) {
            *path = expand(path)?;
        }
        // Hosts' projects are canonical.
        let project = |written: &PathBuf| {
            let path = expand(written)?;
            let is_approved = approved.is_some_and(|approved| approved.only_in.contains(&path));
            Ok(if is_approved { path } else { paths::resolve(&path).real })
        };
        spec.only_in = spec.only_in.iter().map(project).collect::<Result<_>>()?;
        if let Some(key) = spec.policy.secrets.iter().find(|key| !secrets::is_key(key)) {
            return Err(invalid(format!("{key:?} cannot be the name of a secret")));
        }
        if spec.policy.sockets.iter().any(|path| path.starts_with(PROJECT)) {
            return Err(invalid(format!("a socket's path cannot start with {PROJECT}")));
        }
        let is_approved = |path: &Path| {
            approved.is_some_and(|Spec { policy, .. }| {
                [&policy.read, &policy.write, &policy.sockets]
                    .iter()
                    .any(|grants| grants.contains(path))
            })
        };
        for grants in [&mut spec.policy.read, &mut spec.policy.write, &mut spec.policy.sockets] {
            let canonical = |written: &PathBuf| match written.starts_with(PROJECT) {
                true => paths::in_project(written)
                    .ok_or_else(|| invalid(format!("{written:?} leads out of the project"))),
                false => expand(written)
                    .map(|path| if is_approved(&path) { path } else { paths::resolve(&path).real }),
            };
            *grants = grants.iter().map(canonical).collect::<Result<BTreeSet<_>>>()?;
        }
        Ok(spec)
    }

    /// Turns the file of `old` into that of `new`. Comments, and all that is alike in both, stay as written.
    pub(crate) fn rewrite_spec(&self, name: &ServerName, old: &Spec, new: &Spec) -> Result<()> {
        // The file may be a link into a folder of dotfiles.
        let path = fs_err::canonicalize(self.server_file(name))?;
        let invalid = |cause: String| Error::Invalid { path: path.clone(), cause };
        let parse =
            |text: &str| text.parse::<DocumentMut>().map_err(|error| invalid(error.to_string()));
        let document =
            |spec| parse(&toml::to_string(spec).map_err(|error| invalid(error.to_string()))?);
        let mut written = parse(&fs_err::read_to_string(&path)?)?;
        merge(written.as_table_mut(), Some(document(old)?.as_table()), document(new)?.as_table());
        Ok(file::write(&path, written.to_string().as_bytes(), Durability::Record)?)
    }

    pub(crate) fn write_spec(&self, name: &ServerName, spec: &Spec) -> Result<()> {
        let path = self.server_file(name);
        let body = toml::to_string(spec)
            .map_err(|error| Error::Invalid { path: path.clone(), cause: error.to_string() })?;
        let text = format!(
            "# An edit that only drops access applies at once.\n\
             # Any other waits for `mcpctl approve {name}`.\n{body}"
        );
        Ok(file::write(&path, text.as_bytes(), Durability::Record)?)
    }
}

impl Writer<'_> {
    /// Puts the command of `new` in the server's file, if that still has the one of `old`.
    pub fn follow_command(&self, name: &ServerName, old: &Spec, new: &Spec) -> Result<()> {
        match self.folders.read_spec(name, Some(old)) {
            Ok(written) if written.command == old.command && old.command != new.command => {
                self.folders.rewrite_spec(
                    name,
                    &written,
                    &Spec { command: new.command.clone(), ..written.clone() },
                )
            }
            _ => Ok(()),
        }
    }
}

fn merge(written: &mut dyn TableLike, old: Option<&dyn TableLike>, new: &dyn TableLike) {
    for (key, _) in old.iter().flat_map(|old| old.iter()).filter(|(key, _)| !new.contains_key(key))
    {
        written.remove(key);
    }
    for (key, item) in new.iter() {
        let before = old.and_then(|old| old.get(key));
        if let Some(inner) = item.as_table_like() {
            let table = written.entry(key).or_insert(Item::Table(Table::new())).as_table_like_mut();
            table
                .into_iter()
                .for_each(|table| merge(table, before.and_then(Item::as_table_like), inner));
        } else if before.map(Item::to_string) != Some(item.to_string()) {
            let (slot, mut item) = (written.entry(key).or_insert(Item::None), item.clone());
            if let (Some(earlier), Some(value)) = (slot.as_value(), item.as_value_mut()) {
                *value.decor_mut() = earlier.decor().clone();
            }
            *slot = item;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_has_folders_to_grant_but_no_sockets() {
        let home = tempfile::tempdir().unwrap();
        let (folders, name) = (Folders::under(home.path()), "a".parse().unwrap());
        let read = |key: &str| {
            let text = format!("version = 1\ncommand = ['a']\npolicy.{key} = ['{PROJECT}/b']");
            file::write(&folders.server_file(&name), text.as_bytes(), Durability::Cache).unwrap();
            folders.read_spec(&name, None)
        };
        read("write").unwrap();
        assert!(read("sockets").unwrap_err().to_string().contains("cannot start with"));
    }
}
