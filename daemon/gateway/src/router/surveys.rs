//! Compares each process with the pins: at its launch, and whenever it says that a list changed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpctl_protocol::{Object, RpcError};
use mcpctl_store::audit::{Event, Outcome, Record};
use mcpctl_trust::{Features, Finding};

use super::{Command, ProcessId, Router};
use crate::catalog::{Catalog, Server};
use crate::launch::Listing;
use crate::lists::{Group, Groups};
use crate::offer::Offer;

/// Some servers announce a change at every listing. This many surveys may follow each other
/// unasked, and after that only a pause or a host's request brings another.
const MAX_STREAK: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub struct Pace {
    /// The changed lists that the survey under way looks at. There are none if it only refreshes
    /// the resources for a host, and then no call waits for it.
    pub under_way: Option<Groups>,
    ended_at: Instant,
    streak: usize,
    /// Surveys in a row that the waiting calls have sat through.
    repeats: usize,
    found_news: bool,
}

impl Pace {
    pub fn starting(now: Instant) -> Self {
        Self {
            under_way: Some(Groups::ALL),
            ended_at: now,
            streak: 0,
            repeats: 0,
            found_news: false,
        }
    }

    /// A call may well change a list.
    pub fn note_call(&mut self) {
        self.streak = self.streak.min(MAX_STREAK - 1);
    }
}

impl Router {
    pub(super) fn consider_survey(&mut self, id: ProcessId, is_awaited: bool) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        let pace = &mut process.pace;
        if pace.under_way.is_some() || process.stale.is_empty() {
            return;
        }
        let pause_ends = pace.ended_at + PAUSE;
        if self.now >= pause_ends {
            pace.streak = 0;
        }
        if pace.streak < MAX_STREAK || is_awaited {
            (pace.under_way, pace.streak) = (Some(process.stale), pace.streak + 1);
            let _ = process.commands.send(Command::Survey(std::mem::take(&mut process.stale)));
        } else if pace.found_news {
            self.wake_by(pause_ends);
        }
    }

    /// Resources come and go without notice, so a host's list asks the process again.
    pub(super) fn refresh_resources(&mut self, id: ProcessId) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        if !process.is_checked() {
            process.stale.insert(Group::Resources);
        } else if process.pace.under_way.replace(Groups::default()).is_none() {
            let _ = process.commands.send(Command::Survey(Group::Resources.into()));
        }
    }

    /// The server has answered a later survey with an error. Its running calls go on, and the next
    /// one brings another survey.
    pub fn survey_refused(&mut self, id: ProcessId, cause: &str) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        let unchecked = process.pace.under_way.take().unwrap_or_default();
        process.stale = process.stale.with(unchecked);
        (process.pace.ended_at, process.pace.found_news) = (self.now, false);
        for call in process.waiting.clone() {
            self.fail(call, RpcError::internal(format!("mcpctl: {cause}")));
        }
        self.answer_deferred_after(id, false);
    }

    /// Takes up a survey that was put off while the server's lists were still changing.
    pub(super) fn catch_up(&mut self, id: ProcessId) {
        if self.processes.get(&id).is_some_and(|process| process.pace.found_news) {
            self.consider_survey(id, false);
        }
    }

    pub fn surveyed(&mut self, id: ProcessId, features: Features, listing: Listing) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        let (server, is_first) = (process.server.clone(), process.listing.is_none());
        let is_news = process.listing.as_ref() != Some(&listing);
        (process.features, process.listing) = (features, Some(listing));
        process.note_heard(self.now);
        let covered = process.pace.under_way.take().unwrap_or_default();
        (process.pace.ended_at, process.pace.found_news) = (self.now, is_news);
        // A change announced during a survey may have come too late for it.
        let is_unsettled = (is_news || !covered.includes(process.stale))
            && !process.stale.is_empty()
            && process.pace.repeats < MAX_STREAK;
        process.pace.repeats = if is_unsettled { process.pace.repeats + 1 } else { 0 };
        if is_first {
            process.used_at = self.now;
            let detail = process.pid.map(|pid| format!("pid {pid}")).unwrap_or_default();
            self.journal.add(process.record(Event::Launch, Outcome::Ok, &detail, self.now));
            if let Some(standing) = self.standings.get_mut(&server.name) {
                standing.note_start();
            }
        }
        if is_news {
            let general = self.catalog.server(server.name.as_str()).cloned();
            self.compare(id, general.unwrap_or(server));
            self.publish(id, is_first || is_unsettled);
            self.announce_changes();
        }
        if !is_unsettled {
            self.sync_subscriptions(id);
            self.release(id);
        }
        self.answer_deferred_after(id, is_unsettled);
        self.consider_survey(id, is_unsettled);
        self.check_process(id);
    }

    /// Holds what the process lists against the pins of `server`.
    pub(super) fn compare(&mut self, id: ProcessId, server: Arc<Server>) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        if let Some(listing) = &process.listing {
            process.findings = server.approved.pins.compare(&listing.definitions);
            process.offer =
                Offer::new(&server, &server.pins.compare(&listing.definitions), &listing.resources)
                    .into();
        }
        process.server = server.in_project(process.server.project.clone());
    }

    /// Records what every process of the server has changed. What one host's process has added or
    /// dropped since its start is that host's state, and goes no further.
    fn publish(&mut self, id: ProcessId, is_fresh: bool) {
        let process = &self.processes[&id];
        let Some(mut server) = self.catalog.server(process.server.name.as_str()).cloned() else {
            return;
        };
        let mut observed = self.standings[&server.name].observed.clone();
        let speaks_for_all = process.server.project.is_none()
            && (process.owner.is_none() || (is_fresh && !process.pulse.has_served));
        if speaks_for_all {
            observed.resources = process.listing.as_ref().map(|listing| listing.resources.clone());
        }
        let siblings =
            || self.processes.iter().filter(|(_, other)| other.server.name == server.name);
        let held = [process]
            .into_iter()
            .chain(siblings().map(|(_, other)| other))
            .flat_map(|each| &each.findings);
        let gone = if speaks_for_all { &process.findings } else { &observed.findings };
        let mut seen = HashSet::new();
        let findings = held
            .filter(|finding| finding.is_held())
            .chain(gone.iter().filter(|finding| !finding.is_held()));
        let findings: Vec<Finding> =
            findings.filter(|finding| seen.insert(&finding.key)).cloned().collect();
        let count = findings
            .iter()
            .filter(|finding| finding.is_held() && !observed.findings.contains(finding))
            .count();
        observed.findings = findings;

        if server.spec.unpinned {
            let siblings: Vec<ProcessId> = siblings().map(|(id, _)| *id).collect();
            server = Arc::new(Server::clone(&server).accepting(&observed.findings));
            let others = self.catalog.servers.iter().filter(|other| other.name != server.name);
            self.catalog = Catalog::of(others.chain([&server]).cloned().collect());
            siblings.into_iter().for_each(|id| self.compare(id, server.clone()));
        } else if count > 0 {
            let detail = format!("{count} changed or new; see `mcpctl diff {}`", server.name);
            self.journal.add(Record::now(Event::Hold, server.name.as_str(), detail));
            tracing::warn!(server = %server.name, count, "changed definitions are held; see `mcpctl diff {}`", server.name);
        }
        self.record(&server, observed);
    }

    fn release(&mut self, id: ProcessId) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        process.waiting_bytes = 0;
        for call in std::mem::take(&mut process.waiting) {
            if let Some(params) = self.calls.get_mut(&call).and_then(|call| call.params.take()) {
                self.pass(call, Object::parse(&params).unwrap_or_default());
            }
        }
    }
}
