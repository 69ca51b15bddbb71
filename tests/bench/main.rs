//! mcpctl with every protection on, beside a direct connection and a peer. Run `tests/bench/run`.

mod calls;
mod client;
mod commands;
mod dialogues;
mod http;
mod memory;
mod peer;
mod real;
mod rig;
mod sandbox;
mod scale;
mod server;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::io;
use std::time::{Duration, Instant};

type Part = (&'static str, fn() -> io::Result<()>);

const PARTS: [Part; 8] = [
    ("calls", calls::measure),
    ("features", calls::measure_features),
    ("dialogues", dialogues::measure),
    ("real", real::measure),
    ("sandbox", sandbox::measure),
    ("commands", commands::measure),
    ("scale", scale::measure),
    ("long", scale::long_results),
];

fn main() -> io::Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    match words.as_slice() {
        [verb] if verb == mcpctl_sandbox::LAUNCHER_VERB => mcpctl_sandbox::run_launcher(),
        [verb, era] if verb == "serve" => return server::run(era),
        _ => {}
    }
    for (name, measure) in
        PARTS.iter().filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name))
    {
        println!("\n== {name}");
        measure()?;
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<Duration> {
    let start = Instant::now();
    // What it made is dropped after the clock has stopped.
    work().map(|_made| start.elapsed())
}

fn median(count: usize, mut sample: impl FnMut() -> io::Result<Duration>) -> io::Result<Duration> {
    Ok(medians(&mut [()], count, |()| sample())?[0])
}

/// The subjects take turns, so that the machine's drift falls on all alike.
fn medians<T>(
    subjects: &mut [T],
    count: usize,
    mut sample: impl FnMut(&mut T) -> io::Result<Duration>,
) -> io::Result<Vec<Duration>> {
    let (turns, mut times) = (count.min(40), vec![Vec::new(); subjects.len()]);
    for _ in 0..turns {
        for (subject, times) in subjects.iter_mut().zip(&mut times) {
            for _ in 0..count / turns {
                times.push(sample(subject)?);
            }
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    Ok(times.iter().map(|times| times[times.len() / 2]).collect())
}

fn row(name: &str, cells: impl IntoIterator<Item = impl std::fmt::Display>) {
    println!(
        "{name:<34}{}",
        String::from_iter(cells.into_iter().map(|cell| format!("{cell:>11}")))
    );
}

fn time(duration: Duration) -> String {
    format!("{duration:.1?}")
}
