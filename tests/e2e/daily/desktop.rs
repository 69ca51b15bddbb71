//! How a hold comes to the user's notice: on the desktop, in the unit's status and in `top`.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Stdio;

use serde_json::json;

use super::Running;
use crate::mcp::rig::with_puppet;
use crate::support::{Era, PATIENCE, Ran, World, eventually};

/// A terminal of 80 by 24, on a tmux server of its own.
struct Terminal<'a>(&'a World);

impl Terminal<'_> {
    fn tmux(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.0.program("tmux").args(["-u", "-S", &self.0.path("tmux")]).args(arguments))
    }

    #[track_caller]
    fn wait_for(&self, text: &str) -> String {
        let screen = || self.tmux(&["capture-pane", "-p"]).stdout;
        eventually(text, || screen().contains(text));
        screen()
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat()).expect(0);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn a_hold_is_announced_and_can_be_reviewed_from_top() {
    let world = with_puppet(Era::Modern, "");
    let address = format!("unix:path={}", world.home.with_file_name("run").join("bus").display());
    let bus = Running::start(
        world
            .program("dbus-daemon")
            .args(["--session", "--print-address", "--address", &address])
            .stderr(Stdio::null()),
    );
    bus.wait_for("unix:");
    let desktop = Running::start(world.program("dbus-monitor").args([
        "--address",
        &address,
        "member=Notify",
    ]));
    desktop.wait_for("NameLost");
    // The tests of systemd itself use a path.
    let name = world.path("notify");
    let manager = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let wait_for_status = |text: &str| {
        let mut buffer = [0; 512];
        loop {
            let length = manager.recv(&mut buffer).unwrap();
            if buffer[..length] == *format!("STATUS={text}\n").as_bytes() {
                return;
            }
        }
    };
    let mut daemon = world.command(&["daemon"]);
    let _daemon =
        Running::start(daemon.env("NOTIFY_SOCKET", format!("@{name}")).stderr(Stdio::null()));
    wait_for_status("Nothing is held");

    let mut host = world.host(Era::Legacy);
    host.call("p__describe", json!({"name": "chosen", "description": "Chosen by the server."}));
    wait_for_status("Held for review: p (1). See `mcpctl diff p`");
    let notification = desktop.wait_for("int32 -1");
    assert!(notification.contains("1 definition is held. Review with: mcpctl diff p"));
    assert!(!notification.contains("hosen"));

    assert!(world.fails(&["top"]).contains("needs a terminal"));
    let terminal = Terminal(&world);
    terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "mcpctl", "top"]).expect(0);
    terminal.wait_for("call     ok        p__describe by test");
    terminal.wait_for("1 changed or new");
    // The call and the hold may be recorded in either order.
    let screen = terminal.wait_for("q quit");
    let screen: String =
        screen.split_inclusive('\n').filter(|line| !line.contains("p__describe")).collect();
    let filters = vec![
        (r" +\d+ MiB", " [memory]"),
        (r"(?m)^\d+s +", "[ago] "),
        (r"up \d+s", "up [time]"),
        (r"[\d.]+ m?s\b", "[duration]"),
        (r"pid \d+", "pid [n]"),
        (r" /\S*", " [path]"),
        (r"\n+", "\n"),
    ];
    insta::with_settings!({ filters => filters }, {
        insta::assert_snapshot!(screen, @r#"
        mcpctl  1 server, up [time], 1 host  1 change to review
        SERVER                 STATE    PROCS    MEMORY BUSY   CALLS ERRORS REFUSED HELD
        p                      running      1 [memory]    -       1      -       -    1
        HOST               PROFILE        BUSY PROJECT
        test                                 0 [path]
        AGO  EVENT    OUTCOME
        [ago] hold               p: 1 changed or new; see `mcpctl diff p`
        [ago] launch   ok        p: pid [n], [duration]
        [ago] approval ok        p: added [path]
        `p` has 1 change held; see `mcpctl diff p`
        ↑↓ choose   d diff   a approve   w why   l logs   r restart   q quit
        "#);
    });
    terminal.press(&["a"]);
    assert!(terminal.wait_for("[y/N]").contains("Chosen by the server."));
    terminal.press(&["y", "Enter"]);
    terminal.wait_for("Press Enter");
    terminal.press(&["Enter"]);
    assert!(!terminal.wait_for("pinned tool chosen").contains("to review"));
    wait_for_status("Nothing is held");
    assert_eq!(host.call("p__chosen", json!({})), "chosen");

    world.sh("chmod u+w code/puppet/server.py; echo >> code/puppet/server.py");
    world.fails(&["restart", "p"]);
    terminal.tmux(&["resize-window", "-x", "400"]).expect(0);
    terminal.wait_for("approved. Review it with");
}
