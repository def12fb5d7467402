//! JSON Lines. Numbers are read from their digits, never through a float.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;

use serde_json::value::RawValue;

use super::cell::Cell;
use super::columns::{DATA_IN_TEXT, Row, Sample, is_fingerprint_name};
use super::declaration::Declaration;
use super::extras::Extras;
use super::list::RowFingerprints;
use super::notation::Notation;
use super::options::{Column, ReadOptions};
use super::schema::{Parsed, Schema, parse_id, parse_values};
use super::source::{Origin, SAMPLE_ROWS, Text, sampled};
use crate::item::BodyBuf;
use crate::records::json;
use crate::{IdKind, Result};

/// Keys past these are never looked at.
const MAX_KEYS: usize = 1024;

struct Object<'a>(json::Object<'a>);

impl<'a> Object<'a> {
    fn parse(line: &'a [u8], room: &'a mut String) -> Result<Self, String> {
        let malformed = |column| format!("not a JSON object on one line (column {column})");
        let line = str::from_utf8(line).map_err(|error| malformed(error.valid_up_to() + 1))?;
        json::Object::parse(line, room).map(Self).map_err(|error| malformed(error.column()))
    }

    fn members(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.0.iter().map(|(key, value)| (&*key.0, *value))
    }

    /// In their sorted order, by which their positions count.
    fn keys(&self) -> BTreeSet<&str> {
        self.members().map(|(key, _)| key).collect()
    }

    fn raw(&self, wanted: &str) -> Option<&'a str> {
        let in_any_case = || self.members().find(|(key, _)| key.eq_ignore_ascii_case(wanted));
        let (_, value) = self.members().find(|&(key, _)| key == wanted).or_else(in_any_case)?;
        Some(value.get()).filter(|raw| *raw != "null")
    }

    /// A string's content, or a number's digits.
    fn text(&self, key: &str) -> Result<Cow<'a, str>, String> {
        match self.raw(key) {
            None => Err(format!("the key {key:?} is missing")),
            Some(raw) if raw.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {
                Ok(raw.into())
            }
            Some(raw) => serde_json::from_str::<String>(raw)
                .map(Cow::from)
                .map_err(|_| format!("the value of {key:?} is neither a string nor a number")),
        }
    }

    /// [`Self::text`], or an array as it stands.
    fn values(&self, key: &str) -> Result<Cow<'a, str>, String> {
        let array = self.raw(key).filter(|raw| raw.starts_with('['));
        array.map_or_else(|| self.text(key), |array| Ok(array.into()))
    }

    /// Whether it is one, or an array with some.
    fn has_string(&self, key: &str) -> bool {
        self.raw(key).is_some_and(|raw| raw.contains('"'))
    }
}

fn lines(sample: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (1..).zip(sample.split(|&byte| byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty())
}

pub fn has_objects(sample: &[u8]) -> bool {
    lines(sample).take(5).any(|(_, line)| Object::parse(line, &mut String::new()).is_ok())
}

/// Whether the sample is one JSON array or object, or the start of one.
pub fn is_one_value(sample: &[u8]) -> bool {
    matches!(sample.trim_ascii_start(), [b'[' | b'{', ..])
        && serde_json::from_slice::<&RawValue>(sample).map_or_else(|error| error.is_eof(), |_| true)
}

pub struct JsonLines<'a> {
    text: Text<'a>,
    buffer: Vec<u8>,
    pub line: u64,
    pub schema: Schema,
    fingerprint: String,
    id: Option<String>,
    extras: Extras<String>,
}

impl<'a> JsonLines<'a> {
    pub fn new(
        origin: &Origin,
        sample: &[u8],
        text: Text<'a>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut rooms = vec![String::new(); SAMPLE_ROWS];
        let parse = |((line, bytes), room)| Some((line, Object::parse(bytes, room).ok()?));
        let objects: Vec<_> = lines(sample).zip(&mut rooms).filter_map(parse).collect();
        let mut seen = BTreeSet::new();
        let keys = objects.iter().flat_map(|(_, object)| object.keys());
        let keys: Vec<&str> =
            keys.filter(|key| seen.insert(key.to_ascii_lowercase())).take(MAX_KEYS).collect();
        let reader = Self {
            text,
            buffer: Vec::new(),
            line: 0,
            schema: Schema::default(),
            fingerprint: "fingerprint".into(),
            id: None,
            extras: Extras::default(),
        };
        if keys.is_empty() {
            return Ok(reader);
        }

        let declaration = Declaration::of_json(objects.iter().map(|(_, object)| &object.0));
        let completed = declaration.as_ref().map(|export| export.complete(options, DATA_IN_TEXT));
        let options = completed.as_ref().unwrap_or(options);
        let (schema, (fingerprint, id), extras) = learn(origin, &objects, &keys, options)?;
        let schema = schema.with_extras(&extras, declaration);
        Ok(Self { schema, fingerprint, id, extras, ..reader })
    }

    pub fn next(
        &mut self,
        ids: IdKind,
        fingerprint: &mut RowFingerprints,
    ) -> io::Result<Option<Parsed>> {
        loop {
            self.line += 1;
            let Some(line) = self.text.next_line()? else { return Ok(None) };
            (*line).clone_into(&mut self.buffer);
            if !self.buffer.trim_ascii().is_empty() {
                return Ok(Some(self.parse(ids, fingerprint)));
            }
        }
    }

    /// Of the row that was read last. Data that is no string is kept as its JSON.
    pub fn extras(&self, row: &mut BodyBuf) -> Result<(), String> {
        let mut room = String::new();
        let object = Object::parse(&self.buffer, &mut room)?;
        let cell = |key: &String| match object.text(key) {
            Ok(text) => text.into_owned(),
            Err(_) => object.raw(key).unwrap_or_default().to_owned(),
        };
        self.extras.parse(cell, row)
    }

    fn parse(&self, ids: IdKind, fingerprint: &mut RowFingerprints) -> Parsed {
        let mut room = String::new();
        let object = Object::parse(&self.buffer, &mut room)?;
        let cell = object.values(&self.fingerprint)?;
        match object.has_string(&self.fingerprint) {
            true => self.schema.parse(cell.as_bytes(), fingerprint)?,
            false => parse_values(cell.as_bytes(), fingerprint, |value, fingerprint| {
                Notation::Decimal.parse(value, fingerprint)
            })?,
        }
        self.id.as_ref().map(|key| parse_id(object.text(key)?, ids)).transpose()
    }
}

/// Those of the fingerprint and the id.
type Keys = (String, Option<String>);

fn learn(
    origin: &Origin,
    objects: &[(u64, Object)],
    keys: &[&str],
    options: &ReadOptions,
) -> Result<(Schema, Keys, Extras<String>)> {
    let row = |(line, object): &(u64, Object)| {
        let cell = |key: &&str| match object.text(key) {
            // An empty string is a value, unlike an empty cell.
            Ok(text) if text.trim().is_empty() => b"\"\"".to_vec(),
            Ok(text) => sampled(text.as_bytes()),
            Err(_) => {
                let array = sampled(object.values(key).unwrap_or_default().as_bytes());
                if may_be_fingerprints(key, &array, options) { array } else { Vec::new() }
            }
        };
        Row { line: *line, cells: keys.iter().map(cell).collect() }
    };
    let rows: Vec<Row> = objects.iter().map(row).collect();
    let names: Vec<Vec<u8>> = keys.iter().map(|key| key.as_bytes().to_vec()).collect();
    let sample = Sample { names: Some(&names), rows: &rows, column_count: keys.len(), options };
    let extras = Extras::find(&sample).map_err(|cause| origin.invalid(rows[0].line, cause))?;
    let (fingerprint, id) = sample.choose().map_err(|doubt| origin.invalid(rows[0].line, doubt))?;

    // JSON's own types settle what bare cells would leave open.
    let has_strings =
        |column: usize| objects.iter().any(|(_, object)| object.has_string(keys[column]));
    let mut options = options.clone();
    options.notation =
        options.notation.or((!has_strings(fingerprint)).then_some(Notation::Decimal));
    options.ids = options.ids.or(id.is_some_and(has_strings).then_some(IdKind::Text));
    let schema = Schema::new(origin, &Sample { options: &options, ..sample }, fingerprint, id)?;
    Ok((
        schema,
        (keys[fingerprint].into(), id.map(|id| keys[id].into())),
        extras.with_keys(|column| keys[column].to_owned()),
    ))
}

/// Any other array counts as an empty cell, so that it is not taken for the ids either.
fn may_be_fingerprints(key: &str, array: &[u8], options: &ReadOptions) -> bool {
    let is_asked = matches!(&options.fingerprint_column, Some(Column::Named(name)) if name.eq_ignore_ascii_case(key));
    is_asked || is_fingerprint_name(key.as_bytes()) || Cell::new(array, options).is_long()
}
