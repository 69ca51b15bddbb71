//! Each limit on a number admits what is just within it, and refuses the next.

use std::sync::Arc;

use super::peers::RESULT;
use super::rig::Rig;
use super::tasks;

fn repeated(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

#[test]
fn a_host_has_4096_calls_in_flight() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    (0..=4096).for_each(|_| host.calls("b__plain"));
    host.gets("{'id':4097,'error':{'message':'~in flight'}}");
    other.calls("b__plain");
}

#[test]
fn a_batch_holds_1024_messages() {
    let host = Rig::new().legacy();
    let ping = "{'jsonrpc':'2.0','id':1,'method':'ping'}";
    host.writes(&repeated(ping, 1025));
    host.gets_error("1024 messages");
    host.writes(&repeated(ping, 1024));
    assert_eq!(host.gets_all().len(), 1024);
}

#[test]
fn a_process_has_64_questions_open() {
    let rig = Rig::new();
    rig.change("b", |server| server.spec.policy.share = None);
    for (host, shown) in [(rig.legacy(), 64), (rig.modern(), 1)] {
        let (process, _) = rig.busy(&host, "a");
        (0..=64).for_each(|id| process.asks(&id.to_string(), "elicitation/create"));
        process.gets("{'id':'64','error':{'message':'~64 questions'}}");
        assert_eq!(host.gets_all().len(), shown);
        let (other, _) = rig.busy(&host, "b");
        other.asks("q", "elicitation/create");
        host.gets("{}");
    }
}

#[test]
fn a_call_comes_back_for_input_32_times() {
    let rig = Rig::new();
    let host = rig.legacy();
    host.calls("c__plain");
    let process = rig.start();
    (0..=32).for_each(|_| process.answers(&process.gets_call(), "{'resultType':'input_required'}"));
    host.gets_error("more than 32");
}

#[test]
fn a_user_has_64_calls_to_confirm() {
    let rig = Rig::new();
    rig.profile("{'allow':['*'],'ask':['*']}");
    let host = rig.legacy();
    (0..=64).for_each(|_| host.calls("a__plain"));
    (0..64).for_each(|_| drop(host.gets("{'method':'elicitation/create'}")));
    host.gets_error("may wait");
}

#[test]
fn a_host_has_256_listens_of_1024_uris_of_8_kib() {
    let rig = Rig::new();
    rig.profile("{'allow':['c']}");
    let (modern, legacy) = (rig.modern(), rig.legacy());
    let listen = |uris: &str, tasks: &str| {
        modern.asks(
            "subscriptions/listen",
            &format!("{{'notifications':{{'resourceSubscriptions':{uris},'taskIds':{tasks}}}}}"),
        );
        modern.gets("{}")["error"].is_null()
    };
    let long = |length: usize| format!("'{}'", "x".repeat(length));
    assert_eq!([8190, 8191].map(|length| listen(&repeated(&long(length), 1), "[]")), [true, false]);
    assert_eq!([1022, 1023].map(|count| listen("['x','x']", &repeated("1", count))), [true, false]);
    assert_eq!((0..256).filter(|_| listen("[]", "[]")).count(), 254);

    let process = rig.start();
    let subscribe = |uri: &str| {
        legacy.asks("resources/subscribe", &format!("{{'uri':{uri}}}"));
    };
    subscribe(&long(8193));
    legacy.gets_error("up to 8192 bytes");
    subscribe(&long(8192));
    legacy.gets(RESULT);
    // One that is repeated counts once.
    (0..1024).for_each(|_| subscribe("'x'"));
    assert!(legacy.gets_all().iter().all(|answer| answer["error"].is_null()));
    process.gets_all();
}

#[test]
fn a_hosts_1025th_task_displaces_its_oldest_finished_one() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&host, "b");
    tasks::make(&other, &process, "b", "others");
    (0..1024).for_each(|task| drop(tasks::make(&host, &process, "b", &task.to_string())));
    process.notifies("tasks/status", "{'taskId':'5','status':'failed'}");
    host.gets("{}");
    for task in ["x", "y"] {
        tasks::make(&host, &process, "b", task);
    }
    for (owner, task, is_known) in
        [(&host, "5", false), (&host, "0", false), (&host, "1", true), (&other, "others", true)]
    {
        owner.asks("tasks/get", &format!("{{'taskId':'b:{task}'}}"));
        assert_eq!(
            [process.gets_all().len(), owner.gets_all().len()],
            [is_known, !is_known].map(usize::from)
        );
    }
}

#[test]
fn the_tasks_of_the_last_1024_cancelled_calls_are_cancelled() {
    let rig = Rig::new();
    let host = rig.modern();
    let process = rig.idle(&host, "a");
    for id in 2..=1026 {
        host.calls("a__slow");
        host.cancels(id);
    }
    for (call, task) in process.gets_all().iter().zip(["forgotten", "t"]) {
        process.answers(call, &format!("{{'task':{{'taskId':'{task}'}}}}"));
    }
    process.gets("{'method':'tasks/cancel','params':{'taskId':'t'}}");
}

#[test]
fn a_host_is_shown_50_000_uris_under_their_own_names() {
    let rig = Rig::new();
    rig.profile("{'allow':['a']}");
    let listed = (0..=50_000).map(|uri| format!(r#"{{"uri":"{uri}"}}"#)).collect();
    rig.change("a", |server| Arc::make_mut(&mut server.approved).resources = listed);
    let host = rig.legacy();
    let shown = rig.route(|router| router.resources_of(host.id));
    assert_eq!(shown[49_999..], [r#"{"uri":"49999"}"#, r#"{"uri":"mcpctl+a+50000"}"#]);
}
