//! The control socket: one line of JSON each way. It can approve and grant nothing.

use std::io::{self, BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use mcpctl_store::{Folders, Socket};
use mcpctl_trust::ServerName;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::Confinement;
use crate::state::State;

const VERSION: u32 = 2;
const MAX_REQUEST_BYTES: u64 = 4096;
/// Longer than a restart may take with the default start-up deadline.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Status,
    /// Answered once the files are in force.
    Reload,
    Restart(ServerName),
    /// Answered once the audit log is up to date.
    Flush,
    /// The connection closes when the daemon has ended.
    Shutdown,
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u32,
    request: serde_json::Value,
}

/// The answer to every request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub seconds: u64,
    pub http: Option<SocketAddr>,
    pub hosts: usize,
    /// Whether limits apply to each sandbox as a whole.
    pub has_cgroups: bool,
    /// None until it has started a server.
    #[serde(default)]
    pub confinement: Option<Confinement>,
    pub servers: Vec<ServerStatus>,
    #[serde(default)]
    pub connected: Vec<HostStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HostStatus {
    /// What it calls itself.
    pub name: String,
    pub token: Option<String>,
    pub project: Option<PathBuf>,
    pub profile: String,
    /// Why it is offered nothing.
    pub problem: Option<String>,
    pub calls: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ServerStatus {
    pub name: ServerName,
    pub processes: Vec<ProcessStatus>,
    /// Why it last ended, if it has not started since.
    pub failure: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ProcessStatus {
    /// Of the process above all others in its sandbox.
    pub pid: Option<u32>,
    pub ready: bool,
    pub shared: bool,
    pub hosts: usize,
    pub calls: usize,
    pub seconds: u64,
}

/// None if no daemon runs.
pub fn ask(folders: &Folders, request: &Request) -> io::Result<Option<Status>> {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound};
    let exchange = || {
        let mut stream = folders.connect(Socket::Control)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let line = serde_json::to_string(&Versioned {
            version: VERSION,
            request: serde_json::to_value(request)?,
        })?;
        stream.write_all((line + "\n").as_bytes())?;
        let mut lines = BufReader::new(stream).lines();
        let answer: Result<Status, String> =
            serde_json::from_str(&lines.next().ok_or(ConnectionReset)??)?;
        if matches!(request, Request::Shutdown) {
            lines.next();
        }
        answer.map_err(io::Error::other)
    };
    match exchange() {
        Err(error)
            if matches!(
                error.kind(),
                NotFound | ConnectionRefused | ConnectionReset | BrokenPipe
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub(crate) async fn serve(state: Rc<State>, mut stream: UnixStream) {
    let mut line = String::new();
    if tokio::io::BufReader::new((&mut stream).take(MAX_REQUEST_BYTES))
        .read_line(&mut line)
        .await
        .is_err()
    {
        return;
    }
    // Any version may stop the daemon, since that is the cure for a mismatch.
    let request =
        serde_json::from_str::<Versioned>(&line).ok().and_then(|Versioned { version, request }| {
            serde_json::from_value(request)
                .ok()
                .filter(|request| version == VERSION || matches!(request, Request::Shutdown))
        });
    let answer = match &request {
        Some(request) => carry_out(&state, request).await,
        None => {
            Err("the running daemon is of another version; run `mcpctl shutdown` and try again"
                .into())
        }
    };
    let _ = stream
        .write_all((serde_json::to_string(&answer).unwrap_or_default() + "\n").as_bytes())
        .await;
    if matches!(request, Some(Request::Shutdown)) {
        state.shutdown.notify_one();
        // Closed by the exit of the process, after its lock is free.
        std::mem::forget(stream);
    }
}

async fn carry_out(state: &State, request: &Request) -> Result<Status, String> {
    match request {
        Request::Status | Request::Shutdown => {}
        Request::Flush => state.journal.flush(&state.folders.audit_log()).await,
        Request::Reload => {
            state.reload().await;
            state.stopped_are_gone().await;
        }
        Request::Restart(name) => {
            let started = state
                .route(|router| router.restart(name))
                .ok_or(format!("`{name}` is disabled, or cannot be loaded; see `mcpctl list`"))?;
            state
                .until(|| state.route(|router| !started.iter().any(|id| router.is_starting(*id))))
                .await;
            state.stopped_are_gone().await;
        }
    }
    // Lets the supervisor write down what was found, for the command to read.
    tokio::task::yield_now().await;
    Ok(state.route(|router| Status {
        version: env!("CARGO_PKG_VERSION").into(),
        pid: std::process::id(),
        seconds: state.started_at.elapsed().as_secs(),
        http: state.http.get(),
        hosts: router.host_count(),
        has_cgroups: crate::launch::cgroup::is_available(),
        confinement: Confinement::last(),
        servers: router.status(),
        connected: router.host_status(),
    }))
}
