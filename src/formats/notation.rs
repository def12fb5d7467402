//! One fingerprint as text. No value passes through a float.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::escape::quoted;
use crate::fingerprint::Words;
use crate::{Error, Fingerprint, Result};

/// Hex or decimal values with at most this many digits say nothing about their width.
pub(super) const TINY_DIGITS: usize = 12;

/// How fingerprints are written as text, always with the most significant bit first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Notation {
    /// Read in either case, padded or not, with or without `0x` or `\x`; written padded.
    Hex,
    /// Read signed or unsigned; written unsigned.
    Decimal,
    /// Read as [`Decimal`](Self::Decimal); written in two's complement, as SQL's `bigint`.
    SignedDecimal,
    /// A `0` or `1` for each bit.
    Bits,
    /// Standard base64, read with or without padding.
    Base64,
}

/// Parses a fingerprint that stands alone, such as a command's argument. Without a notation it is
/// hex, unless it is negative or too long for that.
///
/// ```
/// use hamdex::formats::parse_fingerprint;
///
/// assert_eq!(parse_fingerprint::<u64>("10", None)?, 16);
/// assert_eq!(parse_fingerprint::<u64>("-1", None)?, u64::MAX);
/// # Ok::<(), hamdex::Error>(())
/// ```
pub fn parse_fingerprint<F: Fingerprint>(text: &str, notation: Option<Notation>) -> Result<F> {
    let cell = unwrapped(text.as_bytes());
    let is_long_number = cell.len() > F::BITS as usize / 4 && cell.iter().all(u8::is_ascii_digit);
    let notation = notation.unwrap_or(match cell {
        _ if is_long_number && cell.len() == F::BITS as usize => Notation::Bits,
        _ if is_long_number || cell.starts_with(b"-") => Notation::Decimal,
        _ => Notation::Hex,
    });
    notation.parse(cell, F::BITS).map(F::from_words).map_err(Error::InvalidArgument)
}

/// Without the spaces, quotes and `="…"` or `'` that keep a spreadsheet from rounding a value,
/// and without SQL's `X'…'`.
#[inline]
pub(super) fn unwrapped(cell: &[u8]) -> &[u8] {
    if let [first, .., last] = cell
        && first.is_ascii_alphanumeric()
        && last.is_ascii_alphanumeric()
    {
        return cell;
    }
    match str::from_utf8(cell).map_or(cell, |text| text.trim().as_bytes()) {
        [b'=', b'"', inner @ .., b'"'] | [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => {
            inner.trim_ascii()
        }
        [b'X' | b'x', b'\'', inner @ .., b'\''] | [b'\'', inner @ ..] => inner,
        other => other,
    }
}

#[inline]
pub(super) fn without_hex_prefix(cell: &[u8]) -> &[u8] {
    match cell {
        // PostgreSQL's COPY doubles the backslash.
        [b'0' | b'\\', b'x' | b'X', digits @ ..] | [b'\\', b'\\', b'x', digits @ ..] => digits,
        _ => cell,
    }
}

/// Whether the cell is a float in the forms `1.23457E+18` or `1,23457E+18`, or a long `….0`.
pub(super) fn is_rounded(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell).replace(',', ".");
    let has_exponent = text.contains(['e', 'E']) && text.contains(['.', '+']);
    (has_exponent || text.ends_with(".0") && text.len() > 17) && text.parse::<f64>().is_ok()
}

pub(super) fn base64_bytes(cell: &[u8]) -> Option<Vec<u8>> {
    if cell.ends_with(b"=") {
        STANDARD.decode(cell).ok()
    } else {
        STANDARD_NO_PAD.decode(cell).ok()
    }
}

impl Notation {
    /// The error is the cause, for a message.
    #[inline]
    pub(super) fn parse(self, cell: &[u8], bits: u32) -> Result<Words, String> {
        let parsed = match self {
            Self::Hex => parse_hex(without_hex_prefix(cell), bits),
            Self::Decimal | Self::SignedDecimal => parse_decimal(cell, bits),
            Self::Bits => parse_digits(cell, 1, bits).filter(|_| cell.len() == bits as usize),
            Self::Base64 => {
                base64_bytes(cell).filter(|b| b.len() == bits as usize / 8).map(|b| from_bytes(&b))
            }
        };
        parsed.ok_or_else(|| self.complaint(cell, bits))
    }

    #[cold]
    fn complaint(self, cell: &[u8], bits: u32) -> String {
        let (shown, digits) = (quoted(cell), without_hex_prefix(cell));
        if cell.is_empty() {
            "the fingerprint is missing".into()
        } else if is_rounded(cell) {
            format!(
                "{shown} has been rounded, probably by a spreadsheet; export the column again as text"
            )
        } else if self == Self::Hex
            && !digits.is_empty()
            && digits.iter().all(u8::is_ascii_hexdigit)
        {
            format!("{shown} has {} hex digits, where {bits} bits take {}", digits.len(), bits / 4)
        } else {
            format!("{shown} is not a {bits}-bit fingerprint in {} notation", self.name())
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Hex => "hex",
            Self::Decimal | Self::SignedDecimal => "decimal",
            Self::Bits => "bits",
            Self::Base64 => "base64",
        }
    }

    pub(super) fn write(self, fingerprint: &Words, bits: u32, out: &mut Vec<u8>) {
        let words = &fingerprint[..bits as usize / 64];
        let mut digits = |size: usize| {
            for word in words {
                let digit =
                    |shift| b"0123456789abcdef"[(word >> shift) as usize & ((1 << size) - 1)];
                out.extend((0..64).step_by(size).rev().map(digit));
            }
        };
        match self {
            Self::Hex => digits(4),
            Self::Bits => digits(1),
            Self::Base64 => {
                out.extend(STANDARD.encode(&to_bytes(fingerprint)[..bits as usize / 8]).bytes())
            }
            Self::Decimal => write_decimal(*fingerprint, words.len(), false, out),
            Self::SignedDecimal => {
                write_decimal(*fingerprint, words.len(), words[0] >> 63 == 1, out)
            }
        }
    }
}

/// From 8, 16 or 32 bytes with the most significant first.
#[inline]
pub(super) fn from_bytes(bytes: &[u8]) -> Words {
    let words = bytes.as_chunks().0;
    std::array::from_fn(|word| words.get(word).map_or(0, |&word| u64::from_be_bytes(word)))
}

pub(super) fn to_bytes(fingerprint: &Words) -> [u8; 32] {
    bytemuck::cast(fingerprint.map(u64::to_be))
}

/// A value may have lost a few leading zeros, or be tiny. Anything between is a fingerprint of
/// another width, or cut short.
#[inline]
fn parse_hex(digits: &[u8], bits: u32) -> Option<Words> {
    let is_plausible =
        digits.len() <= TINY_DIGITS || digits.len() + TINY_DIGITS >= bits as usize / 4;
    parse_digits(digits, 4, bits).filter(|_| is_plausible)
}

/// Digits of `size` bits each.
#[inline]
fn parse_digits(digits: &[u8], size: u32, bits: u32) -> Option<Words> {
    const VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([u8::MAX; 256], 0);
        while byte < 256 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    if digits.is_empty() || digits.len() > (bits / size) as usize {
        return None;
    }
    let (mut words, mut seen) = ([0; 4], 0);
    for (word, digits) in
        words[..bits as usize / 64].iter_mut().rev().zip(digits.rchunks(64 / size as usize))
    {
        for value in digits.iter().map(|&digit| VALUES[usize::from(digit)]) {
            (*word, seen) = (*word << size | u64::from(value), seen | value);
        }
    }
    (seen >> size == 0).then_some(words)
}

fn parse_decimal(cell: &[u8], bits: u32) -> Option<Words> {
    let (is_negative, digits) = match cell {
        [b'-', digits @ ..] => (true, digits),
        [b'+', digits @ ..] | digits => (false, digits),
    };
    let mut fingerprint = [0; 4];
    let words = &mut fingerprint[..bits as usize / 64];
    for digit in digits {
        let mut carry = u128::from(char::from(*digit).to_digit(10)?);
        for word in words.iter_mut().rev() {
            carry += u128::from(*word) * 10;
            (*word, carry) = (carry as u64, carry >> 64);
        }
        if carry != 0 {
            return None;
        }
    }
    let is_negative = is_negative && words.iter().any(|&word| word != 0);
    if is_negative {
        negate(words);
    }
    (!digits.is_empty() && (!is_negative || words[0] >> 63 == 1)).then_some(fingerprint)
}

fn negate(words: &mut [u64]) {
    let mut carry = true;
    for word in words.iter_mut().rev() {
        (*word, carry) = (!*word).overflowing_add(u64::from(carry));
    }
}

fn write_decimal(mut fingerprint: Words, width: usize, is_negative: bool, out: &mut Vec<u8>) {
    let words = &mut fingerprint[..width];
    if is_negative {
        negate(words);
        out.push(b'-');
    }
    let start = out.len();
    while out.len() == start || words.iter().any(|&word| word != 0) {
        let mut remainder = 0;
        for word in words.iter_mut() {
            let value = remainder << 64 | u128::from(*word);
            (*word, remainder) = ((value / 10) as u64, value % 10);
        }
        out.push(b'0' + remainder as u8);
    }
    out[start..].reverse();
}
