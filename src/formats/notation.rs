//! One fingerprint as text. No value passes through a float.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::escape::quoted;
use crate::fingerprint::typed::width_of;
use crate::{Error, Fingerprint, Result, Width};

/// A column that can be read at one of these has that width, with leading zeros lost if need be.
pub(super) const USUAL_WIDTHS: [usize; 3] = [64, 128, 256];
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
    let bytes = parse_fingerprint_bytes(text, width_of::<F>(), notation)?;
    width_of::<F>().with_words(&bytes, |words| Ok(F::from_words(words)))
}

/// [`parse_fingerprint`] at a width that is known only at run time.
pub fn parse_fingerprint_bytes(
    text: &str,
    width: Width,
    notation: Option<Notation>,
) -> Result<Vec<u8>> {
    let (cell, bits) = (split_label(unwrapped(text.as_bytes())).1, width.bits());
    let is_long_number = cell.len() > bits as usize / 4 && cell.iter().all(u8::is_ascii_digit);
    let notation = notation.unwrap_or(match cell {
        _ if is_long_number && cell.len() == bits as usize => Notation::Bits,
        _ if is_long_number || cell.starts_with(b"-") => Notation::Decimal,
        _ => Notation::Hex,
    });
    if notation == Notation::Hex && is_narrower_hex(without_hex_prefix(cell).len(), bits as usize) {
        return Err(Error::invalid(notation.complaint(cell, bits)));
    }
    let mut fingerprint = vec![0; width.bytes()];
    notation.parse(cell, &mut fingerprint).map_err(Error::invalid)?;
    Ok(fingerprint)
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

/// The kind of hash with which `goimagehash` and ThreatExchange start a value, if any, and the rest.
#[inline]
pub(super) fn split_label(cell: &[u8]) -> (&[u8], &[u8]) {
    match cell {
        [b'a' | b'd' | b'p' | b'w', b':', digits @ ..] if digits.len() >= 16 => cell.split_at(2),
        [b'p', b'd', b'q', b' ', digits @ ..] if digits.len() >= 16 => cell.split_at(4),
        _ => (&[], cell),
    }
}

/// Whether hex of so many digits is a value of this width that may have lost a few leading zeros.
#[inline]
pub(super) fn is_padded_hex(digits: usize, bits: usize) -> bool {
    (digits..=digits + TINY_DIGITS).contains(&(bits / 4))
}

/// Whether hex of so many digits is rather a narrower fingerprint than one that lost its zeros.
/// The usual widths lie far apart, but the others only a byte.
pub(super) fn is_narrower_hex(digits: usize, bits: usize) -> bool {
    !USUAL_WIDTHS.contains(&bits) && digits >= 8 && digits + 2 <= bits / 4
}

/// Empty, or a database's null.
pub(super) fn is_missing(cell: &[u8]) -> bool {
    matches!(cell, b"" | b"\\N" | b"NULL")
}

/// Whether the cell is a float in the forms `1.23457E+18` or `1,23457E+18`, or a long `….0`.
pub(super) fn is_rounded(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell).replace(',', ".");
    let has_exponent = text.contains(['e', 'E']) && text.contains(['.', '+']);
    (has_exponent || text.ends_with(".0") && text.len() > 17) && text.parse::<f64>().is_ok()
}

/// The digits of `-1.234…E+18`, if it has them all and neither a float nor a spreadsheet, which
/// keeps 15, can have rounded them.
#[cold]
fn unrounded(cell: &[u8]) -> Option<String> {
    let (mantissa, exponent) = str::from_utf8(cell).ok()?.split_once(['e', 'E'])?;
    let (whole, fraction) = mantissa.split_once('.')?;
    let plain = [whole, fraction].concat();
    let is_exact = plain.trim_start_matches('-').trim_end_matches('0').len() > 15
        && format!("{:.0}", plain.parse::<f64>().ok()?) != plain;
    (exponent.parse() == Ok(fraction.len()) && is_exact).then_some(plain)
}

pub(super) fn base64_bytes(cell: &[u8]) -> Option<Vec<u8>> {
    if cell.ends_with(b"=") {
        STANDARD.decode(cell).ok()
    } else {
        STANDARD_NO_PAD.decode(cell).ok()
    }
}

impl Notation {
    /// Fills `fingerprint`, whose length gives the width. The error is the cause, for a message.
    #[inline]
    pub(super) fn parse(self, cell: &[u8], fingerprint: &mut [u8]) -> Result<(), String> {
        let bits = 8 * fingerprint.len();
        let is_parsed = match self {
            Self::Hex => parse_hex(without_hex_prefix(cell), fingerprint),
            Self::Decimal | Self::SignedDecimal => {
                parse_decimal(cell, fingerprint)
                    || unrounded(cell)
                        .is_some_and(|plain| parse_decimal(plain.as_bytes(), fingerprint))
            }
            Self::Bits => cell.len() == bits && parse_digits::<1>(cell, fingerprint),
            Self::Base64 => {
                let bytes = base64_bytes(cell).filter(|bytes| bytes.len() == fingerprint.len());
                bytes.map(|bytes| fingerprint.copy_from_slice(&bytes)).is_some()
            }
        };
        if is_parsed { Ok(()) } else { Err(self.complaint(cell, bits as u32)) }
    }

    #[cold]
    pub(super) fn complaint(self, cell: &[u8], bits: u32) -> String {
        let (shown, digits) = (quoted(cell), without_hex_prefix(cell));
        if is_missing(cell) {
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

    pub(super) fn write(self, fingerprint: &[u8], out: &mut Vec<u8>) {
        let mut digits = |size: usize| {
            for &byte in fingerprint {
                let digit = |shift: usize| {
                    b"0123456789abcdef"[usize::from(byte) >> shift & ((1 << size) - 1)]
                };
                out.extend((0..8).step_by(size).rev().map(digit));
            }
        };
        match self {
            Self::Hex => digits(4),
            Self::Bits => digits(1),
            Self::Base64 => out.extend(STANDARD.encode(fingerprint).bytes()),
            Self::Decimal => write_decimal(fingerprint, false, out),
            Self::SignedDecimal => write_decimal(fingerprint, fingerprint[0] >> 7 == 1, out),
        }
    }
}

/// A value may have lost a few leading zeros, or be tiny. Anything between is a fingerprint of
/// another width, or cut short.
#[inline]
fn parse_hex(digits: &[u8], fingerprint: &mut [u8]) -> bool {
    let is_plausible =
        digits.len() <= TINY_DIGITS || is_padded_hex(digits.len(), 8 * fingerprint.len());
    is_plausible && parse_digits::<4>(digits, fingerprint)
}

/// Digits of `SIZE` bits each.
#[inline]
fn parse_digits<const SIZE: usize>(digits: &[u8], fingerprint: &mut [u8]) -> bool {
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
    if digits.is_empty() || digits.len() > 8 / SIZE * fingerprint.len() {
        return false;
    }
    let (zeros, bytes) =
        fingerprint.split_at_mut(fingerprint.len() - digits.len().div_ceil(8 / SIZE));
    zeros.iter_mut().for_each(|byte| *byte = 0);
    let mut seen = 0;
    for (byte, digits) in bytes.iter_mut().rev().zip(digits.rchunks(8 / SIZE)) {
        *byte = 0;
        for value in digits.iter().map(|&digit| VALUES[usize::from(digit)]) {
            (*byte, seen) = (*byte << SIZE | value, seen | value);
        }
    }
    seen >> SIZE == 0
}

/// Decimals are worked on this many digits at a time, which leaves a `u64` room for a byte.
const DECIMAL_STEP: usize = 16;

fn parse_decimal(cell: &[u8], fingerprint: &mut [u8]) -> bool {
    let (is_negative, digits) = match cell {
        [b'-', digits @ ..] => (true, digits),
        [b'+', digits @ ..] | digits => (false, digits),
    };
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return false;
    }
    fingerprint.fill(0);
    for digits in digits.chunks(DECIMAL_STEP) {
        let scale = 10u64.pow(digits.len() as u32);
        let mut carry = digits.iter().fold(0, |value, digit| 10 * value + u64::from(digit - b'0'));
        for byte in fingerprint.iter_mut().rev() {
            carry += u64::from(*byte) * scale;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        if carry != 0 {
            return false;
        }
    }
    if is_negative && fingerprint.iter().any(|&byte| byte != 0) {
        negate(fingerprint);
        return fingerprint[0] >> 7 == 1;
    }
    true
}

fn negate(bytes: &mut [u8]) {
    let mut carry = true;
    for byte in bytes.iter_mut().rev() {
        (*byte, carry) = (!*byte).overflowing_add(u8::from(carry));
    }
}

fn write_decimal(fingerprint: &[u8], is_negative: bool, out: &mut Vec<u8>) {
    const SCALE: u64 = 10u64.pow(DECIMAL_STEP as u32);
    let mut left = fingerprint.to_vec();
    if is_negative {
        negate(&mut left);
        out.push(b'-');
    }
    let start = out.len();
    while out.len() == start || left.iter().any(|&byte| byte != 0) {
        let mut remainder = 0;
        for byte in &mut left {
            let value = remainder << 8 | u64::from(*byte);
            (*byte, remainder) = ((value / SCALE) as u8, value % SCALE);
        }
        for _ in 0..DECIMAL_STEP {
            out.push(b'0' + (remainder % 10) as u8);
            remainder /= 10;
        }
    }
    let zeros = out[start + 1..].iter().rev().take_while(|&&digit| digit == b'0').count();
    out.truncate(out.len() - zeros);
    out[start..].reverse();
}
