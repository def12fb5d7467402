//! Splitting text into records of cells.

use std::io;

use super::source::{Lines, MAX_ROW_BYTES, row_too_long};
use crate::records::cells::{Cells, Dialect};

/// Splits text into records that are not blank.
pub struct Records<'a> {
    lines: Lines<'a>,
    pub delimiter: u8,
    pub record: Cells,
    /// The line on which the current record starts.
    pub line: u64,
    lines_read: u64,
    /// Whether the current record ends with a line break. Only a file's last can lack it.
    pub has_line_end: bool,
    /// Lines so far that were no data, and not blank.
    pub passed_over: u64,
}

impl<'a> Records<'a> {
    pub fn new(lines: Lines<'a>, delimiter: u8) -> Self {
        Self {
            lines,
            delimiter,
            record: Cells::default(),
            line: 1,
            lines_read: 0,
            has_line_end: true,
            passed_over: 0,
        }
    }

    /// Passes over a record above the data, and counts it.
    pub fn pass_over(&mut self) -> io::Result<()> {
        self.advance()?;
        self.passed_over += 1;
        Ok(())
    }

    /// Moves to the next record, and returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        while self.read_row()? {
            if self.delimiter == b' ' {
                self.record.drop_empty();
            }
            if is_frame(self.record.bytes()) {
                self.passed_over += 1;
            } else if !self.record.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A cell of the current record, without the spaces around it unless those are in quotes.
    #[inline]
    pub fn trimmed(&self, column: usize) -> &[u8] {
        let cell = self.record.get(column);
        // Where spaces separate, only quotes can have kept any in a cell.
        if self.delimiter == b' ' || self.record.is_quoted(column) {
            return cell;
        }
        match cell.trim_ascii() {
            // The CSV parser sees no quote after a space.
            [b'"', inner @ .., b'"'] => inner,
            trimmed => trimmed,
        }
    }

    /// Reads lines until they complete a record. Returns `false` if there were none.
    #[inline]
    fn read_row(&mut self) -> io::Result<bool> {
        let dialect = Dialect { delimiter: self.delimiter, has_quotes: true };
        self.record.clear();
        self.line = self.lines_read + 1;
        while let Some(line) = self.lines.next_line()? {
            self.lines_read += 1;
            self.has_line_end = line.ends_with(b"\n");
            if self.record.extend(dialect, &line) {
                return Ok(true);
            } else if self.record.bytes().len() > MAX_ROW_BYTES {
                return Err(row_too_long());
            }
        }
        self.record.close();
        Ok(self.lines_read >= self.line)
    }
}

/// The rules and the `(3 rows)` with which SQL clients frame a table.
fn is_frame(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let is_rule = text.len() >= 3 && text.iter().all(|byte| b"-+ ".contains(byte));
    let count = text
        .strip_prefix(b"(")
        .and_then(|text| text.strip_suffix(b"rows)").or(text.strip_suffix(b"row)")));
    is_rule || count.is_some_and(|count| count.trim_ascii().iter().all(u8::is_ascii_digit))
}
