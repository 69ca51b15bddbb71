//! On the way to another machine: a proxy's reply, the OAuth callback, and the URLs, headers and
//! arguments that users paste. The first byte says which.
#![no_main]

use futures_util::FutureExt;
use mcpctl_fuzz::fields;
use mcpctl_remote::client;
use mcpctl_trust::secrets::{Values, fill, is_key, password_in, reference, references, token_in};
use mcpctl_trust::{Destination, Policy};
use url::Url;

#[path = "../../../ctl/remote/address.rs"]
mod address;
#[path = "../../../daemon/remote/src/oauth/answer.rs"]
mod answer;
#[allow(dead_code)]
#[path = "../../../daemon/remote/src/error.rs"]
mod error;
#[allow(dead_code)]
#[path = "../../../daemon/packages/src/interpreter.rs"]
mod interpreter;
#[allow(dead_code)]
#[path = "../../../daemon/egress/src/proxy.rs"]
mod proxy;
#[path = "../../../ctl/secrets/pasted.rs"]
mod secrets;
#[path = "../../../ctl/adding/urls.rs"]
mod urls;
#[path = "../../../ctl/remote/wrapper.rs"]
mod wrapper;
use error::Error;
use interpreter::Subject;

type Result<T> = std::result::Result<T, Error>;

/// The modules of `ctl` take it from their crate.
mod failure {
    pub type Outcome<T> = Result<T, Failure>;
    pub struct Failure;

    impl Failure {
        pub fn usage(_: impl ToString) -> Self {
            Self
        }

        pub fn hint(self, _: &str) -> Self {
            self
        }
    }

    impl<E: std::error::Error> From<E> for Failure {
        fn from(_: E) -> Self {
            Self
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((kind, bytes)) = bytes.split_first() else { return };
    match (kind, str::from_utf8(bytes)) {
        (b'P', _) => proxy_reply(bytes),
        (b'C', _) => callback(bytes),
        (b'U', Ok(text)) => url_and_header(text),
        (b'M', Ok(text)) => wrapper_line(text),
        (b'A', Ok(text)) => arguments(text),
        (b'I', Ok(text)) => interpreters_arguments(text),
        (b'H', Ok(text)) => host(text),
        _ => {}
    }
});

/// A tunnel opens on a whole reply of success, and the program gets exactly what follows that.
fn proxy_reply(bytes: &[u8]) {
    let mut rest = bytes;
    let is_open = proxy::read_consent(&mut rest).now_or_never().unwrap().is_ok();
    // httparse would wait through any number of empty lines.
    if !is_open && matches!(bytes, [b'\r' | b'\n', ..]) {
        return;
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut response = httparse::Response::new(&mut headers);
    let length = match (response.parse(bytes), response.code) {
        (Ok(httparse::Status::Complete(length)), Some(200..300)) => Some(length),
        _ => None,
    };
    assert_eq!(is_open.then_some(bytes.len() - rest.len()), length.filter(|it| *it <= 16 << 10));
}

/// Only the state opens it, no other issuer is heard, and the code comes whole, whatever the cookies.
fn callback(bytes: &[u8]) {
    let own = Url::parse("http://127.0.0.1:1/callback").unwrap();
    let read = |request: &[u8], must_name_issuer| {
        let query = answer::query_of(request, &own).now_or_never().unwrap()?;
        answer::Awaited { state: "~", issuer: "^", must_name_issuer }.code_in(query)
    };
    let line = bytes.split(|byte| *byte == b'\n').next().unwrap();
    let has = |sign| percent_encoding::percent_decode(line).any(|byte| byte == sign);
    // A URL drops these, even from the middle of an escape.
    if let Some(outcome) = read(bytes, true).filter(|_| !has(b'\t') && !has(b'\r')) {
        assert!(has(b'~') && (outcome.is_err() || has(b'^')));
    }

    let code = String::from_utf8_lossy(line);
    let encoded = String::from_iter(url::form_urlencoded::byte_serialize(code.as_bytes()));
    let request = |query: &str| {
        let start = format!("GET /callback?code={encoded}&{query} HTTP/1.1\r\nCookie: a=");
        [start.as_bytes(), line, b"\r\n\r\n"].concat()
    };
    if line.len() < 20_000 {
        assert_eq!(read(&request("state=%7E"), false).unwrap().unwrap(), code);
        assert!(read(&request("state=~"), true).unwrap().is_err());
        assert!(read(&request("state=~&iss=other"), false).unwrap().is_err());
        assert!(read(&request("state=other"), false).is_none());
    }
}

/// What is stored holds no credential that mcpctl would know, and gives back what was typed.
fn assert_hidden(typed: &str, stored: &str, found: &Values) {
    assert!(password_in(stored).is_none() && token_in(stored).is_none(), "{stored}");
    assert!(found.keys().all(|key| is_key(key)), "{found:?}");
    assert_eq!(fill(stored, found), typed, "{stored}");
}

fn url_and_header(text: &str) {
    let ([url, header], mut found) = (fields(text), Values::new());
    let headers = Vec::from_iter(address::header(header).ok());
    let Ok(remote) = address::at(url, &headers, &mut found) else { return };
    // The user's own references are filled in later.
    if text.contains("${") {
        return;
    }
    let typed = Url::parse(url.trim()).unwrap();
    assert_eq!(remote.origin().unwrap(), typed.origin().ascii_serialization());
    if typed.username().is_empty() && typed.password().is_none() {
        assert_hidden(url.trim(), &remote.url, &found);
    }
    for (name, value) in &headers {
        let Some(stored) = remote.headers.get(name.trim()) else { continue };
        assert!(stored.is_empty() || references(stored).count() == 1, "{stored}");
        assert!(fill(stored, &found).split_whitespace().eq(value.split_whitespace()), "{stored}");
    }
}

/// The line means what its URL and header would mean as options of `add`.
fn wrapper_line(text: &str) {
    // Such a word names a file.
    if text.split('\0').any(|word| word.starts_with('@')) {
        return;
    }
    let read = |words: &[&str]| {
        let command = Vec::from_iter(words.iter().map(|word| word.to_string()));
        let env = Values::from([("AUTH".into(), "Bearer t0ken".into())]);
        let remote = wrapper::behind(&command, &env, &mut Values::new());
        assert_eq!(matches!(remote, Ok(None)), !wrapper::is_wrapper(&command));
        remote.ok().flatten()
    };
    read(&Vec::from_iter(text.split('\0')));
    let [url, header] = fields(text);
    if !text.contains("${AUTH}") && !url.starts_with('-') {
        let direct =
            address::header(header).and_then(|it| address::at(url, &[it], &mut Values::new()));
        assert_eq!(read(&["mcp-remote", "--debug", url, "--header", header]), direct.ok());
    }
}

/// The server gets its arguments and variables as they were typed.
fn arguments(text: &str) {
    let typed = Vec::from_iter(["./server"].into_iter().chain(text.split('\0')).map(String::from));
    let (mut stored, mut found, mut policy) = (typed.clone(), Values::new(), Policy::default());
    let [key, value] = fields(text);
    policy.env.insert(key.into(), value.into());
    secrets::take_from_variables(&mut policy, &mut found);
    assert!(secrets::take_from_arguments(&mut stored, &mut found).is_ok());
    if text.contains("${secret:") {
        return;
    }
    assert_eq!(Vec::from_iter(stored.iter().map(|word| fill(word, &found))), typed, "{stored:?}");
    match policy.env.get(key) {
        Some(stored) => assert_hidden(value, stored, &found),
        None => assert_hidden(value, &reference(key), &found),
    }
}

/// A script is no option, and what follows the code changes nothing.
fn interpreters_arguments(text: &str) {
    let words = Vec::from_iter(text.split(' ').map(String::from));
    let (program, arguments) = (std::path::Path::new(&words[0]), &words[1..]);
    let subject = interpreter::subject(program, arguments);
    assert_eq!(subject.is_some(), interpreter::is_interpreter(program));
    let end = match subject {
        Some(Subject::Script(at)) => {
            assert!(!arguments[at].starts_with('-'));
            at + 1
        }
        Some(Subject::Inline(count)) if count != arguments.len() => count,
        _ => return,
    };
    let other = [&arguments[..end], &["-c".into(), "other".into()]].concat();
    assert_eq!(interpreter::subject(program, &other), subject);
}

/// What is granted is where a URL library would connect.
fn host(text: &str) {
    let url = format!("https://{text}");
    let (Some(granted), Ok(url)) = (urls::host_of(&url, 443), Url::parse(&url)) else { return };
    let reached = format!("{}:{}", url.host_str().unwrap(), url.port_or_known_default().unwrap());
    assert_eq!(Some(granted), reached.parse::<Destination>().ok());
}
