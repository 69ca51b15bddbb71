//! The search for tools. The first line is a query, and each further one a tool's definition.
#![no_main]

use std::collections::BTreeSet;

use mcpctl_gateway::search::MAX_QUERY_BYTES;
use serde_json::json;

#[path = "../../../daemon/gateway/src/search/fields.rs"]
mod fields;
#[path = "../../../daemon/gateway/src/search/index.rs"]
mod index;
#[path = "../../../daemon/gateway/src/search/query.rs"]
mod query;
#[path = "../../../daemon/gateway/src/search/thesaurus.rs"]
mod thesaurus;
#[path = "../../../daemon/gateway/src/search/words.rs"]
mod words;
use index::Index;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (query, tools) = text.split_once('\n').unwrap_or((text, ""));
    let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
    wishes(query);
    ranking(query, tools);
});

/// Each word that says something is wished for, once.
fn wishes(query: &str) {
    let wishes = query::wishes(query);
    let wished = BTreeSet::from_iter(wishes.iter().map(|wish| &wish.term));
    assert_eq!(wished.len(), wishes.len());
    assert!(words::terms(query).iter().all(|term| wished.contains(term)));
}

/// A tool that shares a term with the query is found, once, and twins keep their order.
fn ranking(query: &str, tools: &str) {
    let echo = json!({"description": query}).to_string();
    let mut tools = Vec::from_iter(["files", "mail"].into_iter().cycle().zip(tools.lines()));
    let twin = tools.len();
    tools.extend([("echo", &*echo); 2]);
    let index = Index::new(tools.iter().copied());
    let ranked = index.rank(query);
    let found = BTreeSet::from_iter(ranked.iter().copied());
    assert_eq!(found.len(), ranked.len());

    let asked = BTreeSet::from_iter(words::terms(query));
    for (position, (server, tool)) in tools.iter().enumerate() {
        let shares = fields::fields(server, tool).iter().flatten().any(|term| asked.contains(term));
        assert!(!shares || found.contains(&position), "{tool}");
    }
    let place = |tool| ranked.iter().position(|each| *each == tool);
    assert!(place(twin) <= place(twin + 1) && found.contains(&twin) == found.contains(&(twin + 1)));
    assert!(found.contains(&twin) || asked.iter().all(|term| words::ASKING.contains(&&**term)));
    assert_eq!(index.rank(&format!("\"{}\"?", query.replace(' ', ",\t"))), ranked);
}
