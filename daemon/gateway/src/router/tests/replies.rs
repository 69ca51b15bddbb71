//! Whose reply, progress and log it is.

use mcpctl_protocol::{Revision, meta};

use super::peers::{CANCELLED, Host, RESULT};
use super::rig::{Rig, SECOND};

const LOG: &str = "{'method':'notifications/message'}";

#[test]
fn a_process_answers_only_what_it_was_sent_and_only_once() {
    let rig = Rig::new();
    let (first, second) = (rig.legacy(), rig.modern());
    let [(own, call), (other, _)] = [&first, &second].map(|host| rig.busy(host, "a"));
    other.answers(&call, "{'from':'other'}");
    own.answers(&call, "{'from':'own'}");
    own.answers(&call, "{'from':'again'}");
    first.gets("{'id':1,'result':{'from':'own'}}");
    // The next id is easy to guess, and its call is still queued.
    own.notifies("tools/list_changed", "{}");
    first.calls("a__plain");
    (0..30).for_each(|id| own.says(&format!("'id':{id},'result':{{}}")));
}

#[test]
fn hosts_with_the_same_ids_and_tokens_get_and_cancel_only_their_own() {
    let rig = Rig::new();
    let hosts = [rig.legacy(), rig.modern()];
    let process = rig.idle(&rig.legacy(), "b");
    let calls = hosts.each_ref().map(|host| {
        host.asks("tools/call", "{'name':'b__plain','_meta':{'progressToken':'t'}}");
        process.gets_call()
    });
    for (host, call) in hosts.iter().zip(&calls) {
        process.notifies("progress", &call["params"]["_meta"].to_string());
        host.gets("{'params':{'progressToken':'t'}}");
    }
    hosts[0].cancels(2);
    process.gets_nothing();
    hosts[0].cancels(1);
    assert_eq!(process.gets(CANCELLED)["params"]["requestId"], calls[0]["id"]);
    calls.iter().for_each(|call| process.refuses(call));
    hosts[1].gets("{'id':1,'error':{'message':'no'}}");
}

#[test]
fn a_call_that_is_cancelled_in_the_queue_is_never_sent() {
    let rig = Rig::new();
    let host = rig.legacy();
    host.calls("a__plain");
    host.calls("a__slow");
    host.cancels(2);
    rig.start().gets("{'params':{'name':'plain'}}");
}

#[test]
fn a_host_that_leaves_or_closes_its_stream_cancels_its_calls() {
    let rig = Rig::new();
    let (host, other) = (rig.modern(), rig.modern());
    let (process, _) = rig.busy(&host, "c");
    other.calls("c__plain");
    process.gets_call();
    let abandon =
        || rig.route(|router| (router.abandon_closed(host.id), router.is_busy(host.id)).1);
    assert!(abandon());
    process.gets_nothing();
    host.hangs_up();
    assert!(!abandon());
    process.gets(CANCELLED);
    rig.route(|router| router.disconnect_all());
    process.gets(CANCELLED);
}

#[test]
fn a_crash_or_an_unreadable_answer_fails_the_call_and_nothing_is_sent_again() {
    let rig = Rig::new();
    let host = rig.legacy();
    let [(process, call), (other, _)] = ["a", "b"].map(|server| rig.busy(&host, server));
    process.says(&format!("'id':{},'result':{{'a':1,'a':2}}", call["id"]));
    host.gets_error("not valid");
    host.calls("a__plain");
    process.gets_call();
    process.crashes();
    host.gets("{'id':3,'error':{'message':'~may have taken effect'}}");
    assert_eq!([rig.ordered(), other.orders()], ["", ""]);
    rig.idle(&host, "a");
}

#[test]
fn only_a_failure_after_a_refusal_of_the_sandbox_points_to_it() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    for (is_refused, result, blocks) in
        [(true, "true", "[{'text':'~mcpctl why a'}]"), (true, "false", "[]"), (false, "true", "[]")]
    {
        host.calls("a__plain");
        is_refused.then(|| rig.route(|router| router.refused(process.id)));
        process.answers(&process.gets_call(), &format!("{{'isError':{result},'content':[]}}"));
        host.gets(&format!("{{'result':{{'content':{blocks}}}}}"));
    }
    host.calls("a__plain");
    rig.route(|router| router.refused(process.id));
    process.refuses(&process.gets_call());
    host.gets_error("mcpctl why a");
}

#[test]
fn a_log_goes_only_where_one_host_can_be_meant() {
    let rig = Rig::new();
    let (first, second) = (rig.legacy(), rig.legacy());
    for (server, is_delivered) in [("a", true), ("b", false), ("d", true)] {
        let (process, _) = rig.busy(&first, server);
        process.notifies("message", "{'level':'info'}");
        is_delivered.then(|| first.gets(LOG));
    }
    let (shared, _) = rig.busy(&second, "c");
    let log = || shared.notifies("message", "{'level':'info'}");
    log();
    second.gets(LOG);
    first.calls("c__plain");
    shared.gets_call();
    log();
    second.cancels(1);
    shared.gets(CANCELLED);
    rig.wait(10 * SECOND - 1);
    log();
    first.gets_nothing();
    rig.wait(1);
    log();
    first.gets(LOG);
    // A call that the server has not seen cannot be meant.
    shared.notifies("tools/list_changed", "{}");
    second.calls("c__plain");
    log();
    first.gets(LOG);
}

#[test]
fn a_host_hears_logs_of_its_level_and_sets_it_only_for_its_own_process() {
    let rig = Rig::new();
    let (legacy, modern) = (rig.legacy(), rig.modern());
    let [own, shared, stateless] = ["a", "b", "d"].map(|server| rig.idle(&legacy, server));
    legacy.asks("logging/setLevel", "{'level':'error'}");
    legacy.gets(RESULT);
    own.gets("{'params':{'level':'error'}}");
    let other = rig.idle(&modern, "a");
    for (level, is_news) in [("error", true), ("error", false), ("alert", false)] {
        modern.asks(
            "tools/call",
            &format!("{{'name':'a__plain','_meta':{{'{}':'{level}'}}}}", meta::LOG_LEVEL),
        );
        is_news.then(|| other.gets("{'method':'logging/setLevel'}"));
        other.gets_call();
    }
    for (host, process) in [(&legacy, &own), (&modern, &other)] {
        process.notifies("message", "{'level':'info'}");
        process.notifies("message", "{'level':'error'}");
        host.gets("{'params':{'level':'error'}}");
    }
    for server in ["b", "d"] {
        legacy.calls(&format!("{server}__plain"));
    }
    shared.gets_call();
    stateless.gets_call();
}

#[test]
fn other_notices_pass_only_between_a_process_and_its_own_host() {
    let rig = Rig::new();
    let host = rig.legacy();
    let processes = ["a", "b", "d"].map(|server| rig.idle(&host, server));
    host.notifies("roots/list_changed", "{}");
    assert_eq!(processes.each_ref().map(|process| process.changes()), ["roots", "", ""]);
    processes[..2].iter().for_each(|process| process.notifies("elicitation/complete", "{}"));
    host.gets("{'method':'notifications/elicitation/complete'}");
    let modern = rig.modern();
    rig.idle(&modern, "a").notifies("elicitation/complete", "{}");
}

#[test]
fn one_hosts_cancellation_does_not_cut_short_the_echo_of_anothers() {
    let rig = Rig::new();
    let (first, second) = (rig.legacy(), rig.legacy());
    let (process, _) = rig.busy(&first, "c");
    for _ in 0..2 {
        second.calls("c__plain");
    }
    first.cancels(1);
    rig.wait(10 * SECOND - 1);
    second.cancels(1);
    assert_eq!(process.gets_all().len(), 4);
    let log = || process.notifies("message", "{'level':'info'}");
    log();
    second.gets_nothing();
    rig.wait(1);
    log();
    second.gets(LOG);
}

#[test]
fn a_host_is_busy_while_any_one_thing_is_open() {
    let openings: [fn(&Rig, &Host); 4] = [
        |_, host| host.calls("a__plain"),
        |_, host| host.calls("a__slow"),
        |_, host| {
            let version = format!("'{}':'{}'", meta::VERSION, Revision::MODERN.as_str());
            let envelope = format!("{{{version},'{}':{{}}}}", meta::CAPABILITIES);
            host.asks(
                "subscriptions/listen",
                &format!("{{'notifications':{{}},'_meta':{envelope}}}"),
            )
        },
        |rig, host| rig.route(|router| router.set_stream(host.id, host.stream.clone())),
    ];
    for open in openings {
        let rig = Rig::new();
        rig.profile("{'allow':['a'],'ask':['a__slow']}");
        let host = rig.legacy();
        let (closed, drain) = crate::outbox::channel();
        drain.close();
        rig.route(|router| router.set_stream(host.id, closed));
        assert!(!rig.route(|router| router.is_busy(host.id)));
        open(&rig, &host);
        assert!(rig.route(|router| router.is_busy(host.id)));
        host.hangs_up();
        rig.route(|router| router.end_listens(host.id, |_| true));
        assert!(!rig.route(|router| router.is_busy(host.id)));
    }
}

#[test]
fn a_crash_tells_each_call_whether_it_was_sent_and_met_a_refusal() {
    let rig = Rig::new();
    let host = rig.legacy();
    let (process, _) = rig.busy(&host, "a");
    rig.route(|router| router.refused(process.id));
    process.notifies("tools/list_changed", "{}");
    host.calls("a__plain");
    process.crashes();
    host.gets_error("not sent again. The sandbox refused");
    host.gets("{'error':{'message':'mcpctl: It crashed.'}}");
}

#[test]
fn each_request_of_a_session_is_of_its_own_era() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "c");
    let (version, capabilities) = (Revision::MODERN.as_str(), meta::CAPABILITIES);
    let modern = format!("{{'{}':'{version}','{capabilities}':{{}}}}", meta::VERSION);
    for (envelope, roots, result_type) in [("{}", "{}", "null"), (&modern, "null", "'complete'")] {
        host.asks("tools/call", &format!("{{'name':'c__plain','_meta':{envelope}}}"));
        let call = format!("{{'params':{{'_meta':{{'{capabilities}':{{'roots':{roots}}}}}}}}}");
        process.answers(&process.gets(&call), "{}");
        host.gets(&format!("{{'result':{{'resultType':{result_type}}}}}"));
    }
}

#[test]
fn only_a_call_that_may_be_sent_again_is_kept() {
    for (server, is_kept) in [("a", false), ("c", true)] {
        let rig = Rig::new();
        rig.busy(&rig.legacy(), server);
        let kept = rig.route(|router| router.calls.values().any(|call| call.params.is_some()));
        assert_eq!(kept, is_kept);
    }
}

#[test]
fn a_batch_of_notifications_gets_no_answer() {
    let host = Rig::new().legacy();
    host.writes("[{'jsonrpc':'2.0','method':'notifications/initialized'}]");
    assert_eq!(host.gets_text(), "");
}
