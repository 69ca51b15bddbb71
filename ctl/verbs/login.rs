use mcpctl_gateway::Subject;
use mcpctl_trust::ServerName;
use mcpctl_trust::secrets::Values;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::remote::login::{Browser, log_in};
use crate::render;

/// Log in to a remote server, once for all hosts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    name: ServerName,
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
    /// Delete the stored login
    #[arg(long, conflicts_with = "no_browser")]
    forget: bool,
}

const EXAMPLES: &str = "Examples:
  mcpctl login linear
  mcpctl login linear --no-browser
  mcpctl login linear --forget";

pub fn run(context: &Context, Args { name, no_browser, forget }: Args) -> Outcome {
    let registration = context.folders.load(&name)?;
    let (spec, launch) = (&registration.spec, &registration.lock.current.launch);
    let mut headers = spec.remote.iter().flat_map(|remote| remote.headers.keys());
    if forget {
        if !context.folders.forget_login(&name, None)? {
            // An interrupted `--forget` may have left its session.
            spec.remote.iter().try_for_each(|_| end_session(context, &name))?;
            return Err(Failure::new(format!("`{name}` has no login")));
        }
    } else if headers.any(|header| header.eq_ignore_ascii_case("authorization")) {
        return Err(Failure::new(format!(
            "`{name}` is sent an Authorization header in place of a login"
        ))
        .hint(format!("`mcpctl secret list {name}` names the secret to set")));
    } else {
        let browser = if no_browser { Browser::Leave } else { Browser::Open };
        log_in(context, Subject { name: &name, spec, launch }, &Values::new(), None, browser)?;
    }
    end_session(context, &name)?;
    render::done(if forget { "Logged out of" } else { "Logged in to" }, &name);
    Ok(())
}

/// A session must not go on under the account that it began with.
fn end_session(context: &Context, name: &ServerName) -> Outcome {
    context.folders.writer()?.mark_secrets_changed(name)?;
    context.apply()
}
