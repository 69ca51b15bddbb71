//! A user with servers like `server`, and each way to reach them.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use crate::client::{Client, Era};
use crate::http::Connections;
use crate::support::World;

pub const SERVERS: usize = 10;
pub const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
pub const SMALL: &str = r#"{"path":"/some/record"}"#;

pub struct Rig {
    pub world: World,
    token: String,
}

pub fn own_program() -> PathBuf {
    std::env::current_exe().expect("this program has a path")
}

pub fn direct(era: Era) -> io::Result<Client> {
    Client::spawn("direct", Command::new(own_program()).args(["serve", word(era)]), era, "")
}

pub fn word(era: Era) -> &'static str {
    if era == Era::Modern { "modern" } else { "legacy" }
}

impl Rig {
    /// With `s0`, `s1` and so on.
    pub fn new(servers: usize, era: Era) -> Self {
        let world = World::new();
        world.write(".config/mcpctl/daemon.toml", "http = '127.0.0.1:0'\n");
        let rig = Self { token: world.ok(&["token", "create", "bench"]).trim().into(), world };
        for index in 0..servers {
            rig.add(&format!("s{index}"), &[], era);
        }
        rig
    }

    pub fn add(&self, name: &str, flags: &[&str], era: Era) -> String {
        self.world.add(
            name,
            &[&["--share", "all"], flags].concat(),
            &[&own_program().to_string_lossy(), "serve", word(era)],
        )
    }

    pub fn bridge(&self, era: Era, server: &str) -> io::Result<Client> {
        Client::spawn(
            &format!("connect, {} host", word(era)),
            &mut self.world.command(&["connect"]),
            era,
            &format!("{server}__"),
        )
    }

    pub fn socket(&self, era: Era) -> io::Result<Client> {
        Client::on_socket(&format!("socket, {} host", word(era)), &self.world.socket(), era, "s0__")
    }

    pub fn http(&self, era: Era) -> io::Result<Client> {
        self.http_at(self.http_address()?, era)
    }

    pub fn http_address(&self) -> io::Result<SocketAddr> {
        Ok(serde_json::from_value(self.world.json(&["status"])["daemon"]["http"].take())?)
    }

    pub fn http_at(&self, address: SocketAddr, era: Era) -> io::Result<Client> {
        let connections = Connections::new(address, "/mcp", &self.token);
        Client::over_http(&format!("HTTP, {} host", word(era)), connections, era, "s0__")
    }

    /// A host of each era on each interface.
    pub fn hosts(&self) -> io::Result<Vec<Client>> {
        ERAS.into_iter()
            .flat_map(|era| [self.bridge(era, "s0"), self.http(era), self.socket(era)])
            .collect()
    }

    pub fn daemon(&self) -> u32 {
        self.world.daemon_pid().expect("the daemon runs") as u32
    }
}
