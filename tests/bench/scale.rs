//! The usual size, and ten times that. The same work without mcpctl shows how the job itself grows.

use std::io;
use std::process::Command;
use std::time::Duration;

use mcpctl_protocol::SETTLE;

use crate::client::{Client, Era};
use crate::commands::{report, search};
use crate::memory::{megabytes, own_family, peak_megabytes};
use crate::rig::{self, Rig, SMALL};
use crate::{median, medians, server, timed};

pub fn measure() -> io::Result<()> {
    [20, 200].into_iter().try_for_each(many_servers)
}

fn many_servers(count: usize) -> io::Result<()> {
    println!("{count} servers, {} tools and {count} hosts", count * server::TOOLS);
    let rig = Rig::new(count - 1, Era::Legacy);
    let (world, last) = (&rig.world, format!("s{}", count - 1));
    println!(
        "  daemon's start to a full list {:.1?}",
        timed(|| rig.bridge(Era::Legacy, "")?.time(Client::list))?
    );
    println!("  adding one more {:.1?}", timed(|| Ok(rig.add(&last, &[], Era::Legacy)))?);
    let bridge = |index| rig.bridge(Era::Legacy, &format!("s{index}"));
    let mut hosts = (0..count).map(bridge).collect::<io::Result<Vec<_>>>()?;
    println!("  each host calls a stopped server {:.1?}", all_call(&mut hosts)?);
    let mut direct =
        (0..count).map(|_| rig::direct(Era::Legacy)).collect::<io::Result<Vec<_>>>()?;
    let times = medians(&mut [&mut hosts, &mut direct], 200, |hosts| all_call(hosts))?;
    println!("  each host calls a running server {:.1?}; direct {:.1?}", times[0], times[1]);
    drop(direct);
    println!(
        "  one call {:.1?}",
        median(4000, || hosts[0].time(|host| host.call("small", SMALL)))?
    );

    let mut all_in_one = Command::new(rig::own_program());
    all_in_one.args(["serve", "legacy"]).env(server::COPIES, count.to_string());
    let mut direct = Client::spawn("direct", &mut all_in_one, Era::Legacy, "")?;
    let listers = &mut [&mut hosts[0], &mut rig.http(Era::Legacy)?, &mut direct];
    let times = medians(listers, 200, |client| client.time(Client::list))?;
    println!("  one list {:.2?}; HTTP {:.2?}; direct {:.2?}", times[0], times[1], times[2]);
    println!("  one search {:.1?}", search(world)?);
    let daemon = rig.daemon();
    println!(
        "  memory: daemon {:.1} MB, with its sandboxes {:.1} MB",
        megabytes([daemon]),
        megabytes(own_family(daemon))
    );
    ["list", "tools", "block s1 --tool medium"]
        .iter()
        .try_for_each(|line| report(world, "", 3, line))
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
        for (client, [small, large]) in clients.iter().zip(times.as_chunks().0) {
            let growth = large.div_duration_f64(*small);
            println!("  {}: {small:.1?} and {large:.1?}, {growth:.1} times", client.name);
        }
    }
    std::thread::sleep(6 * SETTLE);
    println!(
        "  the daemon's peak {:.0} MB, and afterwards {:.1} MB",
        peak_megabytes(rig.daemon()),
        megabytes([rig.daemon()])
    );
    Ok(())
}
