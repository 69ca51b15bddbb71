//! What users write, and mcpctl stores: grants, servers' files, profiles, signatures, audit queries.
//! The first byte says which.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use mcpctl_store::Folders;
use mcpctl_store::audit::{Event, Filter, Position, Record};
use mcpctl_trust::profile::{Pattern, Profile};
use mcpctl_trust::signing::{Signature, SignatureError, SigningKey};
use mcpctl_trust::{Destination, Lock, Spec};
use wildmatch::WildMatch;

static FOLDERS: LazyLock<Folders> = LazyLock::new(|| {
    // Without it, these would be the user's own folders.
    mcpctl_fuzz::scratch_folder();
    Folders::locate().unwrap()
});

static LOCK: LazyLock<Lock> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../formats/1/data/locks/remote.json")).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((kind, text)) = text.split_at_checked(1) else { return };
    let (first, second) = text.split_once('\0').unwrap_or((text, ""));
    match kind {
        "D" => destinations(first, second),
        "P" => profile(first, second),
        "S" => server_file(text),
        "K" => signature(first, second),
        "A" => audit(first, second),
        _ => {}
    }
});

fn destinations(wide: &str, narrow: &str) {
    let read = |text: &str| {
        let destination: Destination = text.parse().ok()?;
        assert_eq!(destination.to_string().parse().ok().as_ref(), Some(&destination));
        Some(destination)
    };
    let (Some(wide), Some(narrow)) = (read(wide), read(narrow)) else { return };
    assert!(
        wide.covers(&wide) && (wide == narrow || !(wide.covers(&narrow) && narrow.covers(&wide)))
    );
}

fn profile(text: &str, tool: &str) {
    if let Ok(pattern) = text.parse::<Pattern>() {
        let (server, name) = text.split_once("__").unwrap_or((text, tool));
        assert!(pattern.covers(&server.replace(['*', '?'], "a"), &[name]));
        assert!(!pattern.covers_all_of("a") || pattern.covers("a", &[tool]));
    }
    if let Ok(profile) = toml::from_str::<Profile>(text) {
        profile.rule("a", &[tool]);
    }
}

/// A command's change to a hand-written file changes nothing else, and neither does a new file.
fn server_file(text: &str) {
    if toml::from_str::<Spec>(text).is_err() {
        return;
    }
    let (writer, name) = (FOLDERS.writer().unwrap(), "s".parse().unwrap());
    fs::write(FOLDERS.server_file(&name), text).unwrap();
    let Ok(spec) = FOLDERS.read_unapproved(&name) else { return };
    assert!(spec.is_within(&spec, &[]));

    let mut lock = LOCK.clone();
    lock.current.spec = spec.clone();
    writer.save_lock(&name, &lock).unwrap();
    let registration = FOLDERS.load(&name).unwrap();
    assert_eq!(registration.lock.current.spec, spec);
    let change = |spec: &mut Spec| {
        spec.disabled ^= true;
        spec.policy.read.pop_first();
        spec.policy.env.pop_first();
        spec.policy.env.insert("ADDED".into(), "1".into());
        spec.policy.net.insert("added.example".parse().unwrap());
    };
    writer.amend(&registration, change).unwrap();
    change(&mut lock.current.spec);
    assert_eq!(FOLDERS.read_unapproved(&name).unwrap(), lock.current.spec);

    writer.register(&name, &lock).unwrap();
    assert_eq!(FOLDERS.read_unapproved(&name).unwrap(), lock.current.spec);
    fs::remove_dir_all(FOLDERS.audit_log().folder().unwrap()).unwrap();
}

/// It is stored without loss, and holds for no other content than was signed.
fn signature(key: &str, text: &str) {
    let Ok(signature) = Signature::new(SigningKey::Public(key.into()), text) else { return };
    let stored: Signature = serde_json::from_value(serde_json::json!(signature)).unwrap();
    assert_eq!((&stored, stored.signer()), (&signature, signature.signer()));
    assert!(signature.verify::<SignatureError>(b"never signed", || unreachable!()).is_err());
}

/// The search through raw text finds what a search through parsed records would.
fn audit(pattern: &str, names: &str) {
    let log = FOLDERS.audit_log();
    let record = |name| Record { name, ..Record::now(Event::Call, "s", "") }.line();
    let lines: String = names.split('\0').map(|name| record(name.into())).collect();
    fs::remove_dir_all(log.folder().unwrap()).unwrap();
    log.append((lines + "{\"v\":1,\"name\":\"cut").as_bytes()).unwrap();

    let filter =
        Filter { name: Some(pattern.into()), server: Some("s".into()), ..Filter::default() };
    let (mut scanned, mut last) = (Vec::new(), Vec::new());
    log.scan(&filter, Position::default(), &mut |_, it| scanned.push(it.name.to_string())).unwrap();
    log.last(&filter, 2, &mut |_, it| last.push(it.name.to_string())).unwrap();
    let pattern = WildMatch::new(pattern);
    let expected = names.split('\0').filter(|name| !name.is_empty() && pattern.matches(name));
    assert_eq!(scanned, Vec::from_iter(expected));
    assert_eq!(last, scanned[scanned.len().saturating_sub(2)..]);
}
