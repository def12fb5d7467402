//! What one cell could be.

use self::Likeness::{Faint, ShortHex, Spoiled};
use super::list::{LEAST_DIGITS, List};
use super::notation::Notation::{self, Base64, Bits, Decimal, Hex};
use super::notation::{
    TINY_DIGITS, USUAL_WIDTHS, base64_bytes, is_padded_hex, is_rounded, split_label, unwrapped,
    without_hex_prefix,
};
use super::options::ReadOptions;
use crate::Width;

/// Of a list.
const SAMPLED_VALUES: usize = 4;

/// How much a cell looks like a fingerprint, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    None,
    /// Base64 of an unusual width, as many names are.
    Faint,
    Digits,
    ShortHex,
    /// Meant as a fingerprint, but rounded or mistyped.
    Spoiled,
    Base64,
    /// As long as a fingerprint or marked as one, and so no count, year or word.
    Long,
}

pub struct Cell<'a> {
    /// The notation that it proves. Digits alone prove none.
    pub notation: Option<Notation>,
    pub likeness: Likeness,
    /// Without label, prefix or sign; empty if it is no value.
    pub digits: &'a [u8],
}

impl<'a> Cell<'a> {
    /// A list is judged by the longest of its first values, if each of those could be a fingerprint.
    pub fn new(cell: &'a [u8], options: &ReadOptions) -> Self {
        let of_list = |list: List<'a>| {
            let values =
                list.values().take(SAMPLED_VALUES).map(|value| Self::of_value(value, options));
            let values = Vec::from_iter(values);
            // Without brackets it might be a whole row that was split at another separator.
            let fits = |value: &Self| match list.has_brackets {
                true => !value.digits.is_empty(),
                false => value.digits.len() >= LEAST_DIGITS || value.digits == b"0",
            };
            let is_whole = values.iter().rev().skip(usize::from(list.is_open)).all(fits);
            values.into_iter().max_by_key(|value| value.digits.len()).filter(|_| is_whole)
        };
        List::parse(cell).and_then(of_list).unwrap_or_else(|| Self::of_value(cell, options))
    }

    fn of_value(cell: &'a [u8], options: &ReadOptions) -> Self {
        let cell = split_label(unwrapped(cell)).1;
        let digits = cell.strip_prefix(b"-").unwrap_or(without_hex_prefix(cell));
        let others = || digits.iter().filter(|byte| !byte.is_ascii_hexdigit());
        let (is_decimal, is_bare) = (digits.iter().all(u8::is_ascii_digit), digits == cell);
        let is_full = digits.len() >= options.bits.map_or(16, |bits| 16.min(bits as usize / 4));
        let long_or = |is_long: bool, short| if is_long { Likeness::Long } else { short };
        let is_mistyped = || others().count() <= 2 && !others().any(|b| DELIMITERS.contains(b));
        let (notation, likeness, digits): (_, _, &[u8]) = match cell {
            _ if digits.is_empty() || digits.len() > 4096 => (None, Likeness::None, &[]),
            [b'-', ..] if is_decimal => (Some(Decimal), long_or(is_full, ShortHex), digits),
            _ if is_decimal && is_bare => (None, long_or(is_full, Likeness::Digits), digits),
            [first, ..] if others().count() == 0 && *first != b'-' => {
                let is_long = is_full || !is_bare || digits.len() > TINY_DIGITS;
                (Some(Hex), long_or(is_long, ShortHex), digits)
            }
            _ if is_rounded(cell) => (Some(Decimal), Spoiled, &[]),
            _ => match base64_likeness(cell, options) {
                None | Some(Faint) if digits.len() >= 14 && is_mistyped() => (None, Spoiled, &[]),
                Some(likeness) => (Some(Base64), likeness, cell),
                None => (None, Likeness::None, &[]),
            },
        };
        Self { notation, likeness, digits }
    }

    pub fn is_number(&self) -> bool {
        !self.digits.is_empty() && self.notation != Some(Base64)
    }

    /// Whether it is surely meant as a fingerprint.
    pub fn is_long(&self) -> bool {
        matches!(self.likeness, Likeness::Long | Spoiled)
    }

    /// A usual width if it can have that one, and else its own.
    pub fn width(&self, notation: Notation) -> Option<u32> {
        let (length, mut usual) = (self.digits.len(), USUAL_WIDTHS.into_iter());
        let bits = match notation {
            Base64 => 8 * base64_bytes(self.digits)?.len(),
            _ if !self.is_number() || length <= TINY_DIGITS => return None,
            Bits => length,
            Hex => usual.find(|&bits| is_padded_hex(length, bits)).unwrap_or(4 * length),
            // A digit or two too many is a mistake, not a wider value with many zeros lost.
            _ => usual.find(|&bits| bits >= 3 * (length - 4)).unwrap_or(256),
        };
        Width::checked(bits as u64).map(Width::bits)
    }
}

/// In order of preference, should several split the rows equally well.
pub const DELIMITERS: [u8; 5] = *b"\t;,| ";

/// Words, such as `Fingerprint` and `photo001`, are base64 too, but seldom change case as values do.
fn base64_likeness(cell: &[u8], options: &ReadOptions) -> Option<Likeness> {
    let (rest, bits) = (&cell[1..], 8 * base64_bytes(cell)?.len());
    let has = |case: fn(&u8) -> bool| rest.iter().any(case);
    let is_word = !has(|b| !b.is_ascii_lowercase()) || cell.iter().all(u8::is_ascii_uppercase);
    let likeness = if cell.ends_with(b"=") { Likeness::Long } else { Likeness::Base64 };
    if options.bits.map_or(USUAL_WIDTHS.contains(&bits), |named| bits == named as usize) {
        return (!is_word).then_some(likeness);
    }
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    (is_mixed && bits >= 32 && matches!(options.notation, None | Some(Base64))).then_some(Faint)
}
