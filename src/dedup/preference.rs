//! The order in which texts are taken.

use std::str::FromStr;

use crate::{Error, Result};

/// Which of two duplicates is kept. Ties go by the input's order.
///
/// It parses from `first`, `longest`, `max:FIELD` and `min:FIELD`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prefer {
    /// The earlier.
    #[default]
    First,
    /// The one with more words.
    Longest,
    /// The record with the greater value in this field. Numbers, quoted or not, come before text,
    /// and records without the field last. Bare texts have no fields.
    Max(String),
    /// As [`Max`](Self::Max), but the lesser value.
    Min(String),
}

impl Prefer {
    /// The field whose values give the order, if one does.
    pub(crate) fn field(&self) -> Option<&str> {
        match self {
            Self::Max(field) | Self::Min(field) => Some(field),
            Self::First | Self::Longest => None,
        }
    }

    /// Bytes that sort as the texts are taken, and end in the text's position.
    pub(super) fn sort_key(&self, value: &Value, position: u32) -> Box<[u8]> {
        let mut key = vec![value.kind()];
        match value {
            Value::Number { float, rest } => {
                // Both are mapped to unsigned numbers that ascend as they do.
                let bits = float.to_bits();
                let ascending = if float.is_sign_negative() { !bits } else { bits | 1 << 63 };
                key.extend(ascending.to_be_bytes());
                key.extend((rest.cast_unsigned() ^ 1 << 31).to_be_bytes());
            }
            // UTF-8 has no byte 0xff, which frees 0 to mark the end.
            Value::Text(text) => key.extend(text.bytes().map(|byte| byte + 1).chain([0])),
            Value::Missing => {}
        }

        let is_greatest_first = !matches!(self, Self::Min(_));
        if is_greatest_first {
            for byte in &mut key[1..] {
                *byte = !*byte;
            }
        }
        key.extend(position.to_be_bytes());
        key.into()
    }
}

/// The position that a [sort key](Prefer::sort_key) ends in.
pub(super) fn position_in(sort_key: &[u8]) -> Option<u32> {
    sort_key.last_chunk().copied().map(u32::from_be_bytes)
}

impl FromStr for Prefer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (order, field) = text.split_once(':').unwrap_or((text, ""));
        match (&*order.to_ascii_lowercase(), field.is_empty()) {
            ("first", true) => Ok(Self::First),
            ("longest", true) => Ok(Self::Longest),
            ("max", false) => Ok(Self::Max(field.into())),
            ("min", false) => Ok(Self::Min(field.into())),
            _ => Err(Error::invalid(format!(
                "there is no preference {text:?}; use first, longest, max:FIELD or min:FIELD"
            ))),
        }
    }
}

/// What texts are ordered by.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "documents"), allow(dead_code))]
pub(crate) enum Value {
    Number {
        float: f64,
        /// What the float leaves out of a large whole number, such as a time in nanoseconds.
        rest: i32,
    },
    Text(Box<str>),
    Missing,
}

impl Value {
    /// Text that spells a number is one, since files often quote their numbers.
    #[cfg(feature = "documents")]
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.parse::<f64>() {
            Ok(float) if float.is_nan() => Ok(Self::Missing),
            Ok(float) => {
                let rest =
                    text.parse::<i128>().map_or(0, |whole| whole.saturating_sub(float as i128));
                // Adding zero makes one number of -0 and 0.
                Ok(Self::Number { float: float + 0.0, rest: rest.try_into().unwrap_or(0) })
            }
            _ if text.is_empty() => Ok(Self::Missing),
            _ if is_number_with_comma(text) => Err(format!(
                "the comma in {text:?}, a value to prefer by, could mark decimals or thousands"
            )),
            _ => Ok(Self::Text(text.into())),
        }
    }

    /// The first byte of its sort key, which puts the kinds in the same order for every preference.
    fn kind(&self) -> u8 {
        match self {
            Self::Number { .. } => 0,
            Self::Text(_) => 1,
            Self::Missing => 2,
        }
    }
}

#[cfg(feature = "documents")]
fn is_number_with_comma(text: &str) -> bool {
    text.contains(',') && text.replace([',', '.', ' '], "").parse::<i128>().is_ok()
}
