//! The header of NumPy's `.npy` format.

use std::io::{self, Read};

use npyz::{DType, NpyHeader, Order};

use super::binary::{Shape, Unpacked};
use super::source::Origin;
use crate::{Result, Width};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 16;
const SIGNED_BYTES: &str = "its int8 values are read as bytes; sentence-transformers' `binary` precision \
    then differs from `ubinary` in each byte's top bit, so do not mix the two";

/// `bits` is the width that the caller has named, if any.
pub fn read_header(origin: &Origin, input: &mut dyn Read, bits: Option<u32>) -> Result<Shape> {
    let refuse = |cause: &str| Err(origin.invalid(None, cause));
    let header = match parse_header(input) {
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData
            ) =>
        {
            return refuse(
                "its NumPy header is malformed or missing, or is not that of a plain array",
            );
        }
        header => header.map_err(|cause| origin.failed(None, cause))?,
    };
    let kind =
        if let DType::Plain(kind) = header.dtype() { kind.to_string() } else { "records".into() };
    let shape = |count: u64, width: Width| Shape {
        count: Some((count, "its header")),
        ..Shape::plain(width)
    };
    let shape = match (&*kind, header.shape()) {
        ("<u8" | "<i8" | ">u8" | ">i8", &[count] | &[count, 1]) => {
            return Ok(Shape {
                is_little_endian: kind.starts_with('<'),
                ..shape(count, Width::new(64)?)
            });
        }
        ("|b1", &[count, ref row @ ..]) if Width::checked(row.iter().product()).is_some() => {
            Shape {
                has_a_byte_a_bit: true,
                ..shape(count, Width::new(row.iter().product::<u64>() as u32)?)
            }
        }
        ("|u1" | "<u1" | "|i1", &[count, bytes]) => {
            let width = Width::checked(bytes.saturating_mul(8));
            let Some(width) = width.filter(|_| bits.map(u64::from) != Some(bytes)) else {
                let wanted = bits.map_or("4 to 512".into(), |bits| (bits / 8).to_string());
                return refuse(&format!(
                    "the array has {bytes} bytes in a row, not {wanted}; if each is one bit, \
                     save numpy.packbits(a, axis=1)"
                ));
            };
            Shape {
                unpacked: Unpacked::suspect(width, bits, kind == "|i1"),
                warning: (kind == "|i1").then_some(SIGNED_BYTES),
                ..shape(count, width)
            }
        }
        (kind, shape) => {
            return refuse(&format!(
                "the array has type {kind:?} and shape {shape:?}; save uint64 or int64 of shape (N,), \
                 uint8 of shape (N, bits / 8), or bool of shape (N, bits)"
            ));
        }
    };
    if header.order() == Order::Fortran && (header.shape()[0] > 1 || header.shape().len() > 2) {
        return refuse("the array is in Fortran order; save numpy.ascontiguousarray(a)");
    }
    Ok(shape)
}

/// `npyz` allocates, recurses and multiplies as far as a header says, so that is bounded first.
fn parse_header(input: &mut dyn Read) -> io::Result<NpyHeader> {
    let (mut start, mut length, mut text) = ([0; 8], [0; 4], Vec::new());
    input.read_exact(&mut start)?;
    let length_bytes = if start[6] == 1 { 2 } else { 4 };
    input.read_exact(&mut length[..length_bytes])?;
    input.take(u32::from_le_bytes(length).min(MAX_HEADER_BYTES).into()).read_to_end(&mut text)?;
    let count = |bytes: &[u8]| text.iter().filter(|byte| bytes.contains(byte)).count();
    if text.len() != u32::from_le_bytes(length) as usize
        || count(b"{[(") > 2
        || count(b"0123456789") > 19
        || count(b"xX+-") > 0
    {
        return Err(io::ErrorKind::InvalidData.into());
    }
    NpyHeader::from_reader(start.chain(&length[..length_bytes]).chain(text.as_slice()))
}

pub fn header(bits: u32, is_signed: bool, count: u64) -> Vec<u8> {
    let (kind, shape) = match bits {
        64 => (if is_signed { "<i8" } else { "<u8" }, format!("({count},)")),
        _ => ("|u1", format!("({count}, {})", bits / 8)),
    };
    // The data starts at byte 128, which NumPy wants to be a multiple of 64.
    let text = format!(
        "{:<117}\n",
        format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}, }}")
    );
    [MAGIC, &[1, 0, text.len() as u8, 0], text.as_bytes()].concat()
}
