//! Finds tools by what they do, for hosts that are not sent the whole list.

mod fields;
mod index;
mod query;
mod thesaurus;
mod words;

use serde_json::json;

pub(crate) use self::index::Index;
use crate::shelf::Item;

pub const SEARCH: &str = "search_tools";
pub const CALL: &str = "call_tool";
pub const DEFAULT_RESULTS: usize = 5;
pub const MAX_RESULTS: usize = 25;
pub const MAX_QUERY_BYTES: usize = 2000;

/// The JSON text of the two tools that stand in for `items`. None if there are no items.
pub fn tools<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<String> {
    let servers: Vec<&str> = items.map(|item| item.server.name.as_str()).collect();
    let counted =
        servers.chunk_by(|a, b| a == b).map(|same| format!("{} ({})", same[0], same.len()));
    let counted = counted.collect::<Vec<_>>().join(", ");
    let search = json!({
        "name": SEARCH,
        "description": format!("Find tools by what they do, and get their definitions, best first. Then run one with {CALL}. The servers, with their number of tools: {counted}."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "The action and its object in a few English words, with the server if you know it"},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_RESULTS, "default": DEFAULT_RESULTS},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    });
    let call = json!({
        "name": CALL,
        "description": format!("Run a tool that {SEARCH} has found."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "arguments": {"type": "object", "description": "As the tool's inputSchema describes them", "additionalProperties": true},
            },
            "required": ["name"],
        },
    });
    if servers.is_empty() { Vec::new() } else { vec![search.to_string(), call.to_string()] }
}
