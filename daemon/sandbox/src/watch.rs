//! Keeps the guards up while the program runs.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use libc::c_long;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};

use crate::error::{Result, Step};
use crate::guard::{apply, is_shut_by_own_folder, open_if_present};
use crate::layout::Layout;
use crate::mediator::may_create;
use crate::notify::Call;
use crate::plan::{Entry, Kind};
use crate::{Ending, mount, proc, sys};

/// The least time after a call to create something in which a new file is put down to the program.
const SUSPICION: Duration = Duration::from_millis(20);

/// A mount cannot cover a missing file, and it falls off when the file is replaced from outside.
/// What the user puts there is guarded anew. What the program puts there is set aside.
pub(crate) struct Watch {
    inotify: Inotify,
    guards: Vec<Guard>,
    /// Every part of every guarded path.
    names: HashSet<OsString>,
    /// The threads whose call to create something may not have finished, with that call.
    suspects: HashMap<i32, (c_long, Instant)>,
}

struct Guard {
    entry: Entry,
    /// It is missing, in a place where the program could create it.
    is_vacant: bool,
    is_in_writable: bool,
}

impl Watch {
    pub(crate) fn start(layout: &Layout) -> Result<Option<Self>> {
        let guard = |entry: &Entry| {
            let is_in_writable =
                entry.kind == Kind::Anchor || layout.in_writable.contains(&entry.path);
            Guard { entry: entry.clone(), is_vacant: false, is_in_writable }
        };
        let guards: Vec<Guard> =
            layout.entries.iter().filter(|entry| entry.kind.is_guard()).map(guard).collect();
        if guards.is_empty() {
            return Ok(None);
        }
        let names = guards.iter().flat_map(|guard| &guard.entry.path).map(OsString::from).collect();
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)
            .step("watch guarded files")?;
        let mut watch = Self { inotify, guards, names, suspects: HashMap::new() };
        watch.cover_all(false)?;
        Ok(Some(watch))
    }

    pub(crate) fn note(&mut self, call: &Call) {
        if may_create(call) {
            self.suspects.insert(call.thread, (call.number, Instant::now()));
        }
    }

    /// In milliseconds, while there is a suspect to clear.
    pub(crate) fn patience(&self) -> Option<u16> {
        (!self.suspects.is_empty()).then_some(SUSPICION.as_millis() as u16)
    }

    /// Where init sees no calls, the program is always a suspect.
    pub(crate) fn renew(&mut self, has_events: bool, sees_calls: bool) -> Result<Option<Ending>> {
        let is_suspect = !sees_calls || !self.suspects.is_empty();
        let before = self.suspects.len();
        self.suspects.retain(|thread, (call, since)| {
            if since.elapsed() < SUSPICION {
                return true;
            }
            *since = Instant::now();
            is_still_in(*thread, *call)
        });
        // What a cleared suspect did is in the queue by now, and is read under the old suspicion.
        let mut is_news = false;
        while has_events || self.suspects.len() < before {
            let events = match self.inotify.read_events() {
                Err(nix::Error::EAGAIN) => break,
                other => other.step("watch guarded files")?,
            };
            // An event without a name reports an overflow or a lost watch.
            is_news |= events
                .iter()
                .any(|event| event.name.as_ref().is_none_or(|name| self.names.contains(name)));
            if is_news {
                break;
            }
        }
        if is_news { self.cover_all(is_suspect) } else { Ok(None) }
    }

    /// For when no process is left.
    pub(crate) fn last_look(&mut self, sees_calls: bool) -> Result<Option<Ending>> {
        self.cover_all(!sees_calls || !self.suspects.is_empty())
    }

    /// A failure at one guard does not keep the others from being renewed.
    fn cover_all(&mut self, is_suspect: bool) -> Result<Option<Ending>> {
        let (mut watched, mut intrusion, mut outcome) = (HashSet::new(), None, Ok(None));
        for guard in &mut self.guards {
            let path = guard.entry.path.clone();
            let mut parents =
                path.ancestors().skip(1).take_while(|parent| watched.insert(parent.to_path_buf()));
            let watching = parents.try_for_each(|parent| watch_folder(&self.inotify, parent));
            let found = guard.renew(is_suspect).step(format_args!("guard {}", path.display()));
            intrusion = intrusion.or(found.clone().ok().flatten());
            outcome = outcome.and(watching).and(found);
        }
        if intrusion.is_some() { Ok(intrusion) } else { outcome }
    }
}

fn watch_folder(inotify: &Inotify, folder: &Path) -> Result<()> {
    use nix::Error;
    let events = AddWatchFlags::IN_CREATE | AddWatchFlags::IN_MOVE | AddWatchFlags::IN_DELETE;
    match inotify.add_watch(folder, events) {
        Ok(_) | Err(Error::ENOENT | Error::ENOTDIR | Error::ELOOP) => Ok(()),
        Err(Error::EACCES) if !is_shut_by_own_folder(folder) => Ok(()),
        Err(error) => Err(error).step(format_args!("watch {}", folder.display())),
    }
}

impl Guard {
    fn renew(&mut self, is_suspect: bool) -> io::Result<Option<Ending>> {
        let path = &self.entry.path;
        let (found, target) = (path.symlink_metadata(), open_if_present(path)?);
        let was_vacant =
            std::mem::replace(&mut self.is_vacant, self.is_in_writable && found.is_err());
        // A mount that the user has moved away and back is still the guard.
        if found.is_err() || target.as_ref().map_or(Ok(false), is_mount)? {
            return Ok(None);
        }
        // A plain folder on the way to a guard does no harm.
        let is_harmless =
            self.entry.kind == Kind::Anchor && found.is_ok_and(|status| !status.is_symlink());
        if was_vacant && is_suspect && !is_harmless {
            let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
            // In nanoseconds, so that the program cannot have put something in the way.
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            let aside =
                path.with_added_extension(format!("set-aside-by-mcpctl-{:x}", now.as_nanos()));
            self.is_vacant = true;
            std::fs::rename(path, &aside)?;
            return Ok(Some(Ending::Intruded { path: path.clone(), aside }));
        }
        match apply(&self.entry) {
            Ok(Some(cover)) => sys::restrict_mount(cover, mount::READ_ONLY, false)?,
            // It has been replaced again, and that brings another event.
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        Ok(None)
    }
}

fn is_mount(target: &OwnedFd) -> io::Result<bool> {
    let status = statx(target, "", AtFlags::EMPTY_PATH, StatxFlags::empty())?;
    Ok(status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// A thread that is running may still be, for all that can be told. So may one that hides its state.
fn is_still_in(thread: i32, call: c_long) -> bool {
    match std::fs::read_to_string(format!("/proc/{thread}/syscall")) {
        Ok(state) => proc::may_be_in(&state, call),
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
