//! What befalls one host or call leaves the others as they were.

use super::peers::{CANCELLED, RESULT};
use super::rig::{Rig, approved, changed};

#[test]
fn a_call_that_a_profile_cuts_off_is_cancelled_and_its_logs_reach_nobody() {
    let rig = Rig::new();
    let (first, second) = (rig.modern(), rig.modern());
    let (process, _) = rig.busy(&first, "c");
    rig.profile("{'allow':['a']}");
    first.gets_error("no longer offered");
    process.gets(CANCELLED);
    rig.profile("{'allow':['*']}");
    second.asks(
        "tools/call",
        "{'name':'c__plain','_meta':{'io.modelcontextprotocol/logLevel':'debug'}}",
    );
    process.gets_call();
    let log = || process.notifies("message", "{'level':'info','data':'words'}");
    log();
    second.gets_nothing();
    rig.wait(10_000);
    log();
    second.gets("{'params':{'data':'words'}}");
}

#[test]
fn a_host_whose_streams_have_all_closed_is_not_busy() {
    let rig = Rig::new();
    let host = rig.legacy();
    let _running = rig.busy(&host, "a");
    assert!(rig.route(|router| router.is_busy(host.id)));
    host.hangs_up();
    assert!(!rig.route(|router| router.is_busy(host.id)));
}

#[test]
fn a_backlog_of_calls_displaces_no_cancellation_or_answer_and_ends_no_server() {
    let rig = Rig::new();
    let host = rig.legacy();
    let (process, _) = rig.busy(&host, "b");
    process.lags(mcpctl_protocol::MAX_MESSAGE + 1);
    host.cancels(1);
    process.asks("p", "ping");
    host.calls("b__plain");
    host.gets_error("not reading");
    process.gets(CANCELLED);
    process.gets("{'id':'p','result':{}}");
}

#[test]
fn a_list_of_resources_holds_up_no_call_unless_tools_change_meanwhile() {
    let rig = Rig::new();
    let (lister, caller) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&lister, "b");
    lister.asks("resources/list", "{}");
    caller.calls("b__plain");
    process.gets_call();
    process.notifies("tools/list_changed", "{}");
    caller.calls("b__plain");
    process.lists(approved());
    assert_eq!(process.orders(), "survey survey");
    process.lists(changed());
    caller.gets_error("held");
    lister.gets(RESULT);
}

#[test]
fn a_survey_that_is_refused_fails_only_the_calls_that_waited_for_it() {
    let rig = Rig::new();
    let (running, waiting) = (rig.legacy(), rig.legacy());
    let (process, call) = rig.busy(&running, "b");
    process.notifies("tools/list_changed", "{}");
    waiting.calls("b__plain");
    rig.route(|router| router.survey_refused(process.id, "It said no."));
    waiting.gets_error("It said no.");
    process.answers(&call, "{}");
    running.gets(RESULT);
    waiting.calls("b__plain");
    process.gets_nothing();
    assert_eq!(process.orders(), "survey survey");
    process.lists(approved());
    process.gets_call();
}

#[test]
fn a_task_that_is_announced_after_its_call_was_cancelled_is_cancelled_too() {
    let rig = Rig::new();
    let host = rig.modern();
    let process = rig.idle(&host, "a");
    host.calls("a__slow");
    let call = process.gets_call();
    host.cancels(2);
    for _ in 0..2 {
        process.answers(&call, "{'task':{'taskId':'t'}}");
    }
    process.gets("{'method':'tasks/cancel','params':{'taskId':'t'}}");
}

#[test]
fn a_link_in_a_finished_task_leads_back_to_its_server() {
    let rig = Rig::new();
    let host = rig.modern();
    let process = rig.idle(&host, "c");
    super::tasks::make(&host, &process, "c", "t");
    let read = || host.asks("resources/read", "{'uri':'made://1'}");
    read();
    host.gets_error("not found");
    host.asks("tasks/get", "{'taskId':'c:t'}");
    let result = "{'taskId':'t','result':{'content':[{'type':'resource_link','uri':'made://1'}]}}";
    process.answers(&process.gets("{'method':'tasks/get'}"), result);
    host.gets(RESULT);
    read();
    process.gets("{'params':{'uri':'made://1'}}");
}

#[test]
fn a_server_without_completions_has_none() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    for (code, answer) in [(-32601, "{'result':{'completion':{'values':[]}}}"), (1, "{'error':{}}")]
    {
        host.asks("completion/complete", "{'ref':{'type':'ref/prompt','name':'a__plain'}}");
        let id = &process.gets("{'method':'completion/complete'}")["id"];
        process.says(&format!("'id':{id},'error':{{'code':{code},'message':'no'}}"));
        host.gets(answer);
    }
}
