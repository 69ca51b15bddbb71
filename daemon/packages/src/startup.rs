//! The texts that say what runs a script: its first line, and the settings of its venv.

/// The interpreter and its options, with `env` taken off.
pub(crate) fn shebang(head: &str) -> Option<Vec<String>> {
    let line = head.trim_start_matches('\u{feff}').strip_prefix("#!")?;
    // To the kernel, other kinds of space are a part of the path.
    let words = line.lines().next().unwrap_or_default().split([' ', '\t', '\r']);
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let words = match words.as_slice() {
        [env, "-S", rest @ ..] | [env, rest @ ..] if env.ends_with("/env") => rest,
        all => all,
    };
    Some(words.iter().map(|word| (*word).to_owned()).collect())
}

/// Those of one key in a `pyvenv.cfg`.
pub(crate) fn values<'a>(settings: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs.filter(move |(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spaces_and_tabs_part_the_words() {
        assert_eq!(
            shebang("#! /a\u{3000}b/python\t-I\r\nx").unwrap(),
            ["/a\u{3000}b/python", "-I"]
        );
    }
}
