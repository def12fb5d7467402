//! CSV, TSV and their relatives, as people and spreadsheets write them.

use std::borrow::Cow;
use std::io::{self, Read};

use csv::ByteRecord;

use super::ReadOptions;
use super::columns::{Row, Sample, is_known_name};
use super::escape::{quoted, unescape};
use super::evidence::{Cell, Kind};
use super::notation::unwrapped;
use super::source::{MAX_PREAMBLE, Origin, SAMPLE_ROWS, Text};
use super::table::{Parsed, Schema, parse_id};
use crate::{Id, Result};

/// In order of preference, should several split the rows equally well.
const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// Columns past these are never looked at.
const MAX_COLUMNS: usize = 4096;

/// Splits text into records that are not blank.
struct Records<R> {
    csv: csv::Reader<R>,
    delimiter: u8,
    record: ByteRecord,
}

impl<R: Read> Records<R> {
    fn new(text: R, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        // With `\n` alone as the terminator, line numbers are exact; `\r` is trimmed as a space.
        builder
            .delimiter(delimiter)
            .terminator(csv::Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true);
        Self {
            csv: builder.buffer_capacity(64 << 10).from_reader(text),
            delimiter,
            record: ByteRecord::new(),
        }
    }

    #[inline]
    fn advance(&mut self, mut start_row: impl FnMut(&mut R)) -> io::Result<bool> {
        loop {
            start_row(self.csv.get_mut());
            let has_record = self.csv.read_byte_record(&mut self.record).map_err(|error| {
                match error.into_kind() {
                    csv::ErrorKind::Io(cause) => cause,
                    other => io::Error::other(format!("{other:?}")),
                }
            })?;
            if has_record && self.delimiter == b' ' {
                self.record =
                    self.record.iter().filter(|cell| !cell.trim_ascii().is_empty()).collect();
            }
            let text = self.record.as_slice();
            if !has_record || !(text.trim_ascii().is_empty() || is_frame(text)) {
                return Ok(has_record);
            }
        }
    }

    /// The line on which the current record starts.
    fn line(&self) -> u64 {
        let inner_breaks = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count();
        self.csv.position().line().saturating_sub(1 + inner_breaks as u64).max(1)
    }
}

fn split(sample: &[u8], delimiter: u8) -> Vec<Row> {
    let (mut records, mut rows) = (Records::new(sample.chain(&b"\n"[..]), delimiter), Vec::new());
    while rows.len() < SAMPLE_ROWS + MAX_PREAMBLE && records.advance(|_| {}).unwrap_or(false) {
        let cells = records.record.iter().take(MAX_COLUMNS).map(<[u8]>::to_vec).collect();
        rows.push(Row { line: records.line(), cells });
    }
    rows
}

impl Row {
    /// 2 if a cell looks like a fingerprint, 1 if one could be, and else 0.
    fn likeness(&self) -> usize {
        let likeness =
            |cell: Cell| usize::from(cell.kind != Kind::Other) + usize::from(cell.is_long());
        self.cells.iter().map(|cell| likeness(Cell::new(cell))).max().unwrap_or(0)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }
}

/// The delimiter that leaves fingerprints standing alone in the most rows.
fn choose_delimiter(sample: &[u8]) -> (u8, Vec<Row>) {
    let score = |(delimiter, rows): &(u8, Vec<Row>)| {
        // Spaces also split ordinary text, and so uncover numbers that mean nothing.
        let likeness: usize = rows.iter().map(Row::likeness).sum();
        let splits = *delimiter != b' '
            && 2 * rows.iter().filter(|row| row.cells.len() > 1).count() >= rows.len();
        // Ids hold commas and spaces far more often than bare tabs, which `export` escapes.
        let is_tabbed =
            *delimiter == b'\t' && rows.iter().all(|row| row.cells.len() > 1 && row.likeness() > 0);
        (is_tabbed, likeness, splits)
    };
    let candidates = DELIMITERS.into_iter().rev().filter(|d| *d == b'\t' || sample.contains(d));
    candidates
        .map(|delimiter| (delimiter, split(sample, delimiter)))
        .max_by_key(score)
        .unwrap_or_default()
}

/// How many rows stand above the data. The last of them may be a header.
fn count_preamble(rows: &[Row], options: &ReadOptions) -> usize {
    let top = &rows[..rows.len().min(MAX_PREAMBLE)];
    let above_fingerprints = top.iter().take_while(|row| row.likeness() < 2).count();
    let is_known = |row: &Row| {
        row.likeness() == 0 && row.cells.iter().any(|cell| is_known_name(cell, options))
    };
    if let Some(header) = top[..above_fingerprints].iter().rposition(is_known) {
        return header + 1;
    }
    let words = top.iter().take_while(|row| row.likeness() == 0).count();
    let (Some(data), Some(last)) = (rows.get(words), top[..words].last()) else { return 0 };
    // Rows in the shape of the data are bad data, unless they are a header and a title above it.
    let is_wide = |row: &Row| row.filled() >= data.filled().max(2);
    let is_data = |(position, row): (usize, &Row)| {
        let is_alike = is_wide(row) || row.cells.len() == data.cells.len().max(2) && !is_wide(last);
        is_alike && (position + 1 < words || row.cells.iter().any(|cell| is_file_name(cell)))
    };
    top[..words].iter().enumerate().position(is_data).unwrap_or(words)
}

fn is_file_name(cell: &[u8]) -> bool {
    cell.contains(&b'/')
        || cell.windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic())
}

/// The rules and the `(3 rows)` with which SQL clients frame a table.
fn is_frame(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let is_rule = text.len() >= 3 && text.iter().all(|byte| b"-+ ".contains(byte));
    is_rule || text.starts_with(b"(") && (text.ends_with(b"rows)") || text.ends_with(b"row)"))
}

/// Meta's PDQ tools write `HASH,quality,filename`, and do not quote commas in the name.
fn is_pdq(rows: &[Row]) -> bool {
    let is_quality = |cell: &[u8]| {
        str::from_utf8(cell).is_ok_and(|text| text.parse::<u8>().is_ok_and(|q| q <= 100))
    };
    let is_line =
        |row: &&Row| row.cell(0).len() == 64 && is_quality(row.cell(1)) && !row.cell(2).is_empty();
    2 * rows.iter().filter(is_line).count() > rows.len()
}

fn commonest_width(rows: &[Row]) -> usize {
    let mut widths: Vec<usize> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).rev().max_by_key(|same| same.len()).map_or(0, |same| same[0])
}

pub struct Delimited<'a> {
    records: Records<Text<'a>>,
    pub schema: Schema,
    fingerprint: usize,
    id: Option<usize>,
    /// The cells in a row; `None` if the id runs to the end of the row.
    width: Option<usize>,
    is_escaped: bool,
}

impl<'a> Delimited<'a> {
    pub fn new(
        origin: &Origin,
        sample: &[u8],
        text: Text<'a>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (delimiter, rows) = choose_delimiter(sample);
        let mut reader = Self {
            records: Records::new(text, delimiter),
            schema: Schema::EMPTY,
            fingerprint: 0,
            id: None,
            width: Some(1),
            is_escaped: false,
        };
        let mut preamble = count_preamble(&rows, options);
        if preamble == 0 && has_header_of_hex_letters(&rows) {
            preamble = 1;
        }
        let (above, data) = rows.split_at(preamble);
        if !data.is_empty() {
            reader.learn(origin, above.last(), &data[..data.len().min(SAMPLE_ROWS)], options)?;
        }
        for row in above {
            reader
                .records
                .advance(Text::start_row)
                .map_err(|cause| origin.failed(row.line, cause))?;
        }
        Ok(reader)
    }

    fn learn(
        &mut self,
        origin: &Origin,
        above: Option<&Row>,
        rows: &[Row],
        options: &ReadOptions,
    ) -> Result<()> {
        let width = commonest_width(rows);
        // A row of one cell above wider ones is a title, unless it is a data frame's `,name`.
        let is_header =
            |row: &&Row| row.filled() > 1 || rows[0].filled() == 1 || row.cell(0).is_empty();
        let names = above.filter(is_header).map(|row| row.cells.as_slice());
        // R and pandas leave out the name of the column that numbers the rows.
        let is_numbered = Sample { names: None, rows, width }.are_numbers(0);
        let completed =
            names.filter(|names| is_numbered && names.len() > 1 && names.len() + 1 == width);
        let completed = completed.map(|names| [&[Vec::new()], names].concat());
        let names = completed.as_deref().or(names);
        let is_spaced = self.records.delimiter == b' ';
        let names = names.filter(|names| !is_spaced || names.len() == width);
        let sample = Sample { names, rows, width: names.map_or(width, <[_]>::len) };
        self.width = Some(sample.width);

        let is_told = options.fingerprint_column.is_some() || options.id_column.is_some();
        if self.records.delimiter == b',' && names.is_none() && !is_told && is_pdq(rows) {
            (self.fingerprint, self.id, self.width) = (0, Some(2), None);
        } else {
            let chosen =
                sample.choose(options).map_err(|doubt| origin.invalid(rows[0].line, doubt))?;
            (self.fingerprint, self.id) = chosen;
        }
        if is_spaced
            && names.is_none()
            && !is_told
            && width > 2
            && self.id.is_some_and(|id| !sample.are_numbers(id) && id + 1 != self.fingerprint)
        {
            let doubt =
                "the ids may have spaces in them; quote them, use tabs, or pass --id-column";
            return Err(origin.invalid(rows[0].line, doubt));
        }
        self.schema = Schema::infer(origin, &sample, (self.fingerprint, self.id), options)?;
        let is_well_escaped = |cell: &[u8]| unescape(&String::from_utf8_lossy(cell)).is_some();
        self.is_escaped = self.records.delimiter == b'\t'
            && self.id.is_some_and(|id| sample.cells(id).all(is_well_escaped));
        Ok(())
    }

    /// The line on which the current row starts.
    pub fn line(&self, is_complete: bool) -> u64 {
        let start = self.records.record.position().map_or(1, csv::Position::line);
        if is_complete { self.records.line() } else { start }
    }

    #[inline]
    pub fn next<I: Id>(&mut self, bits: u32) -> io::Result<Option<Parsed<I>>> {
        Ok(self.records.advance(Text::start_row)?.then(|| self.parse(bits)))
    }

    #[inline]
    fn parse<I: Id>(&self, bits: u32) -> Parsed<I> {
        let record = &self.records.record;
        if record.len() > 1 {
            self.check_shape()?;
        }
        let cell = unwrapped(record.get(self.fingerprint).unwrap_or_default());
        let fingerprint = self.schema.notation.parse(cell, bits)?;
        Ok((self.id.map(|column| parse_id(self.id_text(column)?)).transpose()?, fingerprint))
    }

    fn check_shape(&self) -> Result<(), String> {
        let Records { record, delimiter, .. } = &self.records;
        if let Some(width) = self.width
            && record.len() > width
            && record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(format!(
                "the row has {} cells, not {width}; quote a cell that holds the separator",
                record.len()
            ));
        }
        if record.as_slice().contains(&b'\n') {
            let later_lines =
                record.iter().flat_map(|cell| cell.split(|&byte| byte == b'\n').skip(1));
            let mut swallowed = later_lines.filter(|line| line.contains(delimiter));
            if swallowed.any(|line| {
                line.split(|byte| byte == delimiter).any(|cell| Cell::new(cell).is_long())
            }) {
                return Err(
                    "a quote is not closed, so the rows after it were taken into its cell".into()
                );
            }
        }
        Ok(())
    }

    fn id_text(&self, column: usize) -> Result<Cow<'_, str>, String> {
        let record = &self.records.record;
        let as_text = |cell| {
            str::from_utf8(cell).map_err(|_| {
                format!("the id {} is not UTF-8; save the file as UTF-8", quoted(cell))
            })
        };
        let cell = as_text(record.get(column).unwrap_or_default())?;
        // The CSV parser sees no quote after a space.
        let unquoted = cell
            .strip_prefix(' ')
            .and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
        let text = unquoted.unwrap_or(cell).trim();
        if text.is_empty() {
            Err("the id is missing".into())
        } else if self.width.is_none() {
            let pieces = record.iter().skip(column).map(as_text).collect::<Result<Vec<_>, _>>()?;
            Ok(pieces.join(",").trim().to_owned().into())
        } else {
            Ok(self.is_escaped.then(|| unescape(text)).flatten().unwrap_or(text.into()))
        }
    }
}

/// A header such as `a,b`, `,0` or `0,1`, which could pass for data but for the ids below it.
fn has_header_of_hex_letters(rows: &[Row]) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let (all, below) =
        (Sample { names: None, rows, width: 0 }, Sample { names: None, rows: rest, width: 0 });
    let is_numbered = |column| {
        below.are_numbers(column) && (first.cell(column).is_empty() || !all.are_numbers(column))
    };
    let is_counting = first.cell(0) == b"0" && first.cell(1) == b"1" && !below.are_numbers(0);
    let is_short = |cell: &Vec<u8>| cell.trim_ascii().len() <= 4;
    first.cells.len() > 1
        && first.cells.iter().all(is_short)
        && rest.len() > 1
        && rest.iter().all(|row| row.likeness() == 2)
        && (is_counting
            || (0..first.cells.len())
                .any(|column| !rest[0].cell(column).is_empty() && is_numbered(column)))
}
