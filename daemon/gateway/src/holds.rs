//! Tells the user of held changes, on the desktop and in the unit's status. Only the names that
//! the user gave and numbers are shown.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use mcpctl_trust::{Digest, ServerName};

use crate::manager;
use crate::state::State;

const NOTIFICATIONS: &str = "org.freedesktop.Notifications";
const PATIENCE: Duration = Duration::from_secs(5);
/// A server that changes without end must not flood the desktop.
const QUIET: Duration = Duration::from_secs(10 * 60);

type Holds = Vec<(ServerName, HashSet<Digest>)>;

/// What is held already at the call is no news.
pub fn announce(state: Rc<State>) -> impl Future<Output = ()> {
    let mut known = holds(&state);
    let (mut shown, mut told) = (String::new(), HashMap::<ServerName, Instant>::new());
    async move {
        loop {
            let now = holds(&state);
            let text = status(&now);
            if text != shown {
                manager::tell(&format!("STATUS={text}"));
                shown = text;
            }
            // Once a server's changes have been reviewed, the next is told at once.
            told.retain(|name, at| {
                at.elapsed() < QUIET && now.iter().any(|(held, _)| held == name)
            });
            for (name, held) in &now {
                let is_known =
                    known.iter().any(|(other, old)| other == name && held.is_subset(old));
                if !is_known && !told.contains_key(name) {
                    told.insert(name.clone(), Instant::now());
                    tokio::task::spawn_local(tell(state.clone(), name.clone(), held.len()));
                }
            }
            known = now;
            state.changed.notified().await;
        }
    }
}

fn holds(state: &State) -> Holds {
    state.route(|router| {
        let digests = router.holds().map(|(name, findings)| {
            (
                name.clone(),
                findings.iter().filter_map(|each| Some(each.live.as_ref()?.sha256)).collect(),
            )
        });
        digests.collect()
    })
}

fn status(holds: &Holds) -> String {
    let parts = holds.iter().map(|(name, held)| format!("{name} ({})", held.len()));
    match holds.first() {
        None => "Nothing is held".to_owned(),
        Some((first, _)) => {
            format!(
                "Held for review: {}. See `mcpctl diff {first}`",
                Vec::from_iter(parts).join(", ")
            )
        }
    }
}

async fn tell(state: Rc<State>, name: ServerName, count: usize) {
    let Some(bus) = state.folders.session_bus() else { return };
    let summary = format!("mcpctl: {name} has changed");
    let changes =
        if count == 1 { "1 definition is".into() } else { format!("{count} definitions are") };
    let body = format!("{changes} held. Review with: mcpctl diff {name}");
    let hints = HashMap::<&str, zbus::Variant>::new();
    let arguments =
        ("mcpctl", 0u32, "dialog-warning", summary, body, Vec::<&str>::new(), hints, -1);
    let send = async {
        let bus = zbus::connection::Builder::address(bus.as_str()).build().await?;
        let path = "/org/freedesktop/Notifications";
        bus.call_method(Some(NOTIFICATIONS), path, Some(NOTIFICATIONS), "Notify", &arguments).await
    };
    if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, send).await {
        tracing::info!("no desktop notification was shown: {error}");
    }
}
