//! Writes the table of look-alike characters without pointers. The library's own has thousands, and
//! the loader would fill in a private copy of them for every bridge.

use std::error::Error;
use std::{env, fs};

use unicode_normalization::UnicodeNormalization;
use unicode_security::skeleton;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let (mut places, mut prototypes) = (Vec::new(), String::new());
    for each in char::MIN..=char::MAX {
        let text = each.encode_utf8(&mut [0; 4]).to_owned();
        if text.nfd().eq([each]) && skeleton(&text).ne([each]) {
            let start = prototypes.len();
            prototypes.extend(skeleton(&text));
            places.push((each, start..prototypes.len()));
        }
    }
    let table = format!(
        "const PLACES: &[(char, std::ops::Range<u16>)] = &{places:?};
        const PROTOTYPES: &str = {prototypes:?};"
    );
    Ok(fs::write(env::var("OUT_DIR")? + "/confusables.rs", table)?)
}
