//! The host names in a client's first bytes: TLS's server name, or HTTP's Host.

use std::io;

use rustls::server::Acceptor;
use tokio::net::TcpStream;

use crate::relay;

const MAX_BYTES: usize = 96 << 10;
/// A record's type and major version.
const TLS_HANDSHAKE: &[u8] = &[0x16, 3];

#[derive(Debug, PartialEq)]
pub(crate) enum Reading {
    Names(Vec<String>),
    Incomplete,
    /// It is TLS or HTTP, and a lenient server might find a name in it.
    Malformed,
}

/// Returns what it has read and not passed on, and the names in that. Other protocols have none.
pub async fn read(from: &TcpStream, to: &TcpStream) -> io::Result<(Vec<u8>, Vec<String>)> {
    let (mut head, mut passed) = (Vec::with_capacity(4096), 0);
    loop {
        from.readable().await?;
        match from.try_read_buf(&mut head) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
            Ok(0) if passed == head.len() => return Ok(Default::default()),
            // Some servers answer a request that ends half-way.
            Ok(0) => return Err(io::ErrorKind::InvalidData.into()),
            other => other?,
        };
        match names_in(&head) {
            Reading::Names(names) => return Ok((head.split_off(passed), names)),
            Reading::Incomplete if head.len() < MAX_BYTES => {}
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        // A bare word may begin a request, or be all that another protocol says before it waits.
        if !head.starts_with(TLS_HANDSHAKE) && !mentions_http(&head) {
            relay::write_all(to, &head[passed..]).await?;
            passed = head.len();
        }
    }
}

fn mentions_http(bytes: &[u8]) -> bool {
    bytes.windows(5).any(|word| word.eq_ignore_ascii_case(b"HTTP/"))
}

pub(crate) fn names_in(head: &[u8]) -> Reading {
    if head.starts_with(TLS_HANDSHAKE) { in_tls(head) } else { in_http(head) }
}

fn in_tls(mut head: &[u8]) -> Reading {
    let mut acceptor = Acceptor::default();
    while !head.is_empty() && acceptor.read_tls(&mut head).is_ok() {
        match acceptor.accept() {
            Ok(Some(hello)) => {
                return Reading::Names(Vec::from_iter(
                    hello.client_hello().server_name().map(normalized),
                ));
            }
            Ok(None) => {}
            Err(_) => return Reading::Malformed,
        }
    }
    Reading::Incomplete
}

fn in_http(head: &[u8]) -> Reading {
    let mut headers = [httparse::EMPTY_HEADER; 200];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(head) {
        Ok(httparse::Status::Complete(_)) => {
            let hosts =
                request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host"));
            let target =
                request.path.filter(|path| !path.starts_with(['/', '*'])).map(str::as_bytes);
            let name = |text: &[u8]| Some(normalized(http::Uri::try_from(text).ok()?.host()?));
            hosts
                .map(|header| header.value)
                .chain(target)
                .map(name)
                .collect::<Option<_>>()
                .map_or(Reading::Malformed, Reading::Names)
        }
        Ok(httparse::Status::Partial) => Reading::Incomplete,
        Err(_) if head.starts_with(b"PRI * HTTP/2.0\r\n") => Reading::Names(Vec::new()),
        Err(_) => {
            // The line is judged whole, or a client could get through by pausing before `HTTP/`.
            // A NUL ends it too, since a binary protocol may never send a line break.
            let mut lines = head.trim_ascii_start().split(|byte| matches!(byte, b'\n' | 0));
            match (lines.next().is_some_and(mentions_http), lines.next()) {
                (true, _) => Reading::Malformed,
                (false, Some(_)) => Reading::Names(Vec::new()),
                (false, None) => Reading::Incomplete,
            }
        }
    }
}

fn normalized(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    async fn pair() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (near, listener.accept().await.unwrap().0)
    }

    /// The client sends the rest only once the server has the first piece.
    async fn in_two_pieces(first: &[u8], rest: &[u8]) -> io::Result<(Vec<u8>, Vec<String>)> {
        let ((mut client, inner), (outer, mut server)) = (pair().await, pair().await);
        let peers = async {
            client.write_all(first).await.unwrap();
            let mut received = vec![0; first.len()];
            server.read_exact(&mut received).await.unwrap();
            assert_eq!(received, first);
            client.write_all(rest).await.unwrap();
        };
        let both = async { tokio::join!(read(&inner, &outer), peers).0 };
        tokio::time::timeout(Duration::from_secs(20), both).await.expect("the client hangs")
    }

    #[tokio::test]
    async fn a_client_that_waits_without_a_line_break_reaches_its_server() {
        for first in [&b"stats"[..], b"{\"op\":1}", b"\x05\x01\x02", b"\x16", b"\x16\x01a"] {
            assert_eq!(in_two_pieces(first, b"\0").await.unwrap(), (vec![0], Vec::new()));
        }
    }

    #[tokio::test]
    async fn a_pause_gets_no_request_past_the_check() {
        let rest = b"HTTP/1.1\r\nHost: a\r\n\r\n";
        assert_eq!(in_two_pieces(b"GET / ", rest).await.unwrap().1, ["a"]);
        assert!(in_two_pieces(b"GET  / ", rest).await.is_err());
        assert!(in_two_pieces(b"\x16", b"\x03\x01\0\x04\x01\0\0\0").await.is_err());
    }

    #[test]
    fn every_name_in_a_request_is_found() {
        let request = b"\r\nGET http://one.example/ HTTP/1.1\r\nhost: Two.example.:80\r\nHost: three.example\r\n\r\n";
        assert_eq!(
            names_in(request),
            Reading::Names(
                ["two.example", "three.example", "one.example"].map(String::from).into()
            )
        );
        assert_eq!(names_in(&request[..40]), Reading::Incomplete);
    }

    #[test]
    fn a_request_that_only_a_lenient_server_reads_passes_in_no_pieces() {
        let request = b"GET  / HTTP/1.1\r\nHost: a\r\n\r\n";
        for length in 1..=request.len() {
            let is_known = length >= b"GET  / HTTP/".len();
            let expected = if is_known { Reading::Malformed } else { Reading::Incomplete };
            assert_eq!(names_in(&request[..length]), expected, "{length}");
        }
    }

    #[test]
    fn other_protocols_pass_at_once() {
        for first in [
            &b"\0\0\0\x08\x04\xd2\x16\x2f"[..],
            b"*1\r\n$4\r\nPING\r\n",
            b"SSH-2.0-x\r\n",
            b"EHLO me\r\n",
        ] {
            assert_eq!(names_in(first), Reading::Names(Vec::new()));
        }
    }
}
