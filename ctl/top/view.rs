//! The screen, laid out for 80 columns and more.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table, TableState};

use mcpctl_gateway::control::HostStatus;
use mcpctl_store::audit::{Outcome, Record};

use super::VERBS;
use super::picture::{Picture, Server};
use crate::render::record::describe;
use crate::render::{count, state, visible};

pub fn draw(frame: &mut Frame, picture: &Picture, chosen: &mut TableState) {
    let connected = picture.daemon.as_ref().map_or(&[][..], |daemon| &daemon.connected);
    let height = usize::from(frame.area().height);
    let rows = |wanted: usize, share: usize| Length(wanted.min(height / share).max(1) as u16 + 1);
    let parts =
        [Length(1), rows(picture.servers.len(), 3), rows(connected.len(), 6), Fill(1), Length(2)];
    let [top, servers, hosts, recent, bottom] =
        Layout::vertical(parts).spacing(1).areas(frame.area());
    frame.render_widget(title(picture), top);
    frame.render_stateful_widget(server_table(picture), servers, chosen);
    frame.render_widget(host_table(connected), hosts);
    frame.render_widget(record_table(picture), recent);

    let [note, keys] = Layout::vertical([Length(1); 2]).areas(bottom);
    let server = chosen.selected().and_then(|index| picture.servers.get(index));
    let running = server.and_then(|it| state::of_daemon(picture.daemon.as_ref(), &it.name));
    let text = server.and_then(|server| server.note.clone()).or(running.and_then(state::failure));
    frame.render_widget(text.map(visible).unwrap_or_default().fg(colour(Color::Yellow)), note);
    let verbs = VERBS.iter().map(|(key, verb)| (key.to_string(), *verb));
    let all = [("↑↓".into(), "choose")].into_iter().chain(verbs).chain([("q".into(), "quit")]);
    let spans = all.flat_map(|(key, verb)| [key.bold(), format!(" {verb}   ").into()]);
    frame.render_widget(Line::from_iter(spans), keys);
}

fn colour(wanted: Color) -> Color {
    if console::colors_enabled() { wanted } else { Color::Reset }
}

fn title(picture: &Picture) -> Line<'static> {
    let daemon = picture.daemon.as_ref().map_or("the daemon is not running".into(), |daemon| {
        format!("up {}, {}", age(daemon.seconds), count(daemon.hosts, "host"))
    });
    let held = match picture.servers.iter().map(|server| server.held).sum() {
        0 => Span::default(),
        held => format!("  {} to review", count(held, "change")).fg(colour(Color::Yellow)).bold(),
    };
    let servers = count(picture.servers.len(), "server");
    Line::from(vec!["mcpctl  ".bold(), format!("{servers}, {daemon}").into(), held])
}

fn server_table(picture: &Picture) -> Table<'static> {
    const HEADINGS: [&str; 9] =
        ["SERVER", "STATE", "PROCS", "MEMORY", "BUSY", "CALLS", "ERRORS", "REFUSED", "HELD"];
    let row = |server: &Server| {
        let running = state::of_daemon(picture.daemon.as_ref(), &server.name);
        let processes = running.map_or(&[][..], |running| &running.processes);
        let counts = picture.counts.get(server.name.as_str()).copied().unwrap_or_default();
        let word = server.state.unwrap_or(state::word(running));
        let tint = match word {
            "running" => Color::Green,
            "failed" | "unusable" => Color::Red,
            _ => Color::Reset,
        };
        let number = |number: usize, unit: &str, tint| {
            let text = if number == 0 { "-".into() } else { format!("{number}{unit}") };
            Line::from(text.fg(colour(if number == 0 { Color::Reset } else { tint })))
                .right_aligned()
        };
        Row::new([
            Line::from(server.name.to_string()),
            Line::from(word.fg(colour(tint))),
            number(processes.len(), "", Color::Reset),
            number((server.memory >> 20) as usize, " MiB", Color::Reset),
            number(processes.iter().map(|process| process.calls).sum(), "", Color::Reset),
            number(counts.calls, "", Color::Reset),
            number(counts.errors, "", Color::Red),
            number(counts.refusals, "", Color::Red),
            number(server.held, "", Color::Yellow),
        ])
    };
    let heading =
        |(index, text)| if index < 2 { Line::from(text) } else { Line::from(text).right_aligned() };
    let widths = [
        Fill(1),
        Length(8),
        Length(5),
        Length(9),
        Length(4),
        Length(7),
        Length(6),
        Length(7),
        Length(4),
    ];
    Table::new(picture.servers.iter().map(row), widths)
        .header(Row::new(HEADINGS.into_iter().enumerate().map(heading)).bold())
        .row_highlight_style(Style::new().reversed())
}

fn host_table(hosts: &[HostStatus]) -> Table<'static> {
    let row = |host: &HostStatus| {
        let name = Some(&host.name).filter(|name| !name.is_empty()).or(host.token.as_ref());
        let project = host.project.as_ref().map(|folder| folder.display().to_string());
        Row::new([
            visible(name.map_or("(unnamed)", String::as_str)),
            visible(&host.profile),
            format!("{:>4}", host.calls),
            visible(host.problem.clone().or(project).unwrap_or_default()),
        ])
    };
    Table::new(hosts.iter().map(row), [Length(18), Length(14), Length(4), Fill(1)])
        .header(Row::new(["HOST", "PROFILE", "BUSY", "PROJECT"]).bold())
}

fn record_table(picture: &Picture) -> Table<'static> {
    let row = |record: Record| {
        let time = humantime::parse_rfc3339(&record.time).ok();
        let seconds = time.and_then(|time| time.elapsed().ok()).unwrap_or_default().as_secs();
        let tint = match record.outcome {
            Some(Outcome::Refused | Outcome::Error) => Color::Red,
            None => Color::Yellow,
            _ => Color::Reset,
        };
        let outcome = record.outcome.map_or("", Outcome::as_str);
        Row::new([age(seconds), record.event.as_str().into(), outcome.into(), describe(&record)])
            .fg(colour(tint))
    };
    let records = picture.recent.iter().rev().filter_map(|line| Record::parse(line));
    Table::new(records.map(row), [Length(4), Length(8), Length(9), Fill(1)])
        .header(Row::new(["AGO", "EVENT", "OUTCOME", ""]).bold())
}

fn age(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
