//! JSON Lines. Numbers are read from their digits, never through a float.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;

use serde_json::value::RawValue;

use super::cell::Cell;
use super::columns::{MainColumns, is_fingerprint_name};
use super::declared;
use super::extras::Extras;
use super::list::RowFingerprints;
use super::options::{Column, ReadOptions};
use super::sample::{Sample, SampleRow};
use super::schema::{GoodRow, ParsedRow, Schema, parse_id};
use super::source::{Lines, Origin, SAMPLE_ROWS, sampled};
use crate::formats::declaration::DATA_IN_TEXT;
use crate::formats::notation::Notation;
use crate::message::message;
use crate::patch::PatchBuf;
use crate::records::json::Object;
use crate::{IdKind, Result};

/// Keys past these are never looked at.
const MAX_KEYS: usize = 1024;

/// The object on one line.
struct JsonRow<'a> {
    line: u64,
    object: Object<'a>,
}

impl<'a> JsonRow<'a> {
    /// `room` is for a mended copy of the line, should it need one.
    fn parse(line: u64, bytes: &'a [u8], room: &'a mut String) -> Result<Self, String> {
        let malformed = |column| format!("not a JSON object on one line (column {column})");
        let text = str::from_utf8(bytes).map_err(|error| malformed(error.valid_up_to() + 1))?;
        let object = Object::parse(text, room).map_err(|error| malformed(error.column()))?;
        Ok(Self { line, object })
    }

    fn members(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.object.0.iter().map(|(key, value)| (&*key.0, *value))
    }

    /// In their sorted order, by which they are numbered as columns.
    fn keys(&self) -> BTreeSet<&str> {
        self.members().map(|(key, _)| key).collect()
    }

    /// The unparsed value of a key, which may be in another letter case. A null counts as missing.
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
    fn text_or_array(&self, key: &str) -> Result<Cow<'a, str>, String> {
        match self.raw(key) {
            Some(array) if array.starts_with('[') => Ok(array.into()),
            _ => self.text(key),
        }
    }

    /// Whether the value is a string, or an array with some.
    fn has_string(&self, key: &str) -> bool {
        self.raw(key).is_some_and(|raw| raw.contains('"'))
    }

    /// The same as a row of a table that has a column for each key.
    fn to_sample_row(&self, keys: &[&str], options: &ReadOptions) -> SampleRow {
        let cell = |key: &&str| match self.text(key) {
            // An empty string is a value, unlike an empty cell.
            Ok(text) if text.trim().is_empty() => b"\"\"".to_vec(),
            Ok(text) => sampled(text.as_bytes()),
            Err(_) => {
                let array = sampled(self.text_or_array(key).unwrap_or_default().as_bytes());
                if may_be_fingerprints(key, &array, options) { array } else { Vec::new() }
            }
        };
        SampleRow { line: self.line, cells: keys.iter().map(cell).collect() }
    }
}

/// Any other array counts as an empty cell, so that it is not taken for the ids either.
fn may_be_fingerprints(key: &str, array: &[u8], options: &ReadOptions) -> bool {
    let is_asked = match &options.fingerprint_column {
        Some(Column::Named(name)) => name.eq_ignore_ascii_case(key),
        _ => false,
    };
    is_asked || is_fingerprint_name(key.as_bytes()) || Cell::new(array, options).is_long()
}

/// The lines that are not blank, each with its number.
fn numbered_lines(sample: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (1..).zip(sample.split(|&byte| byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty())
}

/// Whether one of the first few lines is a JSON object.
pub fn has_objects(sample: &[u8]) -> bool {
    let mut first_lines = numbered_lines(sample).take(5);
    first_lines.any(|(line, bytes)| JsonRow::parse(line, bytes, &mut String::new()).is_ok())
}

/// Whether the sample starts as a JSON array or object does.
pub fn starts_like_json(sample: &[u8]) -> bool {
    matches!(sample.trim_ascii_start(), [b'[' | b'{', ..])
}

/// Whether the sample is one JSON array or object, or the start of one.
pub fn is_one_value(sample: &[u8]) -> bool {
    if !starts_like_json(sample) {
        return false;
    }
    match serde_json::from_slice::<&RawValue>(sample) {
        Ok(_) => true,
        Err(error) => error.is_eof(),
    }
}

/// Where each object has what is read from it.
#[derive(Default)]
struct Keys {
    fingerprint: String,
    id: Option<String>,
    extras: Extras<String>,
    /// Attributes or data that would have been read, had the first objects had them.
    unseen: Vec<String>,
}

pub struct JsonRows<'a> {
    lines: Lines<'a>,
    /// The line that was read last.
    buffer: Vec<u8>,
    /// Its number, from 1.
    pub line: u64,
    pub schema: Schema,
    keys: Keys,
}

impl<'a> JsonRows<'a> {
    pub fn new(origin: &Origin, lines: Lines<'a>, options: &ReadOptions) -> Result<Self> {
        let (schema, keys) = learn(origin, lines.sample(), options)?;
        Ok(Self { lines, buffer: Vec::new(), line: 0, schema, keys })
    }

    pub fn next(
        &mut self,
        ids: IdKind,
        fingerprints: &mut RowFingerprints,
    ) -> io::Result<Option<ParsedRow>> {
        loop {
            self.line += 1;
            let Some(line) = self.lines.next_line()? else { return Ok(None) };
            (*line).clone_into(&mut self.buffer);
            if !self.buffer.trim_ascii().is_empty() {
                return Ok(Some(self.parse(ids, fingerprints)));
            }
        }
    }

    /// Fills in the attributes and the data of the row that was read last. Data that is no string
    /// is kept as its JSON.
    pub fn extras(&self, patch: &mut PatchBuf) -> Result<(), String> {
        let mut room = String::new();
        let row = JsonRow::parse(self.line, &self.buffer, &mut room)?;
        let cell_at = |key: &String| match row.text(key) {
            Ok(text) => Some(text.into_owned()),
            Err(_) => row.raw(key).map(str::to_owned),
        };
        self.keys.extras.parse(cell_at, patch)
    }

    fn parse(&self, ids: IdKind, fingerprints: &mut RowFingerprints) -> ParsedRow {
        let mut room = String::new();
        let row = JsonRow::parse(self.line, &self.buffer, &mut room)?;

        if let Some(key) = self.keys.unseen.iter().find(|key| row.raw(key).is_some()) {
            let cause = format!("it has the key {key:?}, which none of the first rows has");
            return Err(message![cause, "; load such rows from a file of their own"]);
        }

        let cell = row.text_or_array(&self.keys.fingerprint)?;
        if row.has_string(&self.keys.fingerprint) {
            self.schema.parse(cell.as_bytes(), fingerprints)?;
        } else {
            // A JSON number is decimal, whatever the notation of the strings.
            fingerprints.fill(cell.as_bytes(), |value, fingerprint| {
                Notation::Decimal.parse(value, fingerprint)
            })?;
        }

        let id = match &self.keys.id {
            Some(key) => Some(parse_id(row.text(key)?, ids)?),
            None => None,
        };
        Ok(GoodRow { id })
    }
}

/// Works out from the first lines how a file is read.
fn learn(origin: &Origin, start: &[u8], options: &ReadOptions) -> Result<(Schema, Keys)> {
    let mut rooms = vec![String::new(); SAMPLE_ROWS];
    let objects: Vec<JsonRow> = numbered_lines(start)
        .zip(&mut rooms)
        .filter_map(|((line, bytes), room)| JsonRow::parse(line, bytes, room).ok())
        .collect();
    let keys = distinct_keys(&objects);
    if keys.is_empty() {
        let keys = Keys { fingerprint: "fingerprint".into(), ..Keys::default() };
        return Ok((Schema::default(), keys));
    }

    let declaration = declared::in_json(objects.iter().map(|row| &row.object));
    let options = &declared::complete(options, declaration.as_ref(), DATA_IN_TEXT);
    let rows = Vec::from_iter(objects.iter().map(|row| row.to_sample_row(&keys, options)));
    let names = Vec::from_iter(keys.iter().map(|key| key.as_bytes().to_vec()));
    let sample = Sample { names: Some(&names), rows: &rows, column_count: keys.len(), options };
    let first_line = rows[0].line;
    let extras = Extras::find(&sample).map_err(|cause| origin.invalid(first_line, cause))?;
    let columns =
        MainColumns::choose(&sample).map_err(|doubt| origin.invalid(first_line, doubt))?;

    // JSON's types settle what bare cells would leave open.
    let has_strings = |column: usize| objects.iter().any(|row| row.has_string(keys[column]));
    let mut typed = options.clone();
    if !has_strings(columns.fingerprint) {
        typed.notation.get_or_insert(Notation::Decimal);
    }
    if columns.id.is_some_and(has_strings) {
        typed.ids.get_or_insert(IdKind::Text);
    }
    let schema = Schema::new(origin, &Sample { options: &typed, ..sample }, columns)?;
    let schema = schema.with_extras(&extras, declaration);

    let mut unseen = options.optional_attributes.clone();
    unseen.retain(|name| !schema.attributes.contains(name));
    if !schema.has_data && !options.fingerprints_only {
        unseen.push(DATA_IN_TEXT.into());
    }

    let key_of = |column: usize| keys[column].to_owned();
    let keys = Keys {
        fingerprint: key_of(columns.fingerprint),
        id: columns.id.map(key_of),
        extras: extras.with_keys(key_of),
        unseen,
    };
    Ok((schema, keys))
}

/// The keys of all the objects, each once whatever its letter case.
fn distinct_keys<'r>(rows: &'r [JsonRow]) -> Vec<&'r str> {
    let mut seen = BTreeSet::new();
    let keys = rows.iter().flat_map(JsonRow::keys);
    keys.filter(|key| seen.insert(key.to_ascii_lowercase())).take(MAX_KEYS).collect()
}
