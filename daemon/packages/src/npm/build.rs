//! What of an npm package has to run before it can be used.

use std::path::Path;

use walkdir::WalkDir;

use super::client::Npm;
use super::tree::{Tree, name_at};
use crate::job::{only_child, read_plain};
use crate::names::{local_part, name_and_place};
use crate::repository::Repository;
use crate::{Error, Result, source, text};

/// Scripts that call one of these make a native module.
const NATIVE_TOOLS: &[&str] = &["node-gyp", "node-pre-gyp", "prebuild-install", "cmake-js"];

/// Turns a repository or folder into an archive. Returns it, and the commit.
pub(super) fn pack(npm: &Npm, spec: &str) -> Result<Option<(String, Option<String>)>> {
    let (job, (name, place)) = (npm.job, name_and_place(spec));
    let local = Path::new(local_part(spec));
    let (top, folder, commit) = match Repository::of_npm(place) {
        Some(repository) => {
            repository.check_out(job).map(|(top, folder, commit)| (top, folder, Some(commit)))?
        }
        None if local.is_absolute() && local.is_dir() => {
            source::copy(job, local).map(|copy| (copy.clone(), copy, None))?
        }
        None => return Ok(None),
    };
    if read_plain(&folder.join("package.json"))?.is_none() {
        return Err(Error::usage(format!("{spec} has no package.json")));
    }
    job.require_build(spec)?;
    // Its settings could send the user's variables to a registry of its own, and npm would write through a link.
    for name in [".npmrc", "npm-shrinkwrap.json", "package-lock.json", "node_modules"] {
        if name == ".npmrc" || folder.join(name).is_symlink() {
            let _ = fs_err::remove_file(folder.join(name));
        }
    }
    let _ = fs_err::rename(folder.join("npm-shrinkwrap.json"), folder.join("package-lock.json"));
    job.caller.progress(&format!("Installing what builds {spec}"));
    npm.install(&folder, &["--include=dev"], &[])?;
    job.judge(Tree::read(&folder, &[])?.proofs(npm, &folder, "")?)?;

    job.caller.progress(&format!("Building {spec} in the sandbox"));
    let output = job.new_folder()?;
    let arguments = ["pack", "--pack-destination", &text(&output)?];
    npm.confined(spec, &folder, &arguments, vec![top, output.clone()])?;
    job.note(format!("{spec} was built in the sandbox."));
    let archive = text(&only_child(&output)?)?;
    Ok(Some((name.map_or(archive.clone(), |name| format!("{name}@file:{archive}")), commit)))
}

/// Runs all of them if the user asked for that, and otherwise offers those that make a missing native module.
pub(super) fn run_scripts(npm: &Npm, folder: &Path, tree: &Tree) -> Result<()> {
    let (job, is_wanted) = (npm.job, npm.job.spec.build.is_some());
    let scripted = tree.archives().filter(|(_, package)| package.has_install_script);
    let (mut run, mut left): (Vec<_>, Vec<_>) = scripted.partition(|(path, package)| {
        is_wanted || (!package.optional && lacks_native_module(&folder.join(path)))
    });
    let names = |packages: &[(&String, _)]| {
        Vec::from_iter(packages.iter().map(|(path, _)| name_at(path).to_owned()))
    };
    let (names_run, listed) = (names(&run), names(&run).join(", "));
    if !run.is_empty() && job.may_build(&format!("{listed} has a native module"))? {
        job.caller.progress(&format!("Running the install scripts of {listed} in the sandbox"));
        let arguments = Vec::from_iter(
            ["rebuild", "--no-bin-links", "--"]
                .into_iter()
                .chain(names_run.iter().map(String::as_str)),
        );
        // The other packages stay as they were signed.
        let write = run.iter().map(|(path, _)| folder.join(path)).collect();
        match npm.confined(&listed, folder, &arguments, write) {
            Ok(()) => job.note(format!("The install scripts of {listed} ran in the sandbox.")),
            // Many servers load such a module only for one of their tools.
            Err(error @ Error::Build { .. }) if !is_wanted => {
                job.note(format!("{error}, so it may not work; `--build` shows why."))
            }
            Err(error) => return Err(error),
        }
    } else {
        left.append(&mut run);
    }
    if !left.is_empty() {
        job.note(format!(
            "The install scripts of {} were not run; `--build` runs them in the sandbox.",
            names(&left).join(", ")
        ));
    }
    Ok(())
}

fn lacks_native_module(package: &Path) -> bool {
    let manifest = fs_err::read(package.join("package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let scripts = ["preinstall", "install", "postinstall"]
        .map(|name| manifest["scripts"][name].to_string())
        .concat();
    let is_native = package.join("binding.gyp").exists()
        || NATIVE_TOOLS.iter().any(|tool| scripts.contains(tool));
    let mut files = WalkDir::new(package).into_iter().flatten();
    is_native && !files.any(|file| file.path().extension().is_some_and(|end| end == "node"))
}
