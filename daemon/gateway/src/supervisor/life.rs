//! The conversation with a running server, from its greeting to the order to stop.

use std::sync::Arc;

use mcpctl_trust::Remote;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{SharedLog, note};
use crate::catalog::Server;
use crate::launch::{Address, Connection, Grace, Heard, LaunchError, Listing, Mask};
use crate::lines;
use crate::outbox::Drain;
use crate::router::{Command, ProcessId};
use crate::state::State;

/// What a process and a connection to a remote server have in common.
pub struct Life<'a> {
    pub state: &'a State,
    pub id: ProcessId,
    pub server: &'a Arc<Server>,
    pub connection: &'a Connection,
    pub log: &'a SharedLog,
}

impl Life<'_> {
    /// The whole life of a connection to a remote server.
    pub async fn afar(
        &self,
        remote: Remote,
        input: Drain,
        mut commands: UnboundedReceiver<Command>,
        report: &impl Fn(LaunchError),
    ) -> Result<(), LaunchError> {
        let Self { state, id, server, connection, log } = *self;
        let (folders, subject) = (state.folders.clone(), server.clone());
        let read = move || Address::read(&folders, subject.subject(), &remote, &Default::default());
        let patience = server.spec.policy.start_timeout();
        let connect = timeout(patience, async {
            spawn_blocking(read).await.map_err(std::io::Error::from)??.connect(server.era).await
        });
        let distant = tokio::select! {
            connected = connect => connected.map_err(|_| LaunchError::Silent(patience))??,
            _ = commands.recv() => return Ok(()),
        };
        let hear = |heard: Heard| {
            let noise = state.route_message(|router| {
                router.heard_from(id);
                router.server_said(id, heard)
            });
            noise.into_iter().for_each(|line| note(log, &distant.mask().whole(line)));
        };
        let report = |error| report(distant.mask().error(error));
        tokio::select! {
            biased;
            _ = self.attend(commands, |listing| distant.admit(listing), report) => {}
            error = distant.run(input, connection, hear) => report(error.into()),
        }
        distant.close().await;
        Ok(())
    }

    /// Hands a process's output to the router, and to its log what is no message.
    pub async fn listen(&self, output: Receiver, mask: &Mask) {
        let Self { state, id, connection, log, .. } = *self;
        lines::read(output, |framer| {
            state.route_message(|router| {
                router.heard_from(id);
                while let Some(frame) = framer.next_frame() {
                    connection.receive(frame, &mut |heard| {
                        let noise = router.server_said(id, heard);
                        noise.into_iter().for_each(|line| note(log, &mask.whole(line)))
                    });
                }
            });
        })
        .await
    }

    /// Greets the server and surveys it whenever the router asks, until it is to be stopped.
    pub async fn attend(
        &self,
        mut commands: UnboundedReceiver<Command>,
        admit: impl Fn(Listing) -> Listing,
        report: impl Fn(LaunchError),
    ) -> Grace {
        let Self { state, id, server, connection, log } = *self;
        let (surveys, mut wanted) = tokio::sync::mpsc::unbounded_channel();
        let serve = async {
            let (start_timeout, hang_timeout) =
                (server.spec.policy.start_timeout(), server.spec.policy.hang_timeout());
            let first = timeout(start_timeout, async {
                let greeting = connection.greet().await?;
                Listing::first(connection, &greeting).await.map(|listing| (greeting, listing))
            });
            let (greeting, mut listing) =
                first.await.map_err(|_| LaunchError::Silent(start_timeout))??;
            server.pins.share_with(&mut listing.definitions);
            admit(listing.clone())
                .problems
                .iter()
                .for_each(|problem| note(log, format!("mcpctl: left out {problem}").as_bytes()));
            state.route(|router| router.surveyed(id, greeting.features, admit(listing.clone())));
            loop {
                state.changed.notify_waiters();
                let Some(groups) = wanted.recv().await else { return Ok(()) };
                let renewed = timeout(hang_timeout, listing.renewed(connection, &greeting, groups));
                match renewed.await.map_err(|_| LaunchError::Silent(hang_timeout))? {
                    Err(error @ LaunchError::Refused { .. }) => {
                        let cause = format!("`{}` could not be checked: {error}.", server.name);
                        note(log, format!("mcpctl: {cause}").as_bytes());
                        state.route(|router| router.survey_refused(id, &cause));
                    }
                    renewed => {
                        listing = renewed?;
                        server.pins.share_with(&mut listing.definitions);
                        let found = admit(listing.clone());
                        state.route(|router| router.surveyed(id, greeting.features, found));
                    }
                }
            }
        };
        let obey = async {
            loop {
                match commands.recv().await {
                    Some(Command::Survey(groups)) => drop(surveys.send(groups)),
                    Some(Command::Stop(grace)) => return grace,
                    None => return Grace::BRIEF,
                }
            }
        };
        tokio::select! {
            biased;
            grace = obey => grace,
            Err(error) = serve => {
                report(error);
                Grace::BRIEF
            }
        }
    }
}
