//! Recognising the [`Declaration`] of an export in TSV or JSON Lines, and reading the file by it.

use super::options::{Column, ReadOptions};
use super::sample::SampleRow;
use crate::formats::attribute::parse_cell;
use crate::formats::declaration::{DATA_IN_TEXT, Declaration, Spelling};
use crate::formats::notation::Notation;
use crate::item::Shape;
use crate::records::json::Object;
use crate::{IdKind, Width};

/// What the name of the fingerprints' column says, as in `fingerprints:40:hex`.
struct FingerprintMarks {
    is_multi: bool,
    spelling: Option<Spelling>,
}

impl FingerprintMarks {
    /// Returns `None` for the name of any other column.
    fn parse(name: &str, has_text_ids: bool) -> Option<Self> {
        let words = Vec::from_iter(name.split(':'));
        let is_multi = match words[0] {
            "fingerprint" => false,
            "fingerprints" => true,
            _ => return None,
        };
        let spelling = match words[1..] {
            [] => None,
            [bits, notation] => Some(parse_spelling(bits, notation, has_text_ids)?),
            _ => return None,
        };
        Some(Self { is_multi, spelling })
    }
}

fn parse_spelling(bits: &str, notation: &str, has_text_ids: bool) -> Option<Spelling> {
    let notations = [Notation::Hex, Notation::Decimal, Notation::Bits, Notation::Base64];
    let notation = notations.into_iter().find(|known| known.name() == notation)?;
    let width = Width::checked(bits.parse().ok()?)?;
    Some(Spelling { width, notation, has_text_ids })
}

/// Whether a file starts with an export's header, after which no row needs to look like a fingerprint.
pub fn starts_with_header(sample: &[u8]) -> bool {
    let line = sample.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let mut names = line.split(|&byte| byte == b'\t').map(String::from_utf8_lossy);
    names.next().is_some_and(|name| name == "id" || name == "id:text")
        && names.next().is_some_and(|name| FingerprintMarks::parse(&name, false).is_some())
}

/// Recognises an export by a table's header and first rows, which may have been saved again in
/// another way. If it is one, the `names` lose their marks.
pub fn in_table(names: &mut [Vec<u8>], rows: &[SampleRow], has_tabs: bool) -> Option<Declaration> {
    let spelt =
        Vec::from_iter(names.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()));
    let lower = Vec::from_iter(spelt.iter().map(|name| name.to_lowercase().replace(' ', "_")));

    let id = lower.iter().position(|name| name == "id" || name == "id:text")?;
    let has_text_ids = lower[id] != "id";
    let (fingerprint, marks) = lower.iter().enumerate().find_map(|(column, name)| {
        FingerprintMarks::parse(name, has_text_ids).map(|marks| (column, marks))
    })?;
    let data = lower.iter().position(|name| name == DATA_IN_TEXT);

    let is_further = |&column: &usize| {
        column != id && column != fingerprint && Some(column) != data && !spelt[column].is_empty()
    };
    let mut further = Vec::from_iter((0..names.len()).filter(is_further));
    let cells = |column: usize| rows.iter().map(move |row| row.cell(column));
    let has_marks = marks.is_multi || marks.spelling.is_some() || data.is_some();
    if has_marks {
        // Someone may have added a column of notes.
        let is_value = |cell| parse_cell(cell).is_ok();
        further.retain(|&column| rows.is_empty() || cells(column).any(is_value));
    } else {
        let starts_as_written = has_tabs && id == 0 && fingerprint == 1;
        if !starts_as_written || !further.iter().copied().flat_map(cells).all(is_plain_integer) {
            return None;
        }
    }

    let attributes = further.into_iter().map(|column| spelt[column].clone()).collect();
    let declaration = checked(Declaration {
        shape: Shape { is_multi: marks.is_multi, attributes },
        has_data: data.is_some(),
        spelling: marks.spelling,
    })?;
    names[id] = "id".into();
    names[fingerprint] = "fingerprint".into();
    if let Some(data) = data {
        names[data] = DATA_IN_TEXT.into();
    }
    Some(declaration)
}

/// Recognises an export by the first objects of JSON Lines.
pub fn in_json<'a>(
    mut objects: impl Iterator<Item = &'a Object<'a>> + Clone,
) -> Option<Declaration> {
    let first = objects.clone().next()?;
    let value = |wanted| members(first).find(|&(key, _)| key == wanted).map(|(_, value)| value);
    if value("id").is_none() || value("fingerprint").is_none() {
        return None;
    }

    let spelling = match (value("@bits"), value("@notation")) {
        (Some(bits), Some(notation)) => parse_spelling(bits, notation.trim_matches('"'), false),
        _ => None,
    };
    let is_further =
        |key: &&str| !["id", "fingerprint", DATA_IN_TEXT].contains(key) && !key.starts_with('@');
    let keys = members(first).map(|(key, _)| key);
    let shape = Shape {
        is_multi: value("@multi") == Some("true"),
        attributes: keys.filter(is_further).map(String::from).collect(),
    };
    let has_data = value(DATA_IN_TEXT).is_some();
    let declaration = checked(Declaration { shape, has_data, spelling })?;

    let is_export =
        declaration.has_marks() || objects.all(|object| is_as_written(object, &declaration));
    is_export.then_some(declaration)
}

/// The keys and the unparsed values, in the order of the file.
fn members<'a>(object: &'a Object<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    object.0.iter().rev().map(|(key, value)| (&*key.0, value.get()))
}

/// Whether an export without marks would have written the object just so.
fn is_as_written(object: &Object, declaration: &Declaration) -> bool {
    let mut after_id = members(object).map(|(_, value)| value).skip(1);
    members(object).map(|(key, _)| key).eq(declaration.column_names())
        && after_id.next().is_some_and(|fingerprint| fingerprint.starts_with('"'))
        && after_id.all(|attribute| is_plain_integer(attribute.as_bytes()))
}

/// Whether it is an integer as an export spells one.
fn is_plain_integer(cell: &[u8]) -> bool {
    let number = str::from_utf8(cell).ok().and_then(|text| text.parse::<i64>().ok());
    number.is_some_and(|number| number.to_string().as_bytes() == cell)
}

/// Returns `None` if it says nothing, or no index could have such attributes.
fn checked(declaration: Declaration) -> Option<Declaration> {
    let is_valid = declaration.shape.check_names().is_ok() && !declaration.is_empty();
    is_valid.then_some(declaration)
}

/// `options`, with what they leave open filled in from the file's declaration, if it has one.
pub fn complete(
    options: &ReadOptions,
    declaration: Option<&Declaration>,
    data_column: &str,
) -> ReadOptions {
    let mut options = options.clone();
    let Some(declaration) = declaration else { return options };

    options.id_column.get_or_insert(Column::Named("id".into()));
    options.fingerprint_column.get_or_insert(Column::Named("fingerprint".into()));
    if let Some(Spelling { width, notation, has_text_ids }) = declaration.spelling {
        // The file's width wins, so that a caller who expects another is told so.
        options.bits = Some(width.bits());
        options.notation.get_or_insert(notation);
        if has_text_ids {
            options.ids.get_or_insert(IdKind::Text);
        }
    }
    if !options.fingerprints_only {
        if options.attributes.is_empty() {
            options.attributes.clone_from(&declaration.shape.attributes);
        }
        if declaration.has_data {
            options.data.get_or_insert_with(|| data_column.into());
        }
    }
    options
}
