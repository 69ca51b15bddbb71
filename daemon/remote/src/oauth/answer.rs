//! The authorization server's answer, in the request that the browser makes.

use std::collections::HashMap;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use url::Url;

use crate::{Error, Result};

/// Cookies of every program on 127.0.0.1 come along.
const MAX_HEAD: u64 = 256 << 10;

type Query = HashMap<String, String>;

pub struct Awaited<'a> {
    pub state: &'a str,
    pub issuer: &'a str,
    pub must_name_issuer: bool,
}

/// Reads the head of a request to `own`.
pub async fn query_of(stream: impl AsyncRead + Unpin, own: &Url) -> Option<Query> {
    // Another program's cookie need not be UTF-8.
    let mut lines = BufReader::new(stream.take(MAX_HEAD)).split(b'\n');
    let request = String::from_utf8(lines.next_segment().await.ok()??).ok()?;
    while !matches!(lines.next_segment().await.ok()??[..], [] | [b'\r']) {}
    let url = own.join(request.split(' ').nth(1)?).ok()?;
    Some(url.query_pairs().into_owned().collect())
}

impl Awaited<'_> {
    /// None if it is not the answer to this login.
    pub fn code_in(&self, mut query: Query) -> Option<Result<String>> {
        query.get("state").filter(|given| *given == self.state)?;
        // RFC 9207: nothing in an answer counts until its issuer is the one that was asked.
        if query.get("iss").map_or(self.must_name_issuer, |issuer| issuer != self.issuer) {
            let what = "the answer does not name the authorization server that was asked";
            return Some(Err(Error::other(what)));
        }
        let reason =
            ["error", "error_description"].map(|key| query.remove(key).unwrap_or_default());
        let refused =
            || Error::other("its authorization server refused").because(reason.join(" ").trim());
        Some(query.remove("code").ok_or_else(refused))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_cookie_that_is_not_text_does_not_lose_the_answer() {
        let request = b"GET /callback?code=a HTTP/1.1\r\nCookie: b=\xe9\r\n\r\n";
        let query = query_of(&request[..], &"http://127.0.0.1:1".parse().unwrap()).await;
        assert_eq!(query.unwrap()["code"], "a");
    }
}
