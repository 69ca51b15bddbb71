//! Drives tests/fixtures/registry, and makes packages for it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{World, source, tool};

pub const REPOSITORY: &str = "https://forge.example/maker/sample";

/// A user whose npm and uv know only this registry, and whose npm logs in to it.
pub struct Registry {
    pub world: World,
    pub url: String,
    server: Child,
}

impl Registry {
    pub fn new(catalog: &[Value]) -> Self {
        Self::for_user(World::new(), catalog)
    }

    pub fn for_user(mut world: World, catalog: &[Value]) -> Self {
        let mut server = world.program(tool("python/bin/python"));
        server
            .arg("-B")
            .arg(source("tests/fixtures/registry/server.py"))
            .arg(world.mkdir("registry"));
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("http://127.0.0.1:{port}");
        use_registry(&mut world, &url);
        let registry = Self { world, url, server };
        registry.publish(catalog);
        registry.trust(&registry.world);
        registry
    }

    pub fn publish(&self, catalog: &[Value]) {
        let next = self.world.write("registry/next", json!(catalog).to_string());
        fs::rename(next, self.world.path("registry/catalog.json")).unwrap();
    }

    /// Another user of the same registry.
    pub fn colleague(&self) -> World {
        let mut world = World::new();
        use_registry(&mut world, &self.url);
        self.trust(&world);
        world
    }

    fn trust(&self, world: &World) {
        let (mirror, root) = (format!("{}/tuf", self.url), self.world.path("registry/root.json"));
        world.ok(&["roots", "--refresh", "--mirror", &mirror, "--root", &root]);
    }

    /// Since the last call.
    pub fn requests(&self) -> String {
        let requests = self.world.read("registry/requests");
        self.world.write("registry/requests", "");
        requests
    }

    pub fn stop(&mut self) {
        let _ = self.server.kill().and(self.server.wait());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}

fn use_registry(world: &mut World, url: &str) {
    let settings = world.write(
        ".npmrc",
        format!("{}/:_authToken=registry-token\n", url.trim_start_matches("http:")),
    );
    let variables = [
        ("npm_config_userconfig", settings),
        ("npm_config_registry", url.into()),
        ("npm_config_cache", world.path("npm-cache")),
        ("npm_config_prefer_offline", "false".into()),
        ("npm_config_fetch_retries", "0".into()),
        ("UV_DEFAULT_INDEX", format!("{url}/simple")),
        ("UV_CACHE_DIR", world.path("uv-cache")),
        ("UV_HTTP_RETRIES", "0".into()),
        ("NO_PROXY", "127.0.0.1".into()),
    ];
    world.variables.extend(variables.map(|(key, value)| (key.into(), value)));
}

pub fn puppet() -> String {
    fs::read_to_string(source("tests/fixtures/puppet.py")).unwrap()
}

pub fn with(mut package: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        match value {
            Value::Object(_) if package[key].is_object() => {
                package[key] = with(package[key].take(), value.clone())
            }
            Value::Null => drop(package.as_object_mut().unwrap().remove(key)),
            _ => package[key] = value.clone(),
        }
    }
    package
}

pub fn npm_library(name: &str, version: &str, manifest: Value) -> Value {
    let manifest = with(json!({"name": name, "version": version}), manifest).to_string();
    json!({"name": name, "version": version, "files": {"package.json": manifest}})
}

/// The puppet as `@maker/sample`, with provenance. In it, `VERSION` is its version.
pub fn npm_server(version: &str, manifest: Value) -> Value {
    let launcher = "#!/usr/bin/env node
require('child_process').spawnSync('python3', [__dirname + '/puppet.py', ...process.argv.slice(2)], {stdio: 'inherit'});";
    let files =
        json!({"main.js": launcher, "puppet.py": format!("VERSION = '{version}'\n{}", puppet())});
    let package = npm_library(
        "@maker/sample",
        version,
        with(json!({"bin": {"sample": "main.js"}}), manifest),
    );
    with(package, json!({"files": files, "repository": REPOSITORY}))
}

pub fn wheel(name: &str, version: &str, needs: &[&str], module: &str) -> Value {
    let needs = String::from_iter(needs.iter().map(|need| format!("Requires-Dist: {need}\n")));
    let info = |file| format!("{name}-{version}.dist-info/{file}");
    let files = json!({
        format!("{name}.py"): module,
        info("METADATA"): format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"),
        info("WHEEL"): "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        info("entry_points.txt"): format!("[console_scripts]\n{name} = {name}:main\n"),
        info("RECORD"): "",
    });
    json!({"name": name, "version": version, "file": format!("{name}-{version}-py3-none-any.whl"), "files": files})
}

/// The puppet as `sample`, with provenance.
pub fn python_server(version: &str, needs: &[&str]) -> Value {
    let module = format!("VERSION = '{version}'\n{}main = int\n", puppet());
    with(wheel("sample", version, needs, &module), json!({"repository": REPOSITORY}))
}

impl World {
    pub fn installs(&self) -> usize {
        fs::read_dir(self.path(".local/share/mcpctl/code")).map_or(0, Iterator::count)
    }
}
