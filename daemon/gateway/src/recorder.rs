use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use mcpctl_store::audit::{Event, Outcome, Record};
use mcpctl_store::{Refusal, RefusalClass, Refusals};

use crate::Server;
use crate::router::ProcessId;
use crate::state::State;

/// Writes down each new refusal of one process, up to a limit for each class.
pub fn recorder(
    state: Rc<State>,
    server: Arc<Server>,
    id: ProcessId,
    credentials: Vec<PathBuf>,
) -> impl Fn(Refusal) {
    let seen = RefCell::new(BTreeMap::<RefusalClass, BTreeSet<Refusal>>::new());
    move |refusal| {
        state.route(|router| router.refused(id));
        let mut seen = seen.borrow_mut();
        let alike = seen.entry(refusal.class(&credentials)).or_default();
        if alike.len() == Refusals::MAX_OF_A_CLASS || !alike.insert(refusal.clone()) {
            return;
        }
        if alike.len() == Refusals::MAX_OF_A_CLASS {
            let detail = "further refusals of this process and class are not recorded";
            state.journal.add(Record::now(Event::Gap, server.name.as_str(), detail));
        }
        let record = Record::now(Event::Refusal, server.name.as_str(), describe(&refusal));
        state.journal.add(Record { outcome: Some(Outcome::Refused), ..record });
        let mut refusals = state.folders.read_refusals(&server.name, server.added);
        if refusals.add(refusal, &credentials)
            && let Err(error) = state.folders.write_refusals(&server.name, server.added, &refusals)
        {
            tracing::warn!(server = %server.name, "{error}");
        }
    }
}

fn describe(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Intrusion { path, .. } => format!("create {}", path.display()),
        Refusal::Read(path) => format!("read {}", path.display()),
        Refusal::Write(path) => format!("write {}", path.display()),
        Refusal::Socket(path) => format!("connect to {}", path.display()),
        Refusal::Listen(port) => format!("listen on port {port}"),
        Refusal::Lookup(destination) => format!("look up {destination}"),
        Refusal::Connect(destination) => format!("connect to {destination}"),
        Refusal::Private { name, address } => format!("connect to {name} at {address}"),
    }
}
