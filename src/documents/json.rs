//! A line of JSON Lines as a document. Only the wanted fields are parsed, and those as a stream.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{Fields, Found, position_of, untyped_id};
use super::notice::Problem;
use crate::AnyId;

const MAX_DEPTH: usize = 128;

/// A JSON string. Python writes half a surrogate pair as it finds it, which here is no error.
struct Text<'a>(Cow<'a, str>);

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

/// The members of an object, last first, so that a search finds the last of a repeated key.
struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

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
    /// By its name, else as a dotted path.
    fn field(&self, name: &str) -> Option<&'a str> {
        let own = position_of(name, self.0.iter().map(|(key, _)| &*key.0))
            .map(|place| self.0[place].1.get());
        own.or_else(|| {
            let (outer, inner) = name.split_once('.')?;
            serde_json::from_str::<Object>(self.field(outer)?).ok()?.field(inner)
        })
    }

    fn value(&self, name: &str) -> Option<&'a str> {
        self.field(name).filter(|raw| *raw != "null")
    }
}

fn string(raw: &str) -> serde_json::Result<Cow<'_, str>> {
    serde_json::from_str::<Text>(raw).map(|text| text.0)
}

/// Appends the keys and values as words, with keys in order, so that only the content counts.
fn flatten(raw: &str, depth: usize, text: &mut String) -> serde_json::Result<()> {
    struct Items<'t>(usize, &'t mut String);
    impl<'a> Visitor<'a> for Items<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
            while let Some(item) = items.next_element::<&RawValue>()? {
                flatten(item.get(), self.0, self.1).map_err(de::Error::custom)?;
            }
            Ok(())
        }
    }
    match raw.as_bytes()[0] {
        _ if depth > MAX_DEPTH => return Err(de::Error::custom("it is nested too deeply")),
        b'"' => text.push_str(&string(raw)?),
        b'[' => serde_json::Deserializer::from_str(raw).deserialize_seq(Items(depth + 1, text))?,
        b'{' => {
            let Object(mut members) = serde_json::from_str(raw)?;
            members.sort_by(|a, b| a.0.0.cmp(&b.0.0));
            members.dedup_by(|a, b| a.0.0 == b.0.0);
            for (key, value) in members {
                text.extend([&key.0, " "]);
                flatten(value.get(), depth + 1, text)?;
            }
        }
        // A number counts by its value, however it is spelt.
        _ => text.push_str(
            &serde_json::from_str::<serde_json::Value>(raw)
                .map_or_else(|_| raw.into(), |value| value.to_string()),
        ),
    }
    text.push(' ');
    Ok(())
}

/// The record with `null` for each `NaN` and `Infinity`, which Python writes although JSON has none.
fn without_non_numbers(record: &str) -> String {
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

/// Calls `work` with what the line holds.
pub fn read<T>(line: &[u8], fields: &Fields, work: impl FnOnce(Found) -> T) -> T {
    let malformed = |cause| Found::plain(Err(Problem::Malformed(cause)));
    let record = match fields.decoder.record(line) {
        Ok(record) => record,
        Err(problem) => return work(malformed(problem.to_string())),
    };
    let error = match serde_json::from_str(record.trim_end()) {
        Ok(object) => return work(find(&object, fields)),
        Err(error) => error,
    };
    let mended = without_non_numbers(record.trim_end());
    work(match serde_json::from_str(&mended) {
        Ok(object) => find(&object, fields),
        Err(_) => malformed(format!("not a JSON object on one line (column {})", error.column())),
    })
}

fn find<'a>(object: &Object<'a>, fields: &Fields) -> Found<'a> {
    let id = match object.value(&fields.id) {
        None => None,
        Some(raw) if raw.starts_with(['{', '[']) => {
            return Found::plain(Err(Problem::Malformed(
                "its id is neither a string nor a number".into(),
            )));
        }
        // A number that is no `u64` keeps its digits, as text.
        Some(raw) => {
            Some(string(raw).map_or_else(|_| untyped_id(raw), |text| AnyId::Text(text.into())))
        }
    };
    let text = |name: &String| {
        let Some(raw) = object.value(name) else { return Ok(None) };
        let mut flat = String::new();
        let text = if raw.starts_with('"') {
            string(raw)
        } else {
            flatten(raw, 0, &mut flat).map(|()| flat.into())
        };
        text.map(Some).map_err(|error| {
            Problem::Malformed(format!("its field {name:?} is unreadable: {error}"))
        })
    };
    let value = match fields.preferred.as_ref().and_then(|name| object.value(name)) {
        Some("true") => Some("1".into()),
        Some("false") => Some("0".into()),
        Some(raw) if raw.starts_with('"') => string(raw).ok(),
        raw => raw.filter(|raw| !raw.starts_with(['[', '{'])).map(Cow::from),
    };
    let present = (0..)
        .zip(fields.named())
        .map(|(bit, name)| u64::from(object.field(name).is_some()) << bit)
        .sum();
    fields.found(id, fields.texts.iter().map(text), value.as_deref(), present)
}
