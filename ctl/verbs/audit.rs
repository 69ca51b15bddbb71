use std::io::{self, BufWriter, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::{Style, style};
use mcpctl_gateway::control::Request;
use mcpctl_protocol::names::SEPARATOR;
use mcpctl_store::audit::{self, Event, Filter, Position, Record};
use mcpctl_trust::ServerName;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::record::describe;
use crate::render::{self, visible};

/// Show the record of calls, refusals, launches and approvals
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl audit github --since 2h
  mcpctl audit --outcome refused --follow
  mcpctl audit --tool 'write*' --host claude-code --all --json")]
pub struct Args {
    /// Only this server's. It may have been removed since
    name: Option<ServerName>,
    /// Only calls of this tool, with * and ?
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls by this host, as it names itself, with * and ?
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Only this kind of record
    #[arg(long, value_parser = one_of(&Event::ALL, Event::as_str))]
    event: Option<Event>,
    /// Only what ended this way
    #[arg(long, value_parser = one_of(&audit::Outcome::ALL, audit::Outcome::as_str))]
    outcome: Option<audit::Outcome>,
    /// From this time: an age such as 90m or 2d, or in UTC 2027-01-31 or 2027-01-31T14:00:00
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with = "follow")]
    until: Option<SystemTime>,
    /// How many of the last records to show [default: 50, or with --since all]
    #[arg(long, short = 'n', value_name = "N")]
    lines: Option<usize>,
    /// Show every record that matches
    #[arg(long, short, conflicts_with = "lines")]
    all: bool,
    /// Go on showing records as they come
    #[arg(long, short)]
    follow: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

const LINES: usize = 50;

pub fn run(context: &Context, arguments: Args) -> Outcome {
    let (filter, log) = (arguments.filter(), context.folders.audit_log());
    // The files can be read whatever state the daemon is in.
    let _ = context.tell_daemon(&Request::Flush);
    let mut printer =
        Printer { out: BufWriter::new(io::stdout()), as_json: arguments.json, count: 0 };
    let usual = (!arguments.all && arguments.since.is_none()).then_some(LINES);
    let mut print = |line: &[u8], record: &Record| printer.print(line, record);
    let mut position = match arguments.lines.or(usual) {
        Some(count) => log.last(&filter, count, &mut print)?,
        None => log.scan(&filter, Position::default(), &mut print)?,
    };
    printer.out.flush()?;
    match arguments.name.filter(|name| !context.folders.is_registered(name)) {
        Some(name) if printer.count == 0 => {
            Err(Failure::new(format!("no server is named `{name}`, and no record matches"))
                .hint(crate::suggest::server(&name)))
        }
        _ if arguments.follow => crate::follow::follow(log.folder()?, || {
            position =
                log.scan(&filter, position, &mut |line, record| printer.print(line, record))?;
            Ok(printer.out.flush()?)
        }),
        _ => {
            if printer.count == 0 {
                eprintln!("No record matches.");
            } else if arguments.lines.is_none() && usual == Some(printer.count) {
                eprintln!("These are the last {LINES}. For more, use `-n`, `--since` or `--all`.");
            }
            Ok(())
        }
    }
}

impl Args {
    fn filter(&self) -> Filter {
        let (mut server, mut name) =
            (self.name.as_ref().map(ToString::to_string), self.tool.clone());
        // A tool may also be written as hosts see it.
        if let Some((prefix, rest)) =
            self.tool.as_deref().and_then(|tool| tool.split_once(SEPARATOR))
            && prefix.parse::<ServerName>().is_ok()
            && server.as_deref().is_none_or(|server| server == prefix)
        {
            (server, name) = (Some(prefix.to_owned()), Some(rest.to_owned()));
        }
        let Self { event, outcome, since, until, .. } = *self;
        Filter { server, name, host: self.host.clone(), event, outcome, since, until }
    }
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name))
        .try_map(move |word| all.iter().copied().find(|each| name(*each) == word).ok_or("unknown"))
}

fn time(text: &str) -> Result<SystemTime, &'static str> {
    let ago = |age| SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH);
    let mut spellings = ["", ":00", "T00:00:00"].iter().map(|rest| format!("{text}{rest}"));
    (humantime::parse_duration(text).ok().map(ago))
        .or_else(|| spellings.find_map(|text| humantime::parse_rfc3339_weak(&text).ok()))
        .ok_or("write an age such as 90m or 2d, or a time in UTC such as 2027-01-31T14:00:00")
}

struct Printer {
    out: BufWriter<io::Stdout>,
    as_json: bool,
    count: usize,
}

impl Printer {
    fn print(&mut self, line: &[u8], record: &Record) {
        self.count += 1;
        let written = if !self.as_json {
            let time = record.time.get(..19).unwrap_or_default();
            let outcome = record.outcome.map_or("", audit::Outcome::as_str);
            let colour = match record.outcome {
                Some(audit::Outcome::Refused | audit::Outcome::Error) => Style::new().red(),
                Some(audit::Outcome::Ok) => Style::new().green(),
                _ => Style::new().yellow(),
            };
            let (event, outcome) = (record.event.as_str(), colour.apply_to(outcome));
            let time = style(visible(format_args!("{time}Z"))).dim();
            writeln!(self.out, "{time} {event:8} {outcome:9} {}", describe(record))
        } else if line.is_ascii() && !line.contains(&b'\r') {
            self.out.write_all(line).and_then(|()| self.out.write_all(b"\n"))
        } else {
            self.out.flush().map(|()| render::json_text(&String::from_utf8_lossy(line)))
        };
        if written.is_err() {
            std::process::exit(1);
        }
    }
}
