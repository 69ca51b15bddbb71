//! What takes root to set up: a second user, and a real `systemd --user`.

use std::io::Write;
use std::os::unix::process::CommandExt;

use super::puppet::{PYTHON, has};
use crate::support::{Ran, World, program, source};

const NOBODY: u32 = 65534;

/// A world that belongs to `nobody`, with a copy of mcpctl where cargo would install it.
fn nobodys_world() -> Option<World> {
    if !nix::unistd::geteuid().is_root() {
        assert!(std::env::var_os("CI").is_none(), "CI must run this test as root");
        // Past the harness, which hides what a passing test prints.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "{test} is left out, since it needs root");
        return None;
    }
    let world = World::under("/var/cache");
    world.fixture("puppet.py");
    world.sh(&format!(
        "mkdir -p .cargo/bin .config/systemd; cp '{}' .cargo/bin/mcpctl
        cp -r '{}' .config/systemd/user; cp '{}' code; ln -s $(command -v node)
        chown -R {NOBODY}:{NOBODY} ..; chmod 755 ..",
        program().display(),
        source("systemd").display(),
        source("tests/fixtures/user_manager.sh").display(),
    ));
    Some(world)
}

#[test]
fn the_socket_refuses_another_user() {
    let Some(world) = nobodys_world() else { return };
    let nobody = |program: &str, arguments: &[&str]| {
        Ran::of(world.program(program).args(arguments).uid(NOBODY).gid(NOBODY))
    };
    let mcpctl = world.path(".cargo/bin/mcpctl");
    nobody(&mcpctl, &["add", "p", "--yes", "--", PYTHON, "code/puppet.py"]).expect(0);
    nobody(&mcpctl, &["call", "p__run"]).expect(0);

    // No file mode stops root, so this is the daemon's own check.
    let ping = r#"
import socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
try:
    link.sendall(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
    print(link.recv(999))
except ConnectionError:
    print(b"")"#;
    let socket = world.socket();
    let arguments = ["-c", ping, socket.to_str().unwrap()];
    let (own, other) = (nobody(PYTHON, &arguments), Ran::of(world.program(PYTHON).args(arguments)));
    nobody(&mcpctl, &["shutdown"]).expect(0);
    has(own.expect(0).stdout, "result");
    assert_eq!(other.expect(0).stdout, "b''\n");
}

const HELPERS: &str = r#"
unit() { systemctl --user show --value -p "$1" mcpctl.service; }
daemon() { mcpctl status | sed -n 's/.*(pid \([0-9]*\)).*/\1/p'; }
until_true() { for _ in $(seq 1200); do eval "$1" && return; sleep .05; done; false; }
confined_call() { [ "$(mcpctl call p__run "code=read('$HOME/diary')")" = "refused: ENOENT" ]; }
service_serves() { confined_call; [ "$(unit ActiveState)" = active ]; [ "$(unit MainPID)" = "$(daemon)" ]; }
echo mine >diary
mcpctl add p --yes -- python3 code/puppet.py
"#;

/// Runs a script as `nobody`, beside that user's manager. It fails at its first false line.
pub fn under_systemd(script: &str) {
    let Some(world) = nobodys_world() else { return };
    let mut session = world.program("bash");
    Ran::of(session.args(["code/user_manager.sh", &format!("{HELPERS}{script}")])).expect(0);
}

#[test]
fn systemd_starts_the_daemon_at_the_socket_and_after_a_kill() {
    under_systemd(
        r#"
        systemctl --user start mcpctl.socket
        [ "$(unit ActiveState)" = inactive ]
        service_serves

        killed=$(daemon)
        kill -KILL "$killed"
        until_true '[ "$(unit NRestarts)$(unit ActiveState)" = 1active ]'
        service_serves
        [ "$(daemon)" != "$killed" ]

        mcpctl shutdown
        until_true '[ "$(unit ActiveState)" = inactive ]'
        service_serves
        "#,
    );
}

#[test]
fn a_start_on_demand_goes_through_the_enabled_unit() {
    under_systemd(
        r#"
        systemctl --user enable mcpctl.service
        [ "$(unit ActiveState)" = inactive ]
        env -u XDG_RUNTIME_DIR mcpctl call p__run
        service_serves

        systemctl --user stop mcpctl.socket mcpctl.service
        [ "$(unit Result)$(daemon)" = success ]
        service_serves

        systemctl --user disable --now mcpctl.socket mcpctl.service
        confined_call
        [ "$(unit ActiveState)" = inactive ]
        mcpctl shutdown
        "#,
    );
}

#[test]
fn the_service_takes_over_from_a_daemon_started_on_demand() {
    under_systemd(
        r#"
        confined_call
        first=$(daemon)
        [ "$(unit ActiveState)" = inactive ]

        # With Type=notify this returns only once the daemon answers.
        systemctl --user enable --now mcpctl.service
        [ "$(unit Type)" = notify ]
        [ "$(daemon)" = "$(unit MainPID)" ]
        [ "$(daemon)" != "$first" ]
        service_serves
        [ "$(unit NRestarts)" = 0 ]

        # An interpreter that only the shell's PATH leads to.
        mkdir -p .nvm/v1/bin; cp /usr/bin/python3 .nvm/v1/bin/python3
        PATH=$PWD/.nvm/v1/bin:$PATH mcpctl add q --yes -- python3 code/puppet.py
        mcpctl call q__run code=sys.executable | grep -F .nvm/v1/bin/python3
        cp node .nvm/v1/bin
        echo '#!/usr/bin/env node
        process.env.NODE = process.execPath
        require("child_process").spawnSync("python3", [__dirname + "/puppet.py"], {stdio: "inherit"})' >code/n.js
        chmod +x code/n.js
        PATH=$PWD/.nvm/v1/bin:$PATH mcpctl add n --yes --code code -- code/n.js
        mcpctl call n__run "code=os.environ['NODE']" | grep -F .nvm/v1/bin/node
        "#,
    );
}

#[test]
fn the_service_serves_again_after_a_daemon_was_run_by_hand() {
    under_systemd(
        r#"
        systemctl --user enable --now mcpctl.service
        NOTIFY_SOCKET=/inherited mcpctl daemon 2>&1 | grep -q 'running already'
        mcpctl shutdown
        mcpctl daemon &
        until_true '[ "$(daemon)" = $! ]'
        mcpctl shutdown
        service_serves
        "#,
    );
}

#[test]
fn namespaces_work_however_proc_keeps_access_times() {
    let world = World::new();
    for option in ["noatime", "strictatime", "relatime,nodiratime"] {
        let mount = format!("mount -t proc -o {option} proc /proc");
        let shown = world.sh(&format!("unshare -m sh -c '{mount} && mcpctl doctor || true'"));
        super::puppet::has(&shown, "amespaces");
        super::puppet::lacks(&shown, "without namespaces");
    }
}
