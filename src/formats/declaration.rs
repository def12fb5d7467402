//! What an export says about its index, so that it loads without flags.
//!
//! ```text
//! TSV      id[:text]  fingerprint[s][:BITS:NOTATION]  attributes…  [data_base64]
//! JSON     "id", "fingerprint", attributes…, ["data_base64"], ["@multi"], ["@bits", "@notation"]
//! Parquet  id, fingerprint, attributes…, [data]; and the key hamdex.multi
//! ```
//!
//! TSV or JSON that has no such marks counts as an export if it has just these columns, with nothing but
//! plain integers for the attributes.

use super::notation::Notation;
use crate::item::Shape;
use crate::{Info, Width};

/// The column of an export's data in TSV and JSON Lines, which is base64.
pub const DATA_IN_TEXT: &str = "data_base64";
/// The column of an export's data in Parquet.
#[cfg(feature = "parquet")]
pub const DATA_IN_PARQUET: &str = "data";
/// The key in Parquet's metadata that marks an export of a multi index.
#[cfg(feature = "parquet")]
pub const MULTI_IN_PARQUET: &str = "hamdex.multi";

/// What a file says about the index that it was exported from.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub shape: Shape,
    pub has_data: bool,
    /// Given only where the rows would be read otherwise.
    pub spelling: Option<Spelling>,
}

/// How the fingerprints and the ids of an export are written.
#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    pub width: Width,
    pub notation: Notation,
    /// Only TSV says so, since JSON tells by its quotes.
    pub has_text_ids: bool,
}

impl Declaration {
    pub fn of_index(info: &Info) -> Self {
        let shape = Shape { is_multi: info.multi, attributes: info.attributes.clone() };
        Self { shape, has_data: info.has_data, spelling: None }
    }

    /// Leaves out the attributes and the data.
    pub fn drop_extras(&mut self) {
        self.shape.attributes.clear();
        self.has_data = false;
    }

    /// Whether it has anything that a file of another origin would not.
    pub fn has_marks(&self) -> bool {
        self.shape.is_multi || self.has_data || self.spelling.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_marks() && self.shape.attributes.is_empty()
    }

    /// The columns of TSV or the keys of JSON Lines, without the marks.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        let attributes = self.shape.attributes.iter().map(String::as_str);
        ["id", "fingerprint"]
            .into_iter()
            .chain(attributes)
            .chain(self.has_data.then_some(DATA_IN_TEXT))
    }

    /// The first line of TSV, or `None` if there is nothing to declare.
    pub fn header(&self) -> Option<String> {
        const ID: usize = 0;
        const FINGERPRINT: usize = 1;
        if self.is_empty() {
            return None;
        }
        let mut names = Vec::from_iter(self.column_names().map(String::from));
        if self.shape.is_multi {
            names[FINGERPRINT] += "s";
        }
        if let Some(Spelling { width, notation, has_text_ids }) = self.spelling {
            if has_text_ids {
                names[ID] += ":text";
            }
            names[FINGERPRINT] += &format!(":{width}:{}", notation.name());
        }
        Some(names.join("\t"))
    }

    /// What ends each object of JSON Lines.
    pub fn json_marks(&self) -> String {
        let mut marks = String::from(if self.shape.is_multi { ",\"@multi\":true" } else { "" });
        if let Some(Spelling { width, notation, .. }) = self.spelling {
            marks += &format!(",\"@bits\":{width},\"@notation\":\"{}\"", notation.name());
        }
        marks
    }
}
