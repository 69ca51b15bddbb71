//! A legacy server's questions for a modern host.

use serde_json::{Value, json};

use super::peers::{CANCELLED, Host, Process, RESULT};
use super::rig::{MINUTE, Rig};

const ANSWER: &str = "{'question-1':{'action':'accept'}}";

/// The process, its open call, and the `input_required` that the host got for it.
fn park(rig: &Rig, host: &Host) -> (Process, Value, Value) {
    let (process, call) = rig.busy(host, "a");
    process.asks("q", "elicitation/create");
    (process, call, host.gets("{'result':{'inputRequests':{'question-1':{}}}}"))
}

#[test]
fn a_ticket_holds_once_for_its_own_host_server_method_and_tool() {
    let rig = Rig::new();
    let (host, other) = (rig.modern(), rig.modern());
    let (process, call, pause) = park(&rig, &host);
    let forged = json!({"result": {"requestState": "x"}});
    for (caller, tool, pause) in [
        (&other, "a__plain", &pause),
        (&host, "b__plain", &pause),
        (&host, "a__slow", &pause),
        (&host, "a__plain", &forged),
    ] {
        caller.retries(tool, pause, ANSWER);
        caller.gets_error("unknown, used or expired");
    }
    host.asks(
        "completion/complete",
        &format!(
            "{{'ref':{{'name':'a__plain'}},'requestState':{}}}",
            pause["result"]["requestState"]
        ),
    );
    host.gets_error("unknown, used or expired");
    process.gets_nothing();
    host.retries("a__plain", &pause, ANSWER);
    process.gets("{'id':'q','result':{'action':'accept'}}");
    host.retries("a__plain", &pause, ANSWER);
    host.gets_error("unknown, used or expired");
    process.answers(&call, "{}");
    host.gets("{'id':6,'result':{}}");
}

#[test]
fn a_question_is_put_again_until_it_is_answered_or_cancelled() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, _, pause) = park(&rig, &host);
    process.asks("r", "roots/list");
    process.asks("s", "elicitation/create");
    process.notifies("cancelled", "{'requestId':'s'}");
    host.retries("a__plain", &pause, ANSWER);
    process.gets("{'id':'q'}");
    let pause = host
        .gets("{'result':{'inputRequests':{'question-1':null,'question-2':{},'question-3':null}}}");
    host.retries("a__plain", &pause, "{'question-2':{'roots':[{'uri':'file:///'}]}}");
    process.gets("{'id':'r','result':{'roots':[{'uri':'file:///granted'}]}}");
}

#[test]
fn how_a_call_ended_meanwhile_is_kept_for_the_retry() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, call, pause) = park(&rig, &host);
    process.answers(&call, "{'n':1}");
    process.crashes();
    host.gets_nothing();
    host.retries("a__plain", &pause, ANSWER);
    host.gets("{'result':{'n':1}}");
    let (process, _, pause) = park(&rig, &host);
    process.crashes();
    host.retries("a__plain", &pause, ANSWER);
    host.gets_error("crashed");
}

#[test]
fn a_question_that_comes_with_the_result_is_put_first() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, call) = rig.busy(&host, "a");
    let question = "{'jsonrpc':'2.0','id':'q','method':'elicitation/create'}";
    process
        .writes(&format!("{question}\n{{'jsonrpc':'2.0','id':{},'result':{{'n':1}}}}", call["id"]));
    host.retries("a__plain", &host.gets("{'result':{'resultType':'input_required'}}"), ANSWER);
    process.gets("{'id':'q'}");
    host.gets("{'result':{'n':1}}");
}

#[test]
fn each_ticket_expires_after_half_an_hour() {
    let rig = Rig::new();
    rig.change("a", |server| server.spec.policy.hang_timeout = Some(std::time::Duration::MAX));
    let host = rig.modern();
    let (process, _, early) = park(&rig, &host);
    rig.wait(1);
    host.calls("a__plain");
    process.gets_call();
    process.asks("r", "elicitation/create");
    let late = host.gets(RESULT);
    rig.wait(30 * MINUTE - 2);
    process.gets_nothing();
    rig.wait(1);
    process.gets("{'id':'q','error':{}}");
    process.gets(CANCELLED);
    host.retries("a__plain", &early, ANSWER);
    host.gets_error("expired");
    host.retries("a__plain", &late, ANSWER);
    process.gets("{'id':'r','result':{}}");
}

#[test]
fn a_question_needs_a_call_that_can_carry_it() {
    let rig = Rig::new();
    let host = rig.modern();
    host.asks("completion/complete", "{'ref':{'name':'a__plain'}}");
    let process = rig.start();
    process.gets("{'method':'completion/complete'}");
    process.asks("q", "elicitation/create");
    process.gets_error("no single host");
    host.asks("prompts/get", "{'name':'a__plain'}");
    process.gets("{'method':'prompts/get'}");
    process.asks("q", "elicitation/create");
    host.gets("{'id':2,'result':{'resultType':'input_required'}}");
}

#[test]
fn no_question_is_put_that_was_cancelled_at_once_or_whose_host_is_leaving() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, call) = rig.busy(&host, "a");
    let question = "{'jsonrpc':'2.0','id':'q','method':'elicitation/create'}";
    let cancel = "{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':'q'}}";
    process.writes(&format!("{question}\n{cancel}"));
    rig.route(|router| router.mute(host.id));
    process.writes(question);
    process.gets_error("no single host");
    process.answers(&call, "{'n':1}");
    host.gets("{'result':{'n':1}}");
}

#[test]
fn a_server_that_falls_silent_after_its_answer_is_wedged() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, _, pause) = park(&rig, &host);
    host.retries("a__plain", &pause, ANSWER);
    process.gets("{'id':'q'}");
    rig.wait(10 * MINUTE - 1);
    host.gets_nothing();
    rig.wait(1);
    process.gets("{'method':'ping'}");
    host.gets_error("stopped answering");
}

#[test]
fn a_question_goes_with_a_call_whose_host_is_not_away() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, _) = rig.busy(&host, "a");
    host.calls("a__plain");
    process.gets_call();
    for (question, id) in [("q", 2), ("r", 1)] {
        process.asks(question, "elicitation/create");
        host.gets(&format!("{{'id':{id},'result':{{'resultType':'input_required'}}}}"));
    }
}
