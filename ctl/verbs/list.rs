use std::collections::BTreeMap;

use console::style;
use mcpctl_gateway::control::{Request, Status};
use mcpctl_store::Registration;
use mcpctl_trust::ServerName;
use mcpctl_trust::signing::Level;
use serde::Serialize;

use crate::adding::trial;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, access, say, state, visible};

const REMOTE: &str = "none (remote)";

/// List the servers
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcpctl list\n  mcpctl list --json")]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row {
    name: ServerName,
    state: &'static str,
    tools: usize,
    held: usize,
    signed: bool,
    signature: Level,
    dependencies: BTreeMap<Level, usize>,
    staged: bool,
    sandbox: &'static str,
    source: String,
    notes: Vec<String>,
}

impl Row {
    fn of(
        context: &Context,
        registration: Registration,
        status: Option<&Status>,
        sandbox: &'static str,
    ) -> Self {
        let (name, approved) = (&registration.name, &registration.lock.current);
        let running = state::of_daemon(status, name);
        let staged = registration.lock.staged.as_ref();
        let update =
            staged.map(|_| format!("an update of `{name}` is staged; see `mcpctl diff {name}`"));
        let intrusion = state::intrusion(&context.folders, &registration);
        Self {
            name: name.clone(),
            state: if registration.spec.disabled { "disabled" } else { state::word(running) },
            tools: state::offered_tools(&registration),
            held: state::held(&registration),
            signed: approved.launch.level() != Level::Unsigned,
            signature: approved.launch.level(),
            dependencies: render::packages::counts(&approved.launch),
            staged: staged.is_some(),
            sandbox: if approved.spec.remote.is_some() { REMOTE } else { sandbox },
            source: access::source(&approved.launch),
            notes: state::notes(&registration, running)
                .into_iter()
                .chain(intrusion)
                .chain(update)
                .collect(),
        }
    }

    fn unloadable(name: ServerName, error: mcpctl_store::Error, sandbox: &'static str) -> Self {
        let is_unapproved = matches!(error, mcpctl_store::Error::Unapproved(_));
        Self {
            name,
            state: if is_unapproved { "unapproved" } else { "broken" },
            tools: 0,
            held: 0,
            signed: false,
            signature: Level::Unsigned,
            dependencies: BTreeMap::new(),
            staged: false,
            sandbox,
            source: String::new(),
            notes: vec![Failure::from(error).line()],
        }
    }

    fn cells(&self) -> Vec<String> {
        let Self { tools, held, .. } = self;
        vec![
            self.name.to_string(),
            self.state.into(),
            if *held > 0 { format!("{tools} ({held} held)") } else { tools.to_string() },
            if self.sandbox == REMOTE { "-".into() } else { self.signature.to_string() },
            dependencies(&self.dependencies),
            self.sandbox.into(),
            visible(&self.source),
        ]
    }
}

pub fn run(context: &Context, Args { format }: Args) -> Outcome {
    let (names, strays) = context.folders.names()?;
    let status = context.tell_daemon(&Request::Status)?;
    let confinement = context.confinement(status.as_ref()).map_err(trial::no_sandbox);
    let sandbox = confinement.as_ref().map_or("none", |found| found.name());
    let row = |name: ServerName| match context.folders.load(&name) {
        Ok(registration) => Row::of(context, registration, status.as_ref(), sandbox),
        Err(error) => Row::unloadable(name, error, sandbox),
    };
    let rows: Vec<Row> = names.into_iter().map(row).collect();
    if format.json {
        return render::json(&rows);
    }
    if rows.is_empty() {
        say!("No server is registered. Add one with `mcpctl add NAME -- COMMAND...`.");
    } else {
        render::table(
            &[render::heading(&["NAME", "STATE", "TOOLS", "CODE", "DEPS", "SANDBOX", "SOURCE"])]
                .into_iter()
                .chain(rows.iter().map(Row::cells))
                .collect::<Vec<_>>(),
        );
    }
    if rows.iter().any(|row| !row.dependencies.is_empty()) {
        say!(
            "{}",
            style("DEPS counts dependencies with provenance/registry-signed/unsigned.").dim()
        );
    }
    rows.iter().flat_map(|row| &row.notes).for_each(render::note);
    if rows.iter().any(|row| row.sandbox != REMOTE) {
        confinement.err().iter().for_each(|failure| render::note(failure.line()));
    }
    for path in strays {
        render::note(format_args!(
            "{} is ignored: a server's name has only a-z, 0-9 and '-'",
            path.display()
        ));
    }
    Ok(())
}

fn dependencies(counts: &BTreeMap<Level, usize>) -> String {
    let levels = [Level::Provenance, Level::RegistrySigned, Level::Unsigned];
    if counts.is_empty() {
        "-".into()
    } else {
        levels.map(|level| counts.get(&level).unwrap_or(&0).to_string()).join("/")
    }
}
