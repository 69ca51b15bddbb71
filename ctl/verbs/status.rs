use std::time::Duration;

use mcpctl_gateway::control::{Request, Status};
use mcpctl_store::Socket;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::flags::Format;
use crate::render::{self, count, say, state};

/// Show the daemon, its hosts and its processes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpctl status --json")]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

pub fn run(context: &Context, Args { format }: Args) -> Outcome {
    let (status, socket) =
        (context.tell_daemon(&Request::Status)?, context.folders.socket(Socket::Mcp));
    if format.json {
        return render::json(
            &json!({ "running": status.is_some(), "socket": socket, "daemon": status }),
        );
    }
    let Some(Status { version, pid, seconds, http, hosts, mut servers, connected, .. }) = status
    else {
        say!("The daemon is not running. It starts when a host connects.");
        return Ok(());
    };
    let age = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
    say!("Daemon {version} (pid {pid}), up {}, with {}", age(seconds), count(hosts, "host"));
    render::access::field("socket", socket.display());
    http.iter()
        .for_each(|address| render::access::field("http", format_args!("http://{address}/mcp")));
    let mut rows = vec![render::heading(&["SERVER", "STATE", "PID", "HOSTS", "CALLS", "UP"])];
    servers.sort_by(|a, b| a.name.cmp(&b.name));
    for server in &servers {
        if server.processes.is_empty() {
            rows.push(vec![server.name.to_string(), state::word(Some(server)).into()]);
        }
        rows.extend(server.processes.iter().map(|process| {
            let (state, pid) = (
                if process.ready { "running" } else { "starting" },
                process.pid.map(|pid| pid.to_string()),
            );
            vec![
                server.name.to_string(),
                state.into(),
                pid.unwrap_or_default(),
                process.hosts.to_string(),
                process.calls.to_string(),
                age(process.seconds),
            ]
        }));
    }
    if !servers.is_empty() {
        render::table(&rows);
    }
    servers.iter().filter_map(state::failure).for_each(render::note);
    for (host, problem) in connected.iter().filter_map(|host| Some((host, host.problem.as_ref()?)))
    {
        render::note(format_args!("the host {} is offered nothing: {problem}", host.name));
    }
    Ok(())
}
