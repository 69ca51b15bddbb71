mod hosts;
mod machine;

use std::fs;

use console::style;
use mcpctl_gateway::Confinement;
use mcpctl_gateway::control::Request;
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::migration::{self, short};
use crate::render::{self, count, say, wrapped};

const APPARMOR_PROFILE: &str = include_str!("../../policies/apparmor/mcpctl");

/// Check the sandbox, runtimes, daemon and hosts, and show the fix for what is wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print the AppArmor profile that lets mcpctl use namespaces
    #[arg(long, conflicts_with = "json")]
    apparmor_profile: bool,
    #[command(flatten)]
    format: Format,
}

const EXAMPLES: &str = "Examples:
  mcpctl doctor
  mcpctl doctor --json | jq '.checks[] | select(.level != \"ok\")'";

#[derive(Serialize)]
struct Check {
    subject: &'static str,
    level: Level,
    found: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    /// It works, with less protection or comfort than it could have.
    Warn,
    Fail,
}

impl Check {
    fn ok(subject: &'static str, found: impl ToString) -> Self {
        Self { subject, level: Level::Ok, found: found.to_string(), fix: None }
    }

    fn warn(subject: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self { level: Level::Warn, fix: Some(fix.to_string()), ..Self::ok(subject, found) }
    }

    fn fail(subject: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self { level: Level::Fail, ..Self::warn(subject, found, fix) }
    }

    fn show(&self, context: &Context) {
        let level = match self.level {
            Level::Ok => style("ok").green(),
            Level::Warn => style("warn").yellow().bold(),
            Level::Fail => style("fail").red().bold(),
        };
        wrapped(&format!("{level:<4}  {:<14}  ", self.subject), &short(context, &self.found));
        if let Some(fix) = &self.fix {
            wrapped(&format!("{:>20}  ", style("fix:").cyan()), &short(context, fix));
        }
    }
}

pub fn run(context: &Context, Args { apparmor_profile, format }: Args) -> Outcome {
    if apparmor_profile {
        say!("{}", APPARMOR_PROFILE.trim_end());
        return Ok(());
    }
    // A broken file is no fault of the machine.
    let settings = context.folders.read_settings()?;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?.trim().to_owned();
    let (abi, daemon) = (mcpctl_sandbox::landlock_abi(), context.tell_daemon(&Request::Status));
    let confinement = context.confinement(daemon.as_ref().ok().and_then(Option::as_ref));
    let (tier, why) = match &confinement {
        Ok(found @ Confinement::Namespaces) => (found.name(), None),
        Ok(found @ Confinement::LandlockOnly(why)) => (found.name(), Some(why.clone())),
        Err(error) => ("none", Some(error.to_string())),
    };
    let sandbox = machine::sandbox(abi, confinement.as_ref().ok(), why.as_deref());
    let (fix, user) = (sandbox.fix.clone(), migration::user(context));

    let mut checks = vec![machine::kernel(&kernel, abi), sandbox];
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    checks.extend(machine::tracing(&scope, confinement.as_ref().ok()));
    checks.extend(machine::runtimes());
    checks.extend(machine::servers(context)?);
    checks.push(machine::daemon(&daemon, settings.http));
    checks.push(machine::units(context, &user));
    checks.extend(hosts::all(context, &user));

    if format.json {
        let daemon = matches!(daemon, Ok(Some(_)));
        render::json(
            &json!({ "kernel": kernel, "landlock_abi": abi, "sandbox": tier, "why": why, "fix": fix, "daemon": daemon, "checks": checks }),
        )?;
    } else {
        checks.iter().for_each(|check| check.show(context));
    }
    match checks.iter().filter(|check| check.level == Level::Fail).count() {
        0 => Ok(()),
        _ if confinement.is_err() => Err(Failure::new("no server can run here")),
        failed => Err(Failure::new(format!("{} failed", count(failed, "check")))),
    }
}
