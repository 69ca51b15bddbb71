use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::{is_default, secrets};

/// The transport sets these.
const OWN_HEADERS: &[&str] = &[
    "accept",
    "connection",
    "content-length",
    "content-type",
    "host",
    "last-event-id",
    "transfer-encoding",
];

/// A server that someone else runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    /// It may refer to secrets, as the headers and the client secret may.
    pub url: String,
    /// Registered beforehand, or the URL of a client metadata document.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_secret: Option<String>,
    /// For a client whose registration names one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback_port: Option<u16>,
    /// The longest time between two comparisons with the pins.
    #[serde(default, skip_serializing_if = "is_default", with = "humantime_serde")]
    pub recheck: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
}

impl Remote {
    /// Scheme, host and port: the only place that its credentials go. An error if it may not be used.
    pub fn origin(&self) -> Result<String, String> {
        let url =
            Url::parse(&self.url).map_err(|error| format!("the URL is not valid: {error}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "a user or password belongs in an Authorization header, not in the URL".into()
            );
        }
        if !Self::is_secure(&url) {
            return Err("the URL must start with https://, or on loopback with http://".into());
        }
        for name in self.headers.keys().map(|name| name.to_ascii_lowercase()) {
            let is_token =
                |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
            // What was typed in its place may be a token.
            if name.is_empty() || !name.bytes().all(is_token) {
                return Err("a header's name is not valid".into());
            }
            if OWN_HEADERS.contains(&name.as_str()) || name.starts_with("mcp-") {
                return Err(format!("mcpctl sets the header {name} itself"));
            }
        }
        let client_secret = self.client_secret.iter().map(|value| ("client_secret", value));
        let mut values =
            self.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(client_secret);
        if let Some((name, _)) = values.find(|(name, value)| secrets::is_secret(name, value)) {
            return Err(format!(
                "{name} holds a credential; write ${{secret:KEY}} in its place, and run `mcpctl secret set`"
            ));
        }
        Ok(url.origin().ascii_serialization())
    }

    pub fn is_loopback(url: &Url) -> bool {
        match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            None => false,
        }
    }

    pub fn is_secure(url: &Url) -> bool {
        url.scheme() == "https" || (url.scheme() == "http" && Self::is_loopback(url))
    }

    pub fn recheck(&self) -> Duration {
        let (least, most) = (Duration::from_secs(1), Duration::from_secs(24 * 3600));
        self.recheck.unwrap_or(Duration::from_secs(5 * 60)).clamp(least, most)
    }

    /// Those that may refer to secrets.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        self.headers.values().chain([&self.url]).chain(&self.client_secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_travel_only_by_tls_or_on_loopback() {
        for (url, origin) in [
            ("https://A.example:443/mcp?x", Some("https://a.example")),
            ("http://localhost:1/", Some("http://localhost:1")),
            ("http://a.localhost/", Some("http://a.localhost")),
            ("http://127.0.0.2/", Some("http://127.0.0.2")),
            ("http://[::1]/", Some("http://[::1]")),
            ("http://a.example/", None),
            ("http://alocalhost/", None),
            ("http://localhost.example/", None),
            ("http://192.0.2.1/", None),
            ("http://[2001:db8::1]/", None),
            ("ftp://localhost/", None),
            ("https://me@a.example/", None),
            ("https://:word@a.example/", None),
            ("a.example", None),
        ] {
            let remote = Remote { url: url.into(), ..Remote::default() };
            assert_eq!(remote.origin().ok().as_deref(), origin, "{url}");
        }
    }

    fn with(setting: &str) -> Remote {
        toml::from_str(&format!("url = 'https://a.example'\n{setting}")).unwrap()
    }

    #[test]
    fn a_setting_holds_no_credential_and_no_header_of_the_transport() {
        for (setting, is_usable) in [
            ("headers.X-Team = 'a'", true),
            ("headers.Authorization = 'Bearer ${secret:A}'", true),
            ("headers.Authorization = 'Bearer a'", false),
            ("client_secret = '${secret:A}'", true),
            ("client_secret = 'a'", false),
            ("headers.'' = 'a'", false),
            ("headers.'a b' = 'a'", false),
            ("headers.Host = 'a'", false),
            ("headers.Mcp-Session-Id = 'a'", false),
        ] {
            assert_eq!(with(setting).origin().is_ok(), is_usable, "{setting}");
        }
    }

    #[test]
    fn the_pins_are_compared_at_least_daily() {
        let times =
            ["", "recheck = '0s'", "recheck = '1y'"].map(|text| with(text).recheck().as_secs());
        assert_eq!(times, [300, 1, 86_400]);
    }
}
