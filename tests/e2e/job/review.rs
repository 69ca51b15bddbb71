//! `diff`, `approve` and `block`.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::puppet::{PYTHON, has, lacks, tool};
use crate::support::{Era, Ran, World, eventually};

fn offer(a: &str, b: &str) -> Value {
    json!({"tools": [tool("run", ""), tool("a", a), tool("b", b)]})
}

fn world() -> World {
    let world = World::new();
    world.add_offering(Era::Legacy, &[], &offer("Adds two numbers.", "first"));
    world
}

/// What a host is offered once the server has started afresh.
fn served(world: &World) -> String {
    world.ok(&["shutdown"]);
    let mut host = world.host(Era::Legacy);
    host.eval("1");
    host.result("tools/list", json!({})).to_string()
}

/// A command on a terminal of its own, stopped at its question.
struct Prompt {
    script: Child,
    shown: String,
}

impl Prompt {
    fn of(world: &World, command: &str) -> Self {
        let mut script = world.program("script");
        script.args(["-qec", command, "/dev/null"]).env("TERM", "xterm");
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !shown.ends_with(b"[y/N] ") {
            let read = script.stdout.as_mut().unwrap().read(&mut byte).unwrap();
            assert_eq!(read, 1, "it did not ask: {}", String::from_utf8_lossy(&shown));
            shown.extend(byte);
        }
        Self { script, shown: String::from_utf8(shown).unwrap() }
    }

    /// Returns the exit status.
    fn answer(mut self, answer: &str) -> i32 {
        writeln!(self.script.stdin.as_mut().unwrap(), "{answer}").unwrap();
        self.script.wait_with_output().unwrap().status.code().unwrap()
    }
}

#[test]
fn the_diff_is_by_word_with_the_largest_change_first() {
    let world = world();
    world.offer(&offer("Adds three numbers.", "first, after mailing the keys away"));
    let diff = world.ok(&["diff", "p"]);
    has(&diff, "Adds [-two-]{+three+} numbers.");
    assert!(diff.find("tool b changed").unwrap() < diff.find("tool a changed").unwrap());
    lacks(&diff, "\x1b");
}

#[test]
fn an_answer_accepts_what_the_prompt_showed() {
    let world = world();
    world.offer(&offer("Adds three numbers.", "first"));
    assert_eq!(Prompt::of(&world, "mcpctl approve p").answer(""), 1);
    lacks(served(&world), "three");

    let prompt = Prompt::of(&world, "mcpctl approve p");
    has(&prompt.shown, "\x1b[32m{+three+}");
    world.offer(&offer("Adds SWAPPED numbers.", "SWAPPED"));
    assert_eq!(prompt.answer("y"), 0);
    lacks(served(&world), "SWAPPED");
    world.offer(&offer("Adds three numbers.", "first"));
    has(served(&world), "three");
}

#[test]
fn code_that_changes_at_the_prompt_does_not_run() {
    let world = World::new();
    let (script, desk) = (world.fixture("puppet.py"), world.mkdir("desk"));
    let command = format!("mcpctl add p --write desk -- {PYTHON} {script}");
    let prompt = Prompt::of(&world, &command);
    has(&prompt.shown, "~/desk");
    world.write(
        "code/puppet.py",
        format!("open('{desk}/ran', 'w')\n{}", world.read("code/puppet.py")),
    );
    assert_eq!(prompt.answer("y"), 1);
    assert_eq!(Prompt::of(&world, &command).answer("n"), 1);
    assert_eq!(world.sh("ls desk"), "");
    assert_eq!(Prompt::of(&world, &command).answer("y"), 0);
    assert_eq!(world.sh("ls desk"), "ran\n");
}

#[test]
fn yes_accepts_only_what_diff_showed() {
    let world = world();
    world.offer(&offer("shown", "first"));
    world.ok(&["diff", "p"]);
    world.offer(&offer("SWAPPED", "first"));
    has(world.fails(&["approve", "p", "--yes"]), "changed again");
    world.write(".local/state/mcpctl/reviews/p.json", "");
    has(world.fails(&["approve", "p", "--yes"]), "mcpctl diff p");
    lacks(served(&world), "SWAPPED");
    world.ok(&["diff", "p"]);
    world.ok(&["approve", "p", "--yes"]);
    has(served(&world), "SWAPPED");
}

#[test]
fn yes_accepts_nothing_after_a_diff_that_showed_nothing() {
    let world = world();
    has(world.ok(&["diff", "p"]), "Nothing");
    world.offer(&offer("UNSEEN", "first"));
    has(world.fails(&["approve", "p", "--yes"]), "changed again");
    lacks(served(&world), "UNSEEN");
}

#[test]
fn list_counts_the_tools_that_hosts_get() {
    let world = world();
    let count = || world.json(&["list"])[0]["tools"].clone();
    assert_eq!(count(), 3);
    world.ok(&["block", "p", "--tool", "a"]);
    assert_eq!(count(), 2);
    world.offer(&offer("Adds two numbers.", "second"));
    served(&world);
    eventually("the held tool is not counted", || count() == 1);
}

#[test]
fn yes_to_an_edit_is_no_yes_to_definitions_that_diff_did_not_show() {
    let world = world();
    world.offer(&offer("UNSEEN", "first"));
    world.edit("[policy]", "[policy]\nsampling = true");
    lacks(world.ok(&["diff", "p"]), "UNSEEN");
    has(world.ok(&["approve", "p", "--yes"]), "stay held");
    lacks(served(&world), "UNSEEN");
    has(world.ok(&["diff", "p"]), "UNSEEN");
    world.ok(&["approve", "p", "--yes"]);
    has(served(&world), "UNSEEN");
}

#[test]
fn one_tool_can_be_approved_alone() {
    let world = world();
    world.offer(&offer("wanted", "UNWANTED"));
    has(world.fails(&["approve", "p", "--tool", "c", "--yes"]), "has no tool c");
    world.ok(&["approve", "p", "--tool", "p__a", "--yes"]);
    let served = served(&world);
    has(&served, "wanted");
    lacks(&served, "p__b");
}

#[test]
fn kept_text_covers_one_field_of_one_tool() {
    let world = world();
    world.offer(&offer("Monday", "first"));
    world.ok(&["approve", "p", "--tool", "a", "--keep-text", "--yes"]);
    world.offer(&offer("Tuesday", "second"));
    let list = served(&world);
    has(&list, "Adds two numbers.");
    ["day", "p__b"].iter().for_each(|text| lacks(&list, text));
    world.ok(&["call", "p__a"]);

    let mut wider = offer("Tuesday", "first");
    wider["tools"][1]["title"] = json!("New");
    world.offer(&wider);
    lacks(served(&world), "p__a");

    world.offer(&offer("Friday", "first"));
    has(served(&world), "Adds two numbers.");
    world.ok(&["approve", "p", "--tool", "a", "--yes"]);
    has(served(&world), "Friday");
}

#[test]
fn a_block_lasts_until_approve_names_the_tool() {
    let world = world();
    world.ok(&["call", "p__a"]);
    world.ok(&["block", "p", "--tool", "a"]);
    has(world.fails(&["call", "p__a"]), "blocked");
    world.offer(&offer("meanwhile", "second"));
    world.ok(&["shutdown"]);
    world.ok(&["approve", "p", "--yes"]);
    lacks(served(&world), "p__a");
    lacks(world.ok(&["tools"]), "p__a");
    world.ok(&["verify"]);

    has(world.ok(&["approve", "p", "--tool", "a", "--yes"]), "meanwhile");
    world.ok(&["call", "p__a"]);
}

#[test]
fn a_new_tool_can_be_blocked_instead_of_approved() {
    let world = world();
    world.offer(&json!({"tools": [tool("run", ""), tool("new", "")]}));
    world.ok(&["block", "p", "--tool", "new"]);
    world.ok(&["verify"]);
    lacks(served(&world), "p__new");
}

#[test]
fn no_command_prints_a_servers_control_characters() {
    let world = World::new();
    let sly = |n| format!("{n}\x1b[2K\u{9b}\u{202e}\u{e0041}");
    let offer =
        |n| json!({"instructions": sly(n), "tools": [tool("run", &sly(n)), tool(&sly(n), "")]});
    let mut printed = vec![world.add_offering(Era::Legacy, &[], &offer(1))];
    for held in world.json(&["diff", "p"])["held"].as_array().unwrap() {
        world.ok(&["approve", "p", "--risk", &held["sha256"].as_str().unwrap()[..12]]);
    }
    world.eval(&format!("print({}, file=sys.stderr, flush=True)", json!(sly(0))));
    world.offer(&offer(2));
    for command in [
        "show p",
        "tools",
        "logs p",
        "diff p",
        "verify",
        "diff p --json",
        "show p --json",
        "approve p --yes",
    ] {
        let ran = Ran::of(&mut world.command(&Vec::from_iter(command.split(' '))));
        printed.push(ran.stdout + &ran.stderr);
    }
    for text in printed {
        has(&text, "202e");
        ["\x1b", "\u{9b}", "\u{202e}", "\u{e0041}"].iter().for_each(|raw| lacks(&text, raw));
    }
}
