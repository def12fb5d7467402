//! The rows of CSV, TSV and their relatives.

use std::borrow::Cow;
use std::io;

use super::cell::Cell;
use super::columns::MainColumns;
use super::declared;
use super::extras::Extras;
use super::layout::{FileLayout, column_count};
use super::list::RowFingerprints;
use super::options::ReadOptions;
use super::records::Records;
use super::sample::{Sample, SampleRow};
use super::schema::{GoodRow, ParsedRow, Schema, parse_id};
use super::source::{Lines, Origin, SAMPLE_ROWS};
use crate::formats::declaration::DATA_IN_TEXT;
use crate::formats::escape::{quoted, unescape_unless_path};
use crate::formats::notation::{Labelled, without_hex_prefix};
use crate::message::{Message, Phrase, Setting, message};
use crate::patch::PatchBuf;
use crate::records::input::split_name;
use crate::{IdKind, Result};

const OPEN_QUOTE: &str = "a quote is not closed, so the rows after it were taken into its cell";
const CUT_SHORT: &str = "the last row is shorter than all others and has no line end, so the file seems to be cut short; if it is whole, end the line";

/// The columns of a list from Meta's PDQ tools, which has no header.
const PDQ_NAMES: [&str; 3] = ["hash", "quality", "filename"];
const PDQ_HASH: usize = 0;
const PDQ_QUALITY: usize = 1;
const PDQ_FILENAME: usize = 2;

pub struct DelimitedRows<'a> {
    pub records: Records<'a>,
    pub schema: Schema,
    options: ReadOptions,
    columns: Columns,
    /// The fewest cells and digits of any good row so far.
    least: Option<RowSize>,
}

/// What tells a row that was cut short.
#[derive(Clone, Copy)]
struct RowSize {
    cells: usize,
    /// The digits of its last fingerprint.
    digits: usize,
}

/// What the cells of each row are.
#[derive(Default)]
struct Columns {
    main: MainColumns,
    extras: Extras,
    count: usize,
    /// Meta's PDQ tools write `HASH,quality,filename`, and do not quote commas in the name.
    is_pdq: bool,
    /// Whether a backslash in an id starts an escape.
    is_escaped: bool,
}

impl Columns {
    /// The error is the cause of the doubt.
    fn choose(sample: &Sample, delimiter: u8) -> Result<Self, Message> {
        let Sample { names, rows, column_count: count, options } = *sample;
        let is_told = options.fingerprint_column.is_some() || options.id_column.is_some();
        let is_guessed = names.is_none() && !is_told;

        let pdq_rows = rows.iter().filter(|row| is_pdq_row(row)).count();
        if is_guessed && delimiter == b',' && 2 * pdq_rows > rows.len() {
            let names = PDQ_NAMES.map(Vec::from);
            let extras = Extras::find(&Sample { names: Some(&names), ..*sample })?;
            let main = MainColumns { fingerprint: PDQ_HASH, id: Some(PDQ_FILENAME) };
            return Ok(Self { main, extras, count, is_pdq: true, is_escaped: false });
        }

        let extras = Extras::find(sample)?;
        let main = MainColumns::choose(sample)?;
        let may_span_cells =
            |id| count > 2 && !sample.are_numbers(id) && id + 1 != main.fingerprint;
        if is_guessed && delimiter == b' ' && main.id.is_some_and(may_span_cells) {
            return Err(message![
                "the ids may have spaces in them; quote them, use tabs, or ",
                Phrase::Set(Setting::IdColumn),
            ]);
        }

        let unescapes = |cell| unescape_unless_path(&String::from_utf8_lossy(cell)).is_some();
        let is_escaped =
            delimiter == b'\t' && main.id.is_some_and(|id| sample.cells(id).all(unescapes));
        Ok(Self { main, extras, count, is_pdq: false, is_escaped })
    }
}

fn is_pdq_row(row: &SampleRow) -> bool {
    let quality = String::from_utf8_lossy(row.cell(PDQ_QUALITY)).parse::<u8>();
    row.cell(PDQ_HASH).len() == 64
        && quality.is_ok_and(|quality| quality <= 100)
        && !row.cell(PDQ_FILENAME).is_empty()
}

impl<'a> DelimitedRows<'a> {
    pub fn new(origin: &Origin, lines: Lines<'a>, options: &ReadOptions) -> Result<Self> {
        let has_export_header = declared::starts_with_header(lines.sample());
        let layout = if has_export_header {
            FileLayout::new(lines.sample(), b'\t', options)
        } else {
            let (_, extension) = split_name(origin.path());
            FileLayout::choose(lines.sample(), extension == "tsv", options)
        };
        let preamble = if has_export_header { 1 } else { layout.preamble() };
        let (above, rows) = layout.rows.split_at(preamble);
        let rows = &rows[..rows.len().min(SAMPLE_ROWS)];

        let mut records = Records::new(lines, layout.delimiter);
        for row in above {
            records.pass_over().map_err(|cause| origin.failed(row.line, cause))?;
        }

        let mut names = match above.last() {
            Some(header) if has_export_header || rows.is_empty() => Some(header.cells.clone()),
            Some(header) => layout.names(header, rows),
            None => None,
        };
        let has_tabs = layout.delimiter == b'\t';
        let declaration =
            names.as_mut().and_then(|names| declared::in_table(names, rows, has_tabs));
        let options = declared::complete(options, declaration.as_ref(), DATA_IN_TEXT);

        let mut columns = Columns::default();
        let mut schema = Schema::default();
        if let Some(first) = rows.first() {
            let column_count = names.as_ref().map_or(column_count(rows), Vec::len);
            let sample = Sample { names: names.as_deref(), rows, column_count, options: &options };
            let doubt = |cause| origin.invalid(first.line, cause);
            columns = Columns::choose(&sample, layout.delimiter).map_err(doubt)?;
            schema = Schema::new(origin, &sample, columns.main)?;
        }
        let schema = schema.with_extras(&columns.extras, declaration);
        Ok(Self { records, schema, options, columns, least: None })
    }

    #[inline]
    pub fn next(
        &mut self,
        ids: IdKind,
        fingerprints: &mut RowFingerprints,
    ) -> io::Result<Option<ParsedRow>> {
        if !self.records.advance()? {
            return Ok(None);
        }
        Ok(Some(self.parse(ids, fingerprints)))
    }

    /// Fills in the attributes and the data of the row that was read last.
    pub fn extras(&self, patch: &mut PatchBuf) -> Result<(), String> {
        self.columns.extras.parse(|&column: &usize| Some(self.records.trimmed(column)), patch)
    }

    #[inline]
    fn parse(&mut self, ids: IdKind, fingerprints: &mut RowFingerprints) -> ParsedRow {
        if self.has_surplus_cells() {
            let cells = self.records.record.len();
            let count = self.columns.count;
            let cause = format!(
                "the row has {cells} cells, not {count}; quote one that holds the separator"
            );
            return Err(cause.into());
        }
        if self.has_swallowed_rows() {
            return Err(OPEN_QUOTE.into());
        }

        let main = self.columns.main;
        self.schema.parse(self.records.record.get(main.fingerprint), fingerprints)?;
        let id = match main.id {
            Some(column) => Some(parse_id(self.id_text(column)?, ids)?),
            None => None,
        };
        self.refuse_if_cut(fingerprints.size)?;
        Ok(GoodRow { id })
    }

    /// Whether the record has anything but blanks past the last column.
    #[inline]
    fn has_surplus_cells(&self) -> bool {
        let record = &self.records.record;
        let count = self.columns.count;
        record.len() > count
            && !self.columns.is_pdq
            && record.iter().skip(count).flatten().any(|&byte| byte > b' ')
    }

    /// Whether a cell goes on over lines that look like rows with fingerprints.
    #[inline]
    fn has_swallowed_rows(&self) -> bool {
        let Records { record, delimiter, .. } = &self.records;
        if record.len() <= 1 || !record.bytes().contains(&b'\n') {
            return false;
        }
        let later_lines = record.iter().flat_map(|cell| cell.split(|&byte| byte == b'\n').skip(1));
        let rows = later_lines.filter(|line| line.contains(delimiter));
        let mut cells = rows.flat_map(|line| line.split(|byte| byte == delimiter));
        cells.any(|cell| Cell::new(cell, &self.options).is_long())
    }

    /// What is left of a value could pass for one that has lost its leading zeros.
    #[inline]
    fn refuse_if_cut(&mut self, fingerprint_bytes: usize) -> Result<(), &'static str> {
        let Records { record, has_line_end, .. } = &self.records;
        let column = self.columns.main.fingerprint;
        let cell = record.get(column);
        let last_value = &cell[memchr::memrchr(b',', cell).map_or(0, |comma| comma + 1)..];
        let digits = without_hex_prefix(Labelled::of(last_value).value).len();
        let cells = record.len();

        let least = self.least.unwrap_or(RowSize { cells, digits });
        self.least =
            Some(RowSize { cells: least.cells.min(cells), digits: least.digits.min(digits) });
        if *has_line_end {
            return Ok(());
        }

        let lacks_cells = cells < least.cells.min(self.columns.count);
        let ends_in_value = column + 1 == cells;
        let lacks_digits =
            ends_in_value && self.schema.is_cut(digits, least.digits, fingerprint_bytes);
        if lacks_cells || lacks_digits { Err(CUT_SHORT) } else { Ok(()) }
    }

    fn id_text(&self, column: usize) -> Result<Cow<'_, str>, String> {
        let record = &self.records.record;
        let not_text = |id| format!("the id {} is not UTF-8; save the file as UTF-8", quoted(id));
        let as_text = |cell| str::from_utf8(cell).map_err(|_| not_text(cell));
        let cell = as_text(record.get(column))?;
        let text = inside_late_quotes(cell).unwrap_or(cell).trim();

        if text.is_empty() {
            Err("the id is missing".into())
        } else if self.columns.is_pdq {
            let pieces: Vec<_> =
                record.iter().skip(column).map(as_text).collect::<Result<_, _>>()?;
            Ok(pieces.join(",").trim().to_owned().into())
        } else if self.columns.is_escaped {
            Ok(unescape_unless_path(text).unwrap_or(text.into()))
        } else {
            Ok(text.into())
        }
    }
}

/// What a cell has between quotes that open after a space, where the CSV parser sees none.
#[inline]
fn inside_late_quotes(cell: &str) -> Option<&str> {
    cell.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"')
}
