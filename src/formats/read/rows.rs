//! Which format an input has, and its rows in that format.

use std::fs::File;
use std::io::{self, Read};

use flate2::bufread::GzDecoder;

use super::binary::{BinaryLayout, BinaryRows};
use super::delimited::DelimitedRows;
use super::json::{self, JsonRows};
use super::npy;
use super::options::ReadOptions;
#[cfg(feature = "parquet")]
use super::parquet_rows::ParquetRows;
use super::schema::Schema;
use super::source::{Lines, Origin};
use crate::formats::format::{Format, NPY_MAGIC};
use crate::message::{Phrase, Setting, message};
use crate::patch::PatchBuf;
use crate::records::compression::Compression;
use crate::records::input::{Input, Peeked, split_name};
use crate::{Result, Width};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// So much of an input is looked at to tell its format.
const PEEKED_BYTES: usize = 64;
/// So much of a raw stream must decode for it to count as gzip.
const GZIP_TRIAL_BYTES: usize = 256 << 10;

const IS_ZIP: &str = "it is a ZIP archive, such as NumPy's .npz or a workbook; save one array with numpy.save, or a sheet as CSV";
const IS_ONE_VALUE: &str = "it is one JSON value, not JSON Lines; jq -c '.[]' converts an array";

/// The rows of an input in any format.
pub enum InputRows<'a> {
    Binary(BinaryRows<'a>),
    Delimited(Box<DelimitedRows<'a>>),
    Json(Box<JsonRows<'a>>),
    #[cfg(feature = "parquet")]
    Parquet(Box<ParquetRows>),
}

impl<'a> InputRows<'a> {
    /// A signature decides the format, then the options, then the name, and last the text itself.
    /// `file` is the input again, if that is a regular file.
    pub fn open(
        origin: &Origin,
        input: Input<'a>,
        file: Option<File>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let raw_width = Width::new(options.bits.unwrap_or(64))?;
        let named = options.format.or(Format::of_path(origin.path()));
        // Raw fingerprints can start with any four bytes.
        let is_raw = matches!(named, Some(Format::Raw | Format::RawBigEndian));
        let PlainInput { peeked, file } = PlainInput::open(origin, input, file, is_raw)
            .map_err(|cause| origin.failed(None, cause))?;

        if peeked.start.starts_with(ZIP_MAGIC) && !is_raw {
            return Err(origin.invalid(None, IS_ZIP));
        }
        let format = if peeked.is_parquet() && !is_raw {
            Some(Format::Parquet)
        } else if peeked.start.starts_with(NPY_MAGIC) {
            Some(Format::Npy)
        } else {
            named
        };

        let Peeked { start, mut input } = peeked;
        match format {
            Some(Format::Parquet) => Self::parquet(origin, input, file, options),
            Some(Format::Npy) => {
                let layout = npy::read_header(origin, &mut input, options.bits)?;
                Ok(Self::Binary(BinaryRows::streamed(input, layout)))
            }
            Some(raw @ (Format::Raw | Format::RawBigEndian)) => {
                if options.format.is_none() && is_text(&start) {
                    let cause = message![
                        "its name implies raw bytes, but it holds text; ",
                        Phrase::Set(Setting::Format),
                    ];
                    return Err(origin.invalid(None, cause));
                }
                Self::raw(origin, input, file, BinaryLayout::raw(raw, raw_width))
            }
            _ => Self::text(origin, input, format == Some(Format::JsonLines), options),
        }
    }

    /// Parquet is read from its end, so a stream is copied to a file first.
    #[cfg(feature = "parquet")]
    fn parquet(
        origin: &Origin,
        input: Input,
        file: Option<File>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let file = match file {
            Some(file) => file,
            None => {
                crate::records::input::spool(input).map_err(|cause| origin.failed(None, cause))?
            }
        };
        Ok(Self::Parquet(Box::new(ParquetRows::new(origin, file, options)?)))
    }

    #[cfg(not(feature = "parquet"))]
    fn parquet(origin: &Origin, _: Input, _: Option<File>, _: &ReadOptions) -> Result<Self> {
        Err(origin.failed(None, crate::records::input::needs_feature("parquet")))
    }

    fn raw(
        origin: &Origin,
        input: Input<'a>,
        file: Option<File>,
        layout: BinaryLayout,
    ) -> Result<Self> {
        let Some(file) = file else { return Ok(Self::Binary(BinaryRows::streamed(input, layout))) };
        let length = file.metadata().map_err(|cause| origin.failed(None, cause))?.len();
        BinaryRows::sized(origin, input, length, layout).map(Self::Binary)
    }

    fn text(
        origin: &Origin,
        input: Input<'a>,
        is_named_json: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        let lines = Lines::new(input, origin)?;
        let sample = lines.sample();
        let has_objects = json::has_objects(sample);
        if !has_objects && json::is_one_value(sample) {
            return Err(origin.invalid(None, IS_ONE_VALUE));
        }

        let looks_like_json = has_objects || is_named_json && json::starts_like_json(sample);
        if looks_like_json && options.format != Some(Format::Delimited) {
            Ok(Self::Json(Box::new(JsonRows::new(origin, lines, options)?)))
        } else {
            Ok(Self::Delimited(Box::new(DelimitedRows::new(origin, lines, options)?)))
        }
    }

    /// Only a table has a schema.
    pub fn schema(&self) -> Option<&Schema> {
        match self {
            Self::Binary(_) => None,
            Self::Delimited(rows) => Some(&rows.schema),
            Self::Json(rows) => Some(&rows.schema),
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => Some(&rows.schema),
        }
    }

    /// Fills in the attributes and the data of the row that was read last.
    pub fn extras(&self, patch: &mut PatchBuf) -> Result<(), String> {
        match self {
            Self::Binary(_) => Ok(()),
            Self::Delimited(rows) => rows.extras(patch),
            Self::Json(rows) => rows.extras(patch),
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => rows.extras(patch),
        }
    }

    /// The line of the row that was read last, if the input is text.
    pub fn line(&self) -> Option<u64> {
        match self {
            Self::Binary(_) => None,
            Self::Delimited(rows) => Some(rows.records.line),
            Self::Json(rows) => Some(rows.line),
            #[cfg(feature = "parquet")]
            Self::Parquet(_) => None,
        }
    }
}

/// An input without its compression.
struct PlainInput<'a> {
    peeked: Peeked<'a>,
    /// The same bytes, if they are those of a regular file.
    file: Option<File>,
}

impl<'a> PlainInput<'a> {
    /// An input that `is_raw` may start like a compressed one by chance, so that takes more proof.
    fn open(
        origin: &Origin,
        input: Input<'a>,
        file: Option<File>,
        is_raw: bool,
    ) -> io::Result<Self> {
        let peek = |input, bytes| Peeked::new(input, |start| start.len() >= bytes);
        let mut peeked = peek(input, PEEKED_BYTES)?;
        let (named, _) = split_name(origin.path());
        let is_compressed = match peeked.compression() {
            Compression::None => false,
            shown if !is_raw || shown == named => true,
            Compression::Gzip if file.is_none() => {
                peeked = peek(peeked.input, GZIP_TRIAL_BYTES)?;
                starts_valid_gzip(&peeked.start)
            }
            _ => false,
        };
        if is_compressed {
            Ok(Self { peeked: peek(peeked.decompressed()?, PEEKED_BYTES)?, file: None })
        } else {
            Ok(Self { peeked, file })
        }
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

/// Whether an input starts with more ASCII text than raw fingerprints would by chance.
fn is_text(start: &[u8]) -> bool {
    let is_printable = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    start.len() >= 32 && start.iter().take(PEEKED_BYTES).all(is_printable)
}
