//! Fingerprints of a fixed size, one after another: raw files and the body of `.npy`.

use std::io::{self, BufRead, BufReader, Read};

use super::notation::USUAL_WIDTHS;
use super::options::Format;
use super::source::Origin;
use crate::records::input::Input;
use crate::{Error, Result, Width};

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: Width,
    /// Whether no header has said what it holds.
    pub is_raw: bool,
    pub is_little_endian: bool,
    /// How many fingerprints there must be, if that is known, and what says so.
    pub count: Option<(u64, &'static str)>,
    /// Until a fingerprint shows that its bytes are more than bits.
    pub unpacked: Option<Unpacked>,
    pub has_a_byte_a_bit: bool,
    pub warning: Option<&'static str>,
}

impl Shape {
    pub fn plain(width: Width) -> Self {
        let (is_little_endian, count, unpacked, has_a_byte_a_bit, warning) = Default::default();
        Self { width, is_raw: false, is_little_endian, count, unpacked, has_a_byte_a_bit, warning }
    }

    pub fn raw(format: Format, width: Width) -> Self {
        let is_little_endian = format == Format::Raw && matches!(width.bits(), 64 | 128);
        Self { is_raw: true, is_little_endian, ..Self::plain(width) }
    }
}

/// The suspicion that each byte is one bit, which nobody has packed.
#[derive(Clone, Copy)]
pub struct Unpacked {
    width: Width,
    is_signed: bool,
}

impl Unpacked {
    /// `None` if the caller has named the width, or it is a usual one.
    pub fn suspect(width: Width, named_bits: Option<u32>, is_signed: bool) -> Option<Self> {
        let is_doubtful = named_bits.is_none() && !USUAL_WIDTHS.contains(&(8 * width.bytes()));
        is_doubtful.then_some(Self { width, is_signed })
    }

    #[inline]
    pub fn fits(self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| byte <= 1 || self.is_signed && byte as i8 == -1)
    }

    pub fn refusal(self, origin: &Origin) -> Error {
        let Self { width, is_signed } = self;
        let signs = if is_signed { ", or signs" } else { "" };
        let cause = format!(
            "the array holds only 0 and 1{signs}, so it looks like one bit to a byte; \
             save numpy.packbits(a{}, axis=1), or if these really are {width}-bit \
             fingerprints, set `ReadOptions::bits` to {width}",
            if is_signed { " > 0" } else { "" }
        );
        origin.invalid(None, cause)
    }
}

pub struct Binary<'a> {
    bytes: BufReader<Input<'a>>,
    pub shape: Shape,
    read: u64,
}

impl<'a> Binary<'a> {
    pub fn streamed(input: Input<'a>, shape: Shape) -> Self {
        Self { bytes: BufReader::with_capacity(64 << 10, input), shape, read: 0 }
    }

    /// For a file that had `length` bytes when it was opened.
    pub fn sized(origin: &Origin, input: Input<'a>, length: u64, shape: Shape) -> Result<Self> {
        let size = shape.width.bytes() as u64;
        if !length.is_multiple_of(size) {
            return Err(ragged(origin, shape.width));
        }
        let count = Some((length / size, "its length at the start"));
        Ok(Self::streamed(Box::new(input.take(length)), Shape { count, ..shape }))
    }

    /// Fills `bytes`, which are as many as the shape's width has. Returns `false` at the end.
    #[inline]
    pub fn next(&mut self, origin: &Origin, bytes: &mut [u8]) -> Result<bool> {
        match fill(&mut self.bytes, bytes, self.shape.has_a_byte_a_bit) {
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
        self.shape.unpacked.take_if(|unpacked| !unpacked.fits(bytes));
        Ok(true)
    }

    #[cold]
    fn end(&self, origin: &Origin) -> Result<bool> {
        match self.shape.count {
            Some((count, source)) if count != self.read => Err(origin.invalid(
                None,
                format!("{source} promises {count} fingerprints, but it holds {}", self.read),
            )),
            _ => match self.shape.unpacked.filter(|_| self.read > 0) {
                Some(unpacked) => Err(unpacked.refusal(origin)),
                None => Ok(false),
            },
        }
    }
}

/// Returns `false` at a clean end.
#[inline]
fn fill(input: &mut impl BufRead, bytes: &mut [u8], has_a_byte_a_bit: bool) -> io::Result<bool> {
    if input.fill_buf()?.is_empty() {
        return Ok(false);
    }
    if !has_a_byte_a_bit {
        return input.read_exact(bytes).map(|()| true);
    }
    for byte in bytes {
        let mut bits = [0u8; 8];
        input.read_exact(&mut bits)?;
        *byte = bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit != 0));
    }
    Ok(true)
}

fn ragged(origin: &Origin, width: Width) -> Error {
    let cause = format!(
        "its length is not a multiple of {} bytes, the size of a {width}-bit fingerprint; \
         it is cut short, or needs another `ReadOptions::bits` or `ReadOptions::format`",
        width.bytes()
    );
    origin.invalid(None, cause)
}
