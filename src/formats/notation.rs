//! One fingerprint as text. No value passes through a float.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::digits::{parse_decimal, parse_digits, write_decimal, write_digits};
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
    let cell = Labelled::of(text.as_bytes()).value;
    let bits = width.bits();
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

/// A cell, split after the kind of hash with which `goimagehash` and ThreatExchange start a value.
pub(super) struct Labelled<'a> {
    /// Such as `p:`, and empty for most values.
    pub label: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Labelled<'a> {
    /// The cell is [`unwrapped`] first.
    #[inline]
    pub fn of(cell: &'a [u8]) -> Self {
        let cell = unwrapped(cell);
        let label_bytes = match cell {
            [b'a' | b'd' | b'p' | b'w', b':', digits @ ..] if digits.len() >= 16 => 2,
            [b'p', b'd', b'q', b' ', digits @ ..] if digits.len() >= 16 => 4,
            _ => 0,
        };
        let (label, value) = cell.split_at(label_bytes);
        Self { label, value }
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
    let is_long_float = text.ends_with(".0") && text.len() > 17;
    (has_exponent || is_long_float) && text.parse::<f64>().is_ok()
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
            Self::Base64 => parse_base64(cell, fingerprint),
        };
        if is_parsed { Ok(()) } else { Err(self.complaint(cell, bits as u32)) }
    }

    /// Says why `cell` is no fingerprint of so many bits in this notation.
    #[cold]
    pub(super) fn complaint(self, cell: &[u8], bits: u32) -> String {
        let shown = quoted(cell);
        let digits = without_hex_prefix(cell);
        let is_hex = !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit);
        if is_missing(cell) {
            "the fingerprint is missing".into()
        } else if is_rounded(cell) {
            format!(
                "{shown} has been rounded, probably by a spreadsheet; export the column again as text"
            )
        } else if self == Self::Hex && is_hex {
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
        match self {
            Self::Hex => write_digits::<4>(fingerprint, out),
            Self::Bits => write_digits::<1>(fingerprint, out),
            Self::Base64 => out.extend(STANDARD.encode(fingerprint).bytes()),
            Self::Decimal | Self::SignedDecimal => {
                write_decimal(fingerprint, self == Self::SignedDecimal, out);
            }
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

#[inline]
fn parse_base64(cell: &[u8], fingerprint: &mut [u8]) -> bool {
    match base64_bytes(cell) {
        Some(bytes) if bytes.len() == fingerprint.len() => {
            fingerprint.copy_from_slice(&bytes);
            true
        }
        _ => false,
    }
}
