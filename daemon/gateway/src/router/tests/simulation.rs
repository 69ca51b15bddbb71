//! Seeded random events from hosts, servers and the clock, sound and malformed alike. The router
//! must not panic, must answer each request once and to its own host, and must end up empty.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpctl_store::Observed;
use mcpctl_trust::profile::Profiles;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::messages::{self, Dice, FEATURES, SERVERS};
use super::rig::read;
use crate::hello::Hello;
use crate::launch::Connection;
use crate::outbox::{self, Drain, Outbox};
use crate::router::{Command, HostId, Job, Order, Router};

struct Host {
    id: HostId,
    is_modern: bool,
    stream: Outbox,
    drain: Drain,
    owed: HashSet<u64>,
    /// Listens and cancelled requests, which need no answer.
    excused: HashSet<u64>,
    /// What it may answer or repeat: the daemon's requests, and its own with their results.
    questions: Vec<Value>,
    sent: Vec<Value>,
    pauses: Vec<(Value, Value)>,
}

struct Process {
    job: Job,
    owes_survey: bool,
    requests: Vec<Value>,
}

struct Simulation {
    dice: Dice,
    now: Instant,
    router: Router,
    orders: UnboundedReceiver<Order>,
    hosts: Vec<Host>,
    processes: Vec<Process>,
    last_id: u64,
    /// Results that came from a server.
    delivered: usize,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let ((sender, orders), now) = (unbounded_channel(), Instant::now());
        let (dice, router) = (Dice(seed), Router::new(sender, Default::default(), now));
        let (hosts, processes) = (Vec::new(), Vec::new());
        Self { dice, now, router, orders, hosts, processes, last_id: 0, delivered: 0 }
    }

    fn route<T>(&mut self, event: impl FnOnce(&mut Router) -> T) -> T {
        let outcome = self.router.at(self.now, event);
        self.collect();
        outcome
    }

    fn collect(&mut self) {
        while let Ok(order) = self.orders.try_recv() {
            if let Order::Launch(job) = order {
                self.processes.push(Process { job, owes_survey: true, requests: Vec::new() });
            }
        }
        for process in &mut self.processes {
            let messages = read(&mut process.job.input.1).into_iter();
            process.requests.extend(messages.filter(|message| message["id"].is_u64()));
            while let Ok(command) = process.job.commands.try_recv() {
                process.owes_survey |= matches!(command, Command::Survey(_));
            }
        }
        for host in &mut self.hosts {
            for message in read(&mut host.drain) {
                let mark = message["result"]["for"].as_u64().or(message["params"]["for"].as_u64());
                assert!(mark.is_none_or(|mark| mark == host.id.0), "strayed: {message}");
                if message["method"].is_string() {
                    host.questions.extend(message.get("id").cloned());
                } else if let Some(id) = message["id"].as_u64() {
                    assert!(host.owed.remove(&id), "not owed: {message}");
                    self.delivered += usize::from(mark.is_some());
                    if message["result"]["resultType"] == "input_required" {
                        let request = host.sent.iter().find(|request| request["id"] == id);
                        host.pauses.push((request.unwrap().clone(), message["result"].clone()));
                    }
                }
            }
        }
    }

    fn install(&mut self, is_disturbed: bool) {
        let mut servers = Vec::new();
        for (name, revision, share) in SERVERS {
            let version = if is_disturbed { self.dice.below(6) } else { 5 };
            if version > 0 {
                let server = messages::server(name, revision, share, version);
                servers.push((Arc::new(server), Observed::default()));
            }
        }
        let texts = [
            json!({"allow": ["*"]}),
            json!({"allow": ["*"], "ask": ["*"]}),
            json!({"allow": ["a", "c__plain"], "search": true}),
            json!("broken"),
        ];
        let text = self.dice.pick(&texts[..if is_disturbed { 4 } else { 2 }]);
        let profile = serde_json::from_value(text).ok();
        let by_name = [("some".parse().unwrap(), profile)].into();
        self.route(|router| router.install(servers, Profiles { by_name, ..Profiles::default() }));
    }

    fn connect(&mut self) {
        let (stream, drain) = outbox::channel();
        let own = (self.dice.below(4) > 0).then(|| stream.clone());
        let profile = (self.dice.below(3) == 0).then(|| "some".parse().unwrap());
        let hello = Hello::default().with_profile(profile.as_ref());
        let id = self.route(|router| router.connect(hello, own));
        let is_modern = self.dice.below(2) == 0;
        let (owed, excused, questions, sent, pauses) = Default::default();
        self.hosts.push(Host {
            id,
            is_modern,
            stream,
            drain,
            owed,
            excused,
            questions,
            sent,
            pauses,
        });
        if !is_modern {
            self.request(self.hosts.len() - 1, messages::initialize());
        }
    }

    fn request(&mut self, index: usize, mut request: Value) {
        self.last_id += 1;
        request["id"] = json!(self.last_id);
        let host = &mut self.hosts[index];
        host.owed.insert(self.last_id);
        if request["method"] == "subscriptions/listen" {
            host.excused.insert(self.last_id);
        }
        host.sent.push(request.clone());
        self.host_says(index, request);
    }

    fn host_says(&mut self, index: usize, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let line = if self.dice.below(20) == 0 { json!([message]) } else { message }.to_string();
        let (id, stream) = (self.hosts[index].id, self.hosts[index].stream.clone());
        self.route(|router| router.host_line(id, &line, &stream));
    }

    fn host_acts(&mut self) {
        let index = self.dice.below(self.hosts.len());
        let (dice, host) = (&mut self.dice, &mut self.hosts[index]);
        match dice.below(100) {
            0 => {
                let id = self.hosts.swap_remove(index).id;
                self.route(|router| router.disconnect(id));
            }
            1 => {
                let id = host.id;
                self.route(|router| router.mute(id));
            }
            2..8 if let Some(id) = host.sent.last().and_then(|request| request["id"].as_u64()) => {
                host.excused.insert(id);
                let params = json!({"requestId": id});
                self.host_says(
                    index,
                    json!({"method": "notifications/cancelled", "params": params}),
                );
            }
            8..40 if let Some(id) = dice.take(&mut host.questions) => {
                let answer = messages::answer(dice, id);
                self.host_says(index, answer);
            }
            8..40 if let Some((request, pause)) = dice.take(&mut host.pauses) => {
                let retry = messages::retry(dice, request, &pause);
                self.request(index, retry);
            }
            _ => {
                let is_modern = host.is_modern != (dice.below(30) == 0);
                let request = messages::request(dice, is_modern, host.id.0);
                self.request(index, request);
            }
        }
    }

    /// A process also answers the calls of others, and talks on after the router has let it go.
    fn server_acts(&mut self) {
        let [index, other] = [(); 2].map(|()| self.dice.below(self.processes.len()));
        let foreign = self.processes[other].requests.last().filter(|_| other != index);
        let forged = foreign
            .map(|request| json!({"jsonrpc": "2.0", "id": request["id"], "result": {"for": 0}}));
        let (dice, process) = (&mut self.dice, &mut self.processes[index]);
        let id = process.job.id;
        if dice.below(if self.router.has_process(id) { 60 } else { 2 }) == 0 {
            self.processes.swap_remove(index);
            return self.route(|router| router.failed(id, "It crashed.".into(), true));
        }
        if process.owes_survey && dice.below(3) > 0 {
            process.owes_survey = false;
            let listing = messages::listing(dice.below(8));
            return self.route(|router| router.surveyed(id, FEATURES, listing));
        }
        let connection = Connection::new(process.job.input.0.clone(), process.job.server.era);
        let lines: Vec<String> = (0..=dice.below(3))
            .map(|_| messages::from_server(dice, &mut process.requests))
            .chain(forged)
            .map(|message| message.to_string())
            .collect();
        self.route(|router| {
            router.heard_from(id);
            for line in &lines {
                connection.receive(mcpctl_protocol::Frame::Line(line), &mut |heard| {
                    router.server_said(id, heard);
                });
            }
        });
    }

    fn wait(&mut self, time: Duration, is_alarm_late: bool) {
        self.now += time;
        if !is_alarm_late {
            self.route(Router::tick);
        }
    }

    fn step(&mut self) {
        match self.dice.below(400) {
            0 => self.install(true),
            1 => self.install(false),
            2 => {
                let name = self.dice.pick(&SERVERS).0.parse().unwrap();
                self.route(|router| router.restart(&name));
            }
            3..15 => {
                let milliseconds =
                    self.dice.pick(&[1, 100, 100, 600, 600, 6_000, 40_000, 2_000_000]);
                let is_alarm_late = self.dice.below(3) == 0;
                self.wait(Duration::from_millis(milliseconds), is_alarm_late);
            }
            _ if self.hosts.len() < 3 => self.connect(),
            15..250 if !self.processes.is_empty() => self.server_acts(),
            _ => self.host_acts(),
        }
    }

    fn finish(&mut self) {
        self.route(|router| router.install(Vec::new(), Profiles::default()));
        // A call may still wait for its user.
        for id in self.hosts.iter().map(|host| host.id).collect::<Vec<_>>() {
            self.route(|router| router.refuse_unconfirmed(id));
        }
        for host in std::mem::take(&mut self.hosts) {
            let unanswered = host.sent.iter().find(|request| {
                let id = request["id"].as_u64().unwrap();
                host.owed.contains(&id) && !host.excused.contains(&id)
            });
            assert_eq!(unanswered, None);
            self.route(|router| router.disconnect(host.id));
        }
        let Router { hosts, processes, calls, deferred, standings, .. } = &self.router;
        assert_eq!(
            [hosts.len(), processes.len(), calls.len(), deferred.len(), standings.len()],
            [0; 5]
        );
    }
}

#[test]
fn any_events_leave_each_request_with_one_answer() {
    let seeds = std::env::var("MCPCTL_TEST_SEEDS").map_or(100, |count| count.parse().unwrap());
    let mut delivered = 0;
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut simulation = Simulation::new(seed);
        simulation.install(false);
        for _ in 0..600 {
            simulation.step();
        }
        simulation.finish();
        delivered += simulation.delivered as u64;
    }
    assert!(delivered > seeds * 5, "only {delivered} calls got through");
}
