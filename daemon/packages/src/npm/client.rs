//! The user's npm: outside the sandbox it starts no other program, and inside it has no settings.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::job::{Job, Task};
use crate::line::Request;
use crate::program::Finder;
use crate::{Error, Result, text, tool};

/// Each would follow the user's settings otherwise.
const OPTIONS: &[&str] = &[
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--loglevel=error",
    "--save",
    "--no-package-lock-only",
    "--install-strategy=hoisted",
    "--location=project",
    "--package-lock",
    "--lockfile-version=3",
    "--no-omit-lockfile-registry-resolved",
    "--bin-links",
    "--no-global",
    "--install-links",
    // For a wrapper around npm that resets NODE_OPTIONS.
    "--git=/bin/false",
    "--script-shell=/bin/false",
];

pub(super) struct Npm<'a> {
    pub job: &'a Job<'a>,
    pub node: PathBuf,
    request: &'a Request,
    scripts: PathBuf,
    /// The machine's `npmrc`. With `--prefix`, npm would take `etc/npmrc` of that folder for it.
    machine_settings: String,
}

impl<'a> Npm<'a> {
    pub fn new(job: &'a Job, request: &'a Request) -> Result<Self> {
        let scripts = job.new_folder()?;
        fs_err::write(scripts.join("guard.cjs"), include_str!("guard.cjs"))?;
        fs_err::write(scripts.join("evidence.cjs"), include_str!("evidence.cjs"))?;
        let node = tool::beside(&request.runner, "node")?;
        let asking = ["config", "get", "globalconfig", "--global", "--no-update-notifier"];
        let machine_settings = tool::run(command(request, &node)?.args(asking))?.trim().into();
        Ok(Self { job, node, request, scripts, machine_settings })
    }

    /// The options that give npm the user's settings, and `folder` as its project.
    fn settings_for(&self, folder: &Path) -> Result<Vec<String>> {
        let own = [
            format!("--prefix={}", text(folder)?),
            format!("--globalconfig={}", self.machine_settings),
        ];
        Ok([&own[..], &self.request.options].concat())
    }

    pub fn install(&self, folder: &Path, options: &[&str], packages: &[String]) -> Result<()> {
        let mut command = command(self.request, &self.node)?;
        command.arg("install").args(OPTIONS).args(options).args(self.settings_for(folder)?);
        if self.job.versions.are_newest() {
            command.args(["--no-prefer-offline", "--prefer-online"]);
        }
        let (own, guard) = (
            std::env::var("NODE_OPTIONS").unwrap_or_default(),
            text(&self.scripts.join("guard.cjs"))?,
        );
        command.env("NODE_OPTIONS", format!("{own} --require {}", serde_json::json!(guard)));
        tool::run(command.arg("--").args(packages)).map(drop)
    }

    /// Node and npm's script, as the last install really ran them.
    fn programs(&self) -> Result<(PathBuf, PathBuf)> {
        let unknown = |_| {
            Error::usage(
                "this `npm` is a wrapper that drops NODE_OPTIONS; put the real one first on PATH",
            )
        };
        Ok(serde_json::from_slice(
            &fs_err::read(self.scripts.join("started.json")).map_err(unknown)?,
        )
        .map_err(std::io::Error::from)?)
    }

    /// Gives `evidence.cjs` its list, and returns its answers.
    pub fn ask_registries(&self, folder: &Path, packages: &serde_json::Value) -> Result<Vec<u8>> {
        let ((node, npm), list) = (self.programs()?, self.scripts.join("list.json"));
        fs_err::write(&list, packages.to_string())?;
        let mut command = Command::new(node);
        command
            .arg(self.scripts.join("evidence.cjs"))
            .args([&npm, &list])
            .args(self.settings_for(folder)?);
        tool::run(command.args(["--logs-max=0", "--no-update-notifier"])).map_err(|error| {
            match error {
                Error::Tool { output, .. } => Error::Network {
                    what: "the registry's signatures".into(),
                    cause: output.trim().into(),
                },
                other => other,
            }
        })?;
        Ok(fs_err::read(list)?)
    }

    /// Runs npm in `folder` with its scripts on.
    pub fn confined(
        &self,
        subject: &str,
        folder: &Path,
        arguments: &[&str],
        write: Vec<PathBuf>,
    ) -> Result<()> {
        let (node, npm) = self.programs()?;
        let own = [
            &text(&npm)?,
            "--offline",
            "--no-update-notifier",
            "--foreground-scripts",
            "--loglevel=error",
        ];
        let prefix = node.ancestors().nth(2).filter(|prefix| prefix.join("include/node").is_dir());
        // With these headers node-gyp has nothing to download.
        let headers =
            prefix.map(|prefix| ("npm_config_nodedir".into(), prefix.to_string_lossy().into()));
        self.job.run(Task {
            subject,
            program: &Finder::new(self.job.folders).start(&node)?,
            arguments: own.iter().chain(arguments).map(|word| (*word).into()).collect(),
            env: headers.into_iter().chain([("JOBS".into(), "max".into())]).collect(),
            cwd: folder,
            read: npm.ancestors().nth(2).into_iter().chain([folder]).map(Path::to_owned).collect(),
            write,
        })
    }
}

/// npm's `#!` line looks for Node on PATH.
fn command(request: &Request, node: &Path) -> Result<Command> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let search =
        node.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&search));
    let mut command = Command::new(tool::beside(&request.runner, "npm")?);
    command.env("PATH", std::env::join_paths(search).map_err(std::io::Error::other)?);
    Ok(command)
}
