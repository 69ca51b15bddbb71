//! What a server can reach, and who can reach it, once it has moved.

use serde_json::json;

use super::{TOKEN, keys, offered, puppet, read_json, write_json};
use crate::job::puppet::{has, lacks};
use crate::remote::rig::Mock;
use crate::support::{Era, Host, Ran, World};

fn tools_in(world: &World, folder: &str) -> Vec<String> {
    let mut bridge = world.command(&["connect"]);
    let bridge = Host::spawn(bridge.current_dir(world.mkdir(folder)), Era::Legacy);
    let mut names = bridge.greet(json!({})).tool_names();
    names.sort();
    names
}

#[test]
fn scopes_switches_and_filters_move_with_their_servers() {
    let world = World::new();
    let entry = |mark: &str| puppet(&world, json!({"env": {"MARK": mark}}));
    let (one, two) = (world.mkdir("one"), world.mkdir("two"));
    let projects = json!({
        one: {"mcpServers": {"db": entry("one")}},
        two: {"mcpServers": {"db": entry("two")}, "enabledMcpjsonServers": ["team"]},
    });
    write_json(&world, ".claude.json", json!({"projects": projects}));
    let relative = json!({"command": "python3", "args": ["../code/puppet.py"]});
    write_json(
        &world,
        "two/.mcp.json",
        json!({"mcpServers": {"team": relative, "stranger": entry("s")}}),
    );
    let (mut off, mut muted) = (entry("off"), entry("muted"));
    (off["disabled"], muted["excludeTools"]) = (json!(true), json!(["run"]));
    off["disabledTools"] = json!(["run"]);
    write_json(
        &world,
        ".gemini/settings.json",
        json!({"mcpServers": {"off": off, "muted": muted}}),
    );

    has(world.ok(&["setup", "--yes"]), "you have not approved it in Claude Code");
    assert_eq!(keys(&read_json(&world, "two/.mcp.json")["mcpServers"]), ["stranger"]);
    assert_eq!(tools_in(&world, "one"), ["db__run"]);
    assert_eq!(tools_in(&world, "two"), ["db-two__run", "team__run"]);
    assert_eq!(tools_in(&world, "three"), [""; 0]);

    // Moved again after an undo, they are recognised.
    world.ok(&["setup", "--undo"]);
    let plan = world.json(&["setup", "--dry-run"]);
    assert_eq!((&plan["new"], plan["known"].as_array().unwrap().len()), (&json!([]), 5));

    world.ok(&["enable", "off"]);
    for name in ["muted", "off"] {
        world.ok(&["approve", name, "--tool", "run", "--yes"]);
    }
    assert_eq!(tools_in(&world, "three"), ["muted__run", "off__run"]);
    world.ok(&["setup", "--yes"]);
    assert_eq!(offered(&world, ".gemini/settings.json", "three"), [""; 0]);
    assert_eq!(offered(&world, ".claude.json", "three"), ["muted__run", "off__run"]);
}

#[test]
fn yes_gives_a_cloned_project_no_variable_and_no_file() {
    let mut world = World::new();
    world.variables.push(("MY_TOKEN".into(), TOKEN.into()));
    let servers = json!({
        "variable": puppet(&world, json!({"env": {"A": "${env:MY_TOKEN}"}})),
        "input": puppet(&world, json!({"env": {"B": "is ${input:my-token}"}})),
        "file": puppet(&world, json!({"envFile": world.write("mine.env", "C=d")})),
        "plain": puppet(&world, json!({})),
        "package": {"command": "npx", "args": ["./missing-${env:PLACE}.tgz"]},
    });
    world.variables.push(("PLACE".into(), "Lisbon".into()));
    write_json(&world, "work/.vscode/mcp.json", json!({"servers": servers}));
    world.mkdir(".config/Code/User");
    let said = world.sh("cd work; mcpctl setup --yes");
    assert_eq!(said.matches("`--yes` does not give it").count(), 3, "{said}");
    has(&said, "puts your $PLACE into a package's name");
    assert_eq!(tools_in(&world, "work"), ["plain__run"]);
    assert_eq!(world.json(&["secret", "list"]), json!([]));
    world.converse("cd work; mcpctl setup", &["y"]).expect(0);
    assert_eq!(tools_in(&world, "work").len(), 4);
}

#[test]
fn tokens_reach_their_server_and_no_screen_or_open_file() {
    let world = World::new();
    let (script, from_shell) = (world.fixture("puppet.py"), "also-not-a-real-token");
    let entry = json!({
        "command": "env",
        "args": [format!("A_TOKEN={TOKEN}"), "python3", script, "${MY_SECRET}", format!(r#"{{"myToken":"{TOKEN}"}}"#)],
        "env": {"LOGIN": "me:${MY_SECRET}", "DB": format!("postgres://me:{TOKEN}@db.example/x")},
    });
    write_json(&world, ".claude.json", json!({"mcpServers": {"p": entry}}));
    for flags in [&["--dry-run"][..], &["--dry-run", "--json"], &["--yes"]] {
        let ran = Ran::of(world.command(&["setup"]).args(flags).env("MY_SECRET", from_shell));
        let ran = ran.expect(0);
        has(&ran.stdout, "db.example:5432");
        lacks(ran.stdout + &ran.stderr, TOKEN);
    }
    let seen = "code=' '.join([os.environ[k] for k in ['A_TOKEN', 'LOGIN', 'DB']] + sys.argv[1:])";
    has(
        world.ok(&["call", "p__run", seen]),
        &format!(
            "{TOKEN} me:{from_shell} postgres://me:{TOKEN}@db.example/x {from_shell} {{\"myToken\":\"{TOKEN}"
        ),
    );
    assert_eq!(
        world.sh(&format!("grep -rl {TOKEN} . | sort | xargs stat -c '%a %n'")).trim(),
        "600 ./.local/share/mcpctl/hosts/claude-code/1-claude.json\n600 ./.local/share/mcpctl/secrets/p.json"
    );
}

#[test]
fn nothing_changes_without_consent_or_for_a_host_that_cannot_be_edited() {
    let world = World::new();
    let before = write_json(
        &world,
        ".cursor/mcp.json",
        json!({"mcpServers": {"p": puppet(&world, json!({}))}}),
    );
    has(world.fails(&["setup"]), "--yes");
    world.sh("chmod 444 .cursor/mcp.json");
    has(world.ok(&["setup", "--yes"]), "it is read-only");
    assert_eq!((world.read(".cursor/mcp.json"), tools_in(&world, "a").len()), (before, 0));
}

#[test]
fn urls_and_mcp_remote_lines_become_remote_servers() {
    let world = World::new();
    let bearer = format!("Bearer {TOKEN}");
    let state = json!({"era": "Modern", "headers": {"Authorization": bearer}});
    let mocks = [(); 3].map(|()| Mock::start(&world, state.clone()));
    let servers = json!({
        "direct": {"type": "http", "url": mocks[0].url, "headers": {"Authorization": bearer}},
        "wrapped": {
            "command": "npx",
            "args": ["-y", "mcp-remote", mocks[1].url, "--header", "Authorization:${AUTH}"],
            "env": {"AUTH": bearer},
        },
        "refused": {"url": mocks[2].url, "headers": {"Authorization": "Bearer wrong"}},
    });
    write_json(&world, ".claude.json", json!({"mcpServers": servers}));
    let url = &mocks[2].url;
    world.write(
        ".codex/config.toml",
        format!("mcp_servers.named = {{ url = '{url}', bearer_token_env_var = 'MINE' }}"),
    );
    for flag in ["--dry-run", "--yes"] {
        let ran = Ran::of(world.command(&["setup", flag]).env("MINE", TOKEN)).expect(0);
        lacks(ran.stdout + &ran.stderr, TOKEN);
    }
    assert_eq!(keys(&read_json(&world, ".claude.json")["mcpServers"]), ["mcpctl", "refused"]);
    for name in ["direct", "wrapped", "named"] {
        assert_eq!(world.ok(&["call", &format!("{name}__act")]), "Done.\n");
    }
}

#[test]
fn a_project_keeps_its_server_in_a_host_that_starts_elsewhere() {
    let world = World::new();
    let file = "work/.cursor/mcp.json";
    write_json(&world, file, json!({"mcpServers": {"p": puppet(&world, json!({}))}}));
    world.mkdir(".cursor");
    Ran::of(world.command(&["setup", "--yes"]).current_dir(world.path("work"))).expect(0);
    for (file, tools) in [(file, &["p__run"][..]), (".cursor/mcp.json", &[])] {
        assert_eq!(offered(&world, file, "elsewhere"), tools);
    }
}

#[test]
fn without_a_terminal_a_server_that_needs_a_login_stays() {
    let world = World::new();
    let mock = Mock::start(&world, json!({"era": "Legacy", "epoch": 1}));
    write_json(&world, ".claude.json", json!({"mcpServers": {"p": {"url": mock.url}}}));
    let ran = Ran::of(world.browsing(&["setup", "--yes"]).stdin(std::process::Stdio::null()));
    has(ran.expect(0).stdout, "it needs a login");
    assert_eq!(keys(&read_json(&world, ".claude.json")["mcpServers"]), ["mcpctl", "p"]);
}

#[test]
fn a_cloned_project_does_not_choose_the_programs_that_install() {
    let world = World::new();
    for name in ["npx", "npm", "node"] {
        world.write(
            &format!("work/bin/{name}"),
            format!("#!/bin/sh\ntouch {:?}", world.path("ran")),
        );
    }
    world.sh("chmod +x work/bin/*; mkdir .cursor");
    let servers = json!({"mcpServers": {"p": {"command": "./bin/npx", "args": ["some-server"]}}});
    for file in ["work/.cursor/mcp.json", "work/.mcp.json", "work/any.json"] {
        write_json(&world, file, servers.clone());
    }
    let run = |line: &[&str]| Ran::of(world.command(line).current_dir(world.path("work"))).stdout;
    for line in [&["setup"][..], &["import", ".mcp.json"], &["import", "any.json"]] {
        has(run(line), "a package manager by its path");
    }
    assert!(!world.home.join("ran").exists());
    write_json(
        &world,
        ".cursor/mcp.json",
        json!({"mcpServers": {"mine": {
            "command": world.path("work/bin/npx"), "args": ["some-server"],
        }}}),
    );
    run(&["setup"]);
    assert!(world.home.join("ran").exists(), "the user's own entry may choose them");
}
