//! A server's questions for a legacy host, and what a modern host may be asked in a result.

use serde_json::json;

use super::peers::{CANCELLED, RESULT};
use super::rig::Rig;

const FORM: &str = "{'method':'elicitation/create'}";
const GRANTED: &str = "{'roots':[{'uri':'file:///granted'}]}";
const EVERYTHING: &str = "{'roots':[{'uri':'file:///'}]}";

fn pause(method: &str) -> String {
    format!(
        "{{'resultType':'input_required','requestState':'s','inputRequests':{{'k':{{'method':'{method}'}}}}}}"
    )
}

#[test]
fn only_the_host_that_was_asked_can_answer_and_only_once() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&host, "a");
    process.asks("q", "elicitation/create");
    let question = host.gets("{'params':{'message':'[a]'}}");
    other.answers(&question, "{'from':'other'}");
    host.answers(&question, "{'from':'host'}");
    host.refuses(&question);
    process.gets("{'id':'q','result':{'from':'host'}}");
    process.asks("r", "elicitation/create");
    host.says(&format!("'id':{},'result':{{'a':1,'a':2}}", host.gets(FORM)["id"]));
    process.gets("{'id':'r','error':{}}");
}

#[test]
fn a_host_is_not_asked_by_a_shared_or_modern_process() {
    let rig = Rig::new();
    let host = rig.legacy();
    for server in ["b", "d"] {
        let (process, _) = rig.busy(&host, server);
        ["elicitation/create", "roots/list", "ping"]
            .iter()
            .for_each(|method| process.asks("q", method));
        process.gets_error("no single host");
        process.gets(&format!("{{'result':{GRANTED}}}"));
        process.gets(RESULT);
    }
}

#[test]
fn a_question_needs_the_hosts_capability_and_sampling_a_grant() {
    let rig = Rig::new();
    let (able, unable) = (rig.legacy(), rig.host(false, json!({}), None));
    let process = rig.idle(&unable, "a");
    ["elicitation/create", "roots/list", "ping"]
        .iter()
        .for_each(|method| process.asks("q", method));
    process.gets("{'error':{'code':-32601}}");
    process.gets(&format!("{{'result':{GRANTED}}}"));
    process.gets(RESULT);
    for may_sample in [false, true] {
        rig.change("a", |server| server.spec.policy.sampling = may_sample);
        let process = rig.idle(&able, "a");
        process.asks("q", "sampling/createMessage");
        match may_sample {
            true => drop(able.gets("{'method':'sampling/createMessage'}")),
            false => drop(process.gets("{'error':{'code':-32600}}")),
        }
    }
}

#[test]
fn roots_are_cut_to_the_grants() {
    let rig = Rig::new();
    let (host, modern) = (rig.legacy(), rig.modern());
    let process = rig.idle(&host, "a");
    process.asks("q", "roots/list");
    host.answers(&host.gets("{'method':'roots/list'}"), EVERYTHING);
    process.gets(&format!("{{'result':{GRANTED}}}"));
    modern.retries("c__plain", &json!({}), &format!("{{'k':{EVERYTHING}}}"));
    rig.start().gets(&format!("{{'params':{{'inputResponses':{{'k':{GRANTED}}}}}}}"));
}

#[test]
fn a_question_ends_with_its_process_its_host_or_its_own_cancellation() {
    let rig = Rig::new();
    rig.change("b", |server| server.spec.policy.share = None);
    let host = rig.legacy();
    let [first, second] = ["a", "b"].map(|server| rig.idle(&host, server));
    let ids = [(&first, "q"), (&first, "r"), (&second, "q")].map(|(process, id)| {
        process.asks(id, "elicitation/create");
        host.gets(FORM)["id"].take()
    });
    let withdrawn =
        || Vec::from_iter(host.gets_all().iter().map(|each| each["params"]["requestId"].clone()));
    first.notifies("cancelled", "{'requestId':'q'}");
    assert_eq!(withdrawn(), ids[..1]);
    first.crashes();
    assert_eq!(withdrawn(), ids[1..2]);
    rig.route(|router| router.mute(host.id));
    assert_eq!(withdrawn(), ids[2..]);
    second.gets_error("has left");
    second.asks("r", "elicitation/create");
    second.gets_error("no single host");
}

#[test]
fn a_modern_servers_call_comes_again_once_every_question_is_answered() {
    let rig = Rig::new();
    let host = rig.host(false, json!({"elicitation": {}}), None);
    let (process, call) = rig.busy(&host, "c");
    let requests = format!("{{'k':{FORM},'l':{FORM},'m':{{'method':'roots/list'}}}}");
    process.answers(
        &call,
        &format!("{{'resultType':'input_required','requestState':'s','inputRequests':{requests}}}"),
    );
    host.answers(&host.gets(FORM), "{'n':1}");
    process.gets_nothing();
    host.answers(&host.gets(FORM), "{'n':2}");
    let answers = format!("{{'k':{{'n':1}},'l':{{'n':2}},'m':{GRANTED}}}");
    let again = process.gets(&format!(
        "{{'params':{{'name':'plain','requestState':'s','inputResponses':{answers}}}}}"
    ));
    process.answers(&again, "{'resultType':'input_required'}");
    let again = process.gets("{'params':{'requestState':null,'inputResponses':null}}");
    process.answers(&again, "{}");
    host.gets("{'id':1,'result':{}}");
}

#[test]
fn a_round_ends_with_its_own_call_alone() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "c");
    let questions = ["roots/list", "elicitation/create", "elicitation/create"].map(|method| {
        host.calls("c__plain");
        process.answers(&process.gets_call(), &pause(method));
        host.gets(&format!("{{'method':'{method}'}}"))
    });
    host.cancels(2);
    assert_eq!(host.gets(CANCELLED)["params"]["requestId"], questions[0]["id"]);
    host.refuses(&questions[1]);
    host.gets("{'id':3,'error':{'message':'no'}}");
    host.answers(&questions[2], "{}");
    let call = process.gets_call();
    rig.route(|router| router.mute(host.id));
    process.answers(&call, &pause("elicitation/create"));
    host.gets_error("has left");
}

#[test]
fn a_result_asks_only_what_its_server_may() {
    let rig = Rig::new();
    rig.change("d", |server| server.spec.policy.sampling = false);
    let (legacy, modern) = (rig.legacy(), rig.modern());
    for (host, server, expected) in [
        (&modern, "c", "{'result':{'inputRequests':{'k':{'params':{'systemPrompt':'[c]'}}}}}"),
        (&modern, "d", "{'error':{'message':'~--sampling'}}"),
        (&legacy, "d", "{'error':{'message':'~--sampling'}}"),
        (&modern, "a", "{'result':{'resultType':'complete','inputRequests':null}}"),
        (&legacy, "a", "{'result':{'inputRequests':{'k':{'params':null}}}}"),
    ] {
        let (process, call) = rig.busy(host, server);
        process.answers(&call, &pause("sampling/createMessage"));
        host.gets(expected);
    }
}

#[test]
fn a_legacy_error_that_asks_for_a_visit_is_a_question_for_a_modern_host() {
    let rig = Rig::new();
    let (legacy, modern, unable) = (rig.legacy(), rig.modern(), rig.host(true, json!({}), None));
    let process = rig.idle(&legacy, "b");
    let (tool, prompt) = ("{'name':'b__plain'}", "{'ref':{'name':'b__plain'}}");
    for (host, method, params, code, expected) in [
        (
            &modern,
            "tools/call",
            tool,
            -32042,
            "{'result':{'inputRequests':{'url-0':{'params':{'message':'[b]'}}}}}",
        ),
        (&modern, "tools/call", tool, 1, "{'error':{'code':1}}"),
        (&modern, "completion/complete", prompt, -32042, "{'error':{'code':-32603}}"),
        (&unable, "tools/call", tool, -32042, "{'error':{'code':-32021}}"),
        (&legacy, "tools/call", tool, -32042, "{'error':{'code':-32042}}"),
    ] {
        host.asks(method, params);
        let id = process.gets("{}")["id"].take();
        process.says(&format!(
            "'id':{id},'error':{{'code':{code},'data':{{'elicitations':[{{'mode':'url'}}]}}}}"
        ));
        host.gets(expected);
    }
}
