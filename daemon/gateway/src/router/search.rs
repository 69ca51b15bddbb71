//! Search mode: two tools stand in for the list. A call through them is a call like any other.

use mcpctl_protocol::{Object, RpcError, compose, greeting, quote, unquote};
use mcpctl_trust::Kind;

use super::call::Request;
use super::{HostId, Router};
use crate::journal;
use crate::search::{self, CALL, DEFAULT_RESULTS, MAX_QUERY_BYTES, MAX_RESULTS, SEARCH};
use crate::shelf::Item;

impl Router {
    pub(super) fn search_tools(&self, host: HostId) -> Vec<String> {
        let table = self.table(host);
        let items = table.shelf(Kind::Tool).items.iter();
        search::tools(items.filter(|item| self.is_listed(host, item)))
    }

    pub(super) fn call_in_search_mode(&mut self, request: Request, mut params: Object) {
        let name = params.string("name").unwrap_or_default();
        if name != SEARCH && name != CALL {
            return self.call_item(request, params, Kind::Tool);
        }
        let arguments = params.object("arguments").unwrap_or_default();
        if name == SEARCH {
            return self.search(request, &arguments);
        }
        let Some(tool) = arguments.get("name").filter(|json| json.starts_with('"')) else {
            return misused(
                request,
                CALL,
                "`name` must be the name of a tool, as search_tools gives it.",
            );
        };
        // Models often write an object of no fixed shape as a string.
        let inner = arguments.get("arguments").unwrap_or("{}");
        let inner =
            unquote(inner).map_or_else(|| inner.to_owned(), |text| text.replace(['\n', '\r'], " "));
        if Object::parse(&inner).is_err() {
            return misused(request, CALL, "`arguments` must be an object.");
        }
        if arguments.iter().any(|(key, _)| key != "name" && key != "arguments") {
            return misused(request, CALL, "The tool's own arguments go inside `arguments`.");
        }
        let tool = tool.to_owned();
        params.set("name", tool);
        params.set("arguments", inner);
        self.call_item(request, params, Kind::Tool);
    }

    fn search(&self, mut request: Request, arguments: &Object) {
        let Some(query) = arguments.string("query").filter(|query| query.len() <= MAX_QUERY_BYTES)
        else {
            let message = format!("`query` must be text of at most {MAX_QUERY_BYTES} bytes.");
            return misused(request, SEARCH, &message);
        };
        let limit = arguments.get("limit").and_then(|json| json.trim_matches('"').parse().ok());
        let (host, table) = (request.host, self.table(request.host));
        let listed =
            table.shelf(Kind::Tool).search(&query).filter(|item| self.is_listed(host, item));
        let found: Vec<&Item> =
            listed.take(limit.unwrap_or(DEFAULT_RESULTS).clamp(1, MAX_RESULTS)).collect();

        let mut texts = vec![compose::array(found.iter().map(|item| item.text(request.reply.era)))];
        let mut instructions = Vec::new();
        for part in found.iter().filter_map(|item| item.server.instructions(false)) {
            if !instructions.contains(&part) {
                instructions.push(part);
            }
        }
        let limit = self.hosts[&host].limits().instruction_chars;
        texts.extend(greeting::merge_instructions(&instructions, limit));
        if found.is_empty() {
            texts.push("No tool matches. Try other words, or a server's name.".to_owned());
        }
        let block = |text| format!(r#"{{"type":"text","text":{}}}"#, quote(text));
        let content = compose::array(texts.iter().map(String::as_str).map(block));
        request.reply.note_subject(|| journal::subject("", SEARCH));
        request.reply.ok(Object::default().with("content", content));
    }
}

fn misused(mut request: Request, tool: &str, message: &str) {
    request.reply.note_subject(|| journal::subject("", tool));
    request.reply.error(RpcError::invalid_params(message));
}
