//! The loopback address to which the browser brings the authorization code.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;

use super::answer::{Awaited, query_of};
use super::discovery::AuthorizationServer;
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(5 * 60);
const VISIT_PATIENCE: Duration = Duration::from_secs(10);
/// Browsers open connections that they may never use.
const MAX_VISITS: usize = 32;

pub struct Callback {
    listener: TcpListener,
    pub url: Url,
}

impl Callback {
    pub async fn listen(port: Option<u16>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
        let listener = listener.map_err(|error| {
            Error::other(format!("the callback port cannot be opened: {error}"))
        })?;
        let url = format!("http://{}/callback", listener.local_addr()?).parse();
        Ok(Self { listener, url: url.map_err(Error::other)? })
    }

    pub async fn code(self, state: &str, server: &AuthorizationServer) -> Result<String> {
        let must_name_issuer = server.authorization_response_iss_parameter_supported == Some(true);
        let awaited = Awaited { state, issuer: &server.issuer, must_name_issuer };
        let mut visits = FuturesUnordered::new();
        let wait = async {
            loop {
                tokio::select! {
                    accepted = self.listener.accept(), if visits.len() < MAX_VISITS => {
                        visits.push(timeout(VISIT_PATIENCE, self.visit(accepted?.0, &awaited)));
                    }
                    Some(visit) = visits.next() => if let Ok(Some(outcome)) = visit {
                        return outcome;
                    },
                }
            }
        };
        let late = |_| Error::other("nobody logged in within five minutes");
        timeout(PATIENCE, wait).await.map_err(late)?
    }

    /// None for a visit that is not the answer to this login.
    async fn visit(&self, mut stream: TcpStream, awaited: &Awaited<'_>) -> Option<Result<String>> {
        let outcome = awaited.code_in(query_of(&mut stream, &self.url).await?);
        let (status, text) = match outcome {
            Some(Ok(_)) => ("200 OK", "mcpctl has your answer. You can close this page."),
            Some(Err(_)) => ("400 Bad Request", "The login failed. The terminal says why."),
            None => ("404 Not Found", "This is not the login that mcpctl is waiting for."),
        };
        let reply = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{text}",
            text.len()
        );
        let _ = stream.write_all(reply.as_bytes()).await;
        outcome
    }
}
