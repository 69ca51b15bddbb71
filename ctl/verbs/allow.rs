use std::path::{Path, PathBuf};

use mcpctl_packages::Line;
use mcpctl_store::Registration;
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{ServerName, Spec, bundled};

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
    let (mut given, mut values) = (grants.to_grant(folders)?, Values::new());
    let is_secret = |key: &&String| spec.policy.secrets.contains(*key);
    given.secrets.extend(given.env.keys().filter(is_secret).cloned().collect::<Vec<_>>());
    secrets::take_from_variables(&mut given, &mut values);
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
    let outbound =
        if given.net.is_empty() { Default::default() } else { secrets::outbound(&mut values) };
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
