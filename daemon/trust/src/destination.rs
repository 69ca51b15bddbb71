//! A network grant, as users write it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const HTTPS: u16 = 443;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Destination {
    pub host: Host,
    /// None for every port.
    pub port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    /// Every name below this one, and not itself.
    Below(String),
    Address(IpAddr),
    Localhost,
    Public,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is no destination; write HOST, HOST:PORT, *.DOMAIN, localhost:PORT or public, in ASCII"
)]
pub struct InvalidDestination(String);

/// A last label of digits would be read as an address by some resolvers.
pub fn is_host_name(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let is_numeric =
        |label: &str| label.starts_with("0x") || label.bytes().all(|byte| byte.is_ascii_digit());
    name.len() < 254
        && !name.starts_with('-')
        && name.split('.').all(is_label)
        && !name.rsplit('.').next().is_some_and(is_numeric)
}

impl Host {
    pub fn is_name_for(&self, name: &str) -> bool {
        match self {
            Host::Name(own) => own == name,
            Host::Below(domain) => {
                name.strip_suffix(domain).is_some_and(|start| start.ends_with('.'))
            }
            _ => false,
        }
    }

    pub fn is_address(&self, address: IpAddr) -> bool {
        match self {
            Host::Address(own) => *own == address,
            Host::Localhost => address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST,
            _ => false,
        }
    }
}

impl Destination {
    pub fn covers(&self, other: &Destination) -> bool {
        let is_host_covered = match (&self.host, &other.host) {
            (Host::Public, Host::Name(_) | Host::Below(_)) => true,
            (own @ Host::Below(_), Host::Name(name) | Host::Below(name))
                if own.is_name_for(name) =>
            {
                true
            }
            (own, other) => own == other,
        };
        is_host_covered && (self.port.is_none() || self.port == other.port)
    }
}

impl FromStr for Destination {
    type Err = InvalidDestination;

    fn from_str(written: &str) -> Result<Self, InvalidDestination> {
        parse(&written.trim().to_ascii_lowercase())
            .ok_or_else(|| InvalidDestination(written.into()))
    }
}

fn parse(text: &str) -> Option<Destination> {
    // People paste URLs. One with a path would seem to grant less than it does.
    let (text, usual) = match text.split_once("://") {
        Some(("http", rest)) => (rest.trim_end_matches('/'), 80),
        Some(("https", rest)) => (rest.trim_end_matches('/'), HTTPS),
        _ => (text, HTTPS),
    };
    let split =
        text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = split.map_or((text, None), |(host, port)| (host, Some(port)));
    let host = match (host.trim_matches(['[', ']']).parse::<IpAddr>(), host.trim_end_matches('.')) {
        (Ok(address), _) => Host::Address(address.to_canonical()),
        (_, "public") => Host::Public,
        (_, "localhost") => Host::Localhost,
        (_, name) => match name.strip_prefix("*.") {
            Some(domain) => (is_host_name(domain) && domain.contains('.'))
                .then(|| Host::Below(domain.into()))?,
            None => is_host_name(name).then(|| Host::Name(name.into()))?,
        },
    };
    let port = match port {
        Some("*") => None,
        Some(port) => Some(port.parse().ok().filter(|port| *port > 0)?),
        None => (host != Host::Public).then_some(usual),
    };
    Some(Destination { host, port })
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Name(name) => f.write_str(name),
            Host::Below(domain) => write!(f, "*.{domain}"),
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Host::Address(address) => address.fmt(f),
            Host::Localhost => f.write_str("localhost"),
            Host::Public => f.write_str("public"),
        }?;
        match (&self.host, self.port) {
            (Host::Public, None) | (Host::Name(_) | Host::Below(_), Some(HTTPS)) => Ok(()),
            (_, Some(port)) => write!(f, ":{port}"),
            (_, None) => f.write_str(":*"),
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = InvalidDestination;

    fn try_from(text: String) -> Result<Self, InvalidDestination> {
        text.parse()
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

#[cfg(test)]
mod tests;
