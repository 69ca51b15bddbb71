//! Takes secrets out of what the user typed, and asks for those that are missing.

mod pasted;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read};

use mcpctl_store::{Place, Writer};
use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::{ServerName, Spec};

pub use pasted::{keep, take_from_arguments, take_from_variables, take_json, take_parts};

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
