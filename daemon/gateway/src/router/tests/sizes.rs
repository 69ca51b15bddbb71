//! The limits on bytes.

use mcpctl_protocol::{MAX_MESSAGE, compose};
use mcpctl_trust::{Definition, Kind};

use super::peers::{Host, RESULT};
use super::rig::{Rig, approved};
use crate::router::reply::{Gather, MAX_GATHERED};

/// The first and the last make up the limit exactly.
const AROUND_THE_LIMIT: [usize; 3] = [MAX_MESSAGE - 1000, 1001, 1000];

/// With `params` of so many bytes.
fn call_at_length(host: &Host, id: usize, bytes: usize) {
    let params = "{'name':'a__plain','x':'...'}";
    let call = format!("'id':{id},'method':'tools/call','params':{params}");
    host.says_at_length(&call, bytes - params.replace("...", "").len());
}

#[test]
fn a_peer_that_does_not_read_is_sent_no_more() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    host.lags(8 << 20);
    process.asks("q", "elicitation/create");
    process.gets_error("not keeping up");
    process.lags(MAX_MESSAGE + 1);
    host.calls("a__plain");
    host.gets_error("not reading");
    process.hangs_up();
    host.calls("b__plain");
    let starting = rig.launch();
    starting.lags(MAX_MESSAGE + 1);
    starting.lists(approved());
    host.gets_error("not reading");
    starting.hangs_up();
}

#[test]
fn nothing_is_sent_at_which_the_host_would_disconnect() {
    let rig = Rig::new();
    let host = rig.modern();
    host.says("'id':0,'method':'ping'");
    host.says("'id':0,'method':'initialize','params':{'protocolVersion':'x','clientInfo':{'name':'claude-code'}}");
    for _ in 0..2 {
        host.gets(RESULT);
    }
    let (process, call) = rig.busy(&host, "a");
    process.says_at_length(&format!("'id':{},'result':{{'x':'...'}}", call["id"]), 16_000_000);
    host.gets_error("over 16 MB");
}

#[test]
fn no_call_is_queued_behind_64_mib_of_others() {
    let host = Rig::new().legacy();
    // Each waits under its own name, without `a__`.
    let call = |id, bytes| call_at_length(&host, id, bytes + 3);
    call(1, MAX_MESSAGE - 1000);
    call(2, 1001);
    call(3, 100);
    host.gets("{'id':3,'error':{'message':'~not reading'}}");
    host.cancels(2);
    call(4, 1000);
    call(5, 100);
    call(6, 100);
    host.gets("{'id':6,'error':{'message':'~not reading'}}");
}

#[test]
fn calls_of_64_mib_in_all_wait_for_the_user() {
    let rig = Rig::new();
    rig.profile("{'allow':['*'],'ask':['*']}");
    let host = rig.legacy();
    let (asked, refused) = ("{'method':'elicitation/create'}", "{'error':{'message':'~64 MiB'}}");
    for (bytes, expected) in AROUND_THE_LIMIT.into_iter().zip([asked, refused, asked]) {
        call_at_length(&host, bytes, bytes);
        host.gets(expected);
    }
}

#[test]
fn questions_of_64_mib_in_all_wait_for_a_modern_host() {
    let rig = Rig::new();
    let host = rig.modern();
    let (process, _) = rig.busy(&host, "a");
    let empty = "{'x':'','message':'[a]'}".len();
    for (id, bytes) in [100, MAX_MESSAGE - 1100, 1001, 1000].into_iter().enumerate() {
        let question = "'method':'elicitation/create','params':{'x':'...'}";
        process.says_at_length(&format!("'id':{id},{question}"), bytes - empty);
    }
    host.gets(RESULT);
    process.gets("{'id':2,'error':{'message':'~64 MiB'}}");
}

#[test]
fn the_answers_to_a_batch_fit_one_message() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    let call = |id| {
        format!(
            "{{'jsonrpc':'2.0','id':{id},'method':'tools/call','params':{{'name':'a__plain'}}}}"
        )
    };
    host.writes(&format!("[{}]", [1, 2, 3].map(call).join(",")));
    let empty = "{'jsonrpc':'2.0','id':1,'result':{'x':''}}".len();
    for (call, bytes) in process.gets_all().iter().zip([100, MAX_GATHERED - 99, 100]) {
        process
            .says_at_length(&format!("'id':{},'result':{{'x':'...'}}", call["id"]), bytes - empty);
    }
    host.gets("{'id':1,'result':{}}");
    host.gets("{'id':2,'error':{'message':'~past the limit'}}");
    host.gets("{'id':3,'result':{}}");

    let gather = Gather::new(|responses| assert_eq!(responses[1], "12"));
    gather.add(" ".repeat(MAX_GATHERED - 2));
    gather.add("12");
    drop(gather);

    let gather = Gather::new(|responses| assert!(compose::array(responses).len() < MAX_MESSAGE));
    gather.add(" ".repeat(MAX_GATHERED));
    (0..1023).for_each(|_| gather.add(compose::result("1".repeat(1024), "{}")));
}

#[test]
fn a_host_that_lags_misses_updates_and_no_change_of_a_list() {
    let rig = Rig::new();
    let host = rig.modern();
    host.lags(8 << 20);
    let filter = "{'toolsListChanged':true,'resourceSubscriptions':['note://a']}";
    host.asks("subscriptions/listen", &format!("{{'notifications':{filter}}}"));
    let process = rig.start();
    process.gets("{'method':'resources/subscribe'}");
    let update = || process.notifies("resources/updated", "{'uri':'note://a'}");
    update();
    rig.profile("{'allow':['a']}");
    host.gets("{'method':'notifications/subscriptions/acknowledged'}");
    assert_eq!(host.changes(), "tools");
    update();
    host.gets("{'method':'notifications/resources/updated'}");
}

#[test]
fn a_page_ends_with_the_item_that_reaches_8_mib() {
    let rig = Rig::new();
    let padding = "x".repeat((1 << 20) - "{'name':'a__x','x':''}".len());
    let prompts = ["x", "y", "z"].map(|name| {
        Definition::new(Kind::Prompt, &format!(r#"{{"name":"{name}","x":"{padding}"}}"#)).unwrap()
    });
    for (server, count) in rig.world().servers.iter_mut().zip([2, 2, 2, 3]) {
        server.pins.approved = prompts[..count].into();
    }
    rig.install();
    let host = rig.legacy();
    host.asks("prompts/list", "{}");
    let cursor = host.gets(RESULT)["result"]["nextCursor"].take();
    host.asks("prompts/list", &format!("{{'cursor':{cursor}}}"));
    host.gets("{'result':{'prompts':[{'name':'d__z'}],'nextCursor':null}}");
}
