//! Completions, which go to the server of the prompt or template that they are for.

use mcpctl_protocol::{Object, RpcError, quote};
use mcpctl_trust::Kind;

use super::Router;
use super::call::{Request, Target};

impl Router {
    pub(super) fn complete(&mut self, request: Request, mut params: Object) {
        let reference = params.object("ref").unwrap_or_default();
        // The server goes by the type, whatever other members there are.
        let (kind, field) = if reference.string("type").as_deref() == Some("ref/resource") {
            (Kind::Template, "uri")
        } else {
            (Kind::Prompt, "name")
        };
        let name = reference.string(field).unwrap_or_default();
        let table = self.table(request.host);
        let sight = &self.hosts[&request.host].sight;
        let found = match table.shelf(kind).get(&name).filter(|item| sight.shows(item)) {
            Some(item) => Some((item.server.clone(), item.real_name.to_string(), Target::of(item))),
            None if kind == Kind::Prompt => None,
            None => self.route(request.host, &name).map(|route| {
                let target = Target { item: route.template, ..Target::default() };
                (route.server, quote(&route.uri), target)
            }),
        };
        let Some((server, real_name, target)) = found else {
            return request.reply.error(RpcError::invalid_params(format!("Unknown {kind}")));
        };
        drop(reference);
        params.edit("ref", |reference| reference.set(field, real_name));
        self.forward(request, &server, target, params);
    }
}
