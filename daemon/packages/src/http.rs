//! Downloads, with the user's proxy and CA settings.

use std::time::Duration;

use mcpctl_remote::client;
use reqwest::Client;
use url::Url;

use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn with_client<T>(work: impl AsyncFnOnce(Client) -> Result<T>) -> Result<T> {
    // An index's path may hold a token, which a redirect must not pass on.
    let client = client::builder().referer(false);
    let client = client.connect_timeout(PATIENCE).read_timeout(PATIENCE).build();
    let client = client.map_err(|error| failure("the machine's CA certificates", &error))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work(client))
}

pub(crate) fn without_login(url: &Url) -> Url {
    let mut url = url.clone();
    let _ = url.set_username("").and(url.set_password(None));
    url
}

/// Names the innermost cause, which unlike the others holds no address with its password.
pub(crate) fn failure(what: &str, error: &dyn std::error::Error) -> Error {
    Error::Network { what: what.into(), cause: client::innermost_cause(error) }
}

pub(crate) async fn body(response: reqwest::Response, limit: usize, what: &str) -> Result<Vec<u8>> {
    let refuse = |cause| Error::Network { what: what.into(), cause };
    if !response.status().is_success() {
        return Err(refuse(format!("the answer was {}", response.status())));
    }
    let bytes = client::body_within(response, limit).await;
    let bytes = bytes.map_err(|error| failure(what, &error.without_url()))?;
    bytes.ok_or_else(|| refuse(format!("the answer is larger than {} MiB", limit >> 20)))
}
