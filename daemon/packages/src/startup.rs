//! The texts that say what runs a script: its first line, and the settings of its venv.

/// The interpreter and its options, with `env` taken off.
pub(crate) fn shebang(head: &str) -> Option<Vec<String>> {
    let line = head.trim_start_matches('\u{feff}').strip_prefix("#!")?;
    let words: Vec<&str> = line.lines().next().unwrap_or_default().split_whitespace().collect();
    let words = match words.as_slice() {
        [env, "-S", rest @ ..] | [env, rest @ ..] if env.ends_with("/env") => rest,
        all => all,
    };
    Some(words.iter().map(|word| (*word).to_owned()).collect())
}

/// The folders in which a `pyvenv.cfg` says that its Python is.
pub(crate) fn homes(settings: &str) -> impl Iterator<Item = &str> {
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs.filter(|(key, _)| key.trim() == "home").map(|(_, home)| home.trim())
}
