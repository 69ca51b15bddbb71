//! The command line, on large inputs.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::json;

use crate::client::Era;
use crate::rig::{Rig, SERVERS, SMALL, own_program};
use crate::support::World;
use crate::{median, timed};

pub const QUERY: &str = r#"{"query":"download the record at a path"}"#;

fn report(world: &World, what: &str, count: usize, line: &str) -> io::Result<()> {
    let run = || timed(|| Ok(world.ok(&Vec::from_iter(line.split(' ')))));
    println!("{:<50}{:>10.1?}", format!("{line} {what}"), median(count, run)?);
    Ok(())
}

pub fn measure() -> io::Result<()> {
    let rig = Rig::new(SERVERS, Era::Legacy);
    let (world, mut host) = (&rig.world, rig.bridge(Era::Legacy, "s0")?);
    for line in [
        "list",
        "status",
        "tools",
        "show s0",
        "call s0__small path=a",
        "call s0__large",
        "diff s0",
        "verify",
        "export",
        "doctor",
    ] {
        report(world, "", 11, line)?;
    }

    host.time_stream(&host.call("small", SMALL), 1_000_000, 16)?;
    std::thread::sleep(Duration::from_millis(500));
    for line in
        ["audit", "audit --outcome error", "audit s0 --tool sm* --all --json", "audit --all"]
    {
        report(world, "(a million records)", 3, line)?;
    }

    // 20,000 files, of which a few hold half of the bytes.
    let block = Vec::from_iter(
        (0..12_500u32).map(|index| index.wrapping_mul(2_654_435_761).to_be_bytes()[0]),
    );
    for index in 0..20_000 {
        let mut file =
            std::fs::File::create(world.write(&format!("tree/{}/{index}", index % 400), ""))?;
        (0..if index % 2000 == 0 { 2000 } else { 1 }).try_for_each(|_| file.write_all(&block))?;
    }
    std::thread::sleep(Duration::from_secs(3));
    let add = format!("add big --yes --code tree -- {} serve legacy", own_program().display());
    println!(
        "add, with 500 MB of code: {:.1?}",
        timed(|| Ok(world.ok(&Vec::from_iter(add.split(' ')))))?
    );
    report(world, "(500 MB)", 3, "verify big")?;
    report(world, "(500 MB)", 5, "restart big")?;
    let mut peer = world.program("sh");
    peer.args(["-c", "find tree -type f -exec openssl dgst -sha256 {} +"]);
    println!("  openssl on the same files: {:.1?}", median(3, || timed(|| peer.output()))?);

    let offer = |word: &str| {
        let tool = |index| json!({"name": format!("t{index}"), "description": format!("Does {word} to record {index}. ").repeat(12), "inputSchema": {"type": "object"}});
        world.write(
            "offer/now.json",
            json!({"tools": Vec::from_iter((0..5000).map(tool))}).to_string(),
        )
    };
    world.add(
        "p",
        &["--read", &world.mkdir("offer")],
        &["/usr/bin/python3", &world.fixture("puppet.py"), &offer("this")],
    );
    offer("that");
    report(world, "(5,000 changed tools)", 3, "diff p")
}
