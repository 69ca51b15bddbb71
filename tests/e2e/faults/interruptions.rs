//! Every command that writes is killed at each of its steps, and meets a disk that fills at each.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::{env, fs, thread};

use serde_json::json;

use crate::job::puppet::{PYTHON, has};
use crate::remote::rig::{BROWSER, Mock};
use crate::setup::{GEMINI, offered, puppet};
use crate::supply::registry::{Registry, npm_server, python_server};
use crate::support::{Ran, World};

/// Inside the test's own mount namespace, the folder of a small file system.
const DISK: &str = "MCPCTL_TEST_DISK";
/// Set to try every fault on every command, which takes some minutes.
const THOROUGH: &str = "MCPCTL_ALL_FAULTS";
const PAGE: u64 = 4096;
const FOLDERS: &str = ".config .local .cursor";

const SERVER: &str = "mcpctl show p | grep -v ^note:";
const SECRET: &str =
    r#"mcpctl call p__run "code=os.environ.get('KEY')"; mcpctl shutdown >/dev/null"#;
const TOKENS: &str = "mcpctl token list | cut -d' ' -f1";
const PROFILES: &str = "mcpctl profile list --json; cat .config/mcpctl/profiles/*";
const ROOTS: &str = "mcpctl roots | tail -n+2";
const HOST: &str = "cat .cursor/mcp.json";

/// Each command, and a script that shows what it puts in force. One leads to the next. A line with
/// no such script is the user's own doing.
type Story<'a> = &'a [(&'a str, &'a str)];

const OF_A_SERVER: Story = &[
    ("add p --read a -- /usr/bin/python3 code/puppet.py", SERVER),
    ("allow p --read b --env MODE=fast", SERVER),
    ("revoke p --read a", SERVER),
    ("revoke p --env MODE", SERVER),
    ("disable p", "mcpctl tools --json"),
    ("enable p", "mcpctl tools --json"),
    ("block p --tool run", SERVER),
    ("approve p --tool run", SERVER),
    ("secret set p KEY <value", SECRET),
    ("secret remove p KEY", SECRET),
    ("export --output .cursor/team.json", "cat .cursor/team.json"),
    ("mcpctl secret set p OTHER <value; mcpctl call p__run; mcpctl shutdown", ""),
    ("remove p --purge", SERVER),
    ("import .cursor/team.json", SERVER),
];

const OF_EDITS: Story = &[
    ("add p --env KEY=s3cret -- /usr/bin/python3 code/puppet.py", SECRET),
    (
        "cp code/puppet.py a; sed -i s,code/puppet,a/puppet, .config/mcpctl/servers/p.toml
        mcpctl approve p --yes 2>&1 | grep -q 'go to .*code/puppet.py only'
        sed -i /KEY/d .config/mcpctl/servers/p.toml",
        "",
    ),
    ("approve p", SECRET),
    ("echo >>a/puppet.py", ""),
    ("diff p", "grep -so version .local/state/mcpctl/reviews/p.json"),
    ("approve p", "mcpctl verify p"),
    ("remove p", SERVER),
    ("import .cursor/mcp.json", "mcpctl list"),
];

const OF_HOSTS: Story = &[
    ("token create editor", TOKENS),
    ("token revoke editor", TOKENS),
    ("profile create some --allow p", PROFILES),
    ("profile set some --deny p__run", PROFILES),
    ("profile attach some a", PROFILES),
    ("profile detach a", PROFILES),
    ("profile remove some", PROFILES),
    ("install cursor", HOST),
    ("uninstall cursor", HOST),
    ("setup", HOST),
    ("setup --undo", HOST),
];

#[test]
fn a_killed_change_to_a_server_is_wholly_old_or_new() {
    interrupt(&furnished(World::new()), OF_A_SERVER, kills(2));
}

#[test]
fn a_killed_approval_is_wholly_old_or_new() {
    interrupt(&furnished(World::new()), OF_EDITS, kills(1));
}

#[test]
fn a_killed_change_to_hosts_is_wholly_old_or_new() {
    interrupt(&furnished(World::new()), OF_HOSTS, kills(2));
}

#[test]
fn a_killed_setup_offers_no_host_what_it_has_off() {
    let world = furnished(World::new());
    let off = puppet(&world, json!({"disabled": true}));
    world.write(GEMINI, json!({"mcpServers": {"moved": off}}).to_string());
    world.ok(&["install", "gemini", "--yes"]);
    world.sh(&format!("mkdir old; cp -a {FOLDERS} .gemini old"));
    for room in 0.. {
        world.sh(&format!("rm -r {FOLDERS} .gemini; cp -a old/. ."));
        let was_struck = KILLS[0].strikes(&world, "setup", room);
        assert_eq!(offered(&world, GEMINI, "a"), [""; 0], "at {room}");
        world.ok(&["shutdown"]);
        world.ok(&["setup", "--yes"]);
        assert_eq!(offered(&world, GEMINI, "a"), [""; 0], "at {room}, and again");
        assert_eq!(offered(&world, ".cursor/mcp.json", "a"), ["moved__run"]);
        world.ok(&["shutdown"]);
        if !was_struck {
            return assert!(room > 3);
        }
    }
}

#[test]
fn a_killed_change_of_version_is_wholly_old_or_new() {
    change_versions(World::new(), kills(1));
}

#[test]
fn a_killed_login_is_whole_or_absent() {
    log_in(furnished(World::new()), kills(1));
}

fn change_versions(world: World, faults: &[Fault]) {
    let catalog =
        [python_server("1", &[]), python_server("2", &[]), npm_server("1.0.0", json!({}))];
    let registry = Registry::for_user(world, &catalog);
    registry.world.mkdir(".cursor");
    let refresh =
        format!("roots --refresh --mirror {}/tuf --root registry/root.json", registry.url);
    let story = [
        ("add p -- uvx sample==1", SERVER),
        ("update p", "mcpctl list"),
        ("update p --discard", "mcpctl list"),
        ("mcpctl update p --yes", ""),
        ("approve p", SERVER),
        ("rollback p", SERVER),
        ("roots --reset", ROOTS),
        (&refresh, ROOTS),
    ];
    interrupt(&registry.world, &story, faults);
    if is_thorough() {
        interrupt(&registry.world, &[("add n -- npx -y @maker/sample", "mcpctl show n")], faults);
    }
}

fn log_in(mut world: World, faults: &[Fault]) {
    let elsewhere = World::new();
    let mock = Mock::start(&elsewhere, json!({"era": "Legacy", "epoch": 1}));
    world.variables.push(("BROWSER".into(), BROWSER.into()));
    let (add, call) = (format!("add p --url {}", mock.url), "mcpctl call p__act; mcpctl shutdown");
    let story = [(&*add, call), ("login p --forget", call), ("login p", call)];
    interrupt(&world, &story, faults);
}

#[test]
fn a_full_disk_leaves_each_change_wholly_old_or_new() {
    if let Some(disk) = env::var_os(DISK) {
        interrupt(&furnished(World::under(&disk)), OF_A_SERVER, &[Fault::FullDisk(1)]);
        interrupt(&furnished(World::under(&disk)), OF_HOSTS, &[Fault::FullDisk(1)]);
        log_in(furnished(World::under(&disk)), &[Fault::FullDisk(1)]);
        if is_thorough() {
            interrupt(&furnished(World::under(&disk)), OF_EDITS, &[Fault::FullDisk(1)]);
            let (world, elsewhere) = (World::under(&disk), World::new());
            world.sh(&format!("ln -s '{}' registry", elsewhere.mkdir("registry")));
            change_versions(world, &[Fault::FullDisk(3)]);
        }
        return;
    }
    // A thread cannot enter a user namespace, so the test is started again as a process.
    let (world, mut again) = (World::new(), Command::new("unshare"));
    let enter = r#"mount -t tmpfs -o size=8m disk "$1"
        exec unshare --map-user="$2" --map-group="$3" "${@:4}""#;
    again.args(["-rm", "bash", "-ec", enter, "bash", &world.mkdir("disk")]);
    again.args(world.sh("id -u; id -g").lines()).env(DISK, world.path("disk"));
    again.arg(env::current_exe().unwrap()).args(["--exact", thread::current().name().unwrap()]);
    has(Ran::of(&mut again).expect(0).stdout, " 1 passed");
}

#[test]
fn a_value_that_was_never_stored_leaves_no_copy() {
    let world = furnished(World::new());
    world.ok(&["add", "p", "--yes", "--", PYTHON, "code/puppet.py"]);
    for cleaner in ["secret set p OTHER <code/puppet.py", "remove p --purge"] {
        assert!(KILLS[0].strikes(&world, "secret set p KEY <value", 0));
        world.sh("grep -rq s3cret .local");
        world.sh(&format!("mcpctl {cleaner}; ! grep -r s3cret .local"));
    }
}

fn furnished(world: World) -> World {
    let script = world.fixture("puppet.py");
    let servers = json!({"mcpServers": {"moved": {"command": PYTHON, "args": [script]}}});
    world.write(".cursor/mcp.json", format!("{servers:#}\n"));
    world.write("value", "s3cret");
    world.sh(&format!("mkdir -p a b {FOLDERS}"));
    world
}

#[derive(Debug)]
enum Fault {
    /// Just before a system call of this family.
    Kill(&'static str),
    /// So many pages more are left free each time.
    FullDisk(u64),
}

static KILLS: [Fault; 3] = [Fault::Kill("/^rename"), Fault::Kill("/^unlink"), Fault::Kill("write")];

fn is_thorough() -> bool {
    env::var_os(THOROUGH).is_some()
}

fn kills(usual: usize) -> &'static [Fault] {
    if is_thorough() { &KILLS } else { &KILLS[..usual] }
}

impl Fault {
    /// Runs the command with room for so many calls or pages. False if that was enough.
    fn strikes(&self, world: &World, command: &str, room: u64) -> bool {
        let run = |wrapper: &str| {
            let script = format!("exec {wrapper} mcpctl --yes {command}");
            world.program("sh").args(["-c", &script]).output().unwrap()
        };
        match self {
            Fault::Kill(calls) => {
                let when = room + 1;
                let ran = run(&format!(
                    "strace -o /dev/null -e 'trace={calls}' -e 'inject={calls}:signal=KILL:when={when}'"
                ));
                assert!(
                    ran.status.success() || ran.status.signal() == Some(9),
                    "{command}: {ran:?}"
                );
                !ran.status.success()
            }
            Fault::FullDisk(step) => {
                world.sh(&format!(
                    "! cat /dev/zero >filler; truncate -s -{} filler",
                    room * step * PAGE
                ));
                let ran = run("");
                fs::remove_file(world.path("filler")).unwrap();
                if !ran.status.success() {
                    assert_eq!(ran.status.code(), Some(1), "{command}: {ran:?}");
                    let said =
                        String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
                    // npm itself may not say why.
                    let cause = if said.contains("`npm install` failed") {
                        "the disk has room"
                    } else {
                        "No space left"
                    };
                    has(said, cause);
                }
                !ran.status.success()
            }
        }
    }
}

fn interrupt(world: &World, story: Story, faults: &[Fault]) {
    let mut struck = 0;
    for (command, view) in story {
        if view.is_empty() {
            world.sh(command);
            continue;
        }
        // Random names and times differ from run to run.
        let show = |script: &str| {
            world.sh(&format!("set +e; ({script}) 2>&1 | sed -E 's/[0-9a-f]{{10,}}/_/g'"))
        };
        let stored = || {
            show(
                "grep -rh '' .config .cursor .local/share/mcpctl/*.json .local/share/mcpctl/locks \
                .local/share/mcpctl/secrets -s --exclude='.*' --exclude='*.tmp' | sed -E 's/[0-9a-f]{10,}/_/g' | sort
                ls .local/share/mcpctl/logins | grep json$; ls .local/share/mcpctl/homes",
            )
        };
        let run = || world.sh(&format!("mcpctl --yes {command}"));
        let copy = |from: &str, to: &str| {
            world.sh(&format!(
                "mkdir -p {to}; (cd {to}; rm -rf {FOLDERS}); cd {from}; cp -a {FOLDERS} ~/{to}"
            ))
        };
        let old = show(view);
        copy(".", "old");
        run();
        let (new, finished) = (show(view), stored());
        assert_ne!(old, new, "{command}");
        for fault in faults {
            for room in 0.. {
                copy("old", ".");
                let was_struck = fault.strikes(world, command, room);
                let (now, case) = (show(view), format!("`{command}`, {fault:?} at {room}"));
                assert!(
                    now == new || (was_struck && now == old),
                    "{case} left\n{now}\nof\n{old}\nand\n{new}"
                );
                if now != new || stored() != finished {
                    assert!(
                        was_struck,
                        "{case} claimed to be done:\n{}\nis not\n{finished}",
                        stored()
                    );
                    run();
                    assert_eq!([&show(view), &stored()], [&new, &finished], "{case}, and again");
                }
                if !was_struck {
                    break;
                }
                struck += 1;
            }
        }
    }
    eprintln!("{struck} interruptions");
    assert!(struck >= story.len());
}
