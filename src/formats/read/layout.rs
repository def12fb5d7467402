//! The separator of delimited text, and where its data starts.

use super::cell::{Cell, DELIMITERS, Likeness};
use super::columns::{is_extra_name, is_known_name};
use super::options::ReadOptions;
use super::records::Records;
use super::sample::SampleRow;
use super::source::{Lines, MAX_PREAMBLE, MAX_SAMPLE_LINES, sampled};
use super::values::commonest;
use crate::formats::escape::is_file_name;

/// Columns past these are never looked at.
const MAX_COLUMNS: usize = 4096;

/// How surely a cell is a fingerprint. A row has the highest grade of its cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    None,
    Faint,
    Short,
    Long,
}

impl Grade {
    fn of_cell(cell: &[u8], options: &ReadOptions) -> Self {
        match Cell::new(cell, options).likeness {
            Likeness::None => Self::None,
            // A name such as `face` is hex too.
            Likeness::ShortHex | Likeness::Base64 | Likeness::Long
                if is_extra_name(cell, options) =>
            {
                Self::None
            }
            Likeness::Faint => Self::Faint,
            Likeness::Digits | Likeness::ShortHex | Likeness::Base64 => Self::Short,
            Likeness::Long | Likeness::Spoiled => Self::Long,
        }
    }
}

/// How well a separator fits a file. Each field counts only where those before it are equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// It is a tab, and the file's name or every row agrees.
    is_sure_tab: bool,
    /// It uncovers a known header, as wide as the rows below.
    is_headed: bool,
    /// The points for values that stand alone in their cells, without the faint ones.
    plain_points: u32,
    splits_most_rows: bool,
    /// The same points with the faint values.
    all_points: u32,
}

/// The first rows of a file, as one separator splits them.
pub struct FileLayout<'a> {
    pub delimiter: u8,
    pub rows: Vec<SampleRow>,
    /// The grade of each row.
    grades: Vec<Grade>,
    options: &'a ReadOptions,
}

impl<'a> FileLayout<'a> {
    /// A name that ends in `.tsv` decides, then a header, and then the separator that leaves values
    /// standing alone in the most rows.
    pub fn choose(sample: &[u8], is_tsv: bool, options: &'a ReadOptions) -> Self {
        let [tab, others @ ..] = DELIMITERS;
        let mut best = Self::new(sample, tab, options);
        for delimiter in others.into_iter().filter(|delimiter| sample.contains(delimiter)) {
            let layout = Self::new(sample, delimiter, options);
            if layout.fit(is_tsv) > best.fit(is_tsv) {
                best = layout;
            }
        }
        best
    }

    pub fn new(sample: &[u8], delimiter: u8, options: &'a ReadOptions) -> Self {
        let mut records = Records::new(Lines::of_sample(sample), delimiter);
        let mut rows = Vec::new();
        let mut grades = Vec::new();
        while rows.len() < MAX_SAMPLE_LINES && records.advance().unwrap_or(false) {
            let cells = Vec::from_iter(records.record.iter().take(MAX_COLUMNS).map(sampled));
            let grade = cells.iter().map(|cell| Grade::of_cell(cell, options)).max();
            grades.push(grade.unwrap_or(Grade::None));
            rows.push(SampleRow { line: records.line, cells });
        }
        Self { delimiter, rows, grades, options }
    }

    fn fit(&self, is_tsv: bool) -> Fit {
        let rows = &self.rows;
        let split_rows = rows.iter().filter(|row| row.cells.len() > 1).count();
        // Spaces also split ordinary text, and so uncover names and numbers that mean nothing.
        let splits_most_rows = self.delimiter != b' ' && 2 * split_rows >= rows.len();
        // Ids hold commas and spaces far more often than bare tabs, which `export` escapes.
        let all_rows_agree = split_rows == rows.len() && !self.grades.contains(&Grade::None);
        let name_agrees = is_tsv && splits_most_rows;
        let fits_below =
            |header: usize| rows[header].cells.len() == column_count(&rows[header..]).max(2);
        Fit {
            is_sure_tab: self.delimiter == b'\t' && (name_agrees || all_rows_agree),
            is_headed: splits_most_rows && self.known_header().is_some_and(fits_below),
            plain_points: self.points_above(Grade::Faint),
            splits_most_rows,
            all_points: self.points_above(Grade::None),
        }
    }

    /// Each row earns a point for every grade that it stands above `floor`.
    fn points_above(&self, floor: Grade) -> u32 {
        self.grades.iter().map(|&grade| (grade as u32).saturating_sub(floor as u32)).sum()
    }

    /// How many of the top rows have at most this grade.
    fn top_rows(&self, highest: Grade) -> usize {
        self.grades.iter().take(MAX_PREAMBLE).take_while(|&&grade| grade <= highest).count()
    }

    /// The last row above the fingerprints that holds a known name and no value.
    fn known_header(&self) -> Option<usize> {
        (0..self.top_rows(Grade::Short)).rfind(|&row| {
            self.grades[row] <= Grade::Faint
                && self.rows[row].cells.iter().any(|cell| is_known_name(cell, self.options))
        })
    }

    /// How many rows stand above the data. The last of them may be a header.
    pub fn preamble(&self) -> usize {
        if let Some(header) = self.known_header() {
            return header + 1;
        }
        let has_plain_values = commonest(self.grades.iter().rev()) > Some(&Grade::Faint);
        let word_rows = self.top_rows(if has_plain_values { Grade::Faint } else { Grade::None });
        let (above, below) = self.rows.split_at(word_rows);
        let (Some(last_above), Some(data)) = (above.last(), below.first()) else {
            return usize::from(self.has_header_of_hex_digits());
        };

        // Rows in the shape of the data are bad data, unless they are a header and a title above it.
        let is_wide = |row: &SampleRow| row.filled_cells() >= data.filled_cells().max(2);
        let is_no_name = |cell: &Vec<u8>| is_file_name(cell) || cell.trim_ascii() == b"\\N";
        let is_bad_data = |row: &SampleRow| {
            let is_alike = row.cells.len() == data.cells.len().max(2) && !is_wide(last_above);
            let is_no_header = row.line < last_above.line || row.cells.iter().any(is_no_name);
            (is_wide(row) || is_alike) && is_no_header
        };
        above.iter().position(is_bad_data).unwrap_or(word_rows)
    }

    /// The cells of the row above the data, if that is a header.
    pub fn names(&self, above: &SampleRow, data: &[SampleRow]) -> Option<Vec<Vec<u8>>> {
        let mut names = above.cells.clone();
        let count = column_count(data);
        // R and pandas leave out the name of the column that numbers the rows.
        let lacks_one_name = count > 2 && names.len() + 1 == count;
        if lacks_one_name && data.iter().all(|row| row.is_number_or_empty(0)) {
            names.insert(0, Vec::new());
        }

        // A row of one cell above wider ones is a title, unless it is a data frame's `,name`.
        let is_title =
            above.filled_cells() < 2 && data[0].filled_cells() != 1 && !above.cell(0).is_empty();
        let is_sentence = self.delimiter == b' ' && names.len() != count;
        (!is_title && !is_sentence).then_some(names)
    }

    /// Whether the first row is a header such as `a,b`, `,0` or `0,1`, which could pass for data but
    /// for the ids below it.
    fn has_header_of_hex_digits(&self) -> bool {
        let [first, rest @ ..] = &self.rows[..] else { return false };
        if first.cells.len() < 2 || rest.len() < 2 {
            return false;
        }
        let is_short = first.cells.iter().all(|cell| cell.trim_ascii().len() <= 4);
        let rest_is_long = self.grades[1..].iter().all(|&grade| grade == Grade::Long);
        if !is_short || !rest_is_long {
            return false;
        }

        let are_numbers_below = |column| rest.iter().all(|row| row.is_number_or_empty(column));
        let is_name_above_numbers = |column| {
            let is_number = !first.cell(column).is_empty() && first.is_number_or_empty(column);
            !is_number && !rest[0].cell(column).is_empty() && are_numbers_below(column)
        };
        let counts_columns =
            first.cell(0) == b"0" && first.cell(1) == b"1" && !are_numbers_below(0);
        counts_columns || (0..first.cells.len()).any(is_name_above_numbers)
    }
}

/// The number of cells that most rows have; of equals, the least.
pub fn column_count(rows: &[SampleRow]) -> usize {
    let mut lengths = Vec::from_iter(rows.iter().map(|row| row.cells.len()));
    lengths.sort_unstable();
    commonest(lengths.into_iter()).unwrap_or(0)
}
