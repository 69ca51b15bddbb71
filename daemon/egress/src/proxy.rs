//! The user's own outbound proxy, through which a connection then goes by CONNECT.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MAX_REPLY_BYTES: usize = 16 << 10;

pub struct Proxy(Matcher);

impl Proxy {
    /// From `all_proxy`, `http_proxy`, `https_proxy` and `no_proxy`.
    pub fn new(variables: &BTreeMap<String, String>) -> io::Result<Self> {
        let get = |name| variables.get(name).cloned().unwrap_or_default();
        let matcher = Matcher::builder()
            .all(get("all_proxy"))
            .http(get("http_proxy"))
            .https(get("https_proxy"))
            .no(get("no_proxy"))
            .build_strict();
        // Its own message might quote a password.
        matcher
            .map(Self)
            .map_err(|_| io::Error::other("a proxy under [outbound] in its file is not a URL"))
    }

    pub(crate) fn applies(&self, host: &str, port: u16) -> bool {
        self.intercept(host, port).is_some()
    }

    /// The proxy for this host, if it has one.
    pub fn intercept(&self, host: &str, port: u16) -> Option<Intercept> {
        // The proxy's loopback is not this machine's.
        if host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            return None;
        }
        let scheme = if port == 80 { "http" } else { "https" };
        self.0.intercept(&format!("{scheme}://{}/", authority(host, port)).parse().ok()?)
    }

    /// None if this host is reached directly.
    pub(crate) async fn tunnel(&self, host: &str, port: u16) -> io::Result<Option<TcpStream>> {
        let Some(proxy) = self.intercept(host, port) else { return Ok(None) };
        let (uri, target) = (proxy.uri(), authority(host, port));
        if uri.scheme_str() != Some("http") {
            return Err(io::Error::other("only http:// proxies are supported"));
        }
        let proxy_host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let mut stream = TcpStream::connect((proxy_host, uri.port_u16().unwrap_or(80))).await?;
        let credentials = proxy
            .basic_auth()
            .and_then(|value| value.to_str().ok())
            .map(|value| format!("Proxy-Authorization: {value}\r\n"));
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
            credentials.unwrap_or_default()
        );
        stream.write_all(request.as_bytes()).await?;
        read_consent(&mut stream).await?;
        Ok(Some(stream))
    }
}

/// Byte by byte, since what follows the reply belongs to the program.
pub(crate) async fn read_consent(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
    let mut reply = Vec::new();
    while reply.len() < MAX_REPLY_BYTES {
        reply.push(stream.read_u8().await?);
        if reply.ends_with(b"\n\r\n") || reply.ends_with(b"\n\n") {
            return match status_of(&reply) {
                Some(200..300) => Ok(()),
                Some(status) => Err(io::Error::other(format!("it answered with status {status}"))),
                None => Err(io::Error::other("its answer is not HTTP")),
            };
        }
    }
    Err(io::Error::other("its answer is too long"))
}

fn status_of(reply: &[u8]) -> Option<u16> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut response = httparse::Response::new(&mut headers);
    response.parse(reply).ok().and(response.code)
}

fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is left for the program.
    async fn after(reply: &str) -> Option<&[u8]> {
        let mut rest = reply.as_bytes();
        read_consent(&mut rest).await.ok().map(|()| rest)
    }

    #[tokio::test]
    async fn a_tunnel_begins_where_a_whole_reply_ends() {
        for reply in ["HTTP/1.1 200 OK\r\nA: b\r\n\r\n", "HTTP/1.0 200 OK\n\n"] {
            assert_eq!(after(&format!("{reply}own\r\n\r\n")).await.unwrap(), b"own\r\n\r\n");
        }
        let long = format!("HTTP/1.1 200 OK\r\nA: {}\r\n\r\n", "b".repeat(MAX_REPLY_BYTES));
        assert_eq!(after(&long).await, None);
        assert_eq!(after("HTTP/1.1 407 Who\r\n\r\n").await, None);
    }
}
