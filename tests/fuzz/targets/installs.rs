//! What is read on the way to a launch: scripts' first lines, netrc, git's settings, npm's lock,
//! uv's messages, and the names of wheels and repositories. The first byte says which.
#![no_main]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path};

use mcpctl_fuzz::fields;
use serde_json::{Value, json};

#[allow(dead_code)]
#[path = "../../../daemon/packages/src/error.rs"]
mod error;
#[path = "../../../daemon/store/src/git_config.rs"]
mod git_config;
#[allow(dead_code, unused_imports)]
#[path = "../../../daemon/packages/src/line/mod.rs"]
mod line;
#[path = "../../../daemon/packages/src/pypi/messages.rs"]
mod messages;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/names.rs"]
mod names;
#[path = "../../../daemon/packages/src/pypi/netrc.rs"]
mod netrc;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/recipe.rs"]
mod recipe;
#[path = "../../../daemon/packages/src/repository.rs"]
mod repository;
#[path = "../../../daemon/packages/src/startup.rs"]
mod startup;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/npm/tree.rs"]
mod tree;
use error::{Error, Result};
use line::{Line, Source};
use repository::Repository;
use tree::Tree;

/// `names` takes it from its crate, for `with_version`, which the target `commands` runs.
mod arguments {
    pub fn value_offset(_: &str) -> usize {
        unreachable!()
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.split_at_checked(1) {
        Some(("S", text)) => shebang(text),
        Some(("V", text)) => venv(text),
        Some(("N", text)) => logins(text),
        Some(("G", text)) => git_settings(text),
        Some(("L", text)) => npm_lock(text),
        Some(("P", text)) => npm_path(text),
        Some(("U", text)) => uv_message(text),
        Some(("W", text)) => wheel(text),
        Some(("R", text)) => repositories(text),
        _ => {}
    }
});

/// Not empty, and of letters, digits and `others`.
fn is_word(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
}

/// The interpreter is the one that the kernel would start, or that `env` would.
fn shebang(head: &str) {
    let Some(words) = startup::shebang(head) else { return assert!(!head.starts_with("#!")) };
    assert!(Line::parse(&words).is_err() || !words.is_empty());
    let line = head.split_once("#!").unwrap().1.split('\n').next().unwrap();
    // The kernel would keep a carriage return, and find no such program.
    let mut all = line.split([' ', '\t', '\r']).filter(|word| !word.is_empty());
    match all.next() {
        Some(env) if env.ends_with("/env") => {
            let rest = Vec::from_iter(all);
            assert_eq!(words, rest.strip_prefix(&["-S"]).unwrap_or(&rest));
        }
        first => assert_eq!(words, Vec::from_iter(first.into_iter().chain(all))),
    }
}

fn venv(text: &str) {
    let [before, home] = fields(text);
    if !home.contains('\n') {
        let settings = format!("{before}\nhome = {home}\nhomely = no\n");
        assert_eq!(startup::values(&settings, "home").last(), Some(home.trim()));
    }
}

/// A login comes back as it was written, and only for its own host.
fn logins(text: &str) {
    let [host, user, password, comment] = fields(text);
    netrc::in_netrc(text, host);
    if host == "other" || comment.contains('\n') {
        return;
    }
    let written = |word: &str| match is_word(word, ".-_@:/+=!$%") {
        true => word.to_owned(),
        false => format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"")),
    };
    let [machine, login, secret] = [host, user, password].map(written);
    let file = format!("#{comment}\nmachine {machine}\n\tlogin {login} password {secret}\n");
    assert_eq!(netrc::in_netrc(&file, host), Some((user.into(), password.into())));
    assert_eq!(netrc::in_netrc(&file, "other"), None);
}

/// A folder is found however git lets it be written.
fn git_settings(text: &str) {
    git_config::values_of("hooksPath", text);
    let [folder, comment] = fields(text);
    if folder.is_empty() || folder.contains('\r') || comment.contains('\n') {
        return;
    }
    let escapes = [("\\", r"\\"), ("\"", "\\\""), ("\n", r"\n"), ("\t", r"\t")];
    let escaped = escapes.iter().fold(folder.to_owned(), |text, (from, to)| text.replace(from, to));
    let needs_quotes = folder.contains(['#', ';']) || folder.trim_matches(' ') != folder;
    let value = if needs_quotes { format!("\"{escaped}\"") } else { escaped.clone() };
    for settings in [
        format!("[core]\n\thooksPath = {value}\n"),
        format!("[core]\r\nhookspath={value} ;{comment}\r\n"),
        format!("#{comment}\n[core] HooksPath = \\\n\"{escaped}\""),
    ] {
        assert!(git_config::values_of("hooksPath", &settings) == [folder], "{settings}");
    }
}

/// Nothing comes from outside the install, each archive has one proof, and a recipe names no place.
fn npm_lock(text: &str) {
    let Ok(lock) = serde_json::from_str::<Value>(text) else { return };
    let is_recipe = recipe::Recipe::Npm(lock.clone()).names_only_versions();
    let all = lock["packages"].as_object().into_iter().flatten();
    for (path, package) in all.clone().filter(|_| is_recipe) {
        assert!(Path::new(path).components().all(|part| matches!(part, Component::Normal(_))));
        let ranges = package["dependencies"].as_object().into_iter().flatten();
        for range in ranges.map(|(_, range)| range.as_str().unwrap()) {
            let is_place = range.contains(['/', ':']) || range.starts_with('.');
            assert!(!is_place || range.starts_with("npm:"), "{range}");
        }
    }

    // No path is to lead out of the scratch folder, even to be refused.
    let plain = lock.to_string();
    if plain.matches("..").count() > 4 || plain.contains("\"/") || plain.contains("file:/") {
        return;
    }
    let folder = mcpctl_fuzz::scratch_folder().join("1/2/3/4/install");
    fs::create_dir_all(folder.join("node_modules/a/node_modules/@b/c")).unwrap();
    fs::write(folder.join("package-lock.json"), &plain).unwrap();
    let Ok(tree) = Tree::read(&folder, &[]) else { return };
    tree.first_asked_for();
    for (path, package) in all.filter(|(path, _)| tree.packages.contains_key(*path)) {
        let from = package["resolved"].as_str().unwrap_or_default();
        if let Some(local) =
            from.strip_prefix("file:").or((package["link"] == true).then_some(from))
        {
            assert!(folder.join(local).canonicalize().unwrap().starts_with(&folder), "{path}");
        }
    }
    let proofs = tree.unsigned_proofs("node_modules/a");
    let proven = BTreeSet::from_iter(proofs.iter().map(|(it, _)| (&it.version, &it.name)));
    for (path, package) in tree.archives() {
        let name = package.name.clone().unwrap_or(tree::name_at(path).into());
        assert!(proven.contains(&(&package.version, &name)));
        assert!(path != "node_modules/a" || proofs[0].0.name == name);
    }
}

/// A package is known by its own name, wherever it lies.
fn npm_path(text: &str) {
    let [outer, scope, name] = fields(text);
    // npm refuses a package, though not a scope, of this name.
    if ![outer, scope, name].iter().all(|part| is_word(part, "._-") && *part != "node_modules") {
        return;
    }
    for name in [name.to_owned(), format!("@{scope}/{name}")] {
        for path in
            [format!("node_modules/{name}"), format!("node_modules/{outer}/node_modules/{name}")]
        {
            let tree: Tree = serde_json::from_value(json!({"packages": {path: {}}})).unwrap();
            assert_eq!(tree.unsigned_proofs("")[0].0.name, name);
        }
    }
}

/// What is read is about the package that uv names, and a Python is a range and never a program.
fn uv_message(text: &str) {
    let failure = |output: &str| Error::Tool { tool: "uv".into(), output: output.into() };
    messages::lacking_wheel(&failure(text));
    if let Some(range) = messages::lacking_python(&failure(text)) {
        assert!(range.chars().all(|it| it.is_ascii_digit() || "<>=.,".contains(it)), "{range}");
    }

    let [name, version, other] = fields(text);
    let is_name = |name: &str| is_word(name, "-") && names::normalized(name) == name;
    if is_name(name) && is_name(other) && name != other && is_word(version, ".+!") {
        let message = format!(
            "Because {other}==0 has no usable wheels and {name}>=0,<={version} has no usable wheels\n\
             hint: Wheels are required for `{name}` because"
        );
        let read = messages::lacking_wheel(&failure(&message));
        assert!(name.len() > 200 || read == Some((name.into(), Some(version.into()))), "{read:?}");
    }
    if let [Ok(one), Ok(two)] = [name, version].map(str::parse::<u8>) {
        let wish = |patch| format!("does not satisfy Python>=3.9.{patch} ");
        let read = messages::lacking_python(&failure(&(wish(one) + &wish(two))));
        assert_eq!(read.unwrap(), format!(">=3.9.{},<3.10", one.max(two)));
    }
}

/// A wheel's file and a requirement give the same package.
fn wheel(text: &str) {
    names::wheel_name(Path::new(text));
    let [name, extras, place] = fields(text);
    let is_name = is_word(name, "._-") && name.starts_with(char::is_alphanumeric);
    if !is_name || names::is_tarball(name) || !is_word(extras, ",") {
        return;
    }
    let file = format!("/a-b/{}-1.0-py3-none-any.whl", name.replace('-', "_"));
    assert_eq!(names::wheel_name(Path::new(&file)), names::normalized(name));
    let (named, place) = (format!("{name}[{extras}]"), format!("file:///{place}"));
    assert_eq!(names::name_and_place(&format!("{named} @ {place}")), (Some(&*named), &*place));
    assert_eq!(names::split_extras(&named).0, name);
}

/// Nothing is both a registry's package and a repository, and each part comes back as written.
fn repositories(text: &str) {
    names::local_part(text);
    names::requirement(text);
    let (of_npm, of_python) = (Repository::of_npm(text), Repository::of_python(text));
    assert!(of_npm.is_none() || names::npm_name(text).is_none(), "{of_npm:?}");
    assert!(of_python.is_none() || names::pypi_name(text).is_none(), "{of_python:?}");

    let [path, reference, folder] = fields(text);
    if [path, reference, folder].iter().all(|it| is_word(it, "/_-")) && !folder.starts_with('/') {
        let url = format!("ssh://git@example.com/{path}");
        let read = [
            Repository::of_npm(&format!("git+{url}#{reference}::path:{folder}")),
            Repository::of_python(&format!("git+{url}@{reference}#subdirectory={folder}")),
        ];
        let (reference, subfolder) = (Some(reference.into()), Some(folder.into()));
        let written = Some(Repository { url, reference, subfolder });
        assert!(read.iter().all(|read| *read == written), "{read:?}");
    }
}
