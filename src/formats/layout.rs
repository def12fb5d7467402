//! Works out from the first rows how delimited text is laid out, as people and spreadsheets write it.

use std::io::Read;

use super::columns::{Row, Sample, is_known_name};
use super::escape::{is_file_name, unescape_unless_path};
use super::evidence::{Cell, DELIMITERS, Likeness, commonest};
use super::options::ReadOptions;
use super::records::Records;
use super::schema::Schema;
use super::source::{MAX_PREAMBLE, Origin, SAMPLE_ROWS};
use super::widths::Widths;
use crate::Result;
use crate::input::split_name;

/// Columns past these are never looked at.
const MAX_COLUMNS: usize = 4096;

pub struct Layout {
    pub delimiter: u8,
    /// The line of each row above the data.
    pub preamble: Vec<u64>,
    pub fingerprint: usize,
    pub id: Option<usize>,
    /// `None` if the id runs to the end of the row.
    pub column_count: Option<usize>,
    pub is_escaped: bool,
}

impl Layout {
    pub fn learn(
        origin: &Origin,
        sample: &[u8],
        options: &ReadOptions,
        widths: Widths,
    ) -> Result<(Schema, Self)> {
        let (delimiter, rows) = choose_delimiter(origin, sample, options, widths);
        let mut preamble = count_preamble(&rows, options);
        if preamble == 0 && has_header_of_hex_letters(&rows) {
            preamble = 1;
        }
        let (above, data) = rows.split_at(preamble);
        let preamble = above.iter().map(|row| row.line).collect();
        let mut layout = Self {
            delimiter,
            preamble,
            fingerprint: 0,
            id: None,
            column_count: Some(1),
            is_escaped: false,
        };
        let schema = match &data[..data.len().min(SAMPLE_ROWS)] {
            [] => Schema::EMPTY,
            data => layout.learn_columns(origin, above.last(), data, options)?,
        };
        Ok((schema, layout))
    }

    fn learn_columns(
        &mut self,
        origin: &Origin,
        above: Option<&Row>,
        rows: &[Row],
        options: &ReadOptions,
    ) -> Result<Schema> {
        let column_count = commonest_length(rows);
        // A row of one cell above wider ones is a title, unless it is a data frame's `,name`.
        let is_header =
            |row: &&Row| row.filled() > 1 || rows[0].filled() == 1 || row.cell(0).is_empty();
        let names = above.filter(is_header).map(|row| row.cells.as_slice());
        // R and pandas leave out the name of the column that numbers the rows.
        let is_numbered = Sample { names: None, rows, column_count }.are_numbers(0);
        let completed =
            names.filter(|names| is_numbered && names.len() > 1 && names.len() + 1 == column_count);
        let completed = completed.map(|names| [&[Vec::new()], names].concat());
        let names = completed.as_deref().or(names);
        let is_spaced = self.delimiter == b' ';
        let names = names.filter(|names| !is_spaced || names.len() == column_count);
        let sample = Sample { names, rows, column_count: names.map_or(column_count, <[_]>::len) };
        self.column_count = Some(sample.column_count);

        let is_told = options.fingerprint_column.is_some() || options.id_column.is_some();
        if self.delimiter == b',' && names.is_none() && !is_told && is_pdq(rows) {
            (self.fingerprint, self.id, self.column_count) = (0, Some(2), None);
        } else {
            let chosen =
                sample.choose(options).map_err(|doubt| origin.invalid(rows[0].line, doubt))?;
            (self.fingerprint, self.id) = chosen;
        }
        if is_spaced
            && names.is_none()
            && !is_told
            && column_count > 2
            && self.id.is_some_and(|id| !sample.are_numbers(id) && id + 1 != self.fingerprint)
        {
            let doubt = "the ids may have spaces in them; quote them, use tabs, or set `ReadOptions::id_column`";
            return Err(origin.invalid(rows[0].line, doubt));
        }
        let is_well_escaped =
            |cell: &[u8]| unescape_unless_path(&String::from_utf8_lossy(cell)).is_some();
        self.is_escaped = self.delimiter == b'\t'
            && self.id.is_some_and(|id| sample.cells(id).all(is_well_escaped));
        Schema::infer(origin, &sample, (self.fingerprint, self.id), options)
    }
}

fn split(sample: &[u8], delimiter: u8, widths: Widths) -> Vec<Row> {
    let (mut records, mut rows) = (Records::new(sample.chain(&b"\n"[..]), delimiter), Vec::new());
    while rows.len() < SAMPLE_ROWS + MAX_PREAMBLE && records.advance(|_| {}).unwrap_or(false) {
        let cells = records.record.iter().take(MAX_COLUMNS).map(<[u8]>::to_vec).collect();
        rows.push(Row { line: records.line(), cells, widths });
    }
    rows
}

impl Row {
    /// 2 if a cell looks like a fingerprint, 1 if one could be, and else 0.
    fn likeness(&self) -> usize {
        let likeness =
            |cell: Cell| usize::from(cell.likeness != Likeness::None) + usize::from(cell.is_long());
        self.cells.iter().map(|cell| likeness(Cell::new(cell, self.widths))).max().unwrap_or(0)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }
}

/// A name that ends in `.tsv` decides, then a header, and then the delimiter that leaves values
/// standing alone in the most rows.
fn choose_delimiter(
    origin: &Origin,
    sample: &[u8],
    options: &ReadOptions,
    widths: Widths,
) -> (u8, Vec<Row>) {
    let score = |(delimiter, rows): &(u8, Vec<Row>)| {
        // Spaces also split ordinary text, and so uncover names and numbers that mean nothing.
        let splits = *delimiter != b' '
            && 2 * rows.iter().filter(|row| row.cells.len() > 1).count() >= rows.len();
        let is_named = *delimiter == b'\t' && splits && split_name(origin.path()).1 == "tsv";
        // Ids hold commas and spaces far more often than bare tabs, which `export` escapes.
        let is_tabbed =
            *delimiter == b'\t' && rows.iter().all(|row| row.cells.len() > 1 && row.likeness() > 0);
        let is_headed = splits
            && known_header(rows, options)
                .is_some_and(|row| rows[row].cells.len() == commonest_length(&rows[row..]).max(2));
        (is_named || is_tabbed, is_headed, rows.iter().map(Row::likeness).sum::<usize>(), splits)
    };
    let candidates = DELIMITERS.into_iter().rev().filter(|d| *d == b'\t' || sample.contains(d));
    candidates
        .map(|delimiter| (delimiter, split(sample, delimiter, widths)))
        .max_by_key(score)
        .unwrap_or_default()
}

/// The last row above the fingerprints that holds a known name and no value.
fn known_header(rows: &[Row], options: &ReadOptions) -> Option<usize> {
    let above = rows.iter().take(MAX_PREAMBLE).take_while(|row| row.likeness() < 2).count();
    rows[..above].iter().rposition(|row| {
        row.likeness() == 0 && row.cells.iter().any(|cell| is_known_name(cell, options))
    })
}

/// How many rows stand above the data. The last of them may be a header.
fn count_preamble(rows: &[Row], options: &ReadOptions) -> usize {
    let top = &rows[..rows.len().min(MAX_PREAMBLE)];
    if let Some(header) = known_header(rows, options) {
        return header + 1;
    }
    let words = top.iter().take_while(|row| row.likeness() == 0).count();
    let (Some(data), Some(last)) = (rows.get(words), top[..words].last()) else { return 0 };
    // Rows in the shape of the data are bad data, unless they are a header and a title above it.
    let is_wide = |row: &Row| row.filled() >= data.filled().max(2);
    let is_data = |(position, row): (usize, &Row)| {
        let is_alike = is_wide(row) || row.cells.len() == data.cells.len().max(2) && !is_wide(last);
        is_alike
            && (position + 1 < words
                || row.cells.iter().any(|cell| is_file_name(cell) || cell.trim_ascii() == b"\\N"))
    };
    top[..words].iter().enumerate().position(is_data).unwrap_or(words)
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

/// Of equals, the least.
fn commonest_length(rows: &[Row]) -> usize {
    let mut lengths = Vec::from_iter(rows.iter().map(|row| row.cells.len()));
    lengths.sort_unstable();
    commonest(lengths.into_iter()).unwrap_or(0)
}

/// A header such as `a,b`, `,0` or `0,1`, which could pass for data but for the ids below it.
fn has_header_of_hex_letters(rows: &[Row]) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let (all, below) = (
        Sample { names: None, rows, column_count: 0 },
        Sample { names: None, rows: rest, column_count: 0 },
    );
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
