//! `export` on one machine, and `import` on another.

use serde_json::{Value, json};

use super::registry::{Registry, npm_library, npm_server, puppet, python_server, wheel, with};
use crate::job::puppet::{PYTHON, has, lacks};
use crate::support::{Ran, World};

fn locked(world: &World, name: &str) -> [Value; 3] {
    let shown = world.json(&["show", name]);
    ["package", "dependencies", "pins"].map(|part| shown[part].clone())
}

#[test]
fn a_colleague_gets_the_same_versions_and_pins_or_is_told_what_differs() {
    let release = |version: &str| {
        [
            npm_server(version, json!({"dependencies": {"inner": "1"}})),
            npm_library("inner", version, json!({})),
            python_server(version, &["plain"]),
            wheel("plain", version, &[], ""),
        ]
    };
    let registry = Registry::new(&release("1.0.0"));
    let world = &registry.world;
    let [notes, script] = [world.mkdir("notes"), world.write("team/server.py", puppet())];
    world.add(
        "n",
        &["--write", &notes, "--env", "API_TOKEN=s3cret-value"],
        &["npx", "-y", "@maker/sample@latest"],
    );
    world.add("u", &[], &["uvx", "sample"]);
    world.add("local", &[], &[PYTHON, &script]);
    world.ok(&["block", "u", "--tool", "run"]);
    world.ok(&["export", "--output", "team/servers.json"]);
    world.sh("ssh-keygen -q -t ed25519 -N '' -f key; ssh-keygen -q -Y sign -f key -n file team/servers.json");
    let text = world.read("team/servers.json");
    for personal in ["s3cret", world.home.to_str().unwrap(), &registry.url[7..]] {
        lacks(&text, personal);
    }

    registry.publish(&[release("1.0.0"), release("1.1.0")].concat());
    let mut other = registry.colleague();
    other.variables.push(("API_TOKEN".into(), "their-own".into()));
    other.sh(&format!("mkdir notes; cp -r {} clone", world.path("team")));
    let key = world.path("key.pub");
    let import = [
        "import",
        "clone/servers.json",
        "--yes",
        "--signature",
        "clone/servers.json.sig",
        "--key",
        &key,
    ];
    other.write("clone/servers.json", text.replace("notes", ".ssh"));
    has(other.fails(&import), "bad signature");
    other.write("clone/servers.json", &text);
    other.ok(&import);
    for name in ["n", "u", "local"] {
        assert_eq!(locked(&other, name), locked(world, name), "{name}");
    }
    assert_eq!(other.json(&["show", "n"])["policy"]["write"], json!([other.path("notes")]));
    assert_eq!(other.ok(&import).matches("is here already, as in the file").count(), 3);

    // The same versions with other bytes.
    registry
        .publish(&release("1.0.0").map(|package| with(package, json!({"files": {"more": ""}}))));
    let third = registry.colleague();
    third.sh(&format!("mkdir notes; cp -r {} clone; echo >> clone/server.py", world.path("team")));
    let ran = Ran::of(&mut third.command(&["import", "clone/servers.json", "--yes"])).expect(1);
    has(&ran.stdout, "sample 1.0.0 -> 1.0.0, OTHER BYTES UNDER THE SAME VERSION");
    has(&ran.stderr, "the code of `local` here and in the file differ");
    has(&ran.stderr, "3 of 3 servers could not be reproduced");
    assert_eq!(third.json(&["list"]), json!([]));
}

#[test]
fn a_file_gets_no_program_run_and_no_variable_sent_unasked() {
    let mut registry = Registry::new(&[npm_server("1.0.0", json!({}))]);
    registry.world.variables.push(("CLOUD_TOKEN".into(), "s3cret-value".into()));
    let world = &registry.world;
    world.add("p", &[], &["npx", "@maker/sample"]);
    let exported: Value = serde_json::from_str(&world.ok(&["export"])).unwrap();
    world.ok(&["remove", "p"]);
    for program in ["npm", "uv", "python"] {
        world.executable(&format!("team/{program}"), "#!/bin/sh\ntouch ~/ran\n");
    }
    let write = |change: Value| {
        world.write(
            "team/t.json",
            with(exported.clone(), json!({"servers": {"p": change}})).to_string(),
        )
    };
    let line = |line: &str| json!({"recipe": null, "spec": {"command": shlex::split(line)}});
    let remote = json!({"url": registry.url, "headers": {"X-Id": "${secret:CLOUD_TOKEN}"}});
    let elsewhere =
        json!({"node_modules/@maker/sample": {"resolved": format!("{}/other.tgz", registry.url)}});
    registry.requests();
    for (change, cause) in [
        (line("${here}/npx @maker/sample"), "a package manager by its path"),
        (line("uvx --python ${here}/python sample"), "a Python by its path"),
        (line(&format!("npx mcp-remote {}", registry.url)), "mcp-remote in place of a URL"),
        (json!({"recipe": {"npm": {"packages": elsewhere}}}), "names more than versions"),
        (json!({"spec": {"policy": {"secrets": ["A\u{1b}[2J"]}}}), "a secret's name"),
        (line("npx @maker/sample '${secret:A\u{1b}[2J}'"), "a secret's name"),
        (json!({"spec": {"policy": {"env": {"A=B": "c"}}}}), "a variable's name"),
        (
            json!({"packages": [], "spec": {"command": [], "remote": remote}}),
            "your variable CLOUD_TOKEN",
        ),
    ] {
        has(world.fails(&["import", &write(change), "--yes"]), cause);
    }
    write(json!({"spec": {"unpinned": true, "build": {"net": ["example.com"]}}}));
    let declined = world.converse("mcpctl import team/t.json", &["n"]).expect(1).stdout;
    has(&declined, "network: example.com");
    has(&declined, "pass unseen");
    assert_eq!((registry.requests(), world.home.join("ran").exists()), (String::new(), false));
    world.converse("mcpctl import team/t.json", &["y", "y"]).expect(0);

    let url = format!("git+http://ghp_0123456789abcdefghij@{}/a", &registry.url[7..]);
    let ran = Ran::of(&mut world.command(&["add", "q", "--yes", "--", "npx", &url])).expect(2);
    has(ran.stderr, "would be stored with the command");
}
