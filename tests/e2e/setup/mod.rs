//! Moving servers out of the hosts' files and back, and checking the result.

mod as_root;
mod moving;
mod real_hosts;
mod switches;
mod terminal;

use serde_json::{Value, json};

use crate::job::puppet::PYTHON;
use crate::support::{Era, Host, World};

pub const GEMINI: &str = ".gemini/settings.json";
const TOKEN: &str = "not-a-real-token";

/// An entry that runs the puppet, with `more` added to it.
pub fn puppet(world: &World, more: Value) -> Value {
    let mut entry = json!({"command": PYTHON, "args": [world.fixture("puppet.py")]});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

fn write_json(world: &World, file: &str, value: Value) -> String {
    world.write(file, format!("{value:#}\n"));
    world.read(file)
}

fn read_json(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// What a host in `folder` is offered through the entry for mcpctl in `file`.
pub fn offered(world: &World, file: &str, folder: &str) -> Vec<String> {
    let entry = &read_json(world, file)["mcpServers"]["mcpctl"];
    let mut bridge = world.program(entry["command"].as_str().unwrap());
    bridge.args(entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    bridge.current_dir(world.mkdir(folder));
    let mut names = Host::spawn(&mut bridge, Era::Legacy).greet(json!({})).tool_names();
    names.sort();
    names
}
