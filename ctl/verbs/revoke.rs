use mcpctl_store::Registration;
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{ServerName, Spec};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Grants;

/// Take access from a server, at once
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl revoke files --write ~/drafts
  mcpctl revoke api --net api.example.com")]
#[command(mut_group("grants", |group| group.required(true)))]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    grants: Grants,
}

pub fn run(context: &Context, Args { name, grants }: Args) -> Outcome {
    let folders = &context.folders;
    let Registration { spec: Spec { policy: held, .. }, lock, .. } = folders.load(&name)?;
    // What only the file has dropped, by an edit or an interrupted `revoke`, is still approved.
    let mut revocable = held.clone();
    let approved = &lock.current.spec.policy;
    revocable.add(approved);
    revocable.write.extend(held.write.union(&approved.write).cloned());
    let taken = grants.to_revoke(folders, &revocable)?;
    if let Some(lacking) = revocable.remove(&taken) {
        let hint = format!("a grant is revoked as `mcpctl show {name}` lists it");
        return Err(Failure::new(format!("`{name}` has no grant `{lacking}`")).hint(hint));
    }
    let mut after = held.clone();
    after.remove(&taken);
    after.env = held.env.clone();
    if !after.is_within(&held, &folders.hidden_resolved()) {
        context
            .require("That path lies inside a write grant, and would become writable. Go on?")?;
    }
    super::allow::amend(context, &name, &Values::new(), |spec: &mut Spec| {
        drop(spec.policy.remove(&taken))
    })
}
