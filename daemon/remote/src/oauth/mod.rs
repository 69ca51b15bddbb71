//! OAuth 2.1, as MCP uses it.

mod answer;
mod bearer;
mod callback;
mod challenge;
mod discovery;
mod registration;
mod tokens;

use http::header::{ACCEPT, CONTENT_TYPE};
use mcpctl_protocol::{Era, Object, Revision, compose, greeting};
use mcpctl_store::logins::Challenge;
use oauth2::{AuthUrl, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use url::Url;

pub use bearer::Bearer;
use callback::Callback;
pub use challenge::challenge_in;
use tokens::Login;

use crate::endpoint::VERSION;
use crate::web::{MAX_REDIRECTS, Web, location};
use crate::{Error, Mirrors, Result, Target};

const OFFLINE: &str = "offline_access";
/// It needs no prompt for that scope, and with one turns away users who may not consent themselves.
const ENTRA: &str = "login.microsoftonline.com";
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// Logs the user in through the page that it hands to `open`, and stores the tokens.
/// With no `challenge`, it asks the server for one.
pub fn log_in(
    target: &Target,
    challenge: Option<Challenge>,
    open: impl FnOnce(&Url),
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let login = runtime.block_on(authorize(target, challenge, open))?;
    Ok(target.logins.lock()?.set_tokens(&login)?)
}

async fn authorize(
    target: &Target,
    challenge: Option<Challenge>,
    open: impl FnOnce(&Url),
) -> Result<Login> {
    let web = Web::around(target).await?;
    let mut challenge = match challenge {
        Some(challenge) => challenge,
        None => provoke(&web, target).await?,
    };
    let (earlier, unmet) = {
        let held = target.logins.lock()?;
        let earlier = match held.tokens::<Login>() {
            // It alone tells which authorization server the secret belongs to.
            Err(error) if target.client_secret.is_some() => {
                let what =
                    "its last login cannot be read; run `mcpctl login` with `--forget` first";
                return Err(Error::other(what).because(error));
            }
            // Otherwise, logging in is the cure.
            earlier => earlier.ok().flatten(),
        };
        (earlier, held.unmet())
    };
    challenge.metadata = challenge.metadata.or(unmet.metadata);
    challenge.scopes.extend(unmet.scopes);
    let found = discovery::discover(&web, &target.url, challenge.metadata.as_deref()).await?;
    let (server, resource) = (found.server, found.resource);
    web.judge(&server.authorization_endpoint).await?;

    let mut scopes = if challenge.scopes.is_empty() { found.scopes } else { challenge.scopes };
    let of_this_issuer = earlier.iter().filter(|login| login.issuer == server.issuer);
    scopes.extend(of_this_issuer.flat_map(|login| login.scopes.clone()));
    // Alone it would replace the scopes that a server gives by default.
    if !scopes.is_empty() && server.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE)
    {
        scopes.insert(OFFLINE.into());
    }

    let callback = Callback::listen(target.callback_port).await?;
    let client =
        registration::client(&web, target, &server, earlier.as_ref(), &callback.url, &scopes)
            .await?;
    let redirect = RedirectUrl::from_url(callback.url.clone());
    let (pkce, verifier) = PkceCodeChallenge::new_random_sha256();
    let (mut page, state) = client
        .oauth(&server.token_endpoint)
        .set_auth_uri(AuthUrl::from_url(server.authorization_endpoint.clone()))
        .set_redirect_uri(redirect.clone())
        .authorize_url(CsrfToken::new_random)
        .add_scopes(scopes.iter().cloned().map(Scope::new))
        .add_extra_param("resource", &resource)
        .set_pkce_challenge(pkce)
        .url();
    if scopes.contains(OFFLINE) && page.host_str() != Some(ENTRA) {
        // Without it, an OpenID provider gives no refresh token.
        page.query_pairs_mut().append_pair("prompt", "consent");
    }
    open(&page);
    let code = callback.code(state.secret(), &server).await?;

    let (issuer, token_endpoint) = (server.issuer, server.token_endpoint);
    let mut login = Login { issuer, token_endpoint, resource, client, scopes, tokens: None };
    login.redeem(&web, code, verifier, redirect).await?;
    Ok(login)
}

/// What the server asks of a client without a token.
async fn provoke(web: &Web, target: &Target) -> Result<Challenge> {
    let (method, params) = greeting::opening(Era::Modern);
    let (client, mut url) = (web.client(&target.url).await?, target.url.clone());
    for _ in 0..MAX_REDIRECTS {
        let request = client
            .post(url)
            .timeout(PATIENCE)
            .headers(target.headers.clone())
            .headers(Mirrors::default().headers(method, &Object::default()))
            .header(VERSION, Revision::MODERN.as_str())
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(compose::request(1, method, &params).to_string());
        let response = request.send().await?;
        match location(&response).filter(|next| next.origin() == target.url.origin()) {
            Some(next) => url = next,
            None => return Ok(challenge_in(response.headers()).0),
        }
    }
    Ok(Challenge::default())
}
