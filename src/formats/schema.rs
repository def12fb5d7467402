//! What delimited text and JSON Lines share: how a fingerprint's cell and an id's are read.

use std::borrow::Cow;

use super::columns::{Row, Sample};
use super::escape::quoted;
use super::evidence::{Cell, Evidence, Likeness, commonest};
use super::notation::{
    Notation, TINY_DIGITS, is_missing, is_rounded, split_label, unwrapped, without_hex_prefix,
};
use super::options::ReadOptions;
use super::source::Origin;
use super::widths::Widths;
use crate::id::{check_length, plain_number};
use crate::{AnyId, IdKind, Result};

const MAY_BE_BITS: &str = "its values are read as 128-bit hex, but hold only 0 and 1; if they have 32 bits, set `ReadOptions::notation` to bits";

/// One row's id if the file has ids, or the cause of its being bad.
pub type Parsed = Result<Option<AnyId>, String>;

/// The properties of a file's columns, which hold for every row.
pub struct Schema {
    pub notation: Notation,
    /// `None` if the values are too small to tell.
    pub bits: Option<u32>,
    pub ids: Option<IdKind>,
    /// What was decided, in words.
    pub description: Option<String>,
    pub warning: Option<&'static str>,
    pub widths: Widths,
    /// What every value starts with.
    label: Vec<u8>,
    /// The rows of the sample, and how many of them have a fingerprint that can be read.
    sampled: usize,
    readable: usize,
}

impl Schema {
    /// For a file without rows.
    pub const EMPTY: Self = Self {
        notation: Notation::Hex,
        bits: None,
        ids: None,
        description: None,
        warning: None,
        widths: Widths::Usual,
        label: Vec::new(),
        sampled: 0,
        readable: 0,
    };

    pub fn infer(
        origin: &Origin,
        sample: &Sample,
        (fingerprint, id): (usize, Option<usize>),
        options: &ReadOptions,
    ) -> Result<Self> {
        let evidence = sample.evidence(fingerprint);
        let notation = options.notation.map_or_else(|| evidence.notation(options.bits), Ok);
        let notation = notation.map_err(|doubt| origin.invalid(None, doubt))?;
        let (shown, widths) = (evidence.width(notation), sample.rows[0].widths);
        check_named_width(&evidence, notation, widths, options)
            .map_err(|cause| origin.invalid(None, cause))?;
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
                "the id {id} has been rounded, probably by a spreadsheet; if not, set `ReadOptions::ids` to text"
            );
            return Err(origin.invalid(row.line, cause));
        }
        // A row that will be refused has no say in the kind of id.
        let is_valid = |row: &&Row| {
            Cell::new(row.cell(fingerprint), widths).likeness != Likeness::None
                || notation == Notation::Base64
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
            sample.names.is_none() && sample.column_count == 1 && sample.rows[0].cell(0) == b"0";
        let description = format!(
            "from line {}{}, {} fingerprints in column {} and {}{}",
            sample.rows[0].line,
            if may_be_header { " (remove that 0 if it is a data frame's header)" } else { "" },
            notation.name(),
            sample.list(&[fingerprint]),
            id.map_or("no ids".into(), |id| format!("ids in column {}", sample.list(&[id]))),
            padding_note(&evidence, notation, shown)
                .filter(|_| options.bits.is_none())
                .unwrap_or_default(),
        );
        let (bits, description, sampled) =
            (options.bits.or(shown), Some(description), sample.rows.len());
        let warning =
            (options.notation.is_none() && notation == Notation::Hex && evidence.may_be_bits())
                .then_some(MAY_BE_BITS);
        let values = sample.cells(fingerprint).filter(|cell| !is_missing(cell));
        let label = commonest(values.map(|cell| split_label(unwrapped(cell)).0))
            .unwrap_or_default()
            .to_vec();
        let schema =
            Self { notation, bits, ids, description, warning, label, widths, sampled, readable: 0 };
        // A name that passes for base64 comes before its value, as ids do in an export.
        let may_be_name = widths == Widths::Shown
            && notation == Notation::Base64
            && sample.names.is_none()
            && id.is_some_and(|id| id > fingerprint && sample.are_numbers(id));
        let scratch = &mut vec![0; bits.unwrap_or(64) as usize / 8];
        let is_readable = |cell: &&[u8]| !may_be_name && schema.parse(cell, scratch).is_ok();
        Ok(Self { readable: sample.cells(fingerprint).filter(is_readable).count(), ..schema })
    }

    /// Fills `fingerprint` from a cell. The error is the cause, for a message.
    #[inline]
    pub fn parse(&self, cell: &[u8], fingerprint: &mut [u8]) -> Result<(), String> {
        let (label, cell) = split_label(unwrapped(cell));
        if !label.iter().eq(&self.label) && !is_missing(cell) {
            let (own, usual) = (quoted(label), quoted(&self.label));
            return Err(format!(
                "the value is labelled {own} and others {usual}; different kinds of hash cannot be compared"
            ));
        }
        // The values have shown the width by their length, so none can have lost its zeros.
        if self.widths == Widths::Shown
            && self.notation == Notation::Hex
            && without_hex_prefix(cell).len() != 2 * fingerprint.len()
        {
            return Err(self.notation.complaint(cell, 8 * fingerprint.len() as u32));
        }
        self.notation.parse(cell, fingerprint)
    }
}

/// Runs `learn` for the widths that suit the file: the usual ones, unless another reads more of it.
pub fn at_best_width<T>(
    options: &ReadOptions,
    learn: impl Fn(Widths) -> Result<(Schema, T)>,
) -> Result<(Schema, T)> {
    if let Some(bits) = options.bits {
        return learn(Widths::for_bits(bits));
    }
    let usual = learn(Widths::Usual);
    let least = usual.as_ref().map_or(0, |(usual, _)| usual.readable);
    let is_better = |(other, _): &(Schema, T)| {
        other.bits.is_some() && other.readable > least.max(other.sampled / 2)
    };
    learn(Widths::Shown).ok().filter(is_better).map_or(usual, Ok)
}

/// Refuses a column of narrower values, each of which could pass for one with leading zeros.
fn check_named_width(
    evidence: &Evidence,
    notation: Notation,
    widths: Widths,
    options: &ReadOptions,
) -> Result<(), String> {
    let (Widths::Named(bits), longest) = (widths, evidence.longest()) else { return Ok(()) };
    match notation {
        Notation::Hex if widths.is_narrower_hex(longest) => Err(format!(
            "its fingerprints have {longest} hex digits, where {bits} bits take {}",
            bits / 4
        )),
        Notation::Decimal
            if options.notation.is_none()
                && longest > TINY_DIGITS
                && longest * 10 / 3 + 32 < bits as usize =>
        {
            Err(format!("its fingerprints have {longest} decimal digits, too few for {bits} bits"))
        }
        _ => Ok(()),
    }
}

/// For hex that could be whole at a narrower width than it is read at.
fn padding_note(evidence: &Evidence, notation: Notation, bits: Option<u32>) -> Option<String> {
    let (own, bits) = (4 * evidence.longest(), bits.unwrap_or(64));
    (notation == Notation::Hex && own < bits as usize && Widths::Shown.admit(own)).then(|| {
        format!(
            "; padded to {bits} bits, so set `ReadOptions::bits` to {own} if that is their width"
        )
    })
}

#[inline]
pub fn parse_id(text: Cow<str>, kind: IdKind) -> Result<AnyId, String> {
    check_length(&text)?;
    match kind {
        IdKind::Text => Ok(AnyId::Text(text.into_owned())),
        IdKind::Number => plain_number(&text).map(AnyId::Number).ok_or_else(|| {
            format!(
                "the id {} is not a plain number; text ids need an index made with `IdKind::Text`",
                quoted(text.as_bytes())
            )
        }),
    }
}
