//! Which format an input has, and its rows in that format.

use std::fs::File;
use std::io::{self, Read};

use flate2::bufread::GzDecoder;

use super::binary::{Binary, Shape};
use super::delimited::Delimited;
use super::json::{self, JsonLines};
use super::npy;
use super::options::{Format, ReadOptions};
#[cfg(feature = "parquet")]
use super::parquet_rows::ParquetRows;
use super::schema::Schema;
use super::source::{Origin, Text};
use crate::item::BodyBuf;
use crate::records::compression::Compression;
use crate::records::input::{Input, Peeked, split_name};
use crate::{Result, Width};

const ZIP: &[u8] = b"PK\x03\x04";
/// So much of a raw stream must decode for it to count as gzip.
const GZIP_TRIAL_BYTES: usize = 256 << 10;

pub enum Rows<'a> {
    Binary(Binary<'a>),
    Delimited(Box<Delimited<'a>>),
    Json(Box<JsonLines<'a>>),
    #[cfg(feature = "parquet")]
    Parquet(Box<ParquetRows>),
}

impl<'a> Rows<'a> {
    /// `regular` is the input again, if that is a regular file.
    pub fn open(
        origin: &Origin,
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
        Ok(match is_parquet.then_some(Format::Parquet).or(format).or(named) {
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => {
                let file = regular
                    .map_or_else(|| crate::records::input::spool(input), Ok)
                    .map_err(failed)?;
                Rows::Parquet(Box::new(ParquetRows::new(origin, file, options)?))
            }
            #[cfg(not(feature = "parquet"))]
            Some(Format::Parquet) => {
                return Err(failed(crate::records::input::needs_feature("parquet")));
            }
            Some(Format::Npy) => {
                let shape = npy::read_header(origin, &mut input, options.bits)?;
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
                    Some(file) => {
                        Binary::sized(origin, input, file.metadata().map_err(failed)?.len(), shape)?
                    }
                    None => Binary::streamed(input, shape),
                })
            }
            _ => text_rows(origin, input, options)?,
        })
    }

    pub fn schema(&self) -> Option<&Schema> {
        match self {
            Self::Binary(_) => None,
            Self::Delimited(rows) => Some(&rows.schema),
            Self::Json(rows) => Some(&rows.schema),
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => Some(&rows.schema),
        }
    }

    pub fn extras(&self, row: &mut BodyBuf) -> Result<(), String> {
        match self {
            Self::Binary(_) => Ok(()),
            Self::Delimited(rows) => rows.extras(row),
            Self::Json(rows) => rows.extras(row),
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => rows.extras(row),
        }
    }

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
