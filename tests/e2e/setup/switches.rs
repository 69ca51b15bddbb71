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
    let plan = world.ok(&["setup", "--yes"]);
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
    write_json(&world, CLAUDE, on);
    has(world.sh("cd site; mcpctl setup --dry-run"), warning);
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
