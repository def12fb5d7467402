use std::io::{self, Write};
use std::marker::PhantomData;

use super::binary::Shape;
use super::columns::DATA_IN_TEXT;
use super::declaration::Declaration;
use super::escape::Shielded;
use super::extras::base64;
use super::notation::Notation;
use super::npy;
use super::options::Format;
#[cfg(feature = "parquet")]
use super::parquet_writer::ParquetWriter;
use crate::fingerprint::typed::{width_of, with_words};
use crate::fingerprint::width::words_to_bytes;
use crate::{AnyId, Error, Fingerprint, Id, IdRef, Item, Width};

/// Writes entries in a form that a [`Reader`](super::Reader) takes back. Give it a buffered output.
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
    inner: AnyWriter<W>,
    bytes: Vec<u8>,
    width: PhantomData<F>,
}

impl<W: Write, F: Fingerprint> Writer<W, F> {
    /// `count` is how many entries will follow, which only [`Format::Npy`] and
    /// [`Format::Parquet`] need. At 64 bits they are `int64` rather than `uint64` with [`Notation::SignedDecimal`].
    pub fn new(out: W, format: Format, notation: Notation, count: u64) -> io::Result<Self> {
        let inner = AnyWriter::new(out, width_of::<F>(), format, notation, count)?;
        Ok(Self { inner, bytes: vec![0; width_of::<F>().bytes()], width: PhantomData })
    }

    /// Writes one entry; in NumPy's and the raw formats, without its id.
    pub fn write<I: Id>(&mut self, id: &I, fingerprint: F) -> io::Result<()> {
        with_words(fingerprint, |words| words_to_bytes(words, &mut self.bytes));
        self.inner.write(id.to_ref(), &self.bytes)
    }
}

fn invalid(error: Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, error)
}

/// A [`Writer`] for a width that is known only at run time.
#[derive(Debug)]
pub struct AnyWriter<W: Write> {
    out: W,
    width: Width,
    declaration: Declaration,
    json_marks: String,
    format: Format,
    notation: Notation,
    row: Vec<u8>,
    /// The lock only keeps this type `Sync`.
    #[cfg(feature = "parquet")]
    parquet: Option<std::sync::Mutex<ParquetWriter>>,
}

impl<W: Write> AnyWriter<W> {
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

    pub(super) fn declaring(
        declaration: Declaration,
        mut out: W,
        width: Width,
        format: Format,
        notation: Notation,
        count: u64,
    ) -> io::Result<Self> {
        if let Some(header) = declaration.header().filter(|_| format == Format::Delimited) {
            writeln!(out, "{header}")?;
        }
        if format == Format::Npy {
            out.write_all(&npy::header(width.bits(), notation == Notation::SignedDecimal, count))?;
        }
        #[cfg(not(feature = "parquet"))]
        if format == Format::Parquet {
            return Err(crate::records::input::needs_feature("parquet"));
        }
        Ok(Self {
            #[cfg(feature = "parquet")]
            parquet: (format == Format::Parquet)
                .then(|| {
                    ParquetWriter::new(
                        width,
                        &declaration,
                        notation == Notation::SignedDecimal,
                        count,
                        &mut out,
                    )
                    .map(Into::into)
                })
                .transpose()?,
            out,
            json_marks: declaration.json_marks(),
            declaration,
            width,
            format,
            notation,
            row: Vec::new(),
        })
    }

    /// As [`Writer::write`]. A fingerprint of another length is an error.
    pub fn write<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> io::Result<()> {
        self.write_row(id.into(), fingerprint, (&[], &[]))
    }

    pub(super) fn output(&self) -> &W {
        &self.out
    }

    /// Writes a row for each of an item's fingerprints, all with its attributes, and the first with its
    /// data. NumPy's and the raw formats hold the fingerprints alone.
    pub(super) fn write_item(&mut self, id: &AnyId, item: &Item) -> io::Result<()> {
        let names = self.declaration.shape.attributes.iter();
        let attributes = Vec::from_iter(names.map(|name| item.attributes[name]));
        let (id, mut data) = (IdRef::from(id), &item.data[..]);
        let mut fingerprints = item.fingerprints.iter();
        fingerprints.try_for_each(|fingerprint| {
            self.write_row(id, fingerprint, (&attributes, std::mem::take(&mut data)))
        })
    }

    fn write_row(
        &mut self,
        id: IdRef,
        fingerprint: &[u8],
        extras: (&[i64], &[u8]),
    ) -> io::Result<()> {
        self.width.check(fingerprint).map_err(invalid)?;
        #[cfg(feature = "parquet")]
        if let Some(parquet) = &self.parquet {
            return crate::support::parallel::lock(parquet).write(
                id,
                fingerprint,
                extras,
                &mut self.out,
            );
        }
        let row = &mut self.row;
        row.clear();
        match (self.format, id) {
            (Format::Delimited, IdRef::Number(id)) => write!(row, "{id}\t")?,
            (Format::Delimited, IdRef::Text(id)) => write!(row, "{}\t", Shielded(id))?,
            (Format::JsonLines, id) => {
                let id = match id {
                    IdRef::Number(id) => serde_json::Value::from(id),
                    IdRef::Text(id) => id.into(),
                };
                write!(row, "{{\"id\":{id},\"fingerprint\":\"")?;
            }
            (format, _) => {
                row.extend(fingerprint);
                let is_npy_integer = format == Format::Npy && self.width.bits() == 64;
                if is_npy_integer || Shape::raw(format, self.width).is_little_endian {
                    row.reverse();
                }
                return self.out.write_all(row);
            }
        }
        self.notation.write(fingerprint, row);
        let is_json = self.format == Format::JsonLines;
        row.extend(is_json.then_some(b'"'));
        for (name, value) in self.declaration.shape.attributes.iter().zip(extras.0) {
            if is_json { write!(row, ",\"{name}\":{value}") } else { write!(row, "\t{value}") }?;
        }
        if let Some(data) = self.declaration.has_data.then(|| base64(extras.1)) {
            if is_json {
                write!(row, ",\"{DATA_IN_TEXT}\":\"{data}\"")
            } else {
                write!(row, "\t{data}")
            }?;
        }
        if is_json {
            row.extend(self.json_marks.as_bytes());
            row.push(b'}');
        }
        row.push(b'\n');
        self.out.write_all(row)
    }
}
