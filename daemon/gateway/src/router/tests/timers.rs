//! When a process is stopped because time has passed.

use std::time::Duration;

use mcpctl_trust::Start;

use super::peers::{CANCELLED, Process, RESULT};
use super::rig::{MINUTE, Rig, SECOND};
use super::tasks;

const PING: &str = "{'method':'ping'}";

#[track_caller]
fn stops_after(rig: &Rig, process: &Process, milliseconds: u64) {
    rig.wait(milliseconds - 1);
    assert_eq!(process.orders(), "");
    rig.wait(1);
    assert_eq!(process.orders(), "stop");
}

#[test]
fn a_process_ends_with_its_host_or_soon_after_the_last_one() {
    let rig = Rig::new();
    rig.change("c", |server| server.spec.policy.start = Start::Eager);
    let eager = rig.start();
    let (first, last) = (rig.legacy(), rig.legacy());
    let [own, shared] = ["a", "b"].map(|server| rig.idle(&first, server));
    last.calls("b__plain");
    shared.answers(&shared.gets_call(), "{}");
    last.gets(RESULT);
    rig.leave(&first);
    assert_eq!(own.orders(), "stop");
    rig.wait(MINUTE);
    rig.leave(&last);
    stops_after(&rig, &shared, 5 * SECOND);
    assert_eq!((eager.orders(), rig.world().alarm), (String::new(), None));
}

#[test]
fn an_idle_process_is_stopped_unless_something_needs_it() {
    for (need, end) in [
        ("", ""),
        ("eager", ""),
        ("resources/subscribe", "resources/unsubscribe"),
        ("task", "tasks/result"),
        ("task", "tasks/cancel"),
    ] {
        let rig = Rig::new();
        let host = rig.legacy();
        rig.change("a", |server| {
            server.spec.policy.idle_stop = Some(Duration::from_secs(20));
            server.spec.policy.start = if need == "eager" { Start::Eager } else { Start::Lazy };
        });
        let process = rig.idle(&host, "a");
        let exchange = |method, result| {
            host.asks(method, "{'uri':'note://a','taskId':'a:t'}");
            process.answers(&process.gets("{}"), result);
            host.gets(RESULT);
        };
        match need {
            "" => {
                stops_after(&rig, &process, 20 * SECOND);
                continue;
            }
            "task" => {
                tasks::make(&host, &process, "a", "t");
                exchange("tasks/get", "{'status':'working'}");
            }
            "resources/subscribe" => exchange(need, "{}"),
            _ => {}
        }
        rig.wait(MINUTE);
        assert_eq!(process.orders(), "", "{need}");
        if !end.is_empty() {
            exchange(end, if end == "tasks/cancel" { "{'status':'cancelled'}" } else { "{}" });
            rig.wait(5 * MINUTE);
            assert_eq!(process.orders(), "stop", "{end}");
        }
    }
}

#[test]
fn a_slow_call_goes_on_while_its_server_answers_pings() {
    for (server, ping) in [("a", PING), ("c", "{'method':'server/discover'}")] {
        let rig = Rig::new();
        let host = rig.legacy();
        let process = rig.idle(&host, server);
        rig.wait(60 * MINUTE);
        let call = || (host.calls(&format!("{server}__plain")), process.gets_call());
        call();
        rig.wait(5 * MINUTE - 1);
        process.gets_nothing();
        rig.wait(1);
        process.answers(&process.gets(ping), "{}");
        rig.wait(MINUTE);
        // More calls are no sign of life.
        call();
        stops_after(&rig, &process, 9 * MINUTE);
        process.gets(ping);
        for _ in 0..2 {
            host.gets_error("stopped answering");
        }
    }
}

#[test]
fn patience_is_short_once_the_oldest_call_is_cancelled() {
    let rig = Rig::new();
    let host = rig.legacy();
    let (process, _) = rig.busy(&host, "a");
    let call = || (host.calls("a__plain"), process.gets_call());
    let cancel = |id| (host.cancels(id), process.gets(CANCELLED));
    call();
    call();
    cancel(2);
    rig.wait(MINUTE);
    cancel(1);
    rig.wait(5 * SECOND);
    cancel(3);
    call();
    cancel(4);
    stops_after(&rig, &process, 25 * SECOND);
    process.gets(PING);
}

#[test]
fn a_server_that_waits_for_its_host_is_not_wedged() {
    for is_modern in [false, true] {
        let rig = Rig::new();
        let host = if is_modern { rig.modern() } else { rig.legacy() };
        let [(asking, _), (silent, _)] = ["a", "d"].map(|server| rig.busy(&host, server));
        asking.asks("q", "elicitation/create");
        host.gets("{}");
        rig.wait(10 * MINUTE);
        assert_eq!([asking.orders(), silent.orders()], ["", "stop"]);
        host.gets_error("stopped answering");
        for process in [asking, silent] {
            process.gets("{}");
        }
    }
}

#[test]
fn an_eager_server_of_a_project_runs_only_while_a_host_is_there() {
    let rig = Rig::new();
    rig.change("c", |server| {
        server.spec.command.push("${project}".into());
        server.spec.policy.start = Start::Eager;
        server.spec.policy.idle_stop = Some(Duration::from_secs(20));
    });
    let host = rig.host(false, serde_json::json!({}), Some("/p"));
    let process = rig.start();
    rig.wait(MINUTE);
    rig.leave(&host);
    stops_after(&rig, &process, 5 * SECOND);
}

#[test]
fn an_alarm_is_set_once_and_moved_up_by_a_cancellation() {
    let rig = Rig::new();
    let host = rig.legacy();
    let (process, _) = rig.busy(&host, "a");
    assert!(rig.world().alarm.take().is_some());
    rig.route(|router| router.check_process(process.id));
    assert_eq!(rig.world().alarm, None);
    host.cancels(1);
    process.gets(CANCELLED);
    stops_after(&rig, &process, 30 * SECOND);
    process.gets(PING);
}

#[test]
fn a_process_forgets_a_hosts_cancellation_after_half_a_minute() {
    let rig = Rig::new();
    let process = rig.idle(&rig.legacy(), "c");
    let remembered = [0, 30 * SECOND - 1, 1].map(|pause| {
        rig.wait(pause);
        let host = rig.legacy();
        host.calls("c__plain");
        host.cancels(1);
        process.gets_all();
        rig.route(|router| router.heard_from(process.id));
        rig.route(|router| router.processes[&process.id].cancelled.len())
    });
    assert_eq!(remembered, [1, 2, 2]);
}
