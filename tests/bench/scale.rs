//! The usual size, and ten times that. The same work without mcpctl shows how the job itself grows.

use std::io;
use std::process::Command;
use std::time::Duration;

use mcpctl_protocol::SETTLE;

use crate::client::{Client, Era};
use crate::commands::QUERY;
use crate::memory::{megabytes, own_family, peak_megabytes};
use crate::rig::{self, Rig, SMALL};
use crate::{medians, row, server, time, timed};

const SIZES: [usize; 2] = [20, 200];

/// So many servers, with a host for each, and the same without mcpctl.
struct Crowd {
    rig: Rig,
    hosts: Vec<Client>,
    direct: Vec<Client>,
}

pub fn measure() -> io::Result<()> {
    println!("20 and 200 servers, each with {} tools and a host", server::TOOLS);
    let mut crowds = SIZES.map(|count| Crowd {
        rig: Rig::new(count, Era::Legacy),
        hosts: Vec::new(),
        direct: Vec::new(),
    });
    compare("the daemon's start to a full list", &mut crowds, 9, |Crowd { rig, .. }| {
        rig.world.ok(&["shutdown"]);
        timed(|| rig.bridge(Era::Legacy, "")?.time(Client::list))
    })?;
    let mut sized = Vec::from_iter(crowds.iter_mut().zip(SIZES));
    compare("each host calls a stopped server", &mut sized, 5, |(crowd, count)| {
        crowd.hosts.clear();
        crowd.rig.world.ok(&["shutdown"]);
        let bridge = |index| crowd.rig.bridge(Era::Legacy, &format!("s{index}"));
        crowd.hosts = (0..*count).map(bridge).collect::<io::Result<_>>()?;
        all_call(&mut crowd.hosts)
    })?;
    for (crowd, count) in sized {
        crowd.direct = (0..count).map(|_| rig::direct(Era::Legacy)).collect::<io::Result<_>>()?;
    }
    compare("each host calls a running server", &mut crowds, 400, |it| all_call(&mut it.hosts))?;
    compare("  direct", &mut crowds, 400, |crowd| all_call(&mut crowd.direct))?;
    compare("one call", &mut crowds, 4000, |crowd| {
        crowd.hosts[0].time(|host| host.call("small", SMALL))
    })?;
    lists(&mut crowds)?;
    for Crowd { rig, .. } in &crowds {
        let daemon = rig.daemon();
        println!(
            "memory: daemon {:.1} MB, with its sandboxes {:.1} MB",
            megabytes([daemon]),
            megabytes(own_family(daemon))
        );
    }
    for line in ["list", "tools", "block s1 --tool medium"] {
        let words = Vec::from_iter(line.split(' '));
        compare(line, &mut crowds, 5, |crowd| timed(|| Ok(crowd.rig.world.ok(&words))))?;
    }
    Ok(())
}

fn lists(crowds: &mut [Crowd]) -> io::Result<()> {
    let list = |client: &mut Client| client.time(Client::list);
    compare("one list", crowds, 200, |crowd| list(&mut crowd.hosts[0]))?;
    let each = |client: fn(&Rig) -> io::Result<Client>| {
        crowds.iter().map(|crowd| client(&crowd.rig)).collect::<io::Result<Vec<_>>>()
    };
    compare("  HTTP", &mut each(|rig| rig.http(Era::Legacy))?, 200, list)?;
    let all_in_one = |count: usize| {
        let mut command = Command::new(rig::own_program());
        command.args(["serve", "legacy"]).env(server::COPIES, count.to_string());
        Client::spawn("direct", &mut command, Era::Legacy, "")
    };
    compare("  direct", &mut [all_in_one(SIZES[0])?, all_in_one(SIZES[1])?], 200, list)?;
    let mut searchers = each(|Rig { world, .. }| {
        world.ok(&["profile", "create", "lean", "--search"]);
        Client::spawn("", &mut world.command(&["connect", "--profile", "lean"]), Era::Legacy, "")
    })?;
    compare("one search", &mut searchers, 400, |it| it.time(|it| it.call("search_tools", QUERY)))
}

/// The usual size and the large one take turns.
fn compare<T>(
    what: &str,
    sizes: &mut [T],
    count: usize,
    sample: impl FnMut(&mut T) -> io::Result<Duration>,
) -> io::Result<()> {
    report(what, &medians(sizes, count, sample)?);
    Ok(())
}

fn report(what: &str, times: &[Duration]) {
    let growth = format!("{:.1} times", times[1].div_duration_f64(times[0]));
    row(what, [time(times[0]), time(times[1]), growth]);
}

fn all_call(hosts: &mut [Client]) -> io::Result<Duration> {
    timed(|| {
        hosts.iter_mut().try_for_each(|host| host.send(&host.call("small", SMALL)))?;
        hosts.iter_mut().try_for_each(|host| host.receive().map(drop))
    })
}

pub fn long_results() -> io::Result<()> {
    let rig = Rig::new(1, Era::Legacy);
    let mut clients = [
        rig::direct(Era::Legacy)?,
        rig.bridge(Era::Legacy, "s0")?,
        rig.http(Era::Legacy)?,
        rig.socket(Era::Modern)?,
    ];
    let mut cases =
        Vec::from_iter((0..clients.len()).flat_map(|index| [(index, "vast"), (index, "huge")]));
    for (manner, is_paused) in [("in a row", false), ("after a pause", true)] {
        let times = medians(&mut cases, if is_paused { 9 } else { 21 }, |(index, tool)| {
            let mut call = || clients[*index].time(|client| client.call(tool, SMALL));
            if is_paused {
                // So that it finds no buffer that is still there from the last.
                std::thread::sleep(2 * SETTLE);
            } else {
                call().and_then(|_| call())?;
            }
            call()
        })?;
        println!("results of 5 and 50 MB, {manner}");
        clients.iter().zip(times.chunks(2)).for_each(|(client, times)| report(&client.name, times));
    }
    std::thread::sleep(6 * SETTLE);
    println!(
        "  the daemon's peak {:.0} MB, and afterwards {:.1} MB",
        peak_megabytes(rig.daemon()),
        megabytes([rig.daemon()])
    );
    Ok(())
}
