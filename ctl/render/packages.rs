//! The packages of an install, and how they change.

use console::style;
use mcpctl_trust::signing::{Level, Member, SignerChange};
use mcpctl_trust::{Launch, Step, Upgrade};

use super::{say, visible};

const MAX_STEPS: usize = 60;

/// How many dependencies there are of each level.
pub fn counts(launch: &Launch) -> std::collections::BTreeMap<Level, usize> {
    let mut counts = std::collections::BTreeMap::new();
    launch.dependencies().iter().for_each(|member| *counts.entry(member.level()).or_default() += 1);
    counts
}

/// Such as "3 provenance, 80 registry-signed". None without dependencies.
pub fn summary(launch: &Launch) -> Option<String> {
    let parts =
        Vec::from_iter(counts(launch).iter().map(|(level, count)| format!("{count} {level}")));
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Provenance and a registry's signature, each on a line of its own.
pub fn signer_lines(signer: &str) -> impl Iterator<Item = String> {
    signer.split(", ").map(visible)
}

pub fn signers(upgrade: &Upgrade) {
    for SignerChange { dependency, old, new } in &upgrade.signers {
        let of = dependency.as_ref().map(|name| format!(" of the dependency {}", visible(name)));
        say!("{}", style(format!("signer{} changed", of.unwrap_or_default())).red().bold());
        say!("  was {}\n  now {}", visible(old), visible(new));
    }
}

/// `rest` follows the number of those that are left out.
pub fn steps(upgrade: &Upgrade, rest: &str) {
    let (dependencies, own): (Vec<_>, Vec<_>) =
        upgrade.steps.iter().partition(|step| step.is_dependency);
    for step in own {
        say!("{} {}", style("package changed").yellow().bold(), describe(step));
        let signer = step.new.as_ref().map_or("gone".into(), Member::signer);
        signer_lines(&signer).for_each(|line| say!("  {line}"));
    }
    if !dependencies.is_empty() {
        say!("{} ({})", style("dependencies changed").yellow().bold(), dependencies.len());
    }
    for step in dependencies.iter().take(MAX_STEPS) {
        let how = match (&step.old, &step.new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let level = step.new.as_ref().map(|new| format!(" ({})", new.level()));
        say!("  {how:<8} {}{}", describe(step), level.unwrap_or_default());
    }
    if dependencies.len() > MAX_STEPS {
        say!("  and {} more{rest}", dependencies.len() - MAX_STEPS);
    }
}

fn describe(step: &Step) -> String {
    let version = |member: &Member| match member.digest.split_once(':') {
        Some((kind, digest)) => {
            format!("{} ({kind} {})", member.version, String::from_iter(digest.chars().take(12)))
        }
        None => member.version.clone(),
    };
    let sides = Vec::from_iter(step.old.iter().chain(&step.new));
    let name = sides.last().map_or("", |member| &member.name);
    let marks = [
        (step.is_republished(), ", OTHER BYTES UNDER THE SAME VERSION"),
        (step.gains_scripts(), ", NOW WITH INSTALL SCRIPTS"),
    ];
    let marks =
        String::from_iter(marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark));
    format!(
        "{}{}",
        visible(format!("{name} {}", Vec::from_iter(sides.into_iter().map(version)).join(" -> "))),
        style(marks).red().bold()
    )
}
