//! Splits text into words, by the tables of Unicode 16.

use std::ops::Range;

use caseless::Caseless;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::UnicodeNormalization;

use crate::Kernel;

/// How many letters of Thai and its like stand for a word. Their alphabets are small, so pairs of
/// single letters would make all long texts alike.
const SYLLABLE_WINDOW: usize = 3;

/// Whether the ways in which one word is written in Arabic and Hebrew script count as one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Spelling {
    /// They do not in the recipes, whose output never changes.
    #[default]
    AsWritten,
    /// Without vowel marks and the tatweel, and with the Persian kaf and yeh for the Arabic ones.
    Unified,
}

impl Spelling {
    /// `None` for a character that does not count.
    #[inline]
    fn apply(self, character: char) -> Option<char> {
        match character {
            _ if self == Self::AsWritten => Some(character),
            // Hebrew's points and accents, without the punctuation among them.
            '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}' | '\u{5c2}' => None,
            '\u{5c4}' | '\u{5c5}' | '\u{5c7}' => None,
            // Arabic's, without the madda and hamza, which are parts of letters.
            '\u{610}'..='\u{61a}' | '\u{64b}'..='\u{652}' | '\u{656}'..='\u{65e}' => None,
            '\u{640}' | '\u{670}' | '\u{6d6}'..='\u{6dc}' | '\u{6df}'..='\u{6e4}' => None,
            '\u{643}' => Some('\u{6a9}'),
            '\u{64a}' => Some('\u{6cc}'),
            _ => Some(character),
        }
    }

    pub fn for_each_word(self, text: &str, mut visit: impl FnMut(&str)) {
        let mut splitter = Splitter::new(false, self);
        for_each_piece(text, |piece| {
            splitter.split_piece(&text[piece], &mut |word, _| visit(word))
        });
    }
}

/// The words of the recipes.
pub fn for_each_word(text: &str, visit: impl FnMut(&str)) {
    Spelling::AsWritten.for_each_word(text, visit);
}

/// Shows `visit` the stretches between ASCII punctuation and spaces. Those end a word in every
/// script, so the pieces are independent, and most need no Unicode tables.
#[inline]
pub fn for_each_piece(text: &str, mut visit: impl FnMut(Range<usize>)) {
    let (kernel, (whole, rest)) = (Kernel::default(), text.as_bytes().as_chunks::<64>());
    // Its padding ends the last piece.
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut start, mut is_open) = (0, false);
    for (offset, bytes) in (0..).step_by(64).zip(whole.iter().chain([&last])) {
        let mask = kernel.word_mask(bytes);
        let shifted = mask << 1 | u64::from(is_open);
        let (mut starts, mut ends) = (mask & !shifted, !mask & shifted);
        let take = |bits: &mut u64| {
            let position = offset + bits.trailing_zeros() as usize;
            *bits &= bits.wrapping_sub(1);
            position
        };
        while ends != 0 {
            if !std::mem::take(&mut is_open) {
                start = take(&mut starts);
            }
            visit(start..take(&mut ends));
        }
        if starts != 0 {
            (start, is_open) = (take(&mut starts), true);
        }
    }
}

/// Whether the character is of category L or N.
pub fn is_letter_or_number(character: char) -> bool {
    use Category::*;
    if character.is_ascii() {
        return character.is_ascii_alphanumeric();
    }
    matches!(
        get_general_category(character),
        UppercaseLetter
            | LowercaseLetter
            | TitlecaseLetter
            | ModifierLetter
            | OtherLetter
            | DecimalNumber
            | LetterNumber
            | OtherNumber
    )
}

/// A space in place of a character that Unicode 16 lacks, whose properties may yet change.
pub fn assigned_or_space(character: char) -> char {
    if !character.is_ascii() && get_general_category(character) == Category::Unassigned {
        ' '
    } else {
        character
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Script {
    /// Puts spaces between words.
    #[default]
    Spaced,
    /// Han, kana, Bopomofo and Yi: each character is a word.
    Ideographic,
    /// Thai, Lao, Myanmar, Khmer and Tai.
    Syllabic,
}

impl Script {
    fn of(letter: char) -> Self {
        match u32::from(letter) {
            0x0e00..=0x0eff
            | 0x1000..=0x109f
            | 0x1780..=0x17ff
            | 0x1950..=0x19df
            | 0x1a20..=0x1aaf => Self::Syllabic,
            0x3005..=0x312f
            | 0x31a0..=0x31ff
            | 0x3400..=0xa4cf
            | 0xf900..=0xfaff
            | 0x20000..=0x3ffff => Self::Ideographic,
            _ => Self::Spaced,
        }
    }
}

/// Sees a word, and the bytes of the text that it came from if those are [asked for](Splitter::split_placed).
type Visit<'a> = &'a mut dyn FnMut(&str, Range<usize>);

#[derive(Default)]
pub struct Splitter {
    /// Whether words keep their case, and every other visible character is a word too.
    keeps_symbols: bool,
    spelling: Spelling,
    word: String,
    script: Script,
    /// The bytes that are being taken, and those that the word has come from so far.
    source: Range<usize>,
    place: Range<usize>,
    /// The last few syllabic letters with their marks, and the length and start of each. Spaces and
    /// line breaks do not clear them.
    syllables: String,
    syllable_places: Vec<(usize, usize)>,
}

impl Splitter {
    pub fn new(keeps_symbols: bool, spelling: Spelling) -> Self {
        Self { keeps_symbols, spelling, ..Self::default() }
    }

    #[inline]
    pub fn split_piece(&mut self, piece: &str, visit: &mut impl FnMut(&str, Range<usize>)) {
        let (is_ascii, has_capital) =
            piece.bytes().fold((true, false), |(ascii, capital), byte| {
                (ascii & byte.is_ascii(), capital | byte.is_ascii_uppercase())
            });
        if !is_ascii {
            self.take_text(piece, visit);
            return self.end_word(visit);
        }
        self.forget_syllables();
        if has_capital && !self.keeps_symbols {
            self.word.push_str(piece);
            self.word.make_ascii_lowercase();
            visit(&self.word, self.source.clone());
            self.word.clear();
        } else {
            visit(piece, self.source.clone());
        }
    }

    /// [`Self::split_piece`] with the place of each word. Normalising moves and merges characters, so
    /// it takes one character at a time, with those that may join it.
    #[cfg(feature = "dedup")]
    pub fn split_placed(&mut self, text: &str, piece: Range<usize>, mut visit: Visit) {
        let own = &text[piece.clone()];
        if own.is_ascii() {
            self.source = piece;
            return self.split_piece(own, &mut visit);
        }
        self.source = piece.start..piece.start;
        for (at, character) in own.char_indices().filter(|own| !is_invisible(own.1)) {
            let at = piece.start + at;
            if self.source.is_empty() || !joins_the_one_before(character) {
                self.take_text(&text[self.source.clone()], visit);
                self.source.start = at;
            }
            self.source.end = at + character.len_utf8();
        }
        self.take_text(&text[self.source.clone()], visit);
        self.end_word(visit);
    }

    fn take_text(&mut self, text: &str, visit: Visit) {
        if !self.keeps_symbols {
            let visible = text.chars().filter(|&own| !is_invisible(own)).map(assigned_or_space);
            return visible.nfkd().default_case_fold().nfkc().for_each(|own| self.take(own, visit));
        }
        // Form NFKC would make `x2` of `x²`. A character that Unicode 16 lacks is not normalised at all.
        let is_unassigned = |own| assigned_or_space(own) != own;
        for part in text.split_inclusive(is_unassigned) {
            let known = part.trim_end_matches(is_unassigned);
            let visible = known.chars().filter(|&own| !is_invisible(own));
            visible.nfc().chain(part[known.len()..].chars()).for_each(|own| self.take(own, visit));
        }
    }

    #[inline]
    fn take(&mut self, character: char, visit: Visit) {
        let Some(character) = self.spelling.apply(character) else { return };
        if is_letter_or_number(character) {
            let script = Script::of(character);
            if script != Script::Spaced || self.script != Script::Spaced {
                self.end_word(visit);
            }
            self.script = script;
        } else if !is_mark(character) || self.word.is_empty() {
            self.end_word(visit);
            let is_blank = character.is_whitespace() || character.is_control();
            if self.keeps_symbols && !is_blank && character != '\u{200b}' {
                self.forget_syllables();
                visit(character.encode_utf8(&mut [0; 4]), self.source.clone());
            }
            return;
        }
        let start = if self.word.is_empty() { self.source.start } else { self.place.start };
        self.place = start..self.source.end;
        self.word.push(character);
    }

    fn end_word(&mut self, visit: Visit) {
        if self.word.is_empty() {
            return;
        }
        if self.script == Script::Syllabic {
            if self.syllable_places.len() == SYLLABLE_WINDOW {
                self.syllables.drain(..self.syllable_places.remove(0).0);
            }
            self.syllables.push_str(&self.word);
            self.syllable_places.push((self.word.len(), self.place.start));
            visit(&self.syllables, self.syllable_places[0].1..self.place.end);
        } else {
            self.forget_syllables();
            visit(&self.word, self.place.clone());
        }
        self.word.clear();
    }

    #[inline]
    pub fn forget_syllables(&mut self) {
        self.syllables.clear();
        self.syllable_places.clear();
    }
}

/// Whether a normal form may merge it with the character before it, or move it past that one.
#[cfg(feature = "dedup")]
fn joins_the_one_before(character: char) -> bool {
    use unicode_normalization::char::canonical_combining_class;
    use unicode_normalization::{IsNormalized, is_nfc_quick};
    let joins = |own: char| {
        canonical_combining_class(own) != 0
            || is_nfc_quick([own].into_iter()) == IsNormalized::Maybe
    };
    !character.is_ascii() && assigned_or_space(character).nfkd().next().is_some_and(joins)
}

fn is_mark(character: char) -> bool {
    use Category::*;
    matches!(get_general_category(character), NonspacingMark | SpacingMark | EnclosingMark)
}

/// Soft hyphens, joiners, direction marks and variation selectors, but not the zero-width space.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
        || (get_general_category(character) == Category::Format && character != '\u{200b}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        let mut words = Vec::new();
        for_each_word(text, |word| words.push(word.to_owned()));
        words
    }

    #[test]
    fn each_kind_of_script_splits_in_its_way() {
        assert_eq!(
            words("Don’t re\u{ad}use STRAẞE_2, ﬁne"),
            ["don", "t", "reuse", "strasse", "2", "fine"]
        );
        assert_eq!(words("雨がｶﾞ5mm降る"), ["雨", "が", "ガ", "5mm", "降", "る"]);
        assert_eq!(words("วันนี้ ฝน"), ["วั", "วัน", "วันนี้", "นนี้ฝ", "นี้ฝน"]);
        assert_eq!(words("नमस्ते ❤️ 안녕"), ["नमस्ते", "안녕"]);
    }

    #[test]
    fn the_ascii_path_equals_the_unicode_one() {
        let mut rng = fastrand::Rng::with_seed(6);
        let alphabet: Vec<char> = "abzAZ09 \n.'_-<=éÉßΣ雨ฝั\u{301}\u{338}\u{ad}’".chars().collect();
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..200) >> rng.u32(..4))
                .map(|_| alphabet[rng.usize(..alphabet.len())])
                .collect();
            let mut expected = Vec::new();
            let (mut splitter, visit) =
                (Splitter::default(), &mut |word: &str, _| expected.push(word.to_owned()));
            splitter.take_text(&text, visit);
            splitter.end_word(visit);
            assert_eq!(words(&text), expected, "{text:?}");
        }
    }
}
