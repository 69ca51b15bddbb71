//! A probe's side of the conversation, in which there is no host.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use mcpctl_protocol::greeting::Greeting;
use mcpctl_protocol::{Message, compose};
use tokio::time::timeout;

use super::{Connection, Heard, LaunchError, Listing, Mask, Probed, Transcript};
use crate::lists::{Group, Groups};
use crate::router::answer_alone;

/// A server may register more tools just after its handshake.
const MAX_SURVEYS: usize = 3;

pub(super) struct Interview<'a> {
    pub connection: &'a Connection,
    pub transcript: &'a Transcript,
    /// They stand in for a host's roots.
    pub granted: Vec<PathBuf>,
    pub greeting_time: Duration,
    pub patience: Duration,
    pub changed: Cell<bool>,
}

impl Interview<'_> {
    pub async fn run(&self, admit: impl Fn(Listing) -> Listing) -> Result<Probed, LaunchError> {
        let greeting = timeout(self.greeting_time, self.connection.greet()).await;
        let greeting = greeting.map_err(|_| LaunchError::Silent(self.greeting_time))??;
        let listing = timeout(self.patience, self.settled(&greeting)).await;
        Ok(Probed {
            revision: greeting.revision,
            features: greeting.features,
            listing: admit(listing.map_err(|_| LaunchError::Silent(self.patience))??),
            refusals: self.transcript.refusals.borrow().clone(),
        })
    }

    pub fn hear(&self, heard: Heard, mask: impl Fn() -> Mask) {
        match heard {
            Heard::Message(Message::Request { id, method, .. }, _) => {
                match answer_alone(&method, &self.granted) {
                    Ok(result) => self.connection.input.tell(compose::result(id, result)),
                    Err(error) => self.connection.input.tell(compose::error(id, error)),
                }
            }
            Heard::Message(Message::Notification { method, .. }, _)
                if Group::changed_by(&method).is_some() =>
            {
                self.changed.set(true)
            }
            Heard::Noise(line) => self.transcript.write(&mask().whole(&[line, b"\n"].concat())),
            Heard::Message(..) | Heard::Lost(..) => {}
        }
    }

    async fn settled(&self, greeting: &Greeting) -> Result<Listing, LaunchError> {
        let mut listing = Listing::first(self.connection, greeting).await?;
        for _ in 1..MAX_SURVEYS {
            if self.changed.take() {
                listing = listing.renewed(self.connection, greeting, Groups::ALL).await?;
            }
        }
        Ok(listing)
    }
}
