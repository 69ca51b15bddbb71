//! Whose task it is.

use mcpctl_protocol::meta::RELATED_TASK;
use serde_json::{Value, json};

use super::peers::{CANCELLED, Host, Process, RESULT};
use super::rig::Rig;

pub fn make(host: &Host, process: &Process, server: &str, task: &str) -> Value {
    host.asks(
        "tools/call",
        &format!("{{'name':'{server}__plain','_meta':{{'progressToken':'p'}}}}"),
    );
    let call = process.gets_call();
    process.answers(&call, &format!("{{'task':{{'taskId':'{task}'}}}}"));
    host.gets(&format!("{{'result':{{'task':{{'taskId':'{server}:{task}'}}}}}}"));
    call
}

#[test]
fn a_task_is_known_only_to_the_first_host_that_was_given_it() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&host, "b");
    make(&host, &process, "b", "t");
    make(&other, &process, "b", "t");
    make(&other, &process, "b", "u");
    for method in ["tasks/get", "tasks/result", "tasks/cancel"] {
        other.asks(method, "{'taskId':'b:t'}");
        other.gets_error("Unknown task");
        host.asks(method, "{'taskId':'b:t'}");
        // An answer about one task makes no other.
        process.answers(
            &process.gets("{'params':{'taskId':'t'}}"),
            "{'taskId':'t','task':{'taskId':'v'}}",
        );
        host.gets("{'result':{'taskId':'b:t'}}");
    }
    host.asks("tasks/list", "{}");
    process.answers(&process.gets("{'params':{'taskId':'t'}}"), "{'taskId':'t'}");
    host.gets("{'result':{'tasks':[{'taskId':'b:t'}]}}");
    rig.leave(&host);
    for task in ["t", "u"] {
        (task == "t").then(|| make(&other, &process, "b", task));
        other.asks("tasks/get", &format!("{{'taskId':'b:{task}'}}"));
        process.gets("{'method':'tasks/get'}");
    }
}

#[test]
fn a_task_needs_both_sides_to_know_of_tasks_and_a_short_id() {
    let rig = Rig::new();
    rig.change("d", |server| std::sync::Arc::make_mut(&mut server.approved).features.tasks = false);
    let (able, unable) = (rig.modern(), rig.host(true, json!({}), None));
    let [shared, without] = ["c", "d"].map(|server| rig.idle(&able, server));
    for (host, process, server, length, refusal) in [
        (&able, &shared, "c", 1024, None),
        (&able, &shared, "c", 1025, Some("{'error':{'message':'Unknown task'}}")),
        (&able, &without, "d", 1, Some("{'error':{'message':'Unknown task'}}")),
        (&unable, &shared, "c", 1, Some("{'error':{'code':-32021}}")),
    ] {
        let task = "t".repeat(length);
        host.calls(&format!("{server}__plain"));
        process
            .answers(&process.gets_call(), &format!("{{'resultType':'task','taskId':'{task}'}}"));
        host.gets(RESULT);
        host.asks("tasks/get", &format!("{{'taskId':'{server}:{task}'}}"));
        refusal
            .map_or_else(|| process.gets("{'method':'tasks/get'}"), |refusal| host.gets(refusal));
    }
}

#[test]
fn status_and_progress_go_to_the_tasks_host_until_it_is_done() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&other, "b");
    make(&other, &process, "b", "u");
    let token = make(&host, &process, "b", "t")["params"]["_meta"].to_string();
    process.notifies("tasks/status", "{'taskId':'unknown'}");
    for status in ["working", "completed", "working"] {
        process.notifies("tasks/status", &format!("{{'taskId':'t','status':'{status}'}}"));
        process.notifies("progress", &token);
    }
    host.gets("{'params':{'taskId':'b:t'}}");
    host.gets("{'params':{'progressToken':'p'}}");
    host.gets("{'params':{'status':'completed'}}");
    host.gets("{'params':{'status':'working'}}");
    rig.idle(&host, "a").notifies("tasks/status", "{'taskId':'early'}");
    host.gets("{'params':{'taskId':'a:early'}}");
}

#[test]
fn a_modern_host_listens_only_to_its_own_tasks() {
    let rig = Rig::new();
    let (host, other) = (rig.modern(), rig.modern());
    let process = rig.idle(&host, "c");
    for (maker, task) in [(&host, "t"), (&host, "unheard"), (&other, "u")] {
        make(maker, &process, "c", task);
    }
    host.asks("subscriptions/listen", "{'notifications':{'taskIds':['c:t','c:u']}}");
    host.gets("{'params':{'notifications':{'taskIds':['c:t']}}}");
    process.gets("{'params':{'notifications':{'taskIds':['t']}}}");
    for params in [
        "{'taskId':'u'}",
        "{'taskId':'unheard'}",
        "{'taskId':'t','inputRequests':{'k':{'method':'other'}}}",
        "{'taskId':'t','_meta':{'io.modelcontextprotocol/subscriptionId':0}}",
        "{'taskId':'t','n':1}",
    ] {
        process.notifies("tasks", params);
    }
    host.gets("{'params':{'taskId':'c:t','n':1}}");
}

#[test]
fn a_tool_that_needs_a_task_is_a_plain_call_to_a_modern_host() {
    let rig = Rig::new();
    let host = rig.modern();
    let process = rig.idle(&host, "a");
    let begin = || {
        host.calls("a__slow");
        process.answers(&process.gets("{'params':{'task':{}}}"), "{'task':{'taskId':'t'}}");
        process.gets("{'method':'tasks/result','params':{'taskId':'t','task':null}}")
    };
    let wait = begin();
    process.asks("q", "elicitation/create");
    let pause = host.gets("{'result':{'resultType':'input_required'}}");
    host.asks(
        "prompts/get",
        &format!("{{'name':'a__plain','requestState':{}}}", pause["result"]["requestState"]),
    );
    host.gets_error("unknown, used or expired");
    host.retries("a__slow", &pause, "{'question-1':{}}");
    process.gets("{'id':'q'}");
    let related = |task| format!("'_meta':{{'{RELATED_TASK}':{task}}}");
    process.answers(&wait, &format!("{{'task':{{'taskId':'t'}},{}}}", related("{'taskId':'t'}")));
    host.gets(&format!("{{'id':4,'result':{{{}}}}}", related("null")));
    begin();
    host.cancels(5);
    process.gets(CANCELLED);
    process.gets("{'method':'tasks/cancel','params':{'taskId':'t'}}");
    host.calls("a__plain");
    process.gets("{'params':{'task':null}}");
}

#[test]
fn a_task_outlasts_a_cancelled_request_about_it() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    make(&host, &process, "a", "t");
    host.asks("tasks/result", "{'taskId':'a:t'}");
    process.gets("{'method':'tasks/result'}");
    host.cancels(3);
    process.gets(CANCELLED);
}

#[test]
fn a_server_is_not_told_of_anothers_tasks() {
    let rig = Rig::new();
    let host = rig.modern();
    let [process, _other] = ["c", "d"].map(|server| rig.idle(&host, server));
    make(&host, &process, "c", "t");
    host.asks("subscriptions/listen", "{'notifications':{'taskIds':['c:t']}}");
    host.gets("{'method':'notifications/subscriptions/acknowledged'}");
    process.gets("{'params':{'notifications':{'taskIds':['t']}}}");
}

#[test]
fn a_modern_host_gets_no_progress_once_its_call_is_answered() {
    let rig = Rig::new();
    let host = rig.modern();
    let process = rig.idle(&host, "c");
    process.notifies("progress", &make(&host, &process, "c", "t")["params"]["_meta"].to_string());
    host.gets_nothing();
}

#[test]
fn only_the_result_object_of_a_task_has_its_links_renamed() {
    let rig = Rig::new();
    let host = rig.modern();
    let process = rig.idle(&host, "c");
    make(&host, &process, "c", "t");
    let link = |uri| format!("{{'content':[{{'type':'resource_link','uri':'{uri}'}}]}}");
    for (method, given, shown) in [
        ("tasks/get", link("note://a"), link("mcpctl+c+note://a")),
        ("tasks/get", "'resource_link'".into(), "'resource_link'".into()),
        ("tools/call", link("note://a"), link("note://a")),
    ] {
        host.asks(method, "{'name':'c__plain','taskId':'c:t'}");
        process.answers(&process.gets("{}"), &format!("{{'result':{given}}}"));
        host.gets(&format!("{{'result':{{'result':{shown}}}}}"));
    }
}
