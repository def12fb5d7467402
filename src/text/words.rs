//! Splits text into words, by the tables of Unicode 16.

use std::ops::Range;

use caseless::Caseless;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::UnicodeNormalization;

use crate::Kernel;

/// How many letters of Thai and its like stand for a word. Their alphabets are small, so pairs of
/// single letters would make all long texts alike.
const SYLLABLE_WINDOW: usize = 3;

/// It ends a word as a space does, although Unicode counts it among the invisible formats.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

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
    /// The character in this spelling, or `None` if it does not count.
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

    /// Shows `visit` each word of the text, normalised and with its case folded.
    pub fn for_each_word(self, text: &str, mut visit: impl FnMut(&str)) {
        let mut splitter = Splitter::new(false, self);
        for_each_piece(text, |piece| {
            splitter.split_piece(&text[piece], &mut |word, _| visit(word))
        });
    }
}

/// Shows `visit` each word of the text, as the recipes see it.
pub fn for_each_word(text: &str, visit: impl FnMut(&str)) {
    Spelling::AsWritten.for_each_word(text, visit);
}

/// Shows `visit` the stretches between ASCII punctuation and spaces. Those end a word in every
/// script, so the pieces are independent, and most need no Unicode tables.
#[inline]
pub fn for_each_piece(text: &str, mut visit: impl FnMut(Range<usize>)) {
    let kernel = Kernel::default();
    let (whole, rest) = text.as_bytes().as_chunks::<64>();
    // Its padding ends the last piece.
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);

    let mut start = 0;
    // Whether a piece runs on from the 64 bytes before.
    let mut is_open = false;
    for (offset, bytes) in (0..).step_by(64).zip(whole.iter().chain([&last])) {
        // These masks have a bit for each of the 64 bytes.
        let in_piece = kernel.word_mask(bytes);
        let follows_piece = in_piece << 1 | u64::from(is_open);
        let mut starts = in_piece & !follows_piece;
        let mut ends = !in_piece & follows_piece;

        let take_first = |bits: &mut u64| {
            let at = offset + bits.trailing_zeros() as usize;
            *bits &= bits.wrapping_sub(1);
            at
        };
        while ends != 0 {
            if !std::mem::take(&mut is_open) {
                start = take_first(&mut starts);
            }
            visit(start..take_first(&mut ends));
        }
        if starts != 0 {
            start = take_first(&mut starts);
            is_open = true;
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

/// How a letter's script is divided into words.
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

/// Sees a word and its *span*, the bytes of the text that it came from. Only
/// `Splitter::split_with_spans` gives true spans.
type Visit<'a> = &'a mut dyn FnMut(&str, Range<usize>);

/// A letter of a [syllabic](Script::Syllabic) script, with its marks.
struct Syllable {
    /// Its bytes once it is normalised.
    length: usize,
    /// Where it starts in the text.
    start: usize,
}

/// Turns the [pieces](for_each_piece) of one text, in their order, into words.
#[derive(Default)]
pub struct Splitter {
    /// Whether words keep their case, and every other visible character is a word too.
    keeps_symbols: bool,
    spelling: Spelling,
    /// The word so far.
    word: String,
    /// The script of its latest letter.
    script: Script,
    /// The bytes of the text that the word has come from so far.
    word_span: Range<usize>,
    /// The bytes of the text that are being taken.
    source: Range<usize>,
    /// The last few syllables, which stand for a word. Spaces and line breaks do not clear them.
    window: String,
    syllables: Vec<Syllable>,
}

impl Splitter {
    pub fn new(keeps_symbols: bool, spelling: Spelling) -> Self {
        Self { keeps_symbols, spelling, ..Self::default() }
    }

    /// Shows `visit` the words of a piece. One that is all ASCII is a single word.
    #[inline]
    pub fn split_piece(&mut self, piece: &str, visit: &mut impl FnMut(&str, Range<usize>)) {
        let mut is_ascii = true;
        let mut has_capital = false;
        for byte in piece.bytes() {
            is_ascii &= byte.is_ascii();
            has_capital |= byte.is_ascii_uppercase();
        }
        if !is_ascii {
            self.take_text(piece, visit);
            self.end_word(visit);
            return;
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

    /// [`Self::split_piece`] with the span of each word. Normalising moves and merges characters, so
    /// it takes one character at a time, with those that may join it.
    #[cfg(feature = "dedup")]
    pub fn split_with_spans(&mut self, text: &str, piece: Range<usize>, mut visit: Visit) {
        let piece_text = &text[piece.clone()];
        if piece_text.is_ascii() {
            self.source = piece;
            self.split_piece(piece_text, &mut visit);
            return;
        }

        self.source = piece.start..piece.start;
        for (offset, character) in piece_text.char_indices() {
            if is_invisible(character) {
                continue;
            }
            let at = piece.start + offset;
            if self.source.is_empty() || !joins_the_one_before(character) {
                self.take_text(&text[self.source.clone()], visit);
                self.source.start = at;
            }
            self.source.end = at + character.len_utf8();
        }
        self.take_text(&text[self.source.clone()], visit);
        self.end_word(visit);
    }

    /// Normalises some text, and takes each character of the result.
    fn take_text(&mut self, text: &str, visit: Visit) {
        if !self.keeps_symbols {
            let visible = visible_characters(text).map(assigned_or_space);
            let folded = visible.nfkd().default_case_fold().nfkc();
            folded.for_each(|character| self.take(character, visit));
            return;
        }

        // Form NFKC would make `x2` of `x²`. A character that Unicode 16 lacks is not normalised at all.
        let is_unassigned = |character| assigned_or_space(character) != character;
        for stretch in text.split_inclusive(is_unassigned) {
            let assigned = stretch.trim_end_matches(is_unassigned);
            let unassigned = &stretch[assigned.len()..];
            let composed = visible_characters(assigned).nfc().chain(unassigned.chars());
            composed.for_each(|character| self.take(character, visit));
        }
    }

    /// Takes a normalised character, which goes on with the word, starts another, or only ends it.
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
            if self.keeps_symbols && !is_blank && character != ZERO_WIDTH_SPACE {
                self.forget_syllables();
                visit(character.encode_utf8(&mut [0; 4]), self.source.clone());
            }
            return;
        }

        if self.word.is_empty() {
            self.word_span.start = self.source.start;
        }
        self.word_span.end = self.source.end;
        self.word.push(character);
    }

    /// Shows `visit` the word so far, or the window that it ends if it is a syllable.
    fn end_word(&mut self, visit: Visit) {
        if self.word.is_empty() {
            return;
        }
        if self.script == Script::Syllabic {
            if self.syllables.len() == SYLLABLE_WINDOW {
                let oldest = self.syllables.remove(0);
                self.window.drain(..oldest.length);
            }
            self.window.push_str(&self.word);
            self.syllables.push(Syllable { length: self.word.len(), start: self.word_span.start });
            visit(&self.window, self.syllables[0].start..self.word_span.end);
        } else {
            self.forget_syllables();
            visit(&self.word, self.word_span.clone());
        }
        self.word.clear();
    }

    /// Empties the window of syllables, as any other kind of word must.
    #[inline]
    pub fn forget_syllables(&mut self) {
        self.window.clear();
        self.syllables.clear();
    }
}

#[inline]
fn visible_characters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|&character| !is_invisible(character))
}

/// Whether a normal form may merge it with the character before it, or move it past that one.
#[cfg(feature = "dedup")]
fn joins_the_one_before(character: char) -> bool {
    use unicode_normalization::char::canonical_combining_class;
    use unicode_normalization::{IsNormalized, is_nfc_quick};
    let joins = |first: char| {
        canonical_combining_class(first) != 0
            || is_nfc_quick([first].into_iter()) == IsNormalized::Maybe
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
        || (get_general_category(character) == Category::Format && character != ZERO_WIDTH_SPACE)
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
            let mut splitter = Splitter::default();
            let visit = &mut |word: &str, _| expected.push(word.to_owned());
            splitter.take_text(&text, visit);
            splitter.end_word(visit);
            assert_eq!(words(&text), expected, "{text:?}");
        }
    }
}
