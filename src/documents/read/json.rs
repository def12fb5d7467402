//! A line of JSON Lines as a document. Only the wanted fields are parsed, and those as a stream.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{Fields, Found};
use super::node::{Content, Member, Node, Outcome, untyped_id};
use super::path::MAX_DEPTH;
use crate::AnyId;
use crate::documents::notice::{Problem, SPLIT_ARRAY};

/// A valid value, as it is spelt.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    raw: &'a str,
    /// Whether it lies in a value whose depth is known to be within the limit.
    is_shallow: bool,
}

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
    fn into_members(self, is_shallow: bool) -> Vec<Member<'a, Json<'a>>> {
        self.0.into_iter().map(|(key, raw)| (key.0, Json { raw: raw.get(), is_shallow })).collect()
    }
}

fn unreadable(error: serde_json::Error) -> Problem {
    Problem::Malformed(format!("is unreadable: {error}"))
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let raw = serde_json::from_str::<&RawValue>(text).ok()?.get();
        Some(Self { raw, is_shallow: false })
    }

    fn string(self) -> Outcome<Cow<'a, str>> {
        serde_json::from_str::<Text>(self.raw).map(|text| text.0).map_err(unreadable)
    }

    /// Each level is parsed anew, so the depth is measured first, in one pass.
    fn check_depth(self) -> Outcome {
        let (mut bytes, mut depth, mut is_in_string) = (self.raw.bytes(), 0, false);
        while !self.is_shallow
            && let Some(byte) = bytes.next()
        {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => is_in_string = !is_in_string,
                b'[' | b'{' if !is_in_string => depth += 1,
                b']' | b'}' if !is_in_string => depth -= 1,
                _ => {}
            }
            if depth > MAX_DEPTH {
                let cause = format!("is nested too deeply, over the limit of {MAX_DEPTH} levels");
                return Err(Problem::Malformed(cause));
            }
        }
        Ok(())
    }
}

impl<'a> Node<'a> for Json<'a> {
    fn content(self) -> Outcome<Content<'a, Self>> {
        Ok(match self.raw.as_bytes()[0] {
            b'"' => Content::Text(self.string()?),
            b'n' => Content::Null,
            b't' | b'f' => Content::Text(self.raw.into()),
            b'[' => self.check_depth().map(|()| Content::List)?,
            b'{' => {
                self.check_depth()?;
                let object: Object = serde_json::from_str(self.raw).map_err(unreadable)?;
                Content::Object(object.into_members(true))
            }
            _ => Content::Number(self.raw.into()),
        })
    }

    fn for_each_item(self, visit: &mut dyn FnMut(Self) -> Outcome) -> Outcome {
        struct Items<F>(F);
        impl<'a, F: FnMut(&'a str) -> bool> Visitor<'a> for Items<F> {
            type Value = ();

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
                while let Some(item) = items.next_element::<&RawValue>()? {
                    self.0(item.get()).then_some(()).ok_or_else(|| de::Error::custom("stopped"))?;
                }
                Ok(())
            }
        }
        let mut outcome = Ok(());
        let goes_on = |raw| {
            outcome = visit(Self { raw, is_shallow: true });
            outcome.is_ok()
        };
        let parsed = serde_json::Deserializer::from_str(self.raw).deserialize_seq(Items(goes_on));
        outcome.and(parsed.map_err(unreadable))
    }

    fn id(self) -> Outcome<Option<AnyId>> {
        match self.raw.as_bytes()[0] {
            b'{' | b'[' => {
                Err(Problem::Malformed("its id is neither a string nor a number".into()))
            }
            b'n' => Ok(None),
            b'"' => Ok(Some(AnyId::Text(self.string()?.into()))),
            // A number that is no `u64` keeps its digits, as text.
            _ => Ok(Some(untyped_id(self.raw))),
        }
    }

    fn preference(self) -> Outcome<Option<Cow<'a, str>>> {
        Ok(match self.raw.as_bytes()[0] {
            b'{' | b'[' | b'n' => None,
            b't' => Some("1".into()),
            b'f' => Some("0".into()),
            b'"' => Some(self.string()?),
            _ => Some(self.raw.into()),
        })
    }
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
    let record = match fields.decoder.text(line) {
        Ok(record) => record,
        Err(problem) => return work(malformed(problem.to_string())),
    };
    let error = match serde_json::from_str::<Object>(record.trim_end()) {
        Ok(object) => return work(fields.find(&object.into_members(false))),
        Err(error) => error,
    };
    let mended = without_non_numbers(record.trim_end());
    work(match serde_json::from_str::<Object>(&mended) {
        Ok(object) => fields.find(&object.into_members(false)),
        Err(_) if record.trim_start().starts_with('[') => {
            malformed(format!("not a JSON object on one line, but an array; {SPLIT_ARRAY}"))
        }
        Err(_) => malformed(format!("not a JSON object on one line (column {})", error.column())),
    })
}
