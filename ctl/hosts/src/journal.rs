//! Changes files so that the change can be taken back.

use std::path::{Path, PathBuf};

use mcpctl_trust::{Digest, Hasher};
use serde::{Deserialize, Serialize};

use crate::document::Document;
use crate::edit::{self, Edit};
use crate::{Change, ENTRY, Entry, Error, Host, Result, file};

const VERSION: u32 = 1;

/// A private folder, since a backup holds the tokens that its file held.
pub struct Journal(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    file: PathBuf,
    /// Its name in the journal. None if there was no file.
    backup: Option<String>,
    /// Of what was written.
    sha256: Digest,
    removed: Vec<Vec<String>>,
    added: bool,
}

/// What taking one change back does.
pub struct Undone {
    pub file: PathBuf,
    pub restored: Vec<String>,
    pub bridge_removed: bool,
    /// Entries whose name another has taken since, and the backup that still holds them.
    pub displaced: Vec<(String, PathBuf)>,
}

impl Journal {
    pub fn apply(&self, change: &Change) -> Result<()> {
        let (host, path) = (change.host, &change.file);
        // The host may have written to it since it was surveyed.
        let before = file::read(path)?;
        let text = before.as_deref().unwrap_or_default();
        let document = Document::parse(path, text)?;
        let is_there = |entry: &Entry| match document.root.at(&entry.keys) {
            now if *now == entry.node => Ok(true),
            now if now.is_present() => {
                Err(document.wrong(now, "this entry has just changed; run this again"))
            }
            _ => Ok(false),
        };
        let (mut removed, mut edits) = (Vec::new(), Vec::new());
        for entry in &change.remove {
            removed.extend(is_there(entry)?.then(|| entry.keys.clone()));
        }
        for (entry, program) in &change.repair {
            edits.extend(is_there(entry)?.then(|| entry.with_program(program)));
        }
        let own = own_keys(host);
        let is_free = !document.root.at(&own).is_present() || removed.contains(&own);
        let add = change.add.as_ref().filter(|_| is_free).map(|bridge| Edit::Add(host, bridge));
        let added = add.is_some();
        edits.extend(removed.iter().map(|keys| Edit::Remove(keys)).chain(add));
        if edits.is_empty() {
            return Ok(());
        }
        let after = edit::apply(path, text, &edits)?;

        // The record goes first, so that whatever has happened can be undone.
        let mut record = self.read(host)?;
        let backup = before.as_ref().map(|text| self.back_up(host, path, text)).transpose()?;
        let step = Step {
            file: path.clone(),
            backup: backup.clone(),
            sha256: digest(&after),
            removed,
            added,
        };
        record.steps.push(step);
        self.save(host, &record).inspect_err(|_| drop(self.discard(backup)))?;
        file::replace_unchanged(path, before.as_deref(), &after).inspect_err(|_| {
            // It may have failed only at making the new text durable.
            if file::read(path).is_ok_and(|now| now.as_ref() != Some(&after)) {
                drop(self.forget_last(host, record, false));
            }
        })
    }

    /// Newest first. With `dry_run`, only says what it would do.
    pub fn undo(&self, host: &Host, dry_run: bool) -> Result<Vec<Undone>> {
        let mut undone = Vec::new();
        for step in self.read(host)?.steps.iter().rev() {
            let now = file::read(&step.file)?;
            let (done, text) = self.reverse(host, step, now.as_deref())?;
            if !dry_run {
                match text {
                    _ if text == now => {}
                    Some(text) => file::replace_unchanged(&step.file, now.as_deref(), &text)?,
                    None => fs_err::remove_file(file::behind_links(&step.file))?,
                }
                self.forget_last(host, self.read(host)?, !done.displaced.is_empty())?;
            }
            undone.push(done);
        }
        Ok(undone)
    }

    /// Takes out entries for good, such as one for mcpctl that the user wrote.
    pub fn apply_for_good(&self, change: &Change) -> Result<()> {
        let steps = self.read(change.host)?.steps.len();
        self.apply(change)?;
        let record = self.read(change.host)?;
        if record.steps.len() > steps {
            self.forget_last(change.host, record, true)
        } else {
            Ok(())
        }
    }

    /// Also returns what the file is to hold, or None if it is not to be there.
    fn reverse(
        &self,
        host: &Host,
        step: &Step,
        now: Option<&str>,
    ) -> Result<(Undone, Option<String>)> {
        let (path, own) = (&step.file, own_keys(host));
        let backup = step.backup.as_ref().map(|name| self.0.join(name));
        let lost = |backup| Error::file(backup, "this backup is missing");
        let before =
            backup.as_deref().map(|it| file::read(it)?.ok_or_else(|| lost(it))).transpose()?;
        let earlier = before.as_deref().unwrap_or_default();
        let old = Document::parse(path, earlier)?;
        let current = Document::parse(path, now.unwrap_or_default())?;

        let bridge_removed = step.added && current.root.at(&own).is_present();
        let (restored, displaced) = Default::default();
        let mut done = Undone { file: path.clone(), restored, bridge_removed, displaced };
        let mut edits = Vec::from_iter(bridge_removed.then_some(Edit::Remove(&own)));
        // A project that has been deleted is not made again.
        let is_gone = now.is_none() && path.parent().is_some_and(|folder| !folder.exists());
        for keys in &step.removed {
            let (name, standing) =
                (keys.last().cloned().unwrap_or_default(), current.root.at(keys));
            if !is_gone && (!standing.is_present() || (bridge_removed && *keys == own)) {
                edits.push(Edit::Restore(keys, earlier));
                done.restored.push(name);
            } else if standing != old.root.at(keys) {
                done.displaced.push((name, backup.clone().unwrap_or_default()));
            }
        }
        let text = match now {
            Some(now) if digest(now) == step.sha256 => before.clone(),
            now if edits.is_empty() => now.map(String::from),
            now => Some(edit::apply(path, now.unwrap_or_default(), &edits)?),
        };
        Ok((done, text))
    }

    fn back_up(&self, host: &Host, path: &Path, text: &str) -> Result<String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let names = (1..).map(|it| format!("{}/{it}-{}", host.id, name.trim_start_matches('.')));
        let name = { names }.find(|name| !self.0.join(name).exists()).unwrap_or_default();
        file::replace(&self.0.join(&name), text).map(|()| name)
    }

    fn forget_last(&self, host: &Host, mut record: Record, keep_backup: bool) -> Result<()> {
        let backup = record.steps.pop().and_then(|step| step.backup).filter(|_| !keep_backup);
        self.save(host, &record)?;
        self.discard(backup)
    }

    fn discard(&self, backup: Option<String>) -> Result<()> {
        Ok(backup.iter().try_for_each(|name| fs_err::remove_file(self.0.join(name)))?)
    }

    fn record_file(&self, host: &Host) -> PathBuf {
        self.0.join(host.id).join("undo.json")
    }

    fn read(&self, host: &Host) -> Result<Record> {
        let path = self.record_file(host);
        let Some(text) = file::read(&path)? else {
            return Ok(Record { version: VERSION, steps: Vec::new() });
        };
        match serde_json::from_str::<Record>(&text) {
            Ok(record) if record.version == VERSION => Ok(record),
            _ => Err(Error::file(&path, "this mcpctl cannot read it; the backups lie beside it")),
        }
    }

    fn save(&self, host: &Host, record: &Record) -> Result<()> {
        let path = self.record_file(host);
        if record.steps.is_empty() {
            return Ok(fs_err::remove_file(path)?);
        }
        let text = serde_json::to_string_pretty(record).map_err(|it| Error::file(&path, it))?;
        file::replace(&path, &(text + "\n"))
    }
}

fn own_keys(host: &Host) -> Vec<String> {
    vec![host.key.into(), ENTRY.into()]
}

fn digest(text: &str) -> Digest {
    let mut hasher = Hasher::default();
    hasher.field(text);
    hasher.finish()
}
