//! What every kind of table shares: how a fingerprint's cell and an id's are read.

use std::borrow::Cow;

use super::cell::Likeness;
use super::columns::{Sample, simplified};
use super::declaration::Declaration;
use super::escape::quoted;
use super::extras::Extras;
use super::list::{List, RowFingerprints};
use super::notation::{
    Notation, TINY_DIGITS, USUAL_WIDTHS, is_missing, is_narrower_hex, is_rounded, split_label,
    unwrapped, without_hex_prefix,
};
use super::source::Origin;
use super::values::{Values, commonest};
use crate::id::{check_length, plain_number};
use crate::item::{Shape, too_many_fingerprints};
use crate::{AnyId, IdKind, MAX_FINGERPRINTS, Result, Width};

const MAY_BE_BITS: &str = "its values are read as numbers, but hold only 0 and 1; if each digit is a bit, set `ReadOptions::notation` to bits";
const MAY_BE_DECIMAL: &str = "its values are read as hex, but hold only digits; if they are decimal, set `ReadOptions::notation` to decimal";
const ROUNDED: &str =
    "has been rounded, probably by a spreadsheet; else set `ReadOptions::ids` to text";
const LISTS_OF_BYTES: &str = "its lists hold small numbers, which look like the bytes or bits of one fingerprint each; save those as hex";
const NO_NUMBER: &str = "is not a plain number; text ids need an index made with `IdKind::Text`";

/// One row's id if the file has ids, or the cause of its being bad.
pub type Parsed = Result<Option<AnyId>, String>;

/// The properties of a file's columns, which hold for every row.
#[derive(Default)]
pub struct Schema {
    notation: Option<Notation>,
    /// `None` if the values are too small to tell.
    pub bits: Option<u32>,
    pub ids: Option<IdKind>,
    /// What was decided, in words.
    pub description: Option<String>,
    pub warning: Option<&'static str>,
    /// What every value starts with.
    label: Vec<u8>,
    /// Whether hex has shown an unusual width by its length, so that none can have lost its zeros.
    is_exact: bool,
    /// That of the index that the file is an export of.
    pub exported: Shape,
    /// Those that are read with each row.
    pub attributes: Vec<String>,
    pub has_data: bool,
}

impl Schema {
    pub fn new(origin: &Origin, sample: &Sample, value: usize, id: Option<usize>) -> Result<Self> {
        let (options, values, first) = (sample.options, sample.values(value), &sample.rows[0]);
        if could_be_bytes(sample, value) {
            return Err(origin.invalid(first.line, LISTS_OF_BYTES));
        }
        let notation = options.notation.map_or_else(|| values.notation(options.bits), Ok);
        let notation = notation.map_err(|doubt| origin.invalid(None, doubt))?;
        let (bits, name) = (options.bits.or(values.width(notation)), notation.name());
        let (width, is_told) = (bits.unwrap_or(64) as usize, options.notation.is_some());
        let digits = values.numbers().map(<[u8]>::len).max().unwrap_or(0);
        // Each of these could pass for a wider value with leading zeros.
        let is_narrower = match (notation, options.bits, is_told) {
            (Notation::Hex, ..) => is_narrower_hex(digits, width),
            (Notation::Decimal, Some(_), false) => {
                digits > TINY_DIGITS && digits * 10 / 3 + 32 < width
            }
            _ => false,
        };
        if is_narrower {
            let cause =
                format!("its fingerprints have {digits} {name} digits, too few for {width} bits");
            return Err(origin.invalid(None, cause));
        }

        let (is_free_hex, own) = (notation == Notation::Hex && options.bits.is_none(), 4 * digits);
        let mut said = format!("from line {}, {name} {}", first.line, sample.describe(value, id));
        if sample.names.is_none() && sample.column_count == 1 && first.cell(0) == b"0" {
            said += " (remove the first 0 if it is a data frame's header)";
        }
        if is_free_hex && own < width && Width::checked(own as u64).is_some() {
            said += &format!(
                "; padded to {width} bits, so set `ReadOptions::bits` to {own} if that is their width"
            );
        }
        let proofs = values.count(|cell| cell.notation.is_some() || cell.digits.starts_with(b"0"));
        let warning = match notation {
            _ if is_told || notation == Notation::Bits => None,
            _ if values.are_bits(|length| matches!(length, 32 | 48 | 56)) => Some(MAY_BE_BITS),
            _ => (notation == Notation::Hex && proofs == 0).then_some(MAY_BE_DECIMAL),
        };
        let present = sample.cells(value).filter(|cell| !is_missing(cell));
        let label = commonest(present.map(|cell| split_label(unwrapped(cell)).0));
        let kind = |id| options.ids.map_or_else(|| id_kind(origin, sample, &values, id), Ok);
        let (ids, label) = (id.map(kind).transpose()?, label.unwrap_or_default().to_vec());
        let (notation, description) = (Some(notation), Some(said));
        let is_exact = is_free_hex && !USUAL_WIDTHS.contains(&width);
        Ok(Self { notation, bits, ids, description, warning, label, is_exact, ..Self::default() })
    }

    /// Notes what the rows have besides ids and fingerprints.
    pub fn with_extras<K>(mut self, extras: &Extras<K>, declaration: Option<Declaration>) -> Self {
        self.attributes = extras.attribute_names();
        self.has_data = extras.has_data();
        if let Some(description) = &mut self.description {
            let attributes =
                Vec::from_iter(self.attributes.iter().map(|name| quoted(name.as_bytes())));
            if !attributes.is_empty() {
                *description += &format!("; attributes in {}", attributes.join(", "));
            }
            *description += if self.has_data { "; data too" } else { "" };
        }
        if let Some(Declaration { shape, spelling, .. }) = declaration {
            self.exported = shape;
            self.bits = self.bits.or(spelling.map(|spelling| spelling.width.bits()));
        }
        self
    }

    /// Fills `fingerprints` from a cell. The error is the cause, for a message.
    #[inline]
    pub fn parse(&self, cell: &[u8], fingerprints: &mut RowFingerprints) -> Result<(), String> {
        parse_values(cell, fingerprints, |value, fingerprint| self.parse_value(value, fingerprint))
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
        let (label, cell) = split_label(unwrapped(cell));
        if !label.iter().eq(&self.label) && !is_missing(cell) {
            let (own, usual) = (quoted(label), quoted(&self.label));
            return Err(format!(
                "the value is labelled {own} and others {usual}; different kinds of hash cannot be compared"
            ));
        }
        if self.is_exact && without_hex_prefix(cell).len() != 2 * fingerprint.len() {
            return Err(Notation::Hex.complaint(cell, 8 * fingerprint.len() as u32));
        }
        self.notation.unwrap_or(Notation::Hex).parse(cell, fingerprint)
    }
}

/// Fills `fingerprints` from a cell that has one value or a list.
#[inline]
pub fn parse_values(
    cell: &[u8],
    fingerprints: &mut RowFingerprints,
    parse: impl Fn(&[u8], &mut [u8]) -> Result<(), String>,
) -> Result<(), String> {
    let Err(cause) = parse(cell, fingerprints.first()) else { return Ok(()) };
    let mut values = List::parse(cell).filter(|list| !list.is_open).ok_or(cause)?.values();
    parse(values.next().ok_or("the list of fingerprints is empty")?, fingerprints.first())?;
    values.try_for_each(|value| match fingerprints.count() < MAX_FINGERPRINTS {
        true => parse(value, fingerprints.another()),
        false => Err(too_many_fingerprints()),
    })
}

/// Whether every cell is a list of as many small numbers, as the bytes or bits of one fingerprint are.
fn could_be_bytes(sample: &Sample, column: usize) -> bool {
    let length_if_small = |cell| {
        let values = Vec::from_iter(List::parse(cell)?.values().take(256));
        values.iter().all(|value| value.len() <= "-128".len()).then_some(values.len())
    };
    let mut lengths = sample.cells(column).filter(|cell| !is_missing(cell)).map(length_if_small);
    matches!(lengths.next(), Some(first @ Some(4..)) if lengths.all(|length| length == first))
}

fn id_kind(origin: &Origin, sample: &Sample, values: &Values, id: usize) -> Result<IdKind> {
    if let Some(row) = sample.rows.iter().find(|row| is_rounded(row.cell(id))) {
        return Err(origin.invalid(row.line, format!("the id {} {ROUNDED}", quoted(row.cell(id)))));
    }
    // A row that will be refused has no say, nor has a sheet's total, which is then refused too.
    let has_total = matches!(sample.rows, [_, _, .., last] if simplified(last.cell(id)) == "total");
    let is_base64 = sample.options.notation == Some(Notation::Base64);
    let rows = sample.rows.iter().zip(&values.0).rev().skip(usize::from(has_total));
    let mut valid = rows.filter(|(_, cell)| is_base64 || cell.likeness != Likeness::None);
    Ok(if valid.all(|(row, _)| row.is_number_or_empty(id)) { IdKind::Number } else { IdKind::Text })
}

#[inline]
pub fn parse_id(text: Cow<str>, kind: IdKind) -> Result<AnyId, String> {
    check_length(&text)?;
    let no_number = || format!("the id {} {NO_NUMBER}", quoted(text.as_bytes()));
    match kind {
        IdKind::Text => Ok(AnyId::Text(text.into_owned())),
        IdKind::Number => plain_number(&text).map(AnyId::Number).ok_or_else(no_number),
    }
}
