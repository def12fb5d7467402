//! The cells of one row of a CSV or TSV file.
//!
//! The usual parsers accept any quote in silence. In a file that was written without quoting, one
//! that starts a text then swallows the rows after it, so this one notes how each quote ends.

/// A row's cells beyond this many are not told apart.
pub const MAX_CELLS: usize = 250_000;

/// How a file separates its cells, and whether a quote means anything in it.
#[derive(Clone, Copy, PartialEq)]
pub struct Dialect {
    pub delimiter: u8,
    pub has_quotes: bool,
}

/// One row, gathered line by line, with its quoting undone.
#[derive(Default)]
pub struct Cells {
    bytes: Vec<u8>,
    /// Where each cell ends in `bytes`.
    ends: Vec<usize>,
    /// Whether the last line ended within quotes.
    is_open: bool,
    /// The columns whose cells start with a quote.
    quoted: Vec<usize>,
    /// Whether a quote spanned lines, and then closed in the middle of a cell.
    pub has_stray_quote: bool,
    /// Whether a quote spanned lines.
    pub spans_lines: bool,
    /// Whether such a quote also held a delimiter.
    pub spans_cells: bool,
    /// Whether the row has more than [`MAX_CELLS`].
    pub is_over_limit: bool,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|column| self.get(column))
    }

    /// The cell in this column, which is empty if the row lacks it.
    #[inline]
    pub fn get(&self, column: usize) -> &[u8] {
        let Some(&end) = self.ends.get(column) else { return &[] };
        let start = if column == 0 { 0 } else { self.ends[column - 1] };
        &self.bytes[start..end]
    }

    /// All cells, one after another.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Starts the next row, and keeps the allocations.
    pub fn clear(&mut self) {
        let Self { mut bytes, mut ends, mut quoted, .. } = std::mem::take(self);
        bytes.clear();
        ends.clear();
        quoted.clear();
        *self = Self { bytes, ends, quoted, ..Self::default() };
    }

    #[cfg(feature = "documents")]
    pub fn has_quote(&self) -> bool {
        !self.quoted.is_empty()
    }

    /// Whether the cell starts with a quote. Columns count as they did before [`Self::drop_empty`].
    pub fn is_quoted(&self, column: usize) -> bool {
        self.quoted.contains(&column)
    }

    /// Ends a row whose last quote is never closed.
    pub fn close(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// Drops the empty cells, so that several spaces in a row count as one delimiter.
    pub fn drop_empty(&mut self) {
        let mut start = 0;
        self.ends.retain(|&end| std::mem::replace(&mut start, end) < end);
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    /// Takes a row's next line, and returns whether that ended it.
    #[inline]
    pub fn extend(&mut self, dialect: Dialect, mut line: &[u8]) -> bool {
        self.bytes.reserve(line.len());
        loop {
            let was_open = self.is_open;
            if !was_open && dialect.has_quotes && line.starts_with(b"\"") {
                self.is_open = true;
                if !self.is_over_limit {
                    self.quoted.push(self.ends.len());
                }
                line = &line[1..];
            }
            while self.is_open {
                let Some(quote) = memchr::memchr(b'"', line) else {
                    self.bytes.extend_from_slice(line);
                    return false;
                };
                // A doubled quote stands for one.
                self.is_open = line.get(quote + 1) == Some(&b'"');
                let doubled = usize::from(self.is_open);
                self.bytes.extend_from_slice(&line[..quote + doubled]);
                line = &line[quote + 1 + doubled..];
            }

            let delimiter = memchr::memchr(dialect.delimiter, line);
            let unquoted = match delimiter {
                Some(end) => &line[..end],
                None => without_break(line),
            };
            if was_open {
                self.note_quote_over_lines(dialect, unquoted);
            }
            self.bytes.extend_from_slice(unquoted);
            self.end_cell();

            let Some(end) = delimiter else { return true };
            line = &line[end + 1..];
        }
    }

    /// Notes how a quote has ended that began on an earlier line. `unquoted` is the rest of its cell.
    #[inline]
    fn note_quote_over_lines(&mut self, dialect: Dialect, unquoted: &[u8]) {
        let cell = &self.bytes[self.ends.last().copied().unwrap_or(0)..];
        self.spans_cells |= !self.is_over_limit && cell.contains(&dialect.delimiter);
        self.has_stray_quote |= !unquoted.trim_ascii().is_empty();
        self.spans_lines = true;
    }

    #[inline]
    fn end_cell(&mut self) {
        self.is_over_limit = self.ends.len() == MAX_CELLS;
        if !self.is_over_limit {
            self.ends.push(self.bytes.len());
        }
    }
}

/// The line without the LF, CRLF or CR at its end.
pub fn without_break(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_csv_crate_on_any_quoting() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let mut text = b"a".to_vec();
            text.extend(
                (0..rng.usize(..14)).flat_map(|_| rng.choice(b"a ,,\"\"\"\n")).chain(b"\n"),
            );
            let mut cells = Cells::default();
            let dialect = Dialect { delimiter: b',', has_quotes: true };
            text.split_inclusive(|&byte| byte == b'\n').any(|line| cells.extend(dialect, line));
            let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&*text);
            let theirs = reader.byte_records().next().unwrap().unwrap();
            let closed = theirs.iter().take(theirs.len() - usize::from(cells.is_open));
            assert!(cells.iter().eq(closed), "{}", text.escape_ascii());
        }
    }
}
