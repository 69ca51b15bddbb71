//! What npm installed, as its lock file has it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpctl_trust::signing::Proof;
use serde::Deserialize;

use crate::names::local_part;
use crate::{Error, Result};

#[derive(Deserialize)]
pub(super) struct Tree {
    /// By path. That of the install itself is empty.
    pub packages: BTreeMap<String, Installed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Installed {
    /// Only where it differs from its folder's.
    pub name: Option<String>,
    pub version: String,
    resolved: String,
    integrity: String,
    link: bool,
    in_bundle: bool,
    pub optional: bool,
    pub bin: BTreeMap<String, PathBuf>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    pub has_install_script: bool,
}

pub(super) fn name_at(path: &str) -> &str {
    // The name of a scope may end in the same letters.
    let nested = path.rsplit_once("/node_modules/").map(|(_, name)| name);
    nested.or(path.strip_prefix("node_modules/")).unwrap_or(path)
}

impl Tree {
    /// Refuses a tree into which a package has pulled other files of the user's than `named`.
    pub fn read(folder: &Path, named: &[String]) -> Result<Self> {
        let mut tree: Self =
            serde_json::from_slice(&fs_err::read(folder.join("package-lock.json"))?)
                .map_err(std::io::Error::from)?;
        // The lock also lists what other platforms need.
        tree.packages.retain(|path, _| folder.join(path).exists());
        for (path, package) in &tree.packages {
            let local = package
                .resolved
                .strip_prefix("file:")
                .or(package.link.then_some(&package.resolved));
            let is_named = |real: &PathBuf| {
                named.iter().any(|spec| {
                    Path::new(local_part(spec)).canonicalize().ok().as_ref() == Some(real)
                })
            };
            if local.is_some_and(|local| {
                !folder
                    .join(local)
                    .canonicalize()
                    .is_ok_and(|real| real.starts_with(folder) || is_named(&real))
            }) {
                return Err(Error::usage(format!(
                    "the dependency {} is a file or folder of this machine",
                    name_at(path)
                )));
            }
        }
        Ok(tree)
    }

    pub fn first_asked_for(&self) -> Option<&str> {
        let root = self.packages.get("")?;
        // The user's settings may have `save-dev`, and npm refuses an option against that.
        root.dependencies.keys().chain(root.dev_dependencies.keys()).next().map(String::as_str)
    }

    /// Each with its path. A bundled package is a part of the archive that holds it.
    pub fn archives(&self) -> impl Iterator<Item = (&String, &Installed)> {
        self.packages.iter().filter(|(path, package)| {
            path.contains("node_modules/") && !package.link && !package.in_bundle
        })
    }

    /// Each archive once, with where it came from. That at `first` comes first.
    pub fn unsigned_proofs(&self, first: &str) -> Vec<(Proof, &str)> {
        let mut archives = Vec::from_iter(self.archives());
        archives.sort_by_key(|(path, _)| *path != first);
        let mut seen = std::collections::BTreeSet::new();
        let mut proofs = Vec::new();
        for (path, package) in archives {
            let name = package.name.as_deref().unwrap_or(name_at(path));
            if seen.insert((name, &package.version, &package.integrity)) {
                let (version, digest) = (package.version.clone(), package.integrity.clone());
                let proof = Proof {
                    name: name.into(),
                    version,
                    digest,
                    builds: package.has_install_script,
                    ..Proof::default()
                };
                proofs.push((proof, package.resolved.as_str()));
            }
        }
        proofs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_keeps_its_scope() {
        assert_eq!(name_at("node_modules/@node_modules/a"), "@node_modules/a");
        assert_eq!(name_at("node_modules/a/node_modules/@my_node_modules/b"), "@my_node_modules/b");
    }
}
