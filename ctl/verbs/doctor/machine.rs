//! Whether servers can be installed, confined and served here.

use std::fs;
use std::net::SocketAddr;

use mcpctl_gateway::Confinement;
use mcpctl_gateway::control::Status;
use mcpctl_hosts::User;
use mcpctl_store::Edit;

use super::Check;
use crate::context::Context;
use crate::failure::Outcome;
use crate::migration::units::Manager;
use crate::render::{access, count, state};

const FOR_LANDLOCK: &str =
    "use Linux 5.14 or later, with `landlock` among the kernel's `lsm=` options";

pub fn kernel(release: &str, abi: i32) -> Check {
    match abi {
        0 => Check::fail("kernel", format!("{release}, without Landlock"), FOR_LANDLOCK),
        abi => Check::ok("kernel", format!("{release}, with Landlock ABI {abi}")),
    }
}

pub fn sandbox(abi: i32, confinement: Option<&Confinement>, why: Option<&str>) -> Check {
    let why = why.unwrap_or_default();
    let fix = if abi == 0 { FOR_LANDLOCK } else { fix_for_namespaces(why) };
    match confinement {
        Some(whole @ Confinement::Namespaces) => Check::ok("sandbox", access::tier(whole)),
        Some(_) => {
            Check::warn("sandbox", format!("Landlock and seccomp, without namespaces: {why}"), fix)
        }
        None => Check::fail("sandbox", format!("none: {why}"), fix),
    }
}

/// A sandbox's init reads its server's calls as a debugger does. `scope` is Yama's setting for that.
pub fn tracing(scope: &str, confinement: Option<&Confinement>) -> Option<Check> {
    let most = if confinement == Some(&Confinement::Namespaces) { 2 } else { 1 };
    let scope = scope.trim().parse::<u8>().ok().filter(|scope| *scope > most)?;
    let found = format!("servers can make no connection while ptrace_scope is {scope}");
    Some(Check::warn(
        "network",
        found,
        format!("set the sysctl kernel.yama.ptrace_scope to {most} or less"),
    ))
}

pub fn runtimes() -> [Check; 2] {
    let check = |subject, programs: &[&str], fix| match programs
        .iter()
        .map(which::which)
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(paths) => Check::ok(subject, paths[0].display()),
        Err(_) => {
            Check::warn(subject, format!("they need {} on your PATH", programs.join(" and ")), fix)
        }
    };
    [
        check("npx servers", &["node", "npm"], "install Node.js with npm, if you use any"),
        check("uvx servers", &["uv"], "install uv, if you use any"),
    ]
}

pub fn servers(context: &Context) -> Outcome<Vec<Check>> {
    let names = context.folders.names()?.0;
    let mut checks = Vec::new();
    for name in &names {
        let review = format!("see `mcpctl diff {name}`, then `mcpctl approve {name}`");
        let registration = match context.folders.load(name) {
            Ok(registration) => registration,
            Err(error) => {
                checks.push(Check::fail("servers", error, format!("see `mcpctl show {name}`")));
                continue;
            }
        };
        let launch = &registration.lock.current.launch;
        let program = launch.command.first().map(std::path::PathBuf::from);
        if let Some(gone) = program.iter().chain(&launch.runtimes).find(|path| !path.exists()) {
            let found = format!("{name} needs {}, which is gone", gone.display());
            let fix = format!("install that again, or run `mcpctl update {name}`");
            checks.push(Check::fail("servers", found, fix));
        }
        let is_held = state::held(&registration) > 0;
        checks.extend(match registration.edit {
            Edit::Broken(error) => Some(Check::warn("servers", error, "correct that line")),
            Edit::Waiting(_) => {
                Some(Check::warn("servers", format!("an edit to {name} waits"), review))
            }
            _ => is_held
                .then(|| Check::warn("servers", format!("a change in {name} is held"), review)),
        });
    }
    if checks.is_empty() {
        checks.push(Check::ok("servers", count(names.len(), "server")));
    }
    Ok(checks)
}

pub fn daemon(status: &Outcome<Option<Status>>, http: Option<SocketAddr>) -> Check {
    const RESTART: &str = "run `mcpctl shutdown`; the next call starts a new one";
    match status {
        Ok(None) => Check::ok("daemon", "not running; it starts at the first call"),
        Ok(Some(Status { http: None, .. })) if http.is_some() => {
            Check::warn("daemon", "it started before `http` was set in daemon.toml", RESTART)
        }
        Ok(Some(Status { version, pid, .. })) if version == env!("CARGO_PKG_VERSION") => {
            Check::ok("daemon", format!("{version}, pid {pid}"))
        }
        Ok(Some(Status { version, .. })) => {
            Check::warn("daemon", format!("{version}, which is not this version"), RESTART)
        }
        Err(failure) => {
            Check::fail("daemon", &failure.what, "see `mcpctl logs`, then end the daemon")
        }
    }
}

pub fn units(context: &Context, user: &User) -> Check {
    let Some(manager) = Manager::find(context, user) else {
        return Check::ok("systemd", "not used here");
    };
    match (&*manager.property("UnitFileState"), &*manager.property("ActiveState")) {
        _ if manager.is_stale() => {
            Check::warn("systemd", "the unit is for another copy of mcpctl", "run `mcpctl setup`")
        }
        (_, "failed") => {
            Check::fail("systemd", "mcpctl.service has failed", "see `journalctl --user -u mcpctl`")
        }
        ("enabled", state) => {
            Check::ok("systemd", format!("mcpctl.service is enabled and {state}"))
        }
        _ => Check::warn("systemd", "mcpctl.service is not enabled", "run `mcpctl setup`"),
    }
}

fn fix_for_namespaces(why: &str) -> &'static str {
    let is_set = |name, value| {
        fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|text| text.trim() == value)
    };
    if why.contains("daemon.toml") {
        "remove that line, and run `mcpctl shutdown`"
    } else if is_set("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "as root, copy mcpctl to /usr/local/bin, save `mcpctl doctor --apparmor-profile` as /etc/apparmor.d/mcpctl, and run `apparmor_parser -r` on it (this profile is untested)"
    } else if is_set("kernel/unprivileged_userns_clone", "0") {
        "as root, run `sysctl kernel.unprivileged_userns_clone=1`"
    } else if is_set("user/max_user_namespaces", "0") {
        "as root, run `sysctl user.max_user_namespaces=15000`"
    } else if is_set("user/max_net_namespaces", "0") {
        "as root, run `sysctl user.max_net_namespaces=15000`"
    } else {
        "in a container, its runtime must allow user namespaces and a new /proc"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ptrace_scope_that_blocks_connections_is_reported() {
        let without = Confinement::LandlockOnly(String::new());
        let warns =
            |tier| ["", "1\n", "2\n", "3\n"].map(|scope| tracing(scope, Some(tier)).is_some());
        assert_eq!(warns(&Confinement::Namespaces), [false, false, false, true]);
        assert_eq!(warns(&without), [false, false, true, true]);
    }
}
