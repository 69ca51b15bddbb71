use console::style;
use mcpctl_store::Edit;
use mcpctl_store::code::Check;
use mcpctl_trust::ServerName;
use serde::Serialize;

use crate::context::{Context, in_parallel};
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, count, packages, say, visible, visible_lines};
use crate::review::Changes;

const MAX_NAMED: usize = 5;
/// A longer one would not fit on the line.
const SHORT_SIGNER: usize = 30;
/// Each check mostly waits for a server to start.
const AT_ONCE: usize = 4;

/// Check code, signatures and live definitions against the lock
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcpctl verify\n  mcpctl verify files --offline")]
pub struct Args {
    /// Left out, every server is checked
    name: Option<ServerName>,
    /// Check only code and signatures, and start nothing
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    name: ServerName,
    ok: bool,
    signature: Option<String>,
    dependencies: std::collections::BTreeMap<mcpctl_trust::signing::Level, usize>,
    #[serde(skip)]
    summary: Option<String>,
    pins: usize,
    /// What was compared with the lock.
    #[serde(skip)]
    compared: String,
    unpinned: bool,
    changes: Changes,
    error: Option<String>,
    #[serde(skip)]
    output: String,
}

pub fn run(context: &Context, Args { name, offline, format }: Args) -> Outcome {
    let names = match name {
        Some(name) if !context.folders.is_registered(&name) => {
            return Err(mcpctl_store::Error::Unknown(name).into());
        }
        Some(name) => vec![name],
        None => context.folders.names()?.0,
    };
    let reports = in_parallel(&names, AT_ONCE, |name| Report::of(context, name, offline));
    reports.iter().filter(|_| !format.json).for_each(Report::show);
    if format.json {
        render::json(&reports)?;
    } else if reports.is_empty() {
        say!("No server is registered.");
    }
    let failed: Vec<&Report> = reports.iter().filter(|report| !report.ok).collect();
    let failure = Failure::new(format!(
        "{} of {} failed the check",
        failed.len(),
        count(reports.len(), "server")
    ));
    match failed.iter().find(|report| report.changes.is_pending()) {
        _ if failed.is_empty() => Ok(()),
        Some(Report { name, .. }) => Err(failure.hint(format!(
            "review with `mcpctl diff {name}`, and accept with `mcpctl approve {name}`"
        ))),
        None => Err(failure),
    }
}

impl Report {
    fn of(context: &Context, name: &ServerName, offline: bool) -> Self {
        let mut report = Self {
            name: name.clone(),
            ok: false,
            signature: None,
            dependencies: Default::default(),
            summary: None,
            pins: 0,
            compared: String::new(),
            unpinned: false,
            changes: Changes::default(),
            error: None,
            output: String::new(),
        };
        match report.check(context, offline) {
            Ok(()) => report.ok = !report.changes.is_pending(),
            Err(failure) => (report.error, report.output) = (Some(failure.line()), failure.output),
        }
        report
    }

    fn check(&mut self, context: &Context, offline: bool) -> Outcome {
        let registration = context.folders.load(&self.name)?;
        let approved = &registration.lock.current;
        (self.pins, self.unpinned) = (approved.pins.approved.len(), approved.spec.unpinned);
        self.signature = Some(if approved.spec.remote.is_some() {
            "remote".into()
        } else {
            approved.launch.signer()
        });
        (self.dependencies, self.summary) =
            (packages::counts(&approved.launch), packages::summary(&approved.launch));
        self.changes = Changes::at_rest(context, &registration, Check::Whole)?;
        self.pins *= usize::from(!offline);
        let definitions = count(self.pins, "definition");
        self.compared = match (approved.spec.remote.is_some(), offline) {
            (true, true) => "nothing to check offline".into(),
            _ if self.unpinned && offline => "unpinned, so nothing is compared".into(),
            _ if self.unpinned => "it starts; unpinned, so nothing is compared".into(),
            (true, false) => format!("{definitions} as approved"),
            (false, true) if approved.launch.code.is_empty() => "no code is pinned".into(),
            (false, false) if approved.launch.code.is_empty() => {
                format!("{definitions} as approved; no code is pinned")
            }
            (false, true) => "code as approved".into(),
            (false, false) => format!("code and {definitions} as approved"),
        };
        if self.changes.code.is_empty() && !offline {
            self.changes.add_live(context, &registration, &approved.pins)?;
        }
        if let Edit::Broken(error) = registration.edit { Err(error.into()) } else { Ok(()) }
    }

    fn show(&self) {
        let (name, signature) =
            (&self.name, visible(self.signature.as_deref().unwrap_or_default()));
        match self.ok {
            true if signature.len() > SHORT_SIGNER => {
                say!("{} {name}: {}", style("ok").green().bold(), self.compared);
                packages::signer_lines(&signature).for_each(|line| say!("  {line}"));
            }
            true => say!("{} {name}: {}; {signature}", style("ok").green().bold(), self.compared),
            false => say!("{} {name}", style("FAILED").red().bold()),
        }
        self.summary.iter().for_each(|counts| say!("  dependencies: {counts}"));
        let Changes { settings, code, held, gone, .. } = &self.changes;
        let settings = settings
            .iter()
            .map(|change| format!("{} was edited, and waits for approval", change.field));
        let code =
            code.iter().map(|change| format!("code {}: {}", change.how, change.path.display()));
        let held = held.iter().map(|held| {
            format!("{} {}, and is held", held.key, if held.is_new { "is new" } else { "changed" })
        });
        let gone = gone.iter().map(|key| format!("{key} is no longer listed"));
        for lines in [
            Vec::from_iter(self.error.clone()),
            settings.collect(),
            code.collect(),
            held.collect(),
            gone.collect(),
        ] {
            lines.iter().take(MAX_NAMED).for_each(|line| say!("  {}", visible(line)));
            if lines.len() > MAX_NAMED {
                say!("  and {} more", lines.len() - MAX_NAMED);
            }
        }
        visible_lines(self.output.trim_end()).for_each(|line| say!("  | {line}"));
    }
}
