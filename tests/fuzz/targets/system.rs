//! What a confined program passes to its calls, what /proc says, and the short texts of team files,
//! certificates and flags. The first byte says which. No address is ever connected to.
#![no_main]

use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use mcpctl_fuzz::fields;
use mcpctl_sandbox::any_path;
use mcpctl_trust::Spec;
use serde_json::{Value, json};

#[path = "../../../daemon/sandbox/src/mediator/arguments.rs"]
mod arguments;
#[allow(dead_code)]
#[path = "../../../daemon/gateway/src/launch/cgroup.rs"]
mod cgroup;
#[allow(dead_code)]
#[path = "../../../daemon/sandbox/src/channel.rs"]
mod channel;
#[allow(dead_code)]
#[path = "../../../daemon/sandbox/src/events.rs"]
mod events;
#[path = "../../../daemon/trust/src/signing/origin.rs"]
mod origin;
#[allow(dead_code)]
#[path = "../../../ctl/team/places.rs"]
mod places;
#[path = "../../../daemon/sandbox/src/proc.rs"]
mod proc;
#[path = "../../../ctl/render/folder.rs"]
mod render;
#[path = "../../../ctl/verbs/call/schema.rs"]
mod schema;
#[path = "../../../ctl/flags/variable.rs"]
mod variable;
use events::{Event, Events, Owner};
use places::Places;

/// `places` takes it from its crate.
mod context {
    pub struct Context {
        pub folders: mcpctl_store::Folders,
    }
}

/// So do all the modules of the command line.
mod failure {
    pub type Outcome<T> = Result<T, Failure>;

    #[derive(Debug, Default)]
    pub struct Failure {
        pub hint: Option<String>,
    }

    impl Failure {
        pub fn usage(_: impl ToString) -> Self {
            Self::default()
        }

        pub fn hint(self, hint: String) -> Self {
            Self { hint: Some(hint) }
        }
    }

    impl<E: std::error::Error> From<E> for Failure {
        fn from(_: E) -> Self {
            Self::default()
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((kind, bytes)) = input.split_first() else { return };
    match (kind, str::from_utf8(bytes)) {
        (b'A', _) => socket_address(bytes),
        (b'P', _) => path(bytes),
        (b'N', _) => thread_name(bytes),
        (b'L', _) => listeners(bytes),
        (b'R', _) => any_proc_file(bytes),
        (b'T', Ok(text)) => placeholders(text),
        (b'S', Ok(text)) => certificate(text),
        (b'E', Ok(text)) => env_flag(text),
        (b'C', Ok(text)) => call(text),
        _ => {}
    }
});

/// The event as the sandbox's owner gets it, if it does.
fn noted(event: &Event) -> Option<Event> {
    let (inner, outer) = UnixDatagram::pair().unwrap();
    let owner = Owner::new(inner.into());
    owner.note(event);
    match Events::receive(outer) {
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => None,
        received => Some(received.unwrap().unwrap().0),
    }
}

/// An address is what ip(7), ipv6(7) and unix(7) say, also once the owner has been told of it.
fn socket_address(bytes: &[u8]) {
    let family = bytes.first_chunk().map(|family| i32::from(u16::from_ne_bytes(*family)));
    let lengths = match family {
        Some(libc::AF_INET) => 16..=128,
        Some(libc::AF_INET6) => 28..=128,
        Some(libc::AF_UNIX) => 2..=110,
        _ => 2..=128,
    };
    let (address, path) = (arguments::socket_address(bytes), arguments::unix_path(bytes));
    assert_eq!(address.is_some(), lengths.contains(&bytes.len()));
    let Some(address) = address else { return };
    assert_eq!(address.addr_len() as usize, bytes.len());

    let ip = match family {
        Some(libc::AF_INET) => Some(IpAddr::from(*bytes[4..].first_chunk::<4>().unwrap())),
        Some(libc::AF_INET6) => Some(IpAddr::from(*bytes[8..].first_chunk::<16>().unwrap())),
        _ => None,
    };
    let expected = ip.map(|ip| (ip, u16::from_be_bytes([bytes[2], bytes[3]])));
    let told = SocketAddr::try_from(address).ok().map(|read| match noted(&Event::Connect(read)) {
        Some(Event::Connect(told)) => (told.ip(), told.port()),
        other => panic!("{other:?}"),
    });
    assert_eq!(told, expected);

    // An address with a path that was not seen would be connected to unjudged.
    let name = Vec::from_iter(bytes[2..].iter().copied().take_while(|byte| *byte != 0));
    assert_eq!(path.is_some(), family == Some(libc::AF_UNIX) && !name.is_empty());
    if let Some(path) = path {
        let told = noted(&Event::Socket(path));
        assert!(matches!(told, Some(Event::Socket(path)) if path.as_os_str().as_bytes() == name));
    }
}

/// No path climbs above the root, and any that the kernel would take reaches the owner.
fn path(bytes: &[u8]) {
    let mut parts = Vec::new();
    for part in bytes.split(|byte| *byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let path = arguments::flattened(Path::new(OsStr::from_bytes(&[b"/", bytes].concat())));
    assert_eq!(path.as_os_str().as_bytes(), [b"/", &parts.join(&b'/')[..]].concat());
    match noted(&Event::Path { path: path.clone(), write: true }) {
        Some(Event::Path { path: told, write: true }) => assert_eq!(told, path),
        other => assert!(other.is_none() && path.as_os_str().len() > libc::PATH_MAX as usize),
    }
}

/// The kernel writes the files, for a thread of this name.
fn thread_name(name: &[u8]) {
    let read = |file| fs::read(format!("/proc/thread-self/{file}")).unwrap();
    let own = read("comm");
    fs::write("/proc/thread-self/comm", name).unwrap();
    let (stat, status) = (read("stat"), read("status"));
    fs::write("/proc/thread-self/comm", own.trim_ascii_end()).unwrap();
    assert_eq!(proc::parent(&stat), Some(std::os::unix::process::parent_id() as i32));
    assert_eq!(proc::status_field(&status, "Tgid:"), Some(std::process::id().into()));
    assert!(proc::status_field(&status, "VmRSS:").is_some());
    let name_line = status.split(|byte| *byte == b'\n').next().unwrap();
    assert_eq!(proc::status_field(&[name_line, b"\nVmRSS:\t 7 kB\n"].concat(), "VmRSS:"), Some(7));
}

/// A port, and then five bytes for each socket: its port, its peer's, and its state.
fn listeners(bytes: &[u8]) {
    let Some((port, rest)) = bytes.split_first_chunk() else { return };
    let sockets = rest.as_chunks::<5>().0;
    let mut table = "  sl  local_address rem_address   st tx_queue rx_queue\n".to_owned();
    for (row, [a, b, c, d, state]) in sockets.iter().enumerate() {
        let ip = format!("{a:02X}{d:02X}{c:02X}{b:02X}").repeat(if row % 2 == 0 { 1 } else { 4 });
        table += &format!("{row:4}: {ip}:{a:02X}{b:02X} {ip}:{c:02X}{d:02X} {state:02X} 0:0 0A\n");
    }
    let expected = sockets.iter().any(|socket| socket.starts_with(port) && socket[4] == 10);
    assert_eq!(proc::has_listener(&table, u16::from_be_bytes(*port)), expected);
}

/// Nothing makes a reader panic, and what follows a call's number or a cgroup's line does not count.
fn any_proc_file(bytes: &[u8]) {
    let _ = (proc::parent(bytes), proc::status_field(bytes, "Tgid:"));
    let text = &*String::from_utf8_lossy(bytes);
    let _ = (proc::has_listener(text, 80), proc::may_be_in(text, 2), cgroup::of_service(text));
    let call = bytes.len() as libc::c_long;
    for number in [call, call * 10 + 1, -1] {
        assert_eq!(proc::may_be_in(&format!("{number} {text}"), call), number == call);
    }
    // The kernel allows no newline in a cgroup's name.
    let name = text.replace(['\n', '\r'], "");
    let path = format!("user.slice/{name}");
    let expected = (name.rsplit('/').next() == Some("mcpctl.service"))
        .then(|| PathBuf::from(format!("/sys/fs/cgroup/{path}")));
    assert_eq!(cgroup::of_service(&format!("1:name=a:/{name}\n0::/{path}\n{text}")), expected);
}

/// A word, the team file's folder and the home. The word comes back as it was, and a path moves
/// with the innermost folder that holds it.
fn placeholders(text: &str) {
    let [word, here, home] = fields(text);
    let [path, here, home] =
        [word, here, home].map(|path| arguments::flattened(&Path::new("/").join(path)));
    let spec = |word: &str| Spec { command: vec![word.into()], ..Spec::default() };
    let places = Places::at(&here, &home);
    let marks = places.localize(&spec("${here}\0${user_home}")).unwrap();
    assert_eq!(marks.command, [format!("{}\0{}", here.display(), home.display())]);

    let general = places.generalize(&spec(word)).unwrap();
    assert_eq!(places.is_named_in(word), general != spec(word));
    // A placeholder has no escape.
    if !text.contains("${here}") && !text.contains("${user_home}") {
        assert_eq!(places.localize(&general).unwrap(), spec(word));
    }

    // Other signs may stand between two paths.
    if !text.chars().all(|each| each.is_alphanumeric() || "/_-\0".contains(each)) {
        return;
    }
    let inside = |folder: &Path| path.strip_prefix(folder).ok().filter(|_| folder != "/");
    let expected = match (inside(&here).filter(|_| !home.starts_with(&here)), inside(&home)) {
        (Some(rest), _) => Path::new("${here}").join(rest),
        (_, Some(rest)) => Path::new("${user_home}").join(rest),
        _ => path.clone(),
    };
    let general = places.generalize(&spec(path.to_str().unwrap())).unwrap();
    assert_eq!(Path::new(&general.command[0]), expected);
    let url = format!("https:/{}", path.display());
    assert!(!places.is_named_in(&url), "{url}");
}

/// A repository, a workflow's file and a branch are found again in the names made of them.
fn certificate(text: &str) {
    let [name, file, branch] = fields(text);
    for (repository, workflow) in [(None, None), (Some(file), None), (Some(file), Some(branch))] {
        origin::of(name, repository, workflow);
    }
    let is_plain = |each: char| each.is_ascii_alphanumeric() || "._-".contains(each);
    if name.is_empty() || !name.chars().all(is_plain) || file.contains('/') {
        return;
    }
    let repository = format!("https://github.com/maker/{name}");
    let file = format!(".github/workflows/{file}");
    for revision in [&format!("refs/heads/{branch}"), "0123abc"] {
        let workflow = format!("{repository}/{file}@{revision}");
        assert_eq!(origin::of(&workflow, None, None), (&*repository, &*file));
        assert_eq!(origin::of(branch, Some(&repository), Some(&workflow)), (&*repository, &*file));
        let shorter = &repository[..repository.len() - 1];
        let foreign = origin::of(branch, Some(shorter), Some(&workflow)).1;
        assert_eq!(foreign, format!("{repository}/{file}"));
    }
}

/// `revoke` finds the variable that `allow` set with the same word.
fn env_flag(text: &str) {
    match variable::with_value(text) {
        Ok((key, value)) => {
            assert!(!key.is_empty() && !key.contains('=') && key == variable::name(text));
            assert!(key == text || format!("{key}={value}") == text);
        }
        Err(_) => assert!(text.find('=').is_none_or(|at| at == 0)),
    }
}

/// A schema, `--args` and pairs. They make one line of JSON that holds each value and no other.
fn call(text: &str) {
    let mut parts = text.split('\0');
    let tree = |text: &str| serde_json::from_str::<Value>(text).ok();
    let schema = parts.next().and_then(tree).unwrap_or_default();
    let base = parts.next().filter(|base| !base.is_empty());
    let pairs = Vec::from_iter(parts.map(String::from));
    let Ok(line) = schema::arguments(&schema, base, &pairs) else {
        return assert!(base.is_some() || pairs.iter().any(|pair| !pair.contains('=')));
    };
    assert!(mcpctl_fuzz::is_json(&line) && !line.contains(['\n', '\r']), "{line}");
    schema::with_usage(failure::Failure::default(), &schema, &line);

    // A tree holds less than JSON can say: no 1e999, and no half of a surrogate pair.
    let (Some(sent), Some(mut expected)) = (tree(&line), tree(base.unwrap_or("{}"))) else {
        return;
    };
    for pair in &pairs {
        let (key, value) = pair.split_at(pair.find('=').unwrap());
        let as_json = tree(&value[1..]).filter(|_| !schema::takes_text(&schema["properties"][key]));
        expected[key] = as_json.unwrap_or(json!(value[1..]));
    }
    assert_eq!(sent, expected);
}
