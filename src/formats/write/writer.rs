//! Writing fingerprints and their ids a row at a time, in any format.

use std::io::{self, Write};
use std::marker::PhantomData;
#[cfg(feature = "parquet")]
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

#[cfg(feature = "parquet")]
use super::parquet_writer::ParquetWriter;
use crate::fingerprint::typed::{width_of, with_words};
use crate::fingerprint::width::words_to_bytes;
use crate::formats::declaration::{DATA_IN_TEXT, Declaration};
use crate::formats::escape::Shielded;
use crate::formats::format::{Format, NPY_MAGIC};
use crate::formats::notation::Notation;
use crate::{AnyId, Fingerprint, Id, IdRef, Item, Width};

/// Writes entries in a form that a [`Reader`](crate::formats::Reader) takes back. Give it a buffered output.
///
/// ```
/// use hamdex::formats::{Format, Notation, Writer};
///
/// let mut out = Vec::new();
/// let mut writer = Writer::new(&mut out, Format::Delimited, Notation::SignedDecimal, 1)?;
/// writer.write(&7u64, u64::MAX)?;
/// assert_eq!(out, b"7\t-1\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Writer<W: Write, F: Fingerprint> {
    inner: RowWriter<W>,
    bytes: Vec<u8>,
    width: PhantomData<F>,
}

impl<W: Write, F: Fingerprint> Writer<W, F> {
    /// `count` is how many entries will follow, which only [`Format::Npy`] and
    /// [`Format::Parquet`] need. At 64 bits they are `int64` rather than `uint64` with [`Notation::SignedDecimal`].
    pub fn new(out: W, format: Format, notation: Notation, count: u64) -> io::Result<Self> {
        let inner = RowWriter::new(out, width_of::<F>(), format, notation, count)?;
        Ok(Self { inner, bytes: vec![0; width_of::<F>().bytes()], width: PhantomData })
    }

    /// Writes one entry; in NumPy's and the raw formats, without its id.
    pub fn write<I: Id>(&mut self, id: &I, fingerprint: F) -> io::Result<()> {
        with_words(fingerprint, |words| words_to_bytes(words, &mut self.bytes));
        self.inner.write(id.to_ref(), &self.bytes)
    }
}

/// What one row of output holds.
#[derive(Clone, Copy)]
struct OutputRow<'a> {
    id: IdRef<'a>,
    fingerprint: &'a [u8],
    attributes: &'a [i64],
    data: &'a [u8],
}

/// What a [`Writer`] holds: it takes fingerprints as bytes, and can write whole items.
#[derive(Debug)]
pub struct RowWriter<W: Write> {
    out: W,
    width: Width,
    declaration: Declaration,
    json_marks: String,
    format: Format,
    notation: Notation,
    /// The bytes of the current row, which reach `out` in one write.
    buffer: Vec<u8>,
    /// The lock only keeps this type `Sync`.
    #[cfg(feature = "parquet")]
    parquet: Option<Mutex<ParquetWriter>>,
}

impl<W: Write> RowWriter<W> {
    /// As [`Writer::new`].
    pub fn new(
        out: W,
        width: Width,
        format: Format,
        notation: Notation,
        count: u64,
    ) -> io::Result<Self> {
        Self::declaring(Declaration::default(), out, width, format, notation, count)
    }

    /// As [`Self::new`], for an export that has to say what `declaration` holds.
    pub(super) fn declaring(
        declaration: Declaration,
        mut out: W,
        width: Width,
        format: Format,
        notation: Notation,
        count: u64,
    ) -> io::Result<Self> {
        let is_signed = notation == Notation::SignedDecimal;
        if format == Format::Delimited
            && let Some(header) = declaration.header()
        {
            writeln!(out, "{header}")?;
        }
        if format == Format::Npy {
            out.write_all(&npy_header(width, is_signed, count))?;
        }
        #[cfg(not(feature = "parquet"))]
        if format == Format::Parquet {
            return Err(crate::records::input::needs_feature("parquet"));
        }
        #[cfg(feature = "parquet")]
        let parquet = if format == Format::Parquet {
            let writer = ParquetWriter::new(width, &declaration, is_signed, count, &mut out)?;
            Some(Mutex::new(writer))
        } else {
            None
        };

        Ok(Self {
            out,
            width,
            json_marks: declaration.json_marks(),
            declaration,
            format,
            notation,
            buffer: Vec::new(),
            #[cfg(feature = "parquet")]
            parquet,
        })
    }

    /// As [`Writer::write`]. A fingerprint of another length is an error.
    pub fn write<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> io::Result<()> {
        self.write_row(OutputRow { id: id.into(), fingerprint, attributes: &[], data: &[] })
    }

    pub(super) fn output(&self) -> &W {
        &self.out
    }

    /// Writes a row for each of an item's fingerprints, all with its attributes, and the first with its
    /// data. NumPy's and the raw formats hold the fingerprints alone.
    pub(super) fn write_item(&mut self, id: &AnyId, item: &Item) -> io::Result<()> {
        let names = self.declaration.shape.attributes.iter();
        let attributes = Vec::from_iter(names.map(|name| item.attributes[name]));
        let id = IdRef::from(id);
        let mut data = &item.data[..];
        for fingerprint in &item.fingerprints {
            self.write_row(OutputRow { id, fingerprint, attributes: &attributes, data })?;
            data = &[];
        }
        Ok(())
    }

    fn write_row(&mut self, row: OutputRow) -> io::Result<()> {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidInput, error);
        self.width.check(row.fingerprint).map_err(invalid)?;
        #[cfg(feature = "parquet")]
        if let Some(parquet) = &self.parquet {
            let mut parquet = crate::support::parallel::lock(parquet);
            return parquet.write(row.id, row.fingerprint, row.attributes, row.data, &mut self.out);
        }

        self.buffer.clear();
        match self.format {
            Format::Delimited => self.encode_tsv(row)?,
            Format::JsonLines => self.encode_json(row)?,
            _ => self.encode_binary(row.fingerprint),
        }
        self.out.write_all(&self.buffer)
    }

    fn encode_tsv(&mut self, row: OutputRow) -> io::Result<()> {
        let line = &mut self.buffer;
        match row.id {
            IdRef::Number(id) => write!(line, "{id}\t")?,
            IdRef::Text(id) => write!(line, "{}\t", Shielded(id))?,
        }
        self.notation.write(row.fingerprint, line);
        for value in row.attributes {
            write!(line, "\t{value}")?;
        }
        if self.declaration.has_data {
            write!(line, "\t{}", STANDARD.encode(row.data))?;
        }
        line.push(b'\n');
        Ok(())
    }

    fn encode_json(&mut self, row: OutputRow) -> io::Result<()> {
        let line = &mut self.buffer;
        let id = match row.id {
            IdRef::Number(id) => serde_json::Value::from(id),
            IdRef::Text(id) => serde_json::Value::from(id),
        };
        write!(line, "{{\"id\":{id},\"fingerprint\":\"")?;
        self.notation.write(row.fingerprint, line);
        line.push(b'"');
        for (name, value) in self.declaration.shape.attributes.iter().zip(row.attributes) {
            write!(line, ",\"{name}\":{value}")?;
        }
        if self.declaration.has_data {
            write!(line, ",\"{DATA_IN_TEXT}\":\"{}\"", STANDARD.encode(row.data))?;
        }
        line.extend(self.json_marks.as_bytes());
        line.extend(b"}\n");
        Ok(())
    }

    fn encode_binary(&mut self, fingerprint: &[u8]) {
        self.buffer.extend(fingerprint);
        let is_npy_integer = self.format == Format::Npy && self.width.bits() == 64;
        if is_npy_integer || self.format.is_raw_little_endian(self.width) {
            self.buffer.reverse();
        }
    }
}

/// The header of a `.npy` file with `count` fingerprints: integers at 64 bits, and else rows of bytes.
fn npy_header(width: Width, is_signed: bool, count: u64) -> Vec<u8> {
    const VERSION: [u8; 2] = [1, 0];
    let dtype = match width.bits() {
        64 if is_signed => "<i8",
        64 => "<u8",
        _ => "|u1",
    };
    let shape = match width.bits() {
        64 => format!("({count},)"),
        _ => format!("({count}, {})", width.bytes()),
    };
    let dictionary = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}");
    // The data starts at byte 128, which NumPy wants to be a multiple of 64.
    let text = format!("{dictionary:<117}\n");
    let length = (text.len() as u16).to_le_bytes();
    [NPY_MAGIC, &VERSION, &length, text.as_bytes()].concat()
}
