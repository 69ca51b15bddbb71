mod schema;

use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use mcpctl_gateway::hello::Hello;
use mcpctl_protocol::greeting::IMPLEMENTATION;
use mcpctl_protocol::{
    Message, Object, Revision, compose, confirmation, meta, names, question, quote,
};
use mcpctl_trust::Kind;
use mcpctl_trust::profile::Rule;
use serde_json::Value;

use self::schema::with_usage;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::state::for_user;
use crate::render::{self, say, visible, visible_lines};
use crate::review::approval;
use crate::start::Starter;
use crate::suggest;
use crate::toolset::{self, Choice, Toolset};

/// Call a tool, as a host would
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpctl call files__list_directory path=$HOME/notes")]
pub struct Args {
    #[arg(value_name = "SERVER__TOOL")]
    tool: String,
    /// A value is text where the tool's schema takes text, and JSON elsewhere
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// The arguments as a JSON object
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

pub fn run(context: &Context, arguments: Args) -> Outcome {
    let hello = arguments.choice.hello(names::DEFAULT_MAX);
    let sight = toolset::sight(&context.folders, &hello)?;
    let toolset = Toolset::load(&context.folders, names::DEFAULT_MAX)?;
    let tool = toolset.table.shelf(Kind::Tool).get(&arguments.tool);
    let tool = tool.ok_or_else(|| unknown(context, &toolset, &arguments))?;
    let rule = sight.rule(tool);
    let (server, registration) = (&tool.server.name, context.folders.load(&tool.server.name)?);
    if rule == Rule::Deny {
        let profiles = Vec::from_iter(sight.profile_names().map(|name| name.as_str()));
        let hidden = || {
            Failure::new(format!(
                "the profile {} hides `{}`",
                profiles.join(" or "),
                arguments.tool
            ))
            .hint(format!("see `mcpctl profile show {}`", profiles.first().unwrap_or(&"NAME")))
        };
        return Err(render::state::why_not_offered(&registration).map_or_else(hidden, Failure::new));
    }
    if registration.spec.uses_project() && context.folders.project(Path::new(".")).is_err() {
        return Err(Failure::new(format!(
            "`{server}` works on a project, and this folder is none"
        ))
        .hint("run this in the project's folder"));
    }
    let definition: Value = serde_json::from_str(tool.definition.text())?;
    let schema = &definition["inputSchema"];
    let given = schema::arguments(schema, arguments.args.as_deref(), &arguments.pairs)?;
    let is_blocked = registration.lock.current.pins.blocked.contains(&tool.definition.key);
    let explain = |failure: Failure| match is_blocked {
        true => {
            let line = approval::line_for(server, &tool.definition.key);
            failure.hint(format!("`{line}` lifts the block"))
        }
        false => with_usage(failure, schema, &given),
    };
    let text = call(context, &hello, &arguments.tool, &given, rule).map_err(explain)?;
    let result = Object::parse(&text).unwrap_or_default();
    if question::is_required(&result) {
        return Err(Failure::new("the tool asks for more input, which only a host can give"));
    }
    show(&result, arguments.format.json).map_err(explain)
}

/// Returns the JSON text of the result.
fn call(context: &Context, hello: &Hello, tool: &str, given: &str, rule: Rule) -> Outcome<String> {
    let envelope = Object::default()
        .with(meta::VERSION, Revision::MODERN.json())
        .with(meta::CAPABILITIES, if rule == Rule::Ask { r#"{"elicitation":{}}"# } else { "{}" })
        .with(meta::CLIENT_INFO, IMPLEMENTATION);
    let params = Object::default()
        .with("name", quote(tool))
        .with("arguments", given)
        .with("_meta", envelope.to_string());

    let mut daemon = BufReader::new(Starter::with_hello(&context.folders, hello)?.connect()?);
    let text = exchange(&mut daemon, &params)?;
    let pause = Object::parse(&text).unwrap_or_default();
    let Some(state) = pause.get("requestState").filter(|_| rule == Rule::Ask) else {
        return Ok(text);
    };
    context.require(&format!("A profile says to ask first. Call {tool}?"))?;
    let answers = Object::default().with(confirmation::KEY, confirmation::GIVEN).to_string();
    exchange(&mut daemon, &params.with("requestState", state).with("inputResponses", answers))
}

fn exchange(daemon: &mut BufReader<UnixStream>, params: &Object) -> Outcome<String> {
    let request = format!("{}\n", compose::request(1, "tools/call", params));
    daemon.get_mut().write_all(request.as_bytes())?;
    for line in daemon.lines() {
        if let Ok(Message::Response { outcome, .. }) = Message::parse(&line?) {
            return outcome.map(|result| result.to_string()).map_err(|error| {
                let message = error.string("message").unwrap_or_default();
                Failure::new(message.strip_prefix("mcpctl: ").map_or(message.to_string(), for_user))
            });
        }
    }
    Err(Failure::new("the daemon ended during the call, which may have taken effect")
        .hint("see `mcpctl logs`"))
}

fn unknown(context: &Context, toolset: &Toolset, Args { tool, pairs, .. }: &Args) -> Failure {
    // Where its server cannot be loaded, that is the cause.
    let server = tool.split_once(names::SEPARATOR).and_then(|(server, _)| server.parse().ok());
    if let Some(Err(error)) = server.map(|server| context.folders.load(&server)) {
        return error.into();
    }
    let mut names = toolset.tools().map(|item| &item.public_name);
    if toolset.registrations.iter().any(|each| each.name.as_str() == tool) {
        let next = pairs.first().map(|word| format!("{tool}{}{word}", names::SEPARATOR));
        let hint = match names.find(|name| Some(*name) == next.as_ref()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("`mcpctl tools {tool}` lists its tools"),
        };
        return Failure::new(format!("`{tool}` is a server, and not a tool")).hint(hint);
    }
    let hint = suggest::among(tool, names, "`mcpctl tools` lists them");
    Failure::new(format!("no approved tool is named `{tool}`")).hint(hint)
}

fn show(result: &Object, as_json: bool) -> Outcome {
    let blocks = result.items("content");
    if as_json || blocks.is_empty() {
        let mut result = result.clone();
        result.edit("_meta", |envelope| drop(envelope.remove(meta::SERVER_INFO)));
        render::json_text(&result.to_string());
    }
    for block in blocks.into_iter().filter(|_| !as_json) {
        let (members, is_terminal) =
            (Object::parse(block).unwrap_or_default(), std::io::stdout().is_terminal());
        match members.string("text") {
            Some(text) if is_terminal => visible_lines(&text).for_each(|line| say!("{line}")),
            Some(text) => say!("{}", text.strip_suffix('\n').unwrap_or(&text)),
            None if is_terminal && members.get("data").is_some() => {
                let kind = members.string("mimeType").unwrap_or_default();
                say!("[{}, which `--json` prints]", visible(kind))
            }
            None => render::json_text(block),
        }
    }
    if result.is_true("isError") { Err(Failure::new("the tool reported an error")) } else { Ok(()) }
}
