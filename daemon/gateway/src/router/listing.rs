//! Lists and instructions, answered from the pins.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpctl_protocol::{Object, RpcError, greeting};
use mcpctl_trust::Kind;

use super::call::Request;
use super::reply::Reply;
use super::{HostId, ProcessId, Router};
use crate::catalog::Server;
use crate::lists::{Group, List};
use crate::queued::Lending;
use crate::shelf::{Item, Joined};

const PAGE_BYTES: usize = 8 << 20;
/// How long a list waits for a running server to say what it has now.
const PATIENCE: Duration = Duration::from_millis(500);
const MAX_DEFERRED: usize = 1024;

pub struct Deferred {
    pub host: HostId,
    pub reply: Reply,
    list: List,
    awaited: Vec<ProcessId>,
    deadline: Instant,
}

impl Router {
    pub(super) fn list(&mut self, request: Request, list: List, params: &Object) {
        let Request { host, reply, .. } = request;
        if params.has("cursor") {
            return match params
                .string("cursor")
                .and_then(|cursor| cursor.strip_prefix("from-")?.parse().ok())
            {
                Some(skip) => self.answer_list(host, reply, list, skip),
                None => reply.error(RpcError::invalid_params("Invalid cursor")),
            };
        }
        let used = self.hosts.get(&host).into_iter().flat_map(|host| host.processes.values());
        let mut awaited = Vec::from_iter(used.copied());
        awaited.retain(|id| {
            let Some(process) = self.processes.get(id).filter(|each| each.listing.is_some()) else {
                return false;
            };
            if list != List::Resources || !process.features.resources {
                return !process.is_checked();
            }
            self.refresh_resources(*id);
            true
        });
        if awaited.is_empty() || self.deferred.len() >= MAX_DEFERRED {
            return self.answer_list(host, reply, list, 0);
        }
        awaited.iter().for_each(|id| self.consider_survey(*id, true));
        self.deferred.push(Deferred { host, reply, list, awaited, deadline: self.now + PATIENCE });
        self.wake_by(self.now + PATIENCE);
    }

    pub(super) fn answer_deferred_after(&mut self, surveyed: ProcessId, is_unsettled: bool) {
        if !is_unsettled {
            self.deferred
                .iter_mut()
                .for_each(|deferred| deferred.awaited.retain(|id| *id != surveyed));
            self.answer_deferred();
        }
    }

    pub(super) fn answer_deferred(&mut self) {
        for deferred in std::mem::take(&mut self.deferred) {
            if deferred.deadline > self.now
                && deferred.awaited.iter().any(|id| self.has_process(*id))
            {
                self.wake_by(deferred.deadline);
                self.deferred.push(deferred);
            } else {
                self.answer_list(deferred.host, deferred.reply, deferred.list, 0);
            }
        }
    }

    fn answer_list(&mut self, host: HostId, reply: Reply, list: List, skip: usize) {
        match list.kind() {
            Some(Kind::Tool) if self.hosts[&host].sight.searches() => {
                send_page(reply, list, skip, self.search_tools(host).iter().map(String::as_str))
            }
            Some(kind) => {
                let table = self.table(host);
                let shelf = table.shelf(kind);
                let Joined { text, places } = shelf.joined(reply.era);
                let of_servers = shelf.items.chunk_by(|a, b| Arc::ptr_eq(&a.server, &b.server));
                let shown = of_servers
                    .flat_map(|items| items.iter().filter(self.lists_of(host, &items[0].server)));
                let (page, rest) = page(skip, shown.map(|it| &places[it.position]), |it| it.len());
                let runs = page.chunk_by(|one, next| one.end + 1 == next.start);
                let runs = runs.map(|run| &text[run[0].start..run[run.len() - 1].end]);
                let _lending = Lending::of(text);
                reply.list(list.field(), &Vec::from_iter(runs), rest);
            }
            None => {
                send_page(reply, list, skip, self.resources_of(host).iter().map(String::as_str))
            }
        }
    }

    pub(super) fn is_listed(&self, host: HostId, item: &Item) -> bool {
        self.lists_of(host, &item.server)(&item)
    }

    /// Which of the server's items the host is sent.
    fn lists_of(&self, host: HostId, server: &Server) -> impl Fn(&&Item) -> bool + use<'_> {
        let (sight, offer) = (&self.hosts[&host].sight, self.offer(host, &server.name));
        |item| {
            sight.shows(item) && !item.is_blocked() && offer.hides(&item.definition.key).is_none()
        }
    }

    pub(super) fn instructions(&self, id: HostId) -> Option<String> {
        let host = self.hosts.get(&id)?;
        // In search mode they come with the tools that are found.
        if host.sight.problem().is_some() || host.sight.searches() {
            return self.explain_closed(id);
        }
        let servers: Vec<_> = self.servers_of(id).collect();
        let parts = servers.iter().filter_map(|server| server.instructions(servers.len() == 1));
        greeting::merge_instructions(&Vec::from_iter(parts), host.limits().instruction_chars)
    }

    pub(super) fn announce_changes(&mut self) {
        for host in self.hosts.keys().copied().collect::<Vec<_>>() {
            self.announce_changes_to(host);
        }
    }

    /// Tells the host of each list that it would now see differently, and of no other.
    pub(super) fn announce_changes_to(&mut self, id: HostId) {
        let offers = self.servers_of(id).map(|server| self.offer(id, &server.name).fingerprints);
        let now = offers.fold([0u64; 3], |sum, each| {
            std::array::from_fn(|index| sum[index].wrapping_add(each[index]))
        });
        let Some(host) = self.hosts.get_mut(&id) else { return };
        let of_profiles = host.sight.fingerprint();
        let now = now.map(|sum| if sum == 0 { 0 } else { sum.wrapping_add(of_profiles) });
        let before = std::mem::replace(&mut host.fingerprints, now);
        for group in
            Group::ALL.into_iter().filter(|group| before[*group as usize] != now[*group as usize])
        {
            for listen in host.listens.iter().filter(|listen| listen.groups.contains(group)) {
                listen.notify(host, group.notification(), Object::default());
            }
        }
    }
}

fn send_page<'a>(reply: Reply, list: List, skip: usize, items: impl Iterator<Item = &'a str>) {
    let (page, rest) = page(skip, items, |item| item.len());
    reply.list(list.field(), &page, rest);
}

/// Its items, and its other members.
fn page<T>(
    skip: usize,
    items: impl Iterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> (Vec<T>, Object<'static>) {
    let mut items = items.skip(skip).peekable();
    let (mut page, mut bytes) = (Vec::new(), 0);
    while let Some(item) = items.next_if(|_| bytes < PAGE_BYTES) {
        bytes += size(&item);
        page.push(item);
    }
    let mut rest = Object::default();
    if items.peek().is_some() {
        rest.set("nextCursor", format!("\"from-{}\"", skip + page.len()));
    }
    (page, rest)
}
