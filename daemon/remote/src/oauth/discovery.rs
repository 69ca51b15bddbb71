//! From a server's URL to its authorization server's endpoints (RFC 9728 and RFC 8414).

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::web::Web;
use crate::{Error, Fault, Result};

pub struct Found {
    /// What tokens are asked for.
    pub resource: String,
    pub scopes: BTreeSet<String>,
    pub server: AuthorizationServer,
}

#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
pub struct AuthorizationServer {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
}

pub async fn discover(web: &Web, url: &Url, metadata: Option<&str>) -> Result<Found> {
    let described = resource(web, url, metadata).await?;
    if !Url::parse(&described.resource).is_ok_and(|resource| covers(&resource, url)) {
        let what = "it asks for a login to another server than itself";
        return Err(Error::other(what).because(described.resource));
    }
    let none = || Error::other("it does not say where to log in");
    let named = described.authorization_servers.first().ok_or_else(none)?;
    let issuer = Url::parse(named).map_err(|_| Fault::Address.because(named))?;
    let (oauth, openid) =
        ("/.well-known/oauth-authorization-server", "/.well-known/openid-configuration");
    let places = [[oauth, path(&issuer)], [openid, path(&issuer)], [path(&issuer), openid]];
    let places = places.iter().map(|parts| at(&issuer, parts)).collect();
    let server: AuthorizationServer = first(web, places).await?.ok_or_else(none)?;
    if !is_same_issuer(named, &server.issuer) {
        let what = "its authorization server gives another's name as its own";
        return Err(Error::other(what).because(server.issuer));
    }
    if !server.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") {
        return Err(Error::other("its authorization server does not offer PKCE with S256"));
    }
    let scopes = described.scopes_supported.unwrap_or_default();
    Ok(Found { resource: described.resource, scopes, server })
}

async fn resource(web: &Web, url: &Url, metadata: Option<&str>) -> Result<Resource> {
    if let Some(named) = metadata {
        let place = url.join(named).map_err(|_| Fault::Address.because(named))?;
        let missing = || Error::other("the resource metadata that it names cannot be read");
        return web.document(place).await?.ok_or_else(|| missing().because(named));
    }
    let known = "/.well-known/oauth-protected-resource";
    let places = [own_path(url), path(url), ""].map(|path| at(url, &[known, path]));
    // Before June 2025 a server was its own authorization server, and did not say so.
    let origin = url.origin().ascii_serialization();
    Ok(first(web, places.into()).await?.unwrap_or_else(|| Resource {
        resource: origin.clone() + own_path(url),
        authorization_servers: vec![origin],
        scopes_supported: None,
    }))
}

/// URL libraries give a bare origin a slash, and servers are not consistent in that.
fn is_same_issuer(one: &str, other: &str) -> bool {
    let is_with_slash = |bare: &str, full: &str| {
        full.strip_suffix('/') == Some(bare) && bare.matches('/').count() == 2
    };
    one == other || is_with_slash(one, other) || is_with_slash(other, one)
}

async fn first<T: DeserializeOwned>(web: &Web, mut places: Vec<Url>) -> Result<Option<T>> {
    places.dedup();
    for place in places {
        if let Some(document) = web.document(place).await? {
            return Ok(Some(document));
        }
    }
    Ok(None)
}

/// A last slash is a part of the path, unless it is all of it.
fn own_path(url: &Url) -> &str {
    if url.path() == "/" { "" } else { url.path() }
}

fn path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

/// Without the query, which may hold a secret.
fn at(url: &Url, parts: &[&str]) -> Url {
    let mut url = url.clone();
    url.set_path(&parts.concat());
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// A token for any other resource would be handed to this server.
fn covers(resource: &Url, url: &Url) -> bool {
    let rest = path(url).strip_prefix(path(resource));
    resource.origin() == url.origin()
        && resource.fragment().is_none()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_differs_at_most_by_the_slash_of_a_bare_origin() {
        assert!(is_same_issuer("https://example.com/", "https://example.com"));
        assert!(is_same_issuer("https://example.com", "https://example.com/"));
        assert!(!is_same_issuer("https://example.com/a/", "https://example.com/a"));
        assert!(!is_same_issuer("https://example.com//", "https://example.com"));
    }

    #[test]
    fn a_resource_is_the_server_or_a_path_above_it() {
        let url = "https://example.com/team/mcp?key=1".parse().unwrap();
        let covered = |resource: &str| covers(&resource.parse().unwrap(), &url);
        assert!(covered("https://example.com") && covered("https://example.com/team/mcp/"));
        for other in [
            "https://example.com/tea",
            "https://example.com:8443",
            "https://example.org",
            "https://example.com#a",
        ] {
            assert!(!covered(other), "{other}");
        }
    }
}
