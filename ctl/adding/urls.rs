//! The grant that a URL among a server's settings calls for.

use mcpctl_trust::{Destination, Host};

pub fn host_of(url: &str, usual_port: u16) -> Option<Destination> {
    let authority =
        url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?;
    let has_port = host.rsplit(']').next()?.contains(':');
    let destination: Destination = host.parse().ok()?;
    let is_single = !matches!(destination.host, Host::Public | Host::Below(_));
    is_single.then_some(Destination {
        port: if has_port { destination.port } else { Some(usual_port) },
        ..destination
    })
}
