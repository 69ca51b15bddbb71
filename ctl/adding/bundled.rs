//! Fills in a bundled policy from the command line and the machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use mcpctl_packages::Line;
use mcpctl_store::{Folders, paths};
use mcpctl_trust::bundled::{Bundled, FromUser};
use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::{Access, Policy};

use super::urls::host_of;
use crate::failure::Outcome;

/// Returns the whole policy. What the user `named` comes first, so a `--read` narrows.
pub fn apply(
    folders: &Folders,
    bundled: &Bundled,
    mut named: Policy,
    command: &mut Vec<String>,
    found: &mut Values,
) -> Outcome<Policy> {
    let (from_user, line) = (&bundled.from_user, Line::parse(command)?);
    let mut arguments = command.split_off(
        command.len() - mcpctl_packages::own_arguments(&line, &mut command.clone()).len(),
    );
    grant_paths(folders, from_user, &mut named, &mut arguments)?;
    grant_hosts(from_user, &mut named, &mut arguments, found);
    move_secret_options(from_user, &mut named, &mut arguments, found);
    add_arguments(from_user, &mut arguments);
    command.extend(arguments);

    let mut policy = bundled.policy.clone();
    policy.env.extend(if from_user.git_identity { git_identity(&named) } else { Vec::new() });
    policy.read.extend(
        from_user
            .read_if_present
            .iter()
            .filter_map(|path| folders.grantable(path, Access::Read).ok()),
    );
    policy.add(&named);
    Ok(policy)
}

fn add_arguments(from_user: &FromUser, arguments: &mut Vec<String>) {
    let name = |argument: &String| argument.split('=').next().unwrap_or_default().to_owned();
    let given = Vec::from_iter(arguments.iter().map(name));
    let is_new = |option: &String| !given.contains(&name(option));
    arguments.extend(from_user.add_arguments.iter().filter(|added| is_new(added)).cloned());
    if let Some(program) = &from_user.default_program
        && program.unless.iter().chain([&program.option]).all(is_new)
        && let Some(path) = program.paths.iter().find(|path| path.exists())
    {
        arguments.push(format!("{}={}", program.option, path.display()));
    }
}

fn grant_paths(
    folders: &Folders,
    from_user: &FromUser,
    policy: &mut Policy,
    arguments: &mut [String],
) -> Outcome {
    for (index, offset) in from_user.paths_in(arguments) {
        let path = grant_unless_named(folders, policy, Path::new(&arguments[index][offset..]))?;
        arguments[index].replace_range(offset.., &path.to_string_lossy());
    }
    for key in &from_user.write_variables {
        let Some(value) = policy.env.get(key).filter(|value| !value.starts_with("${home}")) else {
            continue;
        };
        let file = paths::expand(Path::new(value), &folders.home);
        let folder = grant_unless_named(
            folders,
            policy,
            file.parent().filter(|parent| *parent != "").unwrap_or(Path::new(".")),
        )?;
        policy.env.insert(
            key.clone(),
            folder.join(file.file_name().unwrap_or_default()).to_string_lossy().into_owned(),
        );
    }
    Ok(())
}

fn grant_unless_named(folders: &Folders, policy: &mut Policy, path: &Path) -> Outcome<PathBuf> {
    let real = folders.grantable(path, Access::Read)?;
    if policy.access(&real).is_none() {
        policy.write.insert(folders.grantable(&real, Access::Write)?);
    }
    Ok(real)
}

fn grant_hosts(
    from_user: &FromUser,
    policy: &mut Policy,
    arguments: &mut [String],
    found: &mut Values,
) {
    for name in &from_user.net_options {
        let value = option_at(arguments, name)
            .map(|(index, offset)| &arguments[index][offset..])
            .or(policy.env.get(name).map(String::as_str));
        policy.net.extend(
            value.and_then(|value| {
                host_of(value, if value.starts_with("http://") { 80 } else { 443 })
            }),
        );
    }
    for url in arguments.iter_mut().filter(|argument| argument.contains("://")) {
        policy.net.extend(from_user.url_port.and_then(|port| host_of(url, port)));
        // In a variable it stays out of the process list too.
        if let Some((variable, range)) =
            from_user.url_password.as_ref().zip(secrets::password_in(url))
        {
            let password =
                percent_encoding::percent_decode_str(&url[range.clone()]).decode_utf8_lossy();
            found.insert(variable.clone(), password.into_owned());
            policy.secrets.insert(variable.clone());
            url.replace_range(range.start - 1..range.end, "");
        }
    }
}

fn move_secret_options(
    from_user: &FromUser,
    policy: &mut Policy,
    arguments: &mut Vec<String>,
    found: &mut Values,
) {
    for (option, variable) in &from_user.secret_options {
        if let Some((index, offset)) = option_at(arguments, option) {
            found.insert(variable.clone(), arguments[index][offset..].into());
            policy.secrets.insert(variable.clone());
            arguments.drain(index - usize::from(offset == 0)..=index);
        }
    }
}

/// The index of the argument that holds an option's value, and the value's offset in it.
fn option_at(arguments: &[String], option: &str) -> Option<(usize, usize)> {
    arguments.iter().enumerate().find_map(|(index, argument)| {
        match argument.strip_prefix(option)? {
            "" => (index + 1 < arguments.len()).then_some((index + 1, 0)),
            rest => rest.starts_with('=').then_some((index, option.len() + 1)),
        }
    })
}

/// As git gives it for the first granted folder, since it may differ by folder.
pub fn git_identity(policy: &Policy) -> Vec<(String, String)> {
    let folder =
        policy.grants().map(|(path, _)| path).find(|path| path.is_dir()).unwrap_or(Path::new("."));
    let mut variables = Vec::new();
    for (setting, suffix) in [("user.name", "NAME"), ("user.email", "EMAIL")] {
        let output =
            Command::new("git").args(["config", "--get", setting]).current_dir(folder).output();
        if let Some(output) = output.ok().filter(|output| output.status.success()) {
            let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
            variables.extend(
                ["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_{suffix}"), value.clone())),
            );
        }
    }
    variables
}
