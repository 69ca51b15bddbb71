mod build;
mod client;
mod proofs;
mod tree;

use std::collections::BTreeSet;
use std::path::Path;

use mcpctl_trust::{Ecosystem, Package};

use crate::job::{Job, Versions};
use crate::line::Request;
use crate::names::{name_and_place, npm_name};
use crate::program::Finder;
use crate::{Error, Found, Recipe, Result};
use client::Npm;
use tree::{Installed, Tree};

pub(crate) fn install(job: &Job, request: &Request, folder: &Path) -> Result<Found> {
    let (npm, spec) = (Npm::new(job, request)?, &request.packages[0]);
    let (mut packages, mut commit) = (request.packages.clone(), None);
    for (index, package) in packages.iter_mut().enumerate() {
        if let Some((archive, from)) = build::pack(&npm, package)? {
            *package = archive;
            commit = if index == 0 { from } else { commit };
        }
    }

    job.caller.progress(&format!("Installing {spec}"));
    let mut manifest = serde_json::json!({"private": true});
    if let Versions::Of(Recipe::Npm(lock)) = job.versions {
        manifest["dependencies"] = lock["packages"][""]["dependencies"].clone();
        fs_err::write(folder.join("package-lock.json"), lock.to_string())?;
        packages.clear();
    }
    fs_err::write(folder.join("package.json"), manifest.to_string())?;
    let name = install_all(&npm, folder, spec, &packages)?;
    let (name, tree) = (name.as_str(), Tree::read(folder, &packages)?);
    let path = format!("node_modules/{name}");
    let main = tree
        .packages
        .get(&path)
        .ok_or_else(|| Error::usage(format!("npm did not install {spec}")))?;

    job.caller.progress("Checking signatures");
    let mut proofs = tree.proofs(&npm, folder, &path)?;
    let own = proofs.first_mut().filter(|own| npm_name(spec).is_none_or(|name| name == own.name));
    let own =
        own.ok_or_else(|| Error::usage(format!("npm installed another package as {spec}")))?;
    own.digest = commit.unwrap_or(own.digest.clone());
    let signed = job.judge(proofs)?;
    job.watch_signers(&signed.1);
    build::run_scripts(&npm, folder, &tree)?;

    let programs = folder.join("node_modules/.bin");
    let program = request.program.as_deref().map_or_else(|| default_program(name, main), Ok)?;
    let entry =
        programs.join(program).canonicalize().ok().filter(|entry| entry.starts_with(folder));
    let entry =
        entry.ok_or_else(|| Error::usage(format!("{spec} has no program named `{program}`")))?;
    let mut found = Finder::new(job.folders).preferring(npm.node).start(&entry)?;
    found.path.insert(0, programs);
    found.identity = format!("npm:{}", npm_name(spec).or(spec.split('#').next()).unwrap_or(spec));
    found.package = Some(Package {
        ecosystem: Ecosystem::Npm,
        name: name.into(),
        version: main.version.clone(),
    });
    Ok(Found { signed: Some(signed), ..found })
}

/// Returns the name that `spec`, the first of `packages`, is installed under.
fn install_all(npm: &Npm, folder: &Path, spec: &str, packages: &[String]) -> Result<String> {
    if let Some(name) = npm_name(spec).or(name_and_place(spec).0) {
        return npm.install(folder, &[], packages).map(|()| name.into());
    }
    // Only npm can tell an archive's name, so it goes in alone.
    let (first, others) = packages.split_at(packages.len().min(1));
    npm.install(folder, &[], first)?;
    let name = Tree::read(folder, first)?.first_asked_for().unwrap_or_default().to_owned();
    if !others.is_empty() {
        npm.install(folder, &[], others)?;
    }
    Ok(name)
}

/// As npx chooses: the only program, or the one named like the package.
fn default_program<'a>(name: &str, package: &'a Installed) -> Result<&'a str> {
    let only = package.bin.values().collect::<BTreeSet<_>>().len() == 1;
    let mut names = package.bin.keys().map(String::as_str);
    let unscoped = package.name.as_deref().unwrap_or(name).rsplit('/').next();
    names.find(|program| only || unscoped == Some(program)).ok_or_else(|| {
        Error::usage(match Vec::from_iter(package.bin.keys().map(String::as_str)).join(", ") {
            programs if programs.is_empty() => format!("{name} has no program to run"),
            programs => format!(
                "{name} has several programs ({programs}); choose one with `npx -p {name} PROGRAM`"
            ),
        })
    })
}
