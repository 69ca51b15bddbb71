//! Fifty hosts call while servers, bridges and the daemon are killed, and files are edited.
//!
//! `MCPCTL_CHAOS_SEED` fixes the choices, though not the timing. `MCPCTL_CHAOS_CALLS` is how many
//! calls must get their result.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::crowd::{Dice, SERVERS, Tally, visit};
use crate::job::puppet::{PYTHON, has};
use crate::mcp::rig::count_processes;
use crate::support::{Era, PATIENCE, World, descendants, eventually};

const HOSTS: usize = 50;
/// Each round has every fault once.
const CALLS_IN_A_ROUND: usize = 10_000;
/// For buffers that have met a larger burst.
const GROWTH_KIB: usize = 3 << 10;

#[derive(Debug, Clone, Copy)]
enum Fault {
    KillDaemon,
    KillServer,
    KillSandbox,
    KillLauncher,
    NarrowByHand,
    BreakFile,
    Disable,
}

#[test]
fn each_call_gets_one_answer_runs_at_most_once_and_leaves_nothing_behind() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (calls, seed) = (setting("MCPCTL_CHAOS_CALLS", 30_000), setting("MCPCTL_CHAOS_SEED", 1));
    let world = with_ledgers();
    let _keeps_the_daemon = world.host(Era::Legacy);
    world.ok(&["call", "old-own__note", "word=old-own first 0"]);
    await_rest(&world);
    let at_first = descriptors(&world);

    let tally = Tally::default();
    let (answered, memory) = thread::scope(|scope| {
        let (world, tally) = (&world, &tally);
        let hosts: Vec<_> = (0..HOSTS)
            .map(|number| scope.spawn(move || visit(world, seed, number, tally)))
            .collect();
        let memory = scope.spawn(move || disturb(world, Dice::new(seed), calls, tally)).join();
        tally.is_over.store(true, Relaxed);
        (Vec::from_iter(hosts.into_iter().flat_map(|host| host.join().unwrap())), memory.unwrap())
    });
    eprintln!(
        "seed {seed}: {} results, {:?} errors, {:?} bridges killed; the last daemon's KiB: {memory:?}",
        answered.len(),
        tally.errors,
        tally.killed_bridges
    );
    assert!(answered.len() >= calls && tally.errors.into_inner() > 0);
    assert!(tally.killed_bridges.into_inner() > 0);
    assert!(memory[memory.len() - 1] <= memory[0] + GROWTH_KIB);
    await_rest(&world);
    eventually("no descriptor is left", || descriptors(&world) <= at_first);
    check_ledgers(&world, &answered);
}

fn with_ledgers() -> World {
    let world = World::new();
    let (script, spare) = (world.fixture("ledger.py"), world.mkdir("spare"));
    for (name, era, share) in SERVERS {
        let (revision, folder) = (era.revision(), world.mkdir(name));
        let file = format!(
            "command = {:?}\n[policy]\nread = [{spare:?}]\nwrite = [{folder:?}]\nshare = {share:?}\nidle_stop = '500ms'\n",
            [PYTHON, &script, revision, &folder]
        );
        world.write(&format!(".config/mcpctl/servers/{name}.toml"), file);
        world.ok(&["approve", name, "--yes"]);
    }
    world
}

/// The first third of the rounds kill the daemon. Returns its memory after each of the others.
fn disturb(world: &World, mut dice: Dice, calls: usize, tally: &Tally) -> Vec<usize> {
    use Fault::*;
    let (rounds, mut memory) = (calls.div_ceil(CALLS_IN_A_ROUND).max(3), Vec::new());
    for round in 0..rounds {
        let mut faults =
            vec![KillServer, KillSandbox, KillLauncher, NarrowByHand, BreakFile, Disable];
        faults.extend((round < rounds / 3).then_some(KillDaemon));
        let share = calls.div_ceil(rounds * faults.len());
        while !faults.is_empty() {
            let (fault, server) = (faults.remove(dice.below(faults.len())), dice.below(4));
            let goal = tally.results.load(Relaxed) + share;
            inflict(world, fault, server, round);
            let mut last = (0, Instant::now());
            while let results = tally.results.load(Relaxed)
                && results < goal
            {
                last = if results > last.0 { (results, Instant::now()) } else { last };
                assert!(last.1.elapsed() < PATIENCE, "no result after {fault:?} in round {round}");
                thread::sleep(Duration::from_millis(10));
            }
        }
        // Otherwise the servers' backoff would soon leave nothing to disturb.
        for (name, ..) in &SERVERS {
            let status = world.json(&["status"]);
            let servers = status["daemon"]["servers"].as_array().unwrap();
            if servers.iter().any(|each| each["name"] == *name && each["failure"].is_string()) {
                world.ok(&["restart", name]);
            }
        }
        memory.extend((round >= rounds / 3).then(|| private_kib(world)));
    }
    memory
}

fn inflict(world: &World, fault: Fault, server: usize, round: usize) {
    let name = SERVERS[server].0;
    let path = format!(".config/mcpctl/servers/{name}.toml");
    let edit = |change: &dyn Fn(&str) -> String| {
        let text = world.read(&path);
        world.write(&path, change(&text));
        // Long enough for the daemon to notice.
        thread::sleep(Duration::from_millis(150));
        world.write(&path, text);
    };
    match fault {
        Fault::KillDaemon => {
            world.crash_daemon();
            eventually("the hosts have started another", || world.daemon_pid().is_some());
        }
        Fault::KillServer => {
            world.fails(&["call", &format!("{name}__note"), &format!("word=fatal {round} 0")]);
        }
        Fault::KillLauncher => {
            if let Some(launcher) = descendants(world.daemon_pid().unwrap()).first() {
                let _ = kill(Pid::from_raw(*launcher), Signal::SIGKILL);
            }
        }
        Fault::KillSandbox => {
            let status = world.json(&["status"]);
            if let Some(pid) = status["daemon"]["servers"][server]["processes"][0]["pid"].as_i64() {
                let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
            }
        }
        Fault::NarrowByHand => edit(&|text| text.replace("read =", "# read =")),
        Fault::BreakFile => edit(&|text| text.replace("[policy]", "[policy")),
        Fault::Disable => {
            world.ok(&["disable", name]);
            world.ok(&["enable", name]);
        }
    }
}

fn private_kib(world: &World) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", world.daemon_pid().unwrap()));
    let status = status.unwrap();
    status
        .split_whitespace()
        .skip_while(|word| *word != "RssAnon:")
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

/// Until every server process, of this daemon and of earlier ones, has ended and been reaped.
fn await_rest(world: &World) {
    let pid = world.daemon_pid().unwrap();
    eventually("no server is left", || count_processes(&world.path("code/ledger.py")) == 0);
    eventually("only the launcher is left", || descendants(pid).len() <= 1);
    eventually("one host is left", || world.json(&["status"])["daemon"]["hosts"] == 1);
}

/// The least of several counts, since some are open for a moment only.
fn descriptors(world: &World) -> usize {
    let folder = format!("/proc/{}/fd", world.daemon_pid().unwrap());
    let count = |_| {
        thread::sleep(Duration::from_millis(50));
        fs::read_dir(&folder).unwrap().count()
    };
    (0..4).map(count).min().unwrap()
}

fn check_ledgers(world: &World, answered: &[String]) {
    let ledgers = SERVERS.map(|(name, ..)| world.read(&format!("{name}/ledger")));
    let (mut run, mut owners) = (HashSet::new(), HashMap::new());
    for ((name, _, share), ledger) in SERVERS.iter().zip(&ledgers) {
        has(ledger, name);
        for (process, word) in ledger.lines().map(|line| line.trim_end().split_once(' ').unwrap()) {
            assert!(run.insert(word), "`{word}` ran twice");
            let [server, host, _] = word.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{word}")
            };
            assert!(server == *name || server == "fatal", "`{word}` went to {name}");
            let owner = *owners.entry(process).or_insert(host);
            assert!(*share == "all" || owner == host, "`{word}` went to the process of {owner}");
        }
    }
    assert_eq!(answered.iter().find(|word| !run.contains(word.as_str())), None);
}
