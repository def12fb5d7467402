//! What a column's cells show about its notation and width. Majorities decide, so that one bad
//! cell is reported as bad rather than changing how all the others are read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::notation::{
    Notation, TINY_DIGITS, base64_bytes, is_rounded, unwrapped, without_hex_prefix,
};
use super::widths::{USUAL_WIDTHS, Widths};

/// The narrowest notation that a cell could be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Digits alone: decimal, hex or bits.
    Digits,
    Negative,
    /// With a letter or a prefix.
    Hex,
    Base64,
    /// Meant as a fingerprint, but rounded or mistyped.
    Spoiled,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub kind: Kind,
    /// Without prefix or sign.
    digits: &'a [u8],
    is_prefixed: bool,
    /// Whether it has at least as many digits as the named width has in hex.
    is_full: bool,
}

impl<'a> Cell<'a> {
    pub fn new(cell: &'a [u8], widths: Widths) -> Self {
        let cell = unwrapped(cell);
        let digits = cell.strip_prefix(b"-").unwrap_or(without_hex_prefix(cell));
        let hex_digits = digits.iter().filter(|byte| byte.is_ascii_hexdigit()).count();
        let is_decimal = digits.iter().all(u8::is_ascii_digit);
        let kind = match cell {
            _ if digits.is_empty() || cell.len() > widths.longest_cell() => Kind::Other,
            [b'-', ..] if is_decimal => Kind::Negative,
            _ if is_decimal && digits.len() == cell.len() => Kind::Digits,
            [first, ..] if hex_digits == digits.len() && *first != b'-' => Kind::Hex,
            _ if is_rounded(cell) => Kind::Spoiled,
            _ if looks_like_base64(cell, widths) => Kind::Base64,
            _ if digits.len() >= 14 && digits.len() - hex_digits <= 2 => Kind::Spoiled,
            _ => Kind::Other,
        };
        let is_prefixed = kind == Kind::Hex && digits.len() < cell.len();
        let is_full = matches!(widths, Widths::Named(bits) if 4 * digits.len() >= bits as usize);
        Self {
            kind,
            digits: if kind == Kind::Base64 { cell } else { digits },
            is_prefixed,
            is_full,
        }
    }

    /// Whether it is as long as a fingerprint or marked as hex, and so no count, year or word.
    pub fn is_long(&self) -> bool {
        match self.kind {
            Kind::Hex | Kind::Digits | Kind::Negative if self.is_full => true,
            Kind::Hex => self.is_prefixed || self.digits.len() > TINY_DIGITS,
            Kind::Digits | Kind::Negative => self.digits.len() >= 16,
            Kind::Spoiled => true,
            Kind::Base64 => self.digits.ends_with(b"="),
            Kind::Other => false,
        }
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

/// How much a column looks like fingerprints, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    None,
    ShortDigits,
    ShortHex,
    Spoiled,
    Base64,
    Long,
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

    pub fn likeness(&self) -> Likeness {
        let (long, numbers) = (self.count(Cell::is_long), self.count(Cell::is_number));
        let most = |count: usize| 2 * count >= self.cells.len().max(1);
        match () {
            () if most(long) && numbers == 0 && !self.has(Kind::Base64) => Likeness::Spoiled,
            () if most(long) || long > 0 && most(numbers) => Likeness::Long,
            () if most(self.count(|cell| cell.kind == Kind::Base64)) => Likeness::Base64,
            () if !most(numbers) => Likeness::None,
            () if self.has(Kind::Hex) || self.has(Kind::Negative) => Likeness::ShortHex,
            () => Likeness::ShortDigits,
        }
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

    /// The position of the first rounded value.
    pub fn first_rounded(&self) -> Option<usize> {
        self.cells.iter().position(|cell| cell.kind == Kind::Spoiled && is_rounded(cell.digits))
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
fn commonest<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut votes = BTreeMap::new();
    for (position, value) in values.enumerate() {
        votes.entry(value).or_insert((0, Reverse(position))).0 += 1;
    }
    votes.into_iter().max_by_key(|&(_, rank)| rank).map(|(value, _)| value)
}
