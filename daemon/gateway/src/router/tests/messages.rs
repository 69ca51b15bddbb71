//! The servers of the tests, and what the simulation's peers say. Names are few, so that they often meet.

use mcpctl_protocol::{Revision, meta, tasks};
use mcpctl_trust::{Definition, Features, Generation, Kind, Launch, Pins, Spec};
use serde_json::{Value, json};

use crate::catalog::Server;
use crate::launch::Listing;

pub const SERVERS: [(&str, Revision, &str); 4] = [
    ("a", Revision::NEWEST_LEGACY, "host"),
    ("b", Revision::NEWEST_LEGACY, "all"),
    ("c", Revision::MODERN, "all"),
    ("d", Revision::MODERN, "host"),
];
pub const FEATURES: Features = Features {
    tools: true,
    prompts: true,
    resources: true,
    subscribe: true,
    list_changed: true,
    completions: true,
    logging: true,
    tasks: true,
};

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed >> 32) as usize % limit
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn take<T>(&mut self, items: &mut Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// Now and then puts something unexpected in the place of a value.
    fn spoil(&mut self, mut value: Value) -> Value {
        if let Some(members) = value.as_object_mut() {
            for (_, member) in members.iter_mut().filter(|(key, _)| *key != "for") {
                *member = self.spoil(member.take());
            }
        }
        match self.below(80) {
            0 => self.pick(&[json!(null), json!(-1), json!("é\""), json!([[]]), json!({})]),
            _ => value,
        }
    }
}

pub fn listing(variant: usize) -> Listing {
    let texts = [
        (
            Kind::Tool,
            json!({"name": "plain", "description": if variant == 0 { "new" } else { "" }}),
        ),
        (Kind::Tool, json!({"name": "slow", "execution": {"taskSupport": "required"}})),
        (Kind::Prompt, json!({"name": "plain"})),
        (Kind::Template, json!({"name": "row", "uriTemplate": "row://{id}"})),
    ];
    let define = |(kind, mut text): (Kind, Value)| {
        text["inputSchema"] = json!({"type": "object"});
        Definition::new(kind, &text.to_string()).unwrap()
    };
    let definitions = texts.into_iter().skip(usize::from(variant == 1)).map(define).collect();
    let resources = vec![json!({"uri": "note://a", "name": "a"}).to_string()];
    Listing { definitions, resources, problems: Vec::new() }
}

/// Each version below 5 differs from the usual one in its own way.
pub fn server(name: &str, revision: Revision, share: &str, version: usize) -> Server {
    let start = if version == 1 { "eager" } else { "lazy" };
    let idle = if version == 2 { "0s" } else { "5s" };
    let policy = json!({"share": share, "sampling": true, "start": start, "idle_stop": idle, "hang_timeout": "10s"});
    let spec = json!({"command": ["server"], "unpinned": version == 3, "policy": policy});
    let spec: Spec = serde_json::from_value(spec).unwrap();
    let Listing { definitions, resources, .. } = listing(2);
    let pins = Pins { approved: definitions, ..Pins::default() };
    let approved = Generation {
        spec: spec.clone(),
        launch: Launch::default(),
        protocol: revision.as_str().into(),
        features: FEATURES,
        pins: pins.clone(),
        resources,
    };
    Server {
        secrets_revision: None,
        name: name.parse().unwrap(),
        added: u64::from(version == 4),
        approved: approved.into(),
        spec,
        pins,
        era: revision.era(),
        project: None,
        folders: vec!["/granted".into()],
        frozen: Vec::new(),
    }
}

pub fn capabilities() -> Value {
    let elicitation = json!({"form": {}, "url": {}});
    json!({"roots": {}, "sampling": {}, "elicitation": elicitation, "extensions": {tasks::EXTENSION: {}}})
}

pub fn initialize() -> Value {
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities()});
    json!({"method": "initialize", "params": params})
}

/// `mark` is repeated by the server in all that it says of this request.
pub fn request(dice: &mut Dice, is_modern: bool, mark: u64) -> Value {
    let server = dice.pick(&["a", "a", "a", "b", "c", "d"]);
    let (plain, task) = (format!("{server}__plain"), format!("{server}:t{}", dice.below(2)));
    let uri = format!("mcpctl+{server}+{}", dice.pick(&["note://a", "row://1", "link://1"]));
    let uri = dice.pick(&[&uri, &uri, "note://a", "link://1"]);
    let filter =
        json!({"toolsListChanged": true, "resourceSubscriptions": [uri], "taskIds": [task]});
    let (method, mut params) = match dice.below(20) {
        0 => ("prompts/get", json!({"name": plain})),
        1 => (
            "completion/complete",
            json!({"ref": dice.pick(&[json!({"name": plain}), json!({"uri": uri})])}),
        ),
        2 => (dice.pick(&["tools/list", "resources/list", "tasks/list"]), json!({})),
        3 => (dice.pick(&["server/discover", "initialize", "ping"]), initialize()["params"].take()),
        4 => ("logging/setLevel", json!({"level": "info"})),
        5 | 6 if is_modern => ("subscriptions/listen", json!({"notifications": filter})),
        5 | 6 => ("resources/subscribe", json!({"uri": uri})),
        7 => (dice.pick(&["resources/read", "resources/unsubscribe"]), json!({"uri": uri})),
        8 | 9 => (
            dice.pick(&["tasks/get", "tasks/result", "tasks/update", "tasks/cancel"]),
            json!({"taskId": task}),
        ),
        10..14 => ("tools/call", json!({"name": format!("{server}__slow"), "task": {}})),
        _ => ("tools/call", json!({"name": plain})),
    };
    params["for"] = json!(mark);
    params["_meta"] = json!({"progressToken": 1});
    if is_modern {
        params["_meta"][meta::VERSION] = json!(Revision::MODERN.as_str());
        params["_meta"][meta::CAPABILITIES] = capabilities();
        params["_meta"][meta::LOG_LEVEL] = json!("info");
    }
    json!({"method": method, "params": dice.spoil(params)})
}

pub fn answer(dice: &mut Dice, id: Value) -> Value {
    let outcome = dice.pick(&["result", "result", "result", "error"]);
    json!({"id": id, outcome: dice.spoil(json!({"roots": [{"uri": "file:///"}], "code": 1, "action": "accept", "content": {"allow": true}}))})
}

pub fn retry(dice: &mut Dice, mut request: Value, pause: &Value) -> Value {
    let keys = pause["inputRequests"].as_object().into_iter().flat_map(|all| all.keys());
    let answers = keys.filter(|_| dice.below(5) > 0).map(|key| {
        (key.clone(), json!({"roots": [], "action": "accept", "content": {"allow": true}}))
    });
    request["params"]["inputResponses"] = Value::Object(answers.collect());
    request["params"]["requestState"] = pause["requestState"].clone();
    request
}

/// `requests` are those that the server has not answered.
pub fn from_server(dice: &mut Dice, requests: &mut Vec<Value>) -> Value {
    let request = dice.take(requests).unwrap_or_else(|| json!({"id": dice.below(200)}));
    let (id, mark) = (&request["id"], &request["params"]["for"]);
    let asking = dice.pick(&["elicitation/create", "sampling/createMessage", "roots/list", "ping"]);
    let task = json!({"taskId": format!("t{}", dice.below(2)), "status": dice.pick(&["working", "failed"])});
    let is_known = request["method"].is_string();
    let mut message = match dice.below(16) {
        0..3 if is_known => {
            let link = json!({"type": "resource_link", "uri": "link://1"});
            json!({"id": id, "result": {"for": mark, "content": [link], "contents": [link]}})
        }
        3 => json!({"id": id, "result": {"task": task}}),
        4 => json!({"id": id, "result": {"resultType": "task", "taskId": task["taskId"]}}),
        5 => {
            let asked = json!({"one": {"method": asking}, "two": {"method": "roots/list"}});
            json!({"id": id, "result": {"resultType": "input_required", "inputRequests": asked}})
        }
        6 => {
            let data = json!({"elicitations": [{"mode": "url"}]});
            json!({"id": id, "error": {"code": dice.pick(&[-32042, -32002]), "data": data}})
        }
        7..10 => json!({"id": format!("q{}", dice.below(3)), "method": asking, "params": {}}),
        _ => {
            let tag = json!({meta::SUBSCRIPTION: id});
            let (event, params) = dice.pick(&[
                ("progress", json!({"progressToken": id, "for": mark})),
                ("message", json!({"level": "error"})),
                ("cancelled", json!({"requestId": "q0"})),
                ("cancelled", json!({"requestId": id})),
                ("tools/list_changed", json!({})),
                ("resources/updated", json!({"uri": "note://a", "_meta": tag})),
                ("subscriptions/acknowledged", json!({"_meta": tag})),
                ("elicitation/complete", json!({})),
                ("tasks/status", task.clone()),
                ("tasks", task),
            ]);
            json!({"method": format!("notifications/{event}"), "params": params})
        }
    };
    if is_known && message["method"].is_string() {
        requests.push(request);
    }
    message["jsonrpc"] = json!("2.0");
    dice.spoil(message)
}
