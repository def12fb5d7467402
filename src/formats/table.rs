//! What delimited text and JSON Lines share: how a fingerprint's cell and an id's are read.

use std::borrow::Cow;

use super::ReadOptions;
use super::columns::{Row, Sample};
use super::escape::quoted;
use super::evidence::{Cell, Kind};
use super::notation::{Notation, is_rounded, unwrapped};
use super::source::Origin;
use crate::fingerprint::Words;
use crate::id::{check_length, plain_number};
use crate::{Id, IdKind, Result};

/// One row, or the cause of its being bad.
pub type Parsed<I> = Result<(Option<I>, Words), String>;

/// The properties of a file's columns, which hold for every row.
pub struct Schema {
    pub notation: Notation,
    /// `None` if the values are too small to tell.
    pub bits: Option<u32>,
    pub ids: Option<IdKind>,
    /// What was decided, in words.
    pub description: Option<String>,
}

impl Schema {
    /// For a file without rows.
    pub const EMPTY: Self =
        Self { notation: Notation::Hex, bits: None, ids: None, description: None };

    pub fn infer(
        origin: &Origin,
        sample: &Sample,
        (fingerprint, id): (usize, Option<usize>),
        options: &ReadOptions,
    ) -> Result<Self> {
        let evidence = sample.evidence(fingerprint);
        let notation = options
            .notation
            .map_or_else(|| evidence.notation(options.bits), Ok)
            .map_err(|doubt| {
                // A rounded value explains more than the doubt that it causes.
                let Some(row) = evidence.first_rounded().filter(|_| !options.skip_invalid) else {
                    return origin.invalid(None, doubt);
                };
                let row = &sample.rows[row];
                let cause = Notation::Decimal.parse(unwrapped(row.cell(fingerprint)), 64).err();
                origin.invalid(row.line, cause.unwrap_or_default())
            })?;
        let shown = evidence.width(notation);
        // Other notations fail on each row by its length, but any decimal fits a wider type.
        if let (Notation::Decimal, None, Some(shown), Some(bits)) =
            (notation, options.notation, shown, options.bits)
            && shown != bits
        {
            return Err(
                origin.invalid(None, format!("its fingerprints have {shown} bits, not {bits}"))
            );
        }

        if let (Some(id), None) = (id, options.ids)
            && let Some(row) = sample.rows.iter().find(|row| is_rounded(row.cell(id)))
        {
            let id = quoted(row.cell(id));
            let cause = format!(
                "the id {id} has been rounded, probably by a spreadsheet; if not, pass --ids text"
            );
            return Err(origin.invalid(row.line, cause));
        }
        // A row that will be refused has no say in the kind of id.
        let is_valid = |row: &&Row| {
            Cell::new(row.cell(fingerprint)).kind != Kind::Other || notation == Notation::Base64
        };
        let shown_ids = |id| {
            if sample.rows.iter().filter(is_valid).all(|row| row.is_number_or_empty(id)) {
                IdKind::Number
            } else {
                IdKind::Text
            }
        };
        let ids = id.map(|id| options.ids.unwrap_or_else(|| shown_ids(id)));
        let may_be_header =
            sample.names.is_none() && sample.width == 1 && sample.rows[0].cell(0) == b"0";
        let description = format!(
            "from line {}{}, {} fingerprints in column {} and {}",
            sample.rows[0].line,
            if may_be_header { " (remove that 0 if it is a data frame's header)" } else { "" },
            notation.name(),
            sample.list(&[fingerprint]),
            id.map_or("no ids".into(), |id| format!("ids in column {}", sample.list(&[id]))),
        );
        Ok(Self { notation, bits: options.bits.or(shown), ids, description: Some(description) })
    }
}

#[inline]
pub fn parse_id<I: Id>(text: Cow<str>) -> Result<I, String> {
    check_length(&text).map_err(|error| error.to_string())?;
    let number = match I::KIND {
        IdKind::Text => 0,
        IdKind::Number => plain_number(&text).ok_or_else(|| {
            format!(
                "the id {} is not a plain number; text ids need an index made with --ids text",
                quoted(text.as_bytes())
            )
        })?,
    };
    I::of_row(number, || Ok(text.into_owned())).map_err(|error| error.to_string())
}
