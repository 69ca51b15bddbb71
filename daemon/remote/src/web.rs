//! HTTP clients, each for one origin and held to the addresses that were judged.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use http::header::{ACCEPT, LOCATION};
use mcpctl_egress::Proxy;
use mcpctl_trust::Remote;
use reqwest::{Certificate, Client, Response};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use crate::reach::Class;
use crate::{Error, Fault, Result, Target, client};

pub const MAX_REDIRECTS: usize = 5;
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// For each step of a login.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_DOCUMENT: usize = 1 << 20;

#[derive(Clone)]
pub struct Web {
    origin: Url,
    /// Looked up once, so that the class is that of the server that answers.
    addresses: Vec<IpAddr>,
    class: Class,
    outbound: BTreeMap<String, String>,
}

impl Web {
    pub async fn around(target: &Target) -> Result<Self> {
        let (origin, outbound) = (target.url.clone(), target.outbound.clone());
        let addresses = look_up(&origin, &outbound).await?;
        Ok(Self { class: Class::of_origin(&origin, &addresses), origin, addresses, outbound })
    }

    /// The addresses of a URL that the server has named, if it may name them.
    pub async fn judge(&self, url: &Url) -> Result<Vec<IpAddr>> {
        if url.origin() == self.origin.origin() && Remote::is_secure(url) {
            return Ok(self.addresses.clone());
        }
        if self.class.may_name(url) {
            let addresses = look_up(url, &self.outbound).await?;
            if addresses.iter().all(|address| self.class.may_reach(*address)) {
                return Ok(addresses);
            }
        }
        Err(Fault::Address.because(url))
    }

    pub async fn client(&self, url: &Url) -> Result<Client> {
        let addresses = self.judge(url).await?;
        let (url, outbound) = (url.clone(), self.outbound.clone());
        // Reading the system's certificates takes a while.
        blocking(move || build(&url, &addresses, &outbound)).await
    }

    /// None if there is no such document. No credentials are sent, so redirects are followed.
    pub async fn document<T: DeserializeOwned>(&self, mut url: Url) -> Result<Option<T>> {
        for _ in 0..MAX_REDIRECTS {
            let request = self.client(&url).await?.get(url).header(ACCEPT, "application/json");
            let response = request.timeout(PATIENCE).send().await?;
            match location(&response) {
                Some(next) => url = next,
                None if !response.status().is_success() => break,
                None => {
                    return Ok(serde_json::from_slice(&body(response, MAX_DOCUMENT).await?).ok());
                }
            }
        }
        Ok(None)
    }

    /// It may hold credentials, so no redirect is followed.
    pub async fn submit(&self, request: oauth2::HttpRequest) -> Result<oauth2::HttpResponse> {
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(PATIENCE);
        let response = self.client(request.url()).await?.execute(request).await?;
        let mut reply = oauth2::HttpResponse::default();
        (*reply.status_mut(), *reply.headers_mut()) =
            (response.status(), response.headers().clone());
        *reply.body_mut() = body(response, MAX_DOCUMENT).await?;
        Ok(reply)
    }
}

/// The work is finished even if the caller goes away.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::other)?
}

pub fn location(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
    response.url().join(location?.to_str().ok()?).ok()
}

pub async fn body(response: Response, limit: usize) -> Result<Vec<u8>> {
    Ok(client::body_within(response, limit).await?.ok_or(Fault::TooLong)?)
}

/// Empty for a name that only the user's proxy knows.
async fn look_up(url: &Url, outbound: &BTreeMap<String, String>) -> Result<Vec<IpAddr>> {
    let name = match url.host() {
        Some(Host::Ipv4(address)) => return Ok(vec![address.into()]),
        Some(Host::Ipv6(address)) => return Ok(vec![address.into()]),
        _ if Remote::is_loopback(url) => {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        _ => url.host_str().unwrap_or_default(),
    };
    match tokio::net::lookup_host((name, 0)).await {
        Ok(found) => Ok(found.map(|address| address.ip()).collect()),
        Err(_) if proxy(url, outbound)?.is_some() => Ok(Vec::new()),
        Err(error) => Err(Fault::Unreachable.because(format!("{name}: {error}"))),
    }
}

fn proxy(url: &Url, outbound: &BTreeMap<String, String>) -> Result<Option<reqwest::Proxy>> {
    if Remote::is_loopback(url) {
        return Ok(None);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let Some(way) = Proxy::new(outbound)?.intercept(host, url.port().unwrap_or(443)) else {
        return Ok(None);
    };
    let proxy = reqwest::Proxy::all(way.uri().to_string())?;
    Ok(Some(way.basic_auth().cloned().into_iter().fold(proxy, reqwest::Proxy::custom_http_auth)))
}

fn build(url: &Url, addresses: &[IpAddr], outbound: &BTreeMap<String, String>) -> Result<Client> {
    let addresses = Vec::from_iter(addresses.iter().map(|address| SocketAddr::new(*address, 0)));
    let builder = client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_PATIENCE)
        .tcp_nodelay(true)
        .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
        .no_proxy();
    let builder = proxy(url, outbound)?.into_iter().fold(builder, reqwest::ClientBuilder::proxy);
    let builder = match url.scheme() {
        "https" => builder.tls_certs_merge(authorities(outbound)),
        _ => builder.tls_certs_only([]),
    };
    builder.build().map_err(|error| {
        Error::other("the certificate authorities cannot be loaded")
            .because(Error::from(error).detail)
    })
}

/// Those that the user's CA variables name. As in OpenSSL, an unreadable file adds none.
fn authorities(outbound: &BTreeMap<String, String>) -> Vec<Certificate> {
    let named = outbound.iter().filter(|(key, _)| !key.ends_with("_proxy"));
    let files = named.flat_map(|(_, paths)| std::env::split_paths(paths)).flat_map(|path| {
        let entries = std::fs::read_dir(&path).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).chain([path]).collect::<Vec<PathBuf>>()
    });
    let bundles =
        files.filter_map(|file| Certificate::from_pem_bundle(&std::fs::read(file).ok()?).ok());
    bundles.flatten().collect()
}
