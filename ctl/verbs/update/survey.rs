//! Which servers have an update. No package's code runs for this.

use mcpctl_store::Registration;
use mcpctl_trust::{ServerName, Upgrade};
use serde::Serialize;

use crate::context::{Context, with_progress};
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, access, count, say, visible};
use crate::review::approval;

/// Each mostly waits for a registry.
const AT_ONCE: usize = 4;

#[derive(Serialize)]
struct Report {
    name: ServerName,
    source: String,
    update: Option<Upgrade>,
    is_package: bool,
    /// Only a build would tell its versions.
    needs_build: bool,
    error: Option<String>,
}

pub fn report_all(context: &Context, format: &Format) -> Outcome {
    let names = context.folders.names()?.0;
    let reports = with_progress(|progress| {
        progress(&format!("Checking {}", count(names.len(), "server")));
        crate::context::in_parallel(&names, AT_ONCE, |name| Report::of(context, name))
    });
    if format.json {
        render::json(&reports)?;
    } else if reports.is_empty() {
        say!("No server is registered.");
    } else {
        let rows = reports.iter().map(|report| {
            vec![report.name.to_string(), visible(&report.source), visible(report.verdict())]
        });
        render::table(&Vec::from_iter(
            [render::heading(&["NAME", "APPROVED", "UPDATE"])].into_iter().chain(rows),
        ));
        if reports.iter().any(|report| report.update.is_some() || report.needs_build) {
            say!("\nStage one for review with `mcpctl update NAME`.");
        }
    }
    let failures = Vec::from_iter(
        reports
            .iter()
            .filter_map(|report| Some(format!("{}: {}", report.name, report.error.as_ref()?))),
    );
    match failures.len() {
        0 => Ok(()),
        failed => Err(Failure::new(format!("{} could not be checked", count(failed, "server")))
            .output(failures.join("\n"))),
    }
}

impl Report {
    fn of(context: &Context, name: &ServerName) -> Self {
        let mut report = Self {
            name: name.clone(),
            source: String::new(),
            update: None,
            is_package: false,
            needs_build: false,
            error: None,
        };
        let mut check = |registration: Registration| {
            let current = &registration.lock.current.launch;
            (report.source, report.is_package) =
                (access::source(current), context.folders.install_of(current).is_some());
            if report.is_package {
                let newest = approval::look_ahead(context, &registration)?;
                report.needs_build = newest.is_none();
                report.update = newest.and_then(|newest| Upgrade::between(current, &newest));
            }
            Outcome::Ok(())
        };
        report.error = context
            .folders
            .load(name)
            .map_err(Failure::from)
            .and_then(&mut check)
            .err()
            .map(|failure| failure.what);
        report
    }

    fn verdict(&self) -> String {
        let Some(Upgrade { signers, steps }) = &self.update else {
            return if self.error.is_some() {
                "unknown"
            } else if self.needs_build {
                "unknown until built"
            } else if self.is_package {
                "none"
            } else {
                "not a package"
            }
            .into();
        };
        let own = steps
            .iter()
            .filter(|step| !step.is_dependency)
            .filter_map(|step| Some(step.new.as_ref()?.version.clone()));
        let dependencies = Some(steps.iter().filter(|step| step.is_dependency).count())
            .filter(|changed| *changed > 0);
        let signer = (!signers.is_empty()).then(|| "SIGNER CHANGED".to_owned());
        Vec::from_iter(
            signer
                .into_iter()
                .chain(own)
                .chain(dependencies.map(|changed| format!("{changed} of its dependencies"))),
        )
        .join(", ")
    }
}
