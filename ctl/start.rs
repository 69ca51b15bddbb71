//! Reaches the daemon, and starts it if none runs.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mcpctl_gateway::hello::Hello;
use mcpctl_store::{Folders, Socket};

/// For a daemon that is on its way up or down.
const PATIENCE: Duration = Duration::from_secs(15);
const UNIT: &str = "mcpctl.service";

pub struct Starter {
    folders: Folders,
    /// Taken early, so that after an upgrade it names the new file.
    program: PathBuf,
    hello: String,
}

impl Starter {
    pub fn new(folders: &Folders, max_name: usize) -> io::Result<Self> {
        Self::with_hello(folders, &Hello::new(std::env::current_dir().ok(), max_name))
    }

    pub fn with_hello(folders: &Folders, hello: &Hello) -> io::Result<Self> {
        let hello = serde_json::to_string(hello)? + "\n";
        Ok(Self { folders: folders.clone(), program: std::env::current_exe()?, hello })
    }

    /// Does not start one, not even through systemd's socket.
    pub fn connect_if_running(&self) -> Option<UnixStream> {
        self.folders.daemon_runs().then(|| self.greet().ok()).flatten()
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        if let Ok(stream) = self.greet() {
            return Ok(stream);
        }
        let _turn = self.folders.lock_start()?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.greet() {
                Ok(stream) => return Ok(stream),
                Err(error) if Instant::now() > deadline => return Err(error),
                Err(_) if self.folders.daemon_runs() => {}
                Err(_) => match self.start() {
                    // Another may have come up in between.
                    Err(error) if !self.folders.daemon_runs() => return Err(error),
                    Ok(()) if let Ok(stream) = self.greet() => return Ok(stream),
                    _ => {}
                },
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// A connection alone proves nothing where systemd holds the socket, so this waits for an answer.
    pub fn wait_until_serving(&self) -> io::Result<()> {
        let mut stream = self.connect()?;
        stream.write_all(
            format!("{}\n", mcpctl_protocol::compose::request(1, "ping", "{}")).as_bytes(),
        )?;
        stream.read_exact(&mut [0])
    }

    fn greet(&self) -> io::Result<UnixStream> {
        let mut stream = self.folders.connect(Socket::Mcp)?;
        stream.write_all(self.hello.as_bytes())?;
        Ok(stream)
    }

    fn start(&self) -> io::Result<()> {
        let manager = self
            .folders
            .runtime
            .parent()
            .filter(|base| !self.folders.is_overridden() && base.join("systemd").exists());
        if let Some(base) = manager.filter(|base| systemctl(base, &["is-enabled", UNIT]).is_ok()) {
            let advised = |error| io::Error::other(format!("{error} `mcpctl doctor` may tell why"));
            return systemctl(base, &["start", UNIT]).map(drop).map_err(advised);
        }
        let mut command = Command::new(&self.program);
        command
            .args(["daemon", "--detach"])
            .env_clear()
            .envs(self.folders.environment())
            .current_dir("/");
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        // The daemon closes this when it is ready, and writes to it only if it fails.
        let mut complaint = String::new();
        child.stderr.take().map(|mut stderr| stderr.read_to_string(&mut complaint)).transpose()?;
        child.wait()?;
        match complaint.lines().next() {
            Some(first) => Err(io::Error::other(first.trim_start_matches("error: ").to_owned())),
            None => Ok(()),
        }
    }
}

/// Returns what it printed.
pub fn systemctl(runtime: &Path, arguments: &[&str]) -> io::Result<String> {
    let mut command = Command::new("systemctl");
    let output = command
        .arg("--user")
        .args(arguments)
        .env("XDG_RUNTIME_DIR", runtime)
        .stdin(Stdio::null())
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let complaint = || io::Error::other(format!("{UNIT}: {}", said.trim().replace('\n', " ")));
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(printed).ok_or_else(complaint)
}
