//! The grant that a URL among a server's settings calls for.

use mcpctl_trust::{Destination, Host};

pub fn host_of(url: &str, usual_port: u16) -> Option<Destination> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority = rest.split(['/', '?', '#']).next()?;
    // Some web clients end the host at a backslash, and others read on.
    if matches!(scheme, "http" | "https" | "ws" | "wss") && authority.contains('\\') {
        return None;
    }
    let host = authority.rsplit('@').next()?;
    let has_port = host.rsplit(']').next()?.contains(':');
    let destination: Destination = host.parse().ok()?;
    let is_single = !matches!(destination.host, Host::Public | Host::Below(_));
    is_single.then_some(Destination {
        port: if has_port { destination.port } else { Some(usual_port) },
        ..destination
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_clients_read_differently_grants_nothing() {
        assert_eq!(host_of(r"https://a.example\@b.example", 443), None);
        assert_eq!(host_of(r"postgres://me:a\b@b.example", 5432), "b.example:5432".parse().ok());
    }
}
