//! The hosts' configuration files: read, edited and restored. The first byte picks the host,
//! and what follows a NUL is a `.env` file.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, slice};

use mcpctl_hosts::{Bridge, Change, ENTRY, Entry, HOSTS, Host, Journal, Survey, User};

const TOKEN: &str = "ghp_0123456789abcdefghij";

static HOME: LazyLock<PathBuf> = LazyLock::new(mcpctl_fuzz::scratch_folder);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((pick, Ok(text))) = bytes.split_first().map(|(a, b)| (a, str::from_utf8(b))) else {
        return;
    };
    let (text, dotenv) = text.split_once('\0').unwrap_or((text, ""));
    if may_name_a_file_elsewhere(text) {
        return;
    }
    let variables = [("API_TOKEN", TOKEN), ("REGION", "north")];
    let variables = variables.map(|(key, value)| (key.into(), value.into())).into();
    let user = User { home: HOME.clone(), project: None, variables };
    let host = &HOSTS[usize::from(*pick) % HOSTS.len()];
    let file = Survey::of(host, &user).or_usual_file(&user).files.remove(0);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(HOME.join(".env"), dotenv).unwrap();
    fs::write(&file, text).unwrap();
    read_and_edit(host, &user, &file, text);
    fs::remove_file(&file).unwrap();
});

fn may_name_a_file_elsewhere(text: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
    has_any(&["file", "File", "projects"]) && has_any(&["/", "..", "pathSep", "\\"])
}

fn read_and_edit(host: &'static Host, user: &User, file: &Path, text: &str) {
    let before = Survey::of(host, user);
    for server in before.entries.iter().filter_map(|entry| entry.server.as_ref().ok()) {
        let transport = format!("{:?}", server.transport);
        assert!(!transport.contains(TOKEN) || text.contains("ghp_"), "{transport}");
    }
    let Some(first) = before.entries.first().filter(|_| before.obstacle.is_none()) else { return };

    let journal = Journal(HOME.join("journal"));
    let (program, arguments) = ("/bin/mcpctl".into(), vec!["connect".into()]);
    let add = Some(Bridge { program, arguments, env: Default::default() });
    let change = Change { host, file: file.into(), remove: vec![first], add, repair: Vec::new() };
    if let Err(error) = journal.apply(&change) {
        panic!("{error}");
    }
    let after = Survey::of(host, user);
    assert_eq!(meaning(&after.entries), meaning(&before.entries[1..]));
    assert!(after.bridges.iter().any(|entry| entry.name == ENTRY));

    // Once the file has changed, undoing is an edit too, and not a copy of the backup.
    fs::write(file, fs::read_to_string(file).unwrap() + "\n").unwrap();
    let undone = journal.undo(host, false).unwrap();
    assert_eq!(undone[0].restored, slice::from_ref(&first.name));
    let restored = Survey::of(host, user);
    assert_eq!(meaning(&restored.entries), meaning(&before.entries));
    assert_eq!(meaning(&restored.bridges), meaning(&before.bridges));
}

/// What the host would run, wherever it stands in the file.
fn meaning(entries: &[Entry]) -> Vec<String> {
    let of = |Entry { name, project, disabled, server, .. }: &Entry| {
        format!("{name:?} {project:?} {disabled} {:?}", server.as_ref().ok())
    };
    let mut all = Vec::from_iter(entries.iter().map(of));
    all.sort();
    all
}
