//! Fingerprints of a fixed size, one after another: raw files and the body of `.npy`.

use std::io::{self, BufRead, BufReader, Cursor};

use memmap2::Mmap;

use super::Format;
use super::notation::from_bytes;
use super::source::{Input, Origin};
use crate::fingerprint::Words;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Shape {
    pub bits: u32,
    pub is_little_endian: bool,
    /// How many fingerprints there must be, if that is known.
    pub count: Option<u64>,
}

impl Shape {
    pub fn raw(format: Format, bits: u32) -> Self {
        Self { bits, is_little_endian: format == Format::Raw && bits <= 128, count: None }
    }
}

enum Bytes<'a> {
    Mapped(Cursor<Mmap>),
    Streamed(BufReader<Input<'a>>),
}

pub struct Binary<'a> {
    bytes: Bytes<'a>,
    pub shape: Shape,
    read: u64,
}

impl<'a> Binary<'a> {
    pub fn streamed(input: Input<'a>, shape: Shape) -> Self {
        Self { bytes: Bytes::Streamed(BufReader::with_capacity(64 << 10, input)), shape, read: 0 }
    }

    pub fn mapped(origin: &Origin, map: Mmap, mut shape: Shape) -> Result<Self> {
        let size = shape.bits as usize / 8;
        if !map.len().is_multiple_of(size) {
            return Err(ragged(origin, shape.bits));
        }
        shape.count = Some((map.len() / size) as u64);
        Ok(Self { bytes: Bytes::Mapped(Cursor::new(map)), shape, read: 0 })
    }

    /// `size` is the shape's width in bytes.
    #[inline]
    pub fn next(&mut self, origin: &Origin, size: usize) -> Result<Option<Words>> {
        let mut buffer = [0; 32];
        let bytes = &mut buffer[..size];
        let filled = match &mut self.bytes {
            Bytes::Mapped(map) => fill(map, bytes),
            Bytes::Streamed(stream) => fill(stream, bytes),
        };
        match filled {
            Ok(true) => self.read += 1,
            Ok(false) => return self.end(origin),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(ragged(origin, self.shape.bits));
            }
            Err(cause) => return Err(origin.failed(None, cause)),
        }
        if self.shape.is_little_endian {
            bytes.reverse();
        }
        Ok(Some(from_bytes(bytes)))
    }

    #[cold]
    fn end(&self, origin: &Origin) -> Result<Option<Words>> {
        match self.shape.count {
            Some(count) if count != self.read => Err(origin.invalid(
                None,
                format!("its header promises {count} fingerprints, but it holds {}", self.read),
            )),
            _ => Ok(None),
        }
    }
}

/// Returns `false` at a clean end.
#[inline]
fn fill(input: &mut impl BufRead, bytes: &mut [u8]) -> io::Result<bool> {
    if input.fill_buf()?.is_empty() {
        return Ok(false);
    }
    input.read_exact(bytes).map(|()| true)
}

fn ragged(origin: &Origin, bits: u32) -> Error {
    let cause = format!(
        "its length is not a multiple of {} bytes, the size of a {bits}-bit fingerprint; \
         it is cut short, or needs another --bits or --format",
        bits / 8
    );
    origin.invalid(None, cause)
}
