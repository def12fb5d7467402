//! The first rows of a table, which decide how all of it is read, and finding columns in them.

use std::collections::HashSet;

use super::cell::Cell;
use super::options::{Column, ReadOptions};
use super::values::ColumnValues;
use crate::formats::escape::quoted;
use crate::id::plain_number;

/// A message lists at most this many columns.
const LISTED_COLUMNS: usize = 12;

pub struct SampleRow {
    /// The line on which it starts, from 1.
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
}

impl SampleRow {
    /// The cell without the spaces around it. It is empty if the row ends before that column.
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| cell.trim_ascii())
    }

    /// How many of its cells are not blank.
    pub fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }

    pub fn is_number_or_empty(&self, column: usize) -> bool {
        let text = str::from_utf8(self.cell(column)).map(str::trim);
        text.is_ok_and(|text| text.is_empty() || plain_number(text).is_some())
    }
}

/// The first rows of a file, under their header if they have one. Columns count from 0.
pub struct Sample<'a> {
    pub names: Option<&'a [Vec<u8>]>,
    pub rows: &'a [SampleRow],
    pub column_count: usize,
    pub options: &'a ReadOptions,
}

impl Sample<'_> {
    pub fn name(&self, column: usize) -> Option<&[u8]> {
        Some(self.names?.get(column)?.trim_ascii())
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().map(move |row| row.cell(column))
    }

    pub fn values(&self, column: usize) -> ColumnValues<'_> {
        let cells = self.cells(column).map(|cell| Cell::new(cell, self.options)).collect();
        ColumnValues { cells }
    }

    /// Whether the column has nothing but plain numbers and empty cells.
    pub fn are_numbers(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row.is_number_or_empty(column))
    }

    /// Whether any value occurs twice in the column.
    pub fn has_repeats(&self, column: usize) -> bool {
        let mut seen = HashSet::new();
        self.cells(column).any(|cell| !cell.is_empty() && !seen.insert(cell))
    }

    /// Those of the `columns` that have anything in them.
    pub fn filled(&self, columns: &[usize]) -> Vec<usize> {
        let is_filled = |&column: &usize| self.cells(column).any(|cell| !cell.is_empty());
        columns.iter().copied().filter(is_filled).collect()
    }

    /// Those of the `columns` that have a name which passes the test.
    pub fn named(&self, columns: &[usize], test: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        columns.iter().copied().filter(|&column| self.name(column).is_some_and(&test)).collect()
    }

    /// The column that an option picks. The error is the cause, for a message.
    pub fn find(&self, column: &Column) -> Result<Option<usize>, String> {
        let count = self.column_count;
        match column {
            Column::Absent => Ok(None),
            Column::Position(number) if (1..=count).contains(number) => Ok(Some(number - 1)),
            Column::Position(number) => {
                Err(format!("there is no column {number}; they count from 1 to {count}"))
            }
            Column::Named(wanted) => self.find_named(wanted).map(Some),
        }
    }

    /// The first column of just that name, or else of one that is the same when [`simplified`].
    pub fn find_named(&self, wanted: &str) -> Result<usize, String> {
        let all = Vec::from_iter(0..self.column_count);
        let exact = self.named(&all, |name| name == wanted.as_bytes());
        let loose = self.named(&all, |name| simplified(name) == simplified(wanted.as_bytes()));
        match exact.first().or(loose.first()) {
            Some(&column) => Ok(column),
            None => Err(format!("there is no column {wanted:?}, only {}", self.list(&all))),
        }
    }

    /// The columns as a message shows them: by name, or else by number from 1.
    pub fn list(&self, columns: &[usize]) -> String {
        let label = |&column: &usize| match self.name(column) {
            Some(name) => quoted(name),
            None => (column + 1).to_string(),
        };
        Vec::from_iter(columns.iter().take(LISTED_COLUMNS).map(label)).join(", ")
    }
}

/// A name in lower case, with nothing but its letters and digits.
pub fn simplified(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}
