//! What Python projects, scripts and package indexes declare. The first byte says which.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::json;

#[allow(dead_code)]
#[path = "../../../daemon/packages/src/error.rs"]
mod error;
#[allow(dead_code, unused_imports)]
#[path = "../../../daemon/packages/src/line/mod.rs"]
mod line;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/pypi/manifest.rs"]
mod manifest;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/names.rs"]
mod names;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/pypi/page.rs"]
mod page;
use error::{Error, Result};
use line::{Line, Parts, Source};
use manifest::{Lockfile, Manifest};

/// `names` takes it from its crate, for `with_version`, which the target `commands` runs.
mod arguments {
    pub fn value_offset(_: &str) -> usize {
        unreachable!()
    }
}

/// `manifest` takes it from its parent.
fn parse_toml<T: serde::de::DeserializeOwned>(_: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| Error::usage(error.message()))
}

/// The plainer requirements of PEP 508.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*";
    Regex::new(&format!(r"^[ \t]*({name})[ \t]*(\[[\w, ]*\])? *([<>=]= *[0-9]+)? *(;.*)?$"))
        .unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.split_at_checked(1) {
        Some(("P", text)) => project(text),
        Some(("S", text)) => script(text),
        Some(("L", text)) => lock(text),
        Some(("I", text)) => index_page(text),
        Some(("F", text)) => listed_file(text),
        _ => {}
    }
});

/// No dependency is lost, and the project itself is never asked of an index.
fn project(text: &str) {
    let (Ok(manifest), Ok(tree)) = (toml::from_str::<Manifest>(text), tree_of(text)) else {
        return;
    };
    let fold = |name: &str| name.to_lowercase().replace('_', "-");
    let own = fold(tree["project"]["name"].as_str().unwrap_or_default());
    for all_extras in [false, true] {
        let parts = Parts { all_extras, ..Parts::default() };
        let Ok(wanted) = manifest.requirements(&parts) else { continue };
        let declared = tree["project"]["dependencies"].as_array().into_iter().flatten();
        let declared = declared.map(|requirement| requirement.as_str().unwrap());
        for requirement in declared.chain(wanted.iter().map(String::as_str)) {
            if let Some(found) = REQUIREMENT.captures(requirement).filter(|_| !own.contains('.')) {
                let is_wanted = wanted.iter().any(|each| each == requirement);
                let is_own = fold(&found[1]) == own;
                assert!(is_wanted != is_own || !REQUIREMENT.is_match(&own), "{requirement}");
            }
        }
    }
}

fn tree_of(text: &str) -> std::result::Result<serde_json::Value, toml::de::Error> {
    toml::from_str(text)
}

/// Any script is read, and a block says what its text would say as a `[project]`.
fn script(text: &str) {
    let file = mcpctl_fuzz::scratch_folder().join("script.py");
    let read = |text: &str| {
        std::fs::write(&file, text).unwrap();
        Manifest::of_script(&file)
    };
    let _ = read(text);
    // A block's lines lose the spaces at their ends, which only a string of many lines would keep.
    let lines = Vec::from_iter(text.lines().map(str::trim_end));
    let plain = lines.join("\n");
    let (Ok(project), Ok(mut expected)) =
        (toml::from_str(&plain), toml::from_str::<Manifest>(&plain))
    else {
        return;
    };
    expected.project = project;
    let block = format!("# /// script\n# {}\n# ///\nimport sys\n# ///\n", lines.join("\n# "));
    let wanted = |manifest: Manifest| manifest.requirements(&Parts::default()).ok();
    assert_eq!(wanted(read(&block).unwrap().unwrap()), wanted(expected));
}

/// Only packages from an index are held to a version, and each that is there once is.
fn lock(text: &str) {
    let (Ok(lock), Ok(tree)) = (toml::from_str::<Lockfile>(text), tree_of(text)) else { return };
    let (constraints, none) = (lock.constraints(), Vec::new());
    let all = tree["package"].as_array().unwrap_or(&none);
    if !all.iter().all(|package| package["name"].is_string() && package["version"].is_string()) {
        return;
    }
    let from_index = all.iter().filter(|package| package["source"].get("registry").is_some());
    let pins = Vec::from_iter(from_index.map(|package| {
        let [name, version] = ["name", "version"].map(|key| package[key].as_str().unwrap());
        let pin = format!("{name}=={version}");
        let is_alone = all.iter().filter(|other| other["name"] == name).count() == 1;
        assert!(!is_alone || constraints.contains(&pin));
        pin
    }));
    assert!(constraints.iter().all(|each| pins.iter().any(|pin| each.starts_with(pin))));
}

/// What is chosen is a source archive, and its version chooses one again.
fn index_page(text: &str) {
    let choose = |version| page::source_among(page::files_in(text.as_bytes()).ok()?, version);
    let Some(newest) = choose(None) else { return };
    let stem = newest.filename.strip_suffix(".zip").or(newest.filename.strip_suffix(".tar.gz"));
    let version = stem.unwrap().rsplit('-').next().unwrap();
    assert!(choose(Some(version)).unwrap().filename.contains(&format!("-{version}.")));
}

/// A name, link and provenance, one to a line, read the same from JSON and from HTML.
fn listed_file(text: &str) {
    let [name, url, provenance] = Vec::from_iter(text.lines().map(str::trim))[..] else { return };
    let escaped = |text: &str| {
        let references = [("&", "amp"), ("<", "lt"), ("\"", "quot"), ("'", "#x27"), ("+", "#43")];
        let escape = |text: String, (sign, name)| text.replace(sign, &format!("&{name};"));
        references.into_iter().fold(text.to_owned(), escape)
    };
    let json = json!({"files": [{"filename": name, "url": url, "provenance": provenance}]});
    let [name, url, provenance] = [name, url, provenance].map(escaped);
    let html = format!(r#"<a data-provenance='{provenance}' href="{url}">{name}</a>"#);
    let [from_json, from_html] = [json.to_string(), html].map(|page| {
        let files = page::files_in(page.as_bytes()).unwrap().into_iter();
        Vec::from_iter(files.map(|file| (file.filename, file.url, file.provenance)))
    });
    assert_eq!(from_html, from_json);
}
