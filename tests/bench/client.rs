//! A host that costs next to nothing. It reads no more of an answer than shows that it is a result.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use mcpctl_protocol::Era;
use mcpctl_protocol::{Composed, Object, Revision, compose, greeting, quote};

use crate::http::Connections;
use crate::timed;

pub struct Client {
    pub name: String,
    pub child: Option<Child>,
    way: Way,
    pub era: Era,
    /// Before a tool's name.
    pub prefix: String,
    next_id: u64,
}

enum Way {
    Lines(File, Reader<File>),
    Http(Connections),
}

/// A request without its id.
pub struct Request {
    pub method: &'static str,
    pub subject: String,
    params: String,
}

pub struct Reader<R> {
    pub source: R,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl Request {
    pub fn with(&self, key: &str, value: impl Into<String>) -> Self {
        let params = Object::parse(&self.params).unwrap_or_default().with(key, value.into());
        Self { method: self.method, subject: self.subject.clone(), params: params.to_string() }
    }
}

impl Client {
    pub fn spawn(name: &str, command: &mut Command, era: Era, prefix: &str) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Self::greet(
            name,
            Some(child),
            Way::Lines(file_of(input)?, Reader::new(file_of(output)?)),
            era,
            prefix,
        )
    }

    pub fn on_socket(name: &str, path: &Path, era: Era, prefix: &str) -> io::Result<Self> {
        let stream = UnixStream::connect(path)?;
        Self::greet(
            name,
            None,
            Way::Lines(file_of(&stream)?, Reader::new(file_of(&stream)?)),
            era,
            prefix,
        )
    }

    pub fn over_http(
        name: &str,
        connections: Connections,
        era: Era,
        prefix: &str,
    ) -> io::Result<Self> {
        Self::greet(name, None, Way::Http(connections), era, prefix)
    }

    fn greet(
        name: &str,
        child: Option<Child>,
        way: Way,
        era: Era,
        prefix: &str,
    ) -> io::Result<Self> {
        let mut client =
            Self { name: name.into(), child, way, era, prefix: prefix.into(), next_id: 0 };
        if era == Era::Modern {
            return Ok(client);
        }
        let (method, mut params) = greeting::opening(era);
        // So that no server asks for roots.
        params.set("capabilities", r#"{"elicitation":{}}"#);
        client.ask(&Request { method, subject: String::new(), params: params.to_string() })?;
        let done = compose::notification("notifications/initialized", "{}").to_string();
        match &mut client.way {
            Way::Lines(input, _) => input.write_all((done + "\n").as_bytes())?,
            Way::Http(connections) => {
                connections.send("", &done).and_then(|()| connections.receive()).map(drop)?
            }
        }
        Ok(client)
    }

    pub fn call(&self, tool: &str, arguments: &str) -> Request {
        self.request("tools/call", "name", &format!("{}{tool}", self.prefix), |params| {
            params.set("arguments", arguments.to_owned());
            if tool == "flood" {
                params.edit("_meta", |envelope| envelope.set("progressToken", "7"));
            }
        })
    }

    pub fn prompt(&self, name: &str) -> Request {
        self.request("prompts/get", "name", &format!("{}{name}", self.prefix), |_| {})
    }

    pub fn resource(&self, uri: &str) -> Request {
        self.request("resources/read", "uri", uri, |_| {})
    }

    pub fn list(&self) -> Request {
        self.request("tools/list", "name", "", |params| drop(params.remove("name")))
    }

    pub fn request(
        &self,
        method: &'static str,
        field: &'static str,
        subject: &str,
        change: impl FnOnce(&mut Object),
    ) -> Request {
        let mut params = greeting::own_params(self.era).with(field, quote(subject));
        change(&mut params);
        Request { method, subject: subject.into(), params: params.to_string() }
    }

    /// Returns the size of the answer.
    pub fn ask(&mut self, request: &Request) -> io::Result<usize> {
        self.send(request)?;
        self.receive()
    }

    pub fn time(&mut self, request: impl FnOnce(&Self) -> Request) -> io::Result<Duration> {
        let request = request(self);
        timed(|| self.ask(&request))
    }

    /// How long it takes to answer `count`, with so many in flight.
    pub fn time_stream(
        &mut self,
        request: &Request,
        count: usize,
        in_flight: usize,
    ) -> io::Result<Duration> {
        let start = Instant::now();
        for sent in 0..count + in_flight {
            if sent >= in_flight {
                self.receive()?;
            }
            if sent < count {
                self.send(request)?;
            }
        }
        Ok(start.elapsed())
    }

    pub fn send(&mut self, Request { method, subject, params }: &Request) -> io::Result<()> {
        self.next_id += 1;
        let line = format!("{}\n", compose::request(self.next_id, method, params));
        match (&mut self.way, self.era) {
            (Way::Lines(input, _), _) => input.write_all(line.as_bytes()),
            (Way::Http(connections), Era::Legacy) => connections.send("", &line),
            (Way::Http(connections), Era::Modern) => {
                let name = if subject.is_empty() {
                    String::new()
                } else {
                    format!("mcp-name: {subject}\r\n")
                };
                let version = Revision::MODERN.as_str();
                connections.send(
                    &format!("mcp-protocol-version: {version}\r\nmcp-method: {method}\r\n{name}"),
                    &line,
                )
            }
        }
    }

    /// For what belongs to no call. A legacy host has no request for that.
    pub fn open_stream(&mut self, listen: Option<&Request>) -> io::Result<()> {
        listen.map(|listen| self.send(listen)).transpose()?;
        match &mut self.way {
            Way::Lines(..) => Ok(()),
            Way::Http(connections) => connections.open_stream(),
        }
    }

    /// Waits for the notification with this word.
    pub fn notice(&mut self, word: &str) -> io::Result<()> {
        match &mut self.way {
            Way::Lines(_, output) => {
                output.until(word.as_bytes())?;
                output.until(b"\n").map(drop)
            }
            Way::Http(connections) => connections.notice(word),
        }
    }

    /// As a legacy host, while its one call waits.
    pub fn answer_question(&mut self, answer: &str) -> io::Result<()> {
        let response = |question: &[u8]| match Composed::of(&String::from_utf8_lossy(question)) {
            Some(Composed::Request(id)) => Ok(format!("{}\n", compose::result(id, answer))),
            _ => Err(io::Error::other("no question came")),
        };
        match &mut self.way {
            Way::Lines(input, output) => {
                input.write_all(response(output.until(b"\n")?)?.as_bytes())
            }
            Way::Http(connections) => {
                let response = response(connections.first_event()?)?;
                connections.send_aside(&response)
            }
        }
    }

    /// Returns the size of the answer.
    pub fn receive(&mut self) -> io::Result<usize> {
        self.read_answer(<[u8]>::len)
    }

    /// The JSON text of the next result.
    pub fn result(&mut self) -> io::Result<String> {
        let text = self.read_answer(|answer| String::from_utf8_lossy(answer).into_owned())?;
        let answer = Object::parse(&text).map_err(io::Error::other)?;
        Ok(answer.get("result").unwrap_or_default().into())
    }

    /// An error would be quick, and must not pass for speed.
    fn read_answer<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
        loop {
            let message = match &mut self.way {
                Way::Lines(_, output) => output.until(b"\n")?,
                Way::Http(connections) => connections.receive()?,
            };
            let ends =
                [&message[..message.len().min(300)], &message[message.len().saturating_sub(300)..]];
            let has = |word: &str| {
                ends.iter().any(|end| memchr::memmem::find(end, word.as_bytes()).is_some())
            };
            if has("\"result\"") && !has("\"isError\":true") {
                return Ok(read(message));
            } else if !has("\"method\"") {
                return Err(io::Error::other(format!(
                    "{} answered {}",
                    self.name,
                    String::from_utf8_lossy(ends[0])
                )));
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: vec![0; 64 << 10], unread: 0..0 }
    }

    pub fn until(&mut self, end: &[u8]) -> io::Result<&[u8]> {
        let mut searched = 0;
        loop {
            match memchr::memmem::find(&self.buffer[self.unread.clone()][searched..], end) {
                Some(at) => return self.take(searched + at + end.len()),
                None => searched = self.unread.len().saturating_sub(end.len()),
            }
            self.fill()?;
        }
    }

    pub fn take(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.unread.len() < count {
            self.fill()?;
        }
        self.unread.start += count;
        Ok(&self.buffer[self.unread.start - count..self.unread.start])
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.buffer.len() {
            self.buffer.resize(self.buffer.len() * 2, 0);
        }
        match self.source.read(&mut self.buffer[self.unread.end..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => self.unread.end += count,
        }
        Ok(())
    }
}

pub fn file_of(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}
