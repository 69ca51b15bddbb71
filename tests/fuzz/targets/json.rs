//! Framing and the JSON reader, against `serde_json`.
#![no_main]

use std::collections::BTreeMap;

use mcpctl_fuzz::{chunks, is_json};
use mcpctl_protocol::{
    Composed, Frame, Framer, JsonError, Message, Object, Skim, batch, code, compose, items, unquote,
};
use serde_json::value::RawValue;

type Members<'a> = BTreeMap<String, &'a RawValue>;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    framing(bytes);
    let skim = Skim::of(bytes);
    for id in [skim.request_id(), skim.response_id()].into_iter().flatten() {
        assert!(is_json(id), "{id}");
    }
    if let Ok(text) = str::from_utf8(bytes) {
        object(text);
        array(text);
        message(text, &skim);
    }
});

fn framing(bytes: &[u8]) {
    let (mut framer, mut framed) = (Framer::default(), Vec::new());
    let mut drain = |framer: &mut Framer| {
        while let Some(frame) = framer.next_frame() {
            framed.push(match frame {
                Frame::Line(line) => Ok(line.to_owned()),
                Frame::NotText(line) => Err(line.to_vec()),
                Frame::TooLong(_) => panic!("no input is that long"),
            });
        }
    };
    for chunk in chunks(bytes) {
        framer.space()[..chunk.len()].copy_from_slice(chunk);
        framer.filled(chunk.len());
        drain(&mut framer);
    }
    framer.finish();
    drain(&mut framer);

    let spaced = Vec::from_iter(bytes.iter().map(|&byte| if byte == b'\r' { b' ' } else { byte }));
    let expected = (spaced.split(|byte| *byte == b'\n'))
        .filter(|line| !line.trim_ascii().is_empty())
        .map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).to_vec())
        .map(|line| String::from_utf8(line).map_err(|error| error.into_bytes()));
    assert_eq!(framed, Vec::from_iter(expected));
}

fn object(text: &str) {
    let mut object = match (Object::parse(text), serde_json::from_str::<Members>(text)) {
        (Ok(object), Ok(members)) => {
            assert_same(&object, &members);
            object
        }
        (Err(JsonError::DuplicateKey), _) | (Err(_), Err(_)) => return,
        (ours, theirs) => panic!("{ours:?}, but {theirs:?}"),
    };
    assert_eq!(object.to_string(), text.trim());
    object.edit("_meta", |inner| inner.set("added", "1"));
    object.edit_each("content", |item| item.set("added", "1"));
    object.set("added", "1");
    assert_same(&object, &serde_json::from_str(&object.to_string()).unwrap());
}

fn assert_same(object: &Object, members: &Members) {
    assert_eq!(object.iter().count(), members.len());
    for (key, value) in object.iter() {
        assert_eq!(value, members[key].get());
        assert_eq!(unquote(value).map(String::from), serde_json::from_str(value).ok());
    }
}

fn array(text: &str) {
    let theirs = serde_json::from_str::<Vec<&RawValue>>(text).ok();
    let theirs = theirs.map(|items| Vec::from_iter(items.into_iter().map(RawValue::get)));
    assert_eq!(items(text), theirs);
    assert_eq!(batch(text), theirs.filter(|items| !items.is_empty()));
}

fn message(text: &str, skim: &Skim) {
    let message = match Message::parse(text) {
        Ok(message) => message,
        // serde_json too takes half a surrogate pair in a value, and not in a key.
        Err(_) if text.to_ascii_lowercase().contains(r"\ud") => return,
        Err(error) => return assert_eq!(error.code == code::PARSE, !is_json(text), "{error}"),
    };
    let members: Members = serde_json::from_str(text).unwrap();
    let member = |key: &str| members.get(key).map(|value| value.get()).filter(|v| *v != "null");
    let assert_call = |method: &str, params: &Object| {
        assert_eq!(serde_json::from_str::<String>(member("method").unwrap()).unwrap(), method);
        assert_same(params, &serde_json::from_str(member("params").unwrap_or("{}")).unwrap());
    };
    // The skim knows keys only in their plain spelling.
    let is_skimmable = !text.contains(r"\u") && text.len() < 1024;
    match message {
        Message::Request { id, method, params } => {
            assert_call(&method, &params);
            assert_eq!(Some(id), member("id"));
            let has_null_outcome = members.contains_key("result") || members.contains_key("error");
            if is_skimmable && !has_null_outcome {
                assert_eq!((skim.request_id(), skim.response_id()), (Some(id), None));
            }
            let answer = compose::result(id, params).to_string();
            assert_eq!(Composed::of(&answer), Some(Composed::Result(id)));
        }
        Message::Notification { method, params } => {
            assert_call(&method, &params);
            assert!(!members.contains_key("id") && skim.request_id().is_none());
        }
        Message::Response { id, outcome } => {
            assert_eq!(id, member("id").unwrap_or("null"));
            let (key, body) = outcome.map_or_else(|error| ("error", error), |ok| ("result", ok));
            assert_same(&body, &serde_json::from_str(member(key).unwrap()).unwrap());
            if is_skimmable && id.parse::<u64>().is_ok() {
                assert_eq!((skim.request_id(), skim.response_id()), (None, Some(id)));
            }
        }
    }
}
