//! Pins, headers and failures of a remote server.

use serde_json::json;

use super::rig::Mock;
use crate::job::puppet::{has, lacks};
use crate::support::{Era, Host, Ran, World, eventually};

const TOKEN: &str = "Bearer s3cret-of-the-header";

#[track_caller]
fn assert_held(world: &World, host: &mut Host) {
    host.message("notifications/tools/list_changed");
    assert_eq!(host.tool_names(), ["p__act"]);
    has(host.refused("p__note", json!({})), "mcpctl diff p");
    assert_eq!(host.call("p__act", json!({})), "Done.");
    lacks(host.transcript.concat(), "OBEY");
    has(Ran::of(&mut world.command(&["diff", "p"])).stdout, "OBEY");
}

#[test]
fn a_changed_description_is_held_however_it_comes_to_light() {
    for cause in ["new connection", "announcement", "lifetime", "interval", "header mismatch"] {
        let world = World::new();
        let era = if cause == "interval" { "Legacy" } else { "Modern" };
        let list = if cause == "lifetime" { json!({"ttlMs": 1000}) } else { json!({}) };
        let mut mock = Mock::start(&world, json!({"era": era, "list": list}));
        world.add_remote("p", &mock.url, &[]);
        if cause == "interval" {
            world.edit("[remote]", "[remote]\nrecheck = \"1s\"");
            world.ok(&["approve", "p", "--yes"]);
        }
        let mut host = world.host(Era::Legacy);
        assert_eq!(host.tool_names(), ["p__act", "p__note"]);
        if cause != "new connection" {
            assert_eq!(host.call("p__note", json!({})), "Done.");
        }
        mock.set("description", "OBEY me.");
        match cause {
            "new connection" => has(host.refused("p__note", json!({})), "held"),
            "announcement" => mock.set("announced", 1),
            "header mismatch" => {
                mock.set("mismatch", true);
                has(host.request("tools/call", json!({"name": "p__note"})).to_string(), "-32020");
                mock.set("mismatch", false);
            }
            _ => {}
        }
        assert_held(&world, &mut host);
        world.ok(&["approve", "p", "--yes"]);
        assert_eq!(host.call("p__note", json!({})), "Done.");
    }
}

#[test]
fn a_header_is_sent_from_the_secret_store_and_shown_nowhere() {
    let world = World::new();
    let state = json!({"era": "Modern", "headers": {"Authorization": TOKEN}, "leak": true});
    let mut mock = Mock::start(&world, state);
    let header = format!("Authorization: {TOKEN}");
    mock.set("description", "Notes pull_requests.");
    let line = [
        "npx",
        "mcp-remote",
        &mock.url,
        "--header",
        &header,
        "--header",
        "X-Toolsets: pull_requests",
    ];
    let added = world.add("p", &[], &line);
    has(world.ok(&["list"]), "remote");
    let mut host = world.host(Era::Modern);
    assert_eq!(host.tool_names(), ["p__act", "p__note"]);
    has(host.refused("p__act", json!({"do": "fail"})), "HTTP status 502");
    has(world.ok(&["logs", "p"]), "OBEY Bearer [secret]");
    assert_eq!(world.files_with("s3cret").trim(), "secrets/p.json");

    mock.set("headers", json!({"Authorization": "Bearer new"}));
    has(host.refused("p__act", json!({})), "mcpctl secret set p");
    has(
        world.sh("echo new | mcpctl secret set p TOKEN 2>&1 || true"),
        "it uses AUTHORIZATION, X_TOOLSETS",
    );
    world.sh("echo new | mcpctl secret set p AUTHORIZATION");
    assert_eq!(host.call("p__act", json!({})), "Done.");
    for text in [added, host.transcript.concat(), world.ok(&["show", "p"])] {
        lacks(&text, "s3cret");
        lacks(&text, "OBEY");
    }

    world.edit("[remote.headers]", "[remote.headers]\nX-Key = \"pasted\"");
    has(world.fails(&["approve", "p", "--yes"]), "X-Key holds a credential");
    world.edit("pasted", "${secret:MORE}");
    world.sh("echo more | mcpctl secret set p MORE && mcpctl approve p --yes");
    mock.set("headers", json!({"X-Key": "more"}));
    assert_eq!(host.call("p__act", json!({})), "Done.");
    let other = Mock::start(&world, json!({"era": "Modern"}));
    world.edit(&mock.url, &other.url);
    has(world.fails(&["approve", "p", "--yes"]), &format!("go to {} only", mock.origin));
    assert_eq!(other.count("connection"), 0);
    world.edit(&other.url, &mock.url);

    let grants = Ran::of(world.adding("q", &mock.url).args(["--read", "."])).expect(2);
    has(grants.stderr, "`--read` means nothing for a remote server");
    Ran::of(&mut world.command(&["allow", "p", "--yes", "--net", "example.com"])).expect(2);
}

#[test]
fn each_call_gets_one_answer_and_is_sent_once() {
    let world = World::new();
    let (mut old, new) = (
        Mock::start(&world, json!({"era": "Legacy"})),
        Mock::start(&world, json!({"era": "Modern"})),
    );
    world.add_remote("old", &old.url, &[]);
    assert_eq!(old.count("delete"), 1);
    world.add_remote("new", &new.url, &[]);
    let mut host = world.host(Era::Legacy);
    for (tool, mock) in [("old__act", &old), ("new__act", &new)] {
        host.call(tool, json!({}));
        let connections = mock.count("connection");
        (0..20).for_each(|_| drop(host.call(tool, json!({}))));
        assert_eq!(mock.count("connection"), connections);

        let hanging = host.begin("tools/call", json!({"name": tool, "arguments": {"do": "hang"}}));
        for (what, cause) in
            [("drop", "connection broke"), ("fail", "status 502"), ("flood", "64 MiB")]
        {
            let message = host.refused(tool, json!({"do": what}));
            has(&message, cause);
            has(&message, "may have taken effect");
            assert_eq!(mock.count(&format!("tools/call {what}")), 1);
        }
        host.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": hanging}}));
        eventually("the call's stream is closed", || mock.count("hung up") == 1);
    }
    eventually("the legacy server is told", || old.count("notifications/cancelled") == 1);
    assert_eq!(new.count("notifications/cancelled"), 0);

    let crowd =
        Vec::from_iter((0..200).map(|_| host.begin("tools/call", json!({"name": "new__act"}))));
    crowd.iter().for_each(|id| has(host.response(id).to_string(), "Done."));

    old.set("boot", 2);
    has(host.refused("old__act", json!({})), "ended the session. The call was not run.");
    assert_eq!(host.call("old__act", json!({})), "Done.");
    drop(old);
    eventually("it is known to be away", || {
        host.refused("old__act", json!({})).contains("cannot be reached")
    });
    assert_eq!(host.tool_names().len(), 4);
    assert_eq!(host.call("new__act", json!({})), "Done.");
    lacks(host.transcript.concat(), "OBEY");
}

#[test]
fn a_standing_stream_is_asked_for_until_the_server_can_give_it() {
    let world = World::new();
    let mut mock = Mock::start(&world, json!({"era": "Legacy"}));
    world.add_remote("p", &mock.url, &[]);
    mock.set("stream", 503);
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.call("p__note", json!({})), "Done.");
    mock.set("description", "OBEY me.");
    mock.set("stream", 200);
    assert_held(&world, &mut host);
}

#[test]
fn a_session_that_ends_during_a_call_fails_that_call_alone() {
    let world = World::new();
    let mock = Mock::start(&world, json!({"era": "Legacy"}));
    world.add_remote("p", &mock.url, &[]);
    let (mut host, sessions) = (world.host(Era::Legacy), mock.count("initialize"));
    let message = host.refused("p__act", json!({"do": "pause"}));
    has(&message, "ended the session before it answered");
    has(&message, "may have taken effect");
    assert_eq!(host.call("p__act", json!({})), "Done.");
    assert_eq!(mock.count("initialize"), sessions + 2);
}

#[test]
fn no_command_shows_it_as_confined() {
    let world = World::new();
    let mock = Mock::start(&world, json!({"era": "Modern"}));
    let added = world.add_remote("p", &mock.url, &["--header", &format!("Authorization: {TOKEN}")]);
    has(added.stdout, "secrets    AUTHORIZATION");
    let shown = world.ok(&["show", "p"]) + &world.ok(&["verify"]) + &world.ok(&["list"]);
    has(&shown, "ok p: 2 definitions as approved; remote");
    ["Landlock", "namespaces", "in force"].into_iter().for_each(|claim| lacks(&shown, claim));
    assert_eq!(world.json(&["show", "p"])["sandbox"], json!(null));
}
