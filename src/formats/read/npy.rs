//! Reading the header of NumPy's `.npy` format.

use std::io::ErrorKind::{InvalidData, UnexpectedEof};
use std::io::{self, Read};

use npyz::{DType, NpyHeader, Order};

use super::binary::{BinaryLayout, Promise, Unpacked};
use super::source::Origin;
use crate::{Result, Width};

const MAX_HEADER_BYTES: u32 = 1 << 16;
const MALFORMED: &str = "its NumPy header is malformed or missing, or is not that of a plain array";
const FORTRAN_ORDER: &str = "the array is in Fortran order; save numpy.ascontiguousarray(a)";
const SIGNED_BYTES: &str = "its int8 values are read as bytes; sentence-transformers' `binary` precision \
    then differs from `ubinary` in each byte's top bit, so do not mix the two";

/// Leaves `input` at the first fingerprint. `named_bits` is the width that the caller has named, if any.
pub fn read_header(
    origin: &Origin,
    input: &mut dyn Read,
    named_bits: Option<u32>,
) -> Result<BinaryLayout> {
    let header = parse_header(input).map_err(|cause| match cause.kind() {
        UnexpectedEof | InvalidData => origin.invalid(None, MALFORMED),
        _ => origin.failed(None, cause),
    })?;
    let dtype = match header.dtype() {
        DType::Plain(dtype) => dtype.to_string(),
        _ => "records".into(),
    };
    let shape = header.shape();

    let layout = match (dtype.as_str(), shape) {
        ("<u8" | "<i8" | ">u8" | ">i8", &[count] | &[count, 1]) => {
            // One column is the same in either order.
            let is_little_endian = dtype.starts_with('<');
            return Ok(BinaryLayout { is_little_endian, ..counted(count, Width::new(64)?) });
        }
        ("|b1", &[count, ref row @ ..]) => Width::checked(row.iter().product())
            .map(|width| BinaryLayout { has_a_byte_a_bit: true, ..counted(count, width) }),
        ("|u1" | "<u1" | "|i1", &[count, row_bytes]) => {
            let layout = of_bytes(count, row_bytes, dtype == "|i1", named_bits);
            Some(layout.map_err(|cause| origin.invalid(None, cause))?)
        }
        _ => None,
    };
    let Some(layout) = layout else {
        let cause = format!(
            "the array has type {dtype:?} and shape {shape:?}; save uint64 or int64 of shape (N,), \
             uint8 of shape (N, bits / 8), or bool of shape (N, bits)"
        );
        return Err(origin.invalid(None, cause));
    };

    let order_matters = shape[0] > 1 || shape.len() > 2;
    if header.order() == Order::Fortran && order_matters {
        return Err(origin.invalid(None, FORTRAN_ORDER));
    }
    Ok(layout)
}

fn counted(count: u64, width: Width) -> BinaryLayout {
    let promise = Some(Promise { count, source: "its header" });
    BinaryLayout { promise, ..BinaryLayout::plain(width) }
}

/// The layout of `count` rows of bytes. The error is the cause, for a message.
fn of_bytes(
    count: u64,
    row_bytes: u64,
    is_signed: bool,
    named_bits: Option<u32>,
) -> Result<BinaryLayout, String> {
    let has_a_byte_a_bit = named_bits.map(u64::from) == Some(row_bytes);
    match Width::checked(row_bytes.saturating_mul(8)) {
        Some(width) if !has_a_byte_a_bit => Ok(BinaryLayout {
            unpacked: Unpacked::suspect(width, named_bits, is_signed),
            warning: is_signed.then(|| SIGNED_BYTES.into()),
            ..counted(count, width)
        }),
        _ => {
            let wanted = named_bits.map_or("4 to 512".into(), |bits| (bits / 8).to_string());
            Err(format!(
                "the array has {row_bytes} bytes in a row, not {wanted}; if each is one bit, \
                 save numpy.packbits(a, axis=1)"
            ))
        }
    }
}

/// `npyz` allocates, recurses and multiplies as far as a header says, so that is bounded first.
fn parse_header(input: &mut dyn Read) -> io::Result<NpyHeader> {
    // The signature and the version, which says how many bytes the text's length takes.
    let mut start = [0; 8];
    input.read_exact(&mut start)?;
    let major_version = start[6];
    let length_size = if major_version == 1 { 2 } else { 4 };

    let mut length_bytes = [0; 4];
    input.read_exact(&mut length_bytes[..length_size])?;
    let length = u32::from_le_bytes(length_bytes);

    let mut text = Vec::new();
    input.take(length.min(MAX_HEADER_BYTES).into()).read_to_end(&mut text)?;
    let count = |bytes: &[u8]| text.iter().filter(|byte| bytes.contains(byte)).count();
    let is_nested = count(b"{[(") > 2;
    let may_overflow = count(b"0123456789") > 19 || count(b"xX+-") > 0;
    if text.len() != length as usize || is_nested || may_overflow {
        return Err(InvalidData.into());
    }
    NpyHeader::from_reader(start.chain(&length_bytes[..length_size]).chain(text.as_slice()))
}
