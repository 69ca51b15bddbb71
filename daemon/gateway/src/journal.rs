//! The daemon's side of the audit log. A call only appends its line to a buffer, which another
//! thread writes shortly after.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use mcpctl_protocol::{Object, quote};
use mcpctl_store::Auditing;
use mcpctl_store::audit::{self, AuditLog, Event, Outcome, Record};
use tokio::sync::{Mutex, Notify};

const DELAY: Duration = Duration::from_millis(100);
/// Past this the disk is not keeping up, and records are counted instead.
const MAX_BUFFERED: usize = 16 << 20;
const MAX_ARGUMENT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Journal {
    level: Auditing,
    lines: RefCell<String>,
    lost: Cell<usize>,
    begun: Notify,
    writing: Mutex<()>,
}

impl Journal {
    pub fn new(level: Auditing) -> Self {
        Self { level, ..Self::default() }
    }

    pub fn add(&self, record: Record) {
        self.append(|lines| lines.push_str(&record.line()));
    }

    fn append(&self, write: impl FnOnce(&mut String)) {
        let mut lines = self.lines.borrow_mut();
        match lines.len() {
            _ if self.level == Auditing::Off => return,
            0 => self.begun.notify_one(),
            MAX_BUFFERED.. => return self.lost.set(self.lost.get() + 1),
            _ => {}
        }
        write(&mut lines);
    }

    /// `host` is from [`members`].
    pub fn trace(
        self: &Rc<Self>,
        host: &Rc<str>,
        method: &'static str,
        params: &Object,
        now: Instant,
    ) -> Option<Trace> {
        let arguments = params.get("arguments").or_else(|| params.get("uri"));
        (self.level != Auditing::Off).then(|| Trace {
            journal: self.clone(),
            host: host.clone(),
            subject: None,
            method,
            began: now,
            outcome: Outcome::Cancelled,
            detail: "",
            bytes_in: arguments.map_or(0, str::len),
            bytes_out: 0,
            arguments: arguments.filter(|_| self.level == Auditing::Arguments).map(bounded),
        })
    }

    #[cfg(test)]
    pub fn take_unwritten(&self) -> String {
        self.lines.take()
    }

    /// Sleeps until there is something to write.
    pub async fn keep_writing(self: Rc<Self>, log: AuditLog) {
        loop {
            self.begun.notified().await;
            tokio::time::sleep(DELAY).await;
            self.flush(&log).await;
        }
    }

    pub async fn flush(&self, log: &AuditLog) {
        let _turn = self.writing.lock().await;
        let (mut lines, lost, log) = (self.lines.take(), self.lost.take(), log.clone());
        if lines.is_empty() && lost == 0 {
            return;
        }
        let write = move || {
            let taken = lines.len();
            if lost > 0 {
                lines += &Record::now(Event::Gap, "", format!("{lost} not recorded")).line();
            }
            log.append(lines.as_bytes()).map_err(|error| (error, lines[..taken].lines().count()))
        };
        if let Ok(Err((error, count))) = tokio::task::spawn_blocking(write).await {
            if lost == 0 {
                tracing::warn!("audit records are being lost: {error}");
            }
            self.lost.set(self.lost.get() + lost + count);
        }
    }
}

fn bounded(json: &str) -> Box<str> {
    if json.len() <= MAX_ARGUMENT_BYTES {
        return json.replace(['\r', '\n'], " ").into();
    }
    quote(&format!("{}…", &json[..json.floor_char_boundary(MAX_ARGUMENT_BYTES)])).into()
}

/// Part of a line, composed once for many calls. Empty values are left out.
pub fn members<'a>(pairs: impl IntoIterator<Item = (&'a str, Cow<'a, str>)>) -> Rc<str> {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let member = |(key, value): (&str, Cow<str>)| {
        format!(r#","{key}":{}"#, quote(&value[..value.floor_char_boundary(256)]))
    };
    pairs.map(member).collect::<String>().into()
}

pub fn subject(server: &str, name: &str) -> Rc<str> {
    members([("server", server.into()), ("name", name.into())])
}

/// The record of one call. It is written when dropped, so no way for a call to end can miss it.
pub struct Trace {
    journal: Rc<Journal>,
    host: Rc<str>,
    method: &'static str,
    began: Instant,
    bytes_in: usize,
    arguments: Option<Box<str>>,
    /// From [`subject`].
    pub subject: Option<Rc<str>>,
    pub outcome: Outcome,
    /// It must need no escaping.
    pub detail: &'static str,
    pub bytes_out: usize,
}

impl Drop for Trace {
    fn drop(&mut self) {
        let Self { host, method, detail, bytes_in, bytes_out, .. } = &*self;
        self.journal.append(|line| {
            let time = audit::time(SystemTime::now());
            let _ = write!(line, r#"{{"v":{},"time":"{time}","event":"call""#, audit::VERSION);
            line.extend([host, self.subject.as_deref().unwrap_or_default()]);
            line.extend([r#","method":""#, method, r#"","outcome":""#, self.outcome.as_str()]);
            if !detail.is_empty() {
                line.extend([r#"","detail":""#, detail]);
            }
            let micros = self.began.elapsed().as_micros() as u64;
            let _ = write!(
                line,
                r#"","micros":{micros},"bytes_in":{bytes_in},"bytes_out":{bytes_out}"#
            );
            if let Some(arguments) = &self.arguments {
                line.extend([r#","arguments":"#, arguments]);
            }
            line.push_str("}\n");
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_only_counted_while_the_disk_lags() {
        let journal = Journal::new(Auditing::default());
        for length in [MAX_BUFFERED - 1, 1, 5, 5] {
            journal.append(|lines| lines.push_str(&" ".repeat(length)));
        }
        assert_eq!((journal.take_unwritten().len(), journal.lost.get()), (MAX_BUFFERED, 2));
    }
}
