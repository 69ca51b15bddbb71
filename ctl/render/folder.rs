//! Finds a folder in any text, to put a mark in its place.

/// Only where it is the start of a path, and a whole folder.
pub fn replace_folder(text: &str, folder: &str, mark: &str) -> String {
    let is_name = |each: char| each.is_alphanumeric() || "._-}".contains(each);
    let (mut result, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(folder) {
        let (before, after) = (&text[..at], &text[at + folder.len()..]);
        // What follows `://` is a host.
        let starts = !before.ends_with(is_name) && !before.ends_with(":/");
        let ends = folder.ends_with('/') || !after.trim_start_matches('.').starts_with(is_name);
        if starts && ends {
            result.extend([&text[done..at], mark]);
            done = at + folder.len();
        }
    }
    result + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subfolder_or_a_host_of_the_same_name_stays() {
        assert_eq!(
            replace_folder("/app/app/a.py /srv/app/app http://app:80 file:///app", "/app", "@"),
            "@/app/a.py /srv/app/app http://app:80 file://@"
        );
    }
}
