//! An audit record in a few words.

use mcpctl_protocol::names::SEPARATOR;
use mcpctl_store::audit::{Event, Record};

use super::{state, visible};

/// What a record is about, fit for a terminal.
pub fn describe(record: &Record) -> String {
    let Record { server, name, method, host, detail, .. } = record;
    let mut text = match (&**method, server.is_empty() || name.is_empty()) {
        ("resources/read", _) => {
            format!("resource of {}", if server.is_empty() { "no server" } else { server })
        }
        ("prompts/get", false) => format!("prompt {server}{SEPARATOR}{name}"),
        (_, false) => format!("{server}{SEPARATOR}{name}"),
        (_, true) => format!("{server}{name}"),
    };
    if !host.is_empty() {
        text.extend([" by ", host]);
    }
    if !detail.is_empty() {
        let detail = match record.event {
            Event::Launch | Event::Exit => state::for_user(detail).into(),
            _ => detail.clone(),
        };
        text.extend([if text.is_empty() { "" } else { ": " }, &detail]);
    }
    if let Some(micros) = record.micros.filter(|_| record.event != Event::Exit) {
        if record.event == Event::Launch && text.ends_with('.') {
            text.pop();
        }
        text += &match micros {
            ..1_000_000 => format!(", {:.1} ms", micros as f64 / 1e3),
            _ => format!(", {:.1} s", micros as f64 / 1e6),
        };
    }
    if let (Some(sent), Some(got @ 1..)) = (record.bytes_in, record.bytes_out) {
        text += &format!(", {sent}/{got} B");
    }
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) { text } else { visible(text) }
}
