//! The files under tests/formats, which every later release must open.

use std::fs;

use mcpctl_store::Tokens;
use mcpctl_store::roots::Refreshed;
use mcpctl_trust::Lock;
use mcpctl_trust::signing::{Evidence, Roots, SignatureError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::job::puppet::{has, lacks};
use crate::remote::rig::Mock;
use crate::supply::registry::Registry;
use crate::support::{World, source};

const SAMPLES: &str = "tests/formats/1";

fn sample(file: &str) -> String {
    fs::read_to_string(source(SAMPLES).join(file)).unwrap()
}

/// Reads a sample, of which nothing may be lost when it is written again.
fn whole<T: DeserializeOwned + Serialize>(file: &str) -> T {
    fn holds(again: &Value, first: &Value) -> bool {
        match (again, first) {
            (_, Value::Object(members)) => {
                members.iter().all(|(key, value)| holds(&again[key], value))
            }
            (Value::Array(again), Value::Array(first)) => {
                again.len() == first.len() && again.iter().zip(first).all(|(a, b)| holds(a, b))
            }
            _ => again == first,
        }
    }
    let opened: T = serde_json::from_str(&sample(file)).expect(file);
    let again = serde_json::from_str(&serde_json::to_string(&opened).unwrap()).unwrap();
    assert!(holds(&again, &serde_json::from_str(&sample(file)).unwrap()), "{file}: {again}");
    opened
}

fn roots() -> Result<Roots, SignatureError> {
    Ok(whole::<Refreshed>("data/roots.json").roots)
}

#[test]
fn locks_lose_nothing_and_their_signatures_still_hold() {
    let lock = |name: &str| whole::<Lock>(&format!("data/locks/{name}.json"));
    let signed = sample("files/server.py");
    for kind in ["minisign", "openssh", "cosign", "keyless"] {
        let signature = lock(kind).current.launch.signature.unwrap();
        signature.verify(signed.as_bytes(), roots).unwrap();
        assert!(signature.verify(b"other code", roots).is_err(), "{kind}");
    }
    let first: Lock = serde_json::from_str(&sample("data/locks/minisig.json")).unwrap();
    assert_eq!(first, lock("minisign"));

    let npm = lock("npm");
    let versions = npm.launches().map(|launch| &*launch.package.as_ref().unwrap().version);
    assert_eq!(Vec::from_iter(versions), ["1.0.0", "1.1.0", "1.2.0"]);
    for name in ["npm", "pypi"] {
        let evidence: Evidence = whole(&format!("files/evidence-{name}.json"));
        assert_eq!(evidence.judge(&roots().unwrap()).unwrap(), lock(name).current.launch.tree);
    }
    ["full", "remote"].iter().for_each(|name| drop(lock(name)));
    assert_eq!(whole::<Tokens>("data/tokens.json").tokens.len(), 1);
}

#[test]
fn the_program_takes_up_where_the_samples_left_off() {
    let world = World::new();
    let login = json!({"Authorization": "Bearer s3cret-access-3"});
    let mock = Mock::start(&world, json!({"era": "Legacy", "headers": login}));
    world.sh(&format!(
        "cp -r '{}' old; chmod -R u+w old; mkdir -p .config .local/share .local/state project
        find old -type f -exec sed -i 's,/home/user,{},g; s,http://127.0.0.1:8001,{},g; s,/run/user/1000,'$XDG_RUNTIME_DIR,g {{}} +
        mv old/config .config/mcpctl; mv old/data .local/share/mcpctl; mv old/state .local/state/mcpctl
        mv old/files/cursor .cursor; mv old/files files",
        source(SAMPLES).display(),
        world.home.display(),
        mock.origin,
    ));
    let shown = world.session(&[
        "mcpctl list",
        "mcpctl secret list",
        "mcpctl token list | cut -c-6,29-",
        "mcpctl profile show review | head -6",
        "mcpctl profile show setup-gemini | head -5",
        "mcpctl why pypi",
        "mcpctl roots | tail -n+2",
        "mcpctl setup --undo",
        "tr -d ' \\n' <.cursor/mcp.json",
    ]);
    insta::assert_snapshot!(shown.replace(&mock.origin, "ORIGIN"));
    let records = world.ok(&["audit", "--json", "--lines", "100"]);
    assert_eq!(records, world.read(".local/state/mcpctl/audit/00000001.jsonl"));
    assert_eq!(world.ok(&["call", "remote__act"]), "Done.\n");
    has(world.ok(&["verify", "minisign"]), "ok minisign");
    assert!(world.json(&["status"])["daemon"]["http"].is_string());

    // What an edit had dropped is known from the observed file alone, once the server's is broken.
    world.write(".config/mcpctl/servers/full.toml", "broken");
    assert_eq!(world.json(&["show", "full"])["policy"]["net"], json!(["*.example.com"]));
}

#[test]
fn a_team_file_is_imported() {
    let registry = Registry::new(&[]);
    let world = &registry.world;
    for file in ["files/server.py", "files/team.json"] {
        world.write(file, sample(file));
    }
    // This registry lacks the package, so it is asked for in vain.
    has(world.fails(&["import", "files/team.json", "--yes"]), "1 of 2 servers");
    has(registry.requests(), "/@maker/sample");
    let tools = world.ok(&["tools"]);
    has(&tools, "plain__greet");
    lacks(&tools, "npm");
}
