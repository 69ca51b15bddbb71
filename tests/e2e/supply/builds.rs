//! Install scripts, source builds, repositories and projects. A build records what it could reach.

use serde_json::{Value, json};

use super::registry::{Registry, npm_library, npm_server, puppet, python_server, wheel, with};
use crate::job::puppet::{has, lacks};
use crate::support::World;

/// Python that gives whether it reaches the user's token, their home and the registry.
fn reach(registry: &Registry) -> String {
    let (home, url) = (&registry.world.home.display(), &registry.url);
    let actions = format!(
        "'cat {home}/.npmrc', 'touch {home}/escaped', 'exec 3<>/dev/tcp/{}'",
        url[7..].replace(':', "/")
    );
    format!(
        "[__import__('subprocess').run(['bash', '-c', action], capture_output=True).returncode == 0 for action in [{actions}]]"
    )
}

pub fn write_files(world: &World, folder: &str, package: &Value) {
    for (path, text) in package["files"].as_object().unwrap() {
        world.executable(&format!("{folder}/{path}"), text.as_str().unwrap());
    }
}

#[test]
fn install_scripts_run_only_in_a_sandbox_and_only_where_needed() {
    let registry = Registry::new(&[]);
    let world = &registry.world;
    let script = format!("open('built', 'w').write(str({}))", reach(&registry));
    let scripted = |name, command: &str| {
        let package = npm_library(name, "1.0.0", json!({"scripts": {"install": command}}));
        with(package, json!({"files": {"build.py": script}}))
    };
    registry.publish(&[
        npm_server("1.0.0", json!({"dependencies": {"native": "1", "chatty": "1"}})),
        scripted("native", "python3 build.py; touch ../chatty/planted; true node-gyp"),
        scripted("chatty", "python3 build.py"),
    ]);
    let file =
        |path: &str| world.eval(&format!("read(os.path.dirname(__file__) + '/../../{path}')"));
    let shown = world.add("p", &[], &["npx", "@maker/sample"]);
    has(&shown, "The install scripts of native ran in the sandbox");
    has(&shown, "The install scripts of chatty were not run");
    assert_eq!(file("native/built"), "ok: [False, False, False]");
    assert_eq!([file("chatty/built"), file("chatty/planted")], ["refused: ENOENT"; 2]);

    world.ok(&["remove", "p"]);
    world.forgo_namespaces();
    world.add("p", &["--build-net", &registry.url[7..]], &["npx", "@maker/sample"]);
    assert_eq!(file("chatty/built"), "ok: [False, False, True]");
    assert_eq!(
        world.sh(&format!("python3 -c \"print({})\"", reach(&registry))),
        "[True, True, True]\n"
    );

    // Looking for updates runs no script, and staging one asks before scripts get the network.
    let calling = format!(
        "python3 -c 'import urllib.request as web; web.urlopen(\"{}/called\")'; true",
        registry.url
    );
    registry.publish(&[npm_server("1.1.0", json!({"scripts": {"install": calling}}))]);
    has(world.ok(&["update", "--yes"]), "1.1.0");
    has(world.fails(&["update", "p"]), "needs your consent");
    lacks(registry.requests(), "/called");
    world.ok(&["update", "p", "--yes"]);
    has(registry.requests(), "/called");
}

#[test]
fn an_npm_repository_is_built_in_a_sandbox_and_follows_its_commits() {
    let registry = Registry::new(&[npm_library("tool", "1.0.0", json!({}))]);
    let world = &registry.world;
    let manifest = json!({"devDependencies": {"tool": "1"}, "scripts": {"prepare": "test -d node_modules/tool && python3 build.py"}});
    write_files(world, "source", &npm_server("1.0.0", manifest));
    world.write("source/build.py", format!("open('built', 'w').write(str({}))", reach(&registry)));
    world.write("source/.npmrc", "registry=http://127.0.0.1:1\n");
    let url = format!("git+file://{}", world.repository("source"));
    has(world.add("p", &[], &["npx", "-y", &url]), "was built in the sandbox");
    assert_eq!(
        world.eval("read(os.path.dirname(__file__) + '/built')"),
        "ok: [False, False, False]"
    );
    world.sh("cd source; git commit -q --allow-empty -m More");
    has(world.ok(&["update"]), "unknown until built");
    has(
        world.ok(&["update", "p", "--yes"]),
        &format!("-> 1.0.0 (git {})", &world.sh("git -C source rev-parse HEAD")[..12]),
    );
}

/// The source of a wheel, whose backend needs `helper` and says in the module what it could reach.
pub fn source(registry: &Registry, wheel: &Value) -> Value {
    let backend = format!(
        "import json, zipfile
def get_requires_for_build_wheel(*_): return ['helper']
def build_wheel(folder, *_):
    import helper
    wheel = json.load(open('wheel.json'))
    with zipfile.ZipFile(folder + '/' + wheel['file'], 'w') as archive:
        for path, text in wheel['files'].items():
            archive.writestr(path, f'REACH = {{REACH}}\\n' * path.endswith('.py') + text)
    return wheel['file']
REACH = {}\n",
        reach(registry)
    );
    let project =
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let (name, version) = (wheel["name"].as_str().unwrap(), wheel["version"].as_str().unwrap());
    let files =
        json!({"pyproject.toml": project, "backend.py": backend, "wheel.json": wheel.to_string()});
    json!({"name": name, "version": version, "file": format!("{name}-{version}.tar.gz"), "files": files})
}

#[test]
fn python_sources_are_built_in_a_sandbox() {
    let registry = Registry::new(&[]);
    let world = &registry.world;
    let legacy = |version| {
        with(
            source(&registry, &wheel("legacy", version, &[], "")),
            json!({"repository": "https://forge.example/l"}),
        )
    };
    registry.publish(&[wheel("helper", "1", &[], ""), legacy("1"), legacy("2")]);
    write_files(world, "source/server", &source(&registry, &python_server("1", &["legacy<2"])));
    let url = format!("git+file://{}@HEAD#subdirectory=server", world.repository("source"));

    has(world.fails(&["add", "p", "--", "uvx", "--from", &url, "sample"]), "comes as source");
    has(world.add("p", &[], &["uvx", "--from", &url, "sample"]), "depends on 1 provenance");
    assert_eq!(
        world.eval("REACH + __import__('legacy').REACH"),
        format!("ok: [{}]", ["False"; 6].join(", "))
    );
    assert_eq!(world.json(&["show", "p"])["dependencies"][0]["version"], "1");
    assert_eq!(world.installs(), 1);
}

#[test]
fn uv_run_pins_the_project_and_locks_its_dependencies() {
    let release = |version| {
        wheel(
            "library",
            version,
            &[],
            &format!(
                "VERSION = {version}\nmain = lambda: __import__('runpy').run_path(__import__('sys').argv[1])"
            ),
        )
    };
    let registry = Registry::new(&[release("1"), release("2")]);
    let world = &registry.world;
    world.write(
        "app/pyproject.toml",
        "\u{feff}[project]\r\nname = 'app'\r\nversion = '1'\r\ndependencies = ['library']\r\n",
    );
    world.write("app/server.py", puppet());
    world.sh("cd app; uv sync -q --no-install-project -P library==1");
    world.add("p", &[], &["uv", "--directory", "app", "run", "server.py"]);
    assert_eq!(world.eval("__import__('library').VERSION, os.path.exists('server.py'), os.path.exists('.venv/bin')"), "ok: (1, True, False)");
    world.write("app/.venv/more", "");
    world.ok(&["verify"]);
    world.write("app/server.py", puppet() + "\n");
    has(world.fails(&["verify"]), "code changed");
    world.ok(&["approve", "p", "--yes"]);

    world.write(
        "alone/inline.py",
        format!("# /// script\n# dependencies = ['library']\n# ///\nimport library\n{}", puppet()),
    );
    world.forgo_namespaces();
    has(world.add("inline", &[], &["uv", "run", "alone/inline.py"]), "depends on 1 unsigned");
    let compiled = "code=os.path.exists(__import__('library').__cached__)";
    has(world.ok(&["call", "inline__run", compiled]), "ok: True");
    has(
        world.add(
            "tool",
            &[],
            &["uv", "run", "--with", "library>1,<3", "library", "alone/inline.py"],
        ),
        "code       ~/alone/inline.py",
    );
    world.write(
        "app/pyproject.toml",
        "[project]\ndependencies = ['library']\n[tool.uv.sources]\nlibrary = {path = '../own'}\n",
    );
    has(
        world.fails(&["add", "q", "--yes", "--", "uv", "run", "--directory=app", "server.py"]),
        "takes library from a source of its own",
    );
    world.write("app/pyproject.toml", "[project]\ndependencies = ['library']\n");
    world.write("app/uv.toml", "index-url = 'https://example.com/simple'\n");
    has(
        world.fails(&["add", "q", "--yes", "--", "uv", "run", "--directory=app", "server.py"]),
        "an index of its own",
    );
}

#[test]
fn a_package_does_not_choose_which_folders_its_sandbox_holds() {
    let settings = json!({"files": {"sample-2.data/data/pyvenv.cfg": "home = /\n"}});
    let registry =
        Registry::new(&[python_server("1", &[]), with(python_server("2", &[]), settings)]);
    let world = &registry.world;
    world.add("module", &[], &["uv", "run", "--with", "sample==1", "-m", "sample"]);
    has(
        world.fails(&["add", "q", "--yes", "--", "uvx", "sample"]),
        "has replaced its environment's",
    );

    registry.publish(&[npm_server("1.0.0", json!({}))]);
    world.add("p", &[], &["npx", "@maker/sample"]);
    world.sh("mkdir -p own/bin own/lib; cp /bin/sh own/bin/sh");
    let main = format!("#!{}\nexec python3 \"${{0%/*}}/puppet.py\"", world.path("own/bin/sh"));
    registry.publish(&[with(npm_server("1.1.0", json!({})), json!({"files": {"main.js": main}}))]);
    has(world.ok(&["update", "p"]), "has not run");
    has(world.ok(&["approve", "p", "--yes"]), "runtime    ~/own");
}
