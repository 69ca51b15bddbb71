//! Where a repository's settings say that its hooks are.

pub(crate) fn hooks_paths(settings: &str) -> impl Iterator<Item = String> {
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    let values = pairs.filter(|(key, _)| key.trim().eq_ignore_ascii_case("hookspath"));
    values.map(|(_, value)| value.trim().trim_matches('"').into())
}
