//! Fingerprints of a fixed size, one after another: raw files and the body of `.npy`.

use std::io::{self, BufRead, BufReader, Read};

use super::source::Origin;
use crate::formats::format::Format;
use crate::formats::notation::USUAL_WIDTHS;
use crate::message::{Message, Phrase, Setting, message};
use crate::records::input::Input;
use crate::{Error, Result, Width};

const BUFFER_BYTES: usize = 64 << 10;

/// How the fingerprints lie in a binary input.
pub struct BinaryLayout {
    pub width: Width,
    /// Whether no header has said what it holds.
    pub is_raw: bool,
    pub is_little_endian: bool,
    /// Whether each bit takes a byte, as in an array of booleans.
    pub has_a_byte_a_bit: bool,
    pub promise: Option<Promise>,
    /// It is kept until a fingerprint shows that its bytes are more than bits.
    pub unpacked: Option<Unpacked>,
    pub warning: Option<Message>,
}

/// How many fingerprints there must be.
#[derive(Clone, Copy)]
pub struct Promise {
    pub count: u64,
    /// What says so, in words.
    pub source: &'static str,
}

impl BinaryLayout {
    /// Packed bits with the most significant first, and nothing else known.
    pub fn plain(width: Width) -> Self {
        Self {
            width,
            is_raw: false,
            is_little_endian: false,
            has_a_byte_a_bit: false,
            promise: None,
            unpacked: None,
            warning: None,
        }
    }

    pub fn raw(format: Format, width: Width) -> Self {
        let is_little_endian = format.is_raw_little_endian(width);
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

    /// Whether each of these bytes could be a bit.
    #[inline]
    pub fn fits(self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| byte <= 1 || self.is_signed && byte as i8 == -1)
    }

    /// The error for an input in which every fingerprint has fitted.
    pub fn refusal(self, origin: &Origin) -> Error {
        let Self { width, is_signed } = self;
        let signs = if is_signed { ", or signs" } else { "" };
        let array = if is_signed { "a > 0" } else { "a" };
        let cause = message![
            format!("the array holds only 0 and 1{signs}, so it looks like one bit to a byte; "),
            format!("save numpy.packbits({array}, axis=1), "),
            format!("or if these really are {width}-bit fingerprints, "),
            Phrase::SetTo(Setting::Bits, width.to_string()),
        ];
        origin.invalid(None, cause)
    }
}

pub struct BinaryRows<'a> {
    input: BufReader<Input<'a>>,
    pub layout: BinaryLayout,
    rows_read: u64,
}

impl<'a> BinaryRows<'a> {
    pub fn streamed(input: Input<'a>, layout: BinaryLayout) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, input), layout, rows_read: 0 }
    }

    /// For a file that had `length` bytes when it was opened.
    pub fn sized(
        origin: &Origin,
        input: Input<'a>,
        length: u64,
        layout: BinaryLayout,
    ) -> Result<Self> {
        let size = layout.width.bytes() as u64;
        if !length.is_multiple_of(size) {
            return Err(ragged(origin, layout.width));
        }
        let promise = Some(Promise { count: length / size, source: "its length at the start" });
        Ok(Self::streamed(Box::new(input.take(length)), BinaryLayout { promise, ..layout }))
    }

    /// Fills `bytes`, which are as many as the layout's width has. Returns `false` at the end.
    #[inline]
    pub fn next(&mut self, origin: &Origin, bytes: &mut [u8]) -> Result<bool> {
        match fill(&mut self.input, bytes, self.layout.has_a_byte_a_bit) {
            Ok(true) => self.rows_read += 1,
            Ok(false) => return self.check_end(origin).map(|()| false),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(ragged(origin, self.layout.width));
            }
            Err(cause) => return Err(origin.failed(None, cause)),
        }
        if self.layout.is_little_endian {
            bytes.reverse();
        }
        self.layout.unpacked.take_if(|unpacked| !unpacked.fits(bytes));
        Ok(true)
    }

    /// Checks what can only be known at the end of the input.
    #[cold]
    fn check_end(&self, origin: &Origin) -> Result<()> {
        let found = self.rows_read;
        if let Some(Promise { count, source }) = self.layout.promise
            && count != found
        {
            let cause = format!("{source} promises {count} fingerprints, but it holds {found}");
            return Err(origin.invalid(None, cause));
        }
        match self.layout.unpacked {
            Some(unpacked) if found > 0 => Err(unpacked.refusal(origin)),
            _ => Ok(()),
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

/// The error for an input that ends within a fingerprint.
fn ragged(origin: &Origin, width: Width) -> Error {
    let bytes = width.bytes();
    let cause = message![
        format!("its length is not a multiple of {bytes} bytes, "),
        format!("the size of a {width}-bit fingerprint; it is cut short, or needs another "),
        Setting::Bits,
        " or ",
        Setting::Format,
    ];
    origin.invalid(None, cause)
}
