use unicode_general_category::{GeneralCategory, get_general_category};

/// Whether a person who reads the text would not see this character as what it is.
pub fn is_invisible(character: char) -> bool {
    use GeneralCategory::*;
    // Letters and marks that draw nothing, such as fillers and variation selectors.
    let blank = matches!(character, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}');
    let is_odd = matches!(
        get_general_category(character),
        Control
            | Format
            | LineSeparator
            | ParagraphSeparator
            | PrivateUse
            | Unassigned
            | SpaceSeparator
    );
    character != ' ' && (blank || is_odd)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_draws_nothing_is_told_from_a_space_and_from_letters() {
        assert!("\n\u{a0}\u{200b}\u{202e}\u{3164}\u{fe0f}\u{e000}".chars().all(is_invisible));
        assert!(!" aé搜⚠".chars().any(is_invisible));
    }
}
