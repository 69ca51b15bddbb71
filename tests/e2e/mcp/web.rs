//! A daemon with its HTTP endpoint on, and a plain client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::{io, thread};

use serde_json::Value;

use crate::faults::limits::cap_daemon;
use crate::support::{PATIENCE, World, eventually};

pub struct Web {
    daemon: Child,
    pub address: String,
    pub token: String,
}

pub struct Reply {
    pub status: u16,
    pub session: String,
    body: BufReader<TcpStream>,
}

impl Web {
    pub fn start(world: &World) -> Self {
        let token = world.ok(&["token", "create", "first"]).trim().to_owned();
        world.ok(&["shutdown"]);
        let mut command = world.command(&["daemon", "--http", "127.0.0.1:0"]);
        let daemon = command.stderr(Stdio::null()).spawn().unwrap();
        let address = || world.json(&["status"])["daemon"]["http"].as_str().map(str::to_owned);
        eventually("the daemon listens", || address().is_some());
        cap_daemon(world);
        Self { daemon, address: address().unwrap(), token }
    }

    /// `headers` replace the usual ones, and an empty value leaves one out.
    fn begin(&self, method: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [
            ("Host", self.address.as_str()),
            ("Authorization", &bearer),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
        ];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(other, _)| other != name));
        // In HTTP/1.0 the body of a response comes without chunks.
        let minor = u8::from(headers.iter().any(|(name, _)| *name == "Transfer-Encoding"));
        let mut request = format!("{method} /mcp HTTP/1.{minor}\r\n");
        for (name, value) in kept.chain(headers).filter(|(_, value)| !value.is_empty()) {
            request += &format!("{name}: {value}\r\n");
        }
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{request}\r\n{body}").as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, method: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let mut body = BufReader::new(self.begin(method, headers, body));
        let head = read_head(&mut body).unwrap();
        let session = header(&head, "mcp-session-id").unwrap_or_default().to_owned();
        Reply { status: head.split(' ').nth(1).unwrap().parse().unwrap(), session, body }
    }

    /// The URL of a relay that adds the token to each request, and changes nothing else.
    pub fn relay(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let (address, token) = (self.address.clone(), self.token.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (daemon, token) = (TcpStream::connect(&address).unwrap(), token.clone());
                thread::spawn(move || relay(&client, &daemon, &token));
            }
        });
        url
    }
}

fn relay(client: &TcpStream, daemon: &TcpStream, token: &str) {
    let forward = || -> Option<()> {
        let (mut requests, mut daemon) = (BufReader::new(client), daemon);
        loop {
            let head = read_head(&mut requests)?;
            let length = header(&head, "content-length").map_or(Ok(0), str::parse).ok()?;
            let mut request = format!("{head}Authorization: Bearer {token}\r\n\r\n").into_bytes();
            requests.by_ref().take(length).read_to_end(&mut request).ok()?;
            daemon.write_all(&request).ok()?;
        }
    };
    let _ = (client.set_nodelay(true), daemon.set_nodelay(true));
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &*daemon, &mut &*client);
            client.shutdown(Shutdown::Both)
        });
        forward();
        let _ = daemon.shutdown(Shutdown::Both);
    });
}

/// Without the empty line that ends it.
fn read_head(reader: &mut impl BufRead) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line).ok().filter(|count| *count > 0)?;
        head += &String::from_utf8_lossy(&line);
    }
    head.truncate(head.len() - 2);
    Some(head)
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = head.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

impl Reply {
    /// The next message of a JSON body or of an event stream. None at its end.
    pub fn message(&mut self) -> Option<Value> {
        let mut lines = self.body.by_ref().lines().map(Result::unwrap);
        lines.find_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok())
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}
