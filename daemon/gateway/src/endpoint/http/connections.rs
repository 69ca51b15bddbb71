//! Accepts connections, up to a limit.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::{Endpoint, Refusal, hosts};
use crate::endpoint::rest_after;
use crate::state::State;

const MAX_CONNECTIONS: usize = 4096;
/// So many more are open at a time, only to be refused.
const MAX_REFUSED: usize = 64;
/// Also how long a kept-alive connection may sit idle.
const HEADER_PATIENCE: Duration = Duration::from_secs(120);
const PATIENCE_WHEN_FULL: Duration = Duration::from_secs(1);

pub async fn serve(state: Rc<State>, listener: TcpListener) {
    let endpoint = Rc::new(Endpoint { state, hosts: RefCell::default() });
    spawn_local(hosts::expire(endpoint.clone()));
    let [open, served] =
        [MAX_CONNECTIONS + MAX_REFUSED, MAX_CONNECTIONS].map(|most| Arc::new(Semaphore::new(most)));
    while let Ok(slot) = open.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let seat = served.clone().try_acquire_owned().ok();
                let endpoint = seat.is_some().then(|| endpoint.clone());
                spawn_local(async move {
                    converse(stream, endpoint).await;
                    drop((slot, seat));
                });
            }
            Err(error) => rest_after(error).await,
        }
    }
}

/// With no endpoint, the first request is refused.
async fn converse(stream: TcpStream, endpoint: Option<Rc<Endpoint>>) {
    let _ = stream.set_nodelay(true);
    let patience = if endpoint.is_some() { HEADER_PATIENCE } else { PATIENCE_WHEN_FULL };
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(patience).keep_alive(endpoint.is_some());
    let service = service_fn(move |request| {
        let endpoint = endpoint.clone();
        async move {
            let outcome = match endpoint {
                Some(endpoint) => endpoint.handle(request).await,
                None => Err(Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    &format!("The daemon serves at most {MAX_CONNECTIONS} HTTP connections"),
                )),
            };
            Ok::<_, Infallible>(outcome.unwrap_or_else(Refusal::into_response))
        }
    });
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
