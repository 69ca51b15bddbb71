//! What is particular to the sandbox without namespaces.

use std::fs;
use std::os::unix::net::UnixListener;

use super::confinement::{NO_NAMESPACES, Trial};
use super::policies::{FILESYSTEM, GIT};
use super::puppet::{PYTHON, has, lacks};
use crate::support::{Ran, World, program};

/// Runs mcpctl in a user namespace of its own, in which no other can be made.
#[track_caller]
fn forbidden(world: &World, arguments: &[&str]) -> String {
    let script = r#"echo 0 >/proc/sys/user/max_user_namespaces && exec "$@""#;
    let mut command = world.program("unshare");
    command.args(["-Ur", "sh", "-c", script, "sh"]).arg(program()).args(arguments);
    Ran::of(&mut command).expect(0).stdout
}

#[test]
fn it_is_chosen_and_shown_where_namespaces_are_forbidden() {
    let world = World::new();
    let (script, diary) = (world.fixture("puppet.py"), world.write("diary", "mine"));
    forbidden(&world, &["add", "p", "--yes", "--", PYTHON, &script]);
    let read = format!("code=read('{diary}')");
    assert_eq!(forbidden(&world, &["call", "p__run", &read]), "refused: EACCES\n");
    has(forbidden(&world, &["doctor"]), "sysctl user.max_user_namespaces");
    let without = "without namespaces";
    let verbs = [(&["list"][..], "landlock"), (&["doctor"], without), (&["show", "p"], without)];
    verbs.iter().for_each(|(verb, word)| has(forbidden(&world, verb), word));

    // These could have namespaces, but it is the daemon that starts the servers.
    verbs.iter().for_each(|(verb, word)| has(world.ok(verb), word));

    world.ok(&["shutdown"]);
    assert_eq!(world.ok(&["call", "p__run", &read]), "refused: ENOENT\n");
    verbs.iter().for_each(|(verb, word)| lacks(world.ok(verb), word));
}

#[test]
fn a_passing_lack_of_namespaces_does_not_last_and_can_be_refused() {
    let world = World::new();
    world.add_puppet(&[]);
    let script = r#"allow() { echo $1 >/proc/sys/user/max_net_namespaces; }
        ask() { mcpctl call p__run 'code=os.getpid() == 2' 2>&1 || true; }
        allow 0; ask; allow 9; mcpctl restart p >/dev/null; ask; mcpctl shutdown >/dev/null
        echo 'namespaces = true' >.config/mcpctl/daemon.toml; allow 0; ask"#;
    let ran = Ran::of(world.program("unshare").args(["-Ur", "sh", "-ec", script])).expect(0);
    has(&ran.stdout, "ok: False\nok: True\n");
    has(&ran.stdout, "could not create its network namespace");
    has(world.ok(&["logs"]), "servers run without namespaces");
}

#[test]
fn doctor_names_a_broken_settings_file() {
    let world = World::new();
    world.write(".config/mcpctl/daemon.toml", "namespaces = maybe");
    let shown = world.fails(&["doctor"]);
    has(&shown, "daemon.toml:1");
    lacks(&shown, "fix");
}

#[test]
fn a_socket_moved_out_of_a_grant_stays_closed() {
    let world = World::new();
    let desk = world.mkdir("desk");
    let _listener = UnixListener::bind(format!("{desk}/bus")).unwrap();
    let tier = &[NO_NAMESPACES, ("MCPCTL_MAX_LANDLOCK_ABI", "4")];
    let mut trial = Trial::new(&world, tier, &["--write", &desk]);
    // By a relative name, since the path is too long for an address.
    let home = trial.allows(&format!("os.rename('{desk}/bus', 'bus') or os.getcwd()"));
    trial.refuses(&format!("os.chdir('{home}'), connect('AF_UNIX', 'bus')"));
}

#[test]
fn the_filesystem_server_works_there() {
    let world = World::new();
    let (desk, book) = (world.mkdir("desk"), world.write("shelf/book", "words"));
    let add = ["add", "f", "--yes", "--read", "shelf", "--", "npx", "-y", FILESYSTEM];
    forbidden(&world, &[&add[..], &["desk", "shelf"]].concat());
    // The second replaces the file.
    for content in ["content=one", "content=two"] {
        forbidden(&world, &["call", "f__write_file", &format!("path={desk}/new"), content]);
    }
    assert_eq!(world.read("desk/new"), "two");
    let path = format!("path={book}");
    assert_eq!(world.ok(&["call", "f__read_text_file", &path]), "words\n");
    assert_eq!(world.json(&["why", "f"]), serde_json::json!([]));
    has(world.fails(&["call", "f__write_file", &path, "content=x"]), "EACCES");
    assert_eq!(world.read("shelf/book"), "words");
}

#[test]
fn the_git_server_commits_there() {
    let world = World::new();
    let repository = world.repository("project");
    forbidden(&world, &["add", "g", "--yes", "--", "uvx", GIT, "-r", &repository]);
    let at = format!("repo_path={repository}");
    world.write("project/one", "1");
    forbidden(&world, &["call", "g__git_add", &at, r#"files=["one"]"#]);
    world.ok(&["call", "g__git_commit", &at, "message=Second"]);
    assert_eq!(world.sh("git -C project log -1 --format='%s, %ae'"), "Second, ada@example.com\n");
    assert_eq!(world.json(&["why", "g"]), serde_json::json!([]));
}

#[test]
fn a_write_grant_over_credentials_or_code_is_refused_with_the_fix() {
    let world = World::new();
    world.forgo_namespaces();
    let script = world.write("work/server/p.py", fs::read(world.fixture("puppet.py")).unwrap());
    world.write(".config/gh/hosts.yml", "key");
    for (grant, kept_out) in [("~", "/home/."), (".config", "/.config/"), ("work", "work/server")] {
        let refusal = world.fails(&["add", "p", "--yes", "--write", grant, "--", PYTHON, &script]);
        has(&refusal, kept_out);
        has(&refusal, "grant a narrower folder");
    }
    world.add("p", &["--write", &world.mkdir("work/data")], &[PYTHON, &script]);
    has(world.fails(&["allow", "p", "--yes", "--write", "work"]), "grant a narrower folder");
    assert_eq!(world.eval(&format!("write('{}')", world.path("work/new"))), "refused: EACCES");
    assert_eq!(world.eval(&format!("write('{}')", world.path("work/data/new"))), "ok: None");
}

#[test]
fn over_a_repository_add_says_that_hooks_are_exposed_and_asks() {
    let world = World::new();
    let (script, repository) = (world.fixture("puppet.py"), world.repository("project"));
    let add = |name| format!("mcpctl add {name} --write project -- {PYTHON} {script}");
    lacks(world.converse(&add("guarded"), &["y"]).expect(0).stdout, "exposed");

    world.ok(&["shutdown"]);
    world.forgo_namespaces();
    has(world.converse(&add("p"), &["n"]).expect(1).stdout, "are exposed");
    world.converse(&add("p"), &["y", "y"]).expect(0);
    assert_eq!(world.eval(&format!("write('{repository}/.git/hooks/new')")), "ok: None");

    // Nobody agreed to that for the first one.
    has(world.fails(&["call", "guarded__run"]), "mcpctl allow guarded --expose-hooks");
    world.ok(&["allow", "guarded", "--expose-hooks"]);
    world.ok(&["call", "guarded__run"]);
}
