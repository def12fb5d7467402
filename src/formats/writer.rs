use std::io::{self, Write};
use std::marker::PhantomData;

use super::binary::Shape;
use super::escape::Shielded;
use super::notation::to_bytes;
use super::{Format, Notation, npy};
use crate::id::AnyId;
use crate::{Fingerprint, Id};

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
    out: W,
    format: Format,
    notation: Notation,
    row: Vec<u8>,
    width: PhantomData<F>,
}

impl<W: Write, F: Fingerprint> Writer<W, F> {
    /// `count` is how many entries will follow, which only [`Format::Npy`] needs. That format is
    /// `int64` rather than `uint64` with [`Notation::SignedDecimal`].
    pub fn new(mut out: W, format: Format, notation: Notation, count: u64) -> io::Result<Self> {
        if format == Format::Npy {
            out.write_all(&npy::header(F::BITS, notation == Notation::SignedDecimal, count))?;
        }
        Ok(Self { out, format, notation, row: Vec::new(), width: PhantomData })
    }

    /// Writes one entry; in the binary formats, without its id.
    pub fn write<I: Id>(&mut self, id: &I, fingerprint: F) -> io::Result<()> {
        let (row, words) = (&mut self.row, fingerprint.to_words());
        row.clear();
        let end: &[u8] = match (self.format, id.to_ref().into()) {
            (Format::Delimited, AnyId::Number(id)) => write!(row, "{id}\t").map(|()| &b"\n"[..])?,
            (Format::Delimited, AnyId::Text(id)) => {
                write!(row, "{}\t", Shielded(id)).map(|()| &b"\n"[..])?
            }
            (Format::JsonLines, id) => {
                let id = match id {
                    AnyId::Number(id) => serde_json::Value::from(id),
                    AnyId::Text(id) => id.into(),
                };
                write!(row, "{{\"id\":{id},\"fingerprint\":\"").map(|()| &b"\"}\n"[..])?
            }
            (format, _) => {
                let bytes = &mut to_bytes(&words)[..F::BITS as usize / 8];
                let is_npy_integer = format == Format::Npy && F::BITS == 64;
                if is_npy_integer || Shape::raw(format, F::BITS).is_little_endian {
                    bytes.reverse();
                }
                return self.out.write_all(bytes);
            }
        };
        self.notation.write(&words, F::BITS, row);
        row.extend(end);
        self.out.write_all(row)
    }
}
