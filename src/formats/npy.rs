//! The header of NumPy's `.npy` format.

use std::io::{self, Read};

use serde_json::Value;

use super::binary::Shape;
use super::source::Origin;
use super::widths::Widths;
use crate::{Result, Width};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 16;

/// `bits` is the width that the caller has named, if any.
pub fn read_header(origin: &Origin, input: &mut dyn Read, bits: Option<u32>) -> Result<Shape> {
    let malformed = || origin.invalid(None, "its NumPy header is malformed or missing");
    let text = header_text(input).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => malformed(),
        _ => origin.failed(None, cause),
    })?;
    // For every array that can hold fingerprints, the Python literal is JSON but for its spelling.
    let spellings = [
        (" ", ""),
        ("'", "\""),
        ("(", "["),
        (")", "]"),
        (",]", "]"),
        (",}", "}"),
        ("True", "true"),
        ("False", "false"),
    ];
    let json = spellings
        .iter()
        .fold(text.ok_or_else(malformed)?, |text, (from, to)| text.replace(from, to));
    let header: Value = serde_json::from_str(&json).map_err(|_| malformed())?;
    let shape: Vec<u64> =
        serde_json::from_value(header["shape"].clone()).map_err(|_| malformed())?;

    match (header["descr"].as_str().unwrap_or("records"), shape.as_slice()) {
        (kind @ ("<u8" | "<i8" | ">u8" | ">i8"), &[count] | &[count, 1]) => {
            let (width, is_little_endian) = (Width::new(64)?, kind.starts_with('<'));
            Ok(Shape { width, is_little_endian, count: Some(count), may_be_unpacked: false })
        }
        ("|u1" | "<u1" | "|i1", &[count, bytes]) => {
            let width = Width::checked(bytes.saturating_mul(8));
            let Some(width) = width.filter(|_| bits.map(u64::from) != Some(bytes)) else {
                let wanted = bits.map_or("4 to 512".into(), |bits| (bits / 8).to_string());
                let cause = format!(
                    "the array has {bytes} bytes in a row, not {wanted}; if each is one bit, \
                     save numpy.packbits(a, axis=1)"
                );
                return Err(origin.invalid(None, cause));
            };
            if header["fortran_order"] == true && count > 1 {
                return Err(origin.invalid(None, "the array is in Fortran order; save numpy.ascontiguousarray(a)"));
            }
            let may_be_unpacked = bits.is_none() && Widths::for_bits(width.bits()) != Widths::Usual;
            Ok(Shape { width, is_little_endian: false, count: Some(count), may_be_unpacked })
        }
        (kind, _) => Err(origin.invalid(
            None,
            format!(
                "the array has type {kind:?} and shape {shape:?}; save uint64 or int64 of shape (N,), \
                 or uint8 of shape (N, bits / 8)"
            ),
        )),
    }
}

fn header_text(input: &mut dyn Read) -> io::Result<Option<String>> {
    let (mut start, mut length) = ([0; 8], [0; 4]);
    input.read_exact(&mut start)?;
    input.read_exact(&mut length[..if start[6] == 1 { 2 } else { 4 }])?;
    let length = u32::from_le_bytes(length);
    if !start.starts_with(MAGIC) || !(1..=3).contains(&start[6]) || length > MAX_HEADER_BYTES {
        return Ok(None);
    }
    let mut text = vec![0; length as usize];
    input.read_exact(&mut text)?;
    Ok(String::from_utf8(text).ok())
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
