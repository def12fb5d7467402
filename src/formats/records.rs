//! Splitting text into records of cells.

use std::io::{self, Read};

use csv::ByteRecord;

/// Splits text into records that are not blank.
pub struct Records<R> {
    csv: csv::Reader<R>,
    pub delimiter: u8,
    pub record: ByteRecord,
    /// Lines so far that were no data, and not blank.
    pub passed_over: u64,
}

impl<R: Read> Records<R> {
    pub fn new(text: R, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        // With `\n` alone as the terminator, line numbers are exact; `\r` is trimmed as a space.
        builder.terminator(csv::Terminator::Any(b'\n')).has_headers(false).flexible(true);
        let csv = builder.delimiter(delimiter).buffer_capacity(64 << 10).from_reader(text);
        Self { csv, delimiter, record: ByteRecord::new(), passed_over: 0 }
    }

    #[inline]
    pub fn advance(&mut self, mut start_row: impl FnMut(&mut R)) -> io::Result<bool> {
        let cause = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        };
        loop {
            start_row(self.csv.get_mut());
            let has_record = self.csv.read_byte_record(&mut self.record).map_err(cause)?;
            if has_record && self.delimiter == b' ' {
                self.record =
                    self.record.iter().filter(|cell| !cell.trim_ascii().is_empty()).collect();
            }
            let text = self.record.as_slice();
            if has_record && is_frame(text) {
                self.passed_over += 1;
            } else if !has_record || !text.trim_ascii().is_empty() {
                return Ok(has_record);
            }
        }
    }

    /// The line on which the current record starts.
    pub fn line(&self) -> u64 {
        let inner_breaks = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count();
        self.csv.position().line().saturating_sub(1 + inner_breaks as u64).max(1)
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
