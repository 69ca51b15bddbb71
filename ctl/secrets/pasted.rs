//! Takes secrets out of what the user typed.

use mcpctl_packages::Line;
use mcpctl_trust::Policy;
use mcpctl_trust::secrets::{self, Values};
use serde_json::Value;

use crate::failure::{Failure, Outcome};

/// It leaves room in a key for a number.
const LONGEST_STEM: usize = 100;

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
        let next = if is_bare_option(argument) { argument.clone() } else { String::new() };
        take_from_argument(&std::mem::replace(&mut option, next), argument, found);
    }
    Ok(found.len() > before)
}

fn is_bare_option(word: &str) -> bool {
    word.starts_with('-') && !word.contains('=')
}

/// `option` is the word before it, if this may be its value.
fn take_from_argument(option: &str, argument: &mut String, found: &mut Values) {
    take_json(argument, found);
    let is_option = argument.starts_with('-');
    let (name, offset) = match argument.split_once('=') {
        _ if !is_option && secrets::is_secret(option, argument) => (option, 0),
        Some((name, _)) if !name.contains(['/', ':', ' ']) => (name, name.len() + 1),
        _ => ("", 0),
    };
    let name = name.to_owned();
    let mut value = argument.split_off(offset);
    if secrets::is_secret(&name, &value) {
        value = keep(found, &name, &value);
    }
    take_parts(&mut value, "URL", found);
    argument.push_str(&value);
    // What looked like a variable may be the first setting of a connection string.
    if !is_option {
        take_parts(argument, "URL", found);
    }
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
        let value = secrets::fill(&word.split_off(start), found);
        word.push_str(&keep(found, "SETTINGS", &value));
    }
}

/// Replaces the passwords and tokens that are a part of `text`.
pub fn take_parts(text: &mut String, name: &str, found: &mut Values) {
    let password = format!("{name}_PASSWORD");
    while let Some((name, range)) =
        secrets::password_in(text).map(|range| (&*password, range)).or(secrets::token_in(text))
    {
        // It may enclose one that was taken before.
        let value = secrets::fill(&text[range.clone()], found);
        let reference = keep(found, name, &value);
        text.replace_range(range, &reference);
    }
}

/// Returns the reference to it.
pub fn keep(found: &mut Values, name: &str, value: &str) -> String {
    let name = Some(name.trim_start_matches('-')).filter(|name| !name.is_empty());
    let mut stem = (name.unwrap_or("TOKEN").to_ascii_uppercase())
        .replace(|each: char| !each.is_ascii_alphanumeric(), "_");
    stem.truncate(LONGEST_STEM);
    let (mut key, mut count) = (stem.clone(), 1);
    while found.get(&key).is_some_and(|other| other != value) {
        count += 1;
        key = format!("{stem}_{count}");
    }
    found.insert(key.clone(), value.into());
    secrets::reference(&key)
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
        assert_eq!(command[1..], ["--config=${secret:SETTINGS}", r#"{"depth":"3"}"#]);
        assert_eq!(found["SETTINGS"], settings);
    }

    #[test]
    fn an_equals_sign_does_not_hide_a_secret() {
        let odbc = "Driver={ODBC Driver 18 for SQL Server};PWD=";
        let mut command =
            ["./server", "--api-key", "a2V5==", "--conn", &format!("{odbc}b")].map(String::from);
        take_from_arguments(&mut command, &mut Values::new()).unwrap();
        assert_eq!(
            command[2..],
            ["${secret:API_KEY}", "--conn", &format!("{odbc}${{secret:PWD}}")]
        );
    }

    #[test]
    fn each_secret_gets_a_valid_key_of_its_own() {
        let mut found = Values::from([("SETTINGS".into(), "own".into())]);
        take_json(&mut r#"{"token":"a"}"#.into(), &mut found);
        assert_eq!((&*found["SETTINGS"], found.len()), ("own", 2));
        assert_eq!(keep(&mut found, "--", "a"), "${secret:TOKEN}");
        assert_eq!(keep(&mut found, "--token", "b"), "${secret:TOKEN_2}");
        keep(&mut found, &"a".repeat(200), "c");
        assert!(found.keys().all(|key| secrets::is_key(key)));
    }

    #[test]
    fn a_secret_next_to_or_within_another_comes_back_whole() {
        for typed in ["db://me:a&key=b?c&d@host", "db://ghp_0123456789abcdef&key=b?c&d@host"] {
            let (mut stored, mut found) = (typed.to_owned(), Values::new());
            take_parts(&mut stored, "URL", &mut found);
            assert_eq!(secrets::fill(&stored, &found), typed);
        }
    }
}
