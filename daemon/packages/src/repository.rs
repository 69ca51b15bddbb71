//! Git repositories, as npm and uv name them.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::names::{is_scp, is_tarball};

const FORGES: &[(&str, &str)] = &[
    ("github:", "https://github.com/"),
    ("gitlab:", "https://gitlab.com/"),
    ("bitbucket:", "https://bitbucket.org/"),
    ("gist:", "https://gist.github.com/"),
    ("sourcehut:", "https://git.sr.ht/"),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Repository {
    pub url: String,
    pub reference: Option<String>,
    pub subfolder: Option<String>,
}

impl Repository {
    /// `git+URL#REF::path:FOLDER`, `github:OWNER/NAME#REF` and the other forms that npm takes.
    pub fn of_npm(spec: &str) -> Option<Self> {
        let (place, fragment) = spec.split_once('#').unwrap_or((spec, ""));
        let is_bare = place.matches('/').count() == 1
            && !place.contains([':', '@'])
            && !place.starts_with(['.', '/', '~']);
        let place = if is_bare && !is_tarball(place) { &format!("github:{place}") } else { place };
        let hosted = FORGES.iter().find_map(|(short, start)| {
            let path = place.strip_prefix(short).or(place.strip_prefix(start))?;
            Some(format!("{start}{path}")).filter(|_| !is_tarball(path))
        });
        let has_port = |rest: &str| {
            let after = rest.split(':').nth(1).and_then(|after| after.split('/').next());
            after.is_some_and(|port| port.parse::<u16>().is_ok())
        };
        let url = match (hosted, place.strip_prefix("git+ssh://")) {
            (Some(url), _) => url,
            (_, Some(rest)) if is_scp(rest) && !has_port(rest) => rest.into(),
            _ if place.starts_with("git://") || is_scp(place) => place.into(),
            _ => place.strip_prefix("git+").filter(|url| url.contains(':'))?.into(),
        };
        let parts = || fragment.split("::").filter(|part| !part.is_empty());
        let subfolder = parts().find_map(|part| part.strip_prefix("path:"));
        Some(Self {
            url,
            reference: parts().find(|part| !part.starts_with("path:")).map(Into::into),
            subfolder: subfolder.map(|folder| folder.trim_start_matches('/').into()),
        })
    }

    /// `git+URL@REF#subdirectory=FOLDER`
    pub fn of_python(spec: &str) -> Option<Self> {
        let mut url = Url::parse(spec.strip_prefix("git+")?).ok()?;
        let subfolder = url
            .fragment()
            .into_iter()
            .flat_map(|all| all.split('&'))
            .find_map(|part| part.strip_prefix("subdirectory="))
            .map(str::to_owned);
        let path = url.path().to_owned();
        let (path, reference) = path.rsplit_once('@').map_or((&*path, None), |(path, at)| {
            (path, Some(percent_decode_str(at).decode_utf8_lossy().into()))
        });
        url.set_path(path);
        url.set_fragment(None);
        Some(Self { url: url.into(), reference, subfolder })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repositories_are_read_as_their_runners_read_them() {
        let brief = |found: Option<Repository>| {
            found.map(|found| format!("{} {:?} {:?}", found.url, found.reference, found.subfolder))
        };
        for spec in [
            "a/b#v1",
            "github:a/b#v1",
            "git+https://github.com/a/b#v1",
            "https://github.com/a/b#v1",
        ] {
            assert_eq!(
                brief(Repository::of_npm(spec)).unwrap(),
                r#"https://github.com/a/b Some("v1") None"#
            );
        }
        for spec in [
            "@a/b",
            "b@1",
            "git+b",
            "./a/b",
            "a/b.tgz",
            "file:/a@b.c:d",
            "https://github.com/a/b/archive/v1.tar.gz",
            "b@npm:a",
        ] {
            assert_eq!(Repository::of_npm(spec), None, "{spec}");
        }
        for (spec, read) in [
            ("git+ssh://git@example.com:a/b#v1", r#"git@example.com:a/b Some("v1") None"#),
            ("git+ssh://git@example.com:22/b#", "ssh://git@example.com:22/b None None"),
            ("me@example.com:b#v1::path:/c", r#"me@example.com:b Some("v1") Some("c")"#),
        ] {
            assert_eq!(brief(Repository::of_npm(spec)).unwrap(), read);
        }
        assert_eq!(
            brief(Repository::of_python(
                "git+ssh://git@example.com/a/b.git@fix/x#egg=b&subdirectory=src/b"
            ))
            .unwrap(),
            r#"ssh://git@example.com/a/b.git Some("fix/x") Some("src/b")"#
        );
    }
}
