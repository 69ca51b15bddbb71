//! All that can pile up in the daemon is bounded: hosts, calls, questions, tasks and connections.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;

use super::limits::capped_host;
use crate::job::puppet::{has, lacks};
use crate::mcp::rig::{form, with_puppet};
use crate::mcp::web::Web;
use crate::remote::rig::Mock;
use crate::support::{Era, PATIENCE, World, eventually};

fn allow_many_descriptors() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
}

#[test]
fn a_host_has_bounded_calls_and_subscriptions() {
    let world = with_puppet(Era::Modern, "");
    let mut host = capped_host(&world, Era::Modern);
    let listen = |uris: Vec<String>| json!({"notifications": {"resourceSubscriptions": uris}});
    let mut refusal = |params| host.request("subscriptions/listen", params)["error"].to_string();
    has(
        refusal(listen((0..1025).map(|row| format!("row://{row}")).collect())),
        "1024 subscriptions",
    );
    has(refusal(listen(vec![format!("row://{}", "1".repeat(8 << 10))])), "8192 bytes");
    for _ in 0..256 {
        host.begin("subscriptions/listen", listen(Vec::new()));
        host.message("notifications/subscriptions/acknowledged");
    }
    has(host.request("subscriptions/listen", listen(Vec::new())).to_string(), "256 listens");

    world.quirk("p", "hang", json!(true));
    world.ok(&["disable", "p"]);
    world.ok(&["enable", "p"]);
    let mut host = world.host(Era::Legacy);
    let calls: Vec<_> =
        (0..4096).map(|_| host.begin("tools/call", json!({"name": "p__echo"}))).collect();
    has(host.refused("p__echo", json!({})), "4096 calls");
    host.cancel(&calls[0]);
    host.result("ping", json!({}));
    assert_eq!(world.server_processes()[0]["calls"], 4095);
}

#[test]
fn a_server_that_reads_nothing_has_a_bounded_queue() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = capped_host(&world, Era::Legacy);
    host.identity();
    host.begin("tools/call", json!({"name": "p__wedge"}));
    let params = format!(r#"{{"name":"p__echo","arguments":{{"say":"{}"}}}}"#, "x".repeat(8 << 20));
    for id in 100..110 {
        host.send(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#
        ));
    }
    has(host.response(&json!(109))["error"].to_string(), "not reading");
}

#[test]
fn the_host_after_the_last_is_told_so() {
    allow_many_descriptors();
    let world = World::new();
    let _first = capped_host(&world, Era::Legacy);
    let visit = || {
        let mut stream = UnixStream::connect(world.socket()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let _ = stream.write_all(b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n");
        let answer = BufReader::new(&stream).lines().next().unwrap().unwrap();
        (stream, answer)
    };
    let mut others: Vec<_> = (1..1024).map(|_| visit()).collect();
    others.iter().for_each(|(_, answer)| lacks(answer, "hosts"));
    has(visit().1, "at most 1024 hosts");
    others.pop();
    eventually("there is room again", || !visit().1.contains("hosts"));
}

#[test]
fn the_http_connection_after_the_last_is_told_so() {
    allow_many_descriptors();
    let world = World::new();
    let web = Web::start(&world);
    let mut others = Vec::from_iter((1..4096).map(|_| TcpStream::connect(&web.address).unwrap()));
    eventually("the last has room", || web.send("POST", &[], "{").status == 400);
    let is_refused = || {
        others.push(TcpStream::connect(&web.address).unwrap());
        let mut reply = web.send("POST", &[], "{");
        reply.status == 503
            && reply.message().unwrap().to_string().contains("4096 HTTP connections")
    };
    eventually("the next is refused", is_refused);
    drop(others);
    eventually("there is room again", || web.send("POST", &[], "{").status == 400);
}

#[test]
fn a_listening_port_has_bounded_connections() {
    allow_many_descriptors();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let world = World::new();
    world.add_puppet(&["--listen", &port.to_string()]);
    let mut host = capped_host(&world, Era::Legacy);
    host.eval(&format!(
        "listeners.append(socket.create_server(('127.0.0.1', {port}), backlog=300))"
    ));
    let mut streams = [(); 257].map(|()| TcpStream::connect(("127.0.0.1", port)).unwrap());
    streams[256].set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(streams[256].read(&mut [0]).unwrap(), 0);
    assert_eq!(host.eval("len([listeners[0].accept() for _ in range(256)])"), "ok: 256");
}

#[test]
fn few_questions_wait_for_the_user() {
    let world = with_puppet(Era::Legacy, "");
    world.ok(&["profile", "create", "default", "--ask", "p__echo"]);
    let _caps_the_daemon = capped_host(&world, Era::Legacy);
    for (tool, arguments, limit) in
        [("p__ask", form(), "64 questions"), ("p__echo", json!({}), "64 calls")]
    {
        let mut host = world.host_with(Era::Legacy, json!({"elicitation": {}}));
        for _ in 0..64 {
            host.begin("tools/call", json!({"name": tool, "arguments": arguments}));
            host.message("elicitation/create");
        }
        has(
            host.request("tools/call", json!({"name": tool, "arguments": arguments})).to_string(),
            limit,
        );
    }
}

#[test]
fn the_oldest_task_makes_room() {
    let world = with_puppet(Era::Legacy, "");
    let mut host = capped_host(&world, Era::Legacy);
    let create = |_| {
        host.result("tools/call", json!({"name": "p__task", "task": {}}))["task"]["taskId"].take()
    };
    let tasks = Vec::from_iter((0..1025).map(create));
    assert!(host.request("tasks/get", json!({"taskId": tasks[0]}))["error"].is_object());
    host.result("tasks/get", json!({"taskId": tasks[1]}));
}

#[test]
fn a_sandbox_has_bounded_connections() {
    allow_many_descriptors();
    let (world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || Vec::from_iter(listener.incoming()));
    world.add_puppet(&["--net", &format!("localhost:{port}")]);
    let mut host = capped_host(&world, Era::Legacy);
    let open = |count| {
        format!(
            "listeners.extend(socket.create_connection(('127.0.0.1', {port})) for _ in range({count}))"
        )
    };
    assert_eq!(host.eval(&open(512)), "ok: None");
    has(host.eval(&open(2)), "refused");
}

#[test]
fn a_sandbox_has_bounded_calls_that_block() {
    let world = World::new();
    world.add_puppet(&[]);
    let mut host = capped_host(&world, Era::Legacy);
    // Its queue takes one, and the rest block.
    host.eval("listeners.append(socket.create_server('/tmp/s', family=socket.AF_UNIX, backlog=0))");
    let dial = "connect('AF_UNIX', '/tmp/s')";
    assert_eq!(host.eval(dial), "ok: None");
    let work = format!(r#"lambda: listeners.append(run({{"code": "{dial}"}}))"#);
    let thread = format!("__import__('threading').Thread(target={work}, daemon=True)");
    lacks(host.eval(&format!("[{thread}.start() for _ in range(257)]")), "wrong");
    eventually("one has no room", || host.eval("listeners[1:]") == "ok: ['refused: ENOBUFS']");
}

#[test]
fn a_remote_server_has_bounded_requests_and_a_bounded_queue() {
    let world = World::new();
    let mock = Mock::start(&world, json!({"era": "Legacy"}));
    world.add_remote("r", &mock.url, &[]);
    let mut host = capped_host(&world, Era::Modern);
    let hang =
        |pad: usize| json!({"name": "r__act", "arguments": {"do": "hang", "pad": "x".repeat(pad)}});
    (0..129).for_each(|_| drop(host.begin("tools/call", hang(0))));
    eventually("they have arrived", || mock.count("tools/call hang") == 128);
    (0..8).for_each(|_| drop(host.begin("tools/call", hang(16 << 20))));
    has(host.request("tools/call", hang(0))["error"].to_string(), "was not run");
    assert_eq!(mock.count("tools/call hang"), 128);
}
