//! Fingerprints of a fixed size, one after another: raw files and the body of `.npy`.

use std::io::{self, BufRead, BufReader, Cursor};

use memmap2::Mmap;

use super::options::Format;
use super::source::Origin;
use crate::input::Input;
use crate::{Error, Result, Width};

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: Width,
    pub is_little_endian: bool,
    /// How many fingerprints there must be, if that is known.
    pub count: Option<u64>,
    /// Whether bytes that are all 0 or 1 would rather be bits that nobody has packed.
    pub may_be_unpacked: bool,
}

impl Shape {
    pub fn raw(format: Format, width: Width) -> Self {
        let is_little_endian = format == Format::Raw && matches!(width.bits(), 64 | 128);
        Self { width, is_little_endian, count: None, may_be_unpacked: false }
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
        let size = shape.width.bytes();
        if !map.len().is_multiple_of(size) {
            return Err(ragged(origin, shape.width));
        }
        shape.count = Some((map.len() / size) as u64);
        Ok(Self { bytes: Bytes::Mapped(Cursor::new(map)), shape, read: 0 })
    }

    /// Fills `bytes`, which are as many as the shape's width has. Returns `false` at the end.
    #[inline]
    pub fn next(&mut self, origin: &Origin, bytes: &mut [u8]) -> Result<bool> {
        let filled = match &mut self.bytes {
            Bytes::Mapped(map) => fill(map, bytes),
            Bytes::Streamed(stream) => fill(stream, bytes),
        };
        match filled {
            Ok(true) => self.read += 1,
            Ok(false) => return self.end(origin),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(ragged(origin, self.shape.width));
            }
            Err(cause) => return Err(origin.failed(None, cause)),
        }
        if self.shape.is_little_endian {
            bytes.reverse();
        }
        self.shape.may_be_unpacked =
            self.shape.may_be_unpacked && bytes.iter().all(|&byte| byte <= 1);
        Ok(true)
    }

    #[cold]
    fn end(&self, origin: &Origin) -> Result<bool> {
        match self.shape.count {
            Some(count) if count != self.read => Err(origin.invalid(
                None,
                format!("its header promises {count} fingerprints, but it holds {}", self.read),
            )),
            _ if self.shape.may_be_unpacked && self.read > 0 => {
                let width = self.shape.width;
                let cause = format!(
                    "the array holds only 0 and 1, so it looks like one bit to a byte; \
                     save numpy.packbits(a, axis=1), or if these really are {width}-bit \
                     fingerprints, set `ReadOptions::bits` to {width}"
                );
                Err(origin.invalid(None, cause))
            }
            _ => Ok(false),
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

fn ragged(origin: &Origin, width: Width) -> Error {
    let cause = format!(
        "its length is not a multiple of {} bytes, the size of a {width}-bit fingerprint; \
         it is cut short, or needs another `ReadOptions::bits` or `ReadOptions::format`",
        width.bytes()
    );
    origin.invalid(None, cause)
}
