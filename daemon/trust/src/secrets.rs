//! Finds the tokens and passwords in what users paste, and refers to them by name.

use std::collections::BTreeMap;
use std::ops::Range;

pub type Values = BTreeMap<String, String>;

const OPENING: &str = "${secret:";
const WORDS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASS",
    "PWD",
    "APIKEY",
    "KEY",
    "PAT",
    "CREDENTIALS",
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
];
/// Also as the end of a word, as in `PGPASSWORD`.
const PASSWORDS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE"];
/// With one of these at its end, a name is about a secret and does not hold one.
const ABOUT: &[&str] = &[
    "FILE", "PATH", "DIR", "URL", "URI", "ID", "TYPE", "MODE", "METHOD", "NAME", "LIMIT",
    "ENABLED", "PREFIX", "BUDGET",
];
const PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "sntry",
    "ctx7sk",
    "hf_",
    "npm_",
    "AIza",
    "Bearer ",
];
const SHORTEST_PREFIXED: usize = 20;
const SEPARATORS: [char; 3] = [';', ' ', ','];

pub fn reference(key: &str) -> String {
    format!("{OPENING}{key}}}")
}

pub fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split(OPENING).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// In one pass, so that a value is never taken for a reference.
pub fn fill(text: &str, values: &Values) -> String {
    let mut parts = text.split(OPENING);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |filled, part| {
        match part.split_once('}').and_then(|(key, rest)| Some((values.get(key)?, rest))) {
            Some((value, rest)) => filled + value + rest,
            None => filled + OPENING + part,
        }
    })
}

pub fn is_key(name: &str) -> bool {
    !name.is_empty()
        && name.len() <= 128
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// `name` is that of a variable or an option, or empty.
pub fn is_secret(name: &str, value: &str) -> bool {
    let pairs = name.chars().zip(name.chars().skip(1).chain([' ']));
    let camel_case_apart = pairs.flat_map(|(this, next)| {
        [Some(this), (this.is_ascii_lowercase() && next.is_ascii_uppercase()).then_some('_')]
    });
    let name = camel_case_apart.flatten().collect::<String>().to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-']).collect();
    let is_password = |word: &&str| PASSWORDS.iter().any(|end| word.ends_with(end));
    let is_named = words.iter().any(|word| WORDS.contains(word) || is_password(word))
        && !words.last().is_some_and(|last| ABOUT.contains(last))
        && !name.starts_with("--NO-");
    let is_setting = value.is_empty()
        || (value.starts_with(['/', '~'])
            && !is_base64(value)
            && !words.last().is_some_and(is_password))
        || value.contains("${")
        || ["true", "false", "none", "oauth", "0", "1"].contains(&value);
    let has_prefix = value.len() >= SHORTEST_PREFIXED
        // A URL's user ends at the colon of a reference.
        && !value.contains(OPENING.trim_end_matches(':'))
        && PREFIXES.iter().any(|prefix| value.starts_with(prefix));
    (is_named && !is_setting) || has_prefix
}

/// One in 64 such keys begins as a path does.
fn is_base64(value: &str) -> bool {
    let count = |kind: fn(&u8) -> bool| value.bytes().filter(kind).count();
    value.len() >= 32
        && count(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)) == value.len()
        && count(u8::is_ascii_uppercase) >= value.len() / 5
}

/// What stands before the `@` in each URL of `text`, or in Go's `user:password@tcp(host)`, and where.
fn logins(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let in_urls = text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        Some((start, login_in_url(&text[..at], &text[start..])?))
    });
    let of_go = ["@tcp(", "@unix("].into_iter().filter_map(|mark| text.rsplit_once(mark));
    // Without its address, it looks like much else.
    let short = text.rsplit_once("@/").filter(|(login, _)| {
        !login.contains(' ')
            && !login.ends_with(['/', ','])
            && !settings(text).any(|(name, place)| is_secret(name, &text[place]))
    });
    let of_go = of_go.chain(short);
    in_urls.chain(of_go.filter(|(login, _)| !login.contains("://")).map(|(login, _)| (0, login)))
}

/// From the texts on either side of its `://`.
fn login_in_url<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    let is_among = |schemes: &[&str]| schemes.iter().any(|scheme| before.ends_with(scheme));
    if is_among(&["http", "https", "ws", "wss"]) {
        return Some(rest.split(['/', '?', '#']).next()?.rsplit_once('@')?.0);
    }
    // Database clients take passwords without escapes, so a `#` ends nothing.
    let authority = rest.split(['/', '?']).next()?;
    // SQL Server has its login among the settings that follow the host.
    if is_among(&["sqlserver"])
        && let Some((host, settings)) = authority.split('@').next()?.split_once(';')
        && settings.contains('=')
        && !has_other_than_port(host)
    {
        return None;
    }
    let login = authority.rsplit_once('@').map(|(login, _)| login);
    let is_whole = login.is_some_and(|login| login.contains(':') || is_among(&["ssh", "sftp"]));
    if is_whole
        || !has_other_than_port(login.and(authority.rsplit(',').next()).unwrap_or(authority))
    {
        return login;
    }
    // What is no port begins a password, which holds a `/` or a `?`.
    let longer = rest[authority.len()..].find('@').map(|at| &rest[..authority.len() + at]);
    longer.filter(|longer| !longer.contains("://")).or(login)
}

fn has_other_than_port(authority: &str) -> bool {
    let port = authority.rsplit_once(':').filter(|_| !authority.starts_with('['));
    port.is_some_and(|(_, port)| port.parse::<u16>().is_err())
}

/// Where a URL in `text` has its password.
pub fn password_in(text: &str) -> Option<Range<usize>> {
    logins(text).find_map(|(start, login)| {
        let is_outside_braces = |at: &usize| login[..*at].rfind('{') <= login[..*at].rfind('}');
        let colon = login.match_indices(':').map(|(at, _)| at).find(is_outside_braces)?;
        let password = &login[colon + 1..];
        let variable = password.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        (!password.is_empty() && !password.starts_with(OPENING) && !variable.is_some_and(is_key))
            .then(|| start + colon + 1..start + login.len())
    })
}

/// The settings of a connection string, which has several: `Server=db;Password=a b`,
/// `host=db password='a b'` or `db:6379,password=a`.
fn settings(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    // A sentence has more words before its first `=` than `User Id` has.
    let opening = text.split(['=', ';']).next().unwrap_or_default();
    let is_list = text.contains(SEPARATORS) && opening.split_whitespace().count() <= 2;
    text.match_indices('=').filter(move |_| is_list).filter_map(|(at, _)| {
        let name = text[..at].trim_end().rsplit(SEPARATORS).next()?;
        let before = text[..at].trim_end().strip_suffix(name)?.trim_end();
        let has_semicolons = before.contains(';') || (before.is_empty() && text.contains(';'));
        let rest = text[at + 1..].trim_start();
        let (rest, length) = match rest.chars().next()? {
            quote @ ('\'' | '"') => (&rest[1..], closing(&rest[1..], quote)),
            '{' => (&rest[1..], closing(&rest[1..], '}')),
            _ if has_semicolons => (rest, rest.find(';')),
            _ => (rest, rest.find(if before.ends_with(',') { ',' } else { ' ' })),
        };
        let start = text.len() - rest.len();
        Some((name, start..start + length.unwrap_or(rest.len())))
    })
}

/// The first `mark` that is neither doubled nor, as PostgreSQL has it, after a backslash.
fn closing(text: &str, mark: char) -> Option<usize> {
    let mut chars = text.char_indices().peekable();
    loop {
        match chars.next()? {
            (_, '\\') if mark == '\'' => drop(chars.next()),
            (at, each) if each == mark && chars.next_if(|it| it.1 == mark).is_none() => {
                return Some(at);
            }
            _ => {}
        }
    }
}

/// The name and place of a token that is an HTTP header's value, a URL's user or parameter, or a
/// setting of a connection string.
pub fn token_in(text: &str) -> Option<(&str, Range<usize>)> {
    let header = text.split_once(':').map(|(name, value)| {
        let value = value.trim_start();
        let value =
            ["Bearer ", "Basic "].iter().find_map(|kind| value.strip_prefix(kind)).unwrap_or(value);
        (name, text.len() - value.len()..text.len())
    });
    let users = logins(text)
        .filter_map(|(start, login)| Some(("", start..start + login.split(':').next()?.len())));
    let parameters = text.match_indices(['?', '&']).filter_map(|(at, _)| {
        let (name, value) = text[at + 1..].split(['&', '#']).next()?.split_once('=')?;
        let start = at + name.len() + 2;
        text[..at].contains("://").then(|| (name, start..start + value.len()))
    });
    header.into_iter().chain(users).chain(parameters).chain(settings(text)).find(|(name, place)| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            && is_secret(name, &text[place.clone()])
    })
}

#[cfg(test)]
mod tests;
