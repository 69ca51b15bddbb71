//! The live view. It only reads; a key that acts leaves the screen and runs the verb itself.

mod memory;
mod picture;
mod view;

use std::io;
use std::time::{Duration, Instant};

use clap::Parser;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::widgets::TableState;

use self::picture::Picture;
use crate::context::Context;
use crate::failure::Outcome;

const REFRESH: Duration = Duration::from_secs(1);
const VERBS: [(char, &str); 5] =
    [('d', "diff"), ('a', "approve"), ('w', "why"), ('l', "logs"), ('r', "restart")];

pub fn run(context: &Context) -> Outcome {
    let mut picture = Picture::new(context)?;
    let mut chosen = TableState::new()
        .with_selected(picture.servers.iter().position(|server| server.held > 0).or(Some(0)));
    loop {
        let wish = watch(context, &mut picture, &mut chosen);
        ratatui::restore();
        let Some([verb, name]) = wish? else { return Ok(()) };
        eprintln!("{}", console::style(format!("$ mcpctl {verb} {name}")).for_stderr().bold());
        crate::run_line(crate::Cli::parse_from(["mcpctl", &verb, &name]));
        eprint!("\nPress Enter to go back. ");
        io::stdin().read_line(&mut String::new())?;
        picture.reload(context)?;
    }
}

/// Shows the view until the user quits, or chooses a verb and a server.
fn watch(
    context: &Context,
    picture: &mut Picture,
    chosen: &mut TableState,
) -> Outcome<Option<[String; 2]>> {
    let (mut terminal, mut due) = (ratatui::try_init()?, Instant::now());
    loop {
        if Instant::now() >= due {
            picture.refresh(context)?;
            due = Instant::now() + REFRESH;
        }
        chosen.select(Some(chosen.selected().unwrap_or(0)));
        terminal.draw(|frame| view::draw(frame, picture, chosen))?;
        if !event::poll(due.saturating_duration_since(Instant::now()))? {
            continue;
        }
        let Event::Key(key) = event::read()? else { continue };
        let server = chosen.selected().and_then(|index| picture.servers.get(index));
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return Ok(None),
            KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => return Ok(None),
            _ if key.modifiers == KeyModifiers::CONTROL => terminal.clear()?,
            KeyCode::Up | KeyCode::Char('k') => chosen.select_previous(),
            KeyCode::Down | KeyCode::Char('j') => chosen.select_next(),
            KeyCode::Char(letter) => {
                if let Some(((_, verb), server)) =
                    VERBS.iter().find(|(key, _)| *key == letter).zip(server)
                {
                    return Ok(Some([verb.to_string(), server.name.to_string()]));
                }
            }
            _ => {}
        }
    }
}
