//! Changed definitions of a server whose code and settings stay as they are.

use mcpctl_store::Registration;
use mcpctl_trust::Generation;

use super::{Accepted, agreed, refuse_unreviewed};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Selection;
use crate::render;
use crate::review::Changes;

pub fn approve_definitions(
    context: &Context,
    registration: &Registration,
    only: &Selection,
    keep_text: bool,
    accepted: &Accepted,
) -> Outcome<Generation> {
    let (name, current) = (&registration.name, &registration.lock.current);
    // Naming an item lifts its block or kept text, and what it has become meanwhile must be seen first.
    let (mut pins, mut changes) = (current.pins.clone(), Changes::default());
    pins.blocked.retain(|key| !only.names(name, key));
    pins.keep_text.retain(|key| keep_text || !only.names(name, key));
    let probed = changes.add_live(context, registration, &pins)?;
    let chosen = only.find(name, &current.pins, &changes.held)?;
    changes.held.retain(|held| chosen.is_empty() || chosen.contains(&held.key));
    changes.gone.clear();

    render::changes::show(&changes);
    refuse_unreviewed(context, registration, &changes)?;
    let question = match keep_text {
        true => "Approve this, keeping the approved description?",
        false => "Approve these definitions?",
    };
    let ask = || context.require(question).map(|()| true);
    let agreed = agreed(context, name, &changes.held, accepted, ask)?;
    if agreed.is_empty() && changes.is_pending() {
        let hint = "`--yes` does not cover a high-risk item";
        return Err(Failure::new("nothing was approved").hint(hint));
    }

    agreed.iter().for_each(|held| pins.approve(&held.live, keep_text));
    pins.keep_text.extend(chosen.into_iter().filter(|_| keep_text));
    Ok(Generation {
        pins,
        spec: registration.spec.clone(),
        protocol: probed.revision.as_str().into(),
        features: probed.features,
        ..current.clone()
    })
}
