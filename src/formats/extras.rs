//! The cells of a row besides its id and fingerprint: attributes and data.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::attribute::parse_cell;
use super::columns::{DATA_IN_TEXT, Sample, simplified};
use super::escape::quoted;
use super::notation::is_missing;
use super::options::Column;
use crate::MAX_DATA_BYTES;
use crate::item::BodyBuf;

/// Where a file has them, as positions or as keys.
#[derive(Default)]
pub struct Extras<K = usize> {
    attributes: Vec<(String, K)>,
    data: Option<K>,
    is_base64: bool,
}

impl Extras {
    /// The error is the cause, for a message.
    pub fn find(sample: &Sample) -> Result<Self, String> {
        let find = |name: &String| {
            sample.find(&Column::Named(name.clone())).map(Option::unwrap_or_default)
        };
        let attributes =
            sample.options.attributes.iter().map(|name| Ok((name.clone(), find(name)?)));
        let attributes = attributes.collect::<Result<_, String>>()?;
        let is_data = |&column: &usize| sample.name(column) == Some(DATA_IN_TEXT.as_bytes());
        let by_name =
            (0..sample.column_count).find(is_data).filter(|_| !sample.options.fingerprints_only);
        let data = sample.options.data.as_ref().map(find).transpose()?.or(by_name);
        let is_base64 = data
            .and_then(|own| sample.name(own))
            .is_some_and(|name| simplified(name) == "database64");
        Ok(Self { attributes, data, is_base64 })
    }

    pub fn with_keys<K>(self, key: impl Fn(usize) -> K) -> Extras<K> {
        let attributes =
            self.attributes.into_iter().map(|(name, column)| (name, key(column))).collect();
        Extras { attributes, data: self.data.map(key), is_base64: self.is_base64 }
    }
}

impl<K> Extras<K> {
    #[cfg(feature = "parquet")]
    pub fn keys(&self) -> (impl Iterator<Item = &K>, Option<&K>) {
        (self.attributes.iter().map(|(_, key)| key), self.data.as_ref())
    }

    pub fn attribute_names(&self) -> Vec<String> {
        self.attributes.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn has_data(&self) -> bool {
        self.data.is_some()
    }

    /// Fills in the attributes and the data of `row`. `cell` is empty for what is missing.
    #[inline]
    pub fn parse<C: AsRef<[u8]>>(
        &self,
        cell: impl Fn(&K) -> C,
        row: &mut BodyBuf,
    ) -> Result<(), String> {
        row.attributes.clear();
        for (name, key) in &self.attributes {
            row.attributes.push(parse_attribute(name, cell(key).as_ref())?);
        }
        let Some(cell) = self.data.as_ref().map(cell) else { return Ok(()) };
        row.data.clear();
        match self.is_base64 {
            true => STANDARD
                .decode_vec(cell.as_ref().trim_ascii(), &mut row.data)
                .map_err(|_| format!("the data {} is not base64", quoted(cell.as_ref())))?,
            false => row.data.extend(cell.as_ref()),
        }
        match row.data.len() {
            ..=MAX_DATA_BYTES => Ok(()),
            bytes => Err(format!("data of {bytes} bytes is over the limit of {MAX_DATA_BYTES}")),
        }
    }
}

fn parse_attribute(name: &str, cell: &[u8]) -> Result<i64, String> {
    if is_missing(cell.trim_ascii()) {
        return Err(format!("the attribute {name:?} is missing"));
    }
    parse_cell(cell).map_err(|problem| {
        format!("the attribute {name:?} is {}, {problem}", quoted(cell.trim_ascii()))
    })
}

pub fn base64(data: &[u8]) -> String {
    STANDARD.encode(data)
}
