//! What an export says about its index, so that it loads without flags.
//!
//! ```text
//! TSV      id[:text]  fingerprint[s][:BITS:NOTATION]  attributes…  [data_base64]
//! JSON     "id", "fingerprint", attributes…, ["data_base64"], ["@multi"], ["@bits", "@notation"]
//! Parquet  id, fingerprint, attributes…, [data]; and the key hamdex.multi
//! ```
//!
//! A file that has no such marks counts as an export if it has just these columns, with nothing but
//! plain integers for the attributes.

use super::notation::Notation;
use super::options::{Column, ReadOptions};
use crate::item::Shape;
use crate::records::cells::without_break;
use crate::records::json::Object;
use crate::{IdKind, Info, Width};

pub const DATA_IN_TEXT: &str = "data_base64";
#[cfg(feature = "parquet")]
pub const DATA_IN_PARQUET: &str = "data";
#[cfg(feature = "parquet")]
pub const MULTI_IN_PARQUET: &str = "hamdex.multi";

#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub shape: Shape,
    pub has_data: bool,
    /// Given only where the rows would be read otherwise.
    pub spelling: Option<Spelling>,
}

#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    pub width: Width,
    pub notation: Notation,
    /// JSON tells by its quotes.
    pub has_text_ids: bool,
}

impl Spelling {
    fn parse(bits: &str, notation: &str, has_text_ids: bool) -> Option<Self> {
        let notations = [Notation::Hex, Notation::Decimal, Notation::Bits, Notation::Base64];
        let notation = notations.into_iter().find(|known| known.name() == notation)?;
        Some(Self { width: Width::checked(bits.parse().ok()?)?, notation, has_text_ids })
    }
}

impl Declaration {
    pub fn of_index(info: &Info) -> Self {
        let shape = Shape { is_multi: info.multi, attributes: info.attributes.clone() };
        Self { shape, has_data: info.has_data, spelling: None }
    }

    /// Whether it has anything that a file of another origin would not.
    fn has_marks(&self) -> bool {
        self.shape.is_multi || self.has_data || self.spelling.is_some()
    }

    fn is_empty(&self) -> bool {
        !self.has_marks() && self.shape.attributes.is_empty()
    }

    /// Those of text, without the marks.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        let attributes = self.shape.attributes.iter().map(String::as_str);
        ["id", "fingerprint"]
            .into_iter()
            .chain(attributes)
            .chain(self.has_data.then_some(DATA_IN_TEXT))
    }

    /// `None` if TSV needs none.
    pub fn header(&self) -> Option<String> {
        let mut names = Vec::from_iter(self.column_names().map(String::from));
        if self.shape.is_multi {
            names[1] += "s";
        }
        if let Some(Spelling { width, notation, has_text_ids }) = self.spelling {
            names[0] += if has_text_ids { ":text" } else { "" };
            names[1] += &format!(":{width}:{}", notation.name());
        }
        (!self.is_empty()).then(|| names.join("\t"))
    }

    /// What ends each object of JSON Lines.
    pub fn json_marks(&self) -> String {
        let mut marks = String::from(if self.shape.is_multi { ",\"@multi\":true" } else { "" });
        if let Some(Spelling { width, notation, .. }) = self.spelling {
            marks += &format!(",\"@bits\":{width},\"@notation\":\"{}\"", notation.name());
        }
        marks
    }

    /// From the first lines of a file.
    pub fn of_tsv(sample: &[u8]) -> Option<Self> {
        let mut lines = sample.split_inclusive(|&byte| byte == b'\n').map(without_break);
        let mut names = str::from_utf8(lines.next()?).ok()?.split('\t');
        let has_text_ids = match names.next()? {
            "id" => false,
            "id:text" => true,
            _ => return None,
        };
        let (name, spelling) = match Vec::from_iter(names.next()?.split(':'))[..] {
            [name] if !has_text_ids => (name, None),
            [name, bits, notation] => (name, Some(Spelling::parse(bits, notation, has_text_ids)?)),
            _ => return None,
        };
        let is_multi =
            matches!(name, "fingerprint" | "fingerprints").then(|| name.ends_with('s'))?;
        let names = Vec::from_iter(names);
        // The cells are found by their positions.
        if names.iter().rev().skip(1).any(|&name| name == DATA_IN_TEXT) {
            return None;
        }
        let declaration = Self::with_columns(is_multi, spelling, names)?;
        let has_integers = |line: &[u8]| {
            let cells = Vec::from_iter(line.split(|&byte| byte == b'\t').skip(2));
            cells.len() == declaration.shape.attributes.len() && cells.into_iter().all(is_integer)
        };
        let is_export =
            declaration.has_marks() || lines.filter(|line| !line.is_empty()).all(has_integers);
        (is_export && !declaration.is_empty()).then_some(declaration)
    }

    /// From the first objects of a file.
    pub fn of_json<'a>(mut objects: impl Iterator<Item = &'a Object<'a>> + Clone) -> Option<Self> {
        let members =
            |object: &'a Object| object.0.iter().rev().map(|(key, value)| (&*key.0, value.get()));
        let first = objects.clone().next()?;
        let value =
            |wanted: &str| members(first).find(|&(key, _)| key == wanted).map(|(_, value)| value);
        value("id").and(value("fingerprint"))?;
        let spelling = value("@bits").zip(value("@notation"));
        let spelling =
            spelling.and_then(|(bits, name)| Spelling::parse(bits, name.trim_matches('"'), false));
        let is_further =
            |key: &&str| !matches!(*key, "id" | "fingerprint") && !key.starts_with('@');
        let further = members(first).map(|(key, _)| key).filter(is_further).collect();
        let declaration = Self::with_columns(value("@multi") == Some("true"), spelling, further)?;
        let is_as_written = |object| {
            let mut values = members(object).map(|(_, value)| value).skip(1);
            members(object).map(|(key, _)| key).eq(declaration.column_names())
                && values.next().is_some_and(|fingerprint| fingerprint.starts_with('"'))
                && values.all(|value| is_integer(value.as_bytes()))
        };
        let is_export = declaration.has_marks() || objects.all(is_as_written);
        (is_export && !declaration.is_empty()).then_some(declaration)
    }

    /// `further` are the names after the id's and the fingerprint's.
    fn with_columns(
        is_multi: bool,
        spelling: Option<Spelling>,
        further: Vec<&str>,
    ) -> Option<Self> {
        let has_data = further.contains(&DATA_IN_TEXT);
        let attributes = further.into_iter().filter(|&name| name != DATA_IN_TEXT);
        let shape = Shape { is_multi, attributes: attributes.map(String::from).collect() };
        shape.check_names().is_ok().then_some(Self { shape, has_data, spelling })
    }

    /// `options`, with what they leave open filled in. The data's column has the name `data`.
    pub fn complete(&self, options: &ReadOptions, data: &str) -> ReadOptions {
        let mut options = options.clone();
        options.id_column.get_or_insert(Column::Named("id".into()));
        options.fingerprint_column.get_or_insert(Column::Named("fingerprint".into()));
        if let Some(Spelling { width, notation, has_text_ids }) = self.spelling {
            // A caller who expects another width is told so.
            options.bits = Some(width.bits());
            options.notation = options.notation.or(Some(notation));
            options.ids = options.ids.or(has_text_ids.then_some(IdKind::Text));
        }
        if !options.fingerprints_only {
            if options.attributes.is_empty() {
                options.attributes.clone_from(&self.shape.attributes);
            }
            options.data = options.data.or(self.has_data.then(|| data.into()));
        }
        options
    }
}

/// As an export spells one.
fn is_integer(cell: &[u8]) -> bool {
    let number = str::from_utf8(cell).ok().and_then(|text| text.parse::<i64>().ok());
    number.is_some_and(|number| number.to_string().as_bytes() == cell)
}
