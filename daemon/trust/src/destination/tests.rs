use super::*;

#[test]
fn each_spelling_has_one_form_that_reads_back() {
    let spellings = [
        ("API.Example.com.", "api.example.com"),
        ("http://example.com/", "example.com:80"),
        ("*.example.com:*", "*.example.com:*"),
        ("2a00:1::1", "[2a00:1::1]:443"),
        ("[::ffff:10.0.0.1]:22", "10.0.0.1:22"),
        ("public:443", "public:443"),
        ("public", "public"),
    ];
    for (written, form) in spellings {
        let destination: Destination = serde_json::from_value(written.into()).unwrap();
        assert_eq!(
            (String::from(destination.clone()).as_str(), form.parse().ok()),
            (form, Some(destination))
        );
    }
    for wrong in [
        "",
        "*",
        "*.com",
        "a.com:0",
        "a.com:x",
        "https://a.com/path",
        "a.*.com",
        "2130706433",
        "10.0.0.0/8",
        "é.com",
    ] {
        assert!(wrong.parse::<Destination>().is_err(), "{wrong}");
    }
}

#[test]
fn a_grant_covers_only_its_own_names_and_port() {
    for (grant, wanted, is_covered) in [
        ("a.example", "a.example:443", true),
        ("a.example", "https://a.example", true),
        ("a.example", "a.example:80", false),
        ("a.example", "a.example:*", false),
        ("a.example:*", "a.example:80", true),
        ("a.example", "b.a.example", false),
        ("*.a.example", "b.a.example", true),
        ("*.a.example", "*.b.a.example", true),
        ("*.a.example", "*.a.example", true),
        ("*.a.example", "a.example", false),
        ("*.a.example", "ba.example", false),
        ("*.b.a.example", "*.a.example", false),
        ("public", "*.a.example:22", true),
        ("public:443", "a.example:22", false),
        ("public", "localhost:80", false),
        ("public", "10.0.0.1", false),
        ("*.a.example:*", "public", false),
    ] {
        let [grant, wanted] = [grant, wanted].map(|text| text.parse::<Destination>().unwrap());
        assert_eq!(grant.covers(&wanted), is_covered, "{grant} {wanted}");
    }
}

#[test]
fn a_host_stands_for_its_own_name_or_address_alone() {
    for (host, peer, matches) in [
        ("a.example", "a.example", true),
        ("a.example", "b.example", false),
        ("10.0.0.1", "10.0.0.1", true),
        ("10.0.0.1", "10.0.0.2", false),
        ("localhost", "127.0.0.1", true),
        ("localhost", "::1", true),
        ("localhost", "127.0.0.2", false),
        ("public", "10.0.0.1", false),
        ("public", "a.example", false),
    ] {
        let host = host.parse::<Destination>().unwrap().host;
        let found = peer.parse().map_or(host.is_name_for(peer), |peer| host.is_address(peer));
        assert_eq!(found, matches, "{host:?} {peer}");
    }
}

#[test]
fn a_name_is_what_no_resolver_takes_for_an_address_or_an_option() {
    let long = |length: usize| "a.".repeat(126) + &"a".repeat(length - 252);
    for name in ["a", "1.a-b_c", &"a".repeat(63), &long(253)] {
        assert!(is_host_name(name), "{name}");
    }
    for name in ["-a", "a..b", "a b", "a.1", "0x7f", &"a".repeat(64), &long(254)] {
        assert!(!is_host_name(name), "{name}");
    }
}
