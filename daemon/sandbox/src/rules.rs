//! Landlock: a second wall behind the mounts, or the only one where there are none.

use std::error::Error;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::FileType;

use crate::error::Step;
use crate::layout::Layout;
use crate::plan::{Entry, Kind, Plan};
use crate::{mount, sys};

const NEWEST: ABI = ABI::V9;

/// Without a /proc of its own, the program gets what runtimes read of the machine's.
const PROC_FILES: &[&str] = &[
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/loadavg",
    "/proc/uptime",
    "/proc/version",
    "/proc/filesystems",
    "/proc/sys/vm",
];

type Outcome<T> = Result<T, Box<dyn Error>>;

/// What the kernel says that it has. Zero is none.
pub fn landlock_abi() -> i32 {
    sys::landlock_abi().unwrap_or(0)
}

/// A rule is tied to an inode, and /proc and 9p make a new one for a file that nobody holds open.
pub(crate) fn hold(entries: &[Entry]) -> Vec<OwnedFd> {
    let granted = entries.iter().filter(|entry| matches!(entry.kind, Kind::Read | Kind::Write));
    let paths = granted.map(|entry| entry.path.as_path()).chain(PROC_FILES.iter().map(Path::new));
    paths.flat_map(mount::open).collect()
}

/// Returns the ABI that is in force.
pub(crate) fn enforce(plan: &Plan, layout: &Layout) -> crate::error::Result<ABI> {
    let abi = plan.max_landlock_abi.map_or(NEWEST, ABI::from).min(NEWEST);
    restrict(&layout.entries, plan.has_namespaces(), abi).step("enforce Landlock")
}

fn restrict(entries: &[Entry], has_namespaces: bool, abi: ABI) -> Outcome<ABI> {
    let absent = "this kernel lacks it or has it turned off (see `lsm=` on its command line)";
    if abi == ABI::Unsupported {
        return Err(absent.into());
    }
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if abi >= ABI::V4 && !has_namespaces {
        ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
    }
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let hidden = entries.iter().filter(|e| e.kind == Kind::Hide).map(|e| e.path.as_path());
    let mut rules = Rules { ruleset: ruleset.create()?, abi, hidden: hidden.collect() };

    let all = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    if has_namespaces {
        rules.allow(Path::new("/"), AccessFs::ReadDir.into())?;
        // It is the sandbox's own, and holds only what the plan puts there. One rule does for twenty.
        rules.allow_reading(Path::new("/etc"))?;
    }
    let holds_grant = |folder: &Path| {
        entries.iter().any(|inner| {
            matches!(inner.kind, Kind::Read | Kind::Write) && inner.path.starts_with(folder)
        })
    };
    for Entry { path, kind } in entries {
        if !has_namespaces && matches!(kind, Kind::Read | Kind::Write | Kind::Private) {
            mount::open_source(path).map_err(|error| format!("{}: {error}", path.display()))?;
        }
        match kind {
            Kind::Proc if !has_namespaces => {
                let own = format!("/proc/{}", std::process::id());
                PROC_FILES
                    .iter()
                    .chain([&own.as_str()])
                    .try_for_each(|path| rules.allow_reading(Path::new(path)))?;
            }
            Kind::Text(_) if !has_namespaces => {}
            Kind::Read | Kind::Text(_) if has_namespaces && path.starts_with("/etc") => {}
            Kind::Read | Kind::Text(_) | Kind::Proc => rules.allow_reading(path)?,
            Kind::Write => rules.allow(path, all & !AccessFs::ResolveUnix)?,
            // Rights pass down across mounts, and a grant may lie below /tmp.
            Kind::Private | Kind::Scratch if holds_grant(path) => {
                rules.allow(path, all & !AccessFs::ResolveUnix)?
            }
            Kind::Private | Kind::Scratch => rules.allow(path, all)?,
            Kind::Socket if abi >= ABI::V9 => rules.allow(path, AccessFs::ResolveUnix.into())?,
            Kind::Device => rules.allow(path, all & !AccessFs::Execute)?,
            Kind::Socket | Kind::Link(_) | Kind::Hide | Kind::Freeze | Kind::Anchor => {}
        }
    }
    // The library does what the kernel can and calls that success, even if it can do nothing.
    let status = rules.ruleset.restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced || !status.no_new_privs {
        return Err(absent.into());
    }
    Ok(ABI::from(status.landlock).min(abi))
}

struct Rules<'a> {
    ruleset: RulesetCreated,
    abi: ABI,
    hidden: Vec<&'a Path>,
}

impl Rules<'_> {
    /// A folder with hidden names is allowed child by child, so that those names stay closed
    /// where no mount covers them, or in the moment before one does.
    fn allow_reading(&mut self, path: &Path) -> Outcome<()> {
        if self.hidden.contains(&path) {
            return Ok(());
        }
        if !self.hidden.iter().any(|hidden| hidden.starts_with(path)) {
            return self.allow(path, AccessFs::from_read(self.abi));
        }
        self.allow(path, AccessFs::ReadDir.into())?;
        let mut children = fs::read_dir(path).into_iter().flatten().flatten();
        children.try_for_each(|child| self.allow_reading(&child.path()))
    }

    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Outcome<()> {
        // What cannot be opened gets no rule, and so stays closed.
        let Ok(target) = mount::open(path) else { return Ok(()) };
        let access = match mount::file_type(&target)? {
            FileType::Symlink => BitFlags::EMPTY,
            FileType::Directory => access,
            _ => access & AccessFs::from_file(self.abi),
        };
        if !access.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(target, access))?;
        }
        Ok(())
    }
}
