//! Toolsets, the audit log and the other verbs of daily use.

mod ask;
mod audit;
mod desktop;
mod profiles;
mod search;
mod session;
mod shell;
mod slips;
mod switches;
mod terminal;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::support::{Era, Host, PATIENCE, Ran, World};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn host_under(world: &World, profile: &str, era: Era, capabilities: Value) -> Host {
    Host::spawn(&mut world.command(&["connect", "--profile", profile]), era).greet(capabilities)
}

/// The puppets `p` and `q`, each with instructions.
fn two_puppets() -> World {
    let world = World::new();
    for (name, era) in [("p", Era::Legacy), ("q", Era::Modern)] {
        world.quirk(name, "instructions", json!(format!("Advice of {name}.")));
        world.puppet(name, era.revision(), &[]);
    }
    world
}

/// The commands and what they print, as a terminal would show them.
fn transcript(world: &World, lines: &[&str]) -> String {
    let run = |line: &&str| {
        let Ran { status, stdout, stderr } = Ran::of(&mut world.command(&words(line)));
        let status = if status == 0 { String::new() } else { format!("[exit {status}]\n") };
        format!("$ mcpctl {line}\n{stdout}{stderr}{status}")
    };
    lines.iter().map(run).collect::<String>().replace(world.home.to_str().unwrap(), "~")
}

fn records(world: &World, filters: &str) -> Vec<Value> {
    let lines = world.ok(&words(format!("audit --json {filters}").trim()));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A program that runs until it is dropped.
struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    /// Returns all that it printed up to there.
    #[track_caller]
    fn wait_for(&self, text: &str) -> String {
        let mut seen = String::new();
        while !seen.contains(text) {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else { panic!("no {text} in {seen}") };
            seen.extend([&line, "\n"]);
        }
        seen
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
