use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::os::unix::net::UnixStream;

use mcpctl_protocol::greeting::IMPLEMENTATION;
use mcpctl_protocol::{
    Message, Object, Revision, compose, confirmation, meta, names, question, quote,
};
use mcpctl_trust::Kind;
use mcpctl_trust::profile::Rule;
use serde_json::value::RawValue;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, say, visible_lines};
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
    let tool = tool.ok_or_else(|| unknown(context, &toolset, &arguments.tool))?;
    let rule = sight.rule(tool);
    if rule == Rule::Deny {
        let why = render::state::why_not_offered(&context.folders.load(&tool.server.name)?);
        let profiles: Vec<&str> = sight.profile_names().map(|name| name.as_str()).collect();
        return Err(Failure::new(why.unwrap_or(format!(
            "the profile {} hides `{}`",
            profiles.join(" or "),
            arguments.tool
        ))));
    }
    let envelope = Object::default()
        .with(meta::VERSION, Revision::MODERN.json())
        .with(meta::CAPABILITIES, if rule == Rule::Ask { r#"{"elicitation":{}}"# } else { "{}" })
        .with(meta::CLIENT_INFO, IMPLEMENTATION);
    let params = Object::default()
        .with("name", quote(&arguments.tool))
        .with("arguments", arguments.json(tool.definition.text())?)
        .with("_meta", envelope.to_string());

    let mut daemon = BufReader::new(Starter::with_hello(&context.folders, &hello)?.connect()?);
    let mut text = exchange(&mut daemon, &params)?;
    let pause = Object::parse(&text).unwrap_or_default();
    if rule == Rule::Ask
        && let Some(state) = pause.get("requestState")
    {
        context.require(&format!("A profile says to ask first. Call {}?", arguments.tool))?;
        let answers = Object::default().with(confirmation::KEY, confirmation::GIVEN).to_string();
        text = exchange(
            &mut daemon,
            &params.with("requestState", state).with("inputResponses", answers),
        )?;
    }
    let result = Object::parse(&text).unwrap_or_default();
    if question::is_required(&result) {
        return Err(Failure::new("the tool asks for more input, which only a host can give"));
    }
    show(&result, arguments.format.json)
}

/// Returns the JSON text of the result.
fn exchange(daemon: &mut BufReader<UnixStream>, params: &Object) -> Outcome<String> {
    let request = format!("{}\n", compose::request(1, "tools/call", params));
    daemon.get_mut().write_all(request.as_bytes())?;
    for line in daemon.lines() {
        if let Ok(Message::Response { outcome, .. }) = Message::parse(&line?) {
            return outcome.map(|result| result.to_string()).map_err(|error| {
                Failure::new(
                    error.string("message").unwrap_or_default().trim_start_matches("mcpctl: "),
                )
            });
        }
    }
    Err(Failure::new("the daemon ended during the call, which may have taken effect")
        .hint("see `mcpctl logs`"))
}

/// Where its server cannot be loaded, that is the cause.
fn unknown(context: &Context, toolset: &Toolset, tool: &str) -> Failure {
    let server = tool.split_once(names::SEPARATOR).and_then(|(server, _)| server.parse().ok());
    match server.map(|server| context.folders.load(&server)) {
        Some(Err(error)) => error.into(),
        _ => {
            let names = toolset.tools().map(|item| &item.public_name);
            Failure::new(format!("no approved tool is named `{tool}`")).hint(suggest::among(
                tool,
                names,
                "`mcpctl tools` lists them",
            ))
        }
    }
}

impl Args {
    fn json(&self, tool: &str) -> Outcome<String> {
        let given = Object::parse(self.args.as_deref().unwrap_or("{}"));
        let mut given =
            given.map_err(|error| Failure::usage(format!("cannot use `--args`: {error}")))?;
        let tool: serde_json::Value = serde_json::from_str(tool)?;
        for pair in &self.pairs {
            let (key, value) = pair
                .split_once('=')
                .ok_or_else(|| Failure::usage(format!("`{pair}` is not KEY=VALUE")))?;
            let is_json = !takes_text(&tool["inputSchema"]["properties"][key])
                && serde_json::from_str::<&RawValue>(value).is_ok();
            given.set(key, if is_json { value.into() } else { quote(value) });
        }
        Ok(given.to_string().replace(['\n', '\r'], " "))
    }
}

fn takes_text(schema: &serde_json::Value) -> bool {
    let list = |key| schema[key].as_array().into_iter().flatten();
    schema["type"] == "string"
        || list("type").any(|kind| kind == "string")
        || list("anyOf").chain(list("oneOf")).any(takes_text)
}

fn show(result: &Object, as_json: bool) -> Outcome {
    let blocks = result.items("content");
    if as_json || blocks.is_empty() {
        let mut result = result.clone();
        result.edit("_meta", |envelope| drop(envelope.remove(meta::SERVER_INFO)));
        render::json_text(&result.to_string());
    }
    for block in blocks.into_iter().filter(|_| !as_json) {
        match Object::parse(block).unwrap_or_default().string("text") {
            Some(text) if std::io::stdout().is_terminal() => {
                visible_lines(&text).for_each(|line| say!("{line}"))
            }
            Some(text) => say!("{}", text.strip_suffix('\n').unwrap_or(&text)),
            None => render::json_text(block),
        }
    }
    if result.is_true("isError") { Err(Failure::new("the tool reported an error")) } else { Ok(()) }
}
