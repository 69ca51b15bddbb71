//! The places beyond a local script's package from which its interpreter loads code.

use std::path::{Path, PathBuf};

use mcpctl_store::Folders;
use mcpctl_trust::Spec;

use crate::Found;
use crate::arguments::has_code_ending;
use crate::interpreter::CLASS_PATH;
use crate::local::upwards;

const SEARCH_PATHS: [&str; 5] = ["PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB"];

/// Pinned code can be read, and what a package, a link or a variable says must open nothing. So those
/// places count only where a grant lets the server reach them.
pub(crate) fn places(
    folders: &Folders,
    spec: &Spec,
    found: &Found,
    scripts: &[PathBuf],
) -> Vec<PathBuf> {
    let sees_base = found.venvs.iter().all(|venv| sees_its_base(venv));
    let of_base = if sees_base { site_packages(&found.runtimes) } else { Vec::new() };
    let sites = [site_packages(&found.venvs), of_base.clone()].concat();
    let options =
        spec.command.windows(2).filter(|pair| CLASS_PATH.split(' ').any(|it| it == pair[0]));
    let class_path = Vec::from_iter(options.flat_map(|pair| parts(&pair[1])));

    let variables = SEARCH_PATHS.iter().filter_map(|name| spec.policy.env.get(*name));
    let named = variables.flat_map(|list| parts(list)).chain(class_path.clone());
    let implied = sites.iter().flat_map(|site| editable(site));
    let near = scripts.iter().flat_map(|script| around(folders, script));
    let real = named.chain(implied).chain(near).flat_map(|path| path.canonicalize());
    let granted =
        real.filter(|path| spec.policy.access(path).is_some() && !folders.holds_hidden(path));
    let archives = class_path.iter().flat_map(|path| path.canonicalize());
    granted
        .chain(of_base)
        .chain(archives.filter(|path| path.is_file() && has_code_ending(path)))
        .collect()
}

fn parts(search_path: &str) -> impl Iterator<Item = PathBuf> {
    let paths = search_path.split(':').map(|part| PathBuf::from(part.trim_end_matches('*')));
    paths.filter(|path| path.is_absolute())
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn site_packages(prefixes: &[PathBuf]) -> Vec<PathBuf> {
    let libraries = prefixes.iter().flat_map(|prefix| children(&prefix.join("lib")));
    let sites = libraries.flat_map(|library| library.join("site-packages").canonicalize());
    sites.collect()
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
