//! A text's *details*: its numbers and signs in their order, which words alone leave out or outvote.

use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::words::is_letter_or_number;

/// What a character is to the details.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Letter,
    Number,
    Sign,
    /// A sign, unless it stands between two letters.
    Hyphen,
    Other,
}

/// A hash of the details, or 0 for a text without any.
pub fn digest(text: &str) -> u64 {
    let details =
        if text.is_ascii() { list_details(text.chars()) } else { list_details(text.nfc()) };
    if details.is_empty() { 0 } else { xxh3_64(details.as_bytes()).max(1) }
}

/// Writes out each number and each sign, with a space before it.
fn list_details(text: impl Iterator<Item = char>) -> String {
    let mut characters = text.map(|character| (character, kind_of(character))).peekable();
    let mut details = String::new();
    let mut previous = Kind::Other;
    while let Some((character, kind)) = characters.next() {
        let is_before_letter = matches!(characters.peek(), Some((_, Kind::Letter)));
        match (previous, kind) {
            (_, Kind::Letter | Kind::Other) => {}
            (Kind::Letter, Kind::Hyphen) if is_before_letter => {}
            (Kind::Number, Kind::Number) => details.push(character),
            _ => details.extend([' ', character]),
        }
        previous = kind;
    }
    details
}

#[inline]
fn kind_of(character: char) -> Kind {
    match character {
        'a'..='z' | 'A'..='Z' => Kind::Letter,
        '0'..='9' => Kind::Number,
        '-' => Kind::Hyphen,
        '+' | '<' | '=' | '>' | '|' | '~' | '$' | '#' | '%' | '&' | '*' | '/' | '^' => Kind::Sign,
        _ if character.is_ascii() => Kind::Other,
        _ => match get_general_category(character) {
            Category::DecimalNumber | Category::LetterNumber | Category::OtherNumber => {
                Kind::Number
            }
            Category::MathSymbol | Category::CurrencySymbol | Category::OtherSymbol => Kind::Sign,
            _ if is_letter_or_number(character) => Kind::Letter,
            _ => Kind::Other,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_signs_are_found_and_punctuation_is_not() {
        let details = list_details("A well-known (-4)+10², x - y; €5.50 in C#! 👍 é-a".chars());
        assert_eq!(details, " - 4 + 10² - € 5 50 # 👍");
        assert_eq!(digest("a \u{2260} b"), digest("a =\u{338} b"));
        assert_eq!(digest("Plain, well-known words."), 0);
    }
}
