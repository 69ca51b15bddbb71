//! When processes start, are shared, are replaced and stop.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::rig::{ERAS, count_processes, in_each_pairing, with_puppet};
use crate::support::{Era, World, descendants, eventually};

#[test]
fn sharing_follows_the_era_unless_the_policy_says_otherwise() {
    let cases = [
        (Era::Legacy, &[][..], false),
        (Era::Legacy, &["--share", "all"], true),
        (Era::Modern, &[], true),
        (Era::Modern, &["--share", "host"], false),
    ];
    for (era, flags, is_shared) in cases {
        let world = World::new();
        world.puppet("p", era.revision(), flags);
        let (mut first, mut second) = (world.host(Era::Legacy), world.host(Era::Modern));
        first.tool_names();
        assert!(world.server_processes().is_empty(), "listing starts nothing");
        assert_eq!(first.identity() == second.identity(), is_shared, "{era:?} {flags:?}");
    }
}

#[test]
fn a_shared_process_stops_after_its_last_host() {
    let world = with_puppet(Era::Modern, "");
    let (mut first, mut second) = (world.host(Era::Legacy), world.host(Era::Modern));
    let process = second.identity();
    first.identity();
    drop(first);
    eventually("the host has left", || world.server_processes()[0]["hosts"] == 1);
    assert_eq!(second.identity(), process);
    drop(second);
    eventually("it stops politely", || world.count_events("input closed") == 1);
    assert!(world.server_processes().is_empty());
}

#[test]
fn an_idle_process_stops_and_starts_again_at_the_next_call() {
    let world = with_puppet(Era::Legacy, r#"idle_stop = "200ms""#);
    let mut host = world.host(Era::Legacy);
    let held = host.hold();
    std::thread::sleep(Duration::from_millis(600));
    host.call("p__release", json!({}));
    assert!(host.response(&held)["result"].is_object(), "a call in flight is not idleness");
    eventually("it stops", || world.server_processes().is_empty());
    host.identity();
    assert_eq!(world.count_events("start"), 2);
}

#[test]
fn a_killed_launcher_takes_no_server_with_it_and_is_replaced() {
    let world = with_puppet(Era::Legacy, "");
    let mut first = world.host(Era::Legacy);
    let (process, daemon) = (first.identity(), world.daemon_pid().unwrap());
    kill(Pid::from_raw(descendants(daemon)[0]), Signal::SIGKILL).unwrap();
    eventually("it has died", || descendants(daemon).len() == 1);
    assert_ne!(world.host(Era::Legacy).identity(), process);
    assert_eq!(first.identity(), process);
    drop(first);
    eventually("both have stopped", || count_processes(&world.path("puppets/p")) == 0);
}

#[test]
fn an_eager_server_starts_without_a_call() {
    for era in ERAS {
        let world = with_puppet(era, r#"start = "eager""#);
        let _host = world.host(Era::Legacy);
        eventually("it runs", || world.server_processes().iter().any(|each| each["ready"] == true));
    }
}

#[test]
fn a_server_that_misses_its_start_deadline_is_ended() {
    let world = with_puppet(Era::Modern, r#"start_timeout = "3s""#);
    world.quirk("p", "hang", json!(true));
    assert!(world.host(Era::Legacy).refused("p__echo", json!({})).contains("could not start"));
    eventually("it is gone", || count_processes(&world.path("puppets/p")) == 0);
}

#[test]
fn a_crash_is_reported_and_the_call_is_not_sent_again() {
    in_each_pairing(&[], |world, era, _| {
        let mut host = world.host(era);
        let held = host.hold();
        assert!(host.refused("p__crash", json!({})).contains("not sent again"));
        assert!(host.response(&held)["error"].is_object());
        host.identity();
        assert_eq!(["start", "crash", "hold"].map(|event| world.count_events(event)), [2, 1, 1]);
    });
}

#[test]
fn crashes_in_a_row_are_backed_off_until_a_restart() {
    let world = with_puppet(Era::Modern, "");
    let mut host = world.host(Era::Legacy);
    let mut refusals = (0..8).map(|_| host.refused("p__crash", json!({})));
    let crashes = refusals.position(|refusal| refusal.contains("not started again")).unwrap();
    assert_eq!(world.count_events("start"), crashes);
    world.ok(&["restart", "p"]);
    host.identity();
}

#[test]
fn a_wedged_server_is_replaced_and_a_slow_call_is_not_taken_for_one() {
    let check = |era| {
        let world = with_puppet(era, r#"hang_timeout = "5s""#);
        let mut host = world.host(Era::Legacy);
        let (process, held) = (host.identity(), host.hold());
        std::thread::sleep(Duration::from_secs(6));
        host.call("p__release", json!({}));
        assert!(host.response(&held)["result"].is_object());
        assert_eq!(host.identity(), process);

        assert!(host.refused("p__wedge", json!({})).contains("stopped answering"));
        assert_ne!(host.identity(), process);
    };
    std::thread::scope(|scope| {
        for era in ERAS {
            scope.spawn(move || check(era));
        }
    });
}

#[test]
fn a_wedged_server_is_replaced_although_its_call_was_cancelled() {
    let world = with_puppet(Era::Legacy, r#"hang_timeout = "2s""#);
    let mut host = world.host(Era::Legacy);
    let process = host.identity();
    let wedge = host.begin("tools/call", json!({"name": "p__wedge"}));
    host.cancel(&wedge);
    eventually("it is ended", || world.server_processes().is_empty());
    assert_ne!(host.identity(), process);
}

#[test]
fn a_stop_is_polite_first_and_then_ends_the_whole_tree() {
    let world = with_puppet(Era::Legacy, "");
    world.quirk("p", "stubborn", json!(true));
    let mut host = world.host(Era::Legacy);
    host.call("p__fork", json!({"marker": world.path("puppets/p/helper")}));
    assert_eq!(count_processes(&world.path("puppets/p/helper")), 1);
    drop(host);
    eventually("the tree is gone", || count_processes(&world.path("puppets/p")) == 0);
    assert_eq!(["input closed", "terminated"].map(|event| world.count_events(event)), [1, 1]);
}

#[test]
fn killing_the_daemon_leaves_no_orphan() {
    let world = with_puppet(Era::Modern, "");
    world.quirk("p", "stubborn", json!(true));
    let mut host = world.host(Era::Legacy);
    host.call("p__fork", json!({"marker": world.path("puppets/p/helper")}));
    assert!(count_processes(&world.path("puppets/p")) >= 2);
    world.crash_daemon();
    eventually("the tree is gone", || count_processes(&world.path("puppets/p")) == 0);
}

#[test]
fn subscriptions_are_restored_when_a_shared_server_restarts() {
    in_each_pairing(&["--share", "all"], |world, era, _| {
        let (mut listener, mut other) = (world.host(era), world.host(era));
        listener.subscribe("note://a");
        other.refused("p__crash", json!({}));
        eventually("it starts again unasked", || world.count_events("start") == 2);
        assert!(other.touch("note://a"));
        listener.message("notifications/resources/updated");
        world.ok(&["restart", "p"]);
        assert!(other.touch("note://a"));
        listener.message("notifications/resources/updated");
        assert_eq!(other.count_received("resources/updated"), 0);
    });
}
