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
                let mut members = std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<Vec<_>, _>>()?;
                members.reverse();
                Ok(Object(members))
            }
        }
        deserializer.deserialize_map(Members)
    }
}

impl<'a> Object<'a> {
    /// `room` takes a mended copy of a record that needs one.
    pub fn parse(record: &'a str, room: &'a mut String) -> serde_json::Result<Self> {
        serde_json::from_str(record.trim_end()).or_else(|error| {
            *room = without_non_numbers(record);
            serde_json::from_str(room).map_err(|_| error)
        })
    }
}

/// The record with `null` for each `NaN` and `Infinity`, which Python writes although JSON has none.
pub fn without_non_numbers(record: &str) -> String {
    let (mut mended, mut rest, mut is_in_string) =
        (String::with_capacity(record.len()), record, false);
    while let Some(next) = rest.chars().next() {
        let non_number = ["NaN", "Infinity", "-Infinity"]
            .into_iter()
            .filter(|_| !is_in_string)
            .find(|word| rest.starts_with(word));
        let escaped = rest[next.len_utf8()..].chars().next().filter(|_| next == '\\');
        let length =
            non_number.map_or(next.len_utf8() + escaped.map_or(0, char::len_utf8), str::len);
        is_in_string ^= next == '"';
        mended.push_str(if non_number.is_some() { "null" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended
}
