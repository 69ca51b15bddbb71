//! What every sandbox holds: the system's programs, and nothing of the machine's state.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use nix::unistd::{getgid, getuid};

use crate::mount;
use crate::plan::{Entry, Kind, Plan, Tier};

pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Where the program looks up names. The owner of the sandbox answers there.
pub const NAMESERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 153)), 53);
pub(crate) const HOSTNAME: &str = "mcpctl";

const PREFIXES: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];

/// Named one by one, because root's servers could read all of /etc, shadow included.
const SETTINGS: &[&str] = &[
    "/etc/alternatives",
    "/etc/ca-certificates/extracted",
    // Debian's launcher of Chromium stops without it.
    "/etc/chromium.d",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/timezone",
    "/sys/devices/system/cpu",
];

/// Runtimes whose packages keep a part of themselves in versioned folders of /etc.
const RUNTIME_SETTINGS: &[&str] = &["java", "perl", "php", "python"];

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Whether the operating system owns this path. Every sandbox sees those, read-only.
pub fn is_system(path: &Path) -> bool {
    PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}

pub(crate) fn entries(plan: &Plan) -> Vec<Entry> {
    let named = PREFIXES.iter().chain(SETTINGS).map(Into::into);
    let runtimes = fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
        RUNTIME_SETTINGS.iter().any(|name| entry.file_name().to_string_lossy().starts_with(name))
    });
    let shown = named.chain(runtimes.map(|entry| entry.path()));
    let mut entries: Vec<Entry> = shown.filter_map(|path| as_it_is(&path)).collect();

    entries.extend(DEVICES.iter().map(|path| Entry::new(path, Kind::Device)));
    for (name, target) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        let link = Kind::Link(format!("/proc/self/fd{target}").into());
        entries.push(Entry::new(format!("/dev/{name}"), link));
    }
    entries.push(Entry::new("/proc", Kind::Proc));
    match &plan.tier {
        Tier::Namespaces => entries
            .extend(["/tmp", "/var/tmp", "/dev/shm"].map(|path| Entry::new(path, Kind::Scratch))),
        Tier::Landlock { temporary } => entries.push(Entry::new(temporary, Kind::Scratch)),
    }
    // Without namespaces there is no UDP.
    let transport = if plan.has_namespaces() { "" } else { "options use-vc\n" };

    let (uid, gid) = (getuid(), getgid());
    let variable = |name| plan.env.get(name).map_or("", String::as_str).replace([':', '\n'], "_");
    let (user, home) = (variable("USER"), variable("HOME"));
    let texts = [
        ("/etc/passwd", format!("{user}:x:{uid}:{gid}:{user}:{home}:/bin/sh\n")),
        ("/etc/group", format!("{user}:x:{gid}:\n")),
        ("/etc/hosts", format!("127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
        ("/etc/resolv.conf", format!("nameserver {}\n{transport}", NAMESERVER.ip())),
    ];
    entries.extend(texts.map(|(path, text)| Entry::new(path, Kind::Text(text))));
    entries
}

/// A link stays a link: /bin leads into /usr, and the name of the time zone is read from one.
fn as_it_is(path: &Path) -> Option<Entry> {
    let kind = match fs::read_link(path) {
        Ok(target) => Kind::Link(target),
        Err(_) => mount::open(path).map(|_| Kind::Read).ok()?,
    };
    Some(Entry::new(path, kind))
}
