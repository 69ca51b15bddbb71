//! Five published servers, started by their own lines and through mcpctl.

use std::io;
use std::process::Stdio;

use mcpctl_trust::Lock;

use crate::client::{Client, Era};
use crate::memory::{family, megabytes};
use crate::rig::Rig;
use crate::{median, medians, timed};

const HOSTS: usize = 5;

/// Its name, its line, and a call.
type Server = (&'static str, String, &'static str, String);

pub fn measure() -> io::Result<()> {
    let rig = Rig::new(0, Era::Legacy);
    let (world, folder) = (&rig.world, rig.world.mkdir("work"));
    world.program("git").args(["init", "-q", &folder]).status()?;
    let npx = |name: &str| format!("npx -y @modelcontextprotocol/server-{name}");
    let thought =
        r#"{"thought":"a","nextThoughtNeeded":false,"thoughtNumber":1,"totalThoughts":1}"#;
    let mut servers: [Server; 5] = [
        ("files", npx(&format!("filesystem {folder}")), "list_allowed_directories", "{}".into()),
        ("memory", npx("memory"), "read_graph", "{}".into()),
        (
            "git",
            format!("uvx mcp-server-git -r {folder}"),
            "git_status",
            format!(r#"{{"repo_path":{folder:?}}}"#),
        ),
        ("time", "uvx mcp-server-time".into(), "get_current_time", r#"{"timezone":"UTC"}"#.into()),
        ("thinking", npx("sequential-thinking"), "sequentialthinking", thought.into()),
    ];
    let direct = |(name, line, ..): &Server| {
        let mut words = line.split(' ');
        Client::spawn(
            name,
            world.program(words.next().unwrap_or_default()).args(words).stderr(Stdio::null()),
            Era::Legacy,
            "",
        )
    };
    for server @ (name, line, ..) in &servers {
        // Both ways start from a warm cache.
        direct(server)?;
        println!(
            "add {name}: {:.1?}",
            timed(|| Ok(world.add(name, &[], &Vec::from_iter(line.split(' ')))))?
        );
    }

    let listed = |client: io::Result<Client>| {
        client.and_then(|mut client| client.time(Client::list).map(|_| client))
    };
    let all_direct = || {
        let started = std::thread::scope(|scope| {
            servers
                .each_ref()
                .map(|server| scope.spawn(|| listed(direct(server))))
                .map(|thread| thread.join())
        });
        started.into_iter().flatten().collect::<io::Result<Vec<_>>>()
    };
    let slow = median(5, || timed(all_direct))?;
    let quick = median(100, || timed(|| listed(rig.bridge(Era::Legacy, ""))))?;
    println!(
        "to a full list: {slow:.2?} direct, {quick:.2?} through `connect`, {:.0} times sooner",
        slow.div_duration_f64(quick)
    );

    let address = rig.http_address()?;
    let quick = median(100, || timed(|| listed(rig.http_at(address, Era::Legacy))))?;
    println!("  through HTTP {quick:.2?}");

    let mut hosts = Vec::new();
    for _ in 0..HOSTS {
        for (mut client, (_, _, tool, arguments)) in all_direct()?.into_iter().zip(&servers) {
            client.time(|client| client.call(tool, arguments))?;
            hosts.push(client);
        }
    }
    let report = |way: &str, hosts: Vec<Client>, daemon: Option<u32>| {
        let all = Vec::from_iter(
            hosts
                .iter()
                .filter_map(|host| Some(host.child.as_ref()?.id()))
                .chain(daemon)
                .flat_map(family),
        );
        println!("{HOSTS} hosts {way}: {} processes, {:.0} MB", all.len(), megabytes(all));
    };
    report("direct", std::mem::take(&mut hosts), None);
    for _ in 0..HOSTS {
        let mut client = Client::spawn("", &mut world.command(&["connect"]), Era::Legacy, "")?;
        for (name, _, tool, arguments) in &servers {
            client.time(|client| client.call(&format!("{name}__{tool}"), arguments))?;
        }
        hosts.push(client);
    }
    report("through mcpctl", hosts, Some(rig.daemon()));

    for server in &mut servers {
        let server @ (name, _, tool, arguments) = &*server;
        let called =
            |mut client: Client| client.time(|client| client.call(tool, arguments)).map(|_| client);
        let lock = world.read(&format!(".local/share/mcpctl/locks/{name}.json"));
        let installed = serde_json::from_str::<Lock>(&lock)?.current.launch.command;
        let mut bare = world.program(&installed[0]);
        bare.args(&installed[1..]).stderr(Stdio::null());
        let times = medians(&mut [0, 1, 2, 3], 11, |way| {
            world.ok(&["shutdown"]);
            let host = rig.bridge(Era::Legacy, name)?;
            match way {
                0 => timed(|| called(direct(server)?)),
                1 => timed(|| called(host)),
                2 => {
                    let mut host = rig.http(Era::Legacy)?;
                    host.prefix = format!("{name}__");
                    timed(|| called(host))
                }
                _ => timed(|| called(Client::spawn(name, &mut bare, Era::Legacy, "")?)),
            }
        })?;
        let share = |way: usize| times[way].div_duration_f64(times[0]);
        println!(
            "first call to {name}: {:.2?} direct, {:.2?} through mcpctl, {:.2} of it; HTTP {:.2}; its program alone {:.2}",
            times[0],
            times[1],
            share(1),
            share(2),
            share(3)
        );
    }
    Ok(())
}
