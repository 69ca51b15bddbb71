//! What all of mcpctl's HTTP clients share.

use reqwest::{Client, ClientBuilder, Response};

pub fn builder() -> ClientBuilder {
    // It fails only if that was done before.
    #[expect(deprecated, reason = "ring is the one library of cryptography in the program")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().user_agent(concat!("mcpctl/", env!("CARGO_PKG_VERSION")))
}

/// None if it is longer than `limit`.
pub async fn body_within(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

pub fn innermost_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), innermost_cause)
}
