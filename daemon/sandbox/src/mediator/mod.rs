//! The system calls that init sees first. Some it only notes, so that refusals can be explained.
//! The others it carries out itself, on its own copy of their arguments.

mod arguments;
mod metadata;
mod paths;
mod signals;
mod sockets;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::errno::Errno;

use crate::events::Owner;
use crate::layout::Layout;
use crate::notify::{Call, Listener, Verdict};

pub(crate) use metadata::CALLS as METADATA_CALLS;
pub(crate) use paths::{CALLS as PATH_CALLS, Use, may_create};
pub(crate) use signals::CALLS as SIGNAL_CALLS;

const MAX_THREADS: usize = 256;

pub(crate) struct Mediator {
    pub listener: Listener,
    pub layout: Arc<Layout>,
    pub owner: Owner,
    pub has_namespaces: bool,
    pub listen: Vec<u16>,
    pub threads: AtomicUsize,
}

impl Mediator {
    pub fn handle(self: &Arc<Self>, call: Call) {
        let verdict = match call.number {
            libc::SYS_connect => {
                return self.in_thread(call, |mediator, call| mediator.connect(call));
            }
            libc::SYS_bind => Verdict::Done(self.bind(&call)),
            libc::SYS_listen => self.listen(&call),
            number if METADATA_CALLS.contains(&number) => {
                Verdict::Done(self.change_metadata(&call))
            }
            number if SIGNAL_CALLS.contains(&number) => signals::judge(&call),
            _ => self.note_paths(&call),
        };
        self.listener.answer(&call, verdict);
    }

    /// For calls that may block, since init must stay free to end the sandbox.
    fn in_thread(self: &Arc<Self>, call: Call, work: fn(&Mediator, &Call) -> std::io::Result<()>) {
        let call = Arc::new(call);
        let (mediator, own) = (self.clone(), call.clone());
        let run = move || {
            mediator.listener.answer(&own, Verdict::Done(work(&mediator, &own)));
            mediator.threads.fetch_sub(1, Ordering::Relaxed);
        };
        let has_room = self.threads.fetch_add(1, Ordering::Relaxed) < MAX_THREADS;
        if !has_room || crate::small_thread().spawn(run).is_err() {
            self.threads.fetch_sub(1, Ordering::Relaxed);
            self.listener.answer(&call, Verdict::Done(Err(Errno::ENOBUFS.into())));
        }
    }
}
