//! Past each limit comes a refusal that names it, from processes whose memory is capped.

use serde_json::{Value, json};

use crate::job::puppet::{PYTHON, has, tool};
use crate::mcp::rig::with_puppet;
use crate::remote::rig::Mock;
use crate::support::{Era, Host, PATIENCE, Ran, World, eventually};

const MEMORY: usize = 512 << 20;

/// Makes the daemon abort at more than [`MEMORY`].
pub fn cap_daemon(world: &World) {
    world.sh(&format!("prlimit --pid {} --data={MEMORY}:", world.daemon_pid().unwrap()));
}

/// A host whose bridge and daemon are capped.
pub fn capped_host(world: &World, era: Era) -> Host {
    let host = world.host(era);
    world.sh(&format!("prlimit --pid {} --data={MEMORY}:", host.child.id()));
    cap_daemon(world);
    host
}

/// Runs mcpctl with its memory and time capped, and returns all that it printed.
#[track_caller]
fn capped(world: &World, arguments: &[&str], status: i32) -> String {
    let caps = [&PATIENCE.as_secs().to_string(), "prlimit", &format!("--data={MEMORY}:"), "mcpctl"];
    let ran = Ran::of(world.program("timeout").args(caps).args(arguments)).expect(status);
    ran.stdout + &ran.stderr
}

fn refusal_of(host: &mut Host, line: String) -> String {
    host.send(line);
    host.sent.clear();
    host.wait_for(|message| message["error"].is_object())["error"]["message"].to_string()
}

#[test]
fn a_message_that_is_too_long_deep_or_wide_fails_alone() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = capped_host(&world, Era::Legacy);
    let process = host.identity();
    let call = |id: &str, params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"tools/call","params":{{{params}}}}}"#)
    };
    has(host.refused("p__echo", json!({"say": "x", "times": 64 << 20})), "64 MiB");
    let long = format!(r#""name":"p__echo","arguments":{{"say":"{}"}}"#, "x".repeat(64 << 20));
    has(refusal_of(&mut host, call("long", &long)), "64 MiB");
    has(refusal_of(&mut host, call(&"i".repeat(1024), "")), "1 KiB");
    has(refusal_of(&mut host, format!("[{}1]", "1,".repeat(1024))), "1024 messages");
    has(
        refusal_of(&mut host, call("wide", &("\"\":1,".repeat(12_000_000) + "\"a\":1"))),
        "100000 members",
    );
    has(refusal_of(&mut host, format!("[{}1]", "1,".repeat(30_000_000))), "1024 messages");

    // Payloads are not parsed, so their nesting has no limit and takes no stack.
    let deep = format!("{}{}", "[".repeat(1 << 20), "]".repeat(1 << 20));
    has(
        refusal_of(&mut host, call("deep", &format!(r#""name":"none","arguments":{deep}"#))),
        "none",
    );
    assert_eq!(host.identity(), process);
}

#[test]
fn lists_and_definitions_are_bounded() {
    let world = World::new();
    let described = |name, schema: &str| {
        format!(r#"{{"name":"{name}","inputSchema":{{"type":"object","default":{schema}}}}}"#)
    };
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let tools = [
        described("deep-enough", &nested(99)),
        described("too-deep", &nested(100)),
        described("too-large", &format!("\"{}\"", "x".repeat(1 << 20))),
    ];
    let tools = tools.map(|text| serde_json::from_str::<Value>(&text).unwrap());
    let (script, offer) = (world.fixture("puppet.py"), world.offer(&json!({"tools": tools})));
    let add = ["add", "p", "--yes", "--read", "offer", "--", PYTHON, &script, &offer];
    let (said, mut host) = (capped(&world, &add, 0), capped_host(&world, Era::Legacy));
    assert_eq!(host.tool_names(), ["p__deep-enough"]);
    has(&said, "nested more than 100 deep");
    has(&said, "larger than 1024 KiB");

    let resource = |number| json!({"uri": format!("note://{number}"), "name": "note"});
    let resources = Vec::from_iter((0..10_001).map(resource));
    world.offer(&json!({"tools": tools, "resources": resources}));
    world.ok(&["restart", "p"]);
    let listed = host.result("resources/list", json!({}));
    assert_eq!(listed["resources"].as_array().unwrap().len(), 10_000);

    let long = |number| json!({"uri": format!("note://{number}"), "name": "x".repeat(1_000_000)});
    world.offer(&json!({"tools": tools, "resources": Vec::from_iter((0..5).map(long))}));
    world.ok(&["restart", "p"]);
    assert_eq!(host.result("resources/list", json!({}))["resources"].as_array().unwrap().len(), 4);

    world.offer(&json!({"tools": vec![1; 100_001]}));
    has(capped(&world, &["restart", "p"], 1), "at most 10000 items");
    let many = Vec::from_iter((0..10_001).map(|number| tool(&format!("t{number}"), "")));
    world.offer(&json!({"tools": many}));
    has(capped(&world, &["restart", "p"], 1), "limit of 10000 items");
    has(capped(&world, &["verify", "p"], 1), "limit of 10000 items");
}

#[test]
fn logs_secrets_and_files_are_bounded() {
    let world = World::new();
    world.add_puppet(&[]);
    let mut host = capped_host(&world, Era::Legacy);
    host.eval("[print('x' * 1000, file=sys.stderr) for _ in range(8000)] and print('y' * 20_000_000, file=sys.stderr)");
    host.eval("print('the end', file=sys.stderr, flush=True)");
    eventually("all is logged", || {
        world.sh("tail -c 99 .local/state/mcpctl/logs/p.log").contains("the end")
    });
    let bytes: usize = world.sh("cat .local/state/mcpctl/logs/* | wc -c").trim().parse().unwrap();
    assert!((2 << 20..4200 << 10).contains(&bytes), "{bytes}");

    has(capped(&world, &["add", &"n".repeat(33), "--", "true"], 2), "32");
    has(world.session(&["yes | mcpctl secret set p KEY"]), "at most 64 KiB");
    has(world.session(&["truncate -s 65M host.json; mcpctl import host.json"]), "at most 64 MiB");
}

#[test]
fn a_search_and_its_results_are_bounded() {
    let world = World::new();
    let tools = Vec::from_iter((0..26).map(|number| tool(&format!("t{number}"), "Counts.")));
    let (script, offer) = (world.fixture("puppet.py"), world.offer(&json!({"tools": tools})));
    world.add("p", &["--read", "offer"], &[PYTHON, &script, &offer]);
    world.ok(&["profile", "create", "default", "--search"]);
    let mut host = capped_host(&world, Era::Legacy);
    let found =
        host.call("search_tools", json!({"query": format!("{:2000}", "count"), "limit": 99}));
    assert_eq!(found.matches("Counts.").count(), 25);
    has(host.refused("search_tools", json!({"query": format!("{:2001}", "count")})), "2000 bytes");
}

#[test]
fn an_oauth_document_is_bounded() {
    let world = World::new();
    let mut mock = Mock::start(&world, json!({"era": "Legacy", "epoch": 1}));
    mock.set("scopes", json!(["x".repeat(1 << 20)]));
    has(Ran::of(&mut world.adding("r", &mock.url)).expect(1).stderr, "limit");
    mock.set("scopes", json!(["x".repeat(1_000_000)]));
    world.add_remote("r", &mock.url, &[]);
}
