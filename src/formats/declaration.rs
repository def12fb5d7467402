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

use super::attribute::parse_cell;
use super::columns::{DATA_IN_TEXT, Row};
use super::notation::Notation;
use super::options::{Column, ReadOptions};
use crate::item::Shape;
use crate::records::json::Object;
use crate::{IdKind, Info, Width};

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
    fn column_names(&self) -> impl Iterator<Item = &str> {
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

    /// From a table's header and first rows, which may have been saved again in another way. The `names`
    /// lose their marks.
    pub fn of_table(names: &mut [Vec<u8>], rows: &[Row], has_tabs: bool) -> Option<Self> {
        let spelt = Vec::from_iter(
            names.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()),
        );
        let lower = Vec::from_iter(spelt.iter().map(|name| name.to_lowercase().replace(' ', "_")));
        let id = lower.iter().position(|name| name == "id" || name == "id:text")?;
        let has_text_ids = lower[id] != "id";
        let marks_at =
            |column: usize| Some((column, fingerprint_marks(&lower[column], has_text_ids)?));
        let (fingerprint, (is_multi, spelling)) = (0..names.len()).find_map(marks_at)?;
        let data = lower.iter().position(|name| name == DATA_IN_TEXT);

        let is_further = |&column: &usize| {
            column != id
                && column != fingerprint
                && Some(column) != data
                && !spelt[column].is_empty()
        };
        let mut further = Vec::from_iter((0..names.len()).filter(is_further));
        let cells = |column: usize| rows.iter().map(move |row| row.cell(column));
        if is_multi || spelling.is_some() || data.is_some() {
            // Someone may have added a column of notes.
            let is_value = |cell| parse_cell(cell).is_ok();
            further.retain(|&column| rows.is_empty() || cells(column).any(is_value));
        } else if !has_tabs
            || (id, fingerprint) != (0, 1)
            || !further.iter().copied().flat_map(cells).all(is_integer)
        {
            return None;
        }
        let attributes = further.into_iter().map(|column| spelt[column].clone()).collect();
        let declaration = Self::checked(Shape { is_multi, attributes }, data.is_some(), spelling)?;
        for (column, name) in
            [(Some(id), "id"), (Some(fingerprint), "fingerprint"), (data, DATA_IN_TEXT)]
        {
            column.into_iter().for_each(|column| names[column] = name.into());
        }
        Some(declaration)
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
        let is_further = |key: &&str| {
            !["id", "fingerprint", DATA_IN_TEXT].contains(key) && !key.starts_with('@')
        };
        let shape = Shape {
            is_multi: value("@multi") == Some("true"),
            attributes: members(first)
                .map(|(key, _)| key)
                .filter(is_further)
                .map(String::from)
                .collect(),
        };
        let declaration = Self::checked(shape, value(DATA_IN_TEXT).is_some(), spelling)?;
        let is_as_written = |object| {
            let mut values = members(object).map(|(_, value)| value).skip(1);
            members(object).map(|(key, _)| key).eq(declaration.column_names())
                && values.next().is_some_and(|fingerprint| fingerprint.starts_with('"'))
                && values.all(|value| is_integer(value.as_bytes()))
        };
        (declaration.has_marks() || objects.all(is_as_written)).then_some(declaration)
    }

    /// `None` if it says nothing, or no index could have such attributes.
    fn checked(shape: Shape, has_data: bool, spelling: Option<Spelling>) -> Option<Self> {
        let declaration = Self { shape, has_data, spelling };
        (declaration.shape.check_names().is_ok() && !declaration.is_empty()).then_some(declaration)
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

/// Whether a file starts with an export's header, after which no row needs to look like a fingerprint.
pub fn starts_with_header(sample: &[u8]) -> bool {
    let line = sample.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let mut names = line.split(|&byte| byte == b'\t').map(String::from_utf8_lossy);
    names.next().is_some_and(|name| name == "id" || name == "id:text")
        && names.next().is_some_and(|name| fingerprint_marks(&name, false).is_some())
}

/// Whether the name of the fingerprints' column says multi, and how they are spelt. `None` for another name.
fn fingerprint_marks(name: &str, has_text_ids: bool) -> Option<(bool, Option<Spelling>)> {
    let (name, spelling) = match Vec::from_iter(name.split(':'))[..] {
        [name] => (name, None),
        [name, bits, notation] => (name, Some(Spelling::parse(bits, notation, has_text_ids)?)),
        _ => return None,
    };
    matches!(name, "fingerprint" | "fingerprints").then_some((name.ends_with('s'), spelling))
}

/// As an export spells one.
fn is_integer(cell: &[u8]) -> bool {
    let number = str::from_utf8(cell).ok().and_then(|text| text.parse::<i64>().ok());
    number.is_some_and(|number| number.to_string().as_bytes() == cell)
}
