//! The usual size, and ten times that.

use std::io;

use mcpctl_protocol::SETTLE;

use crate::client::{Client, Era};
use crate::commands::{report, search};
use crate::memory::{megabytes, own_family, peak_megabytes};
use crate::rig::{self, Rig, SMALL};
use crate::{median, medians, server, timed};

pub fn measure() -> io::Result<()> {
    for count in [20, 200] {
        println!("{count} servers, {} tools and {count} hosts", count * server::TOOLS);
        let rig = Rig::new(count - 1, Era::Legacy);
        let (world, last) = (&rig.world, format!("s{}", count - 1));
        println!(
            "  daemon's start to a full list {:.1?}",
            timed(|| rig.bridge(Era::Legacy, "")?.time(Client::list))?
        );
        println!("  adding one more {:.1?}", timed(|| Ok(rig.add(&last, &[], Era::Legacy)))?);
        let mut hosts = (0..count)
            .map(|index| rig.bridge(Era::Legacy, &format!("s{index}")))
            .collect::<io::Result<Vec<_>>>()?;
        let mut all_call = || {
            timed(|| {
                hosts.iter_mut().try_for_each(|host| host.send(&host.call("small", SMALL)))?;
                hosts.iter_mut().try_for_each(|host| host.receive().map(drop))
            })
        };
        println!("  each host calls a stopped server {:.1?}", all_call()?);
        println!("  each host calls a running server {:.1?}", median(40, &mut all_call)?);
        println!(
            "  one call {:.1?}",
            median(4000, || hosts[0].time(|host| host.call("small", SMALL)))?
        );
        println!("  one list {:.1?}", median(40, || hosts[0].time(Client::list))?);
        println!("  one search {:.1?}", search(world)?);
        let daemon = rig.daemon();
        println!(
            "  memory: daemon {:.1} MB, with its sandboxes {:.1} MB",
            megabytes([daemon]),
            megabytes(own_family(daemon))
        );
        ["list", "tools", "block s1 --tool tool_9"]
            .iter()
            .try_for_each(|line| report(world, "", 3, line))?;
    }
    let rig = Rig::new(1, Era::Legacy);
    for mut client in
        [rig::direct(Era::Legacy)?, rig.bridge(Era::Legacy, "s0")?, rig.http(Era::Legacy)?]
    {
        let times = medians(&mut ["vast", "huge"], 7, |tool| {
            // So that neither finds a buffer that is still there from the last.
            std::thread::sleep(3 * SETTLE);
            client.time(|client| client.call(tool, SMALL))
        })?;
        println!("results of 5 and 50 MB, {}: {times:.1?}", client.name);
    }
    println!(
        "  the daemon's peak {:.0} MB, and afterwards {:.1} MB",
        peak_megabytes(rig.daemon()),
        megabytes([rig.daemon()])
    );
    Ok(())
}
