//! The logins in the user's netrc file.

use regex_lite::Regex;

/// The name and password for `host`, or else those of the `default` entry.
pub(super) fn in_netrc(netrc: &str, host: &str) -> Option<(String, String)> {
    let [word, escape] = [r#"(?m)^\s*#.*|"((?:[^"\\]|\\.)*)"|(\S+)"#, r"\\(.)"]
        .map(|pattern| Regex::new(pattern).expect("it is fixed"));
    let mut words = word.captures_iter(netrc).filter_map(|found| {
        Some(escape.replace_all(found.get(1).or(found.get(2))?.as_str(), "$1").into_owned())
    });
    let mut entries = Vec::<(Option<String>, (String, String))>::new();
    while let Some(keyword) = words.next() {
        match (keyword.as_str(), entries.last_mut()) {
            ("machine", _) => entries.push((Some(words.next()?), Default::default())),
            ("default", _) => entries.push(Default::default()),
            ("login" | "user", Some((_, (user, _)))) => *user = words.next()?,
            ("password", Some((_, (_, password)))) => *password = words.next()?,
            ("account", _) => drop(words.next()),
            _ => {}
        }
    }
    let entry = |name| entries.iter().rfind(|(machine, _)| machine.as_deref() == name);
    entry(Some(host)).or(entry(None)).map(|(_, login)| login.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn netrc_gives_a_hosts_own_login_before_the_default() {
        let netrc = "default login all password #1\n# machine b login no\nmachine a\n login me password \"x \\\" default\"";
        assert_eq!(in_netrc(netrc, "a"), Some(("me".into(), "x \" default".into())));
        assert_eq!(in_netrc(netrc, "b"), Some(("all".into(), "#1".into())));
        assert_eq!(in_netrc("machine a login me password x", "b"), None);
    }

    #[test]
    fn a_machine_without_a_name_is_not_the_default() {
        assert_eq!(in_netrc(r#"machine "" login me password x"#, "a"), None);
    }
}
