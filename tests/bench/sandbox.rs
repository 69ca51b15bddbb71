//! What the sandbox costs a server: at its start, at each open, and on the network.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mcpctl_protocol::{compose, greeting};
use mcpctl_sandbox::{Entry, Kind, Plan};

use crate::client::Era;
use crate::medians;
use crate::rig::{self, Rig};
use crate::server::{DOWNLOAD_BYTES, OPENS};
use crate::support::tool;

/// Every namespace, and the least that starts a program.
const BUBBLEWRAP: &str = "--unshare-all --die-with-parent --new-session --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp /bin/echo";
const NODE_SERVER: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";

/// Starts the source of the downloads, and returns its port.
fn start_source() -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        let block = vec![0; 1 << 20];
        for mut stream in listener.incoming().flatten() {
            let mut wish = [0];
            let _ = stream.read_exact(&mut wish).and_then(|()| match &wish {
                b"L" => {
                    (0..DOWNLOAD_BYTES / block.len()).try_for_each(|_| stream.write_all(&block))
                }
                _ => stream.write_all(&wish),
            });
        }
    });
    Ok(port)
}

pub fn measure() -> io::Result<()> {
    let (rig, source) = (Rig::new(0, Era::Legacy), format!("localhost:{}", start_source()?));
    rig.add("s0", &["--net", &source], Era::Legacy);
    let (clients, source) = (
        &mut [rig::direct(Era::Legacy)?, rig.bridge(Era::Legacy, "s0")?],
        format!(r#"{{"path":"{source}"}}"#),
    );
    let opens = medians(clients, 20, |client| client.time(|client| client.call("opens", "{}")))?;
    println!("one open  {:.1?} direct, {:.1?} confined", opens[0] / OPENS, opens[1] / OPENS);
    let dials = medians(clients, 400, |client| client.time(|client| client.call("dial", &source)))?;
    println!("a call that connects  {:.1?} direct, {:.1?} confined", dials[0], dials[1]);
    let downloads =
        medians(clients, 15, |client| client.time(|client| client.call("download", &source)))?;
    let rate = |index: usize| DOWNLOAD_BYTES as f64 / downloads[index].as_secs_f64() / 1e9;
    println!("download over loopback  {:.1} GB/s direct, {:.1} GB/s confined", rate(0), rate(1));

    let plan = Plan {
        command: vec!["/bin/echo".into()],
        cwd: "/".into(),
        note_reads: true,
        ..Plan::default()
    };
    let mut bubblewrap = Command::new("bwrap");
    bubblewrap.args(BUBBLEWRAP.split(' '));
    let times = medians(&mut [0, 1, 2], 400, |way| match way {
        0 => until_output(&mut Command::new("/bin/echo"), ""),
        1 => until_confined_output(&plan, ""),
        _ => until_output(&mut bubblewrap, "").or(Ok(Duration::ZERO)),
    })?;
    println!(
        "to the output of /bin/echo  {:.2?} direct, {:.2?} confined, {:.2?} in bubblewrap (0 without it)",
        times[0], times[1], times[2]
    );
    real_start()
}

/// From the start to the answer to `initialize`, without the daemon and its check of the code.
fn real_start() -> io::Result<()> {
    let tools = tool("").canonicalize()?;
    let command = vec!["/usr/bin/node".to_owned(), tools.join(NODE_SERVER).display().to_string()];
    let plan = Plan {
        command,
        cwd: "/".into(),
        entries: vec![Entry::new(tools, Kind::Read)],
        ..Plan::default()
    };
    let noting = Plan { note_reads: true, ..plan.clone() };
    let (method, params) = greeting::opening(Era::Legacy);
    let opening = format!("{}\n", compose::request(1, method, params));
    let mut direct = Command::new(&plan.command[0]);
    direct.arg(&plan.command[1]).env_clear().stderr(Stdio::null());
    let times = medians(&mut [None, Some(&plan), Some(&noting)], 40, |plan| match plan {
        None => until_output(&mut direct, &opening),
        Some(plan) => until_confined_output(plan, &opening),
    })?;
    println!(
        "server-everything's start  {:.0?} direct, {:.0?} confined, {:.0?} with refusals noted",
        times[0], times[1], times[2]
    );
    Ok(())
}

fn until_output(command: &mut Command, input: &str) -> io::Result<Duration> {
    let start = Instant::now();
    let mut program = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = program.stdin.take().zip(program.stdout.take());
    let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let time = first_byte(stdin, input, stdout).map(|moment| moment - start);
    program.wait().and(time)
}

fn until_confined_output(plan: &Plan, input: &str) -> io::Result<Duration> {
    let start = Instant::now();
    let sandbox = mcpctl_sandbox::spawn(plan).map_err(io::Error::other)?;
    let time = first_byte(sandbox.stdin, input, sandbox.stdout).map(|moment| moment - start);
    sandbox.eldest.wait().map_err(io::Error::from).and(time)
}

fn first_byte(mut stdin: impl Write, input: &str, mut stdout: impl Read) -> io::Result<Instant> {
    stdin.write_all(input.as_bytes())?;
    stdout.read_exact(&mut [0]).map(|()| Instant::now())
}
