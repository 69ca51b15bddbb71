//! What is off in one host or project stays off there, and only there.

use serde_json::json;

use super::{offered, puppet, write_json};
use crate::job::puppet::{has, lacks};
use crate::support::{Ran, World};

const CLAUDE: &str = ".claude.json";
const GEMINI: &str = ".gemini/settings.json";

#[test]
fn a_profile_keeps_them_off_until_undo() {
    let world = World::new();
    let entry = |mark: &str| puppet(&world, json!({"env": {"MARK": mark}}));
    let projects = json!({
        world.mkdir("quiet"): {"disabledMcpServers": ["db"]},
        world.mkdir("own"): {"mcpServers": {"db": entry("own")}},
        world.mkdir("same"): {"mcpServers": {"db": entry("db")}},
        world.home.to_str().unwrap(): {"disabledMcpServers": ["db"]},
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
    has(world.ok(&["import", "--dry-run"]), "turned off db; run `mcpctl install gemini`");
    let plan = world.ok(&["setup", "--yes"]);
    has(&plan, "run `mcpctl profile set setup-claude-code --deny db`");
    has(&plan, "- db in ~/quiet");
    has(&plan, &format!("Claude Code will also be offered `db` in {}, ", world.home.display()));
    lacks(&plan, "Gemini CLI will also");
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
    world.ok(&["setup", "--undo"]);
    assert_eq!([CLAUDE, GEMINI].map(|file| world.read(file)), before);
    assert_eq!(world.sh("ls .config/mcpctl/profiles"), "default.toml\n");
}

#[test]
fn the_plan_tells_where_no_profile_can_keep_one_off() {
    let (world, warning) = (World::new(), "Gemini CLI will also be offered `db` outside");
    let on = json!({"mcpServers": {"db": puppet(&world, json!({}))}});
    let off = json!({"mcpServers": {"db": puppet(&world, json!({"disabled": true}))}});
    write_json(&world, GEMINI, off);
    write_json(&world, "site/.gemini/settings.json", on.clone());
    // While no other host has it, the server itself is kept to the project.
    lacks(world.sh("cd site; mcpctl setup --dry-run"), warning);
    let in_other = json!({"projects": {world.mkdir("other"): on}});
    for claude in [in_other, on] {
        write_json(&world, CLAUDE, claude);
        let plan = world.sh("cd site; mcpctl setup --dry-run");
        has(&plan, warning);
        has(&plan, "run `mcpctl profile create NAME --deny db`");
    }
}

#[test]
fn the_plan_tells_what_an_entry_of_the_users_needs() {
    let world = World::new();
    write_json(&world, CLAUDE, json!({"mcpServers": {"db": puppet(&world, json!({}))}}));
    for (arguments, cure) in [
        (json!(["connect"]), "give it `--profile setup-gemini`"),
        (json!(["connect", "--profile", "mine"]), "run `mcpctl profile set mine --deny db`"),
    ] {
        let bridge = json!({"command": "mcpctl", "args": arguments, "timeout": 5});
        let servers = json!({"db": puppet(&world, json!({"disabled": true})), "mcpctl": bridge});
        write_json(&world, GEMINI, json!({"mcpServers": servers}));
        has(world.json(&["setup", "--dry-run"])["warnings"].to_string(), cure);
    }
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
