//! A bounded queue of lines for one peer. A sender never waits.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::mem;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use mcpctl_protocol::{MAX_MESSAGE, is_oversized};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::lines::until_settled;
use crate::queued::Queued;
use crate::width::{Stream, Width};

/// Past this backlog, progress and logs are dropped: a server's flood must not cost the connection.
const DROP_ABOVE: usize = 8 << 20;
const USUAL_CAPACITY: usize = 16 << 10;

#[derive(Default)]
struct Shared {
    queued: RefCell<Queued>,
    /// Bytes not yet written, over all streams of one peer.
    backlog: Rc<Cell<usize>>,
    /// The part of `queued` that came through `tell`.
    told: Cell<usize>,
    senders: Cell<usize>,
    closed: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl Shared {
    fn wake(&self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    fn release(&self, bytes: usize) {
        self.backlog.set(self.backlog.get() - bytes);
    }

    fn close(&self) {
        self.closed.set(true);
        self.release(self.queued.take().bytes());
        self.wake();
    }
}

pub struct Outbox(Rc<Shared>);

/// The receiving end. It ends when every sender is gone, or when the backlog passes its limit.
pub struct Drain {
    shared: Rc<Shared>,
    taken: usize,
}

/// One peer's allowance, shared by its streams.
#[derive(Clone, Default)]
pub struct Allowance(Rc<Cell<usize>>);

impl Allowance {
    pub fn is_spent(&self) -> bool {
        self.0.get() > MAX_MESSAGE
    }

    pub fn channel(&self) -> (Outbox, Drain) {
        let shared =
            Rc::new(Shared { backlog: self.0.clone(), senders: 1.into(), ..Shared::default() });
        (Outbox(shared.clone()), Drain { shared, taken: 0 })
    }
}

pub fn channel() -> (Outbox, Drain) {
    Allowance::default().channel()
}

impl Outbox {
    pub fn send(&self, message: impl Display) {
        self.send_within(usize::MAX, message);
    }

    /// Sends nothing and returns false if the message is longer than `max_bytes`.
    pub fn send_within(&self, max_bytes: usize, message: impl Display) -> bool {
        if self.is_full() {
            self.0.close();
        }
        self.append(max_bytes, message)
    }

    /// For mcpctl's own words to a server, which no backlog of calls may displace. They are dropped
    /// only if the server has left megabytes of them unread.
    pub fn tell(&self, message: impl Display) {
        let Shared { told, backlog, .. } = &*self.0;
        if told.get() < DROP_ABOVE {
            let before = backlog.get();
            self.append(usize::MAX, message);
            told.set(told.get() + backlog.get() - before);
        }
    }

    fn append(&self, max_bytes: usize, message: impl Display) -> bool {
        let shared = &self.0;
        if shared.closed.get() {
            return true;
        }
        let mut queued = shared.queued.borrow_mut();
        let before = queued.bytes();
        let fits = queued.push(max_bytes, message);
        shared.backlog.set(shared.backlog.get() + queued.bytes() - before);
        shared.wake();
        fits
    }

    /// For messages that the peer can do without.
    pub fn offer(&self, max_bytes: usize, message: impl Display) {
        if !self.is_congested() {
            self.send_within(max_bytes.min(MAX_MESSAGE / 2), message);
        }
    }

    pub fn is_congested(&self) -> bool {
        self.0.backlog.get() >= DROP_ABOVE
    }

    pub fn is_full(&self) -> bool {
        self.0.backlog.get() > MAX_MESSAGE
    }

    pub fn is_closed(&self) -> bool {
        self.0.closed.get()
    }
}

impl Clone for Outbox {
    fn clone(&self) -> Self {
        self.0.senders.set(self.0.senders.get() + 1);
        Self(self.0.clone())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.0.senders.set(self.0.senders.get() - 1);
        if self.0.senders.get() == 0 {
            self.0.wake();
        }
    }
}

impl Drain {
    /// Swaps all that is queued into `lot`, and so counts the previous one as written.
    /// False at the end.
    pub fn poll_take(&mut self, context: &mut Context<'_>, lot: &mut Queued) -> Poll<bool> {
        self.shared.release(mem::take(&mut self.taken));
        if !lot.text.is_empty() && is_oversized(lot.text.capacity(), lot.text.len()) {
            lot.text = String::new();
        }
        lot.clear();
        let mut queued = self.shared.queued.borrow_mut();
        if queued.bytes() > 0 {
            mem::swap(&mut *queued, lot);
            self.taken = lot.bytes();
            self.shared.told.set(0);
            return Poll::Ready(true);
        }
        if self.has_no_sender() {
            return Poll::Ready(false);
        }
        // So that long messages which come one by one grow only one of the two buffers.
        if lot.text.capacity() > queued.text.capacity() {
            mem::swap(&mut *queued, lot);
        }
        self.shared.waker.set(Some(context.waker().clone()));
        Poll::Pending
    }

    /// The same, in one piece.
    pub fn poll_text(&mut self, context: &mut Context<'_>, lines: &mut String) -> Poll<bool> {
        let mut lot = mem::take(lines).into();
        let outcome = self.poll_take(context, &mut lot);
        *lines = lot.into_string();
        outcome
    }

    pub async fn take(&mut self, lot: &mut Queued) -> bool {
        poll_fn(|context| self.poll_take(context, lot)).await
    }

    /// Whether nothing more can come.
    pub fn is_finished(&self) -> bool {
        self.shared.queued.borrow().bytes() == 0 && self.has_no_sender()
    }

    pub fn is_closed(&self) -> bool {
        self.shared.closed.get()
    }

    fn has_no_sender(&self) -> bool {
        self.is_closed() || self.shared.senders.get() == 0
    }

    pub fn close(&self) {
        self.shared.close();
    }

    pub async fn write_to(mut self, mut writer: impl Stream + AsyncWrite) -> io::Result<()> {
        let (mut lot, mut width) = (Queued::default(), Width::default());
        loop {
            let capacity = lot.text.capacity().max(self.shared.queued.borrow().text.capacity());
            let can_shrink = capacity > USUAL_CAPACITY || width.can_narrow();
            match until_settled(can_shrink, self.take(&mut lot)).await {
                Some(true) => width.fit(writer.descriptor(), lot.bytes()),
                Some(false) => break,
                None => {
                    lot.text.shrink_to_fit();
                    self.shared.queued.borrow_mut().text.shrink_to_fit();
                    width.narrow(writer.descriptor());
                    continue;
                }
            }
            let write = async {
                if !lot.has_loans() {
                    return writer.write_all(lot.text.as_bytes()).await;
                }
                for piece in mem::take(&mut lot).into_pieces() {
                    writer.write_all(&piece).await?;
                }
                Ok(())
            };
            let overflow = poll_fn(|context| {
                self.shared.waker.set(Some(context.waker().clone()));
                if self.shared.closed.get() { Poll::Ready(()) } else { Poll::Pending }
            });
            tokio::select! {
                biased;
                written = write => written?,
                () = overflow => break,
            }
        }
        if self.shared.closed.get() { Err(io::Error::other("it stopped reading")) } else { Ok(()) }
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.shared.release(self.taken);
        self.shared.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(drain: &mut Drain, lines: &mut String) -> Poll<bool> {
        drain.poll_text(&mut Context::from_waker(Waker::noop()), lines)
    }

    #[test]
    fn own_words_are_dropped_while_megabytes_of_them_are_unread() {
        let ((outbox, mut drain), mut lines) = (channel(), String::new());
        [&" ".repeat(DROP_ABOVE - 2), "kept", "lost"].into_iter().for_each(|it| outbox.tell(it));
        assert!(take(&mut drain, &mut lines).is_ready() && lines.ends_with("kept\n"));
        outbox.tell("again");
        assert!(take(&mut drain, &mut lines).is_ready() && lines == "again\n");
    }

    #[test]
    fn one_huge_buffer_lasts_until_a_short_message_comes() {
        let ((outbox, mut drain), mut lines) = (channel(), String::new());
        let mut huge_after = |length: usize| {
            outbox.send(" ".repeat(length));
            while take(&mut drain, &mut lines).is_ready() {}
            [lines.capacity(), drain.shared.queued.borrow().text.capacity()]
                .map(|size| size > 16 << 20)
        };
        assert_eq!(huge_after(20 << 20), [false, true]);
        assert_eq!(huge_after(20 << 20), [false, true]);
        assert_eq!(huge_after(100), [false, false]);
    }
}
