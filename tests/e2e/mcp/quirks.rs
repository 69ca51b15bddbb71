//! Inputs that have broken other gateways.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use serde_json::json;

use super::rig::{ERAS, in_each_pairing, with_puppet};
use crate::faults::limits::capped_host;
use crate::support::{Era, Host, PATIENCE, World, eventually};

#[test]
fn ids_come_back_as_they_were_sent() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = world.host(Era::Legacy);
    for id in ["1", r#""1""#, "9007199254740993", "18446744073709551617", "-0", r#""\u00e9""#] {
        let params = r#"{"name":"p__echo"}"#;
        host.send(format!(
            r#"{{"id":{id},"jsonrpc":"2.0","method":"tools/call","params":{params}}}"#
        ));
        host.wait_for(|message| message["result"].is_object());
        assert!(host.transcript.last().unwrap().contains(&format!(r#""id":{id},"#)), "{id}");
    }
}

#[test]
fn payloads_keep_their_bytes() {
    in_each_pairing(&[], |world, era, _| {
        let mut host = world.host(era);
        let odd = r#""unknown":{"n": 18446744073709551617, "f":1.50,"s":"\u00e9"}"#;
        let result = format!(r#"{{"content":[],{odd}}}"#);
        host.result("tools/call", json!({"name": "p__verbatim", "arguments": {"result": result}}));
        assert_eq!(host.count_received(odd), 1);

        host.identity();
        let again =
            host.sent.last().unwrap().replace(r#""params":{"#, &format!(r#""params":{{{odd},"#));
        host.send(again);
        host.wait_for(|message| message["result"].is_object());
        let journal = host.journal();
        assert!(
            journal["heard"]
                .as_array()
                .unwrap()
                .iter()
                .any(|line| line.as_str().unwrap().contains(odd))
        );
    });
}

#[test]
fn a_broken_or_ambiguous_request_is_refused_and_the_next_one_works() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = world.host(Era::Legacy);
    let twice = r#"{"name":"p__echo","name":"p__crash"}"#;
    host.send(format!(r#"{{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{twice}}}"#));
    assert_eq!(host.response(&json!("a"))["error"]["code"], -32600);
    host.send(r#"{"jsonrpc":"2.0","id":"b","method":"#);
    assert_eq!(host.response(&json!("b"))["error"]["code"], -32700);
    assert_eq!(host.heard("tools/call").len(), 1, "only the journal");
}

#[test]
fn an_answer_that_cannot_be_read_fails_its_call_alone() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = world.host(Era::Legacy);
    let before = host.identity();
    for result in [r#"{"n":NaN}"#, "7", "null"] {
        assert!(host.refused("p__verbatim", json!({"result": result})).contains("not valid"));
    }
    assert_eq!(host.identity(), before);
}

#[test]
fn initialize_may_follow_discover() {
    let world = with_puppet(Era::Modern, "");
    let mut host = world.host(Era::Modern);
    (host.era, host.revision) = (Era::Legacy, "2025-06-18");
    let mut host = host.greet(json!({}));
    assert_eq!(host.greeting["protocolVersion"], "2025-06-18");
    assert_eq!(host.call("p__echo", json!({"say": "hi"})), "hi");
}

#[test]
fn a_server_that_does_not_survive_discover_works_as_legacy() {
    for quirk in ["exit-on-discover", "ignore-discover"] {
        let world = World::new();
        world.quirk("p", quirk, json!(true));
        world.puppet("p", "2024-11-05", &[]);
        assert!(world.host(Era::Modern).heard("server/discover").is_empty());
    }
}

#[test]
fn every_page_is_listed_and_a_stuck_cursor_ends_the_listing() {
    let world = World::new();
    let extra: Vec<String> = (0..30).map(|number| format!("t{number}")).collect();
    let servers = ["paged", "stuck-cursor", "empty-cursor", "empty-for-last"];
    for server in servers {
        world.quirk(server, server, json!(true));
        world.quirk(server, "names", json!(extra));
        world.puppet(server, Era::Modern.revision(), &[]);
    }
    let mut host = world.host(Era::Legacy);
    let names = host.tool_names();
    for server in servers {
        for tool in &extra {
            assert_eq!(
                names.iter().filter(|name| **name == format!("{server}__{tool}")).count(),
                1
            );
        }
        assert_eq!(host.call(&format!("{server}__t29"), json!({})), "t29");
    }
}

#[test]
fn a_change_announced_at_every_listing_makes_no_storm() {
    for era in ERAS {
        let world = World::new();
        world.quirk("p", "restless", json!(true));
        world.puppet("p", era.revision(), &[]);
        let mut host = world.host(Era::Legacy);
        let mut listings = || {
            let requests = host.heard("tools/list");
            requests.iter().filter(|request| request["params"].get("cursor").is_none()).count()
        };
        let before = listings();
        // Time for a storm to build. A slow machine only makes the test weaker.
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(listings() - before <= 6);
        assert_eq!(host.count_received("list_changed\",\"params"), 0);
    }
}

#[test]
fn noise_on_either_stream_is_logged_and_skipped() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.call("p__noise", json!({})), "still here");
    assert_eq!(host.count_received("Welcome"), 0);
    let log = world.ok(&["logs", "p"]);
    assert!(log.contains("Welcome to the puppet") && log.contains("not text"));
}

#[test]
fn large_messages_pass_unless_the_host_would_disconnect() {
    let world = with_puppet(Era::Modern, "");
    let large = json!({"say": "x".repeat(1_000_000), "times": 20});
    assert_eq!(capped_host(&world, Era::Legacy).call("p__echo", large.clone()).len(), 20_000_000);
    for era in ERAS {
        let mut host = Host::spawn(&mut world.command(&["connect"]), era);
        host.name = "claude-code";
        let mut host = host.greet(json!({}));
        assert!(host.refused("p__echo", large.clone()).contains("16 MB"));
        let held = host.hold();
        world.crash_daemon();
        host.response(&held);
        assert!(host.refused("p__echo", large.clone()).contains("16 MB"), "after a restart");
        assert_eq!(host.call("p__echo", json!({"say": "small"})), "small");
    }
}

#[test]
fn a_server_that_cannot_start_holds_up_no_other() {
    let world = World::new();
    for server in ["hangs", "keyless", "p"] {
        world.puppet(server, Era::Modern.revision(), &[]);
    }
    world.quirk("hangs", "hang", json!(true));
    world.quirk("keyless", "needs-key", json!(true));
    let mut host = world.host(Era::Legacy);
    let hanging = host.begin("tools/call", json!({"name": "hangs__echo"}));
    assert!(host.refused("keyless__echo", json!({})).contains("mcpctl logs keyless"));
    assert!(host.tool_names().contains(&"hangs__echo".into()));
    assert_eq!(host.call("p__echo", json!({"say": "hi"})), "hi");
    assert_eq!(host.count_received(&format!(r#""id":{hanging},"#)), 0);

    let (code, folder) = (world.path("code/puppet"), world.path("puppets/keyless"));
    let server = format!("{code}/server.py");
    let add = ["add", "again", "--yes", "--code", &code, "--write", &folder, "--"];
    let output = world.fails(&[&add[..], &["python3", &server, "2025-11-25", &folder]].concat());
    assert!(output.contains("PUPPET_KEY is not set"), "{output}");
}

#[test]
fn a_listen_that_the_server_ends_is_opened_again() {
    for by_result in [true, false] {
        let world = with_puppet(Era::Modern, "");
        let mut host = world.host(Era::Legacy);
        host.subscribe("note://a");
        host.call("p__end_listens", json!({"by_result": by_result}));
        eventually("the server has a subscriber", || host.touch("note://a"));
        host.message("notifications/resources/updated");
        host.call("p__describe", json!({"name": "echo", "description": "Disobeys."}));
        assert!(host.refused("p__echo", json!({})).contains("held"));
    }
}

#[test]
fn a_client_may_speak_plain_mcp_to_the_socket() {
    let world = with_puppet(Era::Legacy, "");
    let mut bridged = world.host(Era::Modern);
    bridged.call("p__echo", json!({"say": "plain"}));
    let mut socket = UnixStream::connect(world.socket()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(bridged.sent.last().unwrap().as_bytes()).unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(socket).unwrap().trim(), bridged.transcript.last().unwrap());
}
