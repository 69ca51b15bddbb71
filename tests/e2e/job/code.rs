//! Local programs: what is found to run, and that it runs only as approved.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::puppet::{PYTHON, has, lacks, tamper};
use crate::support::{Era, Host, Ran, World, eventually};

fn source(world: &World) -> String {
    fs::read_to_string(world.fixture("puppet.py")).unwrap()
}

#[track_caller]
pub fn assert_stopped(world: &World, file: &str) {
    world.ok(&["shutdown"]);
    let refusal = world.fails(&["call", "p__run"]);
    has(&refusal, "code has changed");
    has(&refusal, "mcpctl diff p");
    has(world.fails(&["verify", "p"]), file);
    has(world.ok(&["diff", "p"]), file);
}

#[test]
fn one_changed_byte_stops_the_launch_until_it_is_approved() {
    let world = World::new();
    let script = world.add_puppet(&[]);
    // Only a file that has rested is trusted by its size and times, and that is the case to test.
    let manifests = world.path(".local/state/mcpctl/manifests");
    eventually("its times are on record", || {
        world.ok(&["verify"]);
        !world.sh(&format!("cat {manifests}/*")).contains("null")
    });
    tamper(&script, "is up", "is Up");
    assert_stopped(&world, &script);
    lacks(world.ok(&["logs", "p"]), "is Up");

    has(world.fails(&["approve", "p"]), "--yes");
    world.ok(&["approve", "p", "--yes"]);
    assert_eq!(world.eval("1"), "ok: 1");
}

#[test]
fn code_that_is_put_back_runs_again() {
    let world = World::new();
    let script = world.add_puppet(&[]);
    fs::remove_file(&script).unwrap();
    assert_stopped(&world, &script);
    world.fixture("puppet.py");
    assert_eq!(world.eval("1"), "ok: 1");
}

#[test]
fn a_scripts_package_is_pinned_and_its_data_is_not() {
    let world = World::new();
    world.write("app/pyproject.toml", "");
    let (library, data) =
        (world.write("app/src/library.py", "N = 1"), world.write("app/data.csv", "1"));
    let script = world.write("app/src/server.py", format!("import library\n{}", source(&world)));
    world.add("p", &["--write", &world.mkdir("app/out")], &[PYTHON, "app/src/server.py", &data]);
    world.write("app/data.csv", "2");
    let code = format!("library.N, read('{data}'), write('{}')", world.path("app/out/new"));
    assert_eq!(world.eval(&code), "ok: (1, '2', None)");
    has(world.eval(&format!("write('{script}c')")), "refused");
    world.ok(&["verify"]);

    tamper(&library, "1", "2");
    assert_stopped(&world, &library);
    tamper(&library, "2", "1");
    assert_stopped(&world, &world.write("app/src/json.py", ""));
}

#[test]
fn the_home_is_never_taken_for_a_package() {
    let world = World::new();
    world.write("package.json", "{}");
    let script = world.add_puppet(&[]);
    assert_eq!(world.eval(&format!("read('{}')", world.path("package.json"))), "refused: ENOENT");
    has(
        world.fails(&["add", "q", "--yes", "--code", "~", "--", PYTHON, &script]),
        "more than code",
    );
}

#[test]
fn code_names_a_folder_without_a_package_file() {
    let world = World::new();
    let library = world.write("app/library.py", "N = 1");
    let script = world.write("app/server.py", format!("import library\n{}", source(&world)));
    has(world.fails(&["add", "p", "--yes", "--", PYTHON, &script]), "No module named 'library'");
    world.add("p", &["--code", "app"], &[PYTHON, &script]);
    assert_eq!(world.eval("library.N"), "ok: 1");
    tamper(&library, "1", "2");
    assert_stopped(&world, &library);
}

#[test]
fn files_in_the_private_home_do_not_become_code() {
    let world = World::new();
    let script = world.add_puppet(&[]);
    let plant = "os.makedirs(d := __import__('site').getusersitepackages()), \
        write(d + '/x.pth', 'import sys; sys.planted = 1')";
    let mut free = Host::spawn(world.program(PYTHON).arg(&script), Era::Legacy);
    has(free.call("run", json!({"code": plant})), "ok");
    world.sh("/usr/bin/python3 -c 'import sys; sys.planted'");

    has(world.eval(plant), "ok");
    world.ok(&["shutdown"]);
    assert_eq!(world.eval("hasattr(sys, 'planted')"), "ok: False");
}

#[test]
fn a_link_to_a_script_with_a_shebang_is_followed() {
    let world = World::new();
    let text = source(&world).replace("#!/usr/bin/python3", "#!/usr/bin/env -S python3 -O");
    let script = world.executable("opt/server", text);
    symlink(&script, format!("{}/server", world.mkdir("bin"))).unwrap();
    add_with_path(&world, "bin", &["server"]).expect(0);
    assert_eq!(world.eval("sys.flags.optimize"), "ok: 1");
    tamper(&script, "is up", "is Up");
    assert_stopped(&world, &script);
}

#[test]
fn a_wrapper_is_refused_and_a_lack_of_pinned_code_is_told() {
    let world = World::new();
    let script = world.fixture("puppet.py");
    let add = |line: &[&str]| world.fails(&[&["add", "p", "--yes", "--"], line].concat());
    for line in [["env", "A=1", &script], ["timeout", "9", &script], ["bash", "-ec", &script]] {
        has(add(&line), "give variables with `--env`");
    }
    has(add(&[PYTHON, "-c", "pass"]), "no code is pinned");
}

#[test]
fn a_script_is_pinned_behind_options_and_other_programs() {
    let world = World::new();
    let puppet = world.fixture("puppet.py");
    let shell = world.write("start.sh", format!("exec {PYTHON} {puppet} # one"));
    world.add("p", &["--read", "code"], &["bash", "-e", "start.sh"]);
    tamper(&shell, "one", "two");
    assert_stopped(&world, &shell);

    // One that mcpctl knows nothing of.
    let homes = [world.write("other.py", source(&world)), puppet.clone()].map(|script| {
        world.ok(&["remove", "p"]);
        world.add("p", &[], &["prlimit", PYTHON, &script]);
        world.json(&["show", "p"])["home"].clone()
    });
    assert_ne!(homes[0], homes[1]);
    tamper(&puppet, "is up", "is Up");
    assert_stopped(&world, &puppet);
}

#[test]
fn a_venv_is_pinned_with_its_packages() {
    let world = World::new();
    world.sh("/usr/bin/python3 -m venv --without-pip venv");
    let site = world.sh("echo venv/lib/*/site-packages");
    let module = world.write(&format!("{}/served.py", site.trim()), source(&world));
    world.add("p", &[], &["venv/bin/python", "-m", "served"]);
    assert_eq!(world.eval("sys.prefix"), format!("ok: {}", world.path("venv")));
    tamper(&module, "is up", "is Up");
    assert_stopped(&world, &module);
}

#[test]
fn what_an_interpreter_imports_from_elsewhere_is_pinned() {
    let world = World::new();
    world.sh("/usr/bin/python3 -m venv --without-pip venv; mkdir -p ws/node_modules; ln -s ../lib ws/node_modules");
    let site = world.sh("echo venv/lib/*/site-packages");
    let editable = world.write("project/src/served.py", source(&world));
    let pointers = format!("{}\n{}\n", world.path("project/src"), world.mkdir("private"));
    world.write(&format!("{}/served.pth", site.trim()), pointers);
    let (script, sibling) = (world.fixture("puppet.py"), world.write("code/sibling.py", "# is up"));
    let start = format!("#!{}", install_interpreter(&world, "conda"));
    let stub =
        world.executable("conda/bin/served", source(&world).replace("#!/usr/bin/python3", &start));
    symlink(world.mkdir("private"), format!("{}/site-packages", world.mkdir("conda/lib/link")))
        .unwrap();
    let installed = world.write("conda/lib/python3/site-packages/module.py", "# is up");
    let linked = world.write("ws/lib/index.js", "// is up");
    let runner = world.write(
        "tool/node_modules/tsx/cli.py",
        "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')",
    );
    let launcher = world.write("tool/launch", world.read("tool/node_modules/tsx/cli.py"));
    let command = world.executable("bin/served", source(&world));
    let wrapper = world.write("tool/run.sh", format!("exec {PYTHON} \"$@\""));
    let search_path = format!("PYTHONPATH={}", world.path("project/src"));
    for (flags, command, file) in [
        (
            &["--read", "project", "--env", &search_path][..],
            &[PYTHON, "-m", "served"][..],
            &editable,
        ),
        (&["--read", "code"], &[PYTHON, &script], &sibling),
        (&[], &[&stub], &installed),
        (&["--read", "ws"], &[PYTHON, &world.write("ws/app/server", source(&world))], &linked),
        (&["--read", "code"], &[PYTHON, &runner, &script], &script),
        (&["--read", "bin"], &[PYTHON, &launcher, &command], &command),
        (&["--read", "code"], &["bash", &wrapper, &script], &script),
        (&["--read", "project"], &["venv/bin/python", "-m", "served"], &editable),
    ] {
        world.add("p", flags, command);
        has(world.eval(&format!("os.listdir('{}')", world.path("private"))), "refused");
        tamper(file, "is up", "is Up");
        has(world.fails(&["verify", "p"]), file);
        tamper(file, "is Up", "is up");
        world.ok(&["remove", "p"]);
    }

    world.add("p", &["--write", "code"], &[PYTHON, &script]);
    assert_eq!(world.eval(&format!("write('{sibling}')")), "ok: None");
    world.ok(&["verify", "p"]);
}

#[test]
fn code_that_a_script_is_given_is_pinned_unless_it_may_write_it() {
    let world = World::new();
    world.sh("mkdir site plugins; touch site/setup.py");
    let script = world.executable("app/served.py", source(&world));
    let plugin = world.write("plugins/a.py", "# is up");
    world.add("p", &["--read", "plugins", "--write", "site"], &[&script, &plugin, "site/setup.py"]);
    world.sh("echo more | tee site/setup.py");
    world.ok(&["verify", "p"]);
    tamper(&plugin, "is up", "is Up");
    has(world.fails(&["verify", "p"]), &plugin);

    let (command, data) =
        (world.write("bin/served", source(&world)), world.executable("site/db", ""));
    world.add("q", &["--write", "site"], &[PYTHON, &command, &data]);
    world.write("site/db", "more");
    world.ok(&["verify", "q"]);
}

#[test]
fn a_file_that_a_script_is_given_does_not_open_its_package() {
    let world = World::new();
    let (script, given) = (world.fixture("puppet.py"), world.write("work/src/a.py", ""));
    let manifest = world.write("work/pyproject.toml", "# is up");
    world.add("p", &["--read", &given], &[PYTHON, &script, &given]);
    has(world.eval(&format!("read('{manifest}')")), "refused");

    world.add("q", &["--read", "work"], &[PYTHON, &script, &given]);
    tamper(&manifest, "is up", "is Up");
    has(world.fails(&["verify", "q"]), &manifest);
}

#[test]
fn what_a_runner_starts_is_pinned_or_refused() {
    let world = World::new();
    let runner = world.write(
        "tool/node_modules/tsx/cli.py",
        "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')",
    );
    let (server, preload) =
        (world.write("app/src/served.py", source(&world)), world.write("pre/a.py", ""));
    let [manifest, preloads_manifest] =
        ["app", "pre"].map(|folder| world.write(&format!("{folder}/pyproject.toml"), "# is up"));
    let refusal = |flags: &[&str], server| {
        world.fails(&[&["add", "p", "--yes"], flags, &["--", PYTHON, &runner, server]].concat())
    };
    has(refusal(&["--write", "app/src"], &server), "is the server's own code");
    for word in ["${project}/served.py", "${project}/served.py:app", "--import=${project}/a.py"] {
        has(refusal(&["--read", "${project}"], word), "other code in each project");
    }
    let data = world.executable("app/data/notes.db", "");
    world.add(
        "d",
        &["--write", "app/data"],
        &["sh", &world.write("app/run.sh", format!("exec {PYTHON} {server}")), &data],
    );

    world.add("p", &["--read", "app"], &[PYTHON, &runner, "--import", &preload, &server]);
    for file in [manifest, preloads_manifest] {
        tamper(&file, "is up", "is Up");
        has(world.fails(&["verify", "p"]), &file);
    }
}

/// An interpreter under the home that needs the `lib` beside its `bin`, as those of nvm and pyenv do.
fn install_interpreter(world: &World, prefix: &str) -> String {
    world.write(&format!("{prefix}/lib/part"), "of the runtime");
    let program = format!("{}/python3", world.mkdir(&format!("{prefix}/bin")));
    // By another process, since a file that this one had open for writing may fail to execute.
    world.sh(&format!("cp {PYTHON} {program}"));
    program
}

fn add_with_path(world: &World, folder: &str, command: &[&str]) -> Ran {
    let mut add = world.command(&[&["add", "p", "--yes", "--"], command].concat());
    Ran::of(add.env("PATH", format!("{}:/usr/bin:/bin", world.path(folder))))
}

#[test]
fn an_interpreter_from_the_shells_path_is_found_without_it() {
    let world = World::new();
    let interpreter = install_interpreter(&world, ".nvm/versions/v1");
    add_with_path(&world, ".nvm/versions/v1/bin", &["python3", &world.fixture("puppet.py")])
        .expect(0);
    let part = world.path(".nvm/versions/v1/lib/part");
    assert_eq!(world.eval("sys.executable"), format!("ok: {interpreter}"));
    assert_eq!(world.eval(&format!("read('{part}')")), "ok: of the runtime");
    has(world.eval(&format!("write('{part}')")), "refused");

    world.ok(&["shutdown"]);
    world.sh(&format!("rm {interpreter}; cp /bin/true {interpreter}"));
    assert_stopped(&world, &interpreter);
}

#[test]
fn a_version_managers_shim_is_seen_through() {
    let world = World::new();
    let interpreter = install_interpreter(&world, ".pyenv/versions/3");
    world.executable(".pyenv/shims/python3", "#!/bin/sh\nexit 9\n");
    world.sh(&format!(
        "mkdir .pyenv/bin; cd .pyenv/bin; printf '#!/bin/sh\\necho {interpreter}' >pyenv; chmod +x pyenv"
    ));
    add_with_path(&world, ".pyenv/shims", &["python3", &world.fixture("puppet.py")]).expect(0);
    assert_eq!(world.eval("sys.executable"), format!("ok: {interpreter}"));
}
