use std::time::{Duration, SystemTime, UNIX_EPOCH};

use console::style;
use mcpctl_gateway::control::Request;
use mcpctl_store::{Token, random_id};
use mcpctl_trust::Digest;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::{Format, NameLimit};
use crate::render::{self, say, visible};
use crate::toolset::{self, Choice};

/// Manage the bearer tokens of the HTTP endpoint
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl token create editor
  mcpctl token create ci --profile review --project ~/work/site")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token. Only its digest is stored, so it cannot be shown again
    Create {
        name: String,
        /// The folder that stands for '${project}' in its calls
        #[arg(long, value_name = "DIR")]
        project: Option<std::path::PathBuf>,
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        limit: NameLimit,
    },
    /// List the tokens' names
    List(Format),
    /// Refuse a token from now on, and end its sessions
    Revoke { name: String },
}

pub fn run(context: &Context, Args { action }: Args) -> Outcome {
    match action {
        Action::List(format) => list(&context.folders.read_tokens()?.tokens, format),
        Action::Create { name, project, choice: Choice { profile }, limit } => {
            profile.as_ref().map(|name| toolset::profile(&context.folders, name)).transpose()?;
            let project = project.map(|folder| context.folders.project(&folder)).transpose()?;
            let secret = format!("mcpctl_{}", random_id());
            change(context, |tokens| {
                if tokens.iter().any(|token| token.name == name) {
                    return Err(Failure::new(format!("there is a token named `{name}` already"))
                        .hint("revoke it, or choose another name"));
                }
                let created =
                    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                tokens.push(Token {
                    name,
                    sha256: Digest::of(&secret),
                    created,
                    max_name: limit.max_name,
                    project,
                    profile,
                });
                Ok(())
            })?;
            say!("{secret}");
            note_closed_endpoint(context);
            Ok(())
        }
        Action::Revoke { name } => {
            change(context, |tokens| {
                let unknown = || {
                    Failure::new(format!("no token is named `{name}`"))
                        .hint("`mcpctl token list` shows them")
                };
                tokens
                    .extract_if(.., |token| token.name == name)
                    .next()
                    .map(drop)
                    .ok_or_else(unknown)
            })?;
            render::done("Revoked", format_args!("the token {name}"));
            Ok(())
        }
    }
}

/// On standard error, since scripts read the token.
fn note_closed_endpoint(context: &Context) {
    let is_set = context.folders.read_settings().is_ok_and(|settings| settings.http.is_some());
    let status = context.tell_daemon(&Request::Status).ok().flatten();
    let step = match (status.map(|status| status.http), is_set) {
        (Some(Some(_)), _) | (None, true) => return,
        (Some(None), true) => "run `mcpctl shutdown`, so that the next daemon reads daemon.toml",
        (_, false) => "see `mcpctl daemon --help`",
    };
    eprintln!("{} HTTP is off; {step}", style("note:").for_stderr().yellow().bold());
}

fn change(context: &Context, edit: impl FnOnce(&mut Vec<Token>) -> Outcome) -> Outcome {
    let writer = context.folders.writer()?;
    let mut file = context.folders.read_tokens()?;
    edit(&mut file.tokens)?;
    writer.save_tokens(&file)?;
    context.apply()
}

fn list(tokens: &[Token], format: Format) -> Outcome {
    let created = |token: &Token| {
        humantime::format_rfc3339(UNIX_EPOCH + Duration::from_secs(token.created)).to_string()
    };
    if format.json {
        return render::json(&Vec::from_iter(
            tokens.iter().map(|token| json!({ "name": token.name, "created": created(token), "profile": token.profile })),
        ));
    }
    if tokens.is_empty() {
        say!("There is no token. `mcpctl token create NAME` makes one.");
    }
    render::table(&Vec::from_iter(tokens.iter().map(|token| {
        vec![
            visible(&token.name),
            created(token),
            token.profile.as_ref().map(|name| format!("profile {name}")).unwrap_or_default(),
        ]
    })));
    Ok(())
}
