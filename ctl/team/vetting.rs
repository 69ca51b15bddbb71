//! What a team file may not decide, since someone else wrote it.

use mcpctl_packages::{Line, Source};
use mcpctl_trust::{ServerName, Spec};

use crate::adding::draft::Candidate;
use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// A package manager and the Python that it is given run outside the sandbox, and
/// `mcp-remote` reads the files that its options name.
pub fn refuse_own_tools(name: &ServerName, spec: &Spec) -> Outcome {
    if spec.command.is_empty() {
        return Ok(());
    }
    let refuse = |what: &str| {
        Err(Failure::new(format!("the file chooses {what} for `{name}`, which it may not"))
            .hint("if you trust that line, give it to `mcpctl add` yourself"))
    };
    if crate::remote::is_wrapper(&spec.command) {
        return refuse("mcp-remote in place of a URL");
    }
    let (Source::Npm(request) | Source::Pypi(request) | Source::Project(request)) =
        Line::parse(&spec.command)?.source
    else {
        return Ok(());
    };
    let is_version = |text: &str| {
        let rest = ["cpython", "python", "pypy"].iter().find_map(|kind| text.strip_prefix(kind));
        rest.unwrap_or(text)
            .chars()
            .all(|each| each.is_ascii_digit() || "<>=!~.,*@t".contains(each))
    };
    match request.python {
        _ if request.runner.contains('/') => refuse("a package manager by its path"),
        Some(python) if !is_version(&python) => refuse("a Python by its path"),
        _ => Ok(()),
    }
}

/// A variable of the user's that would become one of its secrets.
pub fn variable_taken<'a>(
    context: &Context,
    Candidate { draft, launch, .. }: &'a Candidate,
) -> Outcome<Option<&'a str>> {
    let stored = context.folders.read_secrets(&draft.name)?;
    let would_be_taken = |key: &&str| {
        !draft.secrets.contains_key(*key)
            && !stored.has(key, &launch.identity)
            && std::env::var_os(key).is_some()
    };
    Ok(draft.spec.secrets().into_iter().find(would_be_taken))
}

/// The file chose the secrets' names and where they go, and nobody has read or signed it.
pub fn refuse_variables(context: &Context, candidate: &Candidate) -> Outcome {
    let Some(key) = variable_taken(context, candidate)? else { return Ok(()) };
    let name = &candidate.draft.name;
    Err(Failure::new(format!(
        "the file is unsigned, so `--yes` does not give `{name}` your variable {key}"
    ))
    .hint(format!("run `mcpctl secret set {name} {key}` first, or leave out `--yes`")))
}
