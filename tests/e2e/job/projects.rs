//! `${project}`, and the files inside a write grant that other programs trust.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::json;

use super::confinement::Trial;
use super::puppet::{has, lacks};
use crate::support::{Era, Host, World, eventually};

fn host_in(world: &World, folder: &str) -> Host {
    Host::spawn(world.command(&["connect"]).current_dir(folder), Era::Legacy).greet(json!({}))
}

fn each_host_has_its_own_project(world: &World) {
    let (one, two) = (world.repository("one"), world.repository("two"));
    world.add_puppet(&["--write", "${project}", "--env", "AT=${project}/x", "--share", "all"]);
    let [mut first, mut second, mut third] = [&one, &two, &one].map(|at| host_in(world, at));
    let remember = "listeners.append(1), write(os.environ['HOME'] + '/memory'), write('made')";
    has(first.eval(remember), "ok: ");
    assert_eq!(world.sh("ls one/made two"), "one/made\n\ntwo:\n");

    let recall = "read(os.environ['HOME'] + '/memory')";
    assert_eq!([third.eval("listeners"), third.eval(recall)], ["ok: [1]", "ok: written"]);
    assert_eq!([second.eval("listeners"), second.eval(recall)], ["ok: []", "refused: ENOENT"]);
    assert_eq!(second.eval("os.getcwd() + os.environ['AT']"), format!("ok: {two}{two}/x"));
    let others_home = first.eval("os.environ['HOME']").replace("ok: ", "");
    for path in [format!("{one}/made"), format!("{others_home}/memory")] {
        has(second.eval(&format!("read('{path}')")), "refused: ");
        assert_eq!(third.eval(&format!("read('{path}')")), "ok: written");
    }
}

#[test]
fn with_namespaces_each_host_has_its_own_project() {
    each_host_has_its_own_project(&World::new());
}

#[test]
fn without_namespaces_each_host_has_its_own_project() {
    let world = World::new();
    world.forgo_namespaces();
    each_host_has_its_own_project(&world);
}

#[test]
fn wide_and_hidden_folders_are_no_projects() {
    let world = World::new();
    world.add_puppet(&["--read", "${project}"]);
    std::os::unix::fs::symlink(&world.home, world.path("link")).unwrap();
    let hidden = [".ssh", ".config/editor", ".local/share/mcpctl"].map(|name| world.mkdir(name));
    let wide = ["", "..", "link", "/"].map(|name| world.path(name));
    for folder in hidden.iter().chain(&wide) {
        has(host_in(&world, folder).refused("p__run", json!({})), "a project is not");
    }
    assert!(world.json(&["status"])["daemon"]["servers"][0]["failure"].is_null());
    assert_eq!(host_in(&world, &world.mkdir("work")).eval("1"), "ok: 1");
}

#[test]
fn trusted_files_are_read_only_and_git_still_commits() {
    let world = World::new();
    let files = ["app/.mcp.json", "app/.claude/settings.json", "app/.envrc", ".vscode/tasks.json"];
    for file in files {
        world.write(&format!("work/{file}"), "");
    }
    let (work, app) = (world.path("work"), world.repository("work/app"));
    let before = world.sh("find work");
    let mut trial = Trial::new(&world, &[], &["--write", &work]);
    assert_eq!(world.sh("find work"), before);

    let git = "git -c user.name=A -c user.email=a@example.com";
    let commit = format!("cd {app} && echo 1 >new && git add new && {git} commit -qm Second");
    assert_eq!(trial.allows(&format!("os.system('{commit}')")), "0");
    assert_eq!(world.sh("git -C work/app log -1 --format=%s"), "Second\n");

    for file in files.into_iter().chain(["app/.git/config", "app/.git/hooks/pre-commit"]) {
        trial.refuses(&format!("open('{work}/{file}', 'a').close()"));
    }
    trial.refuses(&format!("os.link('{app}/.git/config', '{app}/.git/hard')"));
    for path in ["app/.git/hooks", "app/.git/config", "app/.git", "app/.claude", "app"] {
        let (here, there) = (format!("'{work}/{path}'"), format!("'{work}/{path}-moved'"));
        trial.refuses(&format!("os.rename({here}, {there}), os.rename({there}, {here})"));
    }
}

#[test]
fn what_the_user_replaces_or_creates_is_left_alone_and_guarded() {
    let world = World::new();
    let app = world.repository("app");
    let mut trial = Trial::new(&world, &[], &["--write", &app]);
    trial.allows("listeners.append(1)");
    for (change, file) in [
        ("git config user.name Other", ".git/config"),
        ("git config user.name Third", ".git/config"),
        ("rm -r .git/hooks; mkdir .git/hooks", ".git/hooks/pre-commit"),
        ("echo {} >.mcp.json", ".mcp.json"),
        ("mkdir .claude", ".claude/settings.json"),
        ("mv .git old; git init -q", ".git/config"),
    ] {
        world.sh(&format!("cd app; {change}; touch {file}"));
        // Without O_CREAT, so that the next change is not put down to the server.
        trial.refuses(&format!("os.close(os.open('{app}/{file}', os.O_WRONLY))"));
    }
    assert_eq!(trial.allows("listeners"), "[1]");
    lacks(world.sh("find app"), "set-aside");
}

/// `code` runs in the granted folder, and leaves something at `name`.
#[track_caller]
fn is_set_aside(world: &World, grant: &str, name: &str, code: &str) {
    world.add_puppet(&["--write", grant]);
    let mut host = world.host(Era::Legacy);
    assert_eq!(host.eval(&format!("os.chdir('{grant}') or write('harmless')")), "ok: None");
    // It never answers, so only being stopped ends the call.
    let code = format!("{code}, __import__('signal').pause()");
    has(host.refused("p__run", json!({"code": code})), "set aside");

    let path = format!("{grant}/{name}");
    assert!(fs::symlink_metadata(&path).is_err());
    let aside = world.sh(&format!("ls -d {path}.set-aside-by-mcpctl-*"));
    let why = world.ok(&["why", "p"]);
    has(&why, &format!("SUSPICIOUS created {path}"));
    has(&why, aside.trim());
    has(world.ok(&["list"]), "set aside");
}

#[test]
fn a_trusted_file_that_the_server_creates_is_set_aside() {
    for (name, code) in [
        (".mcp.json", "write('.mcp.json')"),
        (".envrc", "os.rename('harmless', '.envrc')"),
        (".envrc", "os.link('harmless', '.envrc')"),
        (".claude", "os.symlink('.', '.claude')"),
        (".git/commondir", "write('.git/commondir')"),
        (".mcp.json", "write('.mcp.json'), os._exit(0)"),
    ] {
        let world = World::new();
        is_set_aside(&world, &world.repository("app"), name, code);
    }
}

#[test]
fn a_credential_folder_that_the_server_creates_is_set_aside() {
    for (name, code) in [
        (".ssh", "os.mkdir('.ssh')"),
        (".cargo/env", "os.mkdir('c'), write('c/env'), os.rename('c', '.cargo')"),
    ] {
        let world = World::new();
        is_set_aside(&world, world.home.to_str().unwrap(), name, code);
    }
}

#[test]
fn a_repository_whose_name_is_not_text_is_guarded_too() {
    let world = World::new();
    let work = world.mkdir("work");
    fs::rename(world.repository("app"), Path::new(&work).join(OsStr::from_bytes(b"caf\xe9")))
        .unwrap();
    let mut trial = Trial::new(&world, &[], &["--write", &work]);
    trial.allows(&format!("write(b'{work}/caf\\xe9/new')"));
    trial.refuses(&format!("open(b'{work}/caf\\xe9/.git/config', 'a').close()"));
    let code = format!("write(b'{work}/caf\\xe9/.envrc'), __import__('signal').pause()");
    has(trial.confined.refused("p__run", json!({"code": code})), "set aside");
    eventually("the user is told", || world.ok(&["why", "p"]).contains("SUSPICIOUS created"));
}

#[test]
fn settings_that_a_repository_includes_are_read_only_with_their_hooks() {
    let world = World::new();
    let shared =
        world.write("work/shared", "[include]\npath = shared\n[core]\nhooksPath = ~/work/own");
    let (hook, work) = (world.write("work/own/pre-push", ""), world.repository("work"));
    let inner = world.repository("work/inner");
    world.write("work/inner/ci/pre-push", "");
    world.sh("git config --file work/common core.hooksPath ci
        for each in work/inner work; do git -C $each config include.path ~/work/common; done
        git -C work config --add include.path ../shared");
    let mut trial = Trial::new(&world, &[], &["--write", &work]);
    trial.allows(&format!("write('{work}/notes')"));
    trial.refuses(&format!("open('{shared}', 'a').close()"));
    trial.refuses(&format!("write('{hook}')"));
    trial.refuses(&format!("write('{inner}/ci/pre-push')"));
}

#[test]
fn hooks_kept_in_the_working_tree_are_read_only_too() {
    let world = World::new();
    let (named, linked) =
        (world.write("work/ci/hooks/pre-push", ""), world.write("work/check.sh", ""));
    let work = world.repository("work");
    world.sh(
        "cd work; git config core.hooksPath ci/hooks; ln -s ../../check.sh .git/hooks/pre-commit",
    );
    let mut trial = Trial::new(&world, &[], &["--write", &work]);
    trial.allows(&format!("write('{work}/ci/notes')"));
    trial.refuses(&format!("write('{named}')"));
    trial.refuses(&format!("write('{linked}')"));
}
