use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::binary::{Binary, Shape};
use super::delimited::Delimited;
use super::json::{self, JsonLines};
use super::source::{self, Input, Origin, Text};
use super::table::Schema;
use super::{Format, MAX_ROW_BYTES, ReadOptions, npy};
use crate::fingerprint::{WIDTHS, Words};
use crate::mapping::map_input;
use crate::{Error, Fingerprint, Id, IdKind, Result};

/// How many skipped rows are kept to be shown.
const SKIPPED_EXAMPLES: usize = 5;

/// Streams the fingerprints of one file, gzipped or not.
pub struct Reader<'a> {
    origin: Origin,
    rows: Rows<'a>,
    skip_invalid: bool,
    skipped: u64,
    skipped_examples: Vec<Error>,
}

enum Rows<'a> {
    Binary(Binary<'a>),
    Delimited(Box<Delimited<'a>>),
    Json(Box<JsonLines<'a>>),
}

impl<'a> Reader<'a> {
    /// Opens a file. A raw one is memory-mapped, and must not change while it is read.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let is_regular =
            file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
        let handle = file.try_clone().ok().filter(|_| is_regular);
        Self::start(Origin(path.to_owned()), Box::new(file), handle, options)
    }

    /// Reads a stream. `name` stands in errors, and its extension may imply the format.
    pub fn new(
        name: impl AsRef<Path>,
        input: impl Read + Send + 'a,
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::start(Origin(name.as_ref().to_owned()), Box::new(input), None, options)
    }

    fn start(
        origin: Origin,
        input: Input<'a>,
        mut mappable: Option<File>,
        options: &ReadOptions,
    ) -> Result<Self> {
        if let Some(bits) = options.bits.filter(|bits| !WIDTHS.contains(bits)) {
            return Err(Error::InvalidArgument(format!(
                "fingerprints have 64, 128 or 256 bits, not {bits}"
            )));
        }
        let failed = |cause| origin.failed(None, cause);
        let (mut start, mut input) = source::peek(input).map_err(failed)?;
        if source::is_gzip(&start) {
            mappable = None;
            (start, input) = source::peek(source::gunzip(input)).map_err(failed)?;
        }
        let format = start.starts_with(npy::MAGIC).then_some(Format::Npy).or(options.format);
        let rows = match format.or(Format::of_path(origin.path())) {
            Some(Format::Npy) => {
                let shape = npy::read_header(&origin, &mut input)?;
                Rows::Binary(Binary::streamed(input, shape))
            }
            Some(raw @ (Format::Raw | Format::RawBigEndian)) => {
                let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
                if format.is_none() && start.len() >= 32 && start.iter().all(is_text) {
                    return Err(origin.invalid(
                        None,
                        "its name implies raw bytes, but it holds text; pass --format",
                    ));
                }
                let shape = Shape::raw(raw, options.bits.unwrap_or(64));
                Rows::Binary(match mappable {
                    Some(file) => {
                        Binary::mapped(&origin, map_input(&file).map_err(failed)?, shape)?
                    }
                    None => Binary::streamed(input, shape),
                })
            }
            _ => text_rows(&origin, input, options)?,
        };
        let reader = Self {
            origin,
            rows,
            skip_invalid: options.skip_invalid,
            skipped: 0,
            skipped_examples: Vec::new(),
        };
        options.bits.map_or(Ok(()), |bits| reader.check_width(bits))?;
        Ok(reader)
    }

    fn schema(&self) -> Option<&Schema> {
        match &self.rows {
            Rows::Binary(_) => None,
            Rows::Delimited(rows) => Some(&rows.schema),
            Rows::Json(rows) => Some(&rows.schema),
        }
    }

    /// The width of its fingerprints; `None` if there are none, or they are too small to tell.
    pub fn bits(&self) -> Option<u32> {
        match &self.rows {
            Rows::Binary(rows) => Some(rows.shape.bits),
            _ => self.schema()?.bits,
        }
    }

    /// The kind of its ids; `None` if it has none.
    pub fn ids(&self) -> Option<IdKind> {
        self.schema()?.ids
    }

    /// For a text file with rows, how it is being read, in words to show to the user.
    pub fn description(&self) -> Option<&str> {
        self.schema()?.description.as_deref()
    }

    /// How many bad rows [`ReadOptions::skip_invalid`] has passed over, and the first few.
    pub fn skipped(&self) -> (u64, &[Error]) {
        (self.skipped, &self.skipped_examples)
    }

    /// The remaining rows, as `(id, fingerprint)`. If the file has no ids they are numbered from
    /// `first_id`. The iterator ends after an error.
    pub fn entries<F: Fingerprint, I: Id>(
        &mut self,
        first_id: u64,
    ) -> impl Iterator<Item = Result<(I, F)>> {
        let mut next_id = Some(first_id);
        let mut has_failed = false;
        let mut wrong_width = self.check_width(F::BITS).err();
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let row = wrong_width.take().map_or_else(|| self.next_row(F::BITS), Err).transpose()?;
            let entry = row.and_then(|(id, fingerprint)| {
                let id = id.map_or_else(|| self.number_row(&mut next_id), Ok)?;
                Ok((id, F::from_words(fingerprint)))
            });
            has_failed = entry.is_err();
            Some(entry)
        })
    }

    #[inline]
    fn number_row<I: Id>(&self, next_id: &mut Option<u64>) -> Result<I> {
        let number = next_id
            .ok_or_else(|| self.origin.invalid(None, "no ids are left to number its rows with"))?;
        *next_id = number.checked_add(1);
        I::of_row(number, || Ok(number.to_string()))
    }

    fn check_width(&self, wanted: u32) -> Result<()> {
        match self.bits() {
            Some(bits) if bits != wanted => Err(self
                .origin
                .invalid(None, format!("its fingerprints have {bits} bits, not {wanted}"))),
            _ => Ok(()),
        }
    }

    #[inline]
    fn next_row<I: Id>(&mut self, bits: u32) -> Result<Option<(Option<I>, Words)>> {
        loop {
            let row = match &mut self.rows {
                Rows::Binary(rows) => {
                    return Ok(rows
                        .next(&self.origin, bits as usize / 8)?
                        .map(|fingerprint| (None, fingerprint)));
                }
                Rows::Delimited(rows) => rows.next(bits),
                Rows::Json(rows) => rows.next(bits),
            };
            match row {
                Ok(None) => return Ok(None),
                Ok(Some(Ok(row))) => return Ok(Some(row)),
                Ok(Some(Err(cause))) => self.reject(cause)?,
                Err(cause) => return Err(self.origin.failed(self.line(false), cause)),
            }
        }
    }

    fn line(&self, is_complete: bool) -> Option<u64> {
        match &self.rows {
            Rows::Binary(_) => None,
            Rows::Delimited(rows) => Some(rows.line(is_complete)),
            Rows::Json(rows) => Some(rows.line),
        }
    }

    #[cold]
    fn reject(&mut self, cause: String) -> Result<()> {
        let error = self.origin.invalid(self.line(true), cause);
        if !self.skip_invalid {
            return Err(error);
        }
        self.skipped += 1;
        if self.skipped_examples.len() < SKIPPED_EXAMPLES {
            self.skipped_examples.push(error);
        }
        Ok(())
    }
}

fn text_rows<'a>(origin: &Origin, input: Input<'a>, options: &ReadOptions) -> Result<Rows<'a>> {
    let (sample, text) = Text::new(input).map_err(|cause| origin.failed(None, cause))?;
    if sample[..sample.len().min(4096)].iter().filter(|&&byte| byte < b'\t').count()
        > sample.len().min(4096) / 100
    {
        let cause = "it is not text, gzip or .npy; for bare fingerprints pass --format raw";
        return Err(origin.invalid(None, cause));
    }
    if let Some(line) =
        sample.split(|&byte| byte == b'\n').position(|line| line.len() > MAX_ROW_BYTES)
    {
        return Err(origin.failed(line as u64 + 1, source::row_too_long()));
    }
    if !json::has_objects(&sample) && json::is_one_value(&sample) {
        return Err(origin
            .invalid(None, "it is one JSON value, not JSON Lines; jq -c '.[]' converts an array"));
    }
    let is_named_json =
        options.format.or(Format::of_path(origin.path())) == Some(Format::JsonLines);
    let is_json = options.format != Some(Format::Delimited)
        && (json::has_objects(&sample)
            || is_named_json && matches!(sample.trim_ascii_start(), [b'{' | b'[', ..]));
    Ok(match is_json {
        true => Rows::Json(Box::new(JsonLines::new(origin, &sample, text, options)?)),
        false => Rows::Delimited(Box::new(Delimited::new(origin, &sample, text, options)?)),
    })
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("path", &self.origin.path()).finish_non_exhaustive()
    }
}
