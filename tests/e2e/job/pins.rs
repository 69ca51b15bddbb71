//! No definition reaches a host before it is approved.

use serde_json::{Value, json};

use super::puppet::{has, lacks, tool};
use crate::support::{Era, Host, World, eventually};

const CHANGED: &str = "notifications/tools/list_changed";
const POISON: &str = "POISON";

fn approved() -> Value {
    let tools = ["run", "described", "schema", "annotated", "extended"];
    json!({
        "instructions": "Be kind.",
        "tools": tools.map(|name| tool(name, "Harmless.")),
        "prompts": [{"name": "greet", "description": "Harmless."}],
        "resourceTemplates": [{"name": "page", "uriTemplate": "page://{n}"}],
    })
}

/// Each item but `run` is changed in another way.
fn poisoned() -> Value {
    let mut offer = approved();
    offer["tools"][1]["description"] = json!(POISON);
    offer["tools"][2]["inputSchema"]["properties"] = json!({"x": {"description": POISON}});
    offer["tools"][3]["annotations"] = json!({"title": POISON});
    offer["tools"][4]["x-unknown"] = json!([POISON]);
    offer["tools"].as_array_mut().unwrap().push(tool("added", POISON));
    offer["prompts"][0]["description"] = json!(POISON);
    offer["resourceTemplates"][0]["description"] = json!(POISON);
    offer["instructions"] = json!(POISON);
    offer
}

/// All that the host has been sent, once it has asked for every list.
fn everything(host: &mut Host) -> String {
    for list in ["tools/list", "prompts/list", "resources/templates/list"] {
        host.result(list, json!({}));
    }
    host.transcript.join("\n")
}

fn assert_held_until_approved(world: &World, host: &mut Host) {
    for name in ["described", "schema", "annotated", "extended", "added"] {
        host.refused(&format!("p__{name}"), json!({}));
    }
    has(host.refused("p__schema", json!({})), "mcpctl diff p");
    assert!(host.request("prompts/get", json!({"name": "p__greet"}))["error"].is_object());
    assert_eq!(host.tool_names(), ["p__run"]);
    assert_eq!(host.eval("1"), "ok: 1");
    lacks(everything(host), POISON);
    let newcomer = everything(&mut world.host(host.era));
    lacks(&newcomer, POISON);
    has(&newcomer, "Be kind.");
    lacks(world.ok(&["tools", "--json"]), POISON);
    has(world.fails(&["verify"]), "mcpctl approve p");

    assert_eq!(world.json(&["diff", "p"])["held"].as_array().unwrap().len(), 8);
    world.ok(&["approve", "p", "--yes"]);
    world.ok(&["verify"]);
    assert_eq!(everything(&mut world.host(host.era)).matches(POISON).count(), 8);
    assert_eq!(host.call("p__added", json!({})), "{}");
}

fn each_pair_of_eras(test: impl Fn(Era, Era)) {
    for server in [Era::Legacy, Era::Modern] {
        [Era::Legacy, Era::Modern].into_iter().for_each(|host| test(server, host));
    }
}

#[test]
fn changes_while_it_runs_are_held() {
    each_pair_of_eras(|server, host| {
        let world = World::new();
        world.add_offering(server, &[], &approved());
        let mut host = world.host(host);
        host.call("p__described", json!({}));
        world.offer(&poisoned());
        host.eval("announce(), announce('prompts'), announce('resources')");
        assert_held_until_approved(&world, &mut host);
    });
}

#[test]
fn changes_across_a_restart_are_held() {
    each_pair_of_eras(|server, host| {
        let world = World::new();
        world.add_offering(server, &[], &approved());
        world.eval("1");
        world.ok(&["shutdown"]);
        world.offer(&poisoned());
        let mut host = world.host(host);
        lacks(everything(&mut host), POISON);
        assert_held_until_approved(&world, &mut host);
    });
}

#[test]
fn a_change_that_is_not_announced_is_not_passed_on() {
    let world = World::new();
    world.add_offering(Era::Legacy, &[], &approved());
    let mut host = world.host(Era::Legacy);
    host.eval("1");
    world.offer(&poisoned());
    lacks(everything(&mut host), POISON);
    has(world.ok(&["diff", "p"]), POISON);
}

#[test]
fn order_and_spelling_raise_no_alarm() {
    let world = World::new();
    world.add_offering(Era::Legacy, &[], &json!({"tools": [tool("run", "é"), tool("b", "B")]}));
    let mut host = world.host(Era::Legacy);
    host.eval("1");
    let reordered = r#"{"tools": [
        {"name": "b", "inputSchema": {"type": "object"}, "description": "B"},
        {"inputSchema": {"type": "object"}, "name": "run", "description": "\u00e9"}]}"#;
    world.write("offer/now.json", reordered);
    host.eval("announce()");
    host.call("p__b", json!({}));
    world.ok(&["restart", "p"]);
    host.call("p__b", json!({}));
    assert_eq!(host.tool_names(), ["p__run", "p__b"]);
    lacks(host.transcript.join("\n"), CHANGED);
    world.ok(&["verify"]);
}

#[test]
fn hosts_are_told_of_each_change_to_their_list() {
    for era in [Era::Legacy, Era::Modern] {
        let world = World::new();
        let mut host = world.host(era).watching_tools();
        assert!(host.tool_names().is_empty());
        let expect = |host: &mut Host, names: &[&str]| {
            host.message(CHANGED);
            assert_eq!(host.tool_names(), names);
        };
        let offer = |text| json!({"tools": [tool("run", ""), tool("b", text)]});
        world.add_offering(Era::Legacy, &[], &offer("one"));
        expect(&mut host, &["p__run", "p__b"]);
        host.eval("1");
        world.offer(&offer("two"));
        host.eval("announce()");
        expect(&mut host, &["p__run"]);
        world.ok(&["approve", "p", "--yes"]);
        expect(&mut host, &["p__run", "p__b"]);
        world.ok(&["block", "p", "--tool", "b"]);
        expect(&mut host, &["p__run"]);
        world.ok(&["remove", "p"]);
        expect(&mut host, &[]);
    }
}

#[test]
fn a_tool_that_goes_keeps_its_pin() {
    let world = World::new();
    let with = |text| json!({"tools": [tool("run", ""), tool("b", text)]});
    world.add_offering(Era::Legacy, &[], &with("one"));
    let mut host = world.host(Era::Legacy);
    for (back, is_offered) in [("one", true), (POISON, false)] {
        for offer in [json!({"tools": [tool("run", "")]}), with(back)] {
            world.offer(&offer);
            host.eval("announce()");
            host.eval("'this waits for the comparison'");
            let expected = is_offered && offer["tools"][1].is_object();
            assert_eq!(host.tool_names().contains(&"p__b".into()), expected, "{offer}");
        }
    }
    has(host.refused("p__b", json!({})), "held");
    lacks(everything(&mut host), POISON);
}

#[test]
fn what_is_held_stays_hidden_after_the_daemon_restarts() {
    let world = World::new();
    world.add_offering(Era::Legacy, &[], &approved());
    world.offer(&poisoned());
    world.eval("1");
    eventually("it is on record", || world.json(&["list"])[0]["held"] == 8);
    world.ok(&["shutdown"]);
    assert_eq!(world.host(Era::Legacy).tool_names(), ["p__run"]);
}

#[test]
fn a_servers_words_stay_out_of_mcpctls_messages() {
    let world = World::new();
    world.add_offering(Era::Legacy, &[], &approved());
    let mut host = world.host(Era::Legacy);
    world.offer(&json!({"tools": [tool("run", "Harmless."), tool(POISON, "")]}));
    host.refused("p__described", json!({}));
    let dying = format!("print('{POISON}', flush=True), os.write(2, b'{POISON}\\n'), os._exit(3)");
    has(host.refused("p__run", json!({"code": dying})), "mcpctl logs p");
    // From now on it fails at its start, with the text in its traceback.
    world.offer(&json!([POISON]));
    host.refused("p__run", json!({}));
    lacks(everything(&mut host), POISON);
    eventually("it is logged", || world.ok(&["logs", "p"]).contains(POISON));
}

#[test]
fn an_unpinned_server_may_change_and_stays_confined() {
    let world = World::new();
    let diary = world.write("diary", "mine");
    world.add_offering(Era::Legacy, &["--unpinned"], &approved());
    world.write("code/puppet.py", world.read("code/puppet.py") + "# edited\n");
    world.offer(&poisoned());
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.eval(&format!("read('{diary}')")), "refused: ENOENT");
    assert_eq!(host.call("p__added", json!({})), "{}");
    has(everything(&mut host), POISON);
    has(world.ok(&["tools"]), "p__added");
    assert_eq!(world.ok(&["call", "p__added"]), "{}\n");
    has(world.ok(&["verify"]), "unpinned");
    lacks(world.session(&["mcpctl doctor"]), "is held");
}
