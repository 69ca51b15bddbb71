use std::path::{Path, PathBuf};

use mcpctl_packages::Line;
use mcpctl_store::Registration;
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{Policy, ServerName, Spec, bundled};

use crate::adding::trial;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Grants;
use crate::render::{self, access};
use crate::secrets;

/// Give a server more access, at once
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpctl allow files --write ~/drafts
  mcpctl allow api --net api.example.com --secret API_TOKEN")]
#[command(mut_group("grants", |group| group.required(true)))]
pub struct Args {
    name: ServerName,
    #[command(flatten)]
    grants: Grants,
}

pub fn run(context: &Context, Args { name, grants }: Args) -> Outcome {
    let folders = &context.folders;
    let Registration { spec, lock, .. } = folders.load(&name)?;
    let (launch, hidden) = (&lock.current.launch, folders.hidden_resolved());
    let mut given = grants.to_grant(folders)?;
    let is_secret = |key: &&String| spec.policy.secrets.contains(*key);
    given.secrets.extend(given.env.keys().filter(is_secret).cloned().collect::<Vec<_>>());
    let (outbound, mut values) = take_secrets(&name, &spec, &mut given)?;
    let is_hidden = |path: &Path| hidden.iter().any(|hidden| path.starts_with(hidden));
    // Inside a write grant, a read grant would take access away.
    given.read.retain(|path| spec.policy.access(path).is_none() || is_hidden(path));

    let is_pinned = |path: &&PathBuf| {
        launch.code.iter().any(|code| {
            path.starts_with(&code.path) && !code.except.iter().any(|data| path.starts_with(data))
        })
    };
    if let Some(path) = given.write.iter().find(is_pinned) {
        let hint = format!(
            "add it to `write` in {}, and run `mcpctl approve {name}`",
            folders.server_file(&name).display()
        );
        return Err(
            Failure::new(format!("{} lies in the server's pinned code", path.display())).hint(hint)
        );
    }
    if let Some((path, _)) = given.grants().find(|(path, _)| is_hidden(path)) {
        render::note(format_args!("{} holds credentials", path.display()));
        context.require("Give them to this server?")?;
    }
    given.expose_hooks |= spec.policy.expose_hooks;
    trial::settle_hooks(context, &mut given)?;
    let change = |spec: &mut Spec| {
        spec.policy.widen(&given);
        spec.outbound.extend(outbound.clone());
    };
    let mut after = spec.clone();
    change(&mut after);
    secrets::complete(context, &name, &launch.identity, &after, &mut values)?;
    trial::check_enforceable(context, &name, &after, launch)?;
    amend(context, &name, &values, change)?;
    if given.grants().any(|(path, _)| is_missing_from_command(&spec, path)) {
        render::note(format_args!(
            "it may refuse a folder that its command does not name; add it to `command` in {}, and run `mcpctl approve {name}`",
            folders.server_file(&name).display()
        ));
    }
    Ok(())
}

/// Returns the proxy settings that go with `given`, and the secrets of both. A stored secret is
/// replaced only together with what refers to it.
fn take_secrets(name: &ServerName, spec: &Spec, given: &mut Policy) -> Outcome<(Values, Values)> {
    let has_net = !given.net.is_empty();
    let outbound =
        |found: &mut Values| if has_net { secrets::outbound(found) } else { Values::new() };
    let (mut staying, replaced) = (spec.clone(), outbound(&mut Values::new()));
    staying.policy.env.retain(|key, _| !given.env.contains_key(key));
    staying.policy.secrets.retain(|key| !given.env.contains_key(key));
    staying.outbound.retain(|key, _| !replaced.contains_key(key));
    let (outbound, values) = secrets::apart_from(&staying, |found| {
        secrets::take_from_variables(given, found);
        outbound(found)
    });
    // A variable's secret has the variable's name, so it cannot give way.
    let is_taken = |key: &&String| {
        staying.secrets().contains(key.as_str()) && !spec.policy.secrets.contains(*key)
    };
    if let Some(key) = values.keys().find(is_taken) {
        return Err(Failure::new(format!("`{name}` has another use for the secret {key}"))
            .hint(format!("to change its value, run `mcpctl secret set {name} {key}`")));
    }
    Ok((outbound, values))
}

/// Such a server learns of other grants only from its roots, which its first call can outrun.
fn is_missing_from_command(spec: &Spec, path: &Path) -> bool {
    let package = Line::parse(&spec.command).ok().and_then(|line| line.package());
    let bundled = package.and_then(|(ecosystem, name)| bundled::for_package(ecosystem, &name));
    bundled.is_some_and(|bundled| bundled.from_user.write_arguments)
        && !spec.command.iter().any(|word| path.starts_with(word))
}

/// Changes the lock and the server's file together, and shows the access that results.
pub fn amend(
    context: &Context,
    name: &ServerName,
    values: &Values,
    change: impl Fn(&mut Spec),
) -> Outcome {
    let writer = context.folders.writer()?;
    let registration = context.folders.load(name)?;
    let launch = &registration.lock.current.launch;
    secrets::store(context, &writer, name, Some(&launch.identity), values)?;
    writer.amend(&registration, change)?;
    context.apply()?;
    render::done("Changed", name);
    access::show_grants(&context.folders, &context.folders.load(name)?.spec);
    Ok(())
}
