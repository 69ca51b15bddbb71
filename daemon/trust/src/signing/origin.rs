//! The names in a Sigstore certificate.

/// The repository, and the workflow without its revision. One in another repository keeps its URL.
pub(super) fn of<'a>(
    identity: &'a str,
    repository: Option<&'a str>,
    workflow: Option<&'a str>,
) -> (&'a str, &'a str) {
    // Early certificates name the repository only as a part of the workflow.
    let repository =
        repository.or(identity.split("/.github/workflows/").next()).unwrap_or_default();
    let workflow = workflow.unwrap_or(identity);
    let own =
        workflow.strip_prefix(repository).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let workflow = own.unwrap_or(workflow).trim_start_matches('/');
    // The names of files, branches and tags may all hold an `@`. That of a commit does not.
    let parts = workflow.split_once("@refs/").or(workflow.rsplit_once('@'));
    (repository, parts.map_or(workflow, |(file, _)| file))
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: &str = "https://github.com/maker/app";

    #[test]
    fn one_workflow_cannot_pass_for_another() {
        for file in [".github/workflows/release.yml", ".github/workflows/release.yml@other.yml"] {
            for revision in ["refs/heads/main", "refs/tags/@maker/app@1.0.0", "0123abc"] {
                let workflow = format!("{APP}/{file}@{revision}");
                assert_eq!(of("", Some(APP), Some(&workflow)), (APP, file));
                assert_eq!(of(&workflow, None, None), (APP, file));
            }
        }
    }

    #[test]
    fn a_repository_is_a_whole_name() {
        let other = format!("{APP}-ci/build.yml");
        assert_eq!(of("", Some(APP), Some(&format!("{other}@refs/heads/main"))), (APP, &*other));
        let early = "https://github.com/maker/.github/.github/workflows/a.yml@refs/heads/main";
        assert_eq!(of(early, None, None).0, "https://github.com/maker/.github");
        assert_eq!(of("a@example.com", None, None), ("a@example.com", ""));
    }
}
