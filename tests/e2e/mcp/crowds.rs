//! Many hosts at once: none gets another's messages, and none holds up another.

use std::fs;

use serde_json::json;

use super::rig::{ERAS, count_processes, with_puppet};
use crate::faults::limits::capped_host;
use crate::support::{Era, Host, World, descendants, eventually};

#[test]
fn fifty_hosts_with_the_same_ids_and_tokens_get_only_their_own_messages() {
    for server in ERAS {
        let world = World::new();
        world.puppet("p", server.revision(), &["--share", "all"]);
        let mut hosts: Vec<Host> = (0..50).map(|number| world.host(ERAS[number % 2])).collect();
        let word = |number: usize| format!("host-{number}.");
        for (number, host) in hosts.iter_mut().enumerate() {
            let arguments = json!({"say": word(number)});
            let call =
                json!({"name": "p__hold", "arguments": arguments, "_meta": {"progressToken": 1}});
            assert_eq!(host.begin("tools/call", call), 2);
        }
        for (number, host) in hosts.iter_mut().enumerate() {
            let report = host.message("notifications/progress")["params"].take();
            assert_eq!(report, json!({"progressToken": 1, "progress": 1, "message": word(number)}));
            if number % 5 == 0 {
                host.cancel(&json!(2));
                host.identity();
            }
        }
        hosts[0].call("p__release", json!({}));
        for (number, host) in hosts.iter_mut().enumerate() {
            let has_cancelled = number % 5 == 0;
            if !has_cancelled {
                assert_eq!(host.response(&json!(2))["result"]["content"][0]["text"], word(number));
            }
            host.identity();
            assert_eq!(host.count_received("host-"), if has_cancelled { 1 } else { 2 });
        }
        assert_eq!(world.count_events("start"), 1);
        assert_eq!(hosts[0].heard("initialize").len(), usize::from(server == Era::Legacy));
        assert_eq!(hosts[0].heard("notifications/cancelled").len(), 10);
    }
}

#[test]
fn long_messages_that_wait_for_slow_hosts_stay_whole_and_apart() {
    let world = with_puppet(Era::Modern, "");
    let mut hosts = ERAS.map(|era| world.host(era));
    let mut calls = Vec::new();
    for round in 0..6 {
        let say = format!("é{round}\"\n").repeat(50_000);
        let call = json!({"name": "p__echo", "arguments": {"say": say, "times": 1 + round}});
        calls.push((hosts[round % 2].begin("tools/call", call), say.repeat(1 + round)));
    }
    for (round, (id, text)) in calls.iter().enumerate().rev() {
        assert!(hosts[round % 2].response(id)["result"]["content"][0]["text"] == *text, "{round}");
    }
}

#[test]
fn a_host_that_stops_reading_is_cut_off_and_stalls_nobody() {
    let world = with_puppet(Era::Modern, "");
    let (mut deaf, mut other) = (world.host(Era::Legacy), capped_host(&world, Era::Modern));
    let process = other.identity();
    let call = json!({"name": "p__echo", "arguments": {"say": "x", "times": 1 << 20}});
    let calls: Vec<_> = (0..80).map(|_| deaf.begin("tools/call", call.clone())).collect();
    eventually("the host is disconnected", || {
        assert_eq!(other.identity(), process);
        world.json(&["status"])["daemon"]["hosts"] == 1
    });
    let failed = calls.iter().filter(|id| deaf.response(id)["error"].is_object()).count();
    assert!(failed > 0);
    assert_eq!(deaf.identity(), process);
}

#[test]
fn a_server_that_floods_costs_its_host_no_connection() {
    for questions in [false, true] {
        let world = with_puppet(Era::Legacy, "");
        world.puppet("calm", Era::Modern.revision(), &[]);
        let mut host = world.host_with(Era::Legacy, json!({"elicitation": {}}));
        let mut other = capped_host(&world, Era::Modern);
        let arguments = json!({"megabytes": 80, "questions": questions});
        let call =
            json!({"name": "p__flood", "arguments": arguments, "_meta": {"progressToken": 1}});
        let flood = host.begin("tools/call", call);
        eventually("the flood is over", || {
            assert_eq!(other.call("calm__echo", json!({"say": "hi"})), "hi");
            world.count_events("flooded") == 1
        });
        assert_eq!(host.response(&flood)["result"]["content"][0]["text"], "flooded");
    }
}

#[test]
fn hosts_that_come_and_go_leave_nothing_behind() {
    let world = with_puppet(Era::Legacy, "");
    let marker = world.path("helper");
    let _keeps_the_daemon = world.host(Era::Legacy);
    let daemon = world.daemon_pid().unwrap();
    let descriptors = || fs::read_dir(format!("/proc/{daemon}/fd")).unwrap().count();
    // The launcher stays, and so does the daemon's socket to it.
    let has_children = || descendants(daemon).len() > 1;
    let before = descriptors();
    for round in 0..8 {
        let mut host = world.host(ERAS[round % 2]);
        host.call("p__fork", json!({"marker": marker}));
        host.subscribe("note://a");
        host.hold();
        assert!(count_processes(&marker) > 0 && descriptors() > before && has_children());
    }
    eventually("the helpers have ended", || count_processes(&marker) == 0);
    eventually("no zombie is left", || !has_children());
    eventually("the descriptors are closed", || descriptors() <= before + 1);
    assert!(world.server_processes().is_empty());
    assert_eq!(world.json(&["status"])["daemon"]["hosts"], 1);
}
