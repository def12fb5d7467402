//! The header of NumPy's `.npy` format.

use std::io::{self, Read};

use serde_json::Value;

use super::binary::Shape;
use super::source::Origin;
use crate::Result;
use crate::fingerprint::WIDTHS;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 16;

pub fn read_header(origin: &Origin, input: &mut dyn Read) -> Result<Shape> {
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
            Ok(Shape { bits: 64, is_little_endian: kind.starts_with('<'), count: Some(count) })
        }
        ("|u1" | "<u1" | "|i1", &[count, bytes]) if WIDTHS.iter().any(|&bits| u64::from(bits) / 8 == bytes) => {
            if header["fortran_order"] == true && count > 1 {
                return Err(origin.invalid(None, "the array is in Fortran order; save numpy.ascontiguousarray(a)"));
            }
            Ok(Shape { bits: bytes as u32 * 8, is_little_endian: false, count: Some(count) })
        }
        (kind, _) => Err(origin.invalid(
            None,
            format!(
                "the array has type {kind:?} and shape {shape:?}; save uint64 or int64 of shape (N,), \
                 or uint8 of shape (N, 8), (N, 16) or (N, 32)"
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
