//! A remote server in the place of a process.

use std::cell::RefCell;
use std::task::{Context, Poll};
use std::time::Duration;

use mcpctl_protocol::{Era, Frame, RpcError, compose};
use mcpctl_remote::{Error, Incoming, Lines, Link, Mirrors, Target};
use mcpctl_store::Folders;
use mcpctl_trust::secrets::{Values, is_secret, references};
use mcpctl_trust::{Kind, Remote, ServerName};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::{Connection, Heard, LaunchError, Listing, Mask, Subject, secret_values};
use crate::outbox::Drain;

/// For lists that are stale at once, as most SDKs make them unless told otherwise.
const NO_LIFETIME: Duration = Duration::from_secs(30);
const SHORTEST_LIFETIME: Duration = Duration::from_secs(1);

/// All that is read from the disk to connect.
pub struct Address {
    target: Target,
    name: ServerName,
    secrets: Values,
    /// The keys of header values that are plain words, and may name the very tools that they ask for.
    settings: Vec<String>,
    recheck: Duration,
}

pub struct Distant {
    link: Link,
    era: Era,
    address: Address,
    listed: Notify,
    /// With the tokens that it was made for.
    mask: RefCell<(Vec<String>, Mask)>,
}

impl Lines for Drain {
    fn poll_take(&mut self, context: &mut Context<'_>, lines: &mut String) -> Poll<bool> {
        self.poll_text(context, lines)
    }
}

impl Address {
    /// This blocks on the disk and the keyring.
    pub fn read(
        folders: &Folders,
        subject: Subject,
        remote: &Remote,
        new_secrets: &Values,
    ) -> Result<Self, LaunchError> {
        let secrets = secret_values(folders, subject, new_secrets)?;
        let target = Target::new(folders, subject.name, remote, &subject.spec.outbound, &secrets)?;
        let is_setting = |(header, key): &(&String, &str)| {
            secrets.get(*key).is_some_and(|value| {
                !is_secret(header, value)
                    && !is_secret(key, value)
                    && !value.contains(|each: char| each.is_ascii_digit())
            })
        };
        let keys = remote
            .headers
            .iter()
            .flat_map(|(header, text)| references(text).map(move |key| (header, key)));
        let settings = keys.filter(is_setting).map(|(_, key)| key.to_owned()).collect();
        Ok(Self {
            target,
            name: subject.name.clone(),
            secrets,
            settings,
            recheck: remote.recheck(),
        })
    }

    pub(crate) async fn connect(self, era: Era) -> Result<Distant, LaunchError> {
        let mask = (Vec::new(), Mask::new(&self.secrets)).into();
        let link = Link::open(&self.target, era).await?;
        Ok(Distant { link, era, address: self, listed: Notify::new(), mask })
    }
}

impl Subject<'_> {
    /// None for a local server.
    pub fn target(
        self,
        folders: &Folders,
        new_secrets: &Values,
    ) -> Result<Option<Target>, LaunchError> {
        let read = |remote| Ok(Address::read(folders, self, remote, new_secrets)?.target);
        self.spec.remote.as_ref().map(read).transpose()
    }
}

impl Distant {
    /// Carries messages both ways until the connection fails.
    pub async fn run(&self, input: Drain, connection: &Connection, hear: impl Fn(Heard)) -> Error {
        let carry = self.link.run(input, |incoming| match incoming {
            Incoming::Frame(frame) => connection.receive(frame, &mut &hear),
            Incoming::Gap => Connection::doubt_lists(&mut &hear),
            Incoming::Failed(Some(id), error) if connection.fail(id, error) => {}
            Incoming::Failed(id, error) => {
                hear(Heard::Noise(
                    format!("mcpctl: {error} {}", error.detail).trim_end().as_bytes(),
                ));
                if let Some(id) = id {
                    let answer = compose::error(id, self.explain(error)).to_string();
                    connection.receive(Frame::Line(&answer), &mut &hear);
                }
            }
        });
        // Its owner can change it at any time, and need not say so.
        let recheck = async {
            self.listed.notified().await;
            loop {
                let lifetime = match connection.list_lifetime.get() {
                    Some(Duration::ZERO) => NO_LIFETIME,
                    other => other.unwrap_or(Duration::MAX).max(SHORTEST_LIFETIME),
                };
                sleep(lifetime.min(self.address.recheck)).await;
                Connection::doubt_lists(&mut &hear);
            }
        };
        tokio::select! {
            biased;
            error = carry => error,
            never = recheck => never,
        }
    }

    pub async fn close(&self) {
        self.link.close().await;
    }

    pub fn mask(&self) -> Mask {
        let (tokens, mut known) = (self.link.tokens(), self.mask.borrow_mut());
        if known.0 != tokens {
            *known = (tokens, self.mask_without(&[]));
        }
        known.1.clone()
    }

    fn mask_without(&self, keys: &[String]) -> Mask {
        let mut secrets = self.address.secrets.clone();
        secrets.retain(|key, _| !keys.contains(key));
        // No secret's key has a space.
        secrets
            .extend(self.link.tokens().into_iter().map(|token| (format!("token {token}"), token)));
        Mask::new(&secrets)
    }

    /// What may be offered of a listing. Calls are mirrored in headers as it says from now on.
    pub fn admit(&self, mut listing: Listing) -> Listing {
        let mut mirrors = Mirrors::default();
        listing.definitions.retain(|definition| {
            let applies = self.era == Era::Modern && definition.key.kind == Kind::Tool;
            let problem = applies.then(|| mirrors.learn(definition.text()).err()).flatten();
            listing
                .problems
                .extend(problem.map(|problem| format!("{}: {problem}", definition.key)));
            problem.is_none()
        });
        self.link.set_mirrors(mirrors);
        self.listed.notify_one();
        self.mask_without(&self.address.settings).listing(listing)
    }

    fn explain(&self, error: &Error) -> RpcError {
        let (name, advice) = (&self.address.name, error.advice(&self.address.name));
        let effect = match error.may_have_run() {
            true => "The call may have taken effect, and was not sent again.",
            false => "The call was not run.",
        };
        RpcError::internal(format!("mcpctl: `{name}` failed: {error}. {effect} {advice}"))
    }
}
