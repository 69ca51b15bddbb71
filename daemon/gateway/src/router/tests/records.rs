//! What the audit log and a server's log are told.

use mcpctl_trust::Kind;
use serde_json::Value;

use super::rig::{Rig, approved, changed, key};
use crate::hello::Hello;

/// These fields of each record of the event, since it last looked.
fn audited(rig: &Rig, event: &str, fields: &[&str]) -> Vec<String> {
    let lines = rig.route(|router| router.journal.take_unwritten());
    let records = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let chosen = |record: Value| {
        Vec::from_iter(fields.iter().filter_map(|field| record[field].as_str())).join(" ")
    };
    records.filter(|record| record["event"] == event).map(chosen).collect()
}

#[test]
fn a_refusal_is_audited_with_its_subject_reason_and_profile() {
    let rig = Rig::new();
    rig.profile("{'allow':['a','b']}");
    rig.block("a", key(Kind::Tool, "plain"));
    let host = rig.legacy();
    ["a__plain", "c__plain", "none", "b__plain"].iter().for_each(|tool| host.calls(tool));
    rig.launch().lists(changed());
    assert_eq!(host.gets_all().len(), 4);
    assert_eq!(
        audited(&rig, "call", &["profile", "server", "name", "outcome", "detail"]),
        [
            "default a plain refused blocked",
            "default c plain refused hidden",
            "default none refused unknown",
            "default b plain refused held"
        ]
    );
}

#[test]
fn a_call_is_audited_as_its_server_ended_it() {
    let rig = Rig::new();
    let host = rig.modern();
    for (server, answer, outcome) in [
        ("a", "'result':{'resultType':'input_required'}", "ok"),
        ("c", "'result':{'resultType':'input_required'}", "asked"),
        ("c", "'result':{}", "ok"),
        ("c", "'result':{'isError':true}", "error"),
        ("c", "'error':{'code':1,'message':'no'}", "error"),
    ] {
        let (process, call) = rig.busy(&host, server);
        process.says(&format!("'id':{},{answer}", call["id"]));
        host.gets("{}");
        assert_eq!(audited(&rig, "call", &["outcome"]), [outcome], "{answer}");
        process.crashes();
        assert_eq!(audited(&rig, "exit", &["server", "outcome"]), [format!("{server} error")]);
        rig.wait(2000);
    }
}

#[test]
fn an_exit_is_audited_with_how_long_the_process_lived() {
    let rig = Rig::new();
    let process = rig.idle(&rig.legacy(), "a");
    rig.wait(700);
    process.crashes();
    let lines = rig.route(|router| router.journal.take_unwritten());
    let exit: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!((&exit["event"], &exit["micros"]), (&"exit".into(), &700_000.into()));
}

#[test]
fn a_hold_is_audited_once() {
    let rig = Rig::new();
    let process = rig.idle(&rig.legacy(), "b");
    let holds = || audited(&rig, "hold", &["server"]).concat();
    assert_eq!(holds(), "");
    let mut listing = changed();
    for expected in ["b", ""] {
        process.lists(listing.clone());
        assert_eq!(holds(), expected);
        assert_eq!(
            rig.world().records["b"].findings.iter().filter(|each| each.is_held()).count(),
            1
        );
        listing.definitions.pop();
    }
}

#[test]
fn a_servers_log_takes_what_no_host_can_be_told() {
    let rig = Rig::new();
    let host = rig.legacy();
    let [own, shared] = ["a", "b"].map(|server| rig.idle(&host, server));
    let log = "'method':'notifications/message','params':{'level':'info'}";
    for (process, message, is_logged) in [
        (&own, log, false),
        (&shared, log, true),
        (&shared, "'method':'notifications/other'", false),
        (&shared, "'id':null,'error':{'code':1,'message':'no'}", true),
        (&shared, "'id':1000,'error':{'code':1,'message':'no'}", false),
    ] {
        process.says(message);
        assert_eq!(process.logged_lines.take(), usize::from(is_logged), "{message}");
    }
    host.gets("{'method':'notifications/message'}");
}

#[test]
fn a_launch_is_audited_once() {
    let rig = Rig::new();
    rig.idle(&rig.legacy(), "a").lists(approved());
    assert_eq!(audited(&rig, "launch", &["server", "outcome"]), ["a ok"]);
}

#[test]
fn a_host_is_labelled_with_the_profiles_in_force_or_the_one_that_is_missing() {
    let rig = Rig::new();
    rig.world().profiles = vec![
        ("default", "{'allow':[]}".into()),
        ("work", "{'allow':[],'with_default':true}".into()),
    ];
    rig.install();
    for (asked, label) in [("work", "work,default"), ("missing", "missing")] {
        let mut hello = Hello::new(None, 64);
        hello.profile = Some(asked.into());
        rig.route(|router| router.connect(hello, None));
        assert_eq!(rig.route(|router| router.host_status()).pop().unwrap().profile, label);
    }
}
