use mcpctl_gateway::{Item, search};
use mcpctl_protocol::Era;
use mcpctl_trust::profile::Rule;
use mcpctl_trust::{Kind, ServerName};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::context::Context;
use crate::failure::Outcome;
use crate::flags::{Format, NameLimit};
use crate::render::{self, say};
use crate::toolset::{self, Choice, Toolset, tokens};

/// List the tools that a host in this folder is offered, and the tokens that they take
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl tools github
  mcpctl tools --profile review --cost
  mcpctl tools --search 'open a pull request'")]
pub struct Args {
    /// Only this server's
    name: Option<ServerName>,
    /// Only the tokens of each server
    #[arg(long, conflicts_with_all = ["search", "json"])]
    cost: bool,
    /// The best matches, as search mode ranks them
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    limit: NameLimit,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    server: &'a ServerName,
    ask: bool,
    tokens: usize,
    definition: Box<RawValue>,
}

pub fn run(context: &Context, Args { name, cost, search, choice, limit, format }: Args) -> Outcome {
    name.as_ref().map(|name| context.folders.load(name)).transpose()?;
    let sight = toolset::sight(&context.folders, &choice.hello(limit.max_name))?;
    let toolset = Toolset::load(&context.folders, limit.max_name)?;
    let is_chosen = |server: &ServerName| name.as_ref().is_none_or(|name| name == server);
    let mut items: Vec<&Item> =
        toolset.tools().filter(|item| is_chosen(&item.server.name) && sight.shows(item)).collect();
    if let Some(query) = &search {
        let found = toolset.table.shelf(Kind::Tool).search(query);
        let offered = found.filter(|found| items.iter().any(|item| std::ptr::eq(*item, *found)));
        items = offered.take(search::DEFAULT_RESULTS).collect();
    }
    if format.json {
        let rows = items.iter().map(|item| {
            let text = item.text(Era::Modern);
            Ok(Row {
                name: &item.public_name,
                server: &item.server.name,
                ask: sight.rule(item) == Rule::Ask,
                tokens: tokens(&text),
                definition: serde_json::from_str(&text)?,
            })
        });
        return render::json(&rows.collect::<Outcome<Vec<_>>>()?);
    }
    if items.is_empty() {
        say!("No tool {}.", if search.is_some() { "matches" } else { "is offered" });
    } else if !cost {
        list(&items, |item| sight.rule(item));
    }
    if !items.is_empty() && search.is_none() {
        if !cost {
            say!();
        }
        show_cost(&items, sight.searches());
    }
    let profiles: Vec<&str> = sight.profile_names().map(|name| name.as_str()).collect();
    if !profiles.is_empty() {
        render::note(format_args!("this is under the profile {}", profiles.join(" and ")));
    }
    for each in toolset.registrations.iter().filter(|each| is_chosen(&each.name)) {
        render::state::notes(each, None).iter().for_each(render::note);
        if name.is_some() {
            render::state::why_not_offered(each).into_iter().for_each(render::note);
        }
    }
    Ok(())
}

pub fn list(items: &[&Item], rule: impl Fn(&Item) -> Rule) {
    let row = |item: &&Item| {
        let mark = if rule(item) == Rule::Ask { "(ask) " } else { "" };
        let summary =
            format!("{}{}", console::style(mark).yellow(), render::summary(&item.definition));
        vec![item.public_name.clone(), summary]
    };
    render::table(&Vec::from_iter(items.iter().map(row)));
}

/// A server's instructions count with its tools.
pub fn show_cost(items: &[&Item], searches: bool) {
    let of_server = |items: &[&Item]| {
        let instructions = items[0].server.instructions(false).unwrap_or_default();
        let texts = items.iter().map(|item| item.text(Era::Modern));
        let sum: usize =
            texts.chain([instructions.0, instructions.1]).map(|text| tokens(&text)).sum();
        (items[0].server.name.to_string(), items.len(), sum)
    };
    let mut costs: Vec<_> =
        items.chunk_by(|a, b| a.server.name == b.server.name).map(of_server).collect();
    costs.sort_by_key(|(_, _, tokens)| std::cmp::Reverse(*tokens));
    if costs.len() > 1 {
        costs.push(("(all)".into(), items.len(), costs.iter().map(|(_, _, tokens)| tokens).sum()));
    }
    let rows = costs.into_iter().map(|(name, tools, tokens)| {
        vec![name, format!("{tools:>5}"), format!("{:>7}", format!("~{tokens}"))]
    });
    render::table(&Vec::from_iter(
        [render::heading(&["SERVER", "TOOLS", " TOKENS"])].into_iter().chain(rows),
    ));
    if searches {
        let sum: usize = search::tools(items.iter().copied()).iter().map(|text| tokens(text)).sum();
        say!("In search mode a host is sent 2 tools of ~{sum} tokens in their place.");
    }
}
