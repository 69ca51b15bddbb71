use super::*;

#[test]
fn deny_beats_ask_and_ask_allows_nothing() {
    let text =
        "allow = ['files', 'git__*_log']\ndeny = ['*__delete*']\nask = ['*__write', '*__delete']";
    let profile: Profile = toml::from_str(text).unwrap();
    let rules = [
        ("files", "read", Rule::Allow),
        ("files", "write", Rule::Ask),
        ("files", "delete", Rule::Deny),
        ("files-2", "read", Rule::Deny),
        ("git", "git_log", Rule::Allow),
        ("git", "write", Rule::Deny),
        // A tool's name cannot borrow another server's.
        ("other", "git__x_log", Rule::Deny),
    ];
    for (server, tool, rule) in rules {
        assert_eq!(profile.rule(server, &[tool]), rule, "{server} {tool}");
    }
    assert!(profile.allows_all_of("files") && !profile.allows_all_of("git"));
}

#[test]
fn a_pattern_that_cannot_mean_what_it_seems_to_is_refused() {
    for text in ["", "write_file", "Files", "files:x", "files__", "a__x ", "a__{x,y}", "a, b"] {
        assert!(text.parse::<Pattern>().is_err(), "{text}");
    }
    assert!("files__*".parse::<Pattern>().unwrap().covers_all_of("files"));
}

fn profiles() -> Profiles {
    let texts = [
        ("default", "allow = ['*']\ndeny_in.'/work' = ['files']"),
        ("own", "allow = ['*']"),
        ("both", "allow = ['*']\nwith_default = true"),
        ("cut", "deny = ['files']"),
        ("relative", "allow = ['*']\ndeny_in.work = ['files']"),
    ];
    let by_name = texts.map(|(name, text)| (name.parse().unwrap(), toml::from_str(text).ok()));
    let projects = [("/p", "own"), ("/p/inner", "both"), ("/lost", "none")]
        .map(|(folder, name)| (folder.into(), name.parse().unwrap()));
    Profiles { by_name: by_name.into(), projects: projects.into(), is_unreadable: false }
}

#[test]
fn a_host_has_its_own_profile_or_the_default_and_those_of_its_folders() {
    let of = |profiles: &Profiles, named, project: &str| {
        let found = profiles.of_host(named, Some(project.as_ref()))?;
        Ok(Vec::from_iter(found.iter().map(|(name, _)| name.as_str())).join(" "))
    };
    for (named, project, expected) in [
        (None, "/pp", Ok("default")),
        (Some("own"), "/", Ok("own")),
        (Some("both"), "/", Ok("both default")),
        (None, "/p/inner/x", Ok("default both own")),
        (Some("none"), "/", Err(Unusable::Missing("none".into()))),
        (Some("own"), "/lost", Err(Unusable::Missing("none".into()))),
        (Some("cut"), "/", Err(Unusable::Broken("cut".parse().unwrap()))),
        (Some("relative"), "/", Err(Unusable::Broken("relative".parse().unwrap()))),
    ] {
        assert_eq!(of(&profiles(), named, project), expected.map(String::from));
    }
    assert_eq!(of(&Profiles::default(), None, "/"), Ok(String::new()));
    let unreadable = Profiles { is_unreadable: true, ..profiles() };
    assert_eq!(of(&unreadable, None, "/"), Err(Unusable::Unreadable));
}

#[test]
fn a_denial_for_a_folder_holds_in_and_below_it() {
    for (project, is_allowed) in
        [(None, true), (Some("/worker"), true), (Some("/work"), false), (Some("/work/a"), false)]
    {
        let (_, profile) = &profiles().of_host(None, project.map(Path::new)).unwrap()[0];
        assert_eq!(profile.allows_all_of("files"), is_allowed, "{project:?}");
        assert_eq!(profile.rule("git", &["log"]), Rule::Allow);
    }
}

#[test]
fn a_pattern_is_stored_as_written_and_holds_for_any_spelling_of_a_name() {
    let pattern: Pattern = "f?les__a.b".parse().unwrap();
    assert!(pattern.covers("files", &["a_b", "a.b"]) && !pattern.covers("files", &["a_b"]));
    assert_eq!([pattern.as_str(), &String::from(pattern.clone())], ["f?les__a.b"; 2]);
}
