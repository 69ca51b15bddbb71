//! The skeleton of Unicode's UTS #39: texts that look alike have the same one.

use unicode_normalization::UnicodeNormalization;

include!(concat!(env!("OUT_DIR"), "/confusables.rs"));

pub(super) fn skeleton(text: &str) -> String {
    let mut mapped = String::new();
    for each in text.nfd() {
        match PLACES.binary_search_by_key(&each, |(key, _)| *key).map(|at| &PLACES[at].1) {
            Ok(place) => mapped += &PROTOTYPES[place.start.into()..place.end.into()],
            Err(_) => mapped.push(each),
        }
    }
    mapped.nfd().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_skeleton_of_the_library() {
        let text = String::from_iter(char::MIN..'\u{30000}');
        assert!(skeleton(&text).chars().eq(unicode_security::skeleton(&text)));
    }
}
