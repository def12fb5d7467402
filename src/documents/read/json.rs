//! A JSON record as a document. Only the wanted fields are parsed, and those as a stream.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{DEFAULT_TEXT_FIELD, Fields, Found, Presence};
use super::node::{Content, Member, Node, Outcome, untyped_id};
use super::path::MAX_DEPTH;
use crate::documents::notice::Problem;
use crate::documents::options::DocumentOptions;
use crate::message::message;
use crate::records::json::{Object, Text, without_non_numbers};
use crate::text::Record;
use crate::{AnyId, Error, Result};

/// A valid value, as it is spelt.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    raw: &'a str,
    /// Whether it lies in a value whose depth is known to be within the limit.
    is_shallow: bool,
}

fn members_of(object: Object, is_shallow: bool) -> Vec<Member<Json>> {
    object.0.into_iter().map(|(key, raw)| (key.0, Json { raw: raw.get(), is_shallow })).collect()
}

fn unreadable(error: serde_json::Error) -> Problem {
    Problem::malformed(format!("is unreadable: {error}"))
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let raw = serde_json::from_str::<&RawValue>(text).ok()?.get();
        Some(Self { raw, is_shallow: false })
    }

    /// Its first byte, which tells what kind of value it is.
    fn first_byte(self) -> u8 {
        self.raw.as_bytes()[0]
    }

    fn string(self) -> Outcome<Cow<'a, str>> {
        serde_json::from_str::<Text>(self.raw).map(|text| text.0).map_err(unreadable)
    }

    /// Each level is parsed anew, so the depth is measured first, in one pass.
    fn check_depth(self) -> Outcome {
        if self.is_shallow {
            return Ok(());
        }
        let mut bytes = self.raw.bytes();
        let mut depth = 0;
        let mut is_in_string = false;
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => is_in_string = !is_in_string,
                b'[' | b'{' if !is_in_string => depth += 1,
                b']' | b'}' if !is_in_string => depth -= 1,
                _ => {}
            }
            if depth > MAX_DEPTH {
                let cause = format!("is nested too deeply, over the limit of {MAX_DEPTH} levels");
                return Err(Problem::malformed(cause));
            }
        }
        Ok(())
    }
}

/// Shows a function each item of an array as it is spelt, until that returns false.
struct ItemVisitor<F>(F);

impl<'a, F: FnMut(&'a str) -> bool> Visitor<'a> for ItemVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        let Self(mut goes_on) = self;
        while let Some(item) = items.next_element::<&RawValue>()? {
            if !goes_on(item.get()) {
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

impl<'a> Node<'a> for Json<'a> {
    fn content(self) -> Outcome<Content<'a, Self>> {
        Ok(match self.first_byte() {
            b'"' => Content::Text(self.string()?),
            b'n' => Content::Null,
            b't' | b'f' => Content::Text(self.raw.into()),
            b'[' => {
                self.check_depth()?;
                Content::List
            }
            b'{' => {
                self.check_depth()?;
                let object: Object = serde_json::from_str(self.raw).map_err(unreadable)?;
                Content::Object(members_of(object, true))
            }
            _ => Content::Number(self.raw.into()),
        })
    }

    fn for_each_item(self, visit: &mut dyn FnMut(Self) -> Outcome) -> Outcome {
        let mut outcome = Ok(());
        let goes_on = |raw| {
            outcome = visit(Self { raw, is_shallow: true });
            outcome.is_ok()
        };
        let parsed =
            serde_json::Deserializer::from_str(self.raw).deserialize_seq(ItemVisitor(goes_on));
        // A failure of `visit` stops the parser too, and is the one to report.
        outcome.and(parsed.map_err(unreadable))
    }

    fn id(self) -> Outcome<Option<AnyId>> {
        match self.first_byte() {
            b'{' | b'[' => Err(Problem::malformed("its id is neither a string nor a number")),
            b'n' => Ok(None),
            b'"' => Ok(Some(AnyId::Text(self.string()?.into()))),
            // A number that is no `u64` keeps its digits, as text.
            _ => Ok(Some(untyped_id(self.raw))),
        }
    }

    fn preference(self) -> Outcome<Option<Cow<'a, str>>> {
        Ok(match self.first_byte() {
            b'{' | b'[' | b'n' => None,
            b't' => Some("1".into()),
            b'f' => Some("0".into()),
            b'"' => Some(self.string()?),
            _ => Some(self.raw.into()),
        })
    }
}

/// What a line of JSON Lines holds.
pub fn read_line(line: &str, fields: &Fields) -> Found {
    match Object::parse(line, &mut String::new()) {
        Ok(object) => fields.find(&members_of(object, false)),
        Err(_) if line.trim_start().starts_with('[') => {
            Found::malformed("not a JSON object on one line, but an array")
        }
        Err(error) => {
            Found::malformed(format!("not a JSON object on one line (column {})", error.column()))
        }
    }
}

/// What an array's item holds, or an object that is spread over lines. A bare string is a text,
/// unless other fields are named.
pub fn read_value(value: &str, fields: &Fields) -> Found {
    let takes_strings = matches!(&fields.texts[..], [only] if only.name == DEFAULT_TEXT_FIELD);
    if takes_strings
        && value.starts_with('"')
        && let Some(string) = Json::parse(value)
    {
        return Found { present: Presence::text(0), ..Found::new(fields.record_of(&[string])) };
    }
    match Object::parse(value, &mut String::new()) {
        Ok(object) => fields.find(&members_of(object, false)),
        Err(error) => Found::malformed(format!("not a JSON object ({error} of the record)")),
    }
}

impl Record {
    /// From a JSON array with an item for each field. A list or an object counts as it does in a file:
    /// each string and number in it is a value.
    ///
    /// ```
    /// let chat = r#"[[{"role": "user", "content": "Hello"}]]"#;
    /// assert_eq!(hamdex::text::Record::from_json(chat)?.text(), "content Hello role user");
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn from_json(fields: &str) -> Result<Self> {
        let mended = LazyCell::new(|| without_non_numbers(fields));
        let items: Vec<&RawValue> = serde_json::from_str(fields)
            .or_else(|_| serde_json::from_str(&mended))
            .map_err(|error| Error::invalid(format!("a record is no JSON array: {error}")))?;
        let items =
            Vec::from_iter(items.iter().map(|raw| Json { raw: raw.get(), is_shallow: false }));

        let options = DocumentOptions { keep_markup: true, ..DocumentOptions::default() };
        let record = Fields::new(&options, None)?.record_of(&items);
        record.map_err(|problem| Error::invalid(message!["a record ", problem.message()]))
    }
}
