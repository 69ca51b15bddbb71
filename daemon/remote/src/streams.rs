//! The streams that a legacy server sends on when it is asked by GET.

use std::cell::Cell;
use std::time::Duration;

use http::HeaderValue;
use tokio::time::{Instant, sleep, timeout};

use crate::events::{Bookmark, Events};
use crate::exchange::deliver;
use crate::link::Sink;
use crate::{Error, Fault, Incoming, Link, Result};

/// Calls wait so long for the standing stream, on which a server may put its questions.
/// Some servers send its headers only with the first event.
const HEAD_START: Duration = Duration::from_millis(300);
/// For the first event of the HTTP+SSE transport.
const ENDPOINT_PATIENCE: Duration = Duration::from_secs(10);
pub const USUAL_RETRY: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_ATTEMPTS: u32 = 4;

/// A stream that lived this long ends a row of failures.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);

/// For a stream that mcpctl keeps open, and that a server may end as soon as it begins.
#[derive(Default)]
pub struct Backoff(Cell<Duration>);

impl Backoff {
    /// The wait before the stream that `began` then is opened again.
    pub fn after(&self, began: Instant) -> Duration {
        let last = if began.elapsed() < HEALTHY_AFTER { self.0.get() } else { Duration::ZERO };
        self.0.set((last * 2).clamp(USUAL_RETRY, MAX_BACKOFF));
        self.0.get()
    }
}

impl Link {
    /// Goes on as the reader of the standing stream, where the server has one.
    pub(crate) async fn finish_handshake(&self, text: String, sink: Sink<'_>) -> Result<()> {
        let turn = self.order.lock().await;
        self.tell(text).await?;
        if self.has_one_stream.get() {
            return Ok(());
        }
        let mut opening = Box::pin(self.open_stream(None));
        let early = timeout(HEAD_START, &mut opening).await;
        drop(turn);
        let opened = match early {
            Ok(opened) => opened,
            Err(_) => opening.await,
        };
        match opened {
            // It has none, and calls still work.
            Err(error) if !error.may_pass() => Ok(()),
            opened => self.follow_standing(opened.ok(), sink).await,
        }
    }

    async fn follow_standing(&self, mut events: Option<Events>, sink: Sink<'_>) -> Result<()> {
        let mut bookmark = Bookmark::default();
        loop {
            let began = Instant::now();
            while let Some(open) = &mut events {
                match open.next("message", &mut bookmark).await {
                    Ok(data) => deliver(data, sink),
                    Err(error) => {
                        // The server would send the same message again.
                        bookmark.id.take_if(|_| error.fault != Fault::Cut);
                        break;
                    }
                }
            }
            events = match self.reopen(&bookmark, self.listens.after(began)).await {
                Ok(events) => Some(events),
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) if error.may_pass() => None,
                Err(Error { fault: Fault::Status(400), .. }) if self.endpoint.has_session() => {
                    return Err(Fault::SessionEnded.into());
                }
                // Calls may still work.
                Err(_) => return Ok(()),
            };
            if events.is_some() && bookmark.id.is_none() {
                sink(Incoming::Gap);
            }
        }
    }

    async fn open_stream(&self, last_event: Option<HeaderValue>) -> Result<Events> {
        let response = self.endpoint.get(last_event).await?;
        match Events::are_in(&response) {
            true => Ok(Events::of(response)),
            false => Err(self.refusal(response.status().as_u16(), b"")),
        }
    }

    /// Waits as long as the server asked, and twice as long after each failure.
    pub(crate) async fn reopen(
        &self,
        bookmark: &Bookmark,
        unless_told: Duration,
    ) -> Result<Events> {
        let wait = bookmark.wait(unless_told);
        let mut attempts = 0;
        loop {
            sleep(wait * (1 << attempts)).await;
            attempts += 1;
            match self.open_stream(bookmark.id.clone()).await {
                Err(error) if error.may_pass() && attempts < MAX_ATTEMPTS => {}
                opened => return opened,
            }
        }
    }

    /// None if the server does not speak HTTP+SSE either.
    pub(crate) async fn find_one_stream(&self) -> Result<Option<Events>> {
        let response = self.endpoint.get(None).await?;
        if !Events::are_in(&response) {
            return Ok(None);
        }
        let (mut events, mut bookmark) = (Events::of(response), Bookmark::default());
        let named = timeout(ENDPOINT_PATIENCE, events.next("endpoint", &mut bookmark)).await;
        let Ok(Ok(address)) = named else { return Ok(None) };
        self.endpoint.move_to(address.trim())?;
        self.has_one_stream.set(true);
        Ok(Some(events))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_not_opened_sooner_than_its_server_asked() {
        let wait = |millis: Option<u64>| {
            let bookmark = Bookmark { id: None, retry: millis.map(Duration::from_millis) };
            bookmark.wait(USUAL_RETRY).as_millis()
        };
        assert_eq!([Some(300_000), Some(0), None].map(wait), [300_000, 100, 1000]);
    }

    #[test]
    fn a_stream_that_keeps_ending_is_opened_ever_more_rarely() {
        let (backoff, now) = (Backoff::default(), Instant::now());
        assert_eq!([(); 8].map(|()| backoff.after(now).as_secs()), [1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(backoff.after(now - HEALTHY_AFTER), USUAL_RETRY);
    }
}
