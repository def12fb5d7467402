//! The lines of an input: decoded, and with a bound on the length of a row.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::message::{Message, Phrase, Setting, message};
use crate::records::cutter::{Cutter, End};
use crate::records::encoding::Encoding;
use crate::records::input::{Input, Peeked};
use crate::{Error, Result};

/// The longest row that a [`Reader`](super::Reader) takes, in bytes.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The rows that decide how a file is read.
pub const SAMPLE_ROWS: usize = 1000;
/// Lines above the data that may be a title or a header.
pub const MAX_PREAMBLE: usize = 20;
/// The lines that are read for a sample, not counting blank ones.
pub const MAX_SAMPLE_LINES: usize = SAMPLE_ROWS + MAX_PREAMBLE;
/// Long rows end the sample sooner, since it is held several times over.
pub const MAX_SAMPLE_BYTES: usize = 4 << 20;
/// Enough for the longest fingerprint, and for the first few of a list.
const SAMPLED_CELL_BYTES: usize = 8 << 10;

/// The cause of an I/O error that stands for binary data in place of lines.
#[derive(Debug, thiserror::Error)]
#[error("{}", not_text())]
struct NotText;

fn not_text() -> Message {
    message![
        "it is not text, Parquet or .npy; for bare fingerprints ",
        Phrase::SetTo(Setting::Format, "raw".into()),
    ]
}

/// Names an input in errors.
#[derive(Clone)]
pub struct Origin(pub PathBuf);

impl Origin {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn invalid(&self, line: impl Into<Option<u64>>, cause: impl Into<Message>) -> Error {
        Error::InvalidInput { path: self.0.clone(), line: line.into(), cause: cause.into() }
    }

    pub fn wrong_width(&self, found: u32, wanted: u32) -> Error {
        self.invalid(None, format!("its fingerprints have {found} bits, not {wanted}"))
    }

    /// The error for a failed read, which may be the fault of what the input holds.
    pub fn failed(&self, line: impl Into<Option<u64>>, cause: io::Error) -> Error {
        if cause.get_ref().is_some_and(|inner| inner.is::<NotText>()) {
            return self.invalid(None, not_text());
        }
        match cause.kind() {
            io::ErrorKind::FileTooLarge => self.invalid(line, cause.to_string()),
            _ => Error::io(&self.0, cause),
        }
    }
}

/// Lines of UTF-8, without a bare carriage return at their ends.
pub struct Lines<'a> {
    /// The first lines, which are read twice.
    sample: Cow<'a, [u8]>,
    /// How many bytes of the sample have been read again.
    replayed: usize,
    rest: Option<Cutter<'a>>,
}

impl<'a> Lines<'a> {
    /// Reads the lines of the sample at once. They are still the first that it gives.
    pub fn new(input: Input<'a>, origin: &Origin) -> Result<Self> {
        let failed = |cause| origin.failed(None, cause);
        let Peeked { start, mut input } =
            Peeked::new(input, |start| start.len() > 2).map_err(failed)?;
        let (encoding, mark_bytes) = Encoding::marked(&start).unwrap_or_default();
        input.read_exact(&mut vec![0; mark_bytes]).map_err(failed)?;

        let mut cutter = Cutter::new(input, encoding, true);
        let mut sample = Vec::new();
        let mut filled_lines = 0;
        for number in 1.. {
            if filled_lines == MAX_SAMPLE_LINES || sample.len() >= MAX_SAMPLE_BYTES {
                break;
            }
            let line = cut_line(&mut cutter).map_err(|cause| origin.failed(number, cause))?;
            let Some(line) = line else { break };
            filled_lines += usize::from(line.iter().any(u8::is_ascii_alphanumeric));
            sample.extend_from_slice(&line);
        }
        if is_binary(&sample) {
            return Err(origin.invalid(None, not_text()));
        }
        Ok(Self { sample: sample.into(), replayed: 0, rest: Some(cutter) })
    }

    /// The whole lines at the start of the input. They are gone once all have been read.
    pub fn sample(&self) -> &[u8] {
        &self.sample
    }

    /// The lines of a sample alone.
    pub fn of_sample(sample: &'a [u8]) -> Self {
        Self { sample: sample.into(), replayed: 0, rest: None }
    }

    /// The next line, with its break if it has one.
    #[inline]
    pub fn next_line(&mut self) -> io::Result<Option<Cow<'_, [u8]>>> {
        if self.replayed < self.sample.len() {
            let rest = &self.sample[self.replayed..];
            let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            self.replayed += length;
            return Ok(Some(rest[..length].into()));
        }
        self.sample = Cow::Borrowed(&[]);
        match &mut self.rest {
            Some(cutter) => cut_line(cutter),
            None => Ok(None),
        }
    }
}

#[inline]
fn cut_line<'c>(cutter: &'c mut Cutter) -> io::Result<Option<Cow<'c, [u8]>>> {
    match cutter.cut_line(cutter.encoding.unit_bytes() * (MAX_ROW_BYTES + 1))? {
        None => return Ok(None),
        Some(End::Limit) if is_binary(cutter.bytes()) => return Err(io::Error::other(NotText)),
        Some(End::Limit) => return Err(row_too_long()),
        Some(End::Break | End::Input) => {}
    }
    let mut line = cutter.encoding.to_utf8(cutter.bytes());
    if line.ends_with(b"\r") {
        let last = line.len() - 1;
        line.to_mut()[last] = b'\n';
    }
    Ok(Some(line))
}

/// Whether over one in a hundred of the first bytes are control codes that text never has.
fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(4096)];
    start.iter().filter(|&&byte| byte < b'\t').count() > start.len() / 100
}

pub fn row_too_long() -> io::Error {
    let limit = MAX_ROW_BYTES >> 20;
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("a row is over the limit of {limit} MiB, or a quote is not closed"),
    )
}

/// As much of a cell as a sample keeps.
pub fn sampled(cell: &[u8]) -> Vec<u8> {
    cell[..cell.len().min(SAMPLED_CELL_BYTES)].to_vec()
}
