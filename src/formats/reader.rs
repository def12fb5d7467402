use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;

use super::binary::{Binary, Shape};
use super::delimited::Delimited;
use super::json::{self, JsonLines};
use super::list::RowFingerprints;
use super::npy;
use super::options::{Format, ReadOptions};
#[cfg(feature = "parquet")]
use super::parquet_rows::ParquetRows;
use super::schema::Schema;
use super::source::{Origin, Text};
use crate::fingerprint::typed::width_of;
use crate::item::{Body, BodyBuf};
use crate::records::compression::Compression;
use crate::records::input::{Input, Peeked, split_name};
use crate::{AnyId, Error, Fingerprint, Id, IdKind, Loader, Result, Width};

/// How many skipped rows are kept to be shown.
const SKIPPED_EXAMPLES: usize = 5;
const ZIP: &[u8] = b"PK\x03\x04";
/// So much of a raw stream must decode for it to count as gzip.
const GZIP_TRIAL_BYTES: usize = 256 << 10;

/// Streams the fingerprints of one file, plain or compressed.
pub struct Reader<'a> {
    origin: Origin,
    rows: Rows<'a>,
    is_width_assumed: bool,
    skip_invalid: bool,
    skipped: u64,
    skipped_examples: Vec<Error>,
}

enum Rows<'a> {
    Binary(Binary<'a>),
    Delimited(Box<Delimited<'a>>),
    Json(Box<JsonLines<'a>>),
    #[cfg(feature = "parquet")]
    Parquet(Box<ParquetRows>),
}

impl<'a> Reader<'a> {
    /// Opens a file. It is an error if a raw one shrinks while it is read.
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
        mut regular: Option<File>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let width = Width::new(options.bits.unwrap_or(64))?;
        let failed = |cause| origin.failed(None, cause);
        let peek = |input| Peeked::new(input, |start| start.len() >= 64).map_err(failed);
        let (mut peeked, named) = (peek(input)?, options.format.or(Format::of_path(origin.path())));
        // Raw fingerprints can start with any four bytes.
        let is_raw = matches!(named, Some(Format::Raw | Format::RawBigEndian));
        let is_compressed = match peeked.compression() {
            Compression::None => false,
            shown if !is_raw || split_name(origin.path()).0 == shown => true,
            Compression::Gzip if regular.is_none() => {
                peeked = Peeked::new(peeked.input, |start| start.len() >= GZIP_TRIAL_BYTES)
                    .map_err(failed)?;
                starts_valid_gzip(&peeked.start)
            }
            _ => false,
        };
        if is_compressed {
            regular = None;
            peeked = peek(peeked.decompressed().map_err(failed)?)?;
        }
        if peeked.start.starts_with(ZIP) && !is_raw {
            let cause = "it is a ZIP archive, such as NumPy's .npz or a workbook; save one array with numpy.save, or a sheet as CSV";
            return Err(origin.invalid(None, cause));
        }
        let is_parquet = peeked.is_parquet() && !is_raw;
        let Peeked { mut start, mut input } = peeked;
        start.truncate(64);
        let format = start.starts_with(npy::MAGIC).then_some(Format::Npy).or(options.format);
        let rows = match is_parquet.then_some(Format::Parquet).or(format).or(named) {
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => {
                let file = regular
                    .map_or_else(|| crate::records::input::spool(input), Ok)
                    .map_err(failed)?;
                Rows::Parquet(Box::new(ParquetRows::new(&origin, file, options)?))
            }
            #[cfg(not(feature = "parquet"))]
            Some(Format::Parquet) => {
                return Err(failed(crate::records::input::needs_feature("parquet")));
            }
            Some(Format::Npy) => {
                let shape = npy::read_header(&origin, &mut input, options.bits)?;
                Rows::Binary(Binary::streamed(input, shape))
            }
            Some(raw @ (Format::Raw | Format::RawBigEndian)) => {
                let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
                if format.is_none() && start.len() >= 32 && start.iter().all(is_text) {
                    return Err(origin.invalid(
                        None,
                        "its name implies raw bytes, but it holds text; set `ReadOptions::format`",
                    ));
                }
                let shape = Shape::raw(raw, width);
                Rows::Binary(match regular {
                    Some(file) => Binary::sized(
                        &origin,
                        input,
                        file.metadata().map_err(failed)?.len(),
                        shape,
                    )?,
                    None => Binary::streamed(input, shape),
                })
            }
            _ => text_rows(&origin, input, options)?,
        };
        let has_extras = !options.attributes.is_empty() || options.data.is_some();
        if has_extras && matches!(rows, Rows::Binary(_)) {
            return Err(
                origin.invalid(None, "it holds fingerprints alone, without attributes or data")
            );
        }
        let is_width_assumed = options.bits.is_none()
            && format.is_none()
            && matches!(rows, Rows::Binary(_))
            && split_name(origin.path()).1 != "u64";
        let reader = Self {
            origin,
            rows,
            is_width_assumed,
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
            #[cfg(feature = "parquet")]
            Rows::Parquet(rows) => Some(&rows.schema),
        }
    }

    /// The width of its fingerprints; `None` if there are none, or they are too small to tell.
    pub fn bits(&self) -> Option<u32> {
        match &self.rows {
            Rows::Binary(rows) => Some(rows.shape.width.bits()),
            _ => self.schema()?.bits,
        }
    }

    /// Whether nothing speaks for that width: it is a raw file only by a name such as `a.bin`.
    pub fn is_width_assumed(&self) -> bool {
        self.is_width_assumed
    }

    /// Whether it is an [export](super::export) of a [multi](crate::Options::multi) index.
    pub fn is_multi(&self) -> bool {
        self.schema().is_some_and(|schema| schema.exported.is_multi)
    }

    /// If it is an [export](super::export), the names of its index's attributes.
    pub fn exported_attributes(&self) -> &[String] {
        self.schema().map_or(&[], |schema| &schema.exported.attributes)
    }

    /// The kind of its ids; `None` if it has none.
    pub fn ids(&self) -> Option<IdKind> {
        self.schema()?.ids
    }

    /// For a text file with rows, how it is being read, in words to show to the user.
    pub fn description(&self) -> Option<&str> {
        self.schema()?.description.as_deref()
    }

    /// What the user should know about how it is being read, because the file may mean otherwise.
    pub fn warning(&self) -> Option<&str> {
        match &self.rows {
            Rows::Binary(rows) => rows.shape.warning,
            _ => self.schema()?.warning,
        }
    }

    /// How many lines so far were taken for a title, a header, or the frame of a table.
    pub fn passed_over(&self) -> u64 {
        if let Rows::Delimited(rows) = &self.rows { rows.records.passed_over } else { 0 }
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
        let width = width_of::<F>();
        self.rows_as(width, I::KIND, first_id, move |id, bytes| {
            Ok((I::from_any_id(id), width.with_words(bytes, |words| Ok(F::from_words(words)))?))
        })
    }

    /// [`entries`](Self::entries) at a width and of a kind of id that are known only at run time.
    pub fn any_entries(
        &mut self,
        width: Width,
        ids: IdKind,
        first_id: u64,
    ) -> impl Iterator<Item = Result<(AnyId, Vec<u8>)>> {
        self.rows_as(width, ids, first_id, |id, bytes| Ok((id, bytes.to_vec())))
    }

    /// Adds the remaining rows to a load. If the file has no ids, they go on after
    /// [its highest](Loader::highest_id).
    pub fn load_into(&mut self, loader: &mut Loader) -> Result<()> {
        let (width, ids) = (loader.header().width, loader.header().ids);
        self.check_width(width.bits())?;
        let names = self.schema().map(|schema| schema.attributes.clone()).unwrap_or_default();
        let has_extras = !names.is_empty() || self.schema().is_some_and(|schema| schema.has_data);
        let shape = loader.header().shape.clone();
        // A file without rows lacks nothing.
        let is_empty = self.schema().is_some_and(|schema| schema.description.is_none());
        let order = if is_empty { Vec::new() } else { shape.order_of(&names)? };
        loader.begin_source(self.origin.path(), self.skip_invalid);

        let mut fingerprints = RowFingerprints::new(width.bytes());
        let (mut row, mut attributes) = (BodyBuf::default(), Vec::new());
        while let Some(id) = self.next_row(ids, &mut fingerprints)? {
            if !shape.is_multi {
                self.refuse_list(&fingerprints)?;
            }
            if has_extras && let Err(cause) = self.extras(&mut row) {
                self.reject(cause)?;
                continue;
            }
            attributes.clear();
            attributes.extend(order.iter().map(|&column| row.attributes[column]));
            let next_id = || loader.highest_id().map_or(Some(0), |highest| highest.checked_add(1));
            let id = id.map_or_else(|| self.number_row(next_id(), ids), Ok)?;
            let line = Some(self.line().unwrap_or(0));
            let mut push = |words: &[u64]| {
                let body = Body { words, attributes: &attributes, data: &row.data };
                loader.push_body((&id).into(), body, line)
            };
            match fingerprints.bytes() {
                only if only.len() == width.bytes() => width.with_words(only, push)?,
                several => push(&width.words_of_all(several)?)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn refuse_list(&self, fingerprints: &RowFingerprints) -> Result<()> {
        if fingerprints.bytes().len() == fingerprints.size {
            return Ok(());
        }
        let count = fingerprints.count();
        let cause = format!(
            "a row has {count} fingerprints, which only a load into an index made with `Options::multi` takes"
        );
        Err(self.origin.invalid(self.line(), cause))
    }

    fn extras(&self, row: &mut BodyBuf) -> Result<(), String> {
        match &self.rows {
            Rows::Binary(_) => Ok(()),
            Rows::Delimited(rows) => rows.extras(row),
            Rows::Json(rows) => rows.extras(row),
            #[cfg(feature = "parquet")]
            Rows::Parquet(rows) => rows.extras(row),
        }
    }

    #[inline]
    fn rows_as<T>(
        &mut self,
        width: Width,
        ids: IdKind,
        first_id: u64,
        entry: impl Fn(AnyId, &[u8]) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let (mut next_id, mut fingerprint) = (Some(first_id), RowFingerprints::new(width.bytes()));
        let (mut wrong_width, mut has_failed) = (self.check_width(width.bits()).err(), false);
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let row = wrong_width.take().map_or_else(|| self.next_row(ids, &mut fingerprint), Err);
            let outcome = row.transpose()?.and_then(|id| {
                let id = id.map_or_else(|| self.number_row(next_id, ids), Ok)?;
                next_id = next_id.and_then(|number| number.checked_add(1));
                self.refuse_list(&fingerprint)?;
                entry(id, fingerprint.bytes())
            });
            has_failed = outcome.is_err();
            Some(outcome)
        })
    }

    #[inline]
    fn number_row(&self, number: Option<u64>, ids: IdKind) -> Result<AnyId> {
        let cause = "the highest id there is has been used, so its rows need ids of their own";
        let number = number.ok_or_else(|| self.origin.invalid(None, cause))?;
        Ok(if ids == IdKind::Number {
            AnyId::Number(number)
        } else {
            AnyId::Text(number.to_string())
        })
    }

    fn check_width(&self, wanted: u32) -> Result<()> {
        match self.bits() {
            Some(bits) if bits != wanted => Err(self
                .origin
                .invalid(None, format!("its fingerprints have {bits} bits, not {wanted}"))),
            _ => Ok(()),
        }
    }

    /// Fills `fingerprint`, and returns the row's id if it has one.
    #[inline]
    fn next_row(
        &mut self,
        ids: IdKind,
        fingerprint: &mut RowFingerprints,
    ) -> Result<Option<Option<AnyId>>> {
        loop {
            let row = match &mut self.rows {
                Rows::Binary(rows) => {
                    return Ok(rows.next(&self.origin, fingerprint.first())?.then_some(None));
                }
                Rows::Delimited(rows) => rows.next(ids, fingerprint),
                Rows::Json(rows) => rows.next(ids, fingerprint),
                #[cfg(feature = "parquet")]
                Rows::Parquet(rows) => Ok(rows.next(ids, fingerprint)?),
            };
            match row {
                Ok(None) => return Ok(None),
                Ok(Some(Ok(row))) => return Ok(Some(row)),
                Ok(Some(Err(cause))) => self.reject(cause)?,
                Err(cause) => return Err(self.origin.failed(self.line(), cause)),
            }
        }
    }

    fn line(&self) -> Option<u64> {
        match &self.rows {
            Rows::Binary(_) => None,
            Rows::Delimited(rows) => Some(rows.records.line),
            Rows::Json(rows) => Some(rows.line),
            #[cfg(feature = "parquet")]
            Rows::Parquet(_) => None,
        }
    }

    #[cold]
    fn reject(&mut self, cause: String) -> Result<()> {
        let error = self.origin.invalid(self.line(), cause);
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

fn starts_valid_gzip(start: &[u8]) -> bool {
    match io::copy(&mut GzDecoder::new(start), &mut io::sink()) {
        Ok(_) => true,
        // One that is cut short has to be reported as that, unless nothing of it decodes.
        Err(cause) => {
            cause.kind() == io::ErrorKind::UnexpectedEof
                && GzDecoder::new(start).read_exact(&mut [0; 64]).is_ok()
        }
    }
}

fn text_rows<'a>(origin: &Origin, input: Input<'a>, options: &ReadOptions) -> Result<Rows<'a>> {
    let (sample, text) = Text::new(input, origin)?;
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
