//! What a new catalog, a failure and a restart do to a server's processes.

use std::sync::Arc;

use mcpctl_trust::Start;
use serde_json::json;

use super::rig::{MINUTE, Rig, SECOND, changed};
use crate::catalog::Server;

#[test]
fn a_process_is_stopped_once_it_is_not_what_would_be_started() {
    type Edit = fn(&mut Server);
    let edits: [(Edit, Option<&str>); 6] = [
        (|server| server.pins.approved.truncate(1), None),
        (|server| server.spec.policy.sampling = false, Some("access or its code")),
        (
            |server| Arc::make_mut(&mut server.approved).launch.identity.push('x'),
            Some("access or its code"),
        ),
        (|server| server.secrets_revision = Some("2".into()), Some("access or its code")),
        (|server| server.spec.disabled = true, Some("disabled")),
        (|server| server.name = "e".parse().unwrap(), Some("removed")),
    ];
    for (edit, cause) in edits {
        let rig = Rig::new();
        let host = rig.legacy();
        let [(process, _), (other, _)] = ["a", "b"].map(|server| rig.busy(&host, server));
        rig.change("a", edit);
        assert_eq!([process.orders(), other.orders()], [cause.map_or("", |_| "stop"), ""]);
        cause.inspect(|cause| host.gets_error(cause));
    }
}

#[test]
fn a_hold_outlasts_its_process_and_not_its_code() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "b");
    assert_eq!(rig.held(), "");
    process.lists(changed());
    process.crashes();
    rig.world().records.remove("b").unwrap();
    rig.install();
    assert!(rig.held() == "b" && !host.lists("tools").contains("b__plain"));
    rig.change("b", |server| Arc::make_mut(&mut server.approved).launch.identity.push('x'));
    assert!(rig.held().is_empty() && host.lists("tools").contains("b__plain"));

    rig.idle(&host, "b").lists(changed());
    rig.world().records.clear();
    rig.change("b", |server| server.added += 1);
    assert_eq!(rig.held(), "");
}

#[test]
fn what_an_edit_dropped_is_recorded() {
    let rig = Rig::new();
    let recorded = || {
        rig.world().records.get("a").map(|record| {
            (record.disabled, record.narrowed.as_ref().map(|(_, left)| left.sampling))
        })
    };
    assert_eq!(recorded(), None);
    rig.change("a", |server| server.spec.policy.sampling = false);
    assert_eq!(recorded(), Some((false, Some(false))));
    rig.change("a", |server| server.spec.disabled = true);
    assert_eq!(recorded(), Some((true, Some(false))));
    rig.change("a", |server| Arc::make_mut(&mut server.approved).spec = server.spec.clone());
    assert_eq!(recorded(), Some((false, None)));
}

#[test]
fn each_crash_in_a_row_delays_the_next_start_further() {
    let rig = Rig::new();
    let host = rig.legacy();
    let crash_after = |lifetime| {
        let process = rig.idle(&host, "a");
        let delay = (process.not_before - rig.world().now).as_millis() as u64;
        rig.wait(delay + lifetime);
        process.crashes();
        delay
    };
    assert_eq!(
        [0, 0, 30 * SECOND, 0, 30 * SECOND - 1, 0, 0].map(crash_after),
        [0, 0, 250, 0, 250, 1000, 2000]
    );
    for seconds in [5, 15, 30, 30] {
        rig.install();
        rig.wait((seconds - 2) * SECOND - 1);
        host.calls("a__plain");
        host.gets_error("not started again for 3 s");
        rig.wait(1);
        assert_eq!(crash_after(0), 2 * SECOND);
    }
    rig.change("a", |server| server.spec.command.push("mended".into()));
    assert_eq!(crash_after(0), 0);
}

#[test]
fn an_eager_server_is_revived_ten_times_and_then_only_by_a_call() {
    let rig = Rig::new();
    let host = rig.legacy();
    rig.change("c", |server| server.spec.policy.start = Start::Eager);
    for delay in [0, 250, 1000, 2000, 5000, 15_000, 30_000, 30_000, 30_000] {
        rig.start().crashes();
        if delay > 0 {
            rig.wait(delay - 1);
            assert_eq!(rig.ordered(), "");
            rig.wait(1);
        }
    }
    rig.start().crashes();
    rig.wait(MINUTE);
    assert_eq!(rig.ordered(), "");
    host.calls("c__plain");
    // A start that ran nothing is not repeated unasked, and delays no call.
    let process = rig.launch();
    rig.route(|router| router.failed(process.id, "It lacks a secret.".into(), false));
    host.gets_error("secret");
    assert_eq!(rig.ordered(), "");
    rig.idle(&host, "c").crashes();
    assert_eq!(rig.ordered(), "c");
}

#[test]
fn an_eager_server_starts_once_for_all_or_for_each_host_that_is_offered_it() {
    type Edit = fn(&mut Server);
    let cases: [(&str, Edit, &str); 6] = [
        ("c", |_| (), "c"),
        ("a", |_| (), "aa"),
        ("c", |server| server.spec.disabled = true, ""),
        ("a", |server| server.spec.only_in = ["/p".into()].into(), "a"),
        ("c", |server| server.spec.command.push("${project}".into()), "c"),
        ("a", |server| server.spec.policy.start = Start::Lazy, ""),
    ];
    for (name, edit, launches) in cases {
        let rig = Rig::new();
        let (_plain, _silent, mute) = (rig.legacy(), rig.modern(), rig.legacy());
        rig.route(|router| router.mute(mute.id));
        rig.change(name, |server| {
            server.spec.policy.start = Start::Eager;
            edit(server);
        });
        let _late = rig.host(false, json!({}), Some("/p"));
        assert_eq!(rig.ordered(), launches);
    }
}

#[test]
fn a_restart_replaces_that_servers_processes_and_lends_none_to_a_stranger() {
    let rig = Rig::new();
    let host = rig.legacy();
    let restart = |name: &str| {
        rig.route(|router| router.restart(&name.parse().unwrap())).map(|new| new.len())
    };
    let [own, other] = ["a", "b"].map(|server| rig.idle(&host, server));
    assert_eq!(restart("a"), Some(1));
    assert_eq!([own.orders(), other.orders()], ["stop", ""]);
    host.calls("a__plain");
    rig.start().gets_call();
    rig.change("c", |server| server.spec.sample_project = Some("/unused".into()));
    for (name, launches) in [("c", "c"), ("d", "cdd")] {
        assert_eq!(restart(name), Some(1));
        host.calls(&format!("{name}__plain"));
        assert_eq!(rig.ordered(), launches);
    }
    rig.change("b", |server| server.spec.command.push("${project}".into()));
    assert_eq!(restart("b"), Some(0));
    rig.change("b", |server| server.spec.disabled = true);
    assert_eq!(restart("b"), None);
    rig.route(|router| router.stop_all());
    for _ in 0..3 {
        host.gets_error("shutting down");
    }
}

#[test]
fn a_recorded_hold_outlasts_the_daemon() {
    let (earlier, rig) = (Rig::new(), Rig::new());
    earlier.idle(&earlier.legacy(), "b").lists(changed());
    let servers = std::mem::take(&mut rig.world().servers);
    rig.install();
    rig.world().servers = servers;
    rig.world().records = earlier.world().records.clone();
    rig.install();
    let tools = rig.legacy().lists("tools");
    assert!(rig.held() == "b" && !tools.contains("b__plain") && tools.contains("b__slow"));
}

#[test]
fn an_eager_server_is_not_revived_after_a_start_that_ran_nothing() {
    for (has_run, launches) in [(true, "c"), (false, "")] {
        let rig = Rig::new();
        rig.change("c", |server| server.spec.policy.start = Start::Eager);
        let process = rig.launch();
        rig.route(|router| router.failed(process.id, "It failed.".into(), has_run));
        assert_eq!(rig.ordered(), launches);
    }
}

#[test]
fn only_a_hosts_first_request_starts_an_eager_server() {
    let rig = Rig::new();
    rig.change("a", |server| server.spec.policy.start = Start::Eager);
    let (host, process) = (rig.legacy(), rig.launch());
    rig.route(|router| router.turn_away(process.id, "It cannot run here."));
    host.lists("tools");
    assert_eq!([process.orders(), rig.ordered()], ["stop", ""]);
}
