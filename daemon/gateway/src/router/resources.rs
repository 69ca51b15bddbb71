//! Which server a URI belongs to, as each host knows it.

use std::collections::HashMap;
use std::sync::Arc;

use mcpctl_protocol::{Object, RpcError, quote, translate, uri};
use mcpctl_trust::{Digest, Key, Kind, ServerName};

use super::call::{Call, Request, Target};
use super::subscriptions::Watch;
use super::{HostId, Router};
use crate::catalog::Server;

const MAX_CLAIMS: usize = 50_000;
pub const MAX_URI_BYTES: usize = 8 << 10;

/// Who first showed a host each URI. By its digest, since a server chooses its length.
#[derive(Default)]
pub struct Claims {
    listed: HashMap<Digest, ServerName>,
    linked: HashMap<Digest, ServerName>,
}

pub struct Route {
    pub server: Arc<Server>,
    /// As the server knows it.
    pub uri: String,
    pub template: Option<Key>,
}

impl Route {
    pub fn watch(&self, public_uri: &str) -> Watch {
        Watch {
            server: self.server.name.clone(),
            uri: self.uri.clone(),
            is_renamed: self.uri != public_uri,
        }
    }
}

/// False if the table is full, and then the caller names the server in the URI instead.
fn claim(
    claims: &mut HashMap<Digest, ServerName>,
    uri: &str,
    digest: Digest,
    server: &ServerName,
) -> bool {
    let has_room =
        claims.len() < MAX_CLAIMS && uri.len() <= MAX_URI_BYTES && uri::original(uri).is_none();
    match claims.get(&digest) {
        Some(first) => first == server,
        None => has_room && claims.insert(digest, server.clone()).is_none(),
    }
}

impl Router {
    pub(super) fn call_resource(&mut self, mut request: Request, mut params: Object) {
        let Some(public) = params.string("uri") else {
            return request.reply.error(RpcError::invalid_params("`uri` is missing"));
        };
        let Some(route) = self.route(request.host, &public) else {
            request.reply.note_refusal("unknown");
            return request
                .reply
                .error(translate::resource_not_found(&public, request.caller.era()));
        };
        let watch = route.watch(&public);
        if watch.is_renamed {
            params.set("uri", quote(&route.uri));
        }
        let target =
            Target { item: route.template, resource: Some(watch.into()), ..Target::default() };
        self.forward(request, &route.server, target, params);
    }

    pub(super) fn route(&self, host: HostId, public: &str) -> Option<Route> {
        let mut with_resources =
            self.sources_of(host).filter(|server| server.approved.features.resources);
        let only = with_resources.next().filter(|_| with_resources.next().is_none());
        self.claimed(host, public)
            .or_else(|| Some(Route { server: only?.clone(), uri: public.into(), template: None }))
    }

    /// By list, then by template, then by link.
    fn claimed(&self, host: HostId, public: &str) -> Option<Route> {
        let claims = &self.hosts.get(&host)?.claims;
        let source = |name: &str| self.sources_of(host).find(|server| server.name.as_str() == name);
        let (named, real) = match uri::original(public) {
            Some((server, real)) => (Some(source(server)?), real),
            None => (None, public),
        };
        let route = |server: &Arc<Server>, template| Route {
            server: server.clone(),
            uri: real.into(),
            template,
        };
        let digest = Digest::of(public);
        let claimant = |claims: &HashMap<Digest, ServerName>| source(claims.get(&digest)?.as_str());
        let candidates = || {
            self.sources_of(host)
                .filter(|server| named.is_none_or(|named| Arc::ptr_eq(named, server)))
        };
        let lists_it = |server: &&Arc<Server>| {
            self.offer(host, &server.name).resources.iter().any(|resource| resource.uri == real)
        };
        if let Some(server) = claimant(&claims.listed).or_else(|| candidates().find(lists_it)) {
            return Some(route(server, None));
        }
        let by_template = candidates().find_map(|server| {
            let pin = server.pins_of(Kind::Template).find(|pin| uri::fits(&pin.key.name, real))?;
            Some(route(server, Some(pin.key.clone())))
        });
        by_template.or_else(|| Some(route(named.or_else(|| claimant(&claims.linked))?, None)))
    }

    /// The JSON text of each resource that the host may list.
    pub(super) fn resources_of(&mut self, host: HostId) -> Vec<String> {
        let offers: Vec<_> = self
            .sources_of(host)
            .map(|server| (server.name.clone(), self.offer(host, &server.name).clone()))
            .collect();
        let Some(claims) = self.hosts.get_mut(&host).map(|host| &mut host.claims) else {
            return Vec::new();
        };
        claims.listed.retain(|_, server| offers.iter().any(|(offered, _)| offered == server));
        let mut texts = Vec::new();
        for (server, offer) in &offers {
            for resource in &offer.resources {
                let digest = Digest::of(&resource.uri);
                let is_anothers_link =
                    claims.linked.get(&digest).is_some_and(|first| first != server);
                texts.push(
                    if !is_anothers_link && claim(&mut claims.listed, &resource.uri, digest, server)
                    {
                        resource.text.clone()
                    } else {
                        let renamed = quote(&uri::renamed(server.as_str(), &resource.uri));
                        Object::parse(&resource.text)
                            .unwrap_or_default()
                            .with("uri", renamed)
                            .to_string()
                    },
                );
            }
        }
        texts
    }

    /// Makes the URIs in a result lead back to the server that gave them.
    pub(super) fn fit_uris(&mut self, call: &Call, server: &Server, result: &mut Object) {
        if call.target.resource.as_ref().is_some_and(|resource| resource.is_renamed) {
            result.edit_each("contents", |item| rename(item, &server.name));
        }
        self.fit_links(call.host, server, result);
        if call.method == "tasks/get" {
            self.fit_links_of_task(call.host, server, result);
        }
    }

    /// A modern task that has finished holds its call's result.
    pub(super) fn fit_links_of_task(&mut self, host: HostId, server: &Server, task: &mut Object) {
        if task.mentions("result", "resource_link") && task.object("result").is_some() {
            task.edit("result", |result| self.fit_links(host, server, result));
        }
    }

    fn fit_links(&mut self, host: HostId, server: &Server, result: &mut Object) {
        let name = &server.name;
        let mut note_link = |block: &mut Object| {
            let Some(link) = block
                .string("uri")
                .filter(|_| block.string("type").as_deref() == Some("resource_link"))
            else {
                return;
            };
            let is_ours = match self.claimed(host, &link) {
                Some(route) => route.server.name == *name && route.uri == link,
                None => self.hosts.get_mut(&host).is_some_and(|host| {
                    claim(&mut host.claims.linked, &link, Digest::of(&*link), name)
                }),
            };
            if !is_ours {
                rename(block, name);
            }
        };
        if server.approved.features.resources && result.mentions("content", "resource_link") {
            result.edit_each("content", &mut note_link);
        }
        if server.approved.features.resources && result.mentions("messages", "resource_link") {
            result.edit_each("messages", |message| message.edit("content", &mut note_link));
        }
    }
}

fn rename(item: &mut Object, server: &ServerName) {
    if let Some(renamed) = item.string("uri").map(|real| uri::renamed(server.as_str(), &real)) {
        item.set("uri", quote(&renamed));
    }
}
