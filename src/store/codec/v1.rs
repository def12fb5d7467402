//! Version 1: three widths, always with tables. An entry's serial and each word of its
//! fingerprint are packed columns.

use super::columns::{self, Columns};
use super::metadata;
use crate::Width;
use crate::store::header::{Header, Version};

pub fn decode_header(fields: &mut &[u8]) -> Option<Header> {
    let is_allowed =
        |header: &Header| matches!(header.width.bits(), 64 | 128 | 256) && header.tables > 0;
    metadata::decode(Version::One, fields).filter(is_allowed)
}

pub fn fitting_entries(width: Width, cells: &[u64], room: usize) -> usize {
    match width.words() {
        1 => columns::fitting::<2, true>(cells.as_chunks().0, 0, room),
        2 => columns::fitting::<3, true>(cells.as_chunks().0, 0, room),
        _ => columns::fitting::<5, true>(cells.as_chunks().0, 0, room),
    }
}

pub fn encode_entries(width: Width, cells: &[u64], out: &mut Vec<u8>) {
    match width.words() {
        1 => columns::encode::<2, true>(cells.as_chunks().0, out),
        2 => columns::encode::<3, true>(cells.as_chunks().0, out),
        _ => columns::encode::<5, true>(cells.as_chunks().0, out),
    }
}

/// Appends the entries whose serials are from `first` to `last`.
pub fn decode_entries(
    width: Width,
    payload: &[u8],
    (first, last): (u64, u64),
    cells: &mut Vec<u64>,
) -> Option<()> {
    let stride = 1 + width.words();
    let columns = Columns::parse::<true>(payload, stride)?;
    let (positions, start) = (columns.positions(first, last), cells.len());
    cells.resize(start + positions.len() * stride, 0);
    for column in 0..stride {
        for (entry, position) in cells[start..].chunks_exact_mut(stride).zip(positions.clone()) {
            entry[column] = columns.get(column, position);
        }
    }
    Some(())
}
