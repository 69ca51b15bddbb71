//! Takes secrets out of what the user typed, and asks for those that are missing.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read};

use mcpctl_packages::Line;
use mcpctl_store::{Place, Writer};
use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::{Policy, ServerName, Spec};
use serde_json::Value;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::render::say;

const MAX_BYTES: u64 = 64 << 10;
const PROXY_VARIABLES: [&str; 4] = ["all_proxy", "http_proxy", "https_proxy", "no_proxy"];
const CA_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
];

pub fn take_from_variables(policy: &mut Policy, found: &mut Values) {
    let is_secret = |key: &String, value: &mut String| {
        secrets::is_key(key) && (policy.secrets.contains(key) || secrets::is_secret(key, value))
    };
    for (key, value) in policy.env.extract_if(.., is_secret).collect::<Vec<_>>() {
        policy.secrets.insert(key.clone());
        found.insert(key, value);
    }
    for (key, value) in &mut policy.env {
        take_json(value, found);
        take_parts(value, key, found);
    }
}

/// Runs `take` so that it makes up no key that `spec` has a use for.
pub fn apart_from<T>(spec: &Spec, take: impl FnOnce(&mut Values) -> T) -> (T, Values) {
    // Each stands for itself, so that a text which refers to one still does once it is filled.
    let used = spec.secrets().into_iter().map(|key| (key.to_owned(), secrets::reference(key)));
    let mut found = Values::from_iter(used);
    let taken = take(&mut found);
    found.retain(|key, value| *value != secrets::reference(key));
    (taken, found)
}

/// Names are printed, and a server's file with a bad one cannot be read. None is repeated here,
/// since it may be a value.
pub fn check_names(spec: &Spec) -> Outcome {
    if !spec.secrets().into_iter().all(secrets::is_key) {
        return Err(Failure::new("a secret's name is up to 128 letters, digits and `_`"));
    }
    if spec.policy.env.keys().any(|key| key.is_empty() || key.contains(['=', '\0'])) {
        return Err(Failure::new("a variable's name is empty, or holds `=` or a NUL"));
    }
    Ok(())
}

/// Returns whether any was found.
pub fn take_from_arguments(command: &mut [String], found: &mut Values) -> Outcome<bool> {
    let (runner, arguments) = command.split_at_mut(Line::parse(command)?.arguments_from);
    if runner.iter().any(|word| {
        secrets::password_in(word).is_some()
            || (word.contains("://") && secrets::token_in(word).is_some())
    }) {
        return Err(Failure::usage(
            "a registry's password or token would be stored with the command",
        )
        .hint("put it in npm's, uv's or git's own settings"));
    }
    let (before, mut option) = (found.len(), String::new());
    for argument in arguments {
        take_json(argument, found);
        let (name, offset) =
            match argument.split_once('=').filter(|(name, _)| !name.contains(['/', ':', ' '])) {
                Some((name, _)) => (name.to_owned(), name.len() + 1),
                None if argument.starts_with('-') => (String::new(), 0),
                None => (option, 0),
            };
        option =
            if argument.starts_with('-') && offset == 0 { argument.clone() } else { String::new() };
        if secrets::is_secret(&name, &argument[offset..]) {
            let reference = keep(found, &name, &argument[offset..]);
            argument.replace_range(offset.., &reference);
        } else {
            let mut value = argument.split_off(offset);
            take_parts(&mut value, "URL", found);
            argument.push_str(&value);
        }
    }
    Ok(found.len() > before)
}

/// Some servers take their settings as JSON. If a token is among them, all of it becomes a secret.
pub fn take_json(word: &mut String, found: &mut Values) {
    fn holds_token(name: &str, value: &Value) -> bool {
        let words =
            name.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it]));
        match value {
            Value::Object(members) => members.iter().any(|(name, it)| holds_token(name, it)),
            Value::Array(items) => items.iter().any(|it| holds_token(name, it)),
            Value::String(text) => {
                [name, &String::from_iter(words)].iter().any(|name| secrets::is_secret(name, text))
                    || secrets::password_in(text).is_some()
            }
            _ => false,
        }
    }
    if let Some(start) = word.find('{')
        && serde_json::from_str(&word[start..]).is_ok_and(|value| holds_token("", &value))
    {
        let mut keys = (1..).map(|number| format!("SETTINGS_{number}"));
        let key = keys.find(|key| !found.contains_key(key)).unwrap_or_default();
        let value = secrets::fill(&word.split_off(start), found);
        word.push_str(&secrets::reference(&key));
        found.insert(key, value);
    }
}

/// Replaces the passwords and tokens that are a part of `text`.
pub fn take_parts(text: &mut String, name: &str, found: &mut Values) {
    let password = format!("{name}_PASSWORD");
    while let Some((name, range)) =
        secrets::password_in(text).map(|range| (&*password, range)).or(secrets::token_in(text))
    {
        let reference = keep(found, name, &text[range.clone()]);
        text.replace_range(range, &reference);
    }
}

/// Returns the reference to it.
pub fn keep(found: &mut Values, name: &str, value: &str) -> String {
    let mut key = if name.is_empty() { "TOKEN" } else { name }
        .trim_start_matches('-')
        .to_ascii_uppercase()
        .replace(|each: char| !each.is_ascii_alphanumeric(), "_");
    while found.get(&key).is_some_and(|other| other != value) {
        key.push('_');
    }
    found.insert(key.clone(), value.into());
    secrets::reference(&key)
}

/// The user's proxy and CA settings, for a server that may use the network.
pub fn outbound(found: &mut Values) -> BTreeMap<String, String> {
    let set = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut variables = BTreeMap::from_iter(
        CA_VARIABLES.iter().filter_map(|name| Some(((*name).to_owned(), set(name)?))),
    );
    for name in PROXY_VARIABLES {
        if let Some(mut value) = set(name).or_else(|| set(&name.to_uppercase())) {
            if name != "no_proxy" && !value.contains("://") {
                value.insert_str(0, "http://");
            }
            take_parts(&mut value, "PROXY", found);
            variables.insert(name.into(), value);
        }
    }
    variables
}

/// Adds to `found` each secret of `spec` that is neither there nor stored.
pub fn complete(
    context: &Context,
    name: &ServerName,
    identity: &str,
    spec: &Spec,
    found: &mut Values,
) -> Outcome {
    let stored = context.folders.read_secrets(name)?;
    let mut missing: Vec<&str> = spec
        .secrets()
        .into_iter()
        .filter(|key| !found.contains_key(*key) && !stored.has(key, identity))
        .collect();
    missing.retain(|key| {
        let own = std::env::var(key).ok().filter(|value| !value.is_empty());
        own.inspect(|_| say!("The secret {key} is taken from your variable of that name."))
            .map(|value| found.insert((*key).into(), value))
            .is_none()
    });
    for key in &missing {
        let value =
            if missing.len() == 1 || io::stdin().is_terminal() { read_value(key)? } else { None };
        let unset = || {
            Failure::new(format!("`{name}` needs the secret {key}"))
                .hint(format!("run `mcpctl secret set {name} {key}` first"))
        };
        found.insert((*key).into(), value.ok_or_else(unset)?);
    }
    Ok(())
}

/// From a prompt that does not echo, or from standard input. None if it is empty.
pub fn read_value(key: &str) -> Outcome<Option<String>> {
    let mut value = String::new();
    if io::stdin().is_terminal() {
        let terminal = console::Term::stderr();
        terminal.write_str(&format!("Value of {key}: "))?;
        value = terminal.read_secure_line()?;
    } else {
        io::stdin().take(MAX_BYTES + 1).read_to_string(&mut value)?;
    }
    if value.len() as u64 > MAX_BYTES || value.contains('\0') {
        return Err(Failure::new(format!("a secret is text of at most {} KiB", MAX_BYTES >> 10)));
    }
    let value = value.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']);
    Ok((!value.is_empty()).then(|| value.to_owned()))
}

pub fn store(
    context: &Context,
    writer: &Writer,
    name: &ServerName,
    identity: Option<&str>,
    values: &Values,
) -> Outcome {
    for (key, place) in values.keys().zip(writer.set_secrets(name, identity, values)?) {
        match place {
            Place::Keyring => say!("The secret {key} is kept in the desktop's keyring."),
            Place::File => say!(
                "No keyring answered, so the secret {key} is kept in {}, which only you can read.",
                context.folders.secrets_file(name).display()
            ),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_in_json_become_a_secret_only_with_a_token() {
        let (settings, mut found) = (r#"{"all":[{"apiKey":"k1"}]}"#, Values::new());
        let mut command =
            ["./server", &format!("--config={settings}"), r#"{"depth":"3"}"#].map(String::from);
        assert!(take_from_arguments(&mut command, &mut found).unwrap());
        assert_eq!(command[1..], ["--config=${secret:SETTINGS_1}", r#"{"depth":"3"}"#]);
        assert_eq!(found["SETTINGS_1"], settings);
    }
}
