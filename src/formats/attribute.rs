//! An attribute's value as text: a whole number, a boolean, or a date or time.

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::escape::quoted;
use crate::{Error, Result};

/// Up to here a float holds every whole number.
const EXACT_IN_FLOATS: u64 = 1 << 53;
/// From here on a spreadsheet saves a number as `1.23457E+11`, without its other digits.
const SHORTENED_BY_SHEETS: u64 = 100_000_000_000;

const NO_VALUE: &str = "not an integer of 64 bits, a boolean, or a date such as 2024-12-31";
const ROUNDED: &str = "probably rounded; save the column again as whole numbers";

/// Parses the value of an [attribute](crate::Options::attributes): a whole number in any spelling,
/// `true` or `false`, or an ISO 8601 date or time. That becomes Unix seconds, and is UTC without a zone.
///
/// ```
/// use hamdex::formats::parse_attribute;
///
/// assert_eq!(parse_attribute("7E+00")?, 7);
/// assert_eq!(parse_attribute("1970-01-02T01:00:00+01:00")?, 86_400);
/// # Ok::<(), hamdex::Error>(())
/// ```
pub fn parse_attribute(text: &str) -> Result<i64> {
    let invalid =
        |problem| Error::invalid(format!("{} is {problem}", quoted(text.trim().as_bytes())));
    parse_cell(text.as_bytes()).map_err(invalid)
}

/// The error says what the cell is instead.
#[inline]
pub(super) fn parse_cell(cell: &[u8]) -> Result<i64, &'static str> {
    let text = str::from_utf8(cell).unwrap_or_default().trim();
    text.parse().or_else(|_| parse_unusual(text))
}

/// Parses every spelling but that of a plain integer.
fn parse_unusual(text: &str) -> Result<i64, &'static str> {
    let is_one_of = |words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_one_of(["true", "t"]) {
        Ok(1)
    } else if is_one_of(["false", "f"]) {
        Ok(0)
    } else if let Some(value) = unix_seconds(text).or_else(|| with_thousands(text)) {
        Ok(value)
    } else {
        whole_float(text)
    }
}

fn unix_seconds(text: &str) -> Option<i64> {
    // With the year first, slashes leave no doubt.
    let text = text.strip_suffix(" UTC").unwrap_or(text).replace('/', "-");
    let pieces = Pieces::parse(&text).ok()?;
    if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    let time = pieces.time().unwrap_or_default().with().subsec_nanosecond(0).build().ok()?;
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    // A timestamp ends a day short of 9999-12-31, which many tables have for "never".
    let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
    let local_seconds = pieces.date().to_datetime(time).duration_since(epoch).as_secs();
    Some(local_seconds - i64::from(offset.seconds()))
}

/// Such as `1,709,251,200` or `1 709`. One comma or point alone could also start a fraction.
fn with_thousands(text: &str) -> Option<i64> {
    let separator = text.chars().skip(1).find(|character| !character.is_ascii_digit())?;
    let groups = Vec::from_iter(text.split(separator));
    let is_clear = matches!(separator, '\'' | '_')
        || separator.is_whitespace()
        || matches!(separator, ',' | '.') && groups.len() > 2;
    let are_thousands = groups[0].trim_start_matches(['-', '+']).len() <= 3
        && groups[1..].iter().all(|group| group.len() == 3);
    groups.concat().parse().ok().filter(|_| is_clear && are_thousands)
}

/// Such as `7.0`, `7,00` or `1.7e+09`. It is worked out from the digits, never through a float.
fn whole_float(text: &str) -> Result<i64, &'static str> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    // `1,000` may be one or a thousand.
    let may_be_thousands = fraction.len() == 3 && mantissa == text && mantissa.contains(',');
    if may_be_thousands {
        return Err(NO_VALUE);
    }

    let exponent: i16 = exponent.parse().map_err(|_| NO_VALUE)?;
    let significant = fraction.trim_end_matches('0');
    let digits: i128 = [whole, significant].concat().parse().map_err(|_| NO_VALUE)?;
    let shift = i64::from(exponent) - significant.len() as i64;
    let scale = u32::try_from(shift.abs()).ok().and_then(|power| 10i128.checked_pow(power));
    let value = match scale {
        Some(scale) if shift >= 0 => digits.checked_mul(scale),
        Some(scale) if digits % scale == 0 => Some(digits / scale),
        _ => None,
    };
    let value = value.and_then(|value| i64::try_from(value).ok()).ok_or(NO_VALUE)?;

    let lacks_digits = text.contains("E+") && i64::from(exponent) > fraction.len() as i64;
    match value.unsigned_abs() {
        EXACT_IN_FLOATS.. => Err(ROUNDED),
        SHORTENED_BY_SHEETS.. if lacks_digits => Err(ROUNDED),
        _ => Ok(value),
    }
}
