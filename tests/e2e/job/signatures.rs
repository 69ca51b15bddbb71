//! Signatures made by the real minisign.

use super::puppet::{PYTHON, has, tamper};
use crate::support::World;

const SIGNATURE: &str = "code/puppet.py.minisig";

/// Signs the puppet with the key of this name, which is made if it is new.
fn sign(world: &World, key: &str) {
    world.sh(&format!(
        "[ -e {key}.pub ] || minisign -GW -p {key}.pub -s {key}.key
        minisign -S -s {key}.key -m code/puppet.py"
    ));
}

fn signed() -> (World, String) {
    let world = World::new();
    world.fixture("puppet.py");
    sign(&world, "author");
    let script = world.add_puppet(&["--signature", SIGNATURE, "--key", "author.pub"]);
    (world, script)
}

/// The last word of the hint, which is the signer to accept.
fn refused_signer(world: &World) -> String {
    let refusal = world.fails(&["approve", "p", "--yes"]);
    has(&refusal, "the signer of `p` would change");
    refusal.trim_end().trim_end_matches('`').rsplit(' ').next().unwrap().into()
}

#[test]
fn a_good_signature_is_shown_by_its_key() {
    let (world, script) = signed();
    let key = world.read("author.pub");
    let id = key.lines().next().unwrap().rsplit(' ').next().unwrap();
    has(world.ok(&["verify"]), id);
    assert_eq!(world.eval("1"), "ok: 1");
    has(world.add("plain", &[], &[PYTHON, &script]), "unsigned");
}

#[test]
fn a_bad_signature_is_refused_even_with_yes() {
    let world = World::new();
    let script = world.fixture("puppet.py");
    sign(&world, "stranger");
    sign(&world, "author");
    let refusal = |signature, key| {
        world.fails(&[
            "add",
            "p",
            "--yes",
            "--signature",
            signature,
            "--key",
            key,
            "--",
            PYTHON,
            &script,
        ])
    };
    has(refusal(SIGNATURE, "stranger.pub"), "another key");
    has(refusal("author.pub", "author.pub"), "not a minisign or OpenSSH signature");
    has(refusal(SIGNATURE, SIGNATURE), "not a minisign public key");
    tamper(&script, "is up", "is Up");
    let refusal = refusal(SIGNATURE, "author.pub");
    has(&refusal, "does not match");
    has(&refusal, "from their publisher");
    assert_eq!(world.json(&["list"]), serde_json::json!([]));
}

#[test]
fn changed_code_needs_a_new_signature() {
    let (world, script) = signed();
    tamper(&script, "is up", "is Up");
    world.fails(&["call", "p__run"]);
    has(world.fails(&["approve", "p", "--yes"]), "bad signature");
    sign(&world, "author");
    world.ok(&["approve", "p", "--yes"]);
    assert_eq!(world.eval("1"), "ok: 1");
}

#[test]
fn an_unpinned_server_is_still_held_to_its_signature() {
    let world = World::new();
    let script = world.fixture("puppet.py");
    sign(&world, "author");
    world.add_puppet(&["--unpinned", "--signature", SIGNATURE, "--key", "author.pub"]);
    tamper(&script, "is up", "is Up");
    has(world.fails(&["call", "p__run"]), "signature is bad");
    has(world.fails(&["approve", "p", "--yes"]), "signature");
    sign(&world, "author");
    world.ok(&["approve", "p", "--yes"]);
    assert_eq!(world.eval("1"), "ok: 1");
}

#[test]
fn another_signer_must_be_accepted_by_name() {
    let (world, script) = signed();
    tamper(&script, "is up", "is Up");
    sign(&world, "stranger");
    world.sh("cp stranger.pub author.pub");
    let signer = refused_signer(&world);
    world.fails(&["approve", "p", "--yes", "--signer", "none"]);
    world.fails(&["call", "p__run"]);
    world.ok(&["approve", "p", "--yes", "--signer", &signer]);
    let key = world.read("stranger.pub");
    has(world.ok(&["verify"]), key.lines().next().unwrap().rsplit(' ').next().unwrap());
}

#[test]
fn losing_the_signature_must_be_accepted_by_name() {
    let (world, _) = signed();
    ["[signature]", "\nfile =", "\nkey ="].iter().for_each(|line| world.edit(line, "\n#"));
    assert_eq!(refused_signer(&world), "none");
    assert_eq!(world.json(&["list"])[0]["signed"], true);
    world.ok(&["approve", "p", "--yes", "--signer", "none"]);
    assert_eq!(world.json(&["list"])[0]["signed"], false);
}

#[test]
fn a_policy_can_require_a_signature() {
    let world = World::new();
    world.add_puppet(&[]);
    world.edit("[policy]", "[policy]\nrequire_signature = true");
    has(world.fails(&["approve", "p", "--yes"]), "requires a signature");
}
