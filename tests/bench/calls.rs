//! What a call costs through each interface.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::client::{Client, Era, Request};
use crate::commands::QUERY;
use crate::memory::{anonymous_megabytes, drop_from_cache, megabytes, own_family, sleeps};
use crate::peer::Peer;
use crate::rig::{self, ERAS, Rig, SERVERS, SMALL, word};
use crate::support::program;
use crate::{http, median, medians, row, server, time, timed};

const IN_FLIGHT: usize = 16;
/// After this, every process has gone to sleep.
const PAUSE: Duration = Duration::from_millis(2);

/// A column's name, its number of samples, and its request.
type Column<'a> = (&'a str, usize, &'a dyn Fn(&Client) -> Request);

pub fn measure() -> io::Result<()> {
    let peers_program = std::env::var_os("MCPCTL_BENCH_PEER").map(PathBuf::from);
    peers_program.into_iter().chain([program()]).try_for_each(|path| drop_from_cache(&path))?;
    let rig = Rig::new(SERVERS, Era::Legacy);
    let peer = Peer::start(&rig.world)?;
    let mut clients = vec![rig::direct(Era::Legacy)?];
    for era in ERAS {
        clients.extend([rig.bridge(era, "s0")?, rig.http(era)?, rig.socket(era)?]);
        clients.extend(peer.iter().map(|peer| peer.client(era)).collect::<io::Result<Vec<_>>>()?);
    }
    let small = added(&mut clients, &("", 20_000, &|client| client.call("small", SMALL)))?;
    let spaced = added(
        &mut clients,
        &("", 800, &|client| {
            std::thread::sleep(PAUSE);
            client.call("small", SMALL)
        }),
    )?;
    let large = added(&mut clients, &("", 200, &|client| client.call("large", SMALL)))?;
    let list = medians(&mut clients, 400, |client| client.time(Client::list))?;
    let stream = medians(&mut clients, 20, |client| {
        client.time_stream(&client.call("small", SMALL), 3000, IN_FLIGHT)
    })?;
    row("", ["small call", "spaced", "1 MiB", "calls/s", "list"]);
    for (index, client) in clients.iter().enumerate() {
        let rate = format!("{:.0}", 3000.0 / stream[index].as_secs_f64());
        row(
            &client.name,
            [
                small[index].clone(),
                spaced[index].clone(),
                large[index].clone(),
                rate,
                time(list[index]),
            ],
        );
    }
    println!(
        "+ is over direct. A list has {} tools, and {} directly.\n",
        SERVERS * server::TOOLS,
        server::TOOLS
    );

    // Every server runs, and one bridge is left.
    clients.retain(|client| client.child.is_none() || client.name == "connect, legacy host");
    for index in 1..SERVERS {
        let mut client = rig.bridge(Era::Legacy, &format!("s{index}"))?;
        client.time(|client| client.call("small", SMALL))?;
        clients.push(client);
    }
    // Buffers are given back after a second without traffic.
    std::thread::sleep(Duration::from_secs(3));
    let (daemon, bridges) = (
        rig.daemon(),
        Vec::from_iter(clients.iter().filter_map(|client| Some(client.child.as_ref()?.id()))),
    );
    let with_all = megabytes(own_family(daemon).into_iter().chain(bridges.clone()));
    clients.truncate(clients.len() + 1 - SERVERS);
    let (own, with_one) =
        (own_family(daemon), megabytes(own_family(daemon).into_iter().chain([bridges[0]])));
    let private = anonymous_megabytes(own.iter().copied().chain([bridges[0]]));
    println!(
        "memory after all that: {with_one:.1} MB in {} processes, of which the daemon {:.1} MB",
        own.len() + 1,
        megabytes([daemon])
    );
    println!("  of that, {:.1} MB is not the pages of files", private);
    println!("  each further bridge {:.2} MB", (with_all - with_one) / (SERVERS - 1) as f64);
    peer.iter().for_each(|peer| {
        println!(
            "  mcp-proxy {:.1} MB, and {:.1} MB",
            megabytes([peer.process.id()]),
            anonymous_megabytes([peer.process.id()])
        )
    });
    drop(clients);
    measure_rest(&rig)
}

fn measure_rest(rig: &Rig) -> io::Result<()> {
    let mut host = rig.bridge(Era::Legacy, "s0")?;
    host.time(|client| client.call("small", SMALL))?;
    let own = own_family(rig.daemon());
    // For the servers that nobody uses to be stopped.
    std::thread::sleep(Duration::from_secs(15));
    let wakes = || {
        own.iter()
            .copied()
            .chain(host.child.as_ref().map(|bridge| bridge.id()))
            .map(sleeps)
            .sum::<u64>()
    };
    let before = wakes();
    std::thread::sleep(Duration::from_secs(10));
    println!(
        "wake-ups in ten idle seconds, with a host and a server: {}",
        wakes().saturating_sub(before)
    );
    drop(host);

    let to_list = || {
        timed(|| {
            rig.bridge(Era::Legacy, "s0")
                .and_then(|mut client| client.time(Client::list).map(|_| client))
        })
    };
    let stop = || drop(rig.world.ok(&["shutdown"]));
    println!("from starting `connect` to a full list: {:.1?}", median(200, to_list)?);
    println!("  with no daemon yet: {:.1?}", median(20, || (stop(), to_list()).1)?);
    Ok(())
}

fn added(clients: &mut [Client], (_, count, request): &Column) -> io::Result<Vec<String>> {
    medians(clients, *count, |client| client.time(request)).map(over_direct)
}

/// The first time is the direct one.
pub fn over_direct(times: Vec<Duration>) -> Vec<String> {
    let others = times[1..].iter().map(|each| {
        format!("{}{}", if *each < times[0] { '-' } else { '+' }, time(each.abs_diff(times[0])))
    });
    [time(times[0])].into_iter().chain(others).collect()
}

fn table(clients: &mut [Client], columns: &[Column]) -> io::Result<()> {
    let cells =
        columns.iter().map(|column| added(clients, column)).collect::<io::Result<Vec<_>>>()?;
    row("", columns.iter().map(|(name, ..)| name));
    clients
        .iter()
        .enumerate()
        .for_each(|(index, client)| row(&client.name, cells.iter().map(|column| &column[index])));
    Ok(())
}

pub fn measure_features() -> io::Result<()> {
    let upload = format!(r#"{{"path":{}}}"#, server::lines(1 << 20));
    let columns: [Column; 8] = [
        ("small", 4000, &|client| client.call("small", SMALL)),
        ("20 KiB", 2000, &|client| client.call("medium", SMALL)),
        ("1 MiB", 80, &|client| client.call("large", SMALL)),
        ("records", 80, &|client| client.call("records", SMALL)),
        ("1 MiB in", 80, &|client| client.call("small", &upload)),
        ("prompt", 4000, &|client| client.prompt("review")),
        ("resource", 4000, &|client| client.resource("bench://note")),
        ("progress", 20, &|client| client.call("flood", SMALL)),
    ];
    for server in ERAS {
        println!("to a {} server; the progress is {} notifications", word(server), server::NOTICES);
        let rig = Rig::new(1, server);
        let mut clients = vec![rig::direct(server)?];
        clients.extend(rig.hosts()?);
        table(&mut clients, &columns)?;
    }
    for era in ERAS {
        println!("to a remote {} server on loopback", word(era));
        let answer = move |request: &str, body: &mut Vec<u8>| {
            server::answer(era == Era::Modern, request, body)
        };
        let (rig, address) = (Rig::new(0, era), http::serve(answer)?);
        rig.world.ok(&["add", "s0", "--yes", "--url", &format!("http://{address}/mcp")]);
        let connections = http::Connections::new(address, "/mcp", "none");
        let mut clients = vec![Client::over_http("direct", connections, era, "")?];
        clients.extend(rig.hosts()?);
        table(&mut clients, &columns[..7])?;
    }

    println!("among {} tools", SERVERS * server::TOOLS);
    let rig = Rig::new(SERVERS, Era::Legacy);
    rig.world.ok(&["profile", "create", "default", "--search"]);
    let mut hosts = rig.hosts()?;
    hosts.iter_mut().for_each(|host| host.prefix.clear());
    let times =
        medians(&mut hosts, 400, |host| host.time(|host| host.call("search_tools", QUERY)))?;
    row("", ["search"]);
    hosts.iter().zip(times).for_each(|(host, each)| row(&host.name, [time(each)]));
    Ok(())
}
