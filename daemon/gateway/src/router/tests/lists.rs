//! What each host is told that the servers have, and how often a process is surveyed.

use std::rc::Rc;
use std::time::Duration;

use mcpctl_trust::{Definition, Kind};

use super::peers::{CANCELLED, RESULT};
use super::rig::{Rig, SECOND, approved, changed, key, reduced};
use crate::launch::Listing;
use crate::router::Router;
use crate::search::CALL;

#[test]
fn a_list_leaves_out_what_is_hidden_blocked_or_held_and_hosts_are_told() {
    let rig = Rig::new();
    rig.profile("{'allow':['a__plain','b']}");
    let (host, modern) = (rig.legacy(), rig.modern());
    modern.asks("subscriptions/listen", "{'notifications':{'promptsListChanged':true}}");
    modern.gets("{'method':'notifications/subscriptions/acknowledged'}");
    assert_eq!(host.lists("tools"), "a__plain b__plain b__slow");
    let process = rig.idle(&host, "b");
    assert_eq!(host.changes(), "");
    process.lists(changed());
    assert_eq!([host.changes(), host.lists("tools")], ["tools", "a__plain b__slow"]);
    rig.block("b", key(Kind::Prompt, "plain"));
    assert_eq!(
        [host.changes(), modern.changes(), host.lists("prompts")],
        ["prompts", "prompts", "a__plain"]
    );
    rig.block("c", key(Kind::Tool, "plain"));
    assert_eq!(host.changes(), "");
    rig.profile("{'allow':['a__slow','b']}");
    assert!(host.changes().starts_with("tools"));
    for (profile, changes) in [("{'allow':[]}", true), ("{'allow':['none']}", false)] {
        rig.profile(profile);
        assert_eq!(!host.changes().is_empty(), changes);
    }
}

#[test]
fn instructions_come_only_from_servers_in_sight() {
    let rig = Rig::new();
    rig.approve("a", &Definition::new(Kind::Instructions, r#""Use it.""#).unwrap());
    let host = rig.modern();
    for (profile, instructions) in [
        ("{'allow':['a__plain']}", "'~Use it.'"),
        ("{'allow':['b']}", "null"),
        ("{'allow':['a'],'search':true}", "null"),
        ("{}", "'~cannot be read'"),
    ] {
        rig.profile(profile);
        host.asks("server/discover", "{}");
        host.gets(&format!("{{'result':{{'instructions':{instructions}}}}}"));
    }
}

#[test]
fn what_one_hosts_process_drops_goes_no_further_but_a_change_does() {
    for (server, has_served, listing, is_kept, held) in [
        ("a", true, reduced(), true, ""),
        ("a", false, reduced(), false, ""),
        ("b", true, reduced(), false, ""),
        ("a", true, changed(), false, "a"),
    ] {
        let rig = Rig::new();
        let (host, other, tool) = (rig.legacy(), rig.legacy(), format!("{server}__plain"));
        host.calls(&format!("{server}__slow"));
        let process = rig.launch();
        has_served.then(|| process.lists(approved()));
        process.lists(listing);
        process.gets_call();
        assert_eq!(
            [&host, &other].map(|host| host.lists("tools").contains(&tool)),
            [false, is_kept]
        );
        assert_eq!(rig.held(), held);
    }
}

#[test]
fn one_process_does_not_lift_the_hold_of_another() {
    let rig = Rig::new();
    let (first, second) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&first, "a");
    process.lists(changed());
    rig.idle(&second, "a");
    rig.idle(&second, "b");
    assert_eq!(rig.held(), "a");
    process.lists(approved());
    assert_eq!(rig.held(), "");
}

#[test]
fn an_unpinned_server_has_nothing_held() {
    let rig = Rig::new();
    rig.change("a", |server| server.spec.unpinned = true);
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    process.lists(changed());
    host.calls("a__plain");
    process.gets_call();
    host.asks("tools/list", "{}");
    host.gets("{'result':{'tools':[{'description':'new'},{},{'description':''},{},{},{},{},{}]}}");
    assert_eq!(rig.held(), "");
}

#[test]
fn a_list_waits_half_a_second_for_a_survey_under_way() {
    let rig = Rig::new();
    let (host, other) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&host, "a");
    let unrelated = rig.idle(&other, "a");
    let list = || {
        process.notifies("tools/list_changed", "{}");
        host.asks("tools/list", "{}");
    };
    list();
    let deadline = rig.world().now + Duration::from_millis(500);
    assert_eq!(rig.world().alarm, Some(deadline));
    unrelated.lists(approved());
    other.cancels(2);
    rig.leave(&other);
    rig.wait(499);
    host.gets_nothing();
    rig.wait(1);
    host.gets(RESULT);
    list();
    list();
    host.cancels(3);
    process.lists(approved());
    host.gets("{'id':4}");
    list();
    process.crashes();
    host.gets("{'id':5}");
    // A process that is only starting is not waited for.
    host.calls("a__plain");
    host.lists("tools");
}

#[test]
fn a_server_that_always_announces_a_change_makes_no_storm_and_starves_no_call() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    let version = std::cell::Cell::new(0);
    let surveys = |limit: usize, is_changing: bool| {
        let survey = |_: &usize| {
            let is_ordered = process.orders() == "survey";
            if is_ordered {
                version.set(version.get() + usize::from(is_changing));
                let mut listing = approved();
                listing.problems.resize(version.get(), String::new());
                process.notifies("tools/list_changed", "{}");
                process.lists(listing);
            }
            is_ordered
        };
        (0..limit).take_while(survey).count()
    };
    process.notifies("tools/list_changed", "{}");
    assert_eq!(surveys(20, false), 3);
    rig.wait(SECOND - 1);
    process.notifies("tools/list_changed", "{}");
    assert_eq!(surveys(20, false), 0);
    host.calls("a__plain");
    assert_eq!(surveys(3, true), 3);
    process.gets_nothing();
    assert_eq!(surveys(20, true), 1);
    process.gets_call();
    rig.wait(SECOND - 1);
    assert_eq!(surveys(20, true), 0);
    rig.wait(1);
    assert_eq!(surveys(20, false), 3);
}

#[test]
fn what_a_process_drops_is_its_hosts_own_once_it_has_been_sent_a_call() {
    for is_cancelled in [false, true] {
        let rig = Rig::new();
        let (host, other) = (rig.legacy(), rig.legacy());
        let (process, _) = rig.busy(&host, "a");
        is_cancelled.then(|| (host.cancels(1), process.gets(CANCELLED)));
        for _ in 0..2 {
            process.notifies("tools/list_changed", "{}");
        }
        process.lists(reduced());
        process.lists(reduced());
        let has_tool = [&host, &other].map(|host| host.lists("tools").contains("a__plain"));
        assert_eq!(has_tool, [false, true]);
    }
}

#[test]
fn a_call_allows_one_more_survey_in_a_storm() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    let is_surveyed = || {
        process.notifies("tools/list_changed", "{}");
        (process.orders() == "survey").then(|| process.lists(approved())).is_some()
    };
    assert!((0..3).all(|_| is_surveyed()));
    host.calls("a__plain");
    process.gets_call();
    assert_eq!([is_surveyed(), is_surveyed()], [true, false]);
    // A storm that brought no news is not taken up again.
    let pause_ends = rig.world().now + Duration::from_millis(SECOND);
    assert!(rig.world().alarm > Some(pause_ends));
    rig.wait(SECOND);
    rig.route(Router::tick);
    assert_eq!(process.orders(), "");
}

#[test]
fn instructions_name_their_server_unless_it_is_alone_and_come_once_with_a_search() {
    let rig = Rig::new();
    rig.change("a", |server| server.spec.no_prefix = true);
    rig.approve("a", &Definition::new(Kind::Instructions, r#""Use it.""#).unwrap());
    let host = rig.modern();
    for (allowed, instructions) in [("'a'", "Use it."), ("'a','b'", "~# Server a")] {
        rig.profile(&format!("{{'allow':[{allowed}]}}"));
        host.asks("server/discover", "{}");
        host.gets(&format!("{{'result':{{'instructions':'{instructions}'}}}}"));
    }
    let search =
        || host.asks("tools/call", "{'name':'search_tools','arguments':{'query':'plain slow'}}");
    search();
    host.gets_error("Unknown");
    rig.profile("{'allow':['a'],'search':true}");
    search();
    assert_eq!(host.gets(RESULT).to_string().matches("Use it.").count(), 1);
}

#[test]
fn the_resources_that_one_hosts_process_gains_are_shown_to_no_other() {
    for (has_served, shown) in [(true, "note://a"), (false, "own://1")] {
        let rig = Rig::new();
        rig.profile("{'allow':['a']}");
        let (host, other) = (rig.legacy(), rig.legacy());
        host.calls("a__plain");
        let process = rig.launch();
        has_served.then(|| process.lists(approved()));
        process.lists(Listing { resources: vec![r#"{"uri":"own://1"}"#.into()], ..approved() });
        process.gets_call();
        assert_eq!(other.lists("resources"), shown);
    }
}

#[test]
fn a_list_waits_for_the_survey_to_settle_and_ends_with_its_host() {
    let rig = Rig::new();
    rig.profile("{'allow':['b']}");
    let (host, leaving) = (rig.legacy(), rig.legacy());
    let process = rig.idle(&host, "b");
    leaving.calls("b__plain");
    process.answers(&process.gets_call(), "{}");
    leaving.gets(RESULT);
    for each in [&host, &leaving] {
        process.notifies("tools/list_changed", "{}");
        each.asks("tools/list", "{}");
    }
    rig.leave(&leaving);
    process.lists(reduced());
    host.gets_nothing();
    process.lists(approved());
    host.gets("{'result':{'tools':[{},{}]}}");
}

#[test]
fn a_list_of_resources_lets_no_call_pass_a_survey_under_way() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    process.notifies("tools/list_changed", "{}");
    host.asks("resources/list", "{}");
    host.calls("a__plain");
    process.gets_nothing();
    (0..2).for_each(|_| process.lists(approved()));
    process.gets_call();
    host.gets(RESULT);
}

#[test]
fn a_survey_that_finds_nothing_new_builds_no_new_offer() {
    let rig = Rig::new();
    let process = rig.idle(&rig.legacy(), "a");
    let offer = || rig.route(|router| router.processes[&process.id].offer.clone());
    for (listing, is_kept) in [(approved(), true), (reduced(), false)] {
        let before = offer();
        process.lists(listing);
        assert_eq!(Rc::ptr_eq(&before, &offer()), is_kept);
    }
}

#[test]
fn a_search_that_finds_nothing_and_a_name_that_is_no_text_are_explained() {
    let rig = Rig::new();
    rig.profile("{'allow':['a'],'search':true}");
    let host = rig.legacy();
    host.asks("tools/call", "{'name':'search_tools','arguments':{'query':'zebra'}}");
    host.gets("{'result':{'content':[{'text':'[]'},{'text':'~No tool matches'}]}}");
    host.asks("tools/call", &format!("{{'name':'{CALL}','arguments':{{'name':1}}}}"));
    host.gets_error("`name` must be");
}
