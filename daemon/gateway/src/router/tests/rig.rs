//! Stands in for the supervisor. The servers are `a` and `b` of the legacy era and `c` and `d` of
//! the modern one, of which `b` and `c` are shared.

use std::cell::{RefCell, RefMut};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use mcpctl_store::Observed;
use mcpctl_trust::profile::Profiles;
use mcpctl_trust::{Definition, Key, Kind};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::messages::{self, SERVERS};
use super::peers::parse;
use crate::catalog::Server;
use crate::launch::Listing;
use crate::outbox::Drain;
use crate::router::{Job, Order, Router};

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;

pub struct World {
    router: Router,
    orders: UnboundedReceiver<Order>,
    pub now: Instant,
    pub alarm: Option<Instant>,
    pub jobs: VecDeque<Job>,
    pub servers: Vec<Server>,
    pub records: HashMap<String, Observed>,
    pub profiles: Vec<(&'static str, String)>,
}

#[derive(Clone)]
pub struct Rig(Rc<RefCell<World>>);

pub fn read(drain: &mut Drain) -> Vec<Value> {
    let (mut lines, mut values) = (String::new(), Vec::new());
    while drain.poll_text(&mut Context::from_waker(Waker::noop()), &mut lines) == Poll::Ready(true)
    {
        for line in lines.lines() {
            match serde_json::from_str(line).expect(line) {
                Value::Array(batch) => values.extend(batch),
                message => values.push(message),
            }
        }
    }
    values
}

pub fn approved() -> Listing {
    messages::listing(2)
}

/// The tool `plain` has another description.
pub fn changed() -> Listing {
    messages::listing(0)
}

/// The tool `plain` is missing.
pub fn reduced() -> Listing {
    messages::listing(1)
}

pub fn key(kind: Kind, name: &str) -> Key {
    Key { kind, name: name.into() }
}

impl Rig {
    pub fn new() -> Self {
        let ((sender, orders), now) = (unbounded_channel(), Instant::now());
        let router = Router::new(sender, Default::default(), now);
        let server = |(name, revision, share)| {
            let mut server = messages::server(name, revision, share, 5);
            (server.spec.policy.idle_stop, server.spec.policy.hang_timeout) = (None, None);
            Arc::make_mut(&mut server.approved).spec = server.spec.clone();
            server
        };
        let (servers, (alarm, jobs, records, profiles)) =
            (SERVERS.map(server).into(), Default::default());
        let world = World { router, orders, now, alarm, jobs, servers, records, profiles };
        let rig = Self(Rc::new(world.into()));
        rig.install();
        rig
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.0.borrow_mut()
    }

    pub fn route<T>(&self, event: impl FnOnce(&mut Router) -> T) -> T {
        let world = &mut *self.world();
        let outcome = world.router.at(world.now, event);
        while let Ok(order) = world.orders.try_recv() {
            match order {
                Order::Launch(job) => world.jobs.push_back(job),
                Order::Wake(time) => world.alarm = Some(time),
                Order::Record { server, observed } => {
                    drop(world.records.insert(server.name.to_string(), *observed))
                }
            }
        }
        outcome
    }

    pub fn install(&self) {
        let world = self.world();
        let with_record = |server: &Server| {
            let recorded = world.records.get(server.name.as_str()).cloned();
            (Arc::new(server.clone()), recorded.unwrap_or_default())
        };
        let servers = world.servers.iter().map(with_record).collect();
        let profile = |(name, text): &(&str, String)| {
            (name.parse().unwrap(), serde_json::from_value(parse(text)).ok())
        };
        let by_name = world.profiles.iter().map(profile).collect();
        drop(world);
        self.route(|router| router.install(servers, Profiles { by_name, ..Profiles::default() }));
    }

    /// Edits a server as it is in force.
    pub fn change(&self, name: &str, edit: impl FnOnce(&mut Server)) {
        edit(self.world().servers.iter_mut().find(|each| each.name.as_str() == name).unwrap());
        self.install();
    }

    pub fn block(&self, name: &str, key: Key) {
        self.change(name, |server| {
            server.pins.blocked.insert(key);
            Arc::make_mut(&mut server.approved).pins = server.pins.clone();
        });
    }

    pub fn approve(&self, name: &str, item: &Definition) {
        self.change(name, |server| {
            server.pins.approve(item, false);
            Arc::make_mut(&mut server.approved).pins = server.pins.clone();
        });
    }

    /// Sets the profile of every host.
    pub fn profile(&self, text: &str) {
        self.world().profiles = vec![("default", text.into())];
        self.install();
    }

    /// The router runs only at the alarms that it has set.
    pub fn wait(&self, milliseconds: u64) {
        let end = self.world().now + Duration::from_millis(milliseconds);
        for _ in 0..1000 {
            let mut world = self.world();
            let Some(alarm) = world.alarm.take_if(|alarm| *alarm <= end) else {
                return world.now = end;
            };
            world.now = world.now.max(alarm);
            drop(world);
            self.route(Router::tick);
        }
        panic!("the alarm never stops");
    }

    /// The servers that it has been told to launch, and has not.
    pub fn ordered(&self) -> String {
        self.world().jobs.iter().map(|job| job.server.name.as_str()).collect()
    }

    /// The servers that have changes to review.
    pub fn held(&self) -> String {
        self.route(|router| router.holds().map(|(name, _)| name.as_str()).collect())
    }
}
