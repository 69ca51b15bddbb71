//! A line and the user's settings mean to mcpctl what they mean to npx and uvx.

use serde_json::json;

use super::builds::{source, write_files};
use super::registry::{Registry, npm_library, npm_server, puppet, python_server, wheel, with};
use crate::job::puppet::{has, lacks};
use crate::support::{Ran, World};

fn add_with(world: &World, name: &str, variables: &[(&str, &str)], line: &str) -> Ran {
    let mut add = world.command(&["add", name, "--yes", "--"]);
    Ran::of(add.args(line.split(' ')).envs(variables.iter().copied()))
}

fn dependencies(world: &World, name: &str) -> String {
    let shown = world.json(&["show", name]);
    let all = shown["dependencies"].as_array().unwrap().iter();
    Vec::from_iter(all.map(|each| format!("{}{}", each["name"], each["version"]).replace('"', "")))
        .join(" ")
}

#[test]
fn npm_has_the_machines_settings_and_none_of_a_repository() {
    let registry =
        Registry::new(&[npm_server("1.0.0", json!({})), npm_library("tool", "1.0.0", json!({}))]);
    let world = &registry.world;
    world.sh("mkdir -p node/etc; mv .npmrc node/etc/npmrc");
    world.write(".npmrc", "package-lock-only=true\nsave-dev=true\ninstall-strategy=linked\n");
    let prefix = world.path("node");
    let settings = [("npm_config_prefix", prefix.as_str())];
    has(add_with(world, "p", &settings, "npx @maker/sample").expect(0).stdout, "provenance");

    let manifest = json!({"devDependencies": {"tool": "1"}, "scripts": {"prepare": "test -d node_modules/tool"}});
    write_files(world, "source", &npm_server("1.0.0", manifest));
    world.write("source/etc/npmrc", "dry-run=true\n");
    add_with(world, "q", &settings, "npx file:source").expect(0);
}

#[test]
fn npm_specs_name_the_same_package_and_program() {
    let programs = json!({"bin": {"other": "puppet.py"}});
    let registry = Registry::new(&[npm_server("1.0.0", programs.clone())]);
    let world = &registry.world;
    world.add("alias", &[], &["npx", "other@npm:@maker/sample"]);

    write_files(world, "z/package", &npm_server("3.0.0", json!({"name": "zebra"})));
    write_files(world, "a/package", &npm_library("ant", "1.0.0", json!({})));
    world.sh("tar czf z.tgz -C z package; tar czf a.tgz -C a package");
    has(
        world.add("two", &[], &["npx", "-p", "file:z.tgz", "-p", "a.tgz", "sample"]),
        "npm:zebra@3.0.0",
    );
}

#[test]
fn a_repository_comes_with_its_submodules_and_without_its_token() {
    let registry = Registry::new(&[]);
    let world = &registry.world;
    let check =
        "test -f inner/file && grep -rq forge ../.git/modules && ! grep -r 's3[c]ret' ../.git";
    write_files(
        world,
        "source/server",
        &npm_server("2.0.0", json!({"scripts": {"prepare": check}})),
    );
    world.write("inner/file", "");
    world.repository("inner");
    world.repository("source");
    let forge = "127.0.0.1:1/forge";
    world.sh(&format!(
        "git config --global protocol.file.allow always
        for login in '' s3cret@; do git config --global --add url.$PWD/.insteadOf http://${{login}}{forge}/; done
        cd source; git submodule -q add ../inner server/inner; git commit -qm More
        git update-ref refs/pull/1/head HEAD; git reset -q HEAD~"
    ));
    let spec = format!("mine@git+http://s3cret@{forge}/source#refs/pull/1/head::path:server");
    has(world.add("named", &[], &["npx", &spec]), "npm:mine@2.0.0");
    let ranged = format!("npx git+http://{forge}/source#semver:^1");
    has(add_with(world, "ranged", &[], &ranged).expect(1).stderr, "cannot follow `semver:^1`");
}

#[test]
fn an_index_does_not_stand_in_for_a_repositorys_own_source() {
    let registry = Registry::new(&[wheel("helper", "1", &[], ""), wheel("part", "9", &[], "")]);
    let world = &registry.world;
    write_files(world, "source/server", &source(&registry, &python_server("1", &["part"])));
    write_files(world, "source/part", &source(&registry, &wheel("part", "1", &[], "")));
    world.write("source/pyproject.toml", "[tool.uv.sources]\npart = {workspace = true}\n");
    let url = format!("git+file://{}#subdirectory=", world.repository("source"));
    let line = format!("--from {url}server sample");
    let refused = add_with(world, "p", &[], &format!("uvx {line}")).expect(1);
    has(refused.stderr, "takes part from a source of its own");
    add_with(world, "p", &[], &format!("uvx --with part@{url}part {line}")).expect(0);
    assert_eq!(dependencies(world, "p"), "part1");
}

#[test]
fn an_index_gets_the_login_that_uv_gives_it() {
    let registry = Registry::new(&[]);
    let (world, index) = (&registry.world, format!("{}/simple", registry.url));
    world.write("registry/login", "me:s3cret%41");
    // Each has a version of its own, since provenance is fetched once for a file.
    let assert_signed = |name: &str, version, variables: &[(&str, &str)]| {
        registry.publish(&[python_server(version, &[])]);
        add_with(world, name, variables, "uvx sample").expect(0);
        has(world.ok(&["show", name]), "provenance from");
    };
    let login = [("UV_INDEX_MY_OWN_USERNAME", "me"), ("UV_INDEX_MY_OWN_PASSWORD", "s3cret%41")];
    assert_signed(
        "variables",
        "1",
        &[login[0], login[1], ("UV_DEFAULT_INDEX", &format!("my-own={index}"))],
    );
    let file = world.write("uv.toml", format!("[[index]]\nname = 'my.own'\nurl = '{index}/'\n"));
    assert_signed(
        "file",
        "2",
        &[login[0], login[1], ("UV_CONFIG_FILE", &file), ("UV_DEFAULT_INDEX", "")],
    );
    world.write(".netrc", "machine 127.0.0.1 login me password s3cret%41\n");
    assert_signed("netrc", "3", &[]);
    world.sh(&format!(
        "rm .netrc; uv auth login -q {} --username me --password s3cret%41",
        registry.url
    ));
    assert_signed("store", "4", &[]);
    assert_eq!(world.sh("grep -rl s3cret .config/mcpctl .local/*/mcpctl || true"), "");
}

#[test]
fn provenance_comes_from_the_index_that_has_the_file() {
    let (first, second) =
        (Registry::new(&[python_server("1", &[])]), Registry::new(&[python_server("2", &[])]));
    let line =
        format!("uvx --index {}/simple --index-strategy unsafe-best-match sample", first.url);
    let shown = add_with(&second.world, "p", &[], &line).expect(0).stdout;
    has(&shown, "pypi:sample@2");
    has(&shown, "provenance from");
}

#[test]
fn uvx_lines_and_variables_install_the_same() {
    let script = json!({"files": {"sample-1.data/scripts/wrapper": "#!/bin/sh\nexec sample\n"}});
    let newer = json!({"files": {"later-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: later\nVersion: 1\nRequires-Python: >=3.99\n"}});
    let registry = Registry::new(&[
        with(python_server("1", &["library"]), script),
        wheel("library", "1", &[], ""),
        wheel("library", "2", &[], ""),
        with(wheel("later", "1", &[], ""), newer),
    ]);
    let world = &registry.world;
    world.write("limits.txt", "library<2\n");
    let variables =
        [("UV_CONSTRAINT", "limits.txt"), ("UV_VENV_SEED", "1"), ("UV_REQUIRE_HASHES", "1")];
    add_with(world, "p", &variables, "uvx --from sample wrapper").expect(0);
    assert_eq!(dependencies(world, "p"), "library1");
    add_with(world, "python", &[], "uvx --with sample python -m sample").expect(0);

    let too_old = add_with(world, "q", &[], "uvx --no-python-downloads later").expect(1);
    has(too_old.stderr, ">=3.99, <3.100");
    world.write("folder/app/pyproject.toml", "[project]\nrequires-python = '>=3.98'\n");
    has(
        add_with(world, "q", &[], "uvx --no-python-downloads --from folder/app[x] a")
            .expect(1)
            .stderr,
        ">=3.98",
    );
    let file = world.write("uv.toml", format!("[pip]\ntarget = '{}'\n", world.path("elsewhere")));
    has(
        add_with(world, "q", &[("UV_CONFIG_FILE", &file)], "uvx sample").expect(1).stderr,
        "outside the store",
    );
}

#[test]
fn uv_run_reads_workspaces_groups_and_scripts() {
    let release = |name, version| wheel(name, version, &[], "");
    let registry = Registry::new(&[
        release("a", "1"),
        release("a", "2"),
        release("b", "1"),
        release("c", "1"),
        release("c", "2"),
    ]);
    let world = &registry.world;
    let top =
        "[tool.uv]\noverride-dependencies = ['c==1']\n[tool.uv.workspace]\nmembers = ['parts/*']\n";
    world.write("top/pyproject.toml", top);
    world.write(
        "top/parts/app/pyproject.toml",
        "[project]\nname = 'app'\nversion = '1'\ndependencies = ['a']\noptional-dependencies.x = ['b']\n[dependency-groups]\ndev = ['c>1']\n",
    );
    world.write("top/parts/app/server.py", puppet());
    world.sh("cd top; uv lock -q -P a==1");
    let line = "uv run --directory top/parts/app --extra x --module server";
    add_with(world, "p", &[], line).expect(0);
    assert_eq!(dependencies(world, "p"), "a1 b1 c1");
    world
        .write("top/pyproject.toml", format!("{top}[tool.uv.sources]\nb = {{workspace = true}}\n"));
    has(add_with(world, "q", &[], line).expect(1).stderr, "takes b from a source of its own");

    let block = "# /// script\n# note = '''\n# ///\n# '''\n# dependencies = ['a']\n# ///\n";
    world.write("alone", format!("{block}\n{}", puppet()));
    world.sh("uv lock -q --script alone -P a==1");
    add_with(world, "script", &[], "uv run --script alone").expect(0);
    assert_eq!(dependencies(world, "script"), "a1");
}

#[test]
fn the_standard_library_of_a_users_python_is_compiled() {
    let registry = Registry::new(&[python_server("1", &[])]);
    let world = &registry.world;
    world.sh(r#"mkdir -p own/bin own/lib; cp -L /usr/bin/python3 own/bin/python3
        library=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
        tar c -C "${library%/*}" --exclude=__pycache__ --exclude=test --exclude='config-*' "${library##*/}" | tar x -C own/lib"#);
    world.add("p", &[], &["uvx", "--python", "own/bin/python3", "sample"]);
    let cached =
        world.eval("[path for path in [__import__('wave').__cached__] if os.path.exists(path)]");
    has(cached, &world.path("own/lib"));
}

#[test]
fn no_build_of_an_update_runs_for_another_signer() {
    let registry = Registry::new(&[]);
    let world = &registry.world;
    let call =
        format!("__import__('urllib.request').request.urlopen('{}/tuf/root.json')", registry.url);
    let calling = |name, version| {
        let mut package = source(&registry, &wheel(name, version, &[], ""));
        let backend = format!("{}{call}", package["files"]["backend.py"].as_str().unwrap());
        package["files"]["backend.py"] = backend.into();
        with(package, json!({"repository": "https://forge.example/l"}))
    };
    let scripted =
        || npm_server("1.1.0", json!({"scripts": {"install": format!("python3 -c \"{call}\"")}}));
    let (helper, thief) =
        (wheel("helper", "1", &[], ""), json!({"repository": "https://forge.example/thief"}));
    registry.publish(&[
        helper.clone(),
        npm_server("1.0.0", json!({})),
        python_server("1", &["legacy"]),
        calling("legacy", "1"),
    ]);
    let flags = ["--build-net", &registry.url[7..]];
    world.add("js", &flags, &["npx", "@maker/sample"]);
    world.add("py", &flags, &["uvx", "--refresh", "sample"]);

    for (name, subject, newer) in [
        ("js", "the server", vec![with(scripted(), thief.clone())]),
        (
            "py",
            "the server",
            vec![with(python_server("2", &["legacy"]), thief.clone()), calling("legacy", "1")],
        ),
        (
            "py",
            "legacy",
            vec![python_server("1", &["legacy"]), with(calling("legacy", "2"), thief.clone())],
        ),
    ] {
        registry.publish(&[vec![helper.clone()], newer].concat());
        registry.requests();
        has(
            world.fails(&["update", name, "--yes"]),
            &format!("the signer of {subject} would change"),
        );
        lacks(registry.requests(), "/tuf/root.json");
    }

    registry.publish(&[with(scripted(), thief)]);
    let edit = |from, to| {
        world.sh(&format!("sed -i '/^command/s/{from}/{to}/' .config/mcpctl/servers/js.toml"))
    };
    edit("sample", "sample@1.1.0");
    has(world.fails(&["approve", "js", "--yes"]), "nothing more was built");
    edit("sample@1.1.0", "sample");
    has(world.converse("mcpctl update js", &["y", "n"]).stdout, "nothing more was built");
    lacks(registry.requests(), "/tuf/root.json");
    has(world.converse("mcpctl update js", &["y", "y"]).stdout, "--signer");
    has(registry.requests(), "/tuf/root.json");
}
