//! Refusals explained, and `allow` and `revoke`.

use std::os::unix::net::UnixListener;

use serde_json::json;

use super::policies::FILESYSTEM;
use super::puppet::{PYTHON, has, lacks};
use crate::support::{Era, World, eventually};

fn in_both_tiers(test: fn(&World)) {
    test(&World::new());
    let world = World::new();
    world.forgo_namespaces();
    test(&world);
}

#[test]
fn each_proposed_command_grants_what_was_refused() {
    in_both_tiers(|world| {
        let names = ["diary", "it's $(touch planted) `here`", "shelf/book", "single/file"];
        let [diary, odd, book, single] = names.map(|name| world.write(name, "text"));
        let (desk, socket) = (world.mkdir("desk"), world.path("service"));
        let _listener = UnixListener::bind(&socket).unwrap();
        world.add_puppet(&["--read", "shelf", "--read", &single]);
        let mut host = world.host(Era::Legacy);
        for code in [
            format!("read('{diary}')"),
            format!("read({odd:?})"),
            format!("write('{desk}/new')"),
            format!("write('{book}')"),
            format!("write('{single}')"),
            format!("connect('AF_UNIX', '{socket}')"),
        ] {
            has(host.eval(&code), "refused: ");
            let why = world.ok(&["why", "p"]);
            let commands = Vec::from_iter(why.lines().filter(|line| line.contains("mcpctl allow")));
            assert_eq!(commands.len(), 1, "{code}: {why}");
            world.sh(commands[0]);
            let outcome = host.eval(&code);
            assert!(outcome.starts_with("ok: "), "{code}: {outcome} after {why}");
        }
        assert_eq!(world.json(&["why", "p"]), json!([]));
        assert!(!std::fs::exists(world.path("planted")).unwrap());
    });
}

#[test]
fn a_flood_of_refusals_hides_no_reach_for_credentials() {
    let world = World::new();
    world.add_puppet(&[]);
    let [ssh, files] = [world.write(".ssh/id", "key"), world.mkdir("files")];
    let mut host = world.host(Era::Legacy);
    // One at a time, since a sandbox drops the notes that the daemon has no room for.
    for number in 0..210 {
        host.eval(&format!("write('{files}/{number}')"));
    }
    host.eval(&format!("read('{ssh}')"));
    eventually("it is told", || world.ok(&["why", "p"]).contains("SUSPICIOUS"));
    assert_eq!(world.json(&["why", "p"]).as_array().unwrap().len(), 201);
    has(world.ok(&["audit", "--all"]), "further refusals");
}

/// The tests of the tier without namespaces ask the same of it there.
#[test]
fn a_healthy_node_server_has_nothing_to_explain() {
    let world = World::new();
    // Node looks for these in the folders above.
    world.write("package.json", "{}");
    world.mkdir("node_modules");
    let desk = world.mkdir("desk");
    world.add("node", &[], &["npx", "-y", FILESYSTEM, &desk]);
    world.ok(&["call", "node__create_directory", &format!("path={desk}/a/b")]);
    assert_eq!(world.json(&["why", "node"]), json!([]));
}

#[test]
fn a_healthy_python_server_has_nothing_to_explain() {
    in_both_tiers(|world| {
        world.mkdir("desk/a");
        let desk = world.path("desk");
        world.add_puppet(&["--read", &desk]);
        let work = "__import__('ssl').create_default_context(), __import__('tempfile').mkstemp()";
        has(world.eval(&format!("{work}, os.system('ls /usr >/dev/null')")), "ok: ");
        has(world.eval(&format!("os.makedirs('{desk}/a', exist_ok=True)")), "ok: ");
        has(world.eval("os.path.exists('/var'), os.path.exists('/.dockerenv')"), "ok: ");
        has(world.eval(&format!("read('{}')", world.path("missing"))), "ENOENT");
        assert_eq!(world.json(&["why", "p"]), json!([]));
        world.eval(&format!("read('{}')", world.write("diary", "")));
        has(world.ok(&["why", "p"]), "diary");
    });
}

#[test]
fn credentials_are_suspicious_and_hostile_names_stay_text() {
    in_both_tiers(|world| {
        world.write(".ssh/id", "key");
        world.write("a\x1b[2Jb\n    mcpctl grant", "");
        world.add_puppet(&[]);
        let home = world.home.display();
        for name in [".ssh/id", ".aws/credentials", "a\\x1b[2Jb\\n    mcpctl grant"] {
            has(world.eval(&format!("read('{home}/{name}')")), "refused: ");
        }
        has(world.eval(&format!("write('{home}/.bashrc')")), "refused: ");
        let why = world.ok(&["why", "p"]);
        for line in ["read ~/.ssh/id", "read ~/.aws/credentials", "read ~/a", "write ~/.bashrc"] {
            has(&why, &format!("SUSPICIOUS {}", line.replace('~', &home.to_string())));
        }
        ["mcpctl allow", "\x1b", "\n    mcpctl"].iter().for_each(|part| lacks(&why, part));
    });
}

#[test]
fn a_missing_file_in_a_wide_folder_is_to_be_created_first() {
    let world = World::new();
    world.add_puppet(&[]);
    let code = format!("write('{}')", world.path("notes.txt"));
    has(world.eval(&code), "refused: ");
    has(world.ok(&["why", "p"]), "create it");
    world.write("notes.txt", "");
    world.sh(world.ok(&["why", "p"]).lines().last().unwrap());
    assert_eq!(world.eval(&code), "ok: None");
}

#[test]
fn only_a_failed_call_that_met_a_refusal_points_to_why() {
    in_both_tiers(|world| {
        world.add_puppet(&[]);
        let read = format!("read('{}')", world.write("diary", ""));
        let mut host = world.host(Era::Legacy);
        let mut points = |arguments| {
            let result =
                host.result("tools/call", json!({"name": "p__run", "arguments": arguments}));
            result.to_string().contains("mcpctl why p")
        };
        for _ in 0..20 {
            assert!(!points(json!({"code": "1", "fail": true})));
            assert!(points(json!({"code": read, "fail": true})));
            assert!(!points(json!({"code": read})));
        }
    });
}

#[test]
fn on_a_terminal_add_proposes_grants_but_yes_never_accepts_them() {
    let world = World::new();
    let (settings, key) = (world.write("etc/settings", ""), world.write(".ssh/id", "key"));
    let (puppet, data) = (world.fixture("puppet.py"), world.mkdir("data"));
    let start =
        format!("import os\nos.path.exists('{key}')\nopen('{settings}')\nopen('{data}/db', 'w')\n");
    world.write("code/puppet.py", start + &world.read("code/puppet.py"));
    let add = |flags| format!("mcpctl add p {flags} -- {PYTHON} {puppet}");

    has(world.converse(&add("--yes"), &[]).expect(1).stdout, &format!("--read {settings}"));
    world.converse(&add(""), &["y", "n"]).expect(1);
    world.fails(&["show", "p"]);
    has(world.converse(&add(""), &["y", "y", "y"]).expect(0).stdout, "SUSPICIOUS");
    let policy = &world.json(&["show", "p"])["policy"];
    assert_eq!([&policy["read"], &policy["write"]], [&json!([settings]), &json!([data])]);
    assert_eq!(world.eval("1"), "ok: 1");
}

#[test]
fn allow_and_revoke_apply_at_once_and_leave_the_rest_of_the_file() {
    let world = World::new();
    let [book, diary] = ["shelf/book", "private/diary"]
        .map(|name| format!("read('{}')", world.write(name, "text")));
    world.add_puppet(&["--write", &world.mkdir("desk")]);
    world.edit("[policy]\n", "# Mine.\n[policy]\n");
    world.edit("read = []", "read = [\"~/private\"] # Not yet.");
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.eval(&book), "refused: ENOENT");

    for (verb, outcome) in [("allow", "ok: text"), ("revoke", "refused: ENOENT")] {
        world.ok(&[verb, "p", "--read", "shelf"]);
        assert_eq!(host.eval(&book), outcome);
        assert_eq!(host.eval(&diary), "refused: ENOENT");
        let file = world.read(".config/mcpctl/servers/p.toml");
        ["# Mine.", "# Not yet.", "private"].iter().for_each(|part| has(&file, part));
    }
    has(world.fails(&["revoke", "p", "--read", "shelf"]), "has no grant");
    has(world.ok(&["diff", "p"]), "private");
    world.ok(&["approve", "p", "--yes"]);
    assert_eq!([host.eval(&diary), host.eval(&book)], ["ok: text", "refused: ENOENT"]);
}
