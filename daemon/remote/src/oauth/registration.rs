//! Who mcpctl is to an authorization server.

use std::collections::BTreeSet;

use http::header::{ACCEPT, CONTENT_TYPE};
use oauth2::basic::BasicClient;
use oauth2::{AuthType, ClientId, ClientSecret, EndpointNotSet, EndpointSet, TokenUrl};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::discovery::AuthorizationServer;
use super::tokens::Login;
use crate::web::Web;
use crate::{Error, Result, Target};

const NONE: &str = "none";
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

/// The fields are named as in RFC 7591.
#[derive(Serialize, Deserialize)]
pub struct Client {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

type WithTokenEndpoint =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

impl Client {
    pub fn oauth(&self, token_endpoint: &Url) -> WithTokenEndpoint {
        let method = self.token_endpoint_auth_method.as_deref();
        let client = BasicClient::new(ClientId::new(self.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(token_endpoint.clone()))
            .set_auth_type(if method == Some(POST) {
                AuthType::RequestBody
            } else {
                AuthType::BasicAuth
            });
        let secret = self.client_secret.clone().filter(|_| method != Some(NONE));
        secret.map(ClientSecret::new).into_iter().fold(client, BasicClient::set_client_secret)
    }
}

/// A registration names its redirect URI, whose port is new at each login, so none is used twice.
pub async fn client(
    web: &Web,
    target: &Target,
    server: &AuthorizationServer,
    earlier: Option<&Login>,
    redirect: &Url,
    scopes: &BTreeSet<String>,
) -> Result<Client> {
    let first_offered = |methods: &[&str]| {
        let offered = server.token_endpoint_auth_methods_supported.as_ref()?;
        offered
            .iter()
            .filter(|method| methods.contains(&method.as_str()))
            .min_by_key(|method| methods.iter().position(|each| each == method))
            .cloned()
    };
    let is_document = target.client_secret.is_none()
        && target.client_id.as_ref().is_some_and(|id| id.starts_with("https://"));
    let is_usable = !is_document
        || server.client_id_metadata_document_supported == Some(true)
        || server.registration_endpoint.is_none();
    if let Some(client_id) = target.client_id.clone().filter(|_| is_usable) {
        let is_anothers =
            |login: &Login| login.client.client_id == client_id && login.issuer != server.issuer;
        if !is_document && earlier.is_some_and(is_anothers) {
            let what = "its client id belongs to the authorization server that it had before; if the new one is right, run `mcpctl login` with `--forget` first";
            return Err(Error::other(what).because(&server.issuer));
        }
        let (client_secret, method) = (target.client_secret.clone(), first_offered(&[BASIC, POST]));
        return Ok(Client { client_id, client_secret, token_endpoint_auth_method: method });
    }

    let endpoint = server.registration_endpoint.as_ref().ok_or_else(|| {
        Error::other(
            "it takes only clients that are registered beforehand; give `add` a `--client-id`",
        )
    })?;
    let method = first_offered(&[NONE, BASIC, POST]);
    let mut description = json!({
        "client_name": "mcpctl",
        "application_type": "native",
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method.as_deref().unwrap_or(NONE),
    });
    if !scopes.is_empty() {
        description["scope"] = Vec::from_iter(scopes.iter().cloned()).join(" ").into();
    }
    let request = http::Request::post(endpoint.as_str())
        .header(ACCEPT, "application/json")
        .header(CONTENT_TYPE, "application/json")
        .body(description.to_string().into_bytes());
    let reply = web.submit(request.map_err(Error::other)?).await?;
    let refused = Error::other("its authorization server did not register mcpctl as a client");
    if !reply.status().is_success() {
        let body = String::from_utf8_lossy(&reply.body()[..reply.body().len().min(1000)]);
        return Err(refused.because(format!("{} {body}", reply.status())));
    }
    let mut client: Client = serde_json::from_slice(reply.body()).map_err(|_| refused)?;
    client.token_endpoint_auth_method = client.token_endpoint_auth_method.or(method);
    Ok(client)
}
