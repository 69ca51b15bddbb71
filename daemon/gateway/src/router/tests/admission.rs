//! Which calls reach a server.

use mcpctl_trust::Kind;
use serde_json::json;

use super::peers::{CANCELLED, RESULT};
use super::rig::{Rig, approved, changed, key, reduced};

#[test]
fn a_call_waits_for_the_survey_and_passes_only_as_pinned() {
    for (listing, refusal) in
        [(approved(), None), (changed(), Some("is held")), (reduced(), Some("does not offer"))]
    {
        let rig = Rig::new();
        let host = rig.legacy();
        host.calls("a__plain");
        host.calls("a__slow");
        let process = rig.launch();
        process.gets_nothing();
        process.lists(listing);
        match refusal {
            Some(text) => host.gets_error(text),
            None => drop(process.gets("{'params':{'name':'plain'}}")),
        }
        process.gets("{'params':{'name':'slow','task':null}}");
    }
}

#[test]
fn an_announced_change_holds_calls_until_the_lists_stand_still() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    process.notifies("tools/list_changed", "{}");
    host.calls("a__plain");
    process.notifies("tools/list_changed", "{}");
    assert_eq!(process.orders(), "survey");
    let mut other = approved();
    other.resources.clear();
    process.lists(other);
    assert_eq!(process.orders(), "survey");
    process.gets_nothing();
    process.lists(changed());
    host.gets_error("is held");
    rig.approve("a", &changed().definitions[0]);
    host.calls("a__plain");
    process.gets_call();
}

#[test]
fn a_block_holds_for_a_queued_call_and_starts_nothing_for_a_later_one() {
    let rig = Rig::new();
    let host = rig.legacy();
    host.calls("a__plain");
    host.asks("prompts/get", "{'name':'a__plain'}");
    rig.block("a", key(Kind::Tool, "plain"));
    rig.start().gets("{'method':'prompts/get'}");
    host.gets_error("blocked");
    let other = rig.legacy();
    other.calls("a__plain");
    other.gets_error("blocked");
    assert_eq!(rig.ordered(), "");
}

#[test]
fn what_a_profile_hides_is_unknown() {
    let prompt = "{'ref':{'type':'ref/prompt','name':'a__plain'}}";
    let template = "{'ref':{'type':'ref/resource','uri':'row://{id}'}}";
    for (method, params, sent) in [
        ("tools/call", "{'name':'a__plain'}", "{'name':'plain'}"),
        ("prompts/get", "{'name':'a__plain'}", "{'name':'plain'}"),
        ("completion/complete", prompt, "{'ref':{'name':'plain'}}"),
        ("completion/complete", template, template),
        (
            "completion/complete",
            "{'ref':{'type':'ref/resource','uri':'mcpctl+a+note://a'}}",
            "{'ref':{'uri':'note://a'}}",
        ),
    ] {
        let rig = Rig::new();
        let host = rig.modern();
        for (profile, refusal) in [("{'allow':['a__slow']}", "Unknown"), ("{}", "")] {
            rig.profile(profile);
            host.asks(method, params);
            host.gets_error(refusal);
        }
        assert_eq!(rig.ordered(), "");
        rig.profile("{'allow':['a']}");
        host.asks(method, params);
        rig.start().gets(&format!("{{'params':{sent}}}"));
    }
}

#[test]
fn a_completion_is_held_with_its_prompt() {
    let rig = Rig::new();
    let host = rig.legacy();
    rig.profile("{'allow':['a']}");
    rig.block("a", key(Kind::Prompt, "plain"));
    for (name, refusal) in [("a__plain", "blocked"), ("a__none", "Unknown")] {
        host.asks("completion/complete", &format!("{{'ref':{{'name':'{name}'}}}}"));
        host.gets_error(refusal);
    }
    assert_eq!(rig.ordered(), "");
}

#[test]
fn a_host_loses_its_calls_and_questions_with_a_server_that_is_hidden_from_it() {
    let rig = Rig::new();
    let (host, inside) = (rig.legacy(), rig.host(false, json!({}), Some("/work")));
    let [(own, _), (shared, _)] = ["a", "b"].map(|server| rig.busy(&host, server));
    inside.calls("b__plain");
    let kept = shared.gets_call();
    own.asks("q", "elicitation/create");
    host.gets("{'method':'elicitation/create'}");
    rig.profile("{'allow':['a__slow','b']}");
    host.gets_nothing();
    rig.profile("{'allow':['c__plain','b']}");
    host.gets_error("no longer offered");
    host.gets(CANCELLED);
    own.gets(CANCELLED);
    own.gets("{'id':'q','error':{}}");
    assert_eq!([own.orders(), shared.orders()], ["stop", ""]);
    rig.profile("{'allow':['b'],'deny_in':{'/work':['b']}}");
    inside.gets_error("no longer offered");
    shared.gets(CANCELLED);
    shared.answers(&kept, "{}");
    host.calls("b__plain");
    shared.gets_call();
}

#[test]
fn a_server_of_the_project_runs_once_for_each_and_not_without_one() {
    let rig = Rig::new();
    rig.change("c", |server| server.spec.command.push("${project}".into()));
    let [none, first, same, other] = [None, Some("/p"), Some("/p"), Some("/q")]
        .map(|project| rig.host(true, json!({}), project));
    none.calls("c__plain");
    none.gets_error("has none");
    let (process, _) = rig.busy(&first, "c");
    same.calls("c__plain");
    process.gets_call();
    rig.busy(&other, "c");
}

#[test]
fn a_request_needs_its_eras_method_and_greeting() {
    let rig = Rig::new();
    let (legacy, modern) = (rig.legacy(), rig.modern());
    for (able, unable, method) in
        [(&legacy, &modern, "tasks/list"), (&modern, &legacy, "server/discover")]
    {
        able.asks(method, "{}");
        able.gets(RESULT);
        unable.asks(method, "{}");
        unable.gets("{'error':{'code':-32601}}");
    }
    modern.says("'id':1,'method':'tools/call','params':{'name':'a__plain'}");
    modern.gets_error("first");
    modern.says("'id':1,'method':'ping'");
    modern.gets(RESULT);
    legacy.says("'id':7,'method':'tools/call','params':{'name':'a__slow','name':'a__plain'}");
    legacy.gets("{'id':7,'error':{}}");
    assert_eq!(rig.ordered(), "");
}

#[test]
fn search_mode_finds_and_calls_only_what_the_profile_shows() {
    let rig = Rig::new();
    rig.profile("{'allow':['a__plain'],'search':true}");
    let host = rig.legacy();
    assert_eq!(host.lists("tools"), "search_tools call_tool");
    let described = || (host.asks("tools/list", "{}"), host.gets(RESULT)["result"].take()).1;
    let before = described();
    let hidden = rig.world().servers.split_off(1);
    rig.install();
    assert_eq!(described(), before);
    rig.world().servers.extend(hidden);
    rig.profile("{'allow':['*'],'search':true}");
    assert_ne!(described(), before);
    rig.profile("{'allow':['a__plain'],'search':true}");
    let call = |tool: &str, arguments: &str| {
        host.asks("tools/call", &format!("{{'name':'{tool}','arguments':{arguments}}}"))
    };
    call("search_tools", "{'query':'plain slow'}");
    let found = host.gets("{'result':{'content':[{'text':'~a__plain'}]}}");
    assert_eq!(found.to_string().matches("__").count(), 1);
    for (tool, arguments, refusal) in [
        ("call_tool", "{'name':'a__slow'}", "Unknown"),
        ("call_tool", "{'name':'a__plain','x':1}", "go inside"),
        ("call_tool", "{'name':'a__plain','arguments':1}", "an object"),
        ("a__slow", "{}", "Unknown"),
        ("search_tools", &format!("{{'query':'{}'}}", "a".repeat(9000)), "at most"),
    ] {
        call(tool, arguments);
        host.gets_error(refusal);
    }
    call("call_tool", "{'name':'a__plain','arguments':{'x':1}}");
    host.calls("a__plain");
    let process = rig.start();
    process.gets("{'params':{'name':'plain','arguments':{'x':1}}}");
    process.gets_call();
}
