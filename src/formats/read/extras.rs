//! The cells of a row besides its id and fingerprint: attributes and data.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::sample::{Sample, simplified};
use crate::MAX_DATA_BYTES;
use crate::formats::attribute::parse_cell;
use crate::formats::declaration::DATA_IN_TEXT;
use crate::formats::escape::quoted;
use crate::formats::notation::is_missing;
use crate::patch::PatchBuf;

/// Where a file has its attributes and its data. A key `K` is a column's number or its name.
#[derive(Default)]
pub struct Extras<K = usize> {
    attributes: Vec<AttributeKey<K>>,
    data: Option<K>,
    is_base64: bool,
}

struct AttributeKey<K> {
    name: String,
    key: K,
}

impl Extras {
    /// Finds the columns that the options name. The error is the cause, for a message.
    pub fn find(sample: &Sample) -> Result<Self, String> {
        let options = sample.options;
        let mut attributes = Vec::new();
        for name in &options.attributes {
            match sample.find_named(name) {
                Ok(key) => attributes.push(AttributeKey { name: name.clone(), key }),
                Err(_) if options.optional_attributes.contains(name) => {}
                Err(cause) => return Err(cause),
            }
        }

        let is_exported_data = |&column: &usize| sample.name(column).is_some_and(is_data_in_base64);
        let data = match &options.data {
            Some(name) => Some(sample.find_named(name)?),
            None if options.fingerprints_only => None,
            None => (0..sample.column_count).find(is_exported_data),
        };
        let data_name = data.and_then(|column| sample.name(column));
        let is_base64 = data_name.is_some_and(is_data_in_base64);
        Ok(Self { attributes, data, is_base64 })
    }

    /// The same with a key in place of each column's number.
    pub fn with_keys<K>(self, key_of: impl Fn(usize) -> K) -> Extras<K> {
        let with_key = |AttributeKey { name, key }| AttributeKey { name, key: key_of(key) };
        Extras {
            attributes: self.attributes.into_iter().map(with_key).collect(),
            data: self.data.map(&key_of),
            is_base64: self.is_base64,
        }
    }
}

impl<K> Extras<K> {
    #[cfg(feature = "parquet")]
    pub fn attribute_keys(&self) -> impl Iterator<Item = &K> {
        self.attributes.iter().map(|attribute| &attribute.key)
    }

    pub fn data_key(&self) -> Option<&K> {
        self.data.as_ref()
    }

    pub fn attribute_names(&self) -> Vec<String> {
        self.attributes.iter().map(|attribute| attribute.name.clone()).collect()
    }

    /// Fills in the attributes of `patch`, in the file's order, and its data. `cell_at` gives `None` for a
    /// null or a missing key.
    #[inline]
    pub fn parse<C: AsRef<[u8]>>(
        &self,
        cell_at: impl Fn(&K) -> Option<C>,
        patch: &mut PatchBuf,
    ) -> Result<(), String> {
        patch.attributes.clear();
        for AttributeKey { name, key } in &self.attributes {
            let cell = cell_at(key);
            let value = parse_attribute(name, cell.as_ref().map_or(&[], C::as_ref))?;
            patch.attributes.push(Some(value));
        }
        patch.omit_data();
        match self.data.as_ref().and_then(cell_at) {
            Some(cell) => self.parse_data(cell.as_ref(), patch.give_data()),
            None => Ok(()),
        }
    }

    #[inline]
    fn parse_data(&self, cell: &[u8], data: &mut Vec<u8>) -> Result<(), String> {
        if self.is_base64 {
            let not_base64 = |_| format!("the data {} is not base64", quoted(cell));
            STANDARD.decode_vec(cell.trim_ascii(), data).map_err(not_base64)?;
        } else {
            data.extend(cell);
        }
        match data.len() {
            ..=MAX_DATA_BYTES => Ok(()),
            bytes => Err(format!("data of {bytes} bytes is over the limit of {MAX_DATA_BYTES}")),
        }
    }
}

pub fn is_data_in_base64(name: &[u8]) -> bool {
    simplified(name) == simplified(DATA_IN_TEXT.as_bytes())
}

fn parse_attribute(name: &str, cell: &[u8]) -> Result<i64, String> {
    if is_missing(cell.trim_ascii()) {
        return Err(format!("the attribute {name:?} is missing"));
    }
    parse_cell(cell).map_err(|problem| {
        format!("the attribute {name:?} is {}, {problem}", quoted(cell.trim_ascii()))
    })
}
