//! What is off in one host or project stays off there, and only there.

use serde_json::{Value, json};

use super::{GEMINI, keys, offered, puppet, read_json, write_json};
use crate::job::puppet::{PYTHON, has, lacks};
use crate::support::{Ran, World};

const CLAUDE: &str = ".claude.json";
const CURSOR: &str = ".cursor/mcp.json";

/// A file's text with one server, `db`.
fn db(world: &World, more: Value) -> Value {
    json!({"mcpServers": {"db": puppet(world, more)}})
}

/// The plan of a command that is run in `~/site`.
fn plan(world: &World, command: &str) -> Value {
    world.mkdir("site");
    serde_json::from_str(&world.sh(&format!("cd site; mcpctl {command} --dry-run --json"))).unwrap()
}

fn assert_stays(plan: &Value, why: &str) {
    assert_eq!((&plan["new"], &plan["known"]), (&json!([]), &json!([])), "{plan}");
    has(plan["left"].to_string(), why);
}

#[test]
fn a_profile_keeps_them_off_until_undo() {
    let world = World::new();
    let entry = |mark: &str| puppet(&world, json!({"env": {"MARK": mark}}));
    let projects = json!({
        world.mkdir("quiet"): {"disabledMcpServers": ["db"]},
        world.mkdir("own"): {"mcpServers": {"db": entry("own")}},
        world.mkdir("same"): {"mcpServers": {"db": entry("db")}},
        world.path("deleted"): {"disabledMcpServers": ["db"]},
    });
    let mut off = entry("db");
    off["disabled"] = json!(true);
    let files = [
        (CLAUDE, json!({"mcpServers": {"db": entry("db")}, "projects": projects})),
        (GEMINI, json!({"mcpServers": {"db": off}})),
    ];
    let before = files.map(|(file, value)| write_json(&world, file, value));

    // A host that has its entry already is given the profile too.
    world.ok(&["install", "gemini", "--yes"]);
    for narrow in ["import", "import ../.claude.json", "setup --host claude-code"] {
        let plan = plan(&world, narrow);
        has(plan["left"].to_string(), "Gemini CLI has db off");
        assert_eq!(plan["new"].as_array().unwrap().len(), 1, "{plan}");
    }
    has(world.ok(&["setup", "--yes"]), "- db in ~/quiet");
    has(world.ok(&["setup", "--yes"]), "Nothing to do.");
    has(
        world.ok(&["profile", "show", "setup-claude-code"]),
        &format!("db in {}", world.path("quiet")),
    );
    let cases = [
        (CLAUDE, "other", &["db__run"][..]),
        (CLAUDE, "same", &["db__run"]),
        (CLAUDE, "quiet/below", &[]),
        (CLAUDE, "own", &["db-own__run"]),
        (GEMINI, "other", &[]),
    ];
    for (file, folder, tools) in cases {
        assert_eq!(offered(&world, file, folder), tools, "{file} in {folder}");
    }
    world.ok(&["profile", "create", "default", "--deny", "db"]);
    assert_eq!(offered(&world, CLAUDE, "other"), [""; 0]);
    let shown = world.json(&["profile", "show", "setup-claude-code"]);
    assert_eq!(shown["tools"], json!([{"name": "db-own__run", "ask": false}]));
    assert_eq!(world.json(&["profile", "list"])[1]["tools"], 1);

    world.ok(&["profile", "remove", "setup-gemini"]);
    has(Ran::of(&mut world.command(&["doctor"])).expect(1).stdout, "no profile is named");
    let rules = json!({"permissions": {"deny": ["mcp__mcpctl__db__run"]}});
    write_json(&world, ".claude/settings.json", rules);
    has(world.ok(&["setup", "--undo"]), "settings.json:4: mcp__mcpctl__db__run");
    assert_eq!([CLAUDE, GEMINI].map(|file| world.read(file)), before);
    assert_eq!(world.sh("ls .config/mcpctl/profiles"), "default.toml\n");
}

#[test]
fn a_server_that_fails_to_arrive_leaves_no_rule() {
    let world = World::new();
    let broken = |more| json!({"mcpServers": {"db": {"command": "/bin/false", "disabled": more}}});
    write_json(&world, CLAUDE, broken(false));
    write_json(&world, GEMINI, broken(true));
    world.ok(&["install", "gemini", "--yes"]);
    has(world.ok(&["setup", "--yes"]), "The profile setup-gemini keeps off");
    world.add("db", &[], &[PYTHON, &world.fixture("puppet.py")]);
    assert_eq!(offered(&world, GEMINI, "site"), ["db__run"]);

    // An earlier rule may be all that is left of an entry that was off.
    world.sh("sed -i 's/^deny = .*/deny = [\"db\"]/' .config/mcpctl/profiles/*; mcpctl remove db");
    world.ok(&["setup", "--yes"]);
    has(world.read(".config/mcpctl/profiles/setup-gemini.toml"), r#"deny = ["db"]"#);
}

#[test]
fn a_server_stays_if_no_profile_can_keep_it_off() {
    let cline =
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    let world = World::new();
    let (on, off) = (db(&world, json!({})), db(&world, json!({"disabled": true})));
    let mut at_home = on.clone();
    at_home["projects"] = json!({world.home.to_str().unwrap(): {"disabledMcpServers": ["db"]}});
    let boxed = json!({"mcpServers": {"db": {"command": "docker", "args": ["run", "db"]}}});
    let cases = [
        [(CLAUDE, &at_home), (CURSOR, &on)],
        [(GEMINI, &off), ("site/.gemini/settings.json", &on)],
        [(CURSOR, &on), ("site/.cursor/mcp.json", &boxed)],
        [(cline, &off), (".cline/data/settings/cline_mcp_settings.json", &on)],
    ];
    for files in cases {
        files.iter().for_each(|(file, value)| drop(write_json(&world, file, (*value).clone())));
        assert_stays(&plan(&world, "setup"), "no profile can hide it only there");
        files.iter().for_each(|(file, _)| drop(write_json(&world, file, json!({}))));
    }

    // One that mcpctl has already is hidden from the host, which goes on running its own.
    write_json(&world, CLAUDE, at_home);
    world.ok(&["import", "--yes"]);
    world.ok(&["install", "claude-code", "cursor", "--yes"]);
    assert_eq!(keys(&read_json(&world, CLAUDE)["mcpServers"]), ["db", "mcpctl"]);
    assert_eq!([CLAUDE, CURSOR].map(|file| offered(&world, file, "site").len()), [0, 1]);
    let mut file = read_json(&world, CLAUDE);
    file["projects"] = json!({});
    write_json(&world, CLAUDE, file);
    assert_stays(&plan(&world, "setup"), "setup-claude-code.toml denies `db`");
}

#[test]
fn a_server_stays_until_an_entry_of_the_users_heeds_its_switch() {
    let world = World::new();
    write_json(&world, CLAUDE, db(&world, json!({})));
    world.ok(&["profile", "create", "mine", "--allow", "*"]);
    for (arguments, cure) in [
        (json!(["connect"]), "give it `--profile setup-gemini`"),
        (json!(["connect", "--profile", "mine"]), "run `mcpctl profile set mine --deny db`"),
    ] {
        let mut file = db(&world, json!({"disabled": true}));
        file["mcpServers"]["mcpctl"] =
            json!({"command": "mcpctl", "args": arguments, "timeout": 5});
        write_json(&world, GEMINI, file);
        assert_stays(&plan(&world, "setup"), cure);
    }
    world.ok(&["profile", "set", "mine", "--deny", "db"]);
    assert_eq!(plan(&world, "setup")["left"], json!([]));
}

#[test]
fn what_a_host_refuses_does_not_come_back_through_another() {
    let world = World::new();
    let (on, site) = (db(&world, json!({})), world.mkdir("site"));
    let hidden = |command: &str, project: Value| {
        let hides = json!([{"name": "db", "project": project}]);
        let expected = json!([{"name": "setup-claude-code", "hides": hides}]);
        assert_eq!(plan(&world, command)["profiles"], expected, "{command}");
    };
    write_json(&world, "site/.vscode/mcp.json", json!({"servers": on["mcpServers"]}));
    world.mkdir(".config/Code/User");
    write_json(&world, "site/.mcp.json", on.clone());
    write_json(&world, CLAUDE, json!({"projects": {&site: {"disabledMcpjsonServers": ["db"]}}}));
    hidden("setup", json!(site));

    write_json(&world, "site/.mcp.json", json!({}));
    for more in [json!({"disabled": true}), json!({"disabledTools": ["run"]})] {
        write_json(&world, CLAUDE, json!({"mcpServers": {"other": puppet(&world, more)}}));
        hidden("setup --skip other", Value::Null);
    }

    write_json(&world, CLAUDE, json!({}));
    let banned = json!({"deniedMcpServers": [{"serverName": "db"}]});
    write_json(&world, ".claude/settings.json", banned);
    hidden("setup", Value::Null);
}

#[test]
fn no_server_is_added_while_a_host_with_mcpctl_cannot_be_read() {
    let world = World::new();
    write_json(&world, CLAUDE, json!({}));
    world.ok(&["setup", "--yes"]);
    write_json(&world, CURSOR, db(&world, json!({})));
    let setup = ["setup", "--host", "cursor", "--yes"];
    world.write(".claude/settings.json", "{bad");
    assert!(world.ok(&setup).contains("what it has off is not known"));
    assert_eq!(world.json(&["list"]), json!([]));
    world.write(".claude/settings.json", "{}");
    world.ok(&setup);
    assert_eq!(world.json(&["list"])[0]["name"], "db");
}

#[test]
fn a_server_that_was_off_everywhere_is_still_off_in_its_host_once_enabled() {
    let world = World::new();
    write_json(&world, GEMINI, db(&world, json!({"disabled": true})));
    world.ok(&["setup", "--yes"]);
    world.ok(&["enable", "db"]);
    write_json(&world, CURSOR, db(&world, json!({})));
    world.ok(&["setup", "--yes"]);
    assert_eq!([GEMINI, CURSOR].map(|file| offered(&world, file, "site").len()), [0, 1]);
}

#[test]
fn a_later_copy_for_another_project_is_off_where_the_first_is() {
    let world = World::new();
    write_json(&world, GEMINI, db(&world, json!({"disabled": true})));
    world.mkdir(".cursor");
    for project in ["first", "site"] {
        write_json(&world, &format!("{project}/{CURSOR}"), db(&world, json!({})));
    }
    world.sh("cd first; mcpctl setup --yes");
    let hides = json!([{"name": "db-site", "project": null}]);
    assert_eq!(
        plan(&world, "setup")["profiles"],
        json!([{"name": "setup-gemini", "hides": hides}])
    );
}

#[test]
fn an_entry_whose_mcpctl_is_gone_keeps_its_settings_and_its_place() {
    let (world, codex) = (World::new(), ".codex/config.toml");
    let gone = json!({"mcpServers": {"mcpctl": {"command": "/gone/mcpctl", "args": ["connect"]}}});
    write_json(&world, CLAUDE, json!({"projects": {world.mkdir("site"): gone}}));
    let settings = "args = ['connect']\ndisabled_tools = ['p__run']\nenv = { A = 'b' }\n";
    world.write(codex, format!("[mcp_servers.mcpctl]\ncommand = '/gone/mcpctl'\n{settings}"));
    world.ok(&["install", "claude-code", "codex", "--yes"]);
    has(world.read(codex), settings);
    lacks(world.ok(&["doctor"]), "is gone");
}

#[test]
fn doctor_tells_of_an_entry_that_holds_in_one_folder() {
    let world = World::new();
    let bridge = json!({"mcpServers": {"mcpctl": {"command": "mcpctl", "args": ["connect"]}}});
    write_json(&world, CLAUDE, json!({"projects": {world.mkdir("site"): bridge}}));
    has(world.ok(&["doctor"]), "pointed at mcpctl only in ~/site");
    world.ok(&["install", "claude-code", "--yes"]);
    has(world.ok(&["doctor"]), "pointed at mcpctl, and");
}
