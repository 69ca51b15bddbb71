//! The least of HTTP/1.1, on both sides, so that a library's own costs are not measured.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::client::Reader;

/// One for each request in flight, kept alive.
pub struct Connections {
    address: SocketAddr,
    /// The request line, and the headers of every request.
    head: String,
    idle: Vec<Reader<TcpStream>>,
    busy: VecDeque<Reader<TcpStream>>,
    chunks: Vec<u8>,
    /// The oldest answer has been read up to the end of a chunk.
    is_begun: bool,
    stream: Option<Reader<TcpStream>>,
}

impl Connections {
    pub fn new(address: SocketAddr, path: &str, token: &str) -> Self {
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
             content-type: application/json\r\naccept: application/json, text/event-stream\r\n"
        );
        let (idle, busy, chunks, is_begun, stream) = Default::default();
        Self { address, head, idle, busy, chunks, is_begun, stream }
    }

    pub fn send(&mut self, headers: &str, body: &str) -> io::Result<()> {
        let mut connection =
            self.idle.pop().map_or_else(|| reader(TcpStream::connect(self.address)?), Ok)?;
        let request = format!("{}{headers}content-length: {}\r\n\r\n{body}", self.head, body.len());
        connection.source.write_all(request.as_bytes())?;
        self.busy.push_back(connection);
        Ok(())
    }

    /// Sends what gets no body in answer, without waiting for earlier requests.
    pub fn send_aside(&mut self, body: &str) -> io::Result<()> {
        self.send("", body)?;
        let mut connection = self.busy.pop_back().ok_or(io::ErrorKind::NotConnected)?;
        connection.until(b"\r\n\r\n")?;
        self.idle.push(connection);
        Ok(())
    }

    /// It is the answer to the request in flight, or else to a GET.
    pub fn open_stream(&mut self) -> io::Result<()> {
        self.stream = self.busy.pop_front();
        if self.stream.is_none() {
            let stream = self.stream.insert(reader(TcpStream::connect(self.address)?)?);
            write!(stream.source, "{}\r\n", self.head.replacen("POST", "GET", 1))?;
            stream.until(b"\r\n\r\n")?;
        }
        Ok(())
    }

    pub fn notice(&mut self, word: &str) -> io::Result<()> {
        self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?.until(word.as_bytes()).map(drop)
    }

    /// Of the oldest request's answer, whose rest `receive` reads.
    pub fn first_event(&mut self) -> io::Result<&[u8]> {
        let connection = self.busy.front_mut().ok_or(io::ErrorKind::NotConnected)?;
        self.is_begun = true;
        connection.until(b"data: ")?;
        connection.until(b"\r\n")
    }

    /// The body of the answer to the oldest request.
    pub fn receive(&mut self) -> io::Result<&[u8]> {
        self.idle.extend(self.busy.pop_front());
        let connection = self.idle.last_mut().ok_or(io::ErrorKind::NotConnected)?;
        let head = match std::mem::take(&mut self.is_begun) {
            true => String::new(),
            false => String::from_utf8_lossy(connection.until(b"\r\n\r\n")?).into_owned(),
        };
        if let Some(session) =
            header(&head, "mcp-session-id").filter(|_| !self.head.contains("mcp-session-id"))
        {
            self.head +=
                &format!("mcp-session-id: {session}\r\nmcp-protocol-version: 2025-11-25\r\n");
        }
        if let Some(length) = header(&head, "content-length") {
            return connection.take(length.parse().map_err(io::Error::other)?);
        }
        self.chunks.clear();
        loop {
            let size = usize::from_str_radix(
                String::from_utf8_lossy(connection.until(b"\r\n")?).trim(),
                16,
            );
            let size = size.map_err(io::Error::other)?;
            self.chunks.extend(&connection.take(size + 2)?[..size]);
            if size == 0 {
                return Ok(&self.chunks);
            }
        }
    }
}

/// Serves on loopback until the program ends. `answer` gives nothing for a notification.
pub fn serve(
    answer: impl Fn(&str, &mut Vec<u8>) -> io::Result<()> + Sync + Send + 'static,
) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (address, answer) = (listener.local_addr()?, std::sync::Arc::new(answer));
    std::thread::spawn(move || {
        for (stream, answer) in listener.incoming().flatten().zip(std::iter::repeat(answer)) {
            std::thread::spawn(move || -> io::Result<()> {
                let (mut connection, mut body) = (reader(stream)?, Vec::new());
                loop {
                    let head = String::from_utf8_lossy(connection.until(b"\r\n\r\n")?).into_owned();
                    let length = header(&head, "content-length").and_then(|text| text.parse().ok());
                    body.clear();
                    answer(
                        &String::from_utf8_lossy(connection.take(length.unwrap_or(0))?),
                        &mut body,
                    )?;
                    let status = if length.is_none() {
                        405
                    } else if body.is_empty() {
                        202
                    } else {
                        200
                    };
                    let head = format!(
                        "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
                        body.len()
                    );
                    connection.source.write_all(&[head.as_bytes(), &body].concat())?;
                }
            });
        }
    });
    Ok(address)
}

fn reader(stream: TcpStream) -> io::Result<Reader<TcpStream>> {
    stream.set_nodelay(true).map(|()| Reader::new(stream))
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
