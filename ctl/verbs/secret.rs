use mcpctl_store::{Edit, Place, Registration, closest};
use mcpctl_trust::secrets::{Values, is_key};
use mcpctl_trust::{ServerName, Spec};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, say};
use crate::secrets;

/// Manage the tokens and passwords that servers get
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl secret set github GITHUB_PERSONAL_ACCESS_TOKEN
  gh auth token | mcpctl secret set github GITHUB_PERSONAL_ACCESS_TOKEN
  mcpctl secret list github")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a value from a prompt or standard input. The server gets it as the variable KEY
    Set {
        server: ServerName,
        key: String,
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// List the names of the secrets, and where each is kept
    List {
        server: Option<ServerName>,
        #[command(flatten)]
        format: Format,
    },
    /// Delete a secret
    Remove { server: ServerName, key: String },
}

pub fn run(context: &Context, Args { action }: Args) -> Outcome {
    match action {
        // Taken here so that the usual complaint does not repeat it.
        Action::Set { key, value, .. } if !value.is_empty() || !is_key(&key) => {
            Err(Failure::usage(
                "a secret's value does not go on the command line, where others can see it",
            )
            .hint("give the name alone, and type or pipe the value"))
        }
        Action::Set { server, key, .. } => set(context, &server, key),
        Action::List { server, format } => list(context, server, format),
        Action::Remove { server, key } => remove(context, &server, &key),
    }
}

fn set(context: &Context, name: &ServerName, key: String) -> Outcome {
    let value = secrets::read_value(&key)?.ok_or_else(|| Failure::new("the value is empty"))?;
    let (folders, values) = (&context.folders, Values::from([(key.clone(), value)]));
    let writer = folders.writer()?;
    let registration = match folders.load(name) {
        Err(mcpctl_store::Error::Unknown(_) | mcpctl_store::Error::Unapproved(_)) => None,
        other => Some(other?),
    };
    registration.iter().try_for_each(|registration| refuse_unsent(registration, &key))?;
    secrets::store(
        context,
        &writer,
        name,
        registration.as_ref().map(|each| each.lock.current.launch.identity.as_str()),
        &values,
    )?;
    match registration {
        None if folders.server_file(name).exists() => {
            say!("`{name}` is not approved yet. It gets this with `mcpctl approve {name}`.")
        }
        None => {
            say!(
                "`{name}` is not added yet. It gets this with `mcpctl add {name} --secret {key} -- ...`."
            );
            let names = folders.names()?.0;
            let others = names.iter().filter(|other| *other != name).map(ServerName::as_str);
            if let Some(meant) = closest(name.as_str(), others) {
                render::note(format_args!(
                    "if you meant `{meant}`, take this back with `mcpctl secret remove {name} {key}`"
                ));
            }
        }
        Some(registration) if registration.spec.remote.is_some() => {}
        Some(registration) if !registration.spec.secrets().contains(key.as_str()) => {
            writer.amend(&registration, |spec: &mut Spec| {
                spec.policy.env.remove(&key);
                spec.policy.secrets.insert(key.clone());
            })?
        }
        Some(_) => {}
    }
    context.apply()
}

/// A remote server gets no variables, so it has no use for a secret that its file does not name.
fn refuse_unsent(Registration { name, spec, edit, .. }: &Registration, key: &str) -> Outcome {
    let mut named = spec.secrets();
    if let Edit::Waiting(wanted) = edit {
        named.extend(wanted.secrets());
    }
    if spec.remote.is_none() || named.contains(key) {
        return Ok(());
    }
    let hint = match named.is_empty() {
        true => "a header names one as ${secret:KEY}".to_owned(),
        false => format!("it uses {}", Vec::from_iter(named).join(", ")),
    };
    Err(Failure::new(format!("`{name}` is remote, and nothing in its file names {key}")).hint(hint))
}

fn remove(context: &Context, name: &ServerName, key: &str) -> Outcome {
    let writer = context.folders.writer()?;
    // The grant goes first, so that an interruption leaves a server that can start.
    let granted = context.folders.load(name).ok();
    let granted = granted.filter(|each| each.lock.current.spec.policy.secrets.contains(key));
    if let Some(registration) = &granted {
        writer.amend(registration, |spec: &mut Spec| {
            spec.policy.secrets.retain(|other| other != key)
        })?;
    }
    if !writer.remove_secret(name, key)? && granted.is_none() {
        return Err(Failure::new(format!("`{name}` has no secret of that name"))
            .hint("`mcpctl secret list` shows them"));
    }
    say!("The secret {key} of {name} is deleted.");
    context.apply()
}

fn list(context: &Context, only: Option<ServerName>, format: Format) -> Outcome {
    let mut rows = Vec::new();
    for name in only.map_or_else(|| context.folders.names_with_secrets(), |name| Ok(vec![name]))? {
        rows.extend(
            context
                .folders
                .read_secrets(&name)?
                .places()
                .map(|(key, place)| (name.clone(), key.to_owned(), place)),
        );
    }
    if format.json {
        return render::json(&Vec::from_iter(
            rows.iter().map(
                |(server, key, place)| json!({ "server": server, "key": key, "place": place }),
            ),
        ));
    }
    if rows.is_empty() {
        say!("No secret is stored.");
    }
    let cells = |(server, key, place): &(ServerName, String, Place)| {
        vec![
            server.to_string(),
            render::visible(key),
            if *place == Place::File { "file" } else { "keyring" }.into(),
        ]
    };
    render::table(&Vec::from_iter(rows.iter().map(cells)));
    Ok(())
}
