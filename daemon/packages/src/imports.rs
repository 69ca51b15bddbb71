//! The places beyond a local script's package from which its interpreter loads code.

use std::path::{Path, PathBuf};

use mcpctl_store::Folders;
use mcpctl_trust::{Access, Spec};

use crate::Found;
use crate::arguments::has_code_ending;
use crate::interpreter::search_paths;
use crate::local::upwards;

const SEARCH_PATHS: [&str; 5] = ["PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB"];

/// Pinned code can be read, and what a package, a link or a variable says must open nothing. So those
/// places count only inside a read grant. In a write grant they are what the server works on.
pub(crate) fn places(
    folders: &Folders,
    spec: &Spec,
    found: &Found,
    scripts: &[PathBuf],
) -> Vec<PathBuf> {
    let sites = [site_packages(&found.venvs), site_packages(&found.runtimes)].concat();
    let variables = SEARCH_PATHS.iter().filter_map(|name| spec.policy.env.get(*name));
    let named = variables.flat_map(|list| parts(list)).chain(class_path(spec));
    let implied = sites.iter().flat_map(|site| editable(site));
    let near = scripts.iter().flat_map(|script| around(folders, script));
    let real = named.chain(implied).chain(near).flat_map(|path| path.canonicalize());
    let is_granted = |path: &PathBuf| {
        spec.policy.access(path) == Some(Access::Read) && !folders.holds_hidden(path)
    };
    let archives = class_path(spec).flat_map(|path| path.canonicalize());
    real.filter(is_granted)
        .chain(archives.filter(|path| path.is_file() && has_code_ending(path)))
        .collect()
}

/// For a line whose server is itself installed among them.
pub(crate) fn interpreters_packages(found: &Found) -> Vec<PathBuf> {
    let sees_base = found.venvs.iter().all(|venv| sees_its_base(venv));
    if sees_base { site_packages(&found.runtimes) } else { Vec::new() }
}

fn class_path(spec: &Spec) -> impl Iterator<Item = PathBuf> {
    search_paths(&spec.command).flat_map(parts)
}

/// To Java, `folder/*` is each archive in it.
fn parts(search_path: &str) -> impl Iterator<Item = PathBuf> {
    let absolute = search_path.split(':').filter(|part| part.starts_with('/'));
    absolute.flat_map(|part| match part.strip_suffix('*') {
        Some(folder) => children(folder.as_ref()).filter(|file| has_code_ending(file)).collect(),
        None => vec![part.into()],
    })
}

/// What cannot be listed cannot be loaded either.
fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    mcpctl_store::children(folder).into_iter().flatten()
}

/// A link may lead from one of a prefix's folders to another, but not out of it.
fn site_packages(prefixes: &[PathBuf]) -> Vec<PathBuf> {
    let inside = |prefix: &PathBuf| {
        let sites =
            children(&prefix.join("lib")).flat_map(|it| it.join("site-packages").canonicalize());
        Vec::from_iter(sites.filter(|site| site.starts_with(prefix)))
    };
    prefixes.iter().flat_map(inside).collect()
}

fn sees_its_base(venv: &Path) -> bool {
    let settings = fs_err::read_to_string(venv.join("pyvenv.cfg")).unwrap_or_default();
    crate::startup::values(&settings, "include-system-site-packages")
        .any(|value| value.eq_ignore_ascii_case("true"))
}

/// An editable install is a folder's name in a `.pth` file, or in quotes in setuptools' finder.
fn editable(site: &Path) -> Vec<PathBuf> {
    let is_pointer = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".pth") || name.starts_with("__editable__")
    };
    let texts = Vec::from_iter(children(site).filter(is_pointer).flat_map(fs_err::read_to_string));
    let names = texts.iter().flat_map(|text| text.split(['\n', '\'']));
    let paths = names.map(|name| Path::new(name.trim_end())).filter(|path| path.is_absolute());
    paths.flat_map(|path| [path.into(), path.with_added_extension("py")]).collect()
}

/// For Python, the modules beside a script. For others, each `node_modules` above it, with the
/// packages that a workspace links there.
fn around(folders: &Folders, script: &Path) -> Vec<PathBuf> {
    let is_python = |file: &Path| file.extension().is_some_and(|ending| ending == "py");
    if is_python(script) {
        let beside = children(script.parent().unwrap_or(script));
        return beside
            .filter(|path| is_python(path) || path.join("__init__.py").exists())
            .collect();
    }
    let stores = upwards(folders, script).into_iter().map(|folder| folder.join("node_modules"));
    let entries = stores.flat_map(|store| walkdir::WalkDir::new(store).max_depth(2)).flatten();
    entries
        .filter(|entry| entry.depth() == 0 || entry.path_is_symlink())
        .map(|entry| entry.into_path())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_path_is_read_in_each_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let [archive, _] = ["a.jar", "notes"].map(|name| {
            fs_err::write(folder.path().join(name), "").unwrap();
            folder.path().join(name)
        });
        for option in ["-cp ", "--class-path=", "-p "] {
            let line = format!("java {option}/b.jar:{}/* a.Main", folder.path().display());
            let spec =
                Spec { command: line.split(' ').map(String::from).collect(), ..Spec::default() };
            assert_eq!(Vec::from_iter(class_path(&spec)), [Path::new("/b.jar"), &archive]);
        }
    }
}
