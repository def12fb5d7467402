//! Which fields are wanted of a record, and what is found in them.

use std::borrow::Cow;

use super::decode::Decoder;
use super::notice::Problem;
use super::options::DocumentOptions;
use crate::dedup::Value;
use crate::id::{check_length, plain_number};
use crate::{AnyId, Error, Result};

/// A record notes which fields it has in one word, with a bit to spare for the preferred one.
const MAX_TEXT_FIELDS: usize = 63;

#[derive(Clone)]
pub struct Fields {
    pub texts: Vec<String>,
    pub id: String,
    pub is_id_required: bool,
    pub preferred: Option<String>,
    pub decoder: Decoder,
}

/// What a document holds.
pub struct Found<'a> {
    pub id: Option<AnyId>,
    pub text: Result<Cow<'a, str>, Problem>,
    /// That of the preferred field.
    pub value: Value,
    /// A bit for each of [`Fields::named`] that it has.
    pub present: u64,
}

impl<'a> Found<'a> {
    /// For what has no fields.
    pub fn plain(text: Result<Cow<'a, str>, Problem>) -> Self {
        Self { id: None, text, value: Value::Missing, present: 0 }
    }
}

impl Fields {
    pub fn new(options: &DocumentOptions, preferred: Option<&str>) -> Result<Self> {
        if options.text_fields.len() > MAX_TEXT_FIELDS {
            return Err(Error::InvalidArgument(format!(
                "at most {MAX_TEXT_FIELDS} text fields can be named"
            )));
        }
        Ok(Self {
            texts: if options.text_fields.is_empty() {
                vec!["text".into()]
            } else {
                options.text_fields.clone()
            },
            id: options.id_field.clone().unwrap_or_else(|| "id".into()),
            is_id_required: options.id_field.is_some(),
            preferred: preferred.map(str::to_owned),
            decoder: Decoder::new(options.encoding.as_deref())?,
        })
    }

    /// The text fields, then the preferred one.
    pub fn named(&self) -> impl Iterator<Item = &String> {
        self.texts.iter().chain(&self.preferred)
    }

    /// Puts a record together from its id, the text of each text field and that of the preferred
    /// one, where it has them.
    pub fn found<'a>(
        &self,
        id: Option<AnyId>,
        texts: impl Iterator<Item = Result<Option<Cow<'a, str>>, Problem>>,
        preferred: Option<&str>,
        present: u64,
    ) -> Found<'a> {
        let fault = match &id {
            None if self.is_id_required => Err(Problem::NoField(self.id.clone()).to_string()),
            Some(AnyId::Text(text)) => check_length(text),
            _ => Ok(()),
        };
        let value = match fault.and_then(|()| preferred.map_or(Ok(Value::Missing), Value::parse)) {
            Ok(value) => value,
            Err(fault) => return Found::plain(Err(Problem::Malformed(fault))),
        };
        let join = |all: Result<Cow<'a, str>, Problem>, next: Result<Cow<str>, Problem>| {
            Ok((all?.into_owned() + "\n" + &next?).into())
        };
        let text = texts.filter_map(Result::transpose).reduce(join);
        Found {
            id,
            text: text.unwrap_or_else(|| Err(Problem::NoField(self.texts[0].clone()))),
            value,
            present,
        }
    }
}

/// An id that has no type of its own is a number if it is a plain one.
pub fn untyped_id(text: &str) -> AnyId {
    plain_number(text).map_or_else(|| AnyId::Text(text.into()), AnyId::Number)
}

/// By its exact name, else in any letter case.
pub fn position_of<'n>(name: &str, names: impl Iterator<Item = &'n str> + Clone) -> Option<usize> {
    let in_any_case = || names.clone().position(|other| other.trim().eq_ignore_ascii_case(name));
    names.clone().position(|other| other == name).or_else(in_any_case)
}
