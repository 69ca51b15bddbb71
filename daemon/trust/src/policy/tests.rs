use proptest::prelude::*;

use super::*;

fn policy(read: &[&str], write: &[&str]) -> Policy {
    let set = |paths: &[&str]| paths.iter().map(PathBuf::from).collect();
    Policy { read: set(read), write: set(write), ..Policy::default() }
}

#[test]
fn a_memory_limit_is_stored_exactly() {
    for (written, stored) in [("2 GB", "2000000000"), ("1536 MiB", "1.5 GiB")] {
        let policy: Policy = toml::from_str(&format!("memory = '{written}'")).unwrap();
        let json = serde_json::json!(policy);
        assert_eq!(json["memory"], stored);
        assert_eq!(serde_json::from_value::<Policy>(json).unwrap(), policy);
    }
}

#[test]
fn only_losses_are_narrowing() {
    let hidden = [PathBuf::from("/h/.ssh")];
    let approved = policy(&["/h/kept"], &["/h"]);
    for narrower in [policy(&[], &[]), policy(&["/h"], &[]), policy(&[], &["/h/notes"])] {
        assert!(narrower.is_within(&approved, &hidden), "{narrower:?}");
    }
    let wider = [
        policy(&[], &["/h"]),
        policy(&["/h/.ssh"], &[]),
        policy(&["/h/.ssh/id"], &[]),
        policy(&["/hh"], &[]),
        policy(&[], &["/h/kept/inner"]),
        Policy { sampling: true, ..approved.clone() },
        Policy { net: ["example.com".parse().unwrap()].into(), ..approved.clone() },
        policy(&["${project}"], &[]),
        Policy { share: Some(Share::All), ..approved.clone() },
    ];
    for wider in wider {
        assert!(!wider.is_within(&approved, &hidden), "{wider:?}");
    }
}

#[test]
fn a_loss_is_no_narrowing_if_some_project_would_gain_by_it() {
    let hidden = [PathBuf::from("/h/.ssh")];
    for (approved, edited, is_within) in [
        (policy(&["/p/kept"], &[PROJECT]), policy(&[], &[PROJECT]), false),
        (policy(&["/p/kept"], &[PROJECT]), policy(&["/p/kept", PROJECT], &[]), true),
        (policy(&["/h/.ssh"], &[PROJECT]), policy(&[], &[PROJECT]), true),
        (policy(&[], &["/p", PROJECT]), policy(&[], &[PROJECT]), true),
        (policy(&[PROJECT], &["/p"]), policy(&[], &["/p"]), false),
        (policy(&[PROJECT], &["/p"]), policy(&[PROJECT], &["/p/inner"]), false),
        (policy(&[PROJECT], &["/p"]), policy(&[PROJECT], &[]), true),
        (policy(&[PROJECT], &[]), policy(&["${project}/.ssh"], &[]), false),
        (policy(&[PROJECT], &[]), policy(&["${project}/h/.ssh"], &[]), true),
    ] {
        assert_eq!(edited.is_within(&approved, &hidden), is_within, "{approved:?} {edited:?}");
    }
}

fn paths() -> impl Strategy<Value = BTreeSet<PathBuf>> {
    prop::collection::btree_set("(/[ab]){1,3}".prop_map(PathBuf::from), 0..3)
}

fn policies() -> impl Strategy<Value = Policy> {
    (paths(), paths()).prop_map(|(read, write)| Policy { read, write, ..Policy::default() })
}

/// One more grant of each kind but paths, and one change of each kind that is no grant.
const GAINS: [fn(&mut Policy); 9] = [
    |policy| policy.net.extend("*.example.com".parse()),
    |policy| policy.net.extend("example.com:80".parse()),
    |policy| policy.sockets.extend(["/s".into()]),
    |policy| policy.listen.extend([80]),
    |policy| policy.secrets.extend(["KEY".into()]),
    |policy| policy.sampling = true,
    |policy| policy.expose_hooks = true,
    |policy| policy.env.extend([("KEY".into(), String::new())]),
    |policy| policy.require_signature = true,
];
const GRANTS: usize = 7;

proptest! {
    #[test]
    fn a_policy_is_narrower_exactly_if_it_gains_no_path(a in policies(), b in policies(), hidden in paths()) {
        // As the sandbox lays it out: what is hidden covers every grant above it.
        let reach = |policy: &Policy, path: &Path| {
            let granted = |above| policy.grants().find(|(grant, _)| *grant == above);
            let decisive = path.ancestors().find(|above| granted(*above).is_some() || hidden.contains(*above));
            granted(decisive?).map(|(_, access)| access)
        };
        let mut all = vec![PathBuf::from("/")];
        for _ in 0..4 {
            all = all.iter().flat_map(|path| [path.clone(), path.join("a"), path.join("b")]).collect();
        }
        let gains = all.iter().any(|path| reach(&a, path) > reach(&b, path));
        prop_assert_eq!(a.is_within(&b, &Vec::from_iter(hidden.clone())), !gains);
    }

    #[test]
    fn other_grants_may_only_be_dropped_and_settings_must_stay(base in policies(), has: [bool; 9], flips in prop::collection::btree_set(0..9usize, 0..3)) {
        let (mut approved, mut edited) = (base.clone(), base);
        for (index, gain) in GAINS.iter().enumerate() {
            has[index].then(|| gain(&mut approved));
            (has[index] != flips.contains(&index)).then(|| gain(&mut edited));
        }
        let only_drops = flips.iter().all(|index| has[*index] && *index < GRANTS);
        prop_assert_eq!(edited.is_within(&approved, &[]), only_drops);
    }
}

#[test]
fn each_grant_but_no_setting_may_be_dropped_alone() {
    for (index, gain) in GAINS.iter().enumerate() {
        let mut without = Policy::default();
        GAINS[..index].iter().for_each(|earlier| earlier(&mut without));
        let mut with = without.clone();
        gain(&mut with);
        assert_eq!(without.is_within(&with, &[]), index < GRANTS, "{with:?}");
        assert!(!with.is_within(&without, &[]), "{with:?}");
    }
}

#[test]
fn grants_of_every_kind_are_added_and_removed() {
    let mut all = policy(&["/r"], &["/w"]);
    GAINS.iter().for_each(|gain| gain(&mut all));
    all.share = Some(Share::All);
    let mut own = Policy { share: Some(Share::Host), ..Policy::default() };
    // Neither the same again nor nothing takes anything away.
    for other in [&all, &all, &Policy::default()] {
        own.add(other);
        assert_eq!(own, all);
    }
    assert_eq!((own.remove(&Policy::default()), &own), (None, &all));
    assert_eq!(own.remove(&all), None);
    assert_eq!(own, Policy { require_signature: true, share: all.share, ..Policy::default() });
}

#[test]
fn a_grant_that_is_not_there_to_remove_is_named() {
    let flags = [
        "--net *.example.com",
        "--net example.com:80",
        "--socket /s",
        "--listen 80",
        "--secret KEY",
        "--sampling",
        "--expose-hooks",
        "--env KEY",
    ];
    for (gain, flag) in GAINS.iter().zip(flags) {
        let mut taken = Policy::default();
        gain(&mut taken);
        assert_eq!(Policy::default().remove(&taken).unwrap(), flag);
    }
    assert_eq!(policy(&["/a"], &[]).remove(&policy(&[], &["/a"])).unwrap(), "--write /a");
}

#[test]
fn only_widening_makes_a_read_grant_writable() {
    let (mut own, other) = (policy(&["/a", "/b"], &[]), policy(&["/c", "/d"], &["/a", "/c"]));
    let mut added = own.clone();
    added.add(&other);
    assert_eq!(added, policy(&["/a", "/b", "/c", "/d"], &[]));
    own.widen(&other);
    assert_eq!(own, policy(&["/b", "/d"], &["/a", "/c"]));
}

#[test]
fn a_secret_takes_the_place_of_its_variable() {
    let mut own: Policy = toml::from_str("env = {KEY = 'plain', OTHER = 'x'}").unwrap();
    own.widen(&toml::from_str("secrets = ['KEY']").unwrap());
    assert_eq!(own, toml::from_str("secrets = ['KEY']\nenv.OTHER = 'x'").unwrap());
}

#[test]
fn limits_have_defaults_and_times_a_ceiling() {
    let limits = |text| {
        let policy: Policy = toml::from_str(text).unwrap();
        assert_eq!(toml::from_str(&toml::to_string(&policy).unwrap()), Ok(policy.clone()));
        let times = [Some(policy.start_timeout()), Some(policy.hang_timeout()), policy.idle_stop()];
        (
            times.map(|time| time.map(|time| time.as_secs())),
            [policy.memory().0, policy.processes(), policy.open_files()],
        )
    };
    assert_eq!(limits(""), ([Some(60), Some(600), None], [8 << 30, 2048, 16384]));
    let text = "start_timeout = '9y'\nhang_timeout = '9y'\nidle_stop = '9y'\nmemory = 2\nprocesses = 3\nopen_files = 4";
    assert_eq!(limits(text), ([Some(31_536_000); 3], [2, 3, 4]));
}
