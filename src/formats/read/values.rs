//! The notation and width of a column. Majorities decide, so that one bad cell is reported as bad
//! rather than changing how all the others are read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cell::{Cell, Likeness};
use crate::formats::notation::{Notation, USUAL_WIDTHS};
use crate::message::{Message, Phrase, Setting, message};

/// A spreadsheet keeps this many digits of a number.
const SPREADSHEET_DIGITS: usize = 15;

/// The sampled cells of one column.
pub struct ColumnValues<'a> {
    pub cells: Vec<Cell<'a>>,
}

impl ColumnValues<'_> {
    pub fn count(&self, test: impl Fn(&Cell) -> bool) -> usize {
        self.cells.iter().filter(|cell| test(cell)).count()
    }

    /// The digits of the cells that are numbers.
    pub fn numbers(&self) -> impl Iterator<Item = &[u8]> {
        self.cells.iter().filter(|cell| cell.is_number()).map(|cell| cell.digits)
    }

    /// The highest likeness of its cells, if at least half of them could be fingerprints.
    pub fn likeness(&self) -> Option<Likeness> {
        let candidates = self.count(|cell| cell.likeness != Likeness::None);
        if 2 * candidates < self.cells.len() {
            return None;
        }
        self.cells.iter().map(|cell| cell.likeness.max(Likeness::Digits)).max()
    }

    /// Whether its numbers hold only 0 and 1, and one has such a length.
    pub fn are_bits(&self, is_length: impl Fn(usize) -> bool) -> bool {
        self.numbers().flatten().all(|&digit| digit <= b'1')
            && self.cells.iter().any(|cell| cell.notation.is_none() && is_length(cell.digits.len()))
    }

    /// Works out the notation, with the width if the caller has named it. The error is the doubt.
    pub fn notation(&self, named_bits: Option<u32>) -> Result<Notation, Message> {
        let named_bits = named_bits.map(|bits| bits as usize);
        let numbers = self.numbers().count();
        let proofs_of = |notation| self.count(|cell| cell.notation == Some(notation));
        if proofs_of(Notation::Base64) > numbers {
            return Ok(Notation::Base64);
        }

        // 32, 48 and 56 digits are also a number of a usual width, which takes precedence.
        let is_length_of_bits = |digits| {
            named_bits == Some(digits)
                || matches!(digits, 40 | 64..) && named_bits != Some(4 * digits)
        };
        if self.are_bits(is_length_of_bits) {
            return Ok(Notation::Bits);
        }

        let bare = self.count_bare_numbers(named_bits);
        let hex = proofs_of(Notation::Hex);
        let decimal = proofs_of(Notation::Decimal) + bare.too_long;
        if decimal >= hex.max(1) {
            if self.are_rounded() { Err(rounded()) } else { Ok(Notation::Decimal) }
        } else if hex + bare.padded > 0 || bare.full == numbers {
            Ok(Notation::Hex)
        } else {
            Err(ambiguous())
        }
    }

    fn count_bare_numbers(&self, named_bits: Option<usize>) -> BareNumbers {
        let mut counts = BareNumbers::default();
        for cell in self.cells.iter().filter(|cell| cell.is_bare_number()) {
            let bits_as_hex = 4 * cell.digits.len();
            let is_full = match named_bits {
                Some(bits) => bits == bits_as_hex,
                None => USUAL_WIDTHS.contains(&bits_as_hex),
            };
            if is_full {
                counts.full += 1;
                counts.padded += usize::from(cell.has_leading_zero());
            } else if !cell.has_leading_zero() && bits_as_hex > named_bits.unwrap_or(64) {
                counts.too_long += 1;
            }
        }
        counts
    }

    /// Whether it has several long numbers, and all have only zeros after a spreadsheet's digits.
    fn are_rounded(&self) -> bool {
        let long = || self.numbers().filter(|digits| digits.len() >= SPREADSHEET_DIGITS + 3);
        let mut ends = long().flat_map(|digits| &digits[SPREADSHEET_DIGITS..]);
        long().count() > 1 && ends.all(|&digit| digit == b'0')
    }

    /// The width that most cells show, or else the usual one that most show.
    pub fn width(&self, notation: Notation) -> Option<u32> {
        let widths = || self.cells.iter().map(|cell| cell.width(notation));
        let usual = widths().flatten().filter(|&bits| USUAL_WIDTHS.contains(&(bits as usize)));
        commonest(widths()).flatten().or_else(|| commonest(usual))
    }
}

/// What the lengths say of the numbers that could be hex or decimal.
#[derive(Default)]
struct BareNumbers {
    /// How many are just as long as a fingerprint in hex.
    full: usize,
    /// How many of those start with a zero. Nobody pads a decimal, least of all to the width of hex.
    padded: usize,
    /// How many are too long for hex.
    too_long: usize,
}

fn rounded() -> Message {
    message![
        "every long value ends in zeros after 15 digits, so a spreadsheet has probably rounded them; ",
        "export the column again as text, or ",
        Phrase::SetTo(Setting::Notation, "decimal".into()),
    ]
}

fn ambiguous() -> Message {
    message![
        "the fingerprints are all digits, and could be hex or decimal; ",
        Phrase::SetTo(Setting::Notation, "hex or decimal".into()),
    ]
}

/// The value that occurs most often; of equals, the first.
pub fn commonest<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Rank {
        votes: usize,
        first_seen: Reverse<usize>,
    }

    let mut ranks = BTreeMap::new();
    for (seen, value) in values.enumerate() {
        ranks.entry(value).or_insert(Rank { votes: 0, first_seen: Reverse(seen) }).votes += 1;
    }
    ranks.into_iter().max_by_key(|&(_, rank)| rank).map(|(value, _)| value)
}
