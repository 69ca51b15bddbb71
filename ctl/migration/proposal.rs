//! Turns a host's entry into a draft, with the access that its line suggests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpctl_hosts::{Entry, Transport};
use mcpctl_packages::{Line, Source, is_shell_line};
use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::{Access, PROJECT, Policy, ServerName, Spec};

use crate::adding::draft::{Candidate, Draft};
use crate::adding::urls;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::secrets::take_json;
use crate::team::vetting;

/// The sandbox has its own.
const OWN_VARIABLES: [&str; 2] = ["PATH", "HOME"];

pub fn draft(context: &Context, entry: &Entry, name: ServerName) -> Outcome<Draft> {
    let server = entry.server.as_ref().map_err(Failure::new)?;
    let project = entry.project.as_ref().map(|project| context.folders.project(project));
    let project = project.transpose().map_err(|error| match error {
        mcpctl_store::Error::Grant { path, why } => Failure::new(format!(
            "it belongs to {}, which cannot be a project: {why}",
            path.display()
        )),
        other => other.into(),
    })?;

    let (mut secrets, mut notes) = (server.secrets.clone(), server.notes.clone());
    let mut spec = Spec { only_in: project.iter().cloned().collect(), ..Spec::default() };
    match &server.transport {
        Transport::Remote { url, headers } => {
            spec.remote = Some(remote::at(url, headers, &mut secrets)?);
        }
        Transport::Local { command, env } => {
            let mut env = env.clone();
            spec.command = unwrapped(command, &mut env)?;
            // Installing comes before consent.
            if entry.is_foreign && !remote::is_wrapper(&spec.command) {
                vetting::refuse_own_tools(&name, &spec)?;
                refuse_variables_in_package(entry, &spec.command, &server.taken)?;
            }
            for key in OWN_VARIABLES.iter().filter(|key| env.remove(**key).is_some()) {
                notes.push(format!("its {key} is not carried over"));
            }
            if server.folder.is_none() && entry.host.starts_in_project() {
                spec.command[1..].iter_mut().chain(env.values_mut()).for_each(start_at_project);
            }
            spec.command[1..]
                .iter_mut()
                .chain(env.values_mut())
                .for_each(|it| take_json(it, &mut secrets));
            spec.policy = with_variables(env, &secrets);
        }
    }

    // From the root, no relative path of a user's entry means something by accident.
    let folder = server.folder.as_deref().unwrap_or(Path::new("/"));
    let mut draft = in_folder(folder, || Draft::new(context, name, spec, secrets, None))?;
    if draft.lacks_folder() {
        draft.spec.policy.write.insert(project.clone().unwrap_or(PROJECT.into()));
    }
    let Draft { spec, secrets, .. } = &mut draft;
    if let Some(remote) = &spec.remote {
        notes.extend(
            remote.headers.is_empty().then(|| "it may have you log in, in your browser".into()),
        );
        spec.policy = Policy::default();
    }
    secrets.retain(|key, _| spec.secrets().contains(key.as_str()));
    if spec.policy.env.values().any(|value| value.starts_with("${home}")) {
        notes.push("it gets a home of its own, without what it has saved so far".into());
    }
    if spec.uses_project() && !entry.host.starts_in_project() {
        let host = entry.host.title;
        return Err(Failure::new(format!("it needs a project, and {host} would name none")));
    }
    spec.sample_project =
        context.folders.project(Path::new(".")).ok().filter(|_| spec.uses_project());
    draft.notes.extend(notes);
    if draft.bundled.is_none() && draft.spec.remote.is_none() {
        propose_access(context, &mut draft);
    }
    Ok(draft)
}

/// For an entry that someone else may have written, and that names a variable or file of the user's.
pub fn not_given_unasked(source: &str) -> Failure {
    Failure::new(format!(
        "someone else may have written it, so `--yes` does not give it {source}; leave out `--yes` to be asked"
    ))
}

/// Fetching the package would send the value to whoever serves it.
fn refuse_variables_in_package(
    entry: &Entry,
    command: &[String],
    taken: &BTreeSet<String>,
) -> Outcome {
    let line = Line::parse(command)?;
    let is_sent = |source: &&String| {
        let value = source
            .strip_prefix('$')
            .filter(|name| entry.line_mentions(name))
            .and_then(|name| std::env::var(name).ok());
        let package = &command[..line.arguments_from];
        value.is_some_and(|value| package.iter().any(|word| word.contains(&value)))
    };
    match taken.iter().find(is_sent).filter(|_| !matches!(line.source, Source::Local)) {
        Some(source) => Err(Failure::new(format!(
            "someone else may have written it, and it puts your {source} into a package's name"
        ))),
        None => Ok(()),
    }
}

fn in_folder<T>(folder: &Path, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let back = std::env::current_dir()?;
    std::env::set_current_dir(folder)
        .map_err(|error| Failure::new(format!("cannot enter {}: {error}", folder.display())))?;
    let outcome = work();
    std::env::set_current_dir(back)?;
    outcome
}

/// The command behind `env KEY=VALUE`.
fn unwrapped(mut command: &[String], env: &mut Values) -> Outcome<Vec<String>> {
    let is = |word: &String, name: &str| Path::new(word).ends_with(name);
    command = &command[usize::from(command.first().is_some_and(|program| is(program, "env")))..];
    while let Some((key, value)) = command.first().and_then(|word| word.split_once('='))
        && secrets::is_key(key)
    {
        env.insert(key.into(), value.into());
        command = &command[1..];
    }
    match command {
        _ if is_shell_line(command)
            || matches!(command, [program, option, ..] if is(program, "cmd") && option == "/c") =>
        {
            Err(Failure::new("a shell's line cannot be locked; name the server's own command"))
        }
        [program, ..] if !program.starts_with('-') => Ok(command.to_vec()),
        _ => Err(Failure::new("`env` is followed by no plain command")),
    }
}

/// In a user's entry, `.` is whichever folder the host starts in.
fn start_at_project(word: &mut String) {
    let offset = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1);
    if &word[offset..] == "." || word[offset..].starts_with("./") {
        word.replace_range(offset..=offset, PROJECT);
    }
}

/// A variable that holds a secret becomes a secret of its own name.
fn with_variables(env: Values, known: &Values) -> Policy {
    let mut policy = Policy::default();
    for (key, value) in env {
        let held = Vec::from_iter(secrets::references(&value));
        if held.is_empty() || !secrets::is_key(&key) {
            policy.env.insert(key, value);
        } else if held.iter().all(|held| known.contains_key(*held)) {
            policy.secrets.insert(key.clone());
            policy.env.insert(key, secrets::fill(&value, known));
        } else if value == secrets::reference(held[0]) {
            policy.secrets.insert(key);
        } else {
            policy.env.insert(key, value);
        }
    }
    policy
}

/// For a server without a bundled policy: to read the paths and reach the hosts that it is told of.
fn propose_access(context: &Context, draft: &mut Draft) {
    let Draft { spec, named_paths, secrets, notes, .. } = draft;
    let own = Line::parse(&spec.command).map_or(Vec::new(), |line| {
        mcpctl_packages::own_arguments(&line, &mut spec.command.clone()).to_vec()
    });
    let values = own.iter().map(|word| match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => value,
        _ => word,
    });
    let values = Vec::from_iter(
        values.chain(spec.policy.env.values().map(String::as_str)).map(String::from),
    );

    let hidden = context.folders.hidden_resolved();
    for value in &values {
        let path = PathBuf::from(value);
        if (path.is_absolute() || path.starts_with(PROJECT))
            && let Ok(real) = context.folders.grantable(&path, Access::Read)
            && !mcpctl_sandbox::is_system(&real)
        {
            if hidden.iter().any(|it| real.starts_with(it))
                || context.folders.home.starts_with(&real)
            {
                named_paths.extend((!named_paths.contains(&real)).then_some(real));
            } else {
                // The sandbox has none of the user's links.
                let naming = spec.policy.env.values_mut().filter(|it| *it == value);
                naming.for_each(|it| *it = real.to_string_lossy().into());
                spec.policy.read.insert(real);
            }
        }
        let port = match value.split_once("://") {
            Some(("https" | "wss", _)) => 443,
            Some(("http" | "ws", _)) => 80,
            Some(("postgres" | "postgresql", _)) => 5432,
            Some(("mysql", _)) => 3306,
            Some(("redis", _)) => 6379,
            Some(("mongodb", _)) => 27017,
            _ => continue,
        };
        spec.policy.net.extend(urls::host_of(value, port));
    }
    if !spec.policy.net.is_empty() {
        spec.outbound = crate::secrets::outbound(secrets);
    } else if !spec.secrets().is_empty() {
        notes.push(
            "it has a secret but no network; `mcpctl why` shows what it tries to reach".into(),
        );
    }
}

/// What follows from where its code turns out to be.
pub fn settle_code(Candidate { draft, launch, .. }: &mut Candidate) {
    let is_code = |path: &PathBuf| launch.code.iter().any(|code| *path == code.path);
    if draft.spec.only_in.iter().any(is_code) {
        let name = &draft.name;
        draft.notes.push(format!("the whole project is its code, so any edit there stops it until `mcpctl approve {name}`"));
    }
}
