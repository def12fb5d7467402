//! A JSON object as programs really write one. Its values stay unparsed until they are wanted.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A JSON string. Python writes half a surrogate pair as it finds it, which here is no error.
pub struct Text<'a>(pub Cow<'a, str>);

impl<'a> Deserialize<'a> for Text<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl<'a> Visitor<'a> for Lossy {
            type Value = Text<'a>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Text<'a>, E> {
                Ok(Text(lossy(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'a>, E> {
                Ok(Text(lossy(bytes).into_owned().into()))
            }
        }
        deserializer.deserialize_bytes(Lossy)
    }
}

/// The bytes as text, with U+FFFD for what is invalid.
///
/// Checking first is several times faster for the text that needs no mending.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

/// `text` with the escapes undone in each of its JSON strings.
#[cfg(feature = "documents")]
pub fn unescape_strings(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some(quote) = text.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&text[quote..]).into_iter::<Text>();
        let Some(Ok(Text(string))) = strings.next() else { break };
        plain.extend([&text[..=quote], &string, "\""]);
        text = &text[quote + strings.byte_offset()..];
    }
    plain + text
}

/// The members of an object, last first, so that a search finds the last of a repeated key.
pub struct Object<'a>(pub Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'a> Visitor<'a> for Members {
            type Value = Object<'a>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Object<'a>, A::Error> {
                let mut members = Vec::new();
                while let Some(member) = map.next_entry()? {
                    members.push(member);
                }
                members.reverse();
                Ok(Object(members))
            }
        }
        deserializer.deserialize_map(Members)
    }
}

impl<'a> Object<'a> {
    /// Parses a record. If that needs [mending](without_non_numbers), the object borrows from a copy
    /// that is put in `mended`.
    pub fn parse(record: &'a str, mended: &'a mut String) -> serde_json::Result<Self> {
        serde_json::from_str(record.trim_end()).or_else(|error| {
            *mended = without_non_numbers(record);
            serde_json::from_str(mended).map_err(|_| error)
        })
    }
}

/// The record with `null` for each `NaN` and `Infinity`, which Python writes although JSON has none.
pub fn without_non_numbers(record: &str) -> String {
    const NON_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

    let mut mended = String::with_capacity(record.len());
    let mut rest = record;
    let mut is_in_string = false;
    while let Some(next) = rest.chars().next() {
        if !is_in_string
            && let Some(after) = NON_NUMBERS.iter().find_map(|word| rest.strip_prefix(word))
        {
            mended.push_str("null");
            rest = after;
            continue;
        }

        // An escaped character is copied with its backslash, so that such a quote ends no string.
        let mut length = next.len_utf8();
        if next == '\\'
            && let Some(escaped) = rest[length..].chars().next()
        {
            length += escaped.len_utf8();
        }
        is_in_string ^= next == '"';
        mended.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    mended
}
