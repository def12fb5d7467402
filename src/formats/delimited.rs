//! The rows of CSV, TSV and their relatives.

use std::borrow::Cow;
use std::io;

use super::cell::Cell;
use super::columns::{DATA_IN_TEXT, Sample};
use super::declaration::{Declaration, starts_with_header};
use super::escape::{quoted, unescape_unless_path};
use super::extras::Extras;
use super::layout::{FileLayout, column_count};
use super::list::RowFingerprints;
use super::notation::{split_label, unwrapped, without_hex_prefix};
use super::options::ReadOptions;
use super::records::Records;
use super::schema::{Parsed, Schema, parse_id};
use super::source::{Origin, SAMPLE_ROWS, Text};
use crate::item::BodyBuf;
use crate::records::input::split_name;
use crate::{IdKind, Result};

const SPACED_IDS: &str =
    "the ids may have spaces in them; quote them, use tabs, or set `ReadOptions::id_column`";
const OPEN_QUOTE: &str = "a quote is not closed, so the rows after it were taken into its cell";
const CUT_SHORT: &str = "the last row is shorter than all others and has no line end, so the file seems to be cut short; if it is whole, end the line";
/// Those of the cells in a list from Meta's PDQ tools, which has no header.
const PDQ_NAMES: [&str; 3] = ["hash", "quality", "filename"];

pub struct Delimited<'a> {
    pub records: Records<'a>,
    pub schema: Schema,
    options: ReadOptions,
    columns: Columns,
    /// `None` before the first good row.
    least: Option<RowSize>,
}

/// What tells a row that was cut short.
#[derive(Clone, Copy)]
struct RowSize {
    cells: usize,
    /// Those of its last fingerprint.
    digits: usize,
}

#[derive(Default)]
struct Columns {
    fingerprint: usize,
    id: Option<usize>,
    count: usize,
    /// Meta's PDQ tools write `HASH,quality,filename`, and do not quote commas in the name.
    is_pdq: bool,
    is_escaped: bool,
    extras: Extras,
}

impl Columns {
    fn choose(sample: &Sample, delimiter: u8) -> Result<Self, String> {
        let Sample { names, rows, column_count: count, options } = *sample;
        let is_told = options.fingerprint_column.is_some() || options.id_column.is_some();
        let bare = Some(delimiter).filter(|_| names.is_none() && !is_told);
        let is_quality = |cell| String::from_utf8_lossy(cell).parse().is_ok_and(|q: u8| q <= 100);
        let pdq = rows.iter().filter(|row| row.cell(0).len() == 64 && !row.cell(2).is_empty());
        let pdq_rows = pdq.filter(|row| is_quality(row.cell(1))).count();
        let is_pdq = bare == Some(b',') && 2 * pdq_rows > rows.len();
        let pdq_names = PDQ_NAMES.map(Vec::from);
        let extras =
            Extras::find(&Sample { names: names.or(is_pdq.then_some(&pdq_names)), ..*sample })?;
        let (fingerprint, id) = if is_pdq { (0, Some(2)) } else { sample.choose()? };
        let may_go_on = |id| count > 2 && !sample.are_numbers(id) && id + 1 != fingerprint;
        if bare == Some(b' ') && id.is_some_and(may_go_on) {
            return Err(SPACED_IDS.into());
        }
        let unescapes = |cell| unescape_unless_path(&String::from_utf8_lossy(cell)).is_some();
        let is_escaped = delimiter == b'\t' && id.is_some_and(|id| sample.cells(id).all(unescapes));
        Ok(Self { fingerprint, id, count, is_pdq, is_escaped, extras })
    }
}

impl<'a> Delimited<'a> {
    pub fn new(
        origin: &Origin,
        start: &[u8],
        text: Text<'a>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let has_export_header = starts_with_header(start);
        let layout = match has_export_header {
            true => FileLayout::new(start, b'\t', options),
            false => FileLayout::choose(start, split_name(origin.path()).1 == "tsv", options),
        };
        let preamble = if has_export_header { 1 } else { layout.preamble() };
        let (above, rows) = layout.rows.split_at(preamble);
        let mut records = Records::new(text, layout.delimiter);
        for row in above {
            records.advance().map_err(|cause| origin.failed(row.line, cause))?;
            records.passed_over += 1;
        }
        let rows = &rows[..rows.len().min(SAMPLE_ROWS)];
        let mut names =
            above.last().and_then(|header| match has_export_header || rows.is_empty() {
                true => Some(header.cells.clone()),
                false => layout.names(header, rows),
            });
        let has_tabs = layout.delimiter == b'\t';
        let declaration =
            names.as_mut().and_then(|names| Declaration::of_table(names, rows, has_tabs));
        let completed = declaration.as_ref().map(|export| export.complete(options, DATA_IN_TEXT));
        let options = completed.as_ref().unwrap_or(options);

        let (mut schema, mut columns): (_, Columns) = Default::default();
        if let [first, ..] = rows {
            let column_count = names.as_ref().map_or(column_count(rows), Vec::len);
            let sample = &Sample { names: names.as_deref(), rows, column_count, options };
            let doubt = |cause| origin.invalid(first.line, cause);
            columns = Columns::choose(sample, layout.delimiter).map_err(doubt)?;
            schema = Schema::new(origin, sample, columns.fingerprint, columns.id)?;
        }
        let schema = schema.with_extras(&columns.extras, declaration);
        Ok(Self { records, schema, options: options.clone(), columns, least: None })
    }

    #[inline]
    pub fn next(
        &mut self,
        ids: IdKind,
        fingerprints: &mut RowFingerprints,
    ) -> io::Result<Option<Parsed>> {
        if !self.records.advance()? {
            return Ok(None);
        }
        let parsed = self.parse(ids, fingerprints);
        Ok(Some(parsed.and_then(|id| self.refuse_if_cut(fingerprints.size).map(|()| id))))
    }

    /// Of the row that was read last.
    pub fn extras(&self, row: &mut BodyBuf) -> Result<(), String> {
        self.columns.extras.parse(|&column: &usize| self.records.trimmed(column), row)
    }

    /// What is left of a value could pass for one that has lost its leading zeros.
    #[inline]
    fn refuse_if_cut(&mut self, fingerprint_bytes: usize) -> Result<(), String> {
        let Records { record, has_line_end, .. } = &self.records;
        let cell = record.get(self.columns.fingerprint);
        let last_value = &cell[memchr::memrchr(b',', cell).map_or(0, |comma| comma + 1)..];
        let digits = without_hex_prefix(split_label(unwrapped(last_value)).1).len();
        let size = RowSize { cells: record.len(), digits };
        let least = self.least.unwrap_or(size);
        self.least =
            Some(RowSize { cells: least.cells.min(size.cells), digits: least.digits.min(digits) });

        let ends_in_value = self.columns.fingerprint + 1 == size.cells;
        let is_cut = !has_line_end
            && (size.cells < least.cells.min(self.columns.count)
                || ends_in_value && self.schema.is_cut(digits, least.digits, fingerprint_bytes));
        if is_cut { Err(CUT_SHORT.into()) } else { Ok(()) }
    }

    #[inline]
    fn parse(&self, ids: IdKind, value: &mut RowFingerprints) -> Parsed {
        let Records { record, delimiter, .. } = &self.records;
        let (Columns { fingerprint, id, count, is_pdq, .. }, own) = (&self.columns, record.len());
        if own > *count && !is_pdq && record.iter().skip(*count).flatten().any(|b| *b > b' ') {
            return Err(format!(
                "the row has {own} cells, not {count}; quote one that holds the separator"
            ));
        }
        if own > 1 && record.bytes().contains(&b'\n') {
            let later = record.iter().flat_map(|cell| cell.split(|&byte| byte == b'\n').skip(1));
            let rows = later.filter(|line| line.contains(delimiter));
            let mut cells = rows.flat_map(|line| line.split(|byte| byte == delimiter));
            if cells.any(|cell| Cell::new(cell, &self.options).is_long()) {
                return Err(OPEN_QUOTE.into());
            }
        }
        self.schema.parse(record.get(*fingerprint), value)?;
        id.map(|column| parse_id(self.id_text(column)?, ids)).transpose()
    }

    fn id_text(&self, column: usize) -> Result<Cow<'_, str>, String> {
        let record = &self.records.record;
        let not_text = |id| format!("the id {} is not UTF-8; save the file as UTF-8", quoted(id));
        let as_text = |cell| str::from_utf8(cell).map_err(|_| not_text(cell));
        let cell = as_text(record.get(column))?;
        // The CSV parser sees no quote after a space.
        let spaced = cell.strip_prefix(' ').and_then(|cell| cell.trim().strip_prefix('"'));
        match spaced.and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell).trim() {
            "" => Err("the id is missing".into()),
            _ if self.columns.is_pdq => {
                let pieces: Result<Vec<_>, _> = record.iter().skip(column).map(as_text).collect();
                Ok(pieces?.join(",").trim().to_owned().into())
            }
            text if self.columns.is_escaped => {
                Ok(unescape_unless_path(text).unwrap_or(text.into()))
            }
            text => Ok(text.into()),
        }
    }
}
