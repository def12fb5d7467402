//! A line as one document: plain, or a JSON record.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use hamdex::formats::Format;
use hamdex::text::Recipe;
use hamdex::{AnyId, IdKind, IdRef, Width};
use serde_json::Value;
use serde_json::value::RawValue;

use super::file::as_text;
use super::{Layout, Problem};

/// How an input divides into documents.
#[derive(Clone, Copy, PartialEq)]
pub enum Splitting {
    Whole,
    Lines,
    Records,
}

impl Layout {
    /// The flags for records apply to the inputs that the user named, not to all in a folder.
    pub fn splitting(&self, path: &Path, is_named: bool) -> Splitting {
        let has_flags = self.jsonl || self.text_field.is_some() || self.id_field.is_some();
        match () {
            () if self.lines => Splitting::Lines,
            () if has_flags && is_named || Format::of_path(path) == Some(Format::JsonLines) => {
                Splitting::Records
            }
            () => Splitting::Whole,
        }
    }

    /// The line's own id, if it has one, and its text.
    pub fn read_line<'a>(
        &self,
        line: &'a [u8],
        splitting: Splitting,
    ) -> (Option<AnyId>, Result<Cow<'a, str>, Problem>) {
        if splitting != Splitting::Records {
            return (None, as_text(line).map(Cow::from));
        }
        let record = str::from_utf8(line)
            .map_err(|_| Problem::Malformed("it is not UTF-8; convert the file".into()));
        match record.and_then(|record| self.read_record(record)) {
            Ok((id, text)) => (id, text.map(Cow::from)),
            Err(problem) => (None, Err(problem)),
        }
    }

    fn read_record(
        &self,
        record: &str,
    ) -> Result<(Option<AnyId>, Result<String, Problem>), Problem> {
        let malformed = |error: serde_json::Error| {
            Problem::Malformed(format!("not a JSON object on one line (column {})", error.column()))
        };
        let object: Object = serde_json::from_str(record.trim_end()).map_err(malformed)?;
        let id =
            field(&object, self.id_field.as_deref().unwrap_or("id")).map(read_id).transpose()?;
        if let (None, Some(name)) = (&id, &self.id_field) {
            return Err(Problem::Malformed(Problem::NoField(name.clone()).to_string()));
        }
        let name = self.text_field.as_deref().unwrap_or("text");
        let Some(content) = field(&object, name) else {
            return Ok((id, Err(Problem::NoField(name.to_owned()))));
        };
        let mut text = String::new();
        let unreadable =
            |error| Problem::Malformed(format!("its field {name:?} is unreadable: {error}"));
        flatten(serde_json::from_str(content.get()).map_err(unreadable)?, &mut text);
        Ok((id, Ok(text)))
    }
}

/// With `needs_features`, text without any has no fingerprint even if the recipe has a value for
/// it. Fails only on a width that the recipe lacks.
pub fn fingerprint(
    recipe: Recipe,
    width: Width,
    text: &str,
    needs_features: bool,
) -> hamdex::Result<Result<Vec<u8>, Problem>> {
    let is_void = needs_features && recipe == Recipe::PypiSimhash && !recipe.has_features(text);
    Ok(recipe.fingerprint_bytes(text, width)?.filter(|_| !is_void).ok_or(Problem::Empty))
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// By its exact name, else in any letter case, else as a dotted path.
fn field<'a>(object: &Object<'a>, name: &str) -> Option<&'a RawValue> {
    let in_any_case =
        || object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|pair| pair.1);
    let nested = || {
        let (outer, inner) = name.split_once('.')?;
        field(&serde_json::from_str(field(object, outer)?.get()).ok()?, inner)
    };
    object
        .get(name)
        .or_else(in_any_case)
        .copied()
        .or_else(nested)
        .filter(|value| value.get() != "null")
}

/// A number that is no `u64` keeps its digits, as text.
fn read_id(value: &RawValue) -> Result<AnyId, Problem> {
    let raw = value.get();
    let text = match serde_json::from_str::<String>(raw) {
        Ok(text) => text,
        Err(_) if raw.starts_with(['{', '[', '"']) => {
            return Err(Problem::Malformed("its id is neither a string nor a number".into()));
        }
        Err(_) => {
            return Ok(IdRef::parse(IdKind::Number, raw).unwrap_or(IdRef::Text(raw)).into());
        }
    };
    if text.len() > hamdex::MAX_ID_BYTES {
        return Err(Problem::Malformed(format!(
            "its id is over the limit of {} bytes",
            hamdex::MAX_ID_BYTES
        )));
    }
    Ok(AnyId::Text(text))
}

/// The keys and values as words, with keys in order, so that only the content counts.
fn flatten(value: Value, text: &mut String) {
    match value {
        Value::String(string) if text.is_empty() => *text = string,
        Value::String(string) => text.push_str(&string),
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, text)),
        Value::Object(object) => {
            for (key, value) in BTreeMap::from_iter(object) {
                flatten(key.into(), text);
                flatten(value, text);
            }
        }
        scalar => text.push_str(&scalar.to_string()),
    }
    text.push(' ');
}
