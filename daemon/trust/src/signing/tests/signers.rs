//! The rules for changes of signer.

use crate::signing::*;
use crate::{Launch, Package};

fn member(name: &str, registry: Option<&str>, source: Option<(&str, &str, &str)>) -> Member {
    let provenance = source.map(|(repository, id, workflow)| Provenance {
        issuer: "issuer".into(),
        repository: repository.into(),
        repository_id: Some(id.into()),
        workflow: workflow.into(),
    });
    Member {
        name: name.into(),
        registry: registry.map(Into::into),
        provenance,
        ..Member::default()
    }
}

#[test]
fn only_a_lost_or_other_signer_is_a_change() {
    let launch = |tree| Launch { package: Some(Package::default()), tree, ..Launch::default() };
    let signed = member("a", Some("npm"), Some(("repo", "1", "flow")));
    // Then whether it is a change for the server, and for a dependency.
    for (old, new, expected) in [
        (signed.clone(), signed.clone(), [false, false]),
        (member("a", None, None), signed.clone(), [false, false]),
        (member("a", Some("npm"), None), signed.clone(), [false, false]),
        (signed.clone(), member("a", Some("npm"), Some(("repo", "1", "other"))), [true, false]),
        (signed.clone(), member("a", Some("npm"), Some(("other", "1", "flow"))), [true, true]),
        (signed.clone(), member("a", Some("npm"), Some(("repo", "2", "flow"))), [true, true]),
        (signed.clone(), member("a", Some("key 1"), Some(("repo", "1", "flow"))), [true, true]),
        (signed.clone(), member("a", None, Some(("repo", "1", "flow"))), [true, true]),
        (signed.clone(), member("a", Some("npm"), None), [true, true]),
    ] {
        let changed = |first: &[Member]| {
            let [old, new] =
                [&old, &new].map(|last| launch([first, std::slice::from_ref(last)].concat()));
            !signer_changes(&old, &new).is_empty()
        };
        assert_eq!([changed(&[]), changed(&[Member::default()])], expected, "{old:?} {new:?}");
    }
}

#[test]
fn a_signed_version_does_not_hide_behind_an_unsigned_one() {
    let version = |name, version: &str, registry| Member {
        version: version.into(),
        ..member(name, registry, None)
    };
    let launch = |tree| Launch { tree, ..Launch::default() };
    let old = launch(vec![
        version("a", "1", None),
        version("a", "2", Some("npm")),
        version("b", "1", Some("npm")),
    ]);
    for (new, changes) in [
        (version("a", "1", None), 0),
        (version("a", "2", None), 1),
        (version("a", "3", None), 0),
        (version("b", "1", None), 1),
        (version("b", "2", None), 1),
        (version("b", "2", Some("npm")), 0),
        (version("c", "1", None), 0),
    ] {
        assert_eq!(signer_changes(&old, &launch(vec![new.clone()])).len(), changes, "{new:?}");
    }
}

#[test]
fn a_later_repository_of_the_same_name_is_told_apart() {
    let [old, new] = ["1", "2"].map(|id| Launch {
        tree: vec![member("a", None, Some(("repo", id, "")))],
        ..Launch::default()
    });
    let change = &signer_changes(&old, &new)[0];
    assert_eq!(change.new, "provenance from repo, but another of that name");
    let unsigned = Launch { tree: vec![member("a", None, None)], ..Launch::default() };
    assert_eq!(signer_changes(&old, &unsigned)[0].new, "unsigned");
    // Early certificates hold no id.
    let mut early = old;
    early.tree[0].provenance.as_mut().unwrap().repository_id = None;
    assert_eq!(signer_changes(&early, &new), []);
}

#[test]
fn a_server_is_not_signed_by_its_dependencies() {
    for (first, level) in [
        (member("a", None, None), Level::Unsigned),
        (member("a", Some("npm"), None), Level::RegistrySigned),
        (member("a", Some("npm"), Some(("repo", "1", ""))), Level::Provenance),
    ] {
        let project = Launch { tree: vec![first], ..Launch::default() };
        let package = Launch { package: Some(Package::default()), ..project.clone() };
        assert_eq!([project.level(), package.level()], [Level::Unsigned, level]);
    }
}
