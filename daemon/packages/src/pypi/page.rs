//! An index's page on one package, in JSON (PEP 691) or HTML (PEP 503). No I/O.

use regex_lite::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Page {
    files: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct File {
    pub filename: String,
    pub url: String,
    pub hashes: Hashes,
    pub provenance: Option<String>,
    /// True, or the reason.
    yanked: Value,
}

#[derive(Default, Deserialize)]
pub(super) struct Hashes {
    pub sha256: Option<String>,
}

pub(super) fn files_in(page: &[u8]) -> serde_json::Result<Vec<File>> {
    match page.trim_ascii_start().starts_with(b"{") {
        true => Ok(serde_json::from_slice::<Page>(page)?.files),
        false => Ok(files_in_html(&String::from_utf8_lossy(page))),
    }
}

/// The source archive of this version, or else of the one that uv would take.
pub(super) fn source_among(files: Vec<File>, wanted: Option<&str>) -> Option<File> {
    let rank = |file: &File| {
        let stem = [".tar.gz", ".zip"].iter().find_map(|end| file.filename.strip_suffix(end))?;
        let version = Some(stem.rsplit_once('-')?.1)
            .filter(|own| wanted.is_none_or(|wanted| wanted == *own))?;
        let is_offered = matches!(file.yanked, Value::Null | Value::Bool(false));
        let is_final = !version.replace("post", "").contains(char::is_alphabetic);
        let numbers = version
            .split(|each: char| !each.is_ascii_digit())
            .filter_map(|part| part.parse::<u64>().ok());
        Some((is_offered, is_final, Vec::from_iter(numbers)))
    };
    files.into_iter().filter(|file| rank(file).is_some()).max_by_key(rank)
}

fn files_in_html(page: &str) -> Vec<File> {
    let [link, attribute, reference] = [
        r#"(?i)<a\s((?:[^>"']|"[^"]*"|'[^']*')*)>([^<]*)<"#,
        r#"([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'|(\S+)))?"#,
        r"&(#?\w+);",
    ]
    .map(|pattern| Regex::new(pattern).expect("it is fixed"));
    let unescaped = |text: &str| {
        let replacement =
            |found: &Captures| character(&found[1]).map_or_else(|| found[0].into(), String::from);
        reference.replace_all(text, replacement).into_owned()
    };
    let file = |link: Captures| {
        let value = |name: &str| {
            let pair = attribute
                .captures_iter(&link[1])
                .find(|pair| pair[1].eq_ignore_ascii_case(name))?;
            let text = pair.iter().skip(2).flatten().next().map_or("", |text| text.as_str());
            Some(unescaped(text))
        };
        let url = value("href").unwrap_or_default();
        let hashes = Hashes { sha256: url.split_once("#sha256=").map(|(_, digest)| digest.into()) };
        let (provenance, yanked) = (value("data-provenance"), value("data-yanked").into());
        File { filename: unescaped(link[2].trim()), url, hashes, provenance, yanked }
    };
    link.captures_iter(page).map(file).collect()
}

/// Some indexes write even the `+` of a local version as a reference.
fn character(reference: &str) -> Option<char> {
    let Some(number) = reference.strip_prefix('#') else {
        let named = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];
        return named.iter().find(|(name, _)| *name == reference).map(|(_, sign)| *sign);
    };
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_in_html_gives_the_same_facts() {
        let files = files_in_html(
            r#"<a href="../a-1.0.tar.gz#sha256=ff" data-requires-python=">=3" data-provenance='/p?a&amp;b'> a-1.0.tar.gz </a><br>"#,
        );
        let File { filename, hashes, provenance, .. } = &files[0];
        assert_eq!(
            (filename.as_str(), hashes.sha256.as_deref(), provenance.as_deref()),
            ("a-1.0.tar.gz", Some("ff"), Some("/p?a&b"))
        );
    }

    #[test]
    fn references_in_names_and_links_are_read_once() {
        let files = files_in_html("<a href='a&#x2B;b?&amp;lt;&quot;&c;'>a-1&#43;cpu.zip</a>");
        assert_eq!([&files[0].filename, &files[0].url], ["a-1+cpu.zip", "a+b?&lt;\"&c;"]);
    }

    #[test]
    fn the_source_to_build_is_the_highest_release_that_is_not_yanked() {
        let page =
            "<a href=x>a-1.10.tar.gz</a><a href=x>a-1.9.tar.gz</a><a href=x>a-2rc1.tar.gz</a>
            <a href=x data-yanked>a-3.tar.gz</a><a href=x>a-4-py3-none-any.whl</a>";
        let chosen = |wanted| source_among(files_in_html(page), wanted).unwrap().filename;
        assert_eq!([chosen(None), chosen(Some("3"))], ["a-1.10.tar.gz", "a-3.tar.gz"]);
    }
}
