//! Judging one cell of a sample: how much it looks like a fingerprint, and in which notation.

use super::list::{LEAST_DIGITS, List};
use super::options::ReadOptions;
use crate::Width;
use crate::formats::notation::{
    Labelled, Notation, TINY_DIGITS, USUAL_WIDTHS, base64_bytes, is_padded_hex, is_rounded,
    without_hex_prefix,
};

/// What may separate cells, in order of preference, should several split the rows equally well.
pub const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// A list is judged by this many of its values.
const SAMPLED_VALUES: usize = 4;
/// The widest fingerprint takes this many digits, with one for each bit.
const MAX_DIGITS: usize = 4096;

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

/// What a cell could be.
pub struct Cell<'a> {
    /// The notation that it proves. Digits alone prove none.
    pub notation: Option<Notation>,
    pub likeness: Likeness,
    /// Without label, prefix or sign; empty if it is no value.
    pub digits: &'a [u8],
}

impl<'a> Cell<'a> {
    const NO_VALUE: Self = Self { notation: None, likeness: Likeness::None, digits: &[] };
    const MISTYPED: Self = Self { likeness: Likeness::Spoiled, ..Self::NO_VALUE };
    const ROUNDED: Self = Self { notation: Some(Notation::Decimal), ..Self::MISTYPED };

    pub fn new(cell: &'a [u8], options: &ReadOptions) -> Self {
        let as_list = List::parse(cell).and_then(|list| Self::of_list(list, options));
        as_list.unwrap_or_else(|| Self::of_value(cell, options))
    }

    /// A list is judged by the longest of its first values, if each of those could be a fingerprint.
    fn of_list(list: List<'a>, options: &ReadOptions) -> Option<Self> {
        let first_values = list.values().take(SAMPLED_VALUES);
        let values = Vec::from_iter(first_values.map(|value| Self::of_value(value, options)));
        let fits = |value: &Self| {
            if list.has_brackets {
                !value.digits.is_empty()
            } else {
                // It might be a whole row that was split at another separator.
                value.digits.len() >= LEAST_DIGITS || value.digits == b"0"
            }
        };
        // The last value of an open list may have been cut.
        let whole_values = values.len().saturating_sub(usize::from(list.is_open));
        if !values[..whole_values].iter().all(fits) {
            return None;
        }
        values.into_iter().max_by_key(|value| value.digits.len())
    }

    fn of_value(cell: &'a [u8], options: &ReadOptions) -> Self {
        let value = Labelled::of(cell).value;
        let digits = value.strip_prefix(b"-").unwrap_or(without_hex_prefix(value));
        if digits.is_empty() || digits.len() > MAX_DIGITS {
            return Self::NO_VALUE;
        }

        let is_negative = value.starts_with(b"-");
        let is_bare = digits == value;
        let is_decimal = digits.iter().all(u8::is_ascii_digit);
        let is_full = digits.len() >= options.bits.map_or(16, |bits| 16.min(bits as usize / 4));
        if is_decimal && is_negative {
            let likeness = if is_full { Likeness::Long } else { Likeness::ShortHex };
            Self { notation: Some(Notation::Decimal), likeness, digits }
        } else if is_decimal && is_bare {
            let likeness = if is_full { Likeness::Long } else { Likeness::Digits };
            Self { notation: None, likeness, digits }
        } else if !is_negative && digits.iter().all(u8::is_ascii_hexdigit) {
            let is_long = is_full || !is_bare || digits.len() > TINY_DIGITS;
            let likeness = if is_long { Likeness::Long } else { Likeness::ShortHex };
            Self { notation: Some(Notation::Hex), likeness, digits }
        } else if is_rounded(value) {
            Self::ROUNDED
        } else {
            match base64_likeness(value, options) {
                None | Some(Likeness::Faint) if is_mistyped_hex(digits) => Self::MISTYPED,
                Some(likeness) => {
                    Self { notation: Some(Notation::Base64), likeness, digits: value }
                }
                None => Self::NO_VALUE,
            }
        }
    }

    pub fn is_number(&self) -> bool {
        !self.digits.is_empty() && self.notation != Some(Notation::Base64)
    }

    /// Whether it has only decimal digits, and no sign or prefix to tell its notation.
    pub fn is_bare_number(&self) -> bool {
        self.notation.is_none() && self.is_number()
    }

    pub fn has_leading_zero(&self) -> bool {
        self.digits.starts_with(b"0")
    }

    /// Whether it is surely meant as a fingerprint.
    pub fn is_long(&self) -> bool {
        matches!(self.likeness, Likeness::Long | Likeness::Spoiled)
    }

    /// A usual width if it can have that one, and else the width of its digits.
    pub fn width(&self, notation: Notation) -> Option<u32> {
        let length = self.digits.len();
        let mut usual = USUAL_WIDTHS.into_iter();
        let bits = match notation {
            Notation::Base64 => 8 * base64_bytes(self.digits)?.len(),
            _ if !self.is_number() || length <= TINY_DIGITS => return None,
            Notation::Bits => length,
            Notation::Hex => usual.find(|&bits| is_padded_hex(length, bits)).unwrap_or(4 * length),
            // A digit or two too many is a mistake, not a wider value with many zeros lost.
            _ => usual.find(|&bits| bits >= 3 * (length - 4)).unwrap_or(256),
        };
        Width::checked(bits as u64).map(Width::bits)
    }
}

/// Whether it is long hex but for a character or two, none of which separates cells.
fn is_mistyped_hex(digits: &[u8]) -> bool {
    let strays = || digits.iter().filter(|byte| !byte.is_ascii_hexdigit());
    digits.len() >= 14 && strays().count() <= 2 && !strays().any(|byte| DELIMITERS.contains(byte))
}

/// Words, such as `Fingerprint` and `photo001`, are base64 too, but seldom change case as values do.
fn base64_likeness(value: &[u8], options: &ReadOptions) -> Option<Likeness> {
    let bits = 8 * base64_bytes(value)?.len();
    let after_initial = &value[1..];

    let has_expected_width = match options.bits {
        Some(named) => bits == named as usize,
        None => USUAL_WIDTHS.contains(&bits),
    };
    if has_expected_width {
        let is_word = after_initial.iter().all(u8::is_ascii_lowercase)
            || value.iter().all(u8::is_ascii_uppercase);
        let likeness = if value.ends_with(b"=") { Likeness::Long } else { Likeness::Base64 };
        return (!is_word).then_some(likeness);
    }

    let is_mixed = after_initial.iter().any(u8::is_ascii_uppercase)
        && after_initial.iter().any(u8::is_ascii_lowercase);
    let may_be_base64 = matches!(options.notation, None | Some(Notation::Base64));
    (is_mixed && bits >= 32 && may_be_base64).then_some(Likeness::Faint)
}
