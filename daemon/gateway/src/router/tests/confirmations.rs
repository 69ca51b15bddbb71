//! The rule `ask`.

use mcpctl_protocol::confirmation::{GIVEN, KEY};
use mcpctl_trust::Kind;
use serde_json::{Value, json};

use super::peers::{CANCELLED, Host};
use super::rig::{MINUTE, Rig, changed, key};

const QUESTION: &str = "{'method':'elicitation/create','params':{'message':'~allow this call'}}";
const STALE: &str = "unknown, used or expired";

fn asking() -> Rig {
    let rig = Rig::new();
    rig.profile("{'allow':['*'],'ask':['*']}");
    rig
}

fn ticket(host: &Host, tool: &str) -> Value {
    host.calls(tool);
    host.gets(&format!("{{'result':{{'inputRequests':{{'{KEY}':{QUESTION}}}}}}}"))
}

fn yes() -> String {
    format!("{{'{KEY}':{GIVEN}}}")
}

#[test]
fn only_its_own_users_yes_lets_a_call_pass_and_only_once() {
    let rig = asking();
    let (host, other) = (rig.legacy(), rig.legacy());
    for answer in ["{'action':'accept'}", "{'action':'decline','content':{'allow':true}}"] {
        host.calls("a__plain");
        host.answers(&host.gets(QUESTION), answer);
        host.gets_error("did not allow");
    }
    host.retries("a__plain", &json!({"result": {"requestState": "x"}}), &yes());
    let question = host.gets(QUESTION);
    other.answers(&question, GIVEN);
    assert_eq!(rig.ordered(), "");
    host.answers(&question, GIVEN);
    host.answers(&question, GIVEN);
    rig.start().gets_call();
}

#[test]
fn a_yes_is_void_if_the_tool_was_changed_or_hidden_meanwhile() {
    let changes: [fn(&Rig); 2] =
        [|rig| rig.approve("a", &changed().definitions[0]), |rig| rig.profile("{'allow':[]}")];
    for change in changes {
        let rig = asking();
        let host = rig.legacy();
        host.calls("a__plain");
        change(&rig);
        host.answers(&host.gets(QUESTION), GIVEN);
        host.gets_error("changed or withdrawn");
    }
}

#[test]
fn a_call_is_refused_if_its_user_cannot_be_asked_or_has_blocked_it() {
    let rig = asking();
    let (unable, host) = (rig.host(false, json!({}), None), rig.legacy());
    unable.calls("a__plain");
    unable.gets_error("cannot ask");
    rig.block("b", key(Kind::Tool, "plain"));
    host.calls("b__plain");
    host.gets_error("blocked");
    let questions = [(); 2].map(|()| (host.calls("a__plain"), host.gets(QUESTION)).1);
    host.cancels(2);
    assert_eq!(host.gets(CANCELLED)["params"]["requestId"], questions[0]["id"]);
    rig.route(|router| router.mute(host.id));
    host.gets(CANCELLED);
    host.gets("{'id':3,'error':{'message':'~host left'}}");
    host.calls("a__plain");
    host.gets_error("cannot ask");
    questions.iter().for_each(|question| host.answers(question, GIVEN));
    assert_eq!(rig.ordered(), "");
}

#[test]
fn a_ticket_holds_once_for_its_own_host_tool_and_arguments() {
    for server in ["a", "c"] {
        let rig = asking();
        let (host, other, tool) = (rig.modern(), rig.modern(), &format!("{server}__plain"));
        for (caller, called) in
            [(&other, &**tool), (&host, "d__plain"), (&host, &format!("{server}__slow"))]
        {
            caller.retries(called, &ticket(&host, tool), &yes());
            caller.gets_error(STALE);
        }
        let state = ticket(&host, tool)["result"]["requestState"].take();
        host.asks("tools/call", &format!("{{'name':'{tool}','arguments':{{'x':1}},'requestState':{state},'inputResponses':{}}}", yes()));
        host.gets_error(STALE);
        for answers in ["{}", &format!("{{'{KEY}':{{'action':'decline'}}}}")] {
            host.retries(tool, &ticket(&host, tool), answers);
            host.gets_error("did not allow");
        }
        assert_eq!(rig.ordered(), "");
        let pause = ticket(&host, tool);
        host.retries(tool, &pause, &yes());
        rig.start().gets("{'params':{'requestState':null,'inputResponses':null}}");
        host.retries(tool, &pause, &yes());
        host.gets_error(STALE);
    }
}

#[test]
fn a_ticket_expires_after_half_an_hour_or_64_later_ones() {
    let rig = asking();
    let host = rig.modern();
    let tickets = [(); 65].map(|()| ticket(&host, "c__plain"));
    rig.wait(30 * MINUTE - 1);
    host.retries("c__plain", &tickets[0], &yes());
    host.gets_error(STALE);
    host.retries("c__plain", &tickets[1], &yes());
    rig.start().gets_call();
    rig.wait(1);
    host.retries("c__plain", &tickets[2], &yes());
    host.gets_error(STALE);
}

#[test]
fn a_confirmed_call_may_answer_its_servers_question_without_a_second_yes() {
    let rig = asking();
    let host = rig.modern();
    host.retries("c__plain", &ticket(&host, "c__plain"), &yes());
    let process = rig.start();
    process.answers(&process.gets_call(), "{'resultType':'input_required','requestState':'own'}");
    let pause = host.gets("{'result':{}}");
    host.retries("c__plain", &pause, "{'k':{}}");
    let call = process.gets("{'params':{'requestState':'own','inputResponses':{'k':{}}}}");
    process.answers(&call, "{}");
    host.gets("{'result':{'requestState':null}}");
    host.retries("c__plain", &pause, "{'k':{}}");
    host.gets_error(STALE);

    host.retries("a__plain", &ticket(&host, "a__plain"), &yes());
    let process = rig.start();
    let call = process.gets_call();
    process.asks("q", "elicitation/create");
    host.retries("a__plain", &host.gets("{'result':{}}"), "{'question-1':{}}");
    process.gets("{'id':'q'}");
    // From a legacy server this is no question, and earns no ticket.
    process.answers(&call, "{'resultType':'input_required'}");
    host.gets("{'result':{'requestState':null}}");
}
