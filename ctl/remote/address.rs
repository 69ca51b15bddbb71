//! A remote server's URL and headers, with their credentials taken out.

use mcpctl_trust::Remote;
use mcpctl_trust::secrets::{Values, is_key, reference, references};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::failure::{Failure, Outcome};
use crate::secrets::{keep, take_parts};

const SHORTEST_PATH_KEY: usize = 32;

/// Every header's value and every token in the URL move to `found`.
pub fn at(url: &str, headers: &[(String, String)], found: &mut Values) -> Outcome<Remote> {
    let (mut remote, mut headers) = (Remote::default(), headers.to_vec());
    remote.url = url.trim().to_owned();
    if let Ok(mut url) = Url::parse(&remote.url)
        && (!url.username().is_empty() || url.password().is_some())
    {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = mcpctl_remote::basic_credentials(&Vec::from_iter(percent_decode_str(&login)));
        headers.push(("Authorization".into(), login));
        let _ = (url.set_username(""), url.set_password(None));
        remote.url = url.into();
    }
    remote.url = with_references(&remote.url);
    take_parts(&mut remote.url, "URL", found);
    take_from_path(&mut remote.url, found);
    for (name, value) in &headers {
        let (name, value) = (name.trim(), value.trim());
        // Hosts' files often spell out these two, as the transport sends them.
        if ["accept", "content-type"].contains(&&*name.to_ascii_lowercase()) {
            continue;
        }
        if remote.headers.keys().any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(Failure::usage(format!("the header {name} is given twice")));
        }
        if value.contains(char::is_control) {
            return Err(Failure::usage("a header's value holds a control character"));
        }
        let scheme = ["Bearer ", "Basic "].into_iter().find(|scheme| value.starts_with(scheme));
        let scheme = scheme.unwrap_or_default();
        let hidden = hide(name, value[scheme.len()..].trim_start(), found);
        remote.headers.insert(name.into(), format!("{scheme}{hidden}"));
    }
    remote.origin().map_err(Failure::usage)?;
    Ok(remote)
}

/// Some services hand out a URL with the key as a part of its path.
fn take_from_path(url: &mut String, found: &mut Values) {
    let is_key = |part: &&str| {
        part.len() >= SHORTEST_PATH_KEY
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte))
            && part.bytes().filter(u8::is_ascii_digit).count() > 1
    };
    let parts = url.split(['?', '#']).next().unwrap_or_default().split('/').skip(3);
    for key in Vec::from_iter(parts.filter(is_key).map(str::to_owned)) {
        *url = url.replace(&key, &keep(found, "URL_KEY", &key));
    }
}

pub(super) fn header(text: &str) -> Outcome<(String, String)> {
    let parts = text.split_once(':').map(|(name, value)| (name.into(), value.into()));
    parts.ok_or_else(|| Failure::usage("a header is written as 'NAME: VALUE'"))
}

/// The text, if it names secrets, and otherwise a reference to it.
pub(super) fn hide(name: &str, text: &str, found: &mut Values) -> String {
    let named = with_references(text);
    if text.is_empty() || references(&named).next().is_some() {
        named
    } else {
        keep(found, name, text)
    }
}

/// Reads `${KEY}` as `${secret:KEY}`.
fn with_references(text: &str) -> String {
    let keys = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    keys.filter(|key| is_key(key)).fold(text.into(), |text: String, key| {
        text.replace(&format!("${{{key}}}"), &reference(key))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_credential_stays_in_the_url_or_a_header() {
        let (url, mut found) =
            ("https://me:p%40ss@example.com/mcp?api_key=k1&team=a", Values::new());
        let headers = [("X-Org", " o1"), ("X-Key", "${MINE}"), ("Accept", "*/*")];
        let remote =
            at(url, &headers.map(|(name, value)| (name.into(), value.into())), &mut found).unwrap();
        assert_eq!(remote.url, "https://example.com/mcp?api_key=${secret:API_KEY}&team=a");
        let values = Vec::from_iter(remote.headers.values());
        assert_eq!(values, ["Basic ${secret:AUTHORIZATION}", "${secret:MINE}", "${secret:X_ORG}"]);
        assert_eq!(Vec::from_iter(found.values()), ["k1", "bWU6cEBzcw==", "o1"]);
        let remote =
            at("https://example.com/fc-0123456789abcdef0123456789abcdef/v2", &[], &mut found);
        assert_eq!(remote.unwrap().url, "https://example.com/${secret:URL_KEY}/v2");
    }

    #[test]
    fn what_cannot_be_sent_safely_is_refused() {
        let accepts = |url, name: &str, value: &str| {
            at(url, &[(name.into(), value.into())], &mut Values::new()).is_ok()
        };
        for url in ["https://example.com", "http://localhost:1/mcp", "http://[::1]/"] {
            assert!(accepts(url, "A", "b"), "{url}");
        }
        for url in [
            "http://example.com",
            "http://10.0.0.1",
            "ftp://localhost",
            "example.com",
            "https://${HOST}/",
        ] {
            assert!(!accepts(url, "A", "b"), "{url}");
        }
        for (name, value) in
            [("A", "b\r\nC: d"), ("A B", "c"), ("Host", "b"), ("Mcp-Session-Id", "b")]
        {
            assert!(!accepts("https://example.com", name, value), "{name}");
        }
    }
}
