//! Who hears of a resource's updates.

use mcpctl_protocol::meta::SUBSCRIPTION;
use serde_json::Value;

use super::peers::{CANCELLED, Host, Process, RESULT};
use super::rig::{Rig, SECOND};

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
