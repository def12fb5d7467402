//! The separator of delimited text, and where its data starts.

use std::cmp::max_by_key;

use super::cell::{Cell, DELIMITERS, Likeness};
use super::columns::{Row, is_extra_name, is_known_name};
use super::escape::is_file_name;
use super::options::ReadOptions;
use super::records::Records;
use super::source::{MAX_PREAMBLE, SAMPLE_ROWS, Text, sampled};
use super::values::commonest;

/// Columns past these are never looked at.
const MAX_COLUMNS: usize = 4096;

/// A row's grade is that of its likest cell.
const FAINT: u8 = 1;
const SHORT: u8 = 2;
const LONG: u8 = 3;

/// The first rows of a file, as one separator splits them.
pub struct FileLayout<'a> {
    pub delimiter: u8,
    pub rows: Vec<Row>,
    grades: Vec<u8>,
    options: &'a ReadOptions,
}

impl<'a> FileLayout<'a> {
    /// A name that ends in `.tsv` decides, then a header, and then the separator that leaves values
    /// standing alone in the most rows.
    pub fn choose(sample: &[u8], is_tsv: bool, options: &'a ReadOptions) -> Self {
        let score = |layout: &Self| {
            let Self { delimiter, rows, grades, .. } = layout;
            let split = rows.iter().filter(|row| row.cells.len() > 1).count();
            // Spaces also split ordinary text, and so uncover names and numbers that mean nothing.
            let splits = *delimiter != b' ' && 2 * split >= rows.len();
            // Ids hold commas and spaces far more often than bare tabs, which `export` escapes.
            let is_tabbed = is_tsv && splits || split == rows.len() && !grades.contains(&0);
            let fits = |row: usize| rows[row].cells.len() == column_count(&rows[row..]).max(2);
            let above = |low| grades.iter().map(|g| u32::from(g.saturating_sub(low))).sum::<u32>();
            let is_headed = splits && layout.known_header().is_some_and(fits);
            (*delimiter == b'\t' && is_tabbed, is_headed, above(FAINT), splits, above(0))
        };
        let others = DELIMITERS[1..].iter().filter(|delimiter| sample.contains(delimiter));
        let better = |best, &other| max_by_key(Self::new(sample, other, options), best, score);
        others.fold(Self::new(sample, b'\t', options), better)
    }

    pub fn new(sample: &[u8], delimiter: u8, options: &'a ReadOptions) -> Self {
        let mut records = Records::new(Text::of_sample(sample), delimiter);
        let (mut rows, mut grades) = (Vec::new(), Vec::new());
        let grade = |cell: &Vec<u8>| match Cell::new(cell, options).likeness {
            Likeness::None => 0,
            // A name such as `face` is hex too.
            Likeness::ShortHex | Likeness::Base64 | Likeness::Long
                if is_extra_name(cell, options) =>
            {
                0
            }
            Likeness::Faint => FAINT,
            Likeness::Long | Likeness::Spoiled => LONG,
            _ => SHORT,
        };
        while rows.len() < SAMPLE_ROWS + MAX_PREAMBLE && records.advance().unwrap_or(false) {
            let cells = Vec::from_iter(records.record.iter().take(MAX_COLUMNS).map(sampled));
            grades.push(cells.iter().map(grade).max().unwrap_or(0));
            rows.push(Row { line: records.line, cells });
        }
        Self { delimiter, rows, grades, options }
    }

    /// How many of the top rows have at most this grade.
    fn top_rows(&self, most: u8) -> usize {
        self.grades.iter().take(MAX_PREAMBLE).take_while(|&&grade| grade <= most).count()
    }

    /// The last row above the fingerprints that holds a known name and no value.
    fn known_header(&self) -> Option<usize> {
        let is_named = |row: &Row| row.cells.iter().any(|cell| is_known_name(cell, self.options));
        (0..self.top_rows(SHORT)).rfind(|&r| self.grades[r] <= FAINT && is_named(&self.rows[r]))
    }

    /// How many rows stand above the data. The last of them may be a header.
    pub fn preamble(&self) -> usize {
        if let Some(header) = self.known_header() {
            return header + 1;
        }
        let has_plain_values = commonest(self.grades.iter().rev()) > Some(&FAINT);
        let words = self.top_rows(if has_plain_values { FAINT } else { 0 });
        let (Some(data), Some(last)) = (self.rows.get(words), self.rows[..words].last()) else {
            return usize::from(self.has_header_of_hex_digits());
        };
        // Rows in the shape of the data are bad data, unless they are a header and a title above it.
        let is_wide = |row: &Row| filled(row) >= filled(data).max(2);
        let is_alike = |row: &Row| row.cells.len() == data.cells.len().max(2) && !is_wide(last);
        let is_no_name = |cell: &Vec<u8>| is_file_name(cell) || cell.trim_ascii() == b"\\N";
        let is_no_header = |row: &Row| row.line < last.line || row.cells.iter().any(is_no_name);
        let is_data = |row: &Row| (is_wide(row) || is_alike(row)) && is_no_header(row);
        self.rows[..words].iter().position(is_data).unwrap_or(words)
    }

    /// The cells of the row above the data, if that is a header.
    pub fn names(&self, above: &Row, data: &[Row]) -> Option<Vec<Vec<u8>>> {
        let (mut names, count) = (above.cells.clone(), column_count(data));
        // R and pandas leave out the name of the column that numbers the rows.
        if count > 2 && names.len() + 1 == count && data.iter().all(|r| r.is_number_or_empty(0)) {
            names.insert(0, Vec::new());
        }
        // A row of one cell above wider ones is a title, unless it is a data frame's `,name`.
        let is_title = filled(above) < 2 && filled(&data[0]) != 1 && !above.cell(0).is_empty();
        (!is_title && (self.delimiter != b' ' || names.len() == count)).then_some(names)
    }

    /// One such as `a,b`, `,0` or `0,1`, which could pass for data but for the ids below it.
    fn has_header_of_hex_digits(&self) -> bool {
        let [first, rest @ ..] = &self.rows[..] else { return false };
        let are_numbers = |column| rest.iter().all(|row| row.is_number_or_empty(column));
        let is_number = |column| !first.cell(column).is_empty() && first.is_number_or_empty(column);
        let names_numbers = |c| !rest[0].cell(c).is_empty() && are_numbers(c) && !is_number(c);
        let is_counting = first.cell(0) == b"0" && first.cell(1) == b"1" && !are_numbers(0);
        first.cells.len().min(rest.len()) > 1
            && first.cells.iter().all(|cell| cell.trim_ascii().len() <= 4)
            && self.grades[1..].iter().all(|&grade| grade == LONG)
            && (is_counting || (0..first.cells.len()).any(names_numbers))
    }
}

fn filled(row: &Row) -> usize {
    row.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

/// That of most rows; of equals, the least.
pub fn column_count(rows: &[Row]) -> usize {
    let mut lengths = Vec::from_iter(rows.iter().map(|row| row.cells.len()));
    lengths.sort_unstable();
    commonest(lengths.into_iter()).unwrap_or(0)
}
