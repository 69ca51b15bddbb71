use super::*;

#[test]
fn tokens_are_told_from_settings() {
    for (name, value) in [
        ("GITHUB_TOKEN", "x"),
        ("--api-key", "x"),
        ("DB_PASS", "x"),
        ("MYSQL_PWD", "x"),
        ("exaApiKey", "x"),
        ("PGPASSWORD", "/x"),
        ("--passphrase", "x"),
        ("", "ghp_0123456789abcdef"),
        ("KEY", "/ABCDEFghijklmnopqrstuvwxyz0+12="),
    ] {
        assert!(is_secret(name, value), "{name}");
    }
    for (name, value) in [
        ("TOKEN_FILE", "x"),
        ("MAX_TOKENS", "9"),
        ("apiKeyFile", "x"),
        ("SSH_KEY", "/k"),
        ("SSH_KEY", "/home/me/Documents/Keys/production2/deploy"),
        ("SSH_KEY", "/HOME/ME/KEYS"),
        ("SSH_KEY", "/HOME/ME/DOCUMENTS/KEYS/PRODUCTION.PEM"),
        ("AUTH", "false"),
        ("--auth", "oauth"),
        ("--no-password", "/x"),
        ("--key-prefix", "app"),
        ("PASSWORD_STORE", "/x"),
        ("TOKEN", ""),
        ("TOKEN", "${OTHER}"),
        ("", "Bearer ${secret:SOME_TOKEN}"),
        ("", "a value that is only long"),
        ("KEYBOARD", "us"),
        ("", "sk-learn"),
    ] {
        assert!(!is_secret(name, value), "{name}");
    }
}

#[test]
fn a_password_may_hold_an_at_sign() {
    let url = "--db=postgres://me:p@ss@host:5432/db?x=a:b@c";
    assert_eq!(&url[password_in(url).unwrap()], "p@ss");
    for (text, password) in [
        ("x://me:a#b@db/x", "a#b"),
        ("x://me:12#a@b#c@db", "12#a@b#c"),
        ("x://me:/a/@db/x", "/a/"),
        ("x://me:a/b@db/x@y", "a/b"),
        ("x://me@srv:a/b@db/x", "a/b"),
        ("x://me:a@db:port/x@y", "a"),
        ("sqlserver://me:a;b=c@db", "a;b=c"),
        ("sqlserver://me:1;b@db", "1;b"),
        ("x://me:1;b=c@db", "1;b=c"),
        ("x://${USER}:a@db", "a"),
        ("x://${secret:A}:a@db", "a"),
        ("x://me:${A:-b}@db", "${A:-b}"),
        ("me:a@/x", "a"),
        ("me:a@b@tcp(db:3306)/x", "a@b"),
        ("mysql://me:a@tcp(db:3306)/x", "a"),
    ] {
        assert_eq!(&text[password_in(text).unwrap()], password);
    }
    for url in [
        "x://host:1/a:b@c",
        "x://[::a]/b@c",
        "http://host:PORT/users/@me",
        "https://host:1#a@b",
        "x://a,x://b/c@d",
        "x://me:@host",
        "Rule: import from @/lib",
        "paths:a,@/lib",
        "Server=tcp:db;Password=a@/b",
        "x://me@a:1,b/db?x=c@d",
        "git+ssh://git@host:org/repo#a@1",
        "x://${USER}:${PASSWORD}@host",
        "sqlserver://db:1433;user=sa;password=P@ss",
        "x://me:${secret:A}@host",
        "x://${secret:A}@host",
        "me:${secret:A}@tcp(db)",
    ] {
        assert_eq!(password_in(url), None, "{url}");
    }
}

#[test]
fn a_value_is_not_filled_again() {
    let values = Values::from([("A".into(), reference("B")), ("B".into(), "b".into())]);
    assert_eq!(fill("${secret:A} ${secret:B} ${secret:C}", &values), "${secret:B} b ${secret:C}");
}

#[test]
fn a_token_is_found_in_a_header_a_user_or_a_parameter() {
    for (text, expected) in [
        ("Authorization: Bearer abc", Some(("Authorization", "abc"))),
        ("X-Api-Key:abc", Some(("X-Api-Key", "abc"))),
        ("https://ghp_0123456789abcdef:@host", Some(("", "ghp_0123456789abcdef"))),
        ("https://host/?page=2&api_key=abc#top", Some(("api_key", "abc"))),
        ("Server=db;User Id=sa;Password=a b=;Encrypt=true", Some(("Password", "a b="))),
        ("sqlserver://db:1433;user=sa;password=P@ss", Some(("password", "P@ss"))),
        ("PWD=abc;Server=db", Some(("PWD", "abc"))),
        ("host=db password=abc user=a", Some(("password", "abc"))),
        ("host=db password='a b' user=a", Some(("password", "a b"))),
        ("Driver=x;PWD={a;b};UID=c", Some(("PWD", "a;b"))),
        ("Driver=x;PWD={${secret:A}};UID=c", None),
        ("host=db password = a;b user=c", Some(("password", "a;b"))),
        ("db:6379,password=a b,ssl=true", Some(("password", "a b"))),
        ("host=db password=a,b user=c", Some(("password", "a,b"))),
        (r#"Server=db;Password="a""b\";UID=c"#, Some(("Password", r#"a""b\"#))),
        ("Driver=x;PWD={a}}b};UID=c", Some(("PWD", "a}}b"))),
        (r"host=db sslpassword='a\'b' user=c", Some(("sslpassword", r"a\'b"))),
        ("select * from t where key=5 and x=2", None),
        ("host=db password=${secret:A} sslkey=/k", None),
        ("https://me@host/?token=${secret:A}", None),
        ("Accept: text/plain", None),
        ("find the api-key: abc", None),
        ("why?token=abc", None),
    ] {
        assert_eq!(token_in(text).map(|(name, place)| (name, &text[place])), expected, "{text}");
    }
}

#[test]
fn a_key_is_a_short_word() {
    assert!(is_key("a_B1") && is_key(&"A".repeat(128)));
    assert!(!["", "A=B", "A}", "../A", &"A".repeat(129)].into_iter().any(is_key));
}
