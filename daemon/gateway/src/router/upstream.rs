//! The subscriptions that mcpctl holds at each process, for all its hosts together.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use mcpctl_protocol::{Era, Object, compose, greeting, meta, quote, tasks};

use super::{ProcessId, Router};

/// Keeps a server that ends every listen at once from making a storm.
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// What a process has been asked to report.
#[derive(Default)]
pub struct Upstream {
    pub uris: BTreeSet<String>,
    tasks: BTreeSet<String>,
    /// For a modern server: the listens still open, oldest first. The first is the one heard, until
    /// a later one is acknowledged, so that a change of filter loses and doubles nothing.
    listens: Vec<u64>,
    /// Set once the server has ended the newest listen.
    renew_at: Option<Instant>,
}

impl Upstream {
    pub fn is_empty(&self) -> bool {
        self.uris.is_empty() && self.tasks.is_empty()
    }

    /// Whether a notification comes from the listen in force. It loses its tag.
    pub fn hears(&self, params: &mut Object) -> bool {
        let tag = tag_of(params);
        params.edit("_meta", |envelope| drop(envelope.remove(meta::SUBSCRIPTION)));
        tag.is_none() || tag == self.listens.first().copied()
    }
}

fn tag_of(params: &Object) -> Option<u64> {
    params.object("_meta")?.get(meta::SUBSCRIPTION)?.trim_matches('"').parse().ok()
}

impl Router {
    /// Makes the process report what its hosts together want, and no more.
    pub(super) fn sync_subscriptions(&mut self, id: ProcessId) {
        let Some(process) = self.processes.get(&id).filter(|process| process.listing.is_some())
        else {
            return;
        };
        let (name, era, input) = (&process.server.name, process.server.era, process.input.clone());
        let listens = || {
            process
                .users
                .iter()
                .filter_map(|host| self.hosts.get(host))
                .flat_map(|host| &host.listens)
        };
        let watches =
            listens().flat_map(|listen| &listen.resources).filter(|watch| watch.server == *name);
        let uris: BTreeSet<String> = watches.map(|watch| watch.uri.clone()).collect();
        let task_ids =
            listens().flat_map(|listen| &listen.tasks).filter_map(|task| tasks::split_id(task));
        let tasks: BTreeSet<String> = task_ids
            .filter(|(server, _)| *server == name.as_str())
            .map(|(_, task)| task.into())
            .collect();
        if (&uris, &tasks) == (&process.subscribed.uris, &process.subscribed.tasks)
            && process.subscribed.renew_at.is_none()
        {
            return;
        }

        let (before, mut open) =
            (process.subscribed.uris.clone(), process.subscribed.listens.clone());
        if era == Era::Legacy {
            let added = uris.difference(&before).map(|uri| ("resources/subscribe", uri));
            for (method, uri) in
                added.chain(before.difference(&uris).map(|uri| ("resources/unsubscribe", uri)))
            {
                input.tell(compose::request(
                    self.new_id(),
                    method,
                    Object::default().with("uri", quote(uri)),
                ));
            }
        } else if uris.is_empty() && tasks.is_empty() {
            open.drain(..).for_each(|listen| input.tell(compose::cancellation(listen)));
        } else {
            let mut filter = Object::default();
            for (key, wanted) in [("resourceSubscriptions", &uris), ("taskIds", &tasks)]
                .into_iter()
                .filter(|(_, wanted)| !wanted.is_empty())
            {
                filter.set(key, compose::array(wanted.iter().map(|each| quote(each))));
            }
            // Of those not yet acknowledged, only the newest is of use.
            open.drain(open.len().min(1)..)
                .for_each(|listen| input.tell(compose::cancellation(listen)));
            let listen = self.new_id();
            open.push(listen);
            let params = greeting::own_params(era).with("notifications", filter.to_string());
            input.tell(compose::request(listen, "subscriptions/listen", params));
        }
        if let Some(process) = self.processes.get_mut(&id) {
            process.subscribed = Upstream { uris, tasks, listens: open, renew_at: None };
        }
        self.check_process(id);
    }

    pub(super) fn listen_acknowledged(&mut self, id: ProcessId, params: &Object) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        let listens = &mut process.subscribed.listens;
        let replaced =
            listens.iter().position(|listen| Some(*listen) == tag_of(params)).unwrap_or(0);
        listens
            .drain(..replaced)
            .for_each(|listen| process.input.tell(compose::cancellation(listen)));
    }

    /// A modern server may end a listen that hosts still want.
    pub(super) fn listen_ended(&mut self, id: ProcessId, request: &str) {
        let Some(process) = self.processes.get_mut(&id) else { return };
        let (upstream, ended) = (&mut process.subscribed, request.parse().ok());
        let was_newest = ended.is_some() && upstream.listens.last() == ended.as_ref();
        upstream.listens.retain(|listen| Some(*listen) != ended);
        if was_newest {
            let time = *upstream.renew_at.get_or_insert(self.now + LISTEN_AGAIN_AFTER);
            self.wake_by(time);
        }
    }

    pub(super) fn listen_again(&mut self, id: ProcessId) {
        match self.processes.get(&id).and_then(|process| process.subscribed.renew_at) {
            Some(time) if time > self.now => self.wake_by(time),
            Some(_) => self.sync_subscriptions(id),
            None => {}
        }
    }
}
