//! Who may use the HTTP endpoint, and what a host is there.

use serde_json::{Value, json};

use super::rig::with_puppet;
use super::web::{Reply, Web};
use crate::support::{Era, Ran, World, eventually};

const SESSION: &str = "Mcp-Session-Id";

fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 2, "method": method, "params": params}).to_string()
}

fn initialize(web: &Web, headers: &[(&str, &str)]) -> Reply {
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    web.send("POST", headers, &request("initialize", params))
}

fn call(web: &Web, session: &str, tool: &str, arguments: Value) -> Reply {
    let params = json!({"name": tool, "arguments": arguments});
    web.send("POST", &[(SESSION, session)], &request("tools/call", params))
}

fn modern_call(web: &Web, tool: &str, arguments: Value) -> Reply {
    let envelope = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "progressToken": 1,
    });
    let headers =
        [("MCP-Protocol-Version", "2026-07-28"), ("Mcp-Method", "tools/call"), ("Mcp-Name", tool)];
    let params = json!({"name": tool, "arguments": arguments, "_meta": envelope});
    web.send("POST", &headers, &request("tools/call", params))
}

#[test]
fn a_long_result_is_whole_as_a_document_and_as_an_event() {
    let world = with_puppet(Era::Modern, "");
    let web = Web::start(&world);
    let long = |say| json!({"say": say, "times": 1 << 20});
    let mut events = modern_call(&web, "p__hold", long("ab"));
    assert_eq!(events.message().unwrap()["method"], "notifications/progress");
    let document = modern_call(&web, "p__echo", long("cd"));
    modern_call(&web, "p__release", json!({}));
    for (mut reply, say) in [(events, "ab"), (document, "cd")] {
        let answer = reply.message().unwrap();
        assert!(answer["result"]["content"][0]["text"] == say.repeat(1 << 20), "{say}");
    }
}

#[test]
fn it_is_off_by_default() {
    let world = World::new();
    let _host = world.host(Era::Legacy);
    let daemon = &world.json(&["status"])["daemon"];
    assert!(daemon["pid"].is_number() && daemon["http"].is_null());
}

#[test]
fn every_request_needs_a_token_and_a_local_host_and_origin() {
    let world = World::new();
    let web = Web::start(&world);
    let cases = [
        ("Origin", "http://localhost:3000", 200),
        ("Authorization", "", 401),
        ("Authorization", "Bearer mcpctl_wrong", 401),
        ("Authorization", &format!("Basic {}", web.token), 401),
        ("Host", "rebound.example", 403),
        ("Host", "", 403),
        ("Origin", "https://page.example", 403),
        ("Origin", "null", 403),
    ];
    for (name, value, status) in cases {
        assert_eq!(initialize(&web, &[(name, value)]).status, status, "{name}: {value}");
    }
    let session = initialize(&web, &[]).session;
    for method in ["GET", "DELETE", "OPTIONS"] {
        assert_eq!(web.send(method, &[(SESSION, &session), ("Authorization", "")], "").status, 401);
    }
}

#[test]
fn a_token_is_stored_hashed_and_revoking_it_ends_its_sessions() {
    let world = World::new();
    let web = Web::start(&world);
    let search = |text| Ran::of(world.program("grep").args(["-r", text, "."])).status;
    assert_eq!((search("first"), search(&web.token)), (0, 1));

    let second = format!("Bearer {}", world.ok(&["token", "create", "second"]).trim());
    let session = initialize(&web, &[]).session;
    let mut stream = web.send("GET", &[(SESSION, &session)], "");
    assert_eq!(stream.status, 200);
    let stolen = [(SESSION, session.as_str()), ("Authorization", &second)];
    assert_eq!(web.send("POST", &stolen, &request("ping", json!({}))).status, 404);

    world.ok(&["token", "revoke", "first"]);
    assert_eq!(stream.message(), None);
    assert_eq!(initialize(&web, &[]).status, 401);
    assert_eq!(initialize(&web, &[("Authorization", &second)]).status, 200);
}

#[test]
fn each_session_is_a_host_until_it_is_deleted() {
    let world = with_puppet(Era::Legacy, "");
    let web = Web::start(&world);
    let [first, second] = [(); 2].map(|()| initialize(&web, &[]).session);
    let process = |session| call(&web, session, "p__identity", json!({})).message().unwrap();
    assert_eq!(process(&first), process(&first));
    assert_ne!(process(&first), process(&second));
    assert_eq!(call(&web, "", "p__echo", json!({})).status, 400);

    let mut stream = web.send("GET", &[(SESSION, &first)], "");
    let subscribe = request("resources/subscribe", json!({"uri": "note://a"}));
    assert_eq!(web.send("POST", &[(SESSION, &first)], &subscribe).status, 200);
    call(&web, &first, "p__touch", json!({"uri": "note://a"}));
    assert_eq!(stream.message().unwrap()["method"], "notifications/resources/updated");

    for method in ["GET", "DELETE"] {
        let headers = [(SESSION, first.as_str()), ("MCP-Protocol-Version", "junk")];
        assert_eq!(web.send(method, &headers, "").status, 400);
    }
    assert_eq!(web.send("DELETE", &[(SESSION, &first)], "").status, 200);
    assert_eq!(call(&web, &first, "p__echo", json!({})).status, 404);
    assert_eq!(world.server_processes().len(), 1);
}

#[test]
fn in_the_modern_era_hanging_up_cancels_that_request_alone() {
    let world = with_puppet(Era::Modern, "");
    let web = Web::start(&world);
    let [left, mut stayed] =
        ["left", "stayed"].map(|say| modern_call(&web, "p__hold", json!({"say": say})));
    assert_eq!(stayed.message().unwrap()["params"]["message"], "stayed");
    drop(left);
    let mut host = world.host(Era::Modern);
    eventually("the server is told", || host.heard("notifications/cancelled").len() == 1);
    host.call("p__release", json!({}));
    assert_eq!(stayed.message().unwrap()["result"]["content"][0]["text"], "stayed");
}

#[test]
fn a_missing_capability_is_a_bad_request() {
    let world = with_puppet(Era::Legacy, "");
    let web = Web::start(&world);
    let mut reply = modern_call(&web, "p__ask", super::rig::form());
    assert_eq!((reply.status, &reply.message().unwrap()["error"]["code"]), (400, &json!(-32021)));
}

#[test]
fn a_body_that_is_broken_or_too_long_is_refused() {
    let world = World::new();
    let web = Web::start(&world);
    assert_eq!(web.send("POST", &[], "{").message().unwrap()["error"]["code"], -32700);
    let too_long = ((64 << 20) + 1).to_string();
    assert_eq!(web.send("POST", &[("Content-Length", &too_long)], "").status, 413);
    let chunk = format!("{:x}\r\n{}", (64 << 20) + 1, " ".repeat((64 << 20) + 1));
    let chunked = [("Content-Length", ""), ("Transfer-Encoding", "chunked")];
    assert_eq!(web.send("POST", &chunked, &chunk).status, 413);
}

#[test]
fn the_session_longest_idle_makes_room() {
    let world = World::new();
    let web = Web::start(&world);
    let sessions = Vec::from_iter((0..513).map(|_| initialize(&web, &[]).session));
    let ping =
        |session| web.send("POST", &[(SESSION, session)], &request("ping", json!({}))).status;
    assert_eq!([ping(&sessions[0]), ping(&sessions[1])], [404, 200]);
}

#[test]
fn a_session_that_stops_reading_is_refused_and_stalls_no_other() {
    let world = with_puppet(Era::Modern, "");
    let web = Web::start(&world);
    let [deaf, other] = [(); 2].map(|()| initialize(&web, &[]).session);
    let hold = json!({"name": "p__hold", "arguments": {"times": 24 << 20, "say": "x"}, "_meta": {"progressToken": 1}});
    let hold = request("tools/call", hold);
    let unread = [(); 4].map(|()| web.send("POST", &[(SESSION, &deaf)], &hold));
    let status = |session| call(&web, session, "p__release", json!({})).status;
    eventually("the session is refused", || status(&deaf) == 429);
    assert_eq!(status(&other), 200);
    drop(unread);
    eventually("it is served again", || status(&deaf) == 200);
}

#[test]
fn a_token_carries_its_project() {
    let world = World::new();
    let script = world.fixture("puppet.py");
    world.add("p", &["--read", "${project}"], &["/usr/bin/python3", &script]);
    world.write("work/name", "of the project");
    let mut web = Web::start(&world);
    let read = |web: &Web| {
        modern_call(web, "p__run", json!({"code": "read('name')"})).message().unwrap().to_string()
    };
    assert!(read(&web).contains("this host has none"));
    web.token = world.ok(&["token", "create", "second", "--project", "work"]).trim().into();
    assert!(read(&web).contains("ok: of the project"));
}
