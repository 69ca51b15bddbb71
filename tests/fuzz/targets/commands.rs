//! What users paste: package runners' lines and the secrets in them, and the masking of those.
//! The first line holds words, or secrets, apart by tabs. The rest is a server's output.
#![no_main]

use mcpctl_fuzz::chunks;
use mcpctl_gateway::{LaunchError, Listing};
use mcpctl_packages::{Line, names_one_version, own_arguments, with_version};
use mcpctl_trust::secrets::{self, Values};

#[allow(dead_code)]
#[path = "../../../daemon/gateway/src/launch/mask.rs"]
mod mask;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, output) = text.split_once('\n').unwrap_or((text, ""));
    let words = Vec::from_iter(first.split('\t').map(String::from));
    runner(&words);
    words.iter().for_each(|word| secret_in(word));
    masking(&words[..words.len().min(3)], output);
});

fn runner(command: &[String]) {
    let Ok(line) = Line::parse(command) else { return };
    own_arguments(&line, &mut command.to_vec());
    names_one_version(command).unwrap();
    // Only what could be installed is ever moved to another version.
    let is_name = |name: &str| {
        let name = name.trim_start_matches('@');
        name.starts_with(char::is_alphanumeric) && name.ends_with(char::is_alphanumeric)
    };
    if !line.package().is_some_and(|(_, name)| is_name(&name)) {
        return;
    }
    let arguments = &command[line.arguments_from..];
    for version in [Some("1.2.3"), None] {
        let Ok(moved) = with_version(command, version) else { continue };
        let after = Line::parse(&moved).unwrap_or_else(|error| panic!("{moved:?}: {error}"));
        assert_eq!(after.package(), line.package(), "{moved:?}");
        assert_eq!(moved[after.arguments_from..], *arguments);
        assert_eq!(names_one_version(&moved).unwrap(), version.is_some(), "{moved:?}");
    }
}

/// A secret that gives way to a reference comes back in its place.
fn secret_in(word: &str) {
    let places = [secrets::password_in(word), secrets::token_in(word).map(|(_, place)| place)];
    for place in places.into_iter().flatten() {
        let mut stored = word.to_owned();
        stored.replace_range(place.clone(), &secrets::reference("FOUND"));
        assert!(secrets::references(&stored).any(|key| key == "FOUND"), "{stored}");
        if !word.contains("FOUND") {
            assert_eq!(
                secrets::fill(&stored, &[("FOUND".into(), word[place].into())].into()),
                word
            );
        }
    }
    assert_eq!(secrets::fill(word, &Values::new()), word);
}

fn masking(values: &[String], output: &str) {
    let mask = mask::Mask::new(&values.iter().map(|it| (it.clone(), it.clone())).collect());
    // Digits stand for the secrets, and `'` for the start of one, so that the output holds many.
    let expand = |each: char| match each.to_digit(10).and_then(|it| values.get(it as usize)) {
        Some(value) => value.clone(),
        None if each == '\'' => {
            values[0][..values[0].floor_char_boundary(values[0].len() / 2)].into()
        }
        None => each.into(),
    };
    let output: String = output.chars().take(64).map(expand).collect();
    let output = &output[..output.floor_char_boundary(1024)];

    let (mut pending, mut streamed) = (Vec::new(), Vec::new());
    for chunk in chunks(output.as_bytes()) {
        pending.extend(chunk);
        streamed.extend(mask.stream(&mut pending));
    }
    streamed.extend(mask.whole(&pending));
    let whole = mask.text(output);
    assert_eq!(String::from_utf8(streamed).unwrap(), whole);
    for value in values.iter().filter(|value| value.len() >= 4) {
        assert!(!whole.split("[secret]").any(|shown| shown.contains(value)), "{whole}");
    }
}
