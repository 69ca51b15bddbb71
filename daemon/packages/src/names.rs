//! Packages, as npm and uv name them.

use std::path::Path;

use crate::{Error, Line, Result, Source};

/// None for paths, URLs, repositories and aliases, which may hold any package.
pub(crate) fn npm_name(spec: &str) -> Option<&str> {
    let scoped = usize::from(spec.starts_with('@'));
    let (name, range) =
        spec[scoped..].find('@').map_or((spec, ""), |at| spec.split_at(at + scoped));
    let is_file = is_tarball(spec);
    let plain =
        name.matches('/').count() == scoped && !name.contains(':') && !name.starts_with(['.', '~']);
    (plain && !is_file && !range.contains([':', '/']) && !range.starts_with("@.")).then_some(name)
}

pub(crate) fn pypi_name(spec: &str) -> Option<&str> {
    let end = spec.find(|each: char| !each.is_ascii_alphanumeric() && !"._-".contains(each));
    let is_file = [".whl", ".zip", ".tar.gz"].iter().any(|end| spec.ends_with(end));
    let plain = !is_file
        && !spec.contains([':', '/'])
        && !spec.starts_with('.')
        && !spec.replace(' ', "").contains("@.");
    plain.then(|| &spec[..end.unwrap_or(spec.len())])
}

/// As PEP 503 has it.
pub(crate) fn normalized(name: &str) -> String {
    let parts: Vec<&str> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_lowercase()
}

/// The package that a wheel's name says that it holds.
pub(crate) fn wheel_name(wheel: &Path) -> String {
    let file = wheel.file_name().unwrap_or_default().to_string_lossy();
    normalized(file.split('-').next().unwrap_or_default())
}

/// `name@1.2` and `name@latest` are uvx's own.
pub(crate) fn requirement(spec: &str) -> String {
    match spec.split_once('@').filter(|_| pypi_name(spec).is_some()) {
        Some((name, "latest")) => name.to_owned(),
        Some((name, version)) => format!("{name}=={version}"),
        None => spec.to_owned(),
    }
}

pub(crate) fn is_tarball(spec: &str) -> bool {
    [".tgz", ".tar", ".tar.gz"].iter().any(|end| spec.ends_with(end))
}

/// `USER@HOST.DOMAIN:PATH`, which git reads as an address for SSH.
pub(crate) fn is_scp(spec: &str) -> bool {
    let machine = spec.split_once(':').and_then(|(machine, _)| machine.split_once('@'));
    machine
        .is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !host.contains('/'))
}

/// Parts `NAME@PLACE`, which both kinds of runner take. An address may hold an `@` of its own.
pub(crate) fn name_and_place(spec: &str) -> (Option<&str>, &str) {
    let scoped = usize::from(spec.starts_with('@'));
    let parts = spec[scoped..].find('@').map(|at| (&spec[..at + scoped], &spec[at + scoped + 1..]));
    match parts.filter(|(name, _)| npm_name(name).is_some() && !is_scp(spec)) {
        Some((name, place)) => (Some(name.trim()), place.trim_start()),
        None => (None, spec),
    }
}

/// The end of `spec` that would be a path, if it named a file or folder.
pub(crate) fn local_part(spec: &str) -> &str {
    let place = name_and_place(spec).1;
    place.strip_prefix("file://").or(place.strip_prefix("file:")).unwrap_or(place)
}

/// Parts `PLACE[EXTRAS]`. The brackets stay with the extras.
pub(crate) fn split_extras(spec: &str) -> (&str, &str) {
    spec.split_at(spec.rfind('[').filter(|_| spec.ends_with(']')).unwrap_or(spec.len()))
}

fn leading_extras(text: &str) -> &str {
    let extras = &text[..text.find(']').map_or(0, |at| at + 1)];
    if extras.trim_start().starts_with('[') && !extras.contains(['@', '=']) { extras } else { "" }
}

/// Whether the command names one version of a package, and leaves the package manager no choice.
pub fn names_one_version(command: &[String]) -> Result<bool> {
    let line = Line::parse(command)?;
    let is_plain = |version: &str| {
        version.trim_start_matches(['=', 'v']).starts_with(|first: char| first.is_ascii_digit())
            && !version.contains(['*', ' ', ',', '|'])
    };
    Ok(line.package().is_some()
        && match &line.source {
            Source::Npm(request) => {
                let unscoped = request.packages[0].trim_start_matches('@');
                unscoped.rsplit_once('@').is_some_and(|(_, version)| {
                    is_plain(version)
                        && version.splitn(3, '.').filter(|part| is_plain(part)).count() == 3
                })
            }
            Source::Pypi(request) => {
                request.packages[0].split_once("==").is_some_and(|(_, version)| is_plain(version))
            }
            Source::Local | Source::Project(_) => false,
        })
}

/// The same command for another version of its package. None leaves the version open.
pub fn with_version(command: &[String], version: Option<&str>) -> Result<Vec<String>> {
    let (line, mut command) = (Line::parse(command)?, command.to_vec());
    let word = &mut command[line.package_at];
    let start = crate::arguments::value_offset(word);
    let spec = &word[start..];
    let (end, sign) = match (&line.source, npm_name(spec), pypi_name(spec)) {
        (Source::Npm(_), Some(name), _) => (name.len(), "@"),
        (Source::Pypi(_), _, Some(name)) => {
            (name.len() + leading_extras(&spec[name.len()..]).len(), "==")
        }
        _ => {
            return Err(Error::usage("only a package from a registry has versions to choose from"));
        }
    };
    let is_version = |text: &&str| {
        !text.is_empty()
            && text.chars().all(|each| each.is_ascii_alphanumeric() || ".-+!".contains(each))
    };
    if let Some(other) = version.filter(|version| !is_version(version)) {
        return Err(Error::usage(format!("`{other}` is not a version")));
    }
    let version = version.filter(|version| *version != "latest");
    word.replace_range(
        start + end..,
        &version.map(|version| format!("{sign}{version}")).unwrap_or_default(),
    );
    // Without its version, a name such as `a.tgz` is that of a file.
    if Line::parse(&command)?.package() != line.package() {
        let word = &command[line.package_at];
        return Err(Error::usage(format!("`{word}` would no longer name the same package")));
    }
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_is_no_version() {
        let is_one = |spec: &str| names_one_version(&["npx".into(), spec.into()]).unwrap();
        assert_eq!(["@1a/b.2.3", "@1a/b@1.2.3"].map(is_one), [false, true]);
    }

    #[test]
    fn a_place_may_follow_a_name() {
        for (spec, name, place) in [
            ("@a/b@github:c/d", Some("@a/b"), "github:c/d"),
            (
                "a[x] @ git+ssh://git@example.com/b@v1",
                Some("a[x]"),
                "git+ssh://git@example.com/b@v1",
            ),
            ("git@example.com:a/b", None, "git@example.com:a/b"),
            ("./a@b", None, "./a@b"),
            ("a/b#c@1", None, "a/b#c@1"),
        ] {
            assert_eq!(name_and_place(spec), (name, place));
        }
    }

    #[test]
    fn a_package_does_not_become_a_file_by_losing_its_version() {
        let open = |runner: &str, spec: &str| with_version(&[runner.into(), spec.into()], None);
        assert_eq!(open("npx", "a.js@1").unwrap(), ["npx", "a.js"]);
        assert!(open("npx", "a.tgz@1").is_err() && open("uvx", "a.whl==1").is_err());
    }

    #[test]
    fn only_the_version_of_the_servers_package_is_replaced() {
        for (line, is_one, other) in [
            ("npx -y @a/b@1.2.3 @a/b@1", true, "npx -y @a/b@2 @a/b@1"),
            ("npx --package=b@1.2 -p c@1.0.0 run", false, "npx --package=b@2 -p c@1.0.0 run"),
            ("npx b@v1.2.3", true, "npx b@2"),
            ("uvx b===1", true, "uvx b==2"),
            ("pnpm dlx b@latest", false, "pnpm dlx b@2"),
            ("uvx --with c==1 b[x,y]@1.0", true, "uvx --with c==1 b[x,y]==2"),
            ("uvx b@x]", false, "uvx b==2"),
            ("uvx --from b>=1 run", false, "uvx --from b==2 run"),
            ("pipx run --spec=b==1.* run", false, "pipx run --spec=b==2 run"),
        ] {
            let command = Vec::from_iter(line.split(' ').map(String::from));
            assert_eq!(names_one_version(&command).unwrap(), is_one, "{line}");
            assert_eq!(with_version(&command, Some("2")).unwrap().join(" "), other);
            assert!(with_version(&command, Some("npm:other")).is_err());
        }
    }
}
