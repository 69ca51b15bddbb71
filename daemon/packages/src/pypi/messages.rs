//! What uv says that it lacks, when it fails.

use regex_lite::Regex;

use crate::Error;

fn message_of(error: &Error) -> &str {
    if let Error::Tool { output, .. } = error { output } else { "" }
}

/// The package that uv could not take for want of a wheel, and the newest version that it names.
pub(super) fn lacking_wheel(error: &Error) -> Option<(String, Option<String>)> {
    let message = message_of(error);
    let name = message.split_once("Wheels are required for `")?.1.split('`').next()?;
    let range = format!(
        r"(?:^|[^\w.-]){}(?:[<>=!][^ ]*,)?[<=]=([^ ,]+) has no usable wheels",
        regex_lite::escape(name)
    );
    let version = Regex::new(&range).ok()?.captures(message).map(|found| found[1].to_owned());
    Some((name.into(), version))
}

/// The highest Python that uv found wanted and missing. `uvx` goes on with that one.
pub(super) fn lacking_python(error: &Error) -> Option<String> {
    let pattern = Regex::new(r"does not satisfy Python>=3\.(\d+)(?:\.(\d+))?").ok()?;
    let bounds = pattern.captures_iter(message_of(error)).filter_map(|found| {
        let number = |group| found.get(group)?.as_str().parse::<u16>().ok();
        Some((number(1)?, number(2)))
    });
    let (minor, patch) = bounds.max()?;
    let patch = patch.map(|patch| format!(".{patch}")).unwrap_or_default();
    Some(format!(">=3.{minor}{patch},<3.{}", u32::from(minor) + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_python_to_move_to_is_the_highest_that_was_asked_for() {
        let output = "does not satisfy Python>=3.9 and does not satisfy Python>=3.12.10 and does not satisfy Python>=3.12.9".into();
        let error = Error::Tool { tool: "uv".into(), output };
        assert_eq!(lacking_python(&error).unwrap(), ">=3.12.10,<3.13");
    }

    #[test]
    fn the_version_to_build_is_the_newest_that_uv_would_take() {
        for (range, version) in [
            ("all versions of a-b have", None),
            ("a-b==1.2 has", Some("1.2")),
            ("c-a-b==9 has no usable wheels and a-b==1.2 has", Some("1.2")),
            ("a-b>=0.5,<=0.6.1 has", Some("0.6.1")),
        ] {
            let message = format!(
                "Because {range} no usable wheels\nhint: Wheels are required for `a-b` because"
            );
            assert_eq!(
                lacking_wheel(&Error::Tool { tool: "uv".into(), output: message }),
                Some(("a-b".into(), version.map(Into::into)))
            );
        }
    }
}
