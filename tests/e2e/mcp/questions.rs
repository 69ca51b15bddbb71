//! What servers ask of users, models and hosts.

use serde_json::{Value, json};

use super::rig::{ERAS, form, in_each_pairing, roots, sampling, with_puppet};
use crate::faults::limits::capped_host;
use crate::support::{Era, World};

fn able() -> Value {
    json!({"elicitation": {}, "sampling": {}, "roots": {}})
}

#[test]
fn questions_carry_the_name_of_the_server_and_answers_come_back() {
    in_each_pairing(&["--sampling"], |world, era, _| {
        let mut host = world.host_with(era, able());
        let accepted = json!({"action": "accept", "content": {"ok": true}});
        let (seen, answer) = host.answer(form(), accepted.clone());
        assert_eq!((&seen["message"], answer), (&json!("[p] Sure?"), accepted));

        let reply =
            json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "Hi"}});
        let (seen, answer) = host.answer(sampling(), reply.clone());
        assert_eq!((&seen["systemPrompt"], answer), (&json!("[p] Be brief."), reply));
    });
}

#[test]
fn roots_are_cut_to_the_grants() {
    in_each_pairing(&[], |world, era, _| {
        let root = |path| json!({"uri": format!("file://{}", world.path(path))});
        let offered = json!({"roots": [root("private"), root("puppets/p/inner")]});
        let (_, answer) = world.host_with(era, able()).answer(roots(), offered);
        assert_eq!(answer, json!({"roots": [root("puppets/p/inner")]}));
    });
}

#[test]
fn a_question_that_cannot_be_put_fails_at_once() {
    in_each_pairing(&[], |world, era, _| {
        let mut host = world.host_with(era, able());
        assert!(host.refused("p__ask", sampling()).contains("allow p --sampling"));
        assert_eq!(host.count_received("Be brief"), 0);
        assert!(world.host(era).refused("p__ask", form()).contains("lacks a capability"));
    });
}

#[test]
fn a_shared_legacy_server_never_has_its_host_guessed() {
    let world = World::new();
    world.puppet("p", Era::Legacy.revision(), &["--share", "all"]);
    for era in ERAS {
        let mut host = world.host_with(era, able());
        assert!(host.refused("p__ask", form()).contains("no single host"));
        assert!(host.call("p__ask", roots()).contains(&world.path("puppets/p")));
        host.call("p__log", json!({"levels": ["emergency"]}));
        assert_eq!(host.count_received("notifications/message"), 0);
    }
    assert!(world.ok(&["logs", "p"]).contains("emergency"));
}

#[test]
fn a_parked_call_is_resumed_once_and_by_its_own_host() {
    let world = with_puppet(Era::Legacy, "");
    let [mut host, mut other] = [(); 2].map(|()| world.host_with(Era::Modern, able()));
    let mut call = json!({"name": "p__ask", "arguments": form()});
    let pause = host.result("tools/call", call.clone());
    let key = pause["inputRequests"].as_object().unwrap().keys().next().unwrap();
    call["requestState"] = pause["requestState"].clone();
    call["inputResponses"] = json!({key: {"action": "decline"}});

    assert_eq!(other.request("tools/call", call.clone())["error"]["code"], -32602);
    assert_eq!(host.result("tools/call", call.clone())["resultType"], "complete");
    assert_eq!(host.request("tools/call", call)["error"]["code"], -32602);
    assert_eq!(host.heard("tools/call").len(), 2, "the question and the journal");
}

#[test]
fn a_server_that_asks_without_end_fails_its_call() {
    let world = with_puppet(Era::Modern, "");
    let mut question = roots();
    question["forever"] = json!(true);
    assert!(
        capped_host(&world, Era::Legacy).refused("p__ask", question).contains("more than 32 times")
    );
}

#[test]
fn a_question_is_withdrawn_when_its_server_or_its_daemon_ends() {
    for server in ERAS {
        let world = with_puppet(server, "");
        let mut host = world.host_with(Era::Legacy, able());
        for is_daemon in [false, true] {
            let call = host.begin("tools/call", json!({"name": "p__ask", "arguments": form()}));
            let question = host.message("elicitation/create");
            match is_daemon {
                true => world.crash_daemon(),
                false => drop(host.refused("p__crash", json!({}))),
            }
            assert!(host.response(&call)["error"].is_object());
            let notice = host.message("notifications/cancelled");
            assert_eq!(notice["params"]["requestId"], question["id"]);
        }
    }
}

#[test]
fn a_change_of_roots_reaches_only_the_process_of_that_host() {
    let world = with_puppet(Era::Legacy, "");
    let method = "notifications/roots/list_changed";
    let mut hosts = [(); 2].map(|()| world.host_with(Era::Legacy, able()));
    assert_ne!(hosts[0].identity(), hosts[1].identity());
    hosts[0].send(json!({"jsonrpc": "2.0", "method": method}));
    assert_eq!(hosts.map(|mut host| host.heard(method).len()), [1, 0]);
}
