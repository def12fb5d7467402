//! The bytes of an input: unzipped, decoded, and with a bound on the length of a row.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Error;
use crate::io::input::Input;

/// The longest row that a [`Reader`](super::Reader) takes, in bytes.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The rows that decide how a file is read.
pub const SAMPLE_ROWS: usize = 1000;
/// Lines above the data that may be a title or a header.
pub const MAX_PREAMBLE: usize = 20;
const MAX_SAMPLE_BYTES: usize = 2 * MAX_ROW_BYTES;
const CHUNK: usize = 64 << 10;

/// Names an input in errors.
#[derive(Clone)]
pub struct Origin(pub PathBuf);

impl Origin {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn invalid(&self, line: impl Into<Option<u64>>, cause: impl Into<String>) -> Error {
        Error::InvalidInput { path: self.0.clone(), line: line.into(), cause: cause.into() }
    }

    pub fn failed(&self, line: impl Into<Option<u64>>, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::FileTooLarge => self.invalid(line, cause.to_string()),
            _ => Error::io(&self.0, cause),
        }
    }
}

/// UTF-8 text in which every line ends in `\n`.
pub struct Text<'a> {
    input: Input<'a>,
    /// Whether lines end in a bare carriage return, as old Macintosh programs write them.
    has_bare_returns: bool,
    /// Bytes read since [`Self::start_row`].
    row_bytes: usize,
}

impl<'a> Text<'a> {
    /// Returns the whole lines of the sample too, and leaves them in the text.
    pub fn new(input: Input<'a>) -> io::Result<(Vec<u8>, Self)> {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let mut lines = BufReader::with_capacity(CHUNK, decoded).take(MAX_SAMPLE_BYTES as u64);
        let (mut start, mut rows) = (Vec::new(), 0);
        while rows < SAMPLE_ROWS + MAX_PREAMBLE {
            let line_start = start.len();
            if lines.read_until(b'\n', &mut start)? == 0 {
                break;
            }
            rows += usize::from(start[line_start..].iter().any(u8::is_ascii_alphanumeric));
        }
        let has_bare_returns =
            !start.trim_ascii_end().contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
        let mut sample = start.clone();
        if has_bare_returns {
            end_lines_with_newlines(&mut sample);
        }
        if lines.limit() == 0
            && let Some(last) = sample.iter().rposition(|&byte| byte == b'\n')
        {
            sample.truncate(last);
        }
        let input = Box::new(Cursor::new(start).chain(lines.into_inner()).chain(&b"\n"[..]));
        Ok((sample, Self { input, has_bare_returns, row_bytes: 0 }))
    }

    #[inline]
    pub fn start_row(&mut self) {
        self.row_bytes = 0;
    }
}

fn end_lines_with_newlines(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
}

pub fn row_too_long() -> io::Error {
    let limit = MAX_ROW_BYTES >> 20;
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("a row is over the limit of {limit} MiB, or a quote is not closed"),
    )
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > MAX_ROW_BYTES {
            return Err(row_too_long());
        }
        let length = buffer.len().min(CHUNK);
        let count = self.input.read(&mut buffer[..length])?;
        if self.has_bare_returns {
            end_lines_with_newlines(&mut buffer[..count]);
        }
        self.row_bytes += count;
        Ok(count)
    }
}
