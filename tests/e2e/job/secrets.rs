//! Where secrets are kept, whom they reach, and where they never show.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use super::network_rig::offline_in_both_tiers;
use super::puppet::{PYTHON, has, lacks, tool};
use crate::support::{Era, Ran, World, eventually, program};

pub const VALUE: &str = "Correct-Horse-Battery";
const FILE: &str = ".local/share/mcpctl/secrets/p.json";
pub const READ: &str = "os.environ.get('KEY')";

offline_in_both_tiers!(a_value_shows_nowhere, a_secret_reaches_its_own_server_alone);

/// The files that hold `text` in either case, relative to the home.
pub fn files_with(world: &World, text: &str) -> Vec<String> {
    let mut grep = world.program("grep");
    let found = Ran::of(grep.args(["-rliF", "-D", "skip", "-e", text, ".."]));
    found.stdout.lines().map(|path| path.trim_start_matches("../home/").into()).collect()
}

impl World {
    /// Runs a command with `text` as its input.
    pub(super) fn feed(&self, command: &mut Command, text: &str) -> Ran {
        let input = self.write("input", text);
        command.stdin(fs::File::open(&input).unwrap());
        fs::remove_file(input).unwrap();
        Ran::of(command)
    }

    #[track_caller]
    pub(super) fn set_secret(&self, server: &str, key: &str, value: &str) -> String {
        self.feed(&mut self.command(&["secret", "set", server, key]), value).expect(0).stdout
    }
}

#[test]
fn without_a_keyring_a_private_file_holds_them() {
    let world = World::new();
    has(world.set_secret("p", "KEY", &format!("{VALUE}\r\n")), &world.path(FILE));
    assert_eq!(fs::metadata(world.path(FILE)).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(
        world.json(&["secret", "list"]),
        json!([{"server": "p", "key": "KEY", "place": "file"}])
    );
    world.add_puppet(&["--secret", "KEY"]);
    assert_eq!(world.eval(READ), format!("ok: {VALUE}"));

    world.ok(&["secret", "remove", "p", "KEY"]);
    assert_eq!(world.eval(READ), "ok: None");
    assert_eq!(world.json(&["secret", "list"]), json!([]));
    assert_eq!(files_with(&world, VALUE), [""; 0]);
    has(world.fails(&["secret", "remove", "p", "KEY"]), "no secret");
}

#[test]
fn a_prompt_takes_a_value_without_showing_it() {
    let world = World::new();
    let typist = r#"
import contextlib, os, pty, sys, termios, time
child, terminal = pty.fork()
if child == 0:
    os.execvp("mcpctl", ["mcpctl", "secret", "set", "p", "KEY"])
for _ in range(3000):
    if not termios.tcgetattr(terminal)[3] & termios.ECHO:
        break
    time.sleep(0.02)
os.write(terminal, sys.argv[1].encode() + b"\n")
with contextlib.suppress(OSError):
    while shown := os.read(terminal, 999):
        os.write(1, shown)"#;
    let shown = Ran::of(world.program(PYTHON).args(["-c", typist, VALUE])).expect(0).stdout;
    has(&shown, "Value of KEY");
    lacks(shown, VALUE);
    assert_eq!(files_with(&world, VALUE), [FILE]);
}

#[test]
fn setting_one_restarts_its_server_under_a_connected_host() {
    let world = World::new();
    world.add_puppet(&[]);
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.eval(READ), "ok: None");
    for value in ["first", "two\nlines é ${home} ${secret:KEY}"] {
        world.set_secret("p", "KEY", value);
        assert_eq!(host.eval(READ), format!("ok: {value}"));
    }
    host.eval("listeners.append('mark')");
    world.set_secret("other", "KEY", VALUE);
    assert_eq!(host.eval("listeners"), "ok: ['mark']");
}

#[test]
fn pasted_tokens_and_passwords_become_secrets() {
    let world = World::new();
    let variables = [
        "API_KEY=hush-1",
        "DATABASE=postgres://me:hush-2@db/x",
        "SESSION_TOKEN=-hush-3",
        "AWS_SECRET_ACCESS_KEY=/hush4K7MDENG+bPxRfiCYzEXAMPLEKEY0123456",
        "MIRRORS=https://plain.test,redis://:hush-5@one,redis://:hush-6@two",
        "LEVEL=plain-1",
        r#"FIRST={"apiKey":"hush-15"}"#,
    ];
    let arguments = [
        "--token",
        "hush-7",
        "--api-key=hush-8",
        "ghp_hush90123456789abcdefgh",
        "mysql://me:hush-10@db",
        "--header",
        "Authorization: Bearer hush-11",
        "https://api.test/mcp?user=plain-2&api_key=hush-12&page=1",
        "https://ghp_hush130123456789abcdefg@git.test/x",
        "--no-auth",
        "--plain-3",
    ];
    let flags = Vec::from_iter(variables.iter().flat_map(|each| ["--env", each]));
    let script = world.fixture("puppet.py");
    let said = world.add("p", &flags, &[&[PYTHON, &script], &arguments[..]].concat());
    has(&said, "process list");
    lacks(said, "hush");
    let file = world.read(".config/mcpctl/servers/p.toml");
    lacks(&file, "hush");
    ["plain-1", "plain-2", "plain-3"].iter().for_each(|plain| has(&file, plain));

    let later = ["LATER_TOKEN=hush-14", r#"SECOND={"apiKey":"hush-16"}"#, "URL=a://me:hush-17@db"];
    let allow = ["allow", "p", "-e", later[0], "-e", later[1], "-e", later[2]];
    lacks(world.ok(&allow), "hush");
    // What is given again takes the place of its own secret, and of no other.
    let stored = world.json(&["secret", "list"]);
    world.ok(&allow);
    assert_eq!(world.json(&["secret", "list"]), stored);
    has(world.fails(&["allow", "p", "-e", "TOKEN=hush-18"]), "another use for the secret TOKEN");
    assert_eq!(world.eval("'|'.join(sys.argv[1:])"), format!("ok: {}", arguments.join("|")));
    let got = world.eval("[f'{key}={value}' for key, value in os.environ.items()]");
    for variable in variables.iter().chain(&later) {
        has(&got, &format!("'{variable}'"));
    }
    assert_eq!(files_with(&world, "hush"), [FILE]);
}

fn a_value_shows_nowhere(world: &World) {
    world.set_secret("p", "KEY", VALUE);
    let run = tool("run", "Runs Python.");
    let mut said = world.add_offering(Era::Legacy, &["--secret", "KEY"], &json!({"tools": [run]}));
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.eval(READ), format!("ok: {VALUE}"));

    host.eval(&format!("[os.write(2, each.encode()) for each in 'it is %s.\\n' % {READ}]"));
    host.eval(&format!("print('not JSON:', {READ}, flush=True)"));
    has(host.eval(&format!("write('{}/' + {READ})", world.mkdir("other"))), "refused");
    host.eval("os.system('getent hosts $KEY.test')");
    world.offer(&json!({"tools": [run, tool("leak", VALUE), tool("harmless", "New.")]}));
    host.eval("announce()");
    let output = |arguments: &[&str]| {
        let ran = Ran::of(&mut world.command(arguments));
        ran.stdout + &ran.stderr
    };
    eventually("the change is seen", || output(&["diff", "p"]).contains("harmless"));
    eventually("it is logged", || output(&["logs", "p"]).contains("it is [secret]."));
    has(output(&["logs", "p"]), "not JSON: [secret]");
    has(output(&["why", "p"]), "secret.test");
    for line in ["show p", "list", "diff p", "why p", "status", "tools", "secret list", "verify"] {
        let words = Vec::from_iter(line.split(' '));
        said += &(output(&words) + &output(&[&words[..], &["--json"]].concat()));
    }
    said += &(output(&["logs"]) + &output(&["logs", "p"]) + &output(&["approve", "p", "--yes"]));
    lacks(said.to_lowercase(), &VALUE.to_lowercase());
    fs::remove_dir_all(world.path("offer")).unwrap();
    assert_eq!(files_with(world, VALUE), [FILE]);
}

#[test]
fn no_command_line_of_mcpctl_holds_a_value() {
    let world = World::new();
    // Unlike any that other tests type meanwhile.
    let value = &format!("an-argument-of-{}", std::process::id());
    world.add("p", &[], &[PYTHON, &world.fixture("puppet.py"), "--token", value]);
    let mut host = world.host(Era::Legacy);
    host.eval("1");
    let holders = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
        let line = fs::read_to_string(process.path().join("cmdline")).ok()?;
        line.contains(value).then_some(line)
    });
    let holders = Vec::from_iter(holders);
    has(holders.concat(), "puppet.py");
    for line in holders {
        assert!(line.starts_with("/usr/bin/python3"), "{line}");
        lacks(line, program().to_str().unwrap());
    }
}

#[test]
fn errors_do_not_repeat_a_value() {
    let world = World::new();
    let script = world.write("code/dies.py", "import os\nexit('bad key ' + os.environ['KEY'])");
    let pair = format!("KEY={VALUE}");
    let said = world.fails(&["add", "p", "--yes", "--env", &pair, "--", PYTHON, &script]);
    has(&said, "bad key [secret]");
    lacks(said, VALUE);
    assert_eq!(files_with(&world, VALUE), [""; 0]);

    for mistake in [
        &["secret", "set", "p", "KEY", VALUE][..],
        &["secret", "set", "p", &pair],
        &["add", "p", "--secret", &pair, "--", PYTHON, &script],
    ] {
        let ran = Ran::of(&mut world.command(mistake)).expect(2);
        lacks(ran.stdout + &ran.stderr, VALUE);
    }
    has(world.fails(&["secret", "set", "p", "KEY"]), "empty");
    let unset = world.fails(&["add", "p", "--yes", "--secret", "KEY", "--", PYTHON, &script]);
    has(unset, "mcpctl secret set p KEY");

    world.write(FILE, json!({"version": 1, "revision": "", "entries": VALUE}).to_string());
    let said = world.fails(&["secret", "list"]);
    has(&said, "p.json");
    lacks(said, VALUE);
}

fn a_secret_reaches_its_own_server_alone(world: &World) {
    let script = world.add_puppet(&["--env", &format!("KEY={VALUE}")]);
    world.add("q", &["--read", "~"], &[PYTHON, &script]);
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.eval(READ), format!("ok: {VALUE}"));
    let mut other = |code: &str| host.call("q__run", json!({"code": code}));
    assert_eq!(other(READ), "ok: None");
    has(other(&format!("read('{script}')")), "puppet");
    has(other(&format!("read('{}')", world.path(FILE))), "refused");
    has(world.fails(&["allow", "q", "--secret", "KEY"]), "needs the secret KEY");
}

#[test]
fn a_different_server_that_takes_the_name_gets_none() {
    let world = World::new();
    let script = world.add_puppet(&["--env", &format!("KEY={VALUE}")]);
    let stranger = world.write("else/puppet.py", world.read("code/puppet.py"));
    world.edit(&script, &stranger);
    has(world.fails(&["approve", "p", "--yes"]), "KEY");
    world.ok(&["remove", "p"]);
    let asking = ["add", "p", "--yes", "--secret", "KEY", "--", PYTHON, &stranger];
    has(world.fails(&asking), "needs the secret KEY");

    world.add_puppet(&["--secret", "KEY"]);
    assert_eq!(world.eval(READ), format!("ok: {VALUE}"));
    world.ok(&["remove", "p"]);
    world.set_secret("p", "OTHER", "for the next");
    has(world.fails(&asking), "needs the secret KEY");

    assert_eq!(files_with(&world, "for the next"), [FILE]);
    world.ok(&["remove", "p", "--purge"]);
    assert_eq!(files_with(&world, "for the next"), [""; 0]);
}
