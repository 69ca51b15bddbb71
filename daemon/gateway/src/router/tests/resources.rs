//! Whose URI it is. Every server lists `note://a` and has the template `row://{id}`.

use std::sync::Arc;

use mcpctl_trust::Kind;

use super::peers::{Host, Process};
use super::rig::{Rig, approved, key};
use crate::launch::Listing;

fn read(host: &Host, uri: &str) {
    host.asks("resources/read", &format!("{{'uri':'{uri}'}}"));
}

/// The URI under which the host is shown a link in a result.
fn link(host: &Host, process: &Process, server: &str, uri: &str) -> String {
    host.calls(&format!("{server}__plain"));
    let blocks =
        format!("[{{'type':'resource_link','uri':'{uri}'}},{{'type':'text','uri':'{uri}'}}]");
    process.answers(&process.gets_call(), &format!("{{'content':{blocks}}}"));
    let reply = host.gets(&format!("{{'result':{{'content':[{{}},{{'uri':'{uri}'}}]}}}}"));
    reply["result"]["content"][0]["uri"].as_str().unwrap().into()
}

#[test]
fn a_uri_leads_to_the_oldest_server_in_sight_or_the_one_that_it_names() {
    for (allowed, uri, server) in [
        ("'*'", "note://a", "a"),
        ("'*'", "row://1", "a"),
        ("'*'", "mcpctl+c+note://a", "c"),
        ("'*'", "mcpctl+c+other://1", "c"),
        ("'*'", "other://1", ""),
        ("'a__*n','b','c'", "note://a", "b"),
        ("'a__*n','b','c'", "mcpctl+a+note://a", ""),
        ("'a__*n','b'", "other://1", "b"),
    ] {
        let rig = Rig::new();
        rig.profile(&format!("{{'allow':[{allowed}]}}"));
        let host = rig.legacy();
        read(&host, uri);
        assert_eq!(rig.ordered(), server, "{uri}");
        if server.is_empty() {
            host.gets_error("not found");
            continue;
        }
        let (process, real) = (rig.start(), uri.rsplit('+').next().unwrap());
        let request = process.gets(&format!("{{'params':{{'uri':'{real}'}}}}"));
        process.answers(&request, &format!("{{'contents':[{{'uri':'{real}'}}]}}"));
        host.gets(&format!("{{'result':{{'contents':[{{'uri':'{uri}'}}]}}}}"));
    }
}

#[test]
fn a_read_through_a_blocked_template_is_refused() {
    let rig = Rig::new();
    let host = rig.legacy();
    rig.block("a", key(Kind::Template, "row://{id}"));
    read(&host, "row://1");
    host.gets_error("blocked");
    read(&host, "note://a");
    assert_eq!(rig.ordered(), "a");
}

#[test]
fn a_link_never_displaces_an_earlier_claim_and_holds_for_its_host_alone() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    let [a, b] = ["a", "b"].map(|server| rig.idle(&host, server));
    for (process, server, uri, shown) in [
        (&b, "b", "link://1", "link://1"),
        (&b, "b", "link://1", "link://1"),
        (&a, "a", "link://1", "mcpctl+a+link://1"),
        (&a, "a", "note://a", "note://a"),
        (&b, "b", "note://a", "mcpctl+b+note://a"),
        (&b, "b", "row://1", "mcpctl+b+row://1"),
        (&b, "b", "mcpctl+a+x:", "mcpctl+b+mcpctl+a+x:"),
        (&b, "b", "mcpctl+b+x:", "mcpctl+b+mcpctl+b+x:"),
        (&b, "b", "mcpctl+later+x:", "mcpctl+b+mcpctl+later+x:"),
    ] {
        assert_eq!(link(&host, process, server, uri), shown);
    }
    for (length, is_claimed) in [(8192, true), (8193, false)] {
        assert_eq!(link(&host, &b, "b", &"x".repeat(length)).len() == length, is_claimed);
    }
    host.asks("prompts/get", "{'name':'a__plain'}");
    a.answers(
        &a.gets("{}"),
        "{'messages':[{'content':{'type':'resource_link','uri':'link://1'}}]}",
    );
    host.gets("{'result':{'messages':[{'content':{'uri':'mcpctl+a+link://1'}}]}}");
    read(&host, "link://1");
    b.gets("{'params':{'uri':'link://1'}}");
    read(&other, "link://1");
    other.gets_error("not found");
}

#[test]
fn a_later_listing_never_displaces_an_earlier_claim() {
    let rig = Rig::new();
    rig.profile("{'allow':['b']}");
    let host = rig.legacy();
    assert_eq!(host.lists("resources"), "note://a");
    rig.profile("{'allow':['a','b']}");
    assert_eq!(host.lists("resources"), "mcpctl+a+note://a note://a");
    let [a, b] = ["a", "b"].map(|server| rig.idle(&host, server));
    read(&host, "note://a");
    b.gets("{'params':{'uri':'note://a'}}");

    link(&host, &b, "b", "link://1");
    host.asks("resources/list", "{}");
    let mut listing = approved();
    listing.resources = vec![r#"{"uri":"link://1"}"#.into()];
    a.lists(listing);
    b.lists(approved());
    host.gets("{'result':{'resources':[{'uri':'mcpctl+a+link://1'},{'uri':'note://a'}]}}");
}

#[test]
fn a_claim_ends_when_its_server_is_out_of_sight() {
    let rig = Rig::new();
    let host = rig.legacy();
    for (allowed, uris) in [("'a','b'", "note://a mcpctl+b+note://a"), ("'b'", "note://a")] {
        rig.profile(&format!("{{'allow':[{allowed}]}}"));
        assert_eq!(host.lists("resources"), uris);
    }
}

#[test]
fn the_links_of_a_server_without_resources_stay_as_they_are() {
    for (has_resources, shown) in [(true, "mcpctl+b+note://a"), (false, "note://a")] {
        let rig = Rig::new();
        rig.change("b", |server| {
            Arc::make_mut(&mut server.approved).features.resources = has_resources
        });
        let host = rig.legacy();
        let process = rig.idle(&host, "b");
        assert_eq!(link(&host, &process, "b", "note://a"), shown);
        host.asks("prompts/get", "{'name':'b__plain'}");
        let with = |uri| {
            format!("{{'messages':[{{'content':{{'type':'resource_link','uri':'{uri}'}}}}]}}")
        };
        process.answers(&process.gets("{}"), &with("note://a"));
        host.gets(&format!("{{'result':{}}}", with(shown)));
    }
}

#[test]
fn a_completion_of_a_blocked_template_is_refused_under_every_spelling() {
    let rig = Rig::new();
    let host = rig.legacy();
    let complete = |uri| {
        let reference = format!("{{'type':'ref/resource','uri':'{uri}'}}");
        host.asks("completion/complete", &format!("{{'ref':{reference}}}"));
    };
    rig.block("a", key(Kind::Template, "row://{id}"));
    for uri in ["row://{id}", "mcpctl+a+row://{id}"] {
        complete(uri);
        host.gets_error("blocked");
    }
    complete("mcpctl+b+row://{id}");
    assert_eq!(rig.ordered(), "b");
}

#[test]
fn a_server_may_list_its_own_link_and_alone_with_resources_gets_any_uri() {
    let rig = Rig::new();
    rig.profile("{'allow':['a','b']}");
    rig.change("a", |server| {
        let approved = Arc::make_mut(&mut server.approved);
        (approved.features.resources, approved.resources) = (false, Vec::new());
    });
    let host = rig.legacy();
    let process = rig.idle(&host, "b");
    link(&host, &process, "b", "link://1");
    let listing = Listing { resources: vec![r#"{"uri":"link://1"}"#.into()], ..approved() };
    host.asks("resources/list", "{}");
    process.lists(listing);
    host.gets("{'result':{'resources':[{'uri':'link://1'}]}}");
    read(&host, "other://1");
    process.gets("{'params':{'uri':'other://1'}}");
}
