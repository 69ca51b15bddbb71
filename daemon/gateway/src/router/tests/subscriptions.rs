//! Who hears of a resource's updates.

use std::sync::Arc;

use mcpctl_protocol::meta::SUBSCRIPTION;
use mcpctl_trust::Features;
use serde_json::{Value, json};

use super::messages::FEATURES;
use super::peers::{CANCELLED, Host, Process, RESULT};
use super::rig::{Rig, SECOND, approved};
use crate::router::Router;

fn subscribe(host: &Host, uri: &str) {
    host.asks("resources/subscribe", &format!("{{'uri':'{uri}'}}"));
}

fn listen(host: &Host, uri: &str) {
    host.asks(
        "subscriptions/listen",
        &format!("{{'notifications':{{'resourceSubscriptions':['{uri}']}}}}"),
    );
    host.gets(&format!("{{'params':{{'notifications':{{'resourceSubscriptions':['{uri}']}}}}}}"));
}

/// The URIs by which each host hears of an update, in the name of a modern server's `listen`.
fn update<const N: usize>(
    process: &Process,
    listen: &Value,
    uri: &str,
    hosts: [&Host; N],
) -> [String; N] {
    process.notifies(
        "resources/updated",
        &format!("{{'uri':'{uri}','_meta':{{'{SUBSCRIPTION}':{}}}}}", listen["id"]),
    );
    hosts.map(|host| {
        host.gets_all().iter().map(|each| each["params"]["uri"].as_str().unwrap()).collect()
    })
}

#[test]
fn an_update_reaches_only_those_who_watch_that_uri_of_that_server() {
    let rig = Rig::new();
    rig.profile("{'allow':['b','d']}");
    let (legacy, modern, idle) = (rig.legacy(), rig.modern(), rig.legacy());
    let (process, other) = (rig.idle(&idle, "b"), rig.idle(&legacy, "d"));
    subscribe(&legacy, "row://1");
    process.answers(&process.gets("{'method':'resources/subscribe'}"), "{}");
    legacy.gets(RESULT);
    listen(&modern, "mcpctl+b+dir://a/");
    process.gets("{'method':'resources/subscribe','params':{'uri':'dir://a/'}}");
    for (process, uri, heard) in [
        (&process, "row://1", ["row://1", "", ""]),
        (&process, "row://1#part", ["row://1#part", "", ""]),
        (&process, "row://12", ["", "", ""]),
        (&process, "dir://a/b", ["", "mcpctl+b+dir://a/b", ""]),
        (&other, "row://1", ["", "", ""]),
    ] {
        assert_eq!(update(process, &Value::Null, uri, [&legacy, &modern, &idle]), heard);
    }
    rig.profile("{'allow':['b__plain','d']}");
    assert_eq!(process.gets_all().len(), 2);
    assert_eq!(update(&process, &Value::Null, "row://1", [&legacy]), [""]);
}

#[test]
fn a_server_is_subscribed_to_once_and_until_the_last_host_is_done() {
    let rig = Rig::new();
    rig.profile("{'allow':['b']}");
    let (first, second) = (rig.legacy(), rig.legacy());
    subscribe(&first, "row://1");
    let process = rig.start();
    process.refuses(&process.gets("{'method':'resources/subscribe'}"));
    first.gets_error("no");
    assert_eq!(update(&process, &Value::Null, "row://1", [&first]), [""]);
    for uri in ["row://1", "row://2"] {
        subscribe(&first, uri);
        process.answers(&process.gets("{'method':'resources/subscribe'}"), "{}");
        subscribe(&second, uri);
        for host in [&first, &second] {
            host.gets(RESULT);
        }
    }
    first.asks("resources/unsubscribe", "{'uri':'row://1'}");
    first.gets(RESULT);
    process.gets_nothing();
    assert_eq!(update(&process, &Value::Null, "row://1", [&first, &second]), ["", "row://1"]);
    rig.leave(&second);
    process.gets("{'method':'resources/unsubscribe','params':{'uri':'row://1'}}");
    process.crashes();
    rig.start().gets("{'method':'resources/subscribe','params':{'uri':'row://2'}}");
}

#[test]
fn a_modern_server_is_heard_through_one_listen_at_a_time() {
    let rig = Rig::new();
    rig.profile("{'allow':['c']}");
    let (modern, legacy) = (rig.modern(), rig.legacy());
    listen(&modern, "row://1");
    let process = rig.start();
    let old = process
        .gets("{'params':{'notifications':{'resourceSubscriptions':['row://1'],'taskIds':null}}}");
    subscribe(&legacy, "row://2");
    legacy.gets(RESULT);
    let new = process
        .gets("{'params':{'notifications':{'resourceSubscriptions':['row://1','row://2']}}}");
    let heard = |listens: [&Value; 2]| {
        listens.map(|listen| update(&process, listen, "row://1", [&modern]) != [""])
    };
    assert_eq!(heard([&old, &new]), [true, false]);
    process.notifies(
        "subscriptions/acknowledged",
        &format!("{{'_meta':{{'{SUBSCRIPTION}':{}}}}}", new["id"]),
    );
    assert_eq!(process.gets(CANCELLED)["params"]["requestId"], old["id"]);
    assert_eq!(heard([&old, &new]), [false, true]);

    process.answers(&old, "{}");
    rig.wait(SECOND);
    process.answers(&new, "{}");
    rig.wait(SECOND - 1);
    rig.route(Router::tick);
    modern.cancels(2);
    process.gets_nothing();
    rig.wait(1);
    let renewed = process.gets("{'method':'subscriptions/listen'}");
    assert_eq!(heard([&new, &renewed]), [false, true]);
    modern.cancels(2);
    process.gets_nothing();
    modern.cancels(1);
    process.gets("{'params':{'notifications':{'resourceSubscriptions':['row://2']}}}");
    rig.leave(&legacy);
    for _ in 0..2 {
        process.gets(CANCELLED);
    }
}

#[test]
fn a_crash_ends_the_subscription_that_it_cuts_off_and_no_other() {
    for (method, uri) in [("resources/read", "row://1"), ("resources/subscribe", "row://2")] {
        let rig = Rig::new();
        let host = rig.legacy();
        subscribe(&host, "row://1");
        let process = rig.start();
        process.answers(&process.gets("{}"), "{}");
        host.gets(RESULT);
        host.asks(method, &format!("{{'uri':'{uri}'}}"));
        process.gets("{}");
        process.crashes();
        host.gets_error("crashed");
        rig.start().gets("{'params':{'uri':'row://1'}}");
    }
}

#[test]
fn a_subscription_needs_the_capability_where_no_server_would_refuse_it() {
    let rig = Rig::new();
    let (legacy, modern) = (rig.legacy(), rig.host(true, json!({}), None));
    for server in ["a", "c"] {
        subscribe(&legacy, &format!("mcpctl+{server}+note://a"));
        let (process, features) = (rig.launch(), Features { subscribe: false, ..FEATURES });
        rig.route(|router| router.surveyed(process.id, features, approved()));
        match server {
            "a" => process.gets("{'method':'resources/subscribe'}"),
            _ => legacy.gets("{'error':{'code':-32601}}"),
        };
    }
    for (tasks, expected) in [("[]", "{'error':null}"), ("['c:t']", "{'error':{'code':-32021}}")] {
        modern.asks("subscriptions/listen", &format!("{{'notifications':{{'taskIds':{tasks}}}}}"));
        modern.gets(expected);
    }
}

#[test]
fn a_listen_starts_only_its_own_server_and_waits_for_its_survey() {
    let rig = Rig::new();
    rig.change("b", |server| Arc::make_mut(&mut server.approved).features.subscribe = false);
    let host = rig.modern();
    let filter = "{'resourceSubscriptions':['mcpctl+b+note://a']}";
    host.asks("subscriptions/listen", &format!("{{'notifications':{filter}}}"));
    host.gets("{'params':{'notifications':{'resourceSubscriptions':null,'taskIds':null}}}");
    listen(&host, "note://a");
    assert_eq!(rig.ordered(), "a");
    let process = rig.launch();
    process.gets_nothing();
    process.lists(approved());
    process.gets("{'method':'resources/subscribe'}");
}

#[test]
fn a_subscription_outlasts_a_failed_read_and_not_a_new_session() {
    let rig = Rig::new();
    let host = rig.legacy();
    subscribe(&host, "row://1");
    let process = rig.start();
    process.answers(&process.gets("{}"), "{}");
    host.gets(RESULT);
    host.asks("resources/read", "{'uri':'row://1'}");
    process.refuses(&process.gets("{}"));
    host.gets_error("no");
    assert_eq!(update(&process, &Value::Null, "row://1", [&host]), ["row://1"]);
    host.asks("initialize", "{'protocolVersion':'2025-11-25'}");
    host.gets(RESULT);
    assert_eq!(update(&process, &Value::Null, "row://1", [&host]), [""]);
}

#[test]
fn a_sessions_subscription_is_no_part_of_its_hosts_listen() {
    let rig = Rig::new();
    let host = rig.modern();
    host.asks("subscriptions/listen", "{'notifications':{}}");
    host.says("'id':0,'method':'initialize','params':{'protocolVersion':'2025-11-25'}");
    host.says("'id':2,'method':'resources/subscribe','params':{'uri':'row://1'}");
    let process = rig.start();
    process.answers(&process.gets("{'method':'resources/subscribe'}"), "{}");
    host.gets_all();
    host.cancels(1);
    assert_eq!(update(&process, &Value::Null, "row://1", [&host]), ["row://1"]);
}

#[test]
fn a_uri_that_is_not_renamed_keeps_its_spelling() {
    let rig = Rig::new();
    let (host, uri) = (rig.legacy(), r"row:\/\/1");
    subscribe(&host, uri);
    let process = rig.start();
    assert!(process.gets_text().contains(uri));
    process.notifies("resources/updated", &format!("{{'uri':'{uri}'}}"));
    assert!(host.gets_text().contains(uri));
}
