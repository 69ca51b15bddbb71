//! An immutable picture of the approved servers, which the router reads.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use mcpctl_protocol::names::{self, Claim};
use mcpctl_protocol::{Era, Revision, uri};
use mcpctl_store::Registration;
use mcpctl_trust::{Definition, Finding, Generation, Kind, Pins, Policy, ServerName, Share, Spec};
use rustc_hash::FxHashMap;

use crate::launch::{Subject, frozen_code};
use crate::shelf::Shelf;

/// Hosts choose their name limit, so the tables kept for them need a bound.
const MAX_TABLES: usize = 8;

#[derive(Clone)]
pub struct Server {
    pub name: ServerName,
    pub(crate) added: u64,
    pub(crate) approved: Arc<Generation>,
    /// The spec in force.
    pub(crate) spec: Spec,
    /// The approved pins. For an unpinned server, with all that it has listed since.
    pub(crate) pins: Pins,
    pub(crate) era: Era,
    /// Set in the copy that a process of a per-project server has.
    pub(crate) project: Option<PathBuf>,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) frozen: Vec<PathBuf>,
    pub(crate) secrets_revision: Option<String>,
}

impl Server {
    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject { name: &self.name, spec: &self.spec, launch: &self.approved.launch }
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.spec.policy.share.map_or(self.era == Era::Modern, |share| share == Share::All)
    }

    /// This server as it runs in one project.
    pub(crate) fn in_project(self: &Arc<Self>, project: Option<PathBuf>) -> Arc<Self> {
        let Some(project) = project else { return self.clone() };
        let (general, own) = (self.spec.policy_in(None), self.spec.policy_in(Some(&project)));
        let placed = own
            .grants()
            .filter(|grant| !general.grants().any(|other| other == *grant))
            .map(|(path, _)| path.to_owned());
        Arc::new(Self {
            project: Some(project),
            folders: placed.chain(self.folders.clone()).collect(),
            ..Self::clone(self)
        })
    }

    /// Whether a process started for `other` is what this one would start.
    pub(crate) fn runs_like(&self, other: &Server) -> bool {
        (self.added, &self.spec, &self.approved.launch, self.era, &self.frozen)
            == (other.added, &other.spec, &other.approved.launch, other.era, &other.frozen)
            && self.secrets_revision == other.secrets_revision
    }

    /// For an unpinned server, takes in what was found.
    pub(crate) fn accepting(mut self, findings: &[Finding]) -> Self {
        if self.spec.unpinned {
            self.pins = self.approved.pins.clone();
            findings
                .iter()
                .filter_map(|finding| finding.live.as_ref())
                .for_each(|live| self.pins.approve(live, false));
        }
        self
    }
}

pub(crate) fn granted_folders(policy: &Policy) -> Vec<PathBuf> {
    policy.grants().map(|(path, _)| path.to_owned()).filter(|path| path.is_dir()).collect()
}

/// Every item, named for one limit on the length of names.
pub struct Table([Shelf; 3]);

impl Table {
    pub fn shelf(&self, kind: Kind) -> &Shelf {
        match kind {
            Kind::Tool | Kind::Instructions => &self.0[0],
            Kind::Prompt => &self.0[1],
            Kind::Template => &self.0[2],
        }
    }
}

#[derive(Default)]
pub struct Catalog {
    /// Oldest first.
    pub(crate) servers: Vec<Arc<Server>>,
    tables: RefCell<FxHashMap<usize, Rc<Table>>>,
}

impl Catalog {
    pub fn new(registrations: &[Registration]) -> Self {
        Self::of(Self::servers(registrations))
    }

    /// This reads the disk.
    pub(crate) fn servers(registrations: &[Registration]) -> Vec<Arc<Server>> {
        let server =
            |Registration { name, lock, spec, observed, secrets_revision, .. }: &Registration| {
                let launches = registrations.iter().map(|each| &each.lock.current.launch);
                let server = Server {
                    name: name.clone(),
                    added: lock.added,
                    approved: Arc::new(lock.current.clone()),
                    spec: spec.clone(),
                    pins: lock.current.pins.clone(),
                    era: Revision::parse(&lock.current.protocol).map_or(Era::Modern, Revision::era),
                    project: None,
                    folders: granted_folders(&spec.policy_in(None)),
                    frozen: frozen_code(spec, launches),
                    secrets_revision: secrets_revision.clone(),
                };
                Arc::new(server.accepting(&observed.findings))
            };
        registrations.iter().map(server).collect()
    }

    pub(crate) fn of(mut servers: Vec<Arc<Server>>) -> Self {
        servers.sort_by(|a, b| (a.added, &a.name).cmp(&(b.added, &b.name)));
        Self { servers, tables: RefCell::default() }
    }

    pub(crate) fn server(&self, name: &str) -> Option<&Arc<Server>> {
        self.servers.iter().find(|server| server.name.as_str() == name)
    }

    pub fn table(&self, max_name: usize) -> Rc<Table> {
        let mut tables = self.tables.borrow_mut();
        if tables.len() == MAX_TABLES && !tables.contains_key(&max_name) {
            tables.clear();
        }
        let build = || {
            Table([Kind::Tool, Kind::Prompt, Kind::Template].map(|kind| self.shelf(kind, max_name)))
                .into()
        };
        tables.entry(max_name).or_insert_with(build).clone()
    }

    fn shelf(&self, kind: Kind, max_name: usize) -> Shelf {
        let of_server = |server| std::iter::repeat(server).zip(Server::pins_of(server, kind));
        let pins: Vec<(&Arc<Server>, &Definition)> =
            self.servers.iter().flat_map(of_server).collect();
        let claims: Vec<Claim> = pins
            .iter()
            .map(|(server, pin)| Claim {
                server: server.name.as_str(),
                name: &pin.key.name,
                no_prefix: server.spec.no_prefix,
            })
            .collect();
        let names = if kind == Kind::Template {
            uri::assign(&claims)
        } else {
            names::assign(&claims, max_name)
        };
        Shelf::new(pins.into_iter().zip(names))
    }
}

impl Server {
    /// The heading and the text.
    pub fn instructions(self: &Arc<Self>, is_alone: bool) -> Option<(String, String)> {
        let pin =
            self.pins_of(Kind::Instructions).find(|pin| !self.pins.blocked.contains(&pin.key))?;
        let heading = match (&self.name, self.spec.no_prefix) {
            (_, true) if is_alone => String::new(),
            (name, true) => format!("# Server {name}\n\n"),
            (name, false) => format!("# Server {name} (names begin with {name}__)\n\n"),
        };
        Some((heading, pin.description()?))
    }

    pub(crate) fn pins_of(self: &Arc<Self>, kind: Kind) -> impl Iterator<Item = &Definition> {
        self.pins.approved.iter().filter(move |pin| pin.key.kind == kind)
    }
}
