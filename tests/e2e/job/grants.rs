//! What stays closed inside a wide grant, and what a server keeps between runs.

use std::fs;
use std::os::unix::fs::symlink;

use super::confinement::{Tier, Trial, in_each_tier};
use super::puppet::{PYTHON, has};
use crate::support::{Era, World, eventually};

in_each_tier![
    a_read_grant_leaves_out_later_secrets;
    with namespaces: a_write_grant_leaves_out_secrets_and_code
];

fn a_write_grant_leaves_out_secrets_and_code(tier: Tier) {
    let world = World::new();
    let (home, other) = (world.path(""), world.write("other/server.py", ""));
    for secret in [".ssh/id", ".netrc", ".config/gh/hosts.yml", "dotfiles/aws/credentials"] {
        world.write(secret, "secret");
    }
    symlink("dotfiles/aws", world.path(".aws")).unwrap();
    fs::copy(world.fixture("puppet.py"), &other).unwrap();
    world.add("other", &[], &[PYTHON, &other]);
    let others_home = world.json(&["show", "other"])["home"].as_str().unwrap().to_owned();
    world.ok(&["call", "other__run", "code=write('data')"]);
    world.ok(&["shutdown"]);
    let mut trial = Trial::new(&world, tier, &["--write", &home]);

    trial.allows(&format!("write('{home}/.config/editor'), read('{other}')"));
    for path in [
        ".ssh/id",
        ".netrc",
        ".config/gh/hosts.yml",
        ".aws/credentials",
        "dotfiles/aws/credentials",
        ".config/mcpctl/servers/p.toml",
        ".local/share/mcpctl/locks/p.json",
    ] {
        trial.refuses(&format!("read('{home}/{path}')"));
    }
    trial.refuses(&format!("read('{others_home}/data')"));
    for path in
        [".ssh/authorized_keys", ".config/mcpctl/servers/new", "other/server.py", "code/puppet.py"]
    {
        trial.refuses(&format!("open('{home}/{path}', 'a').close()"));
    }
    // Moved aside, each would leave its name to an impostor.
    for path in [".ssh", ".netrc", ".aws", "dotfiles", "other", "code", ".config", ".local/share"] {
        let (here, there) = (format!("'{home}/{path}'"), format!("'{home}/{path}-moved'"));
        trial.refuses(&format!("os.rename({here}, {there}), os.rename({there}, {here})"));
    }
}

fn a_read_grant_leaves_out_later_secrets(tier: Tier) {
    let world = World::new();
    let (netrc, note) = (world.write(".netrc", "old"), world.write("notes/one", "open"));
    let mut trial = Trial::new(&world, tier, &["--read", &world.path("")]);
    trial.allows(&format!("read('{note}')"));

    fs::rename(world.write("next", "new"), &netrc).unwrap();
    for secret in [netrc, world.write(".ssh/id", "key"), world.write(".config/gh/hosts.yml", "key")]
    {
        trial.refuses(&format!("read('{secret}')"));
    }
}

#[test]
fn a_write_grant_comes_to_hide_later_secrets() {
    let world = World::new();
    let netrc = world.write(".netrc", "old");
    let mut trial = Trial::new(&world, &[], &["--write", &world.path("")]);

    fs::rename(world.write("next", "new"), &netrc).unwrap();
    for secret in [netrc, world.write(".ssh/id", "key"), world.write(".config/gh/hosts.yml", "key")]
    {
        let code = format!("read('{secret}')");
        eventually("it is covered", || trial.confined.eval(&code).starts_with("refused"));
        trial.control(&code);
    }
    trial.allows(&format!("read('{}')", world.write("later", "open")));
}

#[test]
fn start_up_files_are_guarded_where_their_links_lead() {
    let world = World::new();
    world.sh("mkdir -p dotfiles .config/fish; cd dotfiles; touch bashrc zshrc fish notes
        ln -s dotfiles/bashrc ~/.bashrc; ln -s dotfiles/zshrc ~/.zshrc
        ln -s ~/dotfiles/fish ~/.config/fish/config.fish");
    let mut trial = Trial::new(&world, &[], &["--write", "dotfiles", "--write", "~/.zshrc"]);
    let path = |name: &str| world.path(&format!("dotfiles/{name}"));
    for name in ["notes", "zshrc", "new"] {
        trial.allows(&format!("write('{}')", path(name)));
    }
    for name in ["bashrc", "fish"] {
        trial.refuses(&format!("write('{}')", path(name)));
    }
}

#[test]
fn moved_credentials_stay_hidden_when_mcpctl_is_moved_too() {
    let mut world = World::new();
    let (secret, open) =
        (world.write("cfg/gh/hosts.yml", "key"), world.write("cfg/editor", "open"));
    world.variables = [("MCPCTL_HOME", "own"), ("XDG_CONFIG_HOME", "cfg")]
        .map(|(name, folder)| (name.into(), world.path(folder)))
        .into();
    world.add_puppet(&["--read", "cfg"]);
    world.ok(&["shutdown"]);
    // As under a host that strips it.
    world.variables.pop();
    assert_eq!(world.eval(&format!("read('{open}')")), "ok: open");
    has(world.eval(&format!("read('{secret}')")), "refused");
}

#[test]
fn the_very_first_server_may_be_granted_the_home() {
    let world = World::new();
    world.add_puppet(&["--write", "~"]);
    let (note, own) = (world.write("note", "open"), world.path(".config/mcpctl/servers/p.toml"));
    assert_eq!(world.eval(&format!("read('{note}')")), "ok: open");
    assert_eq!(world.eval(&format!("read('{own}')")), "refused: ENOENT");
}

#[test]
fn a_read_grant_shows_files_made_later() {
    let world = World::new();
    world.add_puppet(&["--read", &world.mkdir("notes")]);
    let mut host = world.host(Era::Legacy);
    host.eval("1");
    assert_eq!(host.eval(&format!("read('{}')", world.write("notes/new", "text"))), "ok: text");
}

#[test]
fn a_credential_folder_opens_when_it_is_granted_itself() {
    let world = World::new();
    let (key, other) = (world.write(".ssh/id", "key"), world.write(".aws/credentials", "key"));
    let mut trial = Trial::new(&world, &[], &["--read", "~", "--read", "~/.ssh"]);
    trial.allows(&format!("read('{key}')"));
    trial.refuses(&format!("read('{other}')"));
    has(world.ok(&["show", "p"]), "~/.ssh (CREDENTIALS)");
}

#[test]
fn mcpctls_own_files_cannot_be_granted() {
    let world = World::new();
    let script = world.add_puppet(&[]);
    for path in ["~/.config/mcpctl", "~/.local/share/mcpctl/locks"] {
        has(
            world.fails(&["add", "q", "--yes", "--write", path, "--", PYTHON, &script]),
            "cannot grant",
        );
    }
}

#[test]
fn parts_of_etc_can_be_granted_but_not_all_of_it() {
    let world = World::new();
    world.add_puppet(&[]);
    has(world.fails(&["allow", "p", "--yes", "--read", "/etc"]), "name lookups");
    world.ok(&["allow", "p", "--yes", "--read", "/etc/shells"]);
    has(world.eval("read('/etc/shells')"), "/bin/sh");
}

#[test]
fn a_server_added_later_is_read_only_too() {
    let world = World::new();
    let other = world.write("desk/server.py", fs::read(world.fixture("puppet.py")).unwrap());
    let mut trial = Trial::new(&world, &[], &["--write", &world.path("desk")]);
    let append = format!("open('{other}', 'a').close()");
    trial.allows(&append);
    world.add("other", &[], &[PYTHON, &other]);
    trial.refuses(&append);
}

#[test]
fn a_grant_that_became_a_link_stops_the_launch() {
    for replaced in ["work/notes", "work"] {
        let world = World::new();
        let note = world.write("work/notes/one", "open");
        world.add_puppet(&["--read", "work/notes"]);
        let (path, aside) = (world.path(replaced), world.path("aside"));
        fs::rename(&path, &aside).unwrap();
        symlink(&aside, &path).unwrap();
        has(world.fails(&["call", "p__run"]), "become a link");

        fs::remove_file(&path).unwrap();
        fs::rename(&aside, &path).unwrap();
        world.ok(&["restart", "p"]);
        assert_eq!(world.eval(&format!("read('{note}')")), "ok: open");
    }
}

#[test]
fn the_private_home_belongs_to_one_server() {
    let world = World::new();
    let recall = "read(os.environ['HOME'] + '/memory')";
    let script = world.add_puppet(&[]);
    world.eval("write(os.environ['HOME'] + '/memory', 'kept'), write('/tmp/scrap')");
    world.ok(&["shutdown"]);
    assert_eq!(world.eval(recall), "ok: kept");
    assert_eq!(world.eval("read('/tmp/scrap')"), "refused: ENOENT");

    world.ok(&["remove", "p"]);
    world.add("p", &[], &[PYTHON, &world.write("stranger.py", fs::read(script).unwrap())]);
    assert_eq!(world.eval(recall), "refused: ENOENT");

    world.ok(&["remove", "p"]);
    world.add_puppet(&[]);
    assert_eq!(world.eval(recall), "ok: kept");

    world.ok(&["remove", "p", "--purge"]);
    world.add_puppet(&[]);
    assert_eq!(world.eval(recall), "refused: ENOENT");
}
