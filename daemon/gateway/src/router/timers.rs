//! What happens because time has passed. Nothing is polled: an idle router sets no alarm.

use std::time::{Duration, Instant};

use mcpctl_protocol::{Era, compose, greeting};

use super::process::Process;
use super::{CallId, HostId, ProcessId, Router};
use crate::launch::Grace;

/// A shared process waits this long for another host.
const LINGER: Duration = Duration::from_secs(5);
/// How long a server may stay silent once its host has given up on its oldest call.
const ABANDONED_PATIENCE: Duration = Duration::from_secs(30);

/// Tells a slow call from a wedged server: the first still answers a ping, or has a host waiting.
pub struct Pulse {
    heard_at: Instant,
    /// The wait for an answer counts from here, since the daemon itself may have been held up.
    pinged_at: Option<Instant>,
    is_abandoned: bool,
    pub has_served: bool,
}

impl Pulse {
    pub fn new(now: Instant) -> Self {
        Self { heard_at: now, pinged_at: None, is_abandoned: false, has_served: false }
    }
}

enum Due {
    Ping,
    Wedged,
    Unused,
    Idle,
}

impl Process {
    pub fn note_heard(&mut self, now: Instant) {
        self.pulse = Pulse { has_served: self.pulse.has_served, ..Pulse::new(now) };
    }

    pub fn note_call(&mut self, id: CallId, now: Instant) {
        if self.calls.is_empty() && !self.pulse.is_abandoned {
            self.note_heard(now);
        }
        self.calls.insert(id);
        self.pace.note_call();
    }

    pub fn note_cancel(&mut self, id: CallId, host: HostId, now: Instant) {
        self.cancelled.retain(|_, at| now < *at + ABANDONED_PATIENCE);
        self.cancelled.insert(host, now);
        if self.calls.range(..id).next().is_none() && !self.pulse.is_abandoned {
            self.pulse = Pulse { is_abandoned: true, has_served: true, ..Pulse::new(now) };
        }
    }

    pub fn next_check(&self) -> Option<Instant> {
        self.next_due().map(|(time, _)| time)
    }

    fn next_due(&self) -> Option<(Instant, Due)> {
        // Until then, the supervisor's start-up deadline applies.
        self.listing.as_ref()?;
        let (policy, pulse) = (&self.server.spec.policy, &self.pulse);
        if self.users.is_empty() && !(self.is_eager() && self.owner.is_none()) {
            return Some((self.used_at + LINGER, Due::Unused));
        }
        if self.calls.is_empty() && !pulse.is_abandoned {
            let is_needed = self.is_eager()
                || !self.subscribed.is_empty()
                || self.tasks.values().any(|task| !task.is_done);
            return policy
                .idle_stop()
                .filter(|_| !is_needed)
                .map(|idle| (self.used_at + idle, Due::Idle));
        }
        let patience = if pulse.is_abandoned {
            policy.hang_timeout().min(ABANDONED_PATIENCE)
        } else {
            policy.hang_timeout()
        };
        Some(match pulse.pinged_at {
            Some(time) => (time + patience / 2, Due::Wedged),
            None => (pulse.heard_at + patience / 2, Due::Ping),
        })
    }
}

impl Router {
    pub fn heard_from(&mut self, id: ProcessId) {
        if let Some(process) = self.processes.get_mut(&id) {
            process.note_heard(self.now);
        }
    }

    pub fn tick(&mut self) {
        self.alarm = None;
        let now = self.now;
        let parked = self
            .calls
            .values()
            .filter_map(|call| Some((call.host, call.parking.as_ref()?.expires()?)));
        for (host, expires) in parked.collect::<Vec<_>>() {
            if expires > now {
                self.wake_by(expires);
            } else {
                self.cancel_where(host, None, |call| {
                    call.parking.as_ref().and_then(|parking| parking.expires()) == Some(expires)
                });
            }
        }
        for id in self.processes.keys().copied().collect::<Vec<_>>() {
            self.catch_up(id);
            self.listen_again(id);
            self.check_process(id);
        }
        self.answer_deferred();
        self.start_wanted();
    }

    /// Does what is due for a process, or sets the alarm for it.
    pub(super) fn check_process(&mut self, id: ProcessId) {
        let Some((time, due)) = self.processes.get(&id).and_then(Process::next_due) else { return };
        match due {
            _ if time > self.now => return self.wake_by(time),
            Due::Unused => self.stop(id, Grace::POLITE, "no host uses it."),
            Due::Idle => self.stop(id, Grace::POLITE, "it was idle."),
            Due::Wedged if self.awaits_host(id) => self.heard_from(id),
            Due::Wedged => {
                let name = &self.processes[&id].server.name;
                self.failed(id, format!("`{name}` stopped answering, even to pings, and was ended. See `mcpctl logs {name}`."), true);
            }
            Due::Ping => {
                let request = self.new_id();
                let Some(process) = self.processes.get_mut(&id) else { return };
                let era = process.server.era;
                let method = if era == Era::Legacy { "ping" } else { "server/discover" };
                process.input.tell(compose::request(request, method, greeting::own_params(era)));
                process.pulse.pinged_at = Some(self.now);
            }
        }
        if let Some(time) = self.processes.get(&id).and_then(Process::next_check) {
            self.wake_by(time);
        }
    }

    /// A server may block on its own question, and that is no fault.
    fn awaits_host(&self, id: ProcessId) -> bool {
        let process = &self.processes[&id];
        let owner = process.owner.and_then(|owner| self.hosts.get(&owner));
        owner.is_some_and(|host| host.asked.values().any(|asked| asked.process == id))
            || process.calls.iter().any(|call| {
                self.calls[call].parking.as_ref().is_some_and(|parking| parking.is_open())
            })
    }
}
