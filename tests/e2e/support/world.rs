use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use super::{program, source, tools};

/// What npm and uv need to reach the user's registries.
const PASSED_ON: &[&str] = &[
    "npm_config_",
    "NPM_CONFIG_",
    "UV_",
    "SSL_CERT_",
    "NODE_EXTRA_CA_CERTS",
    "HTTPS_PROXY",
    "https_proxy",
];

/// A new user's home and runtime folder. Its daemon ends with it.
pub struct World {
    folder: tempfile::TempDir,
    pub home: PathBuf,
    /// Set for each program, after the usual ones.
    pub variables: Vec<(String, String)>,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        // Not in /tmp or /var/tmp, where a sandbox has its own and may do anything.
        Self::under(env::home_dir().unwrap().join(".cache"))
    }

    pub fn under(parent: impl AsRef<Path>) -> Self {
        fs::create_dir_all(&parent).unwrap();
        let folder = tempfile::Builder::new().prefix("mcpctl-").tempdir_in(parent).unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        fs::create_dir(&home).unwrap();
        fs::create_dir(home.with_file_name("run")).unwrap();
        Self { folder, home, variables: Vec::new() }
    }

    /// An absolute path, for one relative to the home.
    pub fn path(&self, relative: &str) -> String {
        self.home.join(relative).to_str().unwrap().to_owned()
    }

    pub fn mkdir(&self, relative: &str) -> String {
        fs::create_dir_all(self.path(relative)).unwrap();
        self.path(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(relative);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Copies a file or folder of tests/fixtures to `~/code`.
    pub fn fixture(&self, name: &str) -> String {
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(source("tests/fixtures").join(name)).arg(self.mkdir("code"));
        assert!(copy.status().unwrap().success());
        self.path(&format!("code/{name}"))
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("run/mcpctl/mcp.sock")
    }

    /// Any program, in this user's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let real_home = env::home_dir().unwrap();
        let inherited = env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        let first =
            [super::program().parent().unwrap().into(), tools().join("bin"), "/usr/bin".into()];
        command.env_clear().current_dir(&self.home).stdin(Stdio::null());
        command.env("HOME", &self.home).env("XDG_RUNTIME_DIR", self.folder.path().join("run"));
        command.env("PATH", env::join_paths(first.into_iter().chain(inherited)).unwrap());
        command.env("npm_config_userconfig", real_home.join(".npmrc"));
        command
            .env("npm_config_cache", real_home.join(".npm"))
            .env("npm_config_prefer_offline", "true");
        command.env("UV_CACHE_DIR", real_home.join(".cache/uv"));
        command.envs(
            env::vars().filter(|(key, _)| PASSED_ON.iter().any(|start| key.starts_with(start))),
        );
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(program());
        command.args(arguments);
        command
    }

    /// Runs mcpctl, which must succeed, and returns its output.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        Ran::of(&mut self.command(arguments)).expect(0).stdout
    }

    /// Runs mcpctl, which must exit with 1, and returns all that it printed.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        let ran = Ran::of(&mut self.command(arguments)).expect(1);
        ran.stdout + &ran.stderr
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn add(&self, name: &str, flags: &[&str], command: &[&str]) -> String {
        self.ok(&[&["add", name, "--yes"], flags, &["--"], command].concat())
    }

    pub fn daemon_pid(&self) -> Option<i32> {
        self.json(&["status"])["daemon"]["pid"].as_i64().map(|pid| pid as i32)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(&["shutdown"]).output();
        if std::thread::panicking() {
            let log = self.command(&["logs"]).output().unwrap().stdout;
            let log = String::from_utf8_lossy(&log);
            // More would push the failure itself out of a report's last page.
            let lines = Vec::from_iter(log.lines());
            eprintln!(
                "The daemon's log ends:\n{}",
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }
}
