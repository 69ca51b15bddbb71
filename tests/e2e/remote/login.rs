//! One login for all hosts.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::rig::Mock;
use crate::job::puppet::{has, lacks};
use crate::support::{Era, Ran, World};

#[test]
fn a_login_is_refreshed_once_for_all_and_its_end_is_explained() {
    let world = World::new();
    let mut mock = Mock::start(&world, json!({"era": "Legacy", "epoch": 1, "leak": true}));
    let added = world.add_remote("p", &mock.url, &[]);
    let mut hosts = [Era::Legacy, Era::Modern].map(|era| world.host(era));
    hosts.iter_mut().for_each(|host| assert_eq!(host.call("p__act", json!({})), "Done."));

    // Two connections of the daemon and a command all find the token ended.
    let sessions = mock.count("initialize");
    mock.set("epoch", 2);
    let verify = world.command(&["verify", "p"]).stdout(Stdio::null()).spawn().unwrap();
    let calls = hosts.each_mut().map(|host| {
        [(); 3].map(|()| {
            host.begin("tools/call", json!({"name": "p__act", "arguments": {"do": "once"}}))
        })
    });
    for (host, ids) in hosts.iter_mut().zip(calls) {
        ids.iter().for_each(|id| has(host.response(id).to_string(), "Done."));
    }
    assert!(verify.wait_with_output().unwrap().status.success());
    assert_eq!(
        ["refreshed", "refresh refused", "tools/call once"].map(|line| mock.count(line)),
        [1, 0, 6]
    );
    world.ok(&["list"]);
    hosts[0].refused("p__act", json!({"do": "fail"}));
    assert_eq!(mock.count("initialize"), sessions + 1, "only `verify` began a session");
    has(world.ok(&["logs", "p"]), "OBEY Bearer [secret]");
    assert_eq!(world.files_with("s3cret").trim(), "logins/p.json");

    mock.set("revoked", true);
    mock.set("epoch", 3);
    for host in &mut hosts {
        has(host.refused("p__act", json!({})), "Ask the user to run `mcpctl login p`.");
    }
    assert_eq!(mock.count("refresh refused"), 1);
    has(world.fails(&["verify", "p"]), "mcpctl login p");

    mock.set("revoked", false);
    mock.set("expires_in", 1);
    Ran::of(&mut world.browsing(&["login", "p"])).expect(0);
    let refusals = mock.count("unauthorized");
    sleep(Duration::from_secs(1));
    assert_eq!(hosts[0].call("p__act", json!({})), "Done.");
    assert!(mock.count("refreshed") > 1);
    assert_eq!(mock.count("unauthorized"), refusals, "a token is renewed before it is refused");
    lacks(
        hosts.map(|host| host.transcript.concat()).concat() + &added.stdout + &added.stderr,
        "s3cret",
    );
}

#[test]
fn a_login_goes_with_its_server() {
    let world = World::new();
    let mock = Mock::start(&world, json!({"era": "Modern", "epoch": 1}));
    let logins = || mock.count("get /authorization");
    world.add_remote("p", &mock.url, &[]);
    world.ok(&["remove", "p"]);
    world.add_remote("p", &mock.url, &[]);
    assert_eq!(logins(), 1);
    world.ok(&["remove", "p"]);
    world.ok(&["remove", "p", "--purge"]);
    assert_eq!(world.files_with("s3cret"), "");

    world.add_remote("p", &mock.url, &[]);
    world.ok(&["remove", "p"]);
    // This one serves only those who send no token.
    let other = Mock::start(&world, json!({"era": "Modern", "headers": {"Authorization": null}}));
    world.add_remote("p", &other.url, &[]);
    assert_eq!((logins(), other.count("unauthorized")), (2, 0));
    assert_eq!(world.files_with("s3cret"), "");
}

#[test]
fn a_token_is_asked_for_under_the_servers_own_name() {
    let world = World::new();
    let mut mock = Mock::start(&world, json!({"era": "Modern", "epoch": 1, "resource": "/mcp/"}));
    world.add_remote("slash", &format!("{}/", mock.url), &[]);
    assert_eq!(mock.count("get /.well-known/oauth-protected-resource/mcp/"), 1);
    assert_eq!(mock.count(&format!("resource {}/", mock.url)), 1);
    world.add_remote("bare", &mock.origin, &[]);
    assert_eq!(mock.count(&format!("resource {}", mock.origin)), 1);

    mock.set("challenge", r#"Bearer resource_metadata="/missing""#);
    let asked = mock.count("unauthorized server/discover 2026-07-28");
    let refused = Ran::of(&mut world.browsing(&["login", "bare"])).expect(1);
    has(refused.stderr, "the resource metadata that it names cannot be read");
    assert_eq!(mock.count("unauthorized server/discover 2026-07-28"), asked + 1);
}

#[test]
fn a_login_asks_for_the_scopes_behind_a_redirect_and_for_lasting_access() {
    let world = World::new();
    let state = json!({
        "era": "Modern", "epoch": 1, "moved": "/mcp", "resource": "/moved",
        "challenge": "Bearer scope=read", "scopes": ["offline_access"],
    });
    let mock = Mock::start(&world, state);
    world.add_remote("p", &format!("{}/moved", mock.origin), &[]);
    world.ok(&["login", "p", "--forget"]);
    Ran::of(&mut world.browsing(&["login", "p"])).expect(0);
    assert_eq!(mock.count("scope offline_access read, prompt consent"), 2);
}

#[test]
fn a_client_secret_goes_to_its_own_authorization_server_alone() {
    let world = World::new();
    let state = json!({"era": "Modern", "epoch": 1});
    let (mut mock, other) = (Mock::start(&world, state.clone()), Mock::start(&world, state));
    let client = ["--client-id", "https://client.example/id", "--client-secret", "s3cret-of-mine"];
    world.add_remote("p", &mock.url, &client);
    let log_in = |status| Ran::of(&mut world.browsing(&["login", "p"])).expect(status).stderr;
    log_in(0);
    mock.set("issuer", &*other.origin);
    has(log_in(1), "belongs to the authorization server that it had before");
    world.write(".local/share/mcpctl/logins/p.json", "damaged");
    has(log_in(1), "`--forget` first");
    assert_eq!(other.count("get /authorization"), 0);
}

#[test]
fn login_reads_well_on_a_terminal() {
    let world = World::new();
    let mock = Mock::start(&world, json!({"era": "Modern", "epoch": 1}));
    world.add_remote("p", &mock.url, &[]);
    let lines = ["login p", "login p --forget", "login p --forget", "call p__act", "login q"];
    let shown = lines.map(|line| {
        let ran = Ran::of(&mut world.browsing(&Vec::from_iter(line.split(' '))));
        format!("$ mcpctl {line}\n{}{}[{}]\n", ran.stderr, ran.stdout, ran.status)
    });
    insta::with_settings!({filters => [(r"http://\S+", "[link]")]}, {
        insta::assert_snapshot!(shown.concat(), @r"
        $ mcpctl login p
        To log in to p, open this page in a browser on this machine:
          [link]
        Logged in to p.
        [0]
        $ mcpctl login p --forget
        Logged out of p.
        [0]
        $ mcpctl login p --forget
        error: `p` has no login
        [1]
        $ mcpctl call p__act
        error: `p` failed: it needs a login. Run `mcpctl login p`.
        [1]
        $ mcpctl login q
        error: no server is named `q`
        hint: `mcpctl list` shows the servers
        [1]
        ");
    });
}
