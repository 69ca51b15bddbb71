//! What a server cannot do, under each kind of sandbox.

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getuid};
use serde_json::json;

use super::puppet::{PYTHON, has, lacks};
use crate::support::{Era, Host, Ran, World, descendants, eventually, program};

/// The variables that make a daemon choose a kind of sandbox, and perhaps [`NO_NAMESPACES`].
pub type Tier = &'static [(&'static str, &'static str)];

/// This one goes into daemon.toml.
pub const NO_NAMESPACES: (&str, &str) = ("namespaces", "false");

pub fn has_namespaces(tier: Tier) -> bool {
    !tier.contains(&NO_NAMESPACES)
}

/// Runs each named function as a test, once for each tier. The `bare` ones have no namespaces.
macro_rules! in_each_tier {
    ($($test:ident),* $(,)?) => {
        in_each_tier![$($test),*; with namespaces:];
    };
    ($($test:ident),*; with namespaces: $($mounting:ident),* $(,)?) => {
        in_each_tier!(@ newest, &[], $($test)* $($mounting)*);
        in_each_tier!(@ landlock_1, &[("MCPCTL_MAX_LANDLOCK_ABI", "1")], $($test)* $($mounting)*);
        in_each_tier!(@ landlock_4, &[("MCPCTL_MAX_LANDLOCK_ABI", "4")], $($test)* $($mounting)*);
        in_each_tier!(@ landlock_6, &[("MCPCTL_MAX_LANDLOCK_ABI", "6")], $($test)* $($mounting)*);
        in_each_tier!(@ bare_newest, &[$crate::job::confinement::NO_NAMESPACES], $($test)*);
        in_each_tier!(@ bare_1, &[$crate::job::confinement::NO_NAMESPACES, ("MCPCTL_MAX_LANDLOCK_ABI", "1")], $($test)*);
        in_each_tier!(@ bare_4, &[$crate::job::confinement::NO_NAMESPACES, ("MCPCTL_MAX_LANDLOCK_ABI", "4")], $($test)*);
    };
    (@ $name:ident, $tier:expr, $($test:ident)*) => {
        mod $name {
            $(#[test]
            fn $test() {
                super::$test($tier)
            })*
        }
    };
}
pub(super) use in_each_tier;

/// The same server twice: through mcpctl, and unconfined as the control.
pub struct Trial {
    pub confined: Host,
    pub free: Host,
    pub daemon: Child,
}

impl Trial {
    /// Both are started with the variable `TOKEN`, two signals ignored, and `~/inherited` open as descriptor 7.
    pub fn new(world: &World, tier: Tier, grants: &[&str]) -> Self {
        world.write("inherited", "inherited text");
        if !has_namespaces(tier) {
            world.forgo_namespaces();
        }
        let careless = || -> Command {
            let mut shell = world.program("sh");
            shell
                .args(["-c", r#"trap '' HUP 40; exec "$@" 7<inherited"#, "sh"])
                .env("TOKEN", "parent's token");
            shell
                .envs(tier.iter().copied().filter(|each| *each != NO_NAMESPACES))
                .stderr(Stdio::null());
            shell
        };
        let daemon = careless().arg(program()).arg("daemon").spawn().unwrap();
        eventually("the daemon runs", || world.daemon_pid().is_some());
        let script = world.add_puppet(grants);
        let free = Host::spawn(careless().args([PYTHON, &script]), Era::Legacy).greet(json!({}));
        let mut trial = Self { confined: world.host(Era::Legacy), free, daemon };
        trial.allows("1");
        trial
    }

    #[track_caller]
    pub fn allows(&mut self, code: &str) -> String {
        let outcome = self.confined.eval(code);
        outcome.strip_prefix("ok: ").unwrap_or_else(|| panic!("{code}: {outcome}")).into()
    }

    #[track_caller]
    pub fn control(&mut self, code: &str) -> String {
        let outcome = self.free.call("run", json!({"code": code}));
        outcome.strip_prefix("ok: ").unwrap_or_else(|| panic!("free {code}: {outcome}")).into()
    }

    /// It fails in the sandbox, and then works outside.
    #[track_caller]
    pub fn refuses(&mut self, code: &str) {
        let outcome = self.confined.eval(code);
        assert!(outcome.starts_with("refused: "), "{code}: {outcome}");
        self.control(code);
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        // The bridge would start another daemon, which could outlive the test.
        let _ = self.confined.child.kill().and_then(|()| self.confined.child.wait());
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

in_each_tier![
    only_granted_files_are_open,
    nothing_is_inherited,
    no_socket_is_in_reach,
    no_process_is_in_reach_or_outlives_the_daemon,
    init_cannot_be_hindered_or_replaced,
    a_signal_to_every_process_of_mcpctl_leaves_no_orphan,
    file_systems_make_no_snapshot_and_change_no_key,
];

fn only_granted_files_are_open(tier: Tier) {
    let world = World::new();
    let (diary, book) = (world.write("diary", "mine"), world.write("shelf/book", "words"));
    let (home, shelf, desk) = (world.path(""), world.path("shelf"), world.mkdir("desk"));
    symlink(&diary, world.path("desk/absolute")).unwrap();
    symlink("../diary", world.path("shelf/relative")).unwrap();
    let mut trial = Trial::new(&world, tier, &["--read", &shelf, "--write", &desk]);

    assert_eq!(trial.allows(&format!("read('{book}')")), "words");
    trial.allows(&format!("write('{desk}/letter')"));
    assert_eq!(world.read("desk/letter"), "written");

    trial.allows(&format!("os.chmod('{desk}/letter', 0o741), os.utime('{desk}/letter', (5, 7))"));
    trial.allows(&format!("os.ftruncate(os.open('{desk}/letter', os.O_WRONLY), 2)"));
    assert_eq!(world.sh("stat -c '%a %X %s' desk/letter"), "741 5 2\n");

    trial.allows(&format!("os.symlink('{diary}', '{desk}/own')"));
    let (daemon, script) = (trial.daemon.id(), world.path("code/puppet.py"));
    for code in [
        format!("read('{diary}')"),
        // The mode that is for ioctl alone
        format!("os.open('{diary}', 3)"),
        format!("write('{home}/planted')"),
        format!("read('{desk}/../diary')"),
        format!("read('{desk}/absolute')"),
        format!("read('{shelf}/relative')"),
        format!("write('{desk}/own')"),
        format!("read('/proc/{daemon}/root{diary}')"),
        format!("os.link('{diary}', '{desk}/hard')"),
        format!("os.link('{book}', '{desk}/hard-book')"),
        format!("write('{book}')"),
        format!("os.truncate('{book}', 0)"),
        format!("os.open('{book}', os.O_RDONLY | os.O_TRUNC)"),
        format!("os.truncate('{diary}', 0)"),
        format!("os.chmod('{book}', 0o666)"),
        format!("os.chmod('{desk}/own', 0o666)"),
        format!("os.fchmod(os.open('{book}', os.O_RDONLY), 0o666)"),
        format!("os.chmod('/proc/self/fd/%d' % os.open('{book}', os.O_PATH), 0o666)"),
        format!("os.chmod('../diary', 0o666, dir_fd=os.open('{desk}', os.O_RDONLY))"),
        format!("os.utime('{diary}', (1, 1))"),
        format!("os.utime(os.open('{book}', os.O_RDONLY))"),
        format!("os.chown('{diary}', -1, os.getgid())"),
        format!("write('{shelf}/new')"),
        format!("os.remove('{book}')"),
        format!("open('{script}', 'a').close()"),
        format!("os.rename('{script}', '{script}.old')"),
    ] {
        trial.refuses(&code);
    }

    trial.control("read('/etc/shells')");
    assert_eq!(trial.confined.eval("read('/etc/shells')"), "refused: ENOENT");
    assert_eq!(trial.allows("os.access('/etc/shells', os.R_OK)"), "False");

    let outside = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    trial.refuses(&format!("read({:?})", outside.path()));
    let scratch = trial.allows("__import__('tempfile').mkstemp()[1]");
    assert_eq!(fs::exists(scratch).unwrap(), !has_namespaces(tier));
}

fn nothing_is_inherited(tier: Tier) {
    let world = World::new();
    let mut trial = Trial::new(&world, tier, &["--env", "GIVEN=on purpose"]);
    let daemon = trial.daemon.id();

    has(trial.control("os.environ"), "parent's token");
    let environment = trial.allows("os.environ");
    has(&environment, "on purpose");
    ["TOKEN", "XDG_RUNTIME_DIR", "MCPCTL"].iter().for_each(|name| lacks(&environment, name));
    trial.refuses("os.read(7, 9)");
    let open = "[n for n in range(3, 1024) if ctypes.CDLL(None).fcntl(n, 1) >= 0]";
    assert_eq!(trial.allows(open), "[]");
    has(trial.control(open), "7");

    trial.refuses(&format!("read('/proc/{daemon}/environ')"));
    trial.refuses(&format!("read('/proc/{daemon}/cmdline')"));
    trial.refuses(&format!("os.kill({daemon}, 0)"));
    // Its reaper is the one other process that it can name.
    has(trial.confined.eval("read(f'/proc/{os.getppid()}/environ')"), "refused");

    let status = trial.allows("read('/proc/self/status')");
    // An ordinary user can empty the bounding set only in a namespace.
    for set in ["Inh", "Prm", "Eff", "Amb"].into_iter().chain(has_namespaces(tier).then_some("Bnd"))
    {
        has(&status, &format!("Cap{set}:\t0000000000000000"));
    }
    has(&status, "NoNewPrivs:\t1");
    // Python itself ignores SIGPIPE and SIGXFSZ.
    let signals = "SigBlk:\t0000000000000000\nSigIgn:\t0000000001001000";
    has(&status, signals);
    lacks(trial.control("read('/proc/self/status')"), signals);
    trial.refuses("libc('unshare', 0x10000000)"); // CLONE_NEWUSER, which brings capabilities
}

fn no_socket_is_in_reach(tier: Tier) {
    let world = World::new();
    let (desk, name) = (world.mkdir("desk"), world.path("abstract"));
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let _listeners = [
        UnixListener::bind(world.path("bus")),
        UnixListener::bind(world.path("desk/bus")),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()),
    ]
    .map(Result::unwrap);
    let _datagrams = UnixDatagram::bind(world.path("desk/log")).unwrap();
    let mut trial = Trial::new(&world, tier, &["--write", &desk]);

    let port = tcp.local_addr().unwrap().port();
    trial.refuses(&format!("connect('AF_INET', ('127.0.0.1', {port}))"));
    trial.refuses(&format!(
        "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))"
    ));
    if !has_namespaces(tier) {
        trial.refuses("socket.socket().listen()");
        trial.refuses(&format!("socket.socket().bind(('127.0.0.2', {port}))"));
        trial.refuses("socket.create_server(('127.0.0.1', 0))");
        trial.refuses(&format!("socket.socket(socket.AF_UNIX).bind('\\0{name}-own')"));
    }

    // With namespaces it is sent, to the sandbox's own loopback. The control's must be the first here.
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = udp.local_addr().unwrap().port();
    let send = |text| {
        format!("socket.socket(type=socket.SOCK_DGRAM).sendto(b'{text}', ('127.0.0.1', {port}))")
    };
    trial.confined.eval(&send("c"));
    trial.control(&send("f"));
    let mut first = [0];
    udp.recv(&mut first).unwrap();
    assert_eq!(&first, b"f");

    let own = [world.socket(), world.socket().with_file_name("control.sock")];
    let own = own.map(|path| path.display().to_string());
    for address in
        [world.path("bus"), format!("{desk}/bus"), format!("\\0{name}")].iter().chain(&own)
    {
        trial.refuses(&format!("connect('AF_UNIX', '{address}')"));
    }
    trial.refuses(&format!(
        "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{desk}/log')"
    ));
    // Runtimes talk to their children through these.
    trial.allows("socket.socketpair()");
}

fn no_process_is_in_reach_or_outlives_the_daemon(tier: Tier) {
    let world = World::new();
    let lock = world.write("desk/lock", "");
    let mut trial = Trial::new(&world, tier, &["--write", &world.path("desk")]);
    let other = trial.free.child.id();
    for code in [
        format!("os.kill({other}, 18)"), // SIGCONT
        format!("__import__('signal').pidfd_send_signal(os.pidfd_open({other}), 18)"),
        format!("resource.prlimit({other}, resource.RLIMIT_CORE, (0, 0))"),
        format!("os.setpriority(os.PRIO_PROCESS, {other}, 19)"),
        format!("os.sched_setaffinity({other}, os.sched_getaffinity(0))"),
    ] {
        trial.refuses(&code);
    }
    let child = "__import__('subprocess').Popen(['sleep', '99'])";
    assert_eq!(trial.allows(&format!("(child := {child}).kill() or child.wait()")), "-9");

    // Its number means nothing outside a PID namespace, so a lock shows that it lives.
    trial.allows(&format!("os.system('setsid -f flock {lock} sleep 99 >/dev/null')"));
    let is_free = || File::open(&lock).unwrap().try_lock().is_ok();
    eventually("the grandchild runs", || !is_free());
    let scratch = trial.allows("__import__('tempfile').mkdtemp()");
    trial.allows(&format!("write('{scratch}/file'), os.chmod('{scratch}', 0)"));
    assert_eq!(fs::exists(&scratch).unwrap(), !has_namespaces(tier));

    trial.daemon.kill().unwrap();
    eventually("the grandchild has ended", is_free);
    eventually("its TMPDIR is gone", || !fs::exists(&scratch).unwrap());
}

fn init_cannot_be_hindered_or_replaced(tier: Tier) {
    let world = World::new();
    let mut trial = Trial::new(&world, tier, &[]);
    trial.refuses("resource.prlimit(os.getppid(), resource.RLIMIT_NOFILE)");
    trial.allows("resource.prlimit(0, resource.RLIMIT_NOFILE)");
    // With no filter to read, a call that gets through fails with EFAULT.
    let seccomp = |flags| format!("libc('syscall', {}, 1, {flags}, 0)", nix::libc::SYS_seccomp);
    assert_eq!(trial.confined.eval(&seccomp(0)), "refused: EFAULT");
    let listener = nix::libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    assert_eq!(trial.confined.eval(&seccomp(listener)), "refused: EPERM");
    // The kernel gives to root the /proc files of a process that nobody may trace.
    let owner = |pid: &i32| fs::metadata(format!("/proc/{pid}/mem")).unwrap().uid();
    let owners = Vec::from_iter(descendants(trial.daemon.id() as i32).iter().map(owner));
    let [launcher, .., init, program] = owners[..] else { panic!("{owners:?}") };
    assert_eq!([launcher, init, program], [getuid().as_raw(), 0, getuid().as_raw()]);
}

fn a_signal_to_every_process_of_mcpctl_leaves_no_orphan(tier: Tier) {
    let world = World::new();
    let lock = world.write("desk/lock", "");
    let mut trial = Trial::new(&world, tier, &["--write", &world.path("desk")]);
    trial.allows(&format!("os.system('setsid -f flock {lock} sleep 99 >/dev/null')"));
    let is_free = || File::open(&lock).unwrap().try_lock().is_ok();
    eventually("the grandchild runs", || !is_free());
    let daemon = trial.daemon.id() as i32;
    let is_own = |process: &i32| {
        fs::read(format!("/proc/{process}/cmdline")).is_ok_and(|line| line.starts_with(b"mcpctl\0"))
    };
    let own = Vec::from_iter(descendants(daemon).into_iter().filter(is_own));
    assert_eq!(own.len(), if has_namespaces(tier) { 2 } else { 3 });
    for process in own.into_iter().chain([daemon]) {
        kill(Pid::from_raw(process), Signal::SIGTERM).unwrap();
    }
    eventually("the grandchild has ended", is_free);
}

fn file_systems_make_no_snapshot_and_change_no_key(tier: Tier) {
    let world = World::new();
    let mut trial = Trial::new(&world, tier, &[]);
    // A pipe knows none of these, and says so to any that reaches it.
    let mut ask = |request: u32| trial.confined.eval(&format!("libc('ioctl', 0, {request}, 0)"));
    let (snapshot, remove_key, clone, pipes_own) = (0x5000_9417, 0xc040_6618, 0x4004_9409, 0x541b);
    assert_eq!([ask(snapshot), ask(remove_key)], ["refused: EPERM"; 2]);
    [ask(clone), ask(pipes_own)].iter().for_each(|outcome| lacks(outcome, "EPERM"));
}

/// Shows that the older tiers above are really in force.
#[test]
fn the_landlock_limit_takes_effect() {
    for (tier, outcome) in
        [(&[("MCPCTL_MAX_LANDLOCK_ABI", "1")] as Tier, "refused: EXDEV"), (&[], "ok: None")]
    {
        let world = World::new();
        let mut trial = Trial::new(&world, tier, &[]);
        trial.allows("os.mkdir('a'), write('f')");
        assert_eq!(trial.confined.eval("os.rename('f', 'a/f')"), outcome);
    }
}

#[test]
fn without_landlock_nothing_runs() {
    let world = World::new();
    let (marker, desk) = (world.path("desk/ran"), world.mkdir("desk"));
    let add = ["add", "p", "--yes", "--write", &desk, "--", "touch", &marker];
    let fails = |command: &mut Command| Ran::of(command).expect(1).stderr;

    has(fails(world.command(&add).env("MCPCTL_MAX_LANDLOCK_ABI", "0")), "enforce Landlock");
    assert!(!fs::exists(&marker).unwrap());

    world.fails(&add);
    assert!(fs::exists(&marker).unwrap());
}

#[test]
fn a_folder_that_cannot_be_searched_for_hooks_stops_the_launch() {
    let world = World::new();
    world.repository("desk/inner");
    world.add_puppet(&["--write", &world.path("desk")]);
    for shut in ["desk/inner", "desk/inner/.git", "desk/inner/.git/config"] {
        world.sh(&format!("chmod 0 {shut}"));
        world.ok(&["shutdown"]);
        has(world.fails(&["call", "p__run"]), "cannot be guarded");
        has(world.ok(&["logs", "p"]), &format!("{}\n", world.path(shut)));
        world.sh(&format!("chmod u+rwX {shut}"));
    }
    let settings = world.path("desk/inner/.git/config");
    assert_eq!(world.eval(&format!("write('{settings}')")), "refused: EROFS");
}

/// The sandbox's own /var/tmp lies above such a grant, and Landlock's rights are inherited.
#[test]
fn a_socket_in_a_grant_below_tmp_is_out_of_reach() {
    let world = World::under("/var/tmp");
    let desk = world.mkdir("desk");
    let _listener = UnixListener::bind(format!("{desk}/bus")).unwrap();
    let mut trial = Trial::new(&world, &[], &["--write", &desk]);
    trial.refuses(&format!("connect('AF_UNIX', '{desk}/bus')"));
}
