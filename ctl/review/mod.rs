//! Everything in which a server differs from its lock.

pub mod approval;

use mcpctl_gateway::control::Request;
use mcpctl_gateway::{Probed, Subject, probe};
use mcpctl_protocol::Revision;
use mcpctl_store::code::{Change, Check, CodeError, How};
use mcpctl_store::{Edit, Registration};
use mcpctl_trust::diff::{self, FieldChange};
use mcpctl_trust::scan::{self, Scanner, Warning};
use mcpctl_trust::{Definition, Digest, Finding, Key, Kind, Lock, Pins, ServerName, Spec, Upgrade};
use serde::Serialize;

use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Default, Serialize)]
pub struct Changes {
    /// Edits to the server's file that wait for approval.
    pub settings: Vec<FieldChange>,
    pub code: Vec<Change>,
    pub packages: Option<Upgrade>,
    /// The riskiest come first, and then those that add the most text.
    pub held: Vec<Held>,
    pub gone: Vec<Key>,
}

#[derive(Serialize)]
pub struct Held {
    #[serde(flatten)]
    pub key: Key,
    pub is_new: bool,
    pub fields: Vec<FieldChange>,
    pub warnings: Vec<Warning>,
    pub sha256: Digest,
    #[serde(skip)]
    pub live: Definition,
}

impl Held {
    pub fn is_high_risk(&self) -> bool {
        scan::is_high_risk(&self.warnings)
    }
}

/// A review is of the server's file too, so one that cannot be read is an error.
pub fn load(context: &Context, name: &ServerName) -> Result<Registration, mcpctl_store::Error> {
    match context.folders.load(name)? {
        Registration { edit: Edit::Broken(error), .. } => Err(error),
        registration => Ok(registration),
    }
}

/// For a server that lists `own`, among those that are registered.
pub fn scanner(context: &Context, name: &ServerName, own: &[Definition]) -> Scanner {
    let names = context.folders.names().map(|(names, _)| names).unwrap_or_default();
    let others = names.iter().filter(|other| *other != name);
    let locks = Vec::from_iter(
        others.filter_map(|other| Some((other, context.folders.read_lock(other).ok()??))),
    );
    let tools = locks.iter().flat_map(|(server, lock)| {
        let tools = lock.current.pins.approved.iter().filter(|pin| pin.key.kind == Kind::Tool);
        tools.map(|tool| (server.as_str(), &*tool.key.name))
    });
    Scanner::new(own, tools)
}

impl Changes {
    /// What can be told without running anything.
    pub fn at_rest(context: &Context, registration: &Registration, check: Check) -> Outcome<Self> {
        let Registration { name, lock, spec, edit, .. } = registration;
        let mut changes = Self::default();
        if let Edit::Waiting(wanted) = edit {
            changes.settings = settings(spec, wanted)?;
        }
        let check = if spec.unpinned { Check::SignatureOnly } else { check };
        match context.folders.check_code(&lock.current.launch, check) {
            Ok(_) => {}
            Err(CodeError::Changed(files)) => changes.code = files,
            // Its author may have signed it again, which `approve` finds out.
            Err(CodeError::Signature(_)) if spec.unpinned => {
                let path = lock.current.launch.entry.clone();
                let digest = Some(Digest::of(std::fs::read(&path)?));
                changes.code = vec![Change { how: How::Changed, path, digest }];
            }
            Err(error @ CodeError::Package { .. }) => {
                return Err(Failure::new(format!("`{name}` fails the check: {error}"))
                    .hint("see `mcpctl roots`"));
            }
            Err(error) => {
                return Err(Failure::new(format!("`{name}` cannot run: {error}"))
                    .hint("restore its files, or remove it and add it again"));
            }
        }
        Ok(changes)
    }

    /// What the daemon has seen.
    pub fn observed(context: &Context, registration: &Registration) -> Self {
        let Registration { name, lock, observed, .. } = registration;
        let (mut changes, pins) = (Self::default(), &lock.current.pins);
        let scanner = scanner(context, name, &pins.approved);
        changes.add_findings(&scanner, pins, observed.findings.clone());
        changes
    }

    /// Starts the approved server afresh, and joins what it lists with what the daemon has seen.
    pub fn add_live(
        &mut self,
        context: &Context,
        registration: &Registration,
        pins: &Pins,
    ) -> Outcome<Probed> {
        let Registration { name, lock, spec, observed, .. } = registration;
        let era = Revision::parse(&lock.current.protocol).map(Revision::era);
        let subject = Subject { name, spec, launch: &lock.current.launch };
        let probed = probe(&context.folders, subject, era.filter(|_| !spec.unpinned))
            .map_err(|error| Failure::of_probe(name, error))?;
        if spec.unpinned {
            return Ok(probed);
        }
        let (fresh, seen) = (
            pins.compare(&probed.listing.definitions),
            observed.findings.iter().filter(|finding| finding.is_held()).cloned(),
        );
        let servers =
            context.tell_daemon(&Request::Status)?.map(|status| status.servers).unwrap_or_default();
        let is_running =
            servers.iter().any(|server| server.name == *name && !server.processes.is_empty());
        // Where the two differ, the one that hosts would meet next counts.
        let mut findings: Vec<Finding> = if is_running {
            seen.chain(fresh).collect()
        } else {
            fresh.into_iter().chain(seen).collect()
        };
        findings.sort_by_key(|finding| !finding.is_held());
        self.add_findings(&scanner(context, name, &probed.listing.definitions), pins, findings);
        Ok(probed)
    }

    pub fn add_listing(
        &mut self,
        context: &Context,
        name: &ServerName,
        pins: &Pins,
        listed: &[Definition],
    ) {
        self.add_findings(&scanner(context, name, listed), pins, pins.compare(listed));
    }

    /// What a staged update would change. Nothing runs.
    pub fn add_staged(&mut self, context: &Context, name: &ServerName, lock: &Lock) {
        let Some(staged) = &lock.staged else { return };
        self.packages = Upgrade::between(&lock.current.launch, &staged.launch);
        if let Some(listed) = &staged.definitions {
            self.add_listing(context, name, &lock.current.pins, listed);
        }
    }

    /// Of two findings for one item, the first counts.
    fn add_findings(&mut self, scanner: &Scanner, pins: &Pins, findings: Vec<Finding>) {
        let mut seen = std::collections::HashSet::new();
        for Finding { key, pinned, live } in
            findings.into_iter().filter(|finding| seen.insert(finding.key.clone()))
        {
            let Some(live) = live else {
                self.gone.push(key);
                continue;
            };
            let fields = diff::definitions(pins.get(&key), &live);
            self.held.push(Held {
                key,
                is_new: pinned.is_none(),
                fields,
                warnings: scanner.definition(&live),
                sha256: live.sha256,
                live,
            });
        }
        self.held.sort_by_cached_key(|held| {
            let risk = held.warnings.iter().map(|warning| warning.risk).max();
            std::cmp::Reverse((risk, held.fields.iter().map(added_text).sum::<usize>()))
        });
    }

    pub fn is_pending(&self) -> bool {
        self.packages.is_some()
            || !(self.settings.is_empty() && self.code.is_empty() && self.held.is_empty())
    }

    /// One for each thing that an approval would accept.
    pub fn fingerprints(&self) -> Outcome<Vec<Digest>> {
        let settings = self.settings.iter().map(serde_json::to_vec);
        let others = settings
            .chain(self.code.iter().map(serde_json::to_vec))
            .chain(self.packages.iter().map(serde_json::to_vec))
            .map(|text| Ok(Digest::of(text?)));
        others.chain(self.held.iter().map(|held| Ok(held.sha256))).collect()
    }
}

fn added_text(change: &FieldChange) -> usize {
    let old: std::collections::HashSet<&str> =
        change.old.iter().flat_map(|text| text.split_whitespace()).collect();
    change
        .new
        .iter()
        .flat_map(|text| text.split_whitespace())
        .filter(|word| !old.contains(word))
        .map(str::len)
        .sum()
}

/// The values of variables may be tokens, so only their digests are shown.
pub fn settings(old: &Spec, new: &Spec) -> Outcome<Vec<FieldChange>> {
    let veiled = |spec: &Spec| {
        let mut spec = spec.clone();
        spec.policy
            .env
            .values_mut()
            .for_each(|value| *value = format!("(value {})", &Digest::of(&*value).short()[..6]));
        spec
    };
    Ok(diff::values(&veiled(old), &veiled(new))?)
}
