//! A newcomer's mistakes, each answered with the next step.

use serde_json::json;

use crate::job::puppet::{PYTHON, has, lacks, tamper};
use crate::supply::registry::{Registry, npm_server};
use crate::support::{Era, World};

#[test]
fn in_the_line_of_add() {
    let world = World::new();
    insta::assert_snapshot!(world.session(&[
        "mcpctl add files npx -y some-server",
        "mcpctl add uvx some-server",
        "mcpctl add files --read a b -- npx some-server",
        "mcpctl add hosted https://mcp.example.com/mcp",
        "mcpctl add hosted -- https://mcp.example.com/mcp",
        "mcpctl add files -- 'npx some-server'",
        "mcpctl add files -- @scope/some-server",
    ]));
    has(world.session(&["mcpctl add p uvx some-server --flag"]), "`--` must stand before");
    has(world.session(&["mcpctl add p --raed a"]), "a similar argument exists");
    let script = world.fixture("puppet.py");
    has(world.fails(&["add", "p", "--", PYTHON, &script, "--yes"]), "put it before `--`");
    let no_folder = "no folder to work in";
    has(world.add("p", &["--policy", "git"], &[PYTHON, &script]), no_folder);
    let flags = ["--policy", "git", "--read", &world.mkdir("site"), "-e", "A=b"];
    lacks(world.add("q", &flags, &[PYTHON, &script]), no_folder);
    let unquoted = format!(r#"mcpctl add e --policy git -- {PYTHON} {script} -r "${{project}}""#);
    has(world.session(&[&unquoted]), "write '${project}' in single quotes");
    // A space in a program's path is no slip.
    world.add("r", &[], &[&world.executable("my code/run", world.read("code/puppet.py"))]);
}

#[test]
fn a_server_that_needs_a_real_project_is_added_from_one() {
    let world = World::new();
    let code = world.read(&world.fixture("puppet.py"));
    let picky = world.write("picky/server.py", format!("import os\nos.stat('.git')\n{code}"));
    world.mkdir("site/.git");
    let add = format!("mcpctl add p --yes --read '${{project}}' -- {PYTHON} {picky}");
    has(world.session(&[&add]), "add it from a project's folder");
    has(world.sh(&format!("cd site; {add}")), "Added p.");
}

#[test]
fn add_names_the_hosts_while_none_has_mcpctl() {
    let (world, step) = (World::new(), "run `mcpctl install cursor`");
    world.write(".cursor/mcp.json", "{}");
    let script = world.fixture("puppet.py");
    has(world.add("p", &[], &[PYTHON, &script]), step);
    world.ok(&["install", "cursor", "--yes"]);
    lacks(world.add("q", &[], &[PYTHON, &script]), step);
}

#[test]
fn allow_tells_of_a_folder_that_the_command_must_name() {
    let name = "@modelcontextprotocol/server-filesystem";
    let mut package = npm_server("1.0.0", json!({"name": name}));
    package["name"] = name.into();
    let (registry, step) = (Registry::new(&[package]), "add it to `command`");
    let world = &registry.world;
    let [notes, old, drafts] = ["notes", "notes/old", "drafts"].map(|path| world.mkdir(path));
    world.add("files", &[], &["npx", name, &notes]);
    has(world.ok(&["allow", "files", "--write", &drafts]), step);
    lacks(world.ok(&["allow", "files", "--write", &old]), step);
    world.add_puppet(&[]);
    lacks(world.ok(&["allow", "p", "--write", &drafts]), step);
}

#[test]
fn in_a_call() {
    let world = World::new();
    let properties = json!({"path": {"type": "string"}, "fail": {"type": "boolean"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["path"]});
    let offer = json!({"tools": [{"name": "read", "inputSchema": schema}]});
    world.add_offering(Era::Legacy, &[], &offer);
    world.add("here", &["--read", "${project}"], &[PYTHON, &world.fixture("puppet.py")]);
    insta::assert_snapshot!(world.session(&[
        "mcpctl call p",
        "mcpctl call p read",
        "mcpctl call p__read notes",
        r#"mcpctl call p__read '{"path":"notes"}'"#,
        "mcpctl call p__read fail=true",
        "mcpctl call p__read fail=true path=notes pth=notes",
        "mcpctl call p__read fail=true path=notes",
        "mcpctl call p__read fail=yes path=notes",
        "mcpctl block p --tool read",
        "mcpctl call p__read",
        "mcpctl call here__run",
    ]));
    lacks(world.ok(&["list"]), "failed");
}

#[test]
fn a_terminal_gets_no_image_data_and_no_silent_bridge() {
    let world = World::new();
    world.add_puppet(&[]);
    let image = r#"{"content":[{"type":"image","mimeType":"image/png","data":"AAAA"}]}"#;
    let code = format!("send(id=request['id'], result={image})");
    world.write("arguments", json!({"code": code}).to_string());
    let call = r#"mcpctl call p__run --args "$(cat arguments)""#;
    let shown = world.converse(call, &[]).stdout;
    has(&shown, "[image/png, which `--json` prints]");
    lacks(&shown, "AAAA");
    has(world.sh(call), "AAAA");
    has(world.converse("timeout --foreground 2 mcpctl connect", &[]).stdout, "Hosts run this");
}

#[test]
fn in_files_and_names() {
    let world = World::new();
    let script = world.fixture("puppet.py");
    world.add("notes", &[], &[PYTHON, &script]);
    has(world.fails(&["rollback", "notes"]), "not installed from a package");
    has(world.sh("echo value | mcpctl secret set nots KEY"), "if you meant `notes`");

    world.ok(&["export", "--output", "team.json"]);
    world.sh("ssh-keygen -q -N '' -t ed25519 -f key; ssh-keygen -Y sign -f key -n file team.json");
    let import = |key| ["import", "team.json", "--signature", "team.json.sig", "--key", key];
    has(world.fails(&import("key")), "`--key` takes the signer's public key");
    world.ok(&import("key.pub"));
    world.write("team.json", world.read("team.json").replace("Runs Python", "Runs"));
    has(world.fails(&["import", "team.json"]), "write it again with `mcpctl export`");

    tamper(&script, "A server", "a server");
    for shown in [world.fails(&["restart", "notes"]), world.ok(&["list"]), world.ok(&["status"])] {
        has(shown, "approved. Review it with `mcpctl diff notes`");
    }

    world.write(".config/mcpctl/daemon.toml", "http = \"127.0.0.1:0\"\n");
    has(world.session(&["mcpctl doctor"]), "before `http` was set");
    has(world.session(&["mcpctl token create a"]), "HTTP is off; run `mcpctl shutdown`");
    world.ok(&["shutdown"]);
    lacks(world.session(&["mcpctl token create b"]), "HTTP is off");
    world.write(".config/mcpctl/daemon.toml", "http = 8931\n");
    has(world.ok(&["list"]), "daemon.toml:1");
}
