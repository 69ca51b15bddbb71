//! A legacy server's error that asks for a visit to a URL.

use serde_json::json;

use super::peers::{Host, Process};
use super::rig::Rig;

fn demand(rig: &Rig, host: &Host) -> Process {
    let (process, call) = rig.busy(host, "a");
    let data = "{'elicitations':[{'mode':'url','url':'u','elicitationId':'e','message':'[b] Go'}]}";
    process.says(&format!(
        "'id':{},'error':{{'code':-32042,'message':'m','data':{data}}}",
        call["id"]
    ));
    process
}

fn host(rig: &Rig, is_modern: bool) -> Host {
    rig.host(is_modern, json!({"elicitation": {"url": {}}}), None)
}

#[test]
fn it_bears_the_servers_name_and_goes_only_to_a_host_that_takes_urls() {
    let rig = Rig::new();
    let (able, unable) = (host(&rig, false), rig.host(false, json!({}), None));
    demand(&rig, &able);
    able.gets("{'error':{'code':-32042,'data':{'elicitations':[{'message':'[a] [b] Go'}]}}}");
    demand(&rig, &unable);
    unable.gets("{'error':{'code':-32601,'data':null}}");
}

#[test]
fn the_call_is_made_again_only_if_the_user_agrees() {
    let rig = Rig::new();
    let host = host(&rig, true);
    let process = demand(&rig, &host);
    host.gets("{'result':{'inputRequests':{'url-0':{'params':{'message':'[a] [b] Go'}}}}}");
    let retry = |action| {
        let answers = format!("{{'url-0':{{'action':'{action}'}}}}");
        host.asks("tools/call", &format!("{{'name':'a__plain','inputResponses':{answers}}}"));
    };
    for action in ["decline", "cancel"] {
        retry(action);
        host.gets_error("declined");
    }
    process.gets_nothing();
    retry("accept");
    process.gets_call();
}
