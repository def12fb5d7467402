//! What every kind of table shares: how a fingerprint's cell and an id's are read.

use std::borrow::Cow;

use super::cell::Likeness;
use super::columns::MainColumns;
use super::extras::Extras;
use super::list::{List, RowFingerprints};
use super::options::ReadOptions;
use super::sample::{Sample, simplified};
use super::source::Origin;
use super::values::{ColumnValues, commonest};
use crate::formats::declaration::Declaration;
use crate::formats::escape::quoted;
use crate::formats::notation::{
    Labelled, Notation, TINY_DIGITS, USUAL_WIDTHS, is_missing, is_narrower_hex, is_rounded,
    without_hex_prefix,
};
use crate::id::{check_length, plain_number};
use crate::item::Shape;
use crate::message::{Message, Phrase, Setting, message};
use crate::{AnyId, IdKind, Result, Width};

const LISTS_OF_BYTES: &str = "its lists hold small numbers, which look like the bytes or bits of one fingerprint each; save those as hex";

/// A good row, whose fingerprints have gone into a [`RowFingerprints`].
pub struct GoodRow {
    /// It is `None` if the file has no ids.
    pub id: Option<AnyId>,
}

/// A good row, or what is wrong with a bad one.
pub type ParsedRow = Result<GoodRow, Message>;

/// The properties of a file's columns, which hold for every row. The default is for a file without rows.
#[derive(Default)]
pub struct Schema {
    notation: Option<Notation>,
    /// `None` if the values are too small to tell.
    pub bits: Option<u32>,
    pub ids: Option<IdKind>,
    /// What was decided, in words.
    pub description: Option<Message>,
    pub warning: Option<Message>,
    /// What every value starts with.
    label: Vec<u8>,
    /// Whether hex has shown an unusual width by its length, so that none can have lost its zeros.
    is_exact: bool,
    /// The shape of the index that the file is an export of.
    pub exported: Shape,
    /// The attributes that are read with each row.
    pub attributes: Vec<String>,
    pub has_data: bool,
}

impl Schema {
    /// Learns it from a sample that has at least one row.
    pub fn new(origin: &Origin, sample: &Sample, columns: MainColumns) -> Result<Self> {
        let options = sample.options;
        let values = sample.values(columns.fingerprint);
        if could_be_bytes(sample, columns.fingerprint) {
            return Err(origin.invalid(sample.rows[0].line, LISTS_OF_BYTES));
        }

        let notation = match options.notation {
            Some(notation) => notation,
            None => values.notation(options.bits).map_err(|doubt| origin.invalid(None, doubt))?,
        };
        let bits = options.bits.or(values.width(notation));
        let width = bits.unwrap_or(64) as usize;
        let digits = values.numbers().map(<[u8]>::len).max().unwrap_or(0);
        if is_narrower(notation, digits, width, options) {
            let name = notation.name();
            let cause =
                format!("its fingerprints have {digits} {name} digits, too few for {width} bits");
            return Err(origin.invalid(None, cause));
        }

        let mut description = describe(sample, columns, notation);
        let is_hex_of_guessed_width = notation == Notation::Hex && options.bits.is_none();
        if is_hex_of_guessed_width && let Some(note) = padding_note(4 * digits, width) {
            description = message![description, note];
        }
        let ids = match columns.id {
            Some(column) => Some(id_kind(origin, sample, &values, column)?),
            None => None,
        };
        Ok(Self {
            notation: Some(notation),
            bits,
            ids,
            description: Some(description),
            warning: notation_warning(&values, notation, options),
            label: commonest_label(sample, columns.fingerprint),
            is_exact: is_hex_of_guessed_width && !USUAL_WIDTHS.contains(&width),
            ..Self::default()
        })
    }

    /// The same with other words for what was decided.
    #[cfg(feature = "parquet")]
    pub fn described_as(self, description: String) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Notes what the rows have besides ids and fingerprints.
    pub fn with_extras<K>(mut self, extras: &Extras<K>, declaration: Option<Declaration>) -> Self {
        self.attributes = extras.attribute_names();
        self.has_data = extras.data_key().is_some();
        if let Some(mut description) = self.description.take() {
            if !self.attributes.is_empty() {
                let names = self.attributes.iter().map(|name| quoted(name.as_bytes()));
                let names = Vec::from_iter(names).join(", ");
                description = message![description, "; attributes in ", names];
            }
            if self.has_data {
                description = message![description, "; data too"];
            }
            self.description = Some(description);
        }
        if let Some(Declaration { shape, spelling, .. }) = declaration {
            self.exported = shape;
            self.bits = self.bits.or(spelling.map(|spelling| spelling.width.bits()));
        }
        self
    }

    /// Whether the file had any rows to learn from.
    pub fn has_rows(&self) -> bool {
        self.description.is_some()
    }

    pub fn has_extras(&self) -> bool {
        !self.attributes.is_empty() || self.has_data
    }

    /// Fills `fingerprints` from a cell. The error is the cause, for a message.
    #[inline]
    pub fn parse(&self, cell: &[u8], fingerprints: &mut RowFingerprints) -> Result<(), String> {
        fingerprints.fill(cell, |value, fingerprint| self.parse_value(value, fingerprint))
    }

    /// Whether `digits` are too few to be a whole value, if no other has fewer than `fewest`.
    pub fn is_cut(&self, digits: usize, fewest: usize, fingerprint_bytes: usize) -> bool {
        match self.notation {
            Some(Notation::Hex) if fewest == 2 * fingerprint_bytes => digits < fewest,
            // One value in a thousand is shorter than the usual by three digits.
            _ => fewest > TINY_DIGITS && digits + 3 < fewest,
        }
    }

    #[inline]
    fn parse_value(&self, cell: &[u8], fingerprint: &mut [u8]) -> Result<(), String> {
        let Labelled { label, value } = Labelled::of(cell);
        if !label.iter().eq(&self.label) && !is_missing(value) {
            return Err(format!(
                "the value is labelled {} and others {}; different kinds of hash cannot be compared",
                quoted(label),
                quoted(&self.label),
            ));
        }
        if self.is_exact && without_hex_prefix(value).len() != 2 * fingerprint.len() {
            return Err(Notation::Hex.complaint(value, 8 * fingerprint.len() as u32));
        }
        self.notation.unwrap_or(Notation::Hex).parse(value, fingerprint)
    }
}

/// Whether every cell is a list of as many small numbers, as the bytes or bits of one fingerprint are.
fn could_be_bytes(sample: &Sample, column: usize) -> bool {
    let length_if_small = |cell| {
        let values = Vec::from_iter(List::parse(cell)?.values().take(256));
        values.iter().all(|value| value.len() <= "-128".len()).then_some(values.len())
    };
    let mut lengths = sample.cells(column).filter(|cell| !is_missing(cell)).map(length_if_small);
    let Some(Some(first)) = lengths.next() else { return false };
    first >= 4 && lengths.all(|length| length == Some(first))
}

/// Whether values of at most so many digits are narrower than `bits`, though each of them could pass
/// for a value of that width with leading zeros.
fn is_narrower(notation: Notation, digits: usize, bits: usize, options: &ReadOptions) -> bool {
    match notation {
        Notation::Hex => is_narrower_hex(digits, bits),
        Notation::Decimal if options.bits.is_some() && options.notation.is_none() => {
            digits > TINY_DIGITS && digits * 10 / 3 + 32 < bits
        }
        _ => false,
    }
}

fn describe(sample: &Sample, columns: MainColumns, notation: Notation) -> Message {
    let first = &sample.rows[0];
    let mut text =
        format!("from line {}, {} {}", first.line, notation.name(), columns.describe(sample));
    if sample.names.is_none() && sample.column_count == 1 && first.cell(0) == b"0" {
        text += " (remove the first 0 if it is a data frame's header)";
    }
    text.into()
}

/// What to add to the description if values are read wider than they are written, which is a width too.
fn padding_note(written_bits: usize, read_bits: usize) -> Option<Message> {
    if written_bits >= read_bits || Width::checked(written_bits as u64).is_none() {
        return None;
    }
    Some(message![
        format!("; padded to {read_bits} bits, so "),
        Phrase::SetTo(Setting::Bits, written_bits.to_string()),
        " if that is their width",
    ])
}

/// A warning if the notation was guessed, and the values fit another too.
fn notation_warning(
    values: &ColumnValues,
    notation: Notation,
    options: &ReadOptions,
) -> Option<Message> {
    if options.notation.is_some() || notation == Notation::Bits {
        return None;
    }
    if values.are_bits(|length| matches!(length, 32 | 48 | 56)) {
        return Some(message![
            "its values are read as numbers, but hold only 0 and 1; if each digit is a bit, ",
            Phrase::SetTo(Setting::Notation, "bits".into()),
        ]);
    }
    let proofs = values.count(|cell| cell.notation.is_some() || cell.has_leading_zero());
    if notation == Notation::Hex && proofs == 0 {
        return Some(message![
            "its values are read as hex, but hold only digits; if they are decimal, ",
            Phrase::SetTo(Setting::Notation, "decimal".into()),
        ]);
    }
    None
}

fn commonest_label(sample: &Sample, column: usize) -> Vec<u8> {
    let present = sample.cells(column).filter(|cell| !is_missing(cell));
    commonest(present.map(|cell| Labelled::of(cell).label)).unwrap_or_default().to_vec()
}

/// The kind of the ids in `column`: as the options say, or else numbers if all of them are.
fn id_kind(
    origin: &Origin,
    sample: &Sample,
    fingerprints: &ColumnValues,
    column: usize,
) -> Result<IdKind> {
    if let Some(kind) = sample.options.ids {
        return Ok(kind);
    }
    if let Some(row) = sample.rows.iter().find(|row| is_rounded(row.cell(column))) {
        let id = quoted(row.cell(column));
        let cause = message![
            format!("the id {id} has been rounded, probably by a spreadsheet; else "),
            Phrase::SetTo(Setting::Ids, "text".into()),
        ];
        return Err(origin.invalid(row.line, cause));
    }

    // A row that will be refused has no say, nor has a sheet's total, which is then refused too.
    let rows = match sample.rows {
        [above @ .., last] if above.len() >= 2 && simplified(last.cell(column)) == "total" => above,
        all => all,
    };
    let is_base64 = sample.options.notation == Some(Notation::Base64);
    for (row, fingerprint) in rows.iter().zip(&fingerprints.cells) {
        let has_a_say = is_base64 || fingerprint.likeness != Likeness::None;
        if has_a_say && !row.is_number_or_empty(column) {
            return Ok(IdKind::Text);
        }
    }
    Ok(IdKind::Number)
}

#[inline]
pub fn parse_id(text: Cow<str>, kind: IdKind) -> Result<AnyId, Message> {
    check_length(&text)?;
    match kind {
        IdKind::Text => Ok(AnyId::Text(text.into_owned())),
        IdKind::Number => plain_number(&text).map(AnyId::Number).ok_or_else(|| no_number(&text)),
    }
}

#[cold]
fn no_number(id: &str) -> Message {
    message![
        format!("the id {} is not a plain number; ", quoted(id.as_bytes())),
        "text ids need an index made with ",
        Setting::TextIds,
    ]
}
