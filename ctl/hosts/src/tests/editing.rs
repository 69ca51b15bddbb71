use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::Home;
use crate::{Bridge, Change, Journal, Survey};

const JSON: &str = r#"// Mine
{
	"z": 1.50,
	"mcpServers": {
		// First
		"moves": {
			"command": "x", // Inside
		},
		"stays": { "command": "y" },
	},
	"a": "é",
}
"#;

const TOML: &str = "# Mine
[mcp_servers.moves]
command = 'x' # Inside

[mcp_servers.moves.env]
A = 'b'

# Second
[mcp_servers.stays]
command   = 'y'

[z]
a = 'é'
";

fn journal(home: &Home) -> Journal {
    Journal(home.user.home.join("journal"))
}

fn change(survey: &Survey) -> Change<'_> {
    let remove = survey.entries.iter().filter(|entry| entry.name == "moves").collect();
    let (program, arguments) = ("/a \"b\"/mcpctl".into(), vec!["connect".into()]);
    let add = Some(Bridge { program, arguments, env: Default::default() });
    Change { host: survey.host, file: survey.files[0].clone(), remove, add, repair: Vec::new() }
}

fn names(survey: &Survey) -> Vec<&str> {
    survey.entries.iter().chain(&survey.bridges).map(|entry| &*entry.name).collect()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn an_edit_keeps_the_rest_and_undo_gives_the_same_bytes() {
    let edited_json = r#"// Mine
{
	"z": 1.50,
	"mcpServers": {
		// First
		"stays": { "command": "y" },
		"mcpctl": {
			"type": "stdio",
			"command": "/a \"b\"/mcpctl",
			"args": ["connect"],
		},
	},
	"a": "é",
}
"#;
    let edited_toml = "# Mine

# Second
[mcp_servers.stays]
command   = 'y'

[mcp_servers.mcpctl]
command = '/a \"b\"/mcpctl'
args = [\"connect\"]

[z]
a = 'é'
";
    let cases = [
        ("cursor", ".cursor/mcp.json", JSON, edited_json),
        ("codex", ".codex/config.toml", TOML, edited_toml),
    ];
    let savings: [fn(&str) -> String; 2] =
        [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for ((host, file, text, edited), saved) in
        cases.iter().flat_map(|it| savings.map(|how| (it, how)))
    {
        let home = Home::new();
        let (real, link) = (home.write("dotfiles/real", &saved(text)), home.write(file, ""));
        fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
        fs::remove_file(&link).unwrap();
        symlink("../dotfiles/real", &link).unwrap();

        let survey = home.survey(host);
        journal(&home).apply(&change(&survey)).unwrap();
        assert_eq!(read(&real), saved(edited));
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        let kept =
            || journal(&home).0.join(host).read_dir().unwrap().map(|it| mode(&it.unwrap().path()));
        assert_eq!(Vec::from_iter(kept()), [0o600; 2]);

        journal(&home).undo(survey.host, true).unwrap();
        assert_eq!(read(&real), saved(edited));
        journal(&home).undo(survey.host, false).unwrap();
        assert_eq!((read(&real), mode(&real), link.is_symlink()), (saved(text), 0o640, true));
        assert_eq!(kept().count(), 0);
    }
}

#[test]
fn undo_keeps_later_edits() {
    let cases = [
        ("cursor", ".cursor/mcp.json", JSON),
        ("codex", ".codex/config.toml", TOML),
        (
            "codex",
            ".codex/config.toml",
            "a = 'é' # Mine Inside\nmcp_servers = { moves = { command = 'x' }, stays.command = 'y' }\n",
        ),
        (
            "codex",
            ".codex/config.toml",
            "a = 'é' # Mine\nmcp_servers.moves.command = 'x' # Inside\nmcp_servers.stays.command = 'y'\n",
        ),
    ];
    for (host, file, text) in cases {
        let home = Home::new();
        let path = home.write(file, text);
        let survey = home.survey(host);
        journal(&home).apply(&change(&survey)).unwrap();
        assert_eq!(names(&home.survey(host)), ["stays", "mcpctl"]);
        home.write(file, &read(&path).replace('é', "later"));

        journal(&home).undo(survey.host, false).unwrap();
        let (now, text) = (home.survey(host), read(&path));
        let moved = now.entries.iter().find(|entry| entry.name == "moves").unwrap();
        assert_eq!((names(&now).len(), &moved.node), (2, &survey.entries[0].node), "{text}");
        assert!(
            ["later", "Mine", "Inside"].iter().all(|it| text.matches(it).count() == 1),
            "{text}"
        );
    }
}

#[test]
fn an_entry_that_has_changed_is_neither_removed_nor_overwritten() {
    let home = Home::new();
    let path = home.write(".cursor/mcp.json", JSON);
    let (survey, newer) = (home.survey("cursor"), JSON.replace("\"x\"", "\"newer\""));
    home.write(".cursor/mcp.json", &newer);
    assert!(journal(&home).apply(&change(&survey)).is_err());
    assert_eq!(read(&path), newer);

    home.write(".cursor/mcp.json", JSON);
    journal(&home).apply(&change(&survey)).unwrap();
    home.write(".cursor/mcp.json", &newer);
    let undone = journal(&home).undo(survey.host, false).unwrap();
    assert_eq!((read(&path), read(&undone[0].displaced[0].1)), (newer, JSON.into()));
}

#[test]
fn a_file_that_was_empty_or_absent_is_so_again() {
    for (host, file) in [("zed", ".config/zed/settings.json"), ("codex", ".codex/config.toml")] {
        for text in [None, Some(""), Some(if host == "zed" { "// Mine" } else { "# Mine" })] {
            let home = Home::new();
            text.map(|text| home.write(file, text));
            let survey = home.survey(host).or_usual_file(&home.user);
            journal(&home).apply(&change(&survey)).unwrap();
            assert_eq!(names(&home.survey(host)), ["mcpctl"]);
            journal(&home).undo(survey.host, false).unwrap();
            assert_eq!(fs::read_to_string(&survey.files[0]).ok().as_deref(), text);
        }
    }
}

#[test]
fn an_earlier_entry_of_the_same_name_does_not_come_to_life() {
    let home = Home::new();
    home.write(
        ".cursor/mcp.json",
        r#"{"mcpServers": {"moves": {"command": "a"}, "moves": {"command": "b"}}}"#,
    );
    let survey = home.survey("cursor");
    assert_eq!((survey.entries.len(), &*survey.entries[0].command().unwrap()[0]), (1, "b"));
    journal(&home).apply(&change(&survey)).unwrap();
    assert_eq!(names(&home.survey("cursor")), ["mcpctl"]);
}

#[test]
fn what_the_host_writes_at_the_last_moment_is_kept() {
    let home = Home::new();
    let path = home.write("folder/file", "newer");
    assert!(crate::file::replace_unchanged(&path, Some("older"), "ours").is_err());
    assert_eq!((&*read(&path), path.parent().unwrap().read_dir().unwrap().count()), ("newer", 1));
}

#[test]
fn a_change_that_was_recorded_and_never_made_is_undone_without_a_write() {
    let home = Home::new();
    let path = home.write(".cursor/mcp.json", JSON);
    let survey = home.survey("cursor");
    for _ in 0..2 {
        journal(&home).apply(&change(&survey)).unwrap();
        home.write(".cursor/mcp.json", JSON);
    }
    fs::set_permissions(&path, PermissionsExt::from_mode(0o444)).unwrap();
    assert!(journal(&home).apply(&change(&survey)).is_err());
    assert_eq!(journal(&home).undo(survey.host, false).unwrap().len(), 2);
    let kept = journal(&home).0.join("cursor").read_dir().unwrap().count();
    assert_eq!((&*read(&path), kept), (JSON, 0));
}

#[test]
fn a_repair_changes_the_program_alone() {
    let cases = [
        (
            "codex",
            ".codex/config.toml",
            "[mcp_servers.mcpctl]\ncommand = \"/old\" # Mine\nargs = ['connect']\nenv.A = 'b'\n",
        ),
        (
            "cursor",
            ".cursor/mcp.json",
            r#"{"mcpServers": {"mcpctl": {"command": "/old connect --profile", "args": ["a"]}}}"#,
        ),
        (
            "zed",
            ".config/zed/settings.json",
            r#"{"context_servers": {"mcpctl": {"command": {"path": "/old", "args": ["connect"]}}}}"#,
        ),
    ];
    for (host, file, text) in cases {
        let home = Home::new();
        let (path, survey) = (home.write(file, text), home.survey(host));
        let repair = vec![(&survey.bridges[0], "/new".into())];
        journal(&home).apply(&Change { add: None, repair, ..change(&survey) }).unwrap();
        assert_eq!(read(&path), text.replace("/old", "/new"));
        journal(&home).undo(survey.host, false).unwrap();
        assert_eq!(read(&path), text);
    }
}
