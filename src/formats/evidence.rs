//! What a column's cells show about its notation and width. Majorities decide, so that one bad
//! cell is reported as bad rather than changing how all the others are read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::notation::{
    Notation, TINY_DIGITS, base64_bytes, is_rounded, split_label, unwrapped, without_hex_prefix,
};
use super::widths::{USUAL_WIDTHS, Widths};

/// In order of preference, should several split the rows equally well.
pub const DELIMITERS: [u8; 5] = *b"\t;,| ";

/// How much a cell or a column looks like fingerprints, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    None,
    ShortDigits,
    ShortHex,
    /// Meant as a fingerprint, but rounded or mistyped.
    Spoiled,
    Base64,
    /// As long as a fingerprint or marked as one, and so no count, year or word.
    Long,
}

/// The narrowest notation that a cell could be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Digits alone: decimal, hex or bits.
    Digits,
    Negative,
    /// With a letter or a prefix.
    Hex,
    Base64,
    Rounded,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    kind: Kind,
    pub likeness: Likeness,
    /// Without label, prefix or sign.
    digits: &'a [u8],
}

impl<'a> Cell<'a> {
    pub fn new(cell: &'a [u8], widths: Widths) -> Self {
        let cell = split_label(unwrapped(cell)).1;
        let digits = cell.strip_prefix(b"-").unwrap_or(without_hex_prefix(cell));
        let others = || digits.iter().filter(|byte| !byte.is_ascii_hexdigit());
        let (is_decimal, is_bare) =
            (digits.iter().all(u8::is_ascii_digit), digits.len() == cell.len());
        let is_full = matches!(widths, Widths::Named(bits) if 4 * digits.len() >= bits as usize);
        let long_or = |is_long: bool, short| if is_long { Likeness::Long } else { short };
        let number = |short| long_or(is_full || digits.len() >= 16, short);
        let (kind, likeness) = match cell {
            _ if digits.is_empty() || cell.len() > widths.longest_cell() => {
                (Kind::Other, Likeness::None)
            }
            [b'-', ..] if is_decimal => (Kind::Negative, number(Likeness::ShortHex)),
            _ if is_decimal && is_bare => (Kind::Digits, number(Likeness::ShortDigits)),
            [first, ..] if others().count() == 0 && *first != b'-' => (
                Kind::Hex,
                long_or(is_full || !is_bare || digits.len() > TINY_DIGITS, Likeness::ShortHex),
            ),
            _ if is_rounded(cell) => (Kind::Rounded, Likeness::Spoiled),
            _ if looks_like_base64(cell, widths) => {
                (Kind::Base64, long_or(cell.ends_with(b"="), Likeness::Base64))
            }
            _ if digits.len() >= 14
                && others().count() <= 2
                && !others().any(|byte| DELIMITERS.contains(byte)) =>
            {
                (Kind::Other, Likeness::Spoiled)
            }
            _ => (Kind::Other, Likeness::None),
        };
        Self { kind, likeness, digits: if kind == Kind::Base64 { cell } else { digits } }
    }

    /// Whether it is surely meant as a fingerprint.
    pub fn is_long(&self) -> bool {
        matches!(self.likeness, Likeness::Long | Likeness::Spoiled)
    }

    fn is_number(&self) -> bool {
        matches!(self.kind, Kind::Digits | Kind::Negative | Kind::Hex)
    }

    /// The usual width that it suggests in `notation`, if any.
    fn usual_width(&self, notation: Notation) -> Option<u32> {
        let length = self.digits.len();
        let bits = match notation {
            Notation::Base64 => base64_bytes(self.digits)?.len() * 8,
            _ if !self.is_number() || length <= TINY_DIGITS => return None,
            Notation::Bits => length,
            // A digit or two too many is a mistake, not a wider value with many zeros lost.
            Notation::Hex => (length - 3) * 4,
            Notation::Decimal | Notation::SignedDecimal => (length - 4) * 3,
        };
        Some(USUAL_WIDTHS.into_iter().find(|&width| width as usize >= bits).unwrap_or(256))
    }
}

/// Eleven letters are more often a word, such as `Fingerprint`, than a value.
fn looks_like_base64(cell: &[u8], widths: Widths) -> bool {
    let is_word =
        cell[1..].iter().all(u8::is_ascii_lowercase) || cell.iter().all(u8::is_ascii_uppercase);
    !is_word && base64_bytes(cell).is_some_and(|bytes| widths.admit(8 * bytes.len()))
}

pub struct Evidence<'a> {
    cells: Vec<Cell<'a>>,
    widths: Widths,
}

impl<'a> Evidence<'a> {
    pub fn new(cells: impl Iterator<Item = &'a [u8]>, widths: Widths) -> Self {
        Self { cells: cells.map(|cell| Cell::new(cell, widths)).collect(), widths }
    }

    fn count(&self, test: impl Fn(&Cell<'a>) -> bool) -> usize {
        self.cells.iter().filter(|cell| test(cell)).count()
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.cells.iter().any(|cell| cell.kind == kind)
    }

    /// That of its likest cell, if at least half could be fingerprints.
    pub fn likeness(&self) -> Likeness {
        let likest = self.cells.iter().map(|cell| cell.likeness).max();
        let could_be = self.count(|cell| cell.likeness != Likeness::None);
        likest.filter(|_| 2 * could_be >= self.cells.len()).unwrap_or(Likeness::None)
    }

    /// The error is the cause of the doubt.
    pub fn notation(&self, bits: Option<u32>) -> Result<Notation, &'static str> {
        let numbers = self.count(Cell::is_number);
        let of_kind = |kind| self.count(|cell| cell.kind == kind);
        let digits = |test: &dyn Fn(&[u8]) -> bool| {
            self.count(|cell| cell.kind == Kind::Digits && test(cell.digits))
        };
        let is_full_hex = |length: usize| {
            bits.map_or(matches!(length, 16 | 32 | 64), |b| length == b as usize / 4)
        };
        let fewest_bits = if self.widths == Widths::Usual { 64 } else { 32 };
        let bit_strings = digits(&|d| {
            d.len() >= fewest_bits && !is_full_hex_of(bits, d) && d.iter().all(|&b| b <= b'1')
        });
        let is_hex_length = |length| match self.widths {
            Widths::Named(_) => is_full_hex(length),
            _ => matches!(length, 16 | 32 | 64),
        };
        let long_decimals = digits(&|d| is_decimal_sized(d, bits) && !is_full_hex(d.len()));
        let decimals = of_kind(Kind::Negative) + long_decimals;

        if of_kind(Kind::Base64) > numbers {
            Ok(Notation::Base64)
        } else if bit_strings > 0
            && self.count(|c| c.is_number() && c.digits.iter().all(|&b| b <= b'1')) == numbers
        {
            Ok(Notation::Bits)
        } else if decimals > 0 && decimals >= of_kind(Kind::Hex) {
            let rounded =
                self.count(|c| c.digits.len() >= 18 && c.digits[15..].iter().all(|&b| b == b'0'));
            if rounded > 1 && rounded == self.count(|cell| cell.digits.len() >= 18) {
                return Err(
                    "every long value ends in zeros after 15 digits, so a spreadsheet has probably \
                            rounded them; export the column again as text, or set `ReadOptions::notation` to decimal",
                );
            }
            Ok(Notation::Decimal)
        } else if self.has(Kind::Hex) || digits(&|d| is_hex_length(d.len())) == numbers {
            Ok(Notation::Hex)
        } else if digits(&|d| is_full_hex(d.len()) && d[0] == b'0') > 0 {
            // Nobody pads a decimal to the width of hex.
            Ok(Notation::Hex)
        } else if self.has(Kind::Rounded) {
            Ok(Notation::Decimal)
        } else {
            Err("the fingerprints are all digits, and could be hex or decimal; \
                 set `ReadOptions::notation` to hex or decimal")
        }
    }

    /// The width that most cells suggest; of equals, the first. `None` for a named width.
    pub fn width(&self, notation: Notation) -> Option<u32> {
        let bits = match (self.widths, notation) {
            (Widths::Usual, _) => {
                return commonest(self.cells.iter().filter_map(|c| c.usual_width(notation)));
            }
            (Widths::Named(_), _) | (_, Notation::Decimal | Notation::SignedDecimal) => {
                return None;
            }
            (_, Notation::Hex) => 4 * self.commonest_length()?,
            (_, Notation::Bits) => self.commonest_length()?,
            (_, Notation::Base64) => {
                // Names such as `photo001` are base64 too, but seldom change case as values do.
                let is_mixed = |cell: &&Cell| {
                    let rest = cell.digits.get(1..).unwrap_or_default();
                    rest.iter().any(u8::is_ascii_uppercase)
                        && rest.iter().any(u8::is_ascii_lowercase)
                };
                let values =
                    self.cells.iter().filter(is_mixed).filter_map(|cell| base64_bytes(cell.digits));
                8 * commonest(values.map(|bytes| bytes.len()))?
            }
        };
        self.widths.admit(bits).then_some(bits as u32)
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().filter(|cell| cell.is_number()).map(|cell| cell.digits.len())
    }

    /// The number of digits that most values have.
    pub fn commonest_length(&self) -> Option<usize> {
        commonest(self.lengths())
    }

    pub fn longest(&self) -> usize {
        self.lengths().max().unwrap_or(0)
    }

    /// Whether hex of 128 bits could as well be 32 bits, a digit for each.
    pub fn may_be_bits(&self) -> bool {
        let is_bits = |cell: &Cell| {
            cell.digits.len() == 32 && cell.digits.iter().all(|digit| b"01".contains(digit))
        };
        self.cells.iter().all(is_bits)
    }
}

fn is_full_hex_of(bits: Option<u32>, digits: &[u8]) -> bool {
    bits == Some(digits.len() as u32 * 4)
}

/// Too long for hex, or the size of a random decimal while hex of that length would be a fluke.
fn is_decimal_sized(digits: &[u8], bits: Option<u32>) -> bool {
    digits[0] != b'0' && digits.len() > bits.map_or(16, |bits| bits as usize / 4)
}

/// Of equals, the first.
pub fn commonest<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut votes = BTreeMap::new();
    for (position, value) in values.enumerate() {
        votes.entry(value).or_insert((0, Reverse(position))).0 += 1;
    }
    votes.into_iter().max_by_key(|&(_, rank)| rank).map(|(value, _)| value)
}
