//! Numbers packed by column.
//!
//! ```text
//! count: u16 | column 0 | column 1 | … | base 0: u64, size 0: u8 | base 1, size 1 | …
//! ```
//!
//! A column is `count` offsets from its base, of `size` bytes each. The first column holds serials,
//! each less its position.

use crate::store::bytes::take;

const FOOTER_BYTES: usize = 9;
const MAX_RECORDS: usize = 2048;

pub fn unpack(mut payload: &[u8], columns: usize) -> Option<Vec<Vec<u64>>> {
    let count = usize::from(u16::from_le_bytes(take(&mut payload)?));
    let mut footers = payload.split_off(payload.len().checked_sub(columns * FOOTER_BYTES)?..)?;
    let column = |column: usize| {
        let base = u64::from_le_bytes(take(&mut footers)?);
        let size = Some(usize::from(take::<1>(&mut footers)?[0])).filter(|&size| size <= 8)?;
        let offsets = payload.split_off(..size * count)?;
        let value = |position: usize| {
            let bytes = offsets[position * size..][..size].iter();
            let offset = bytes.rfold(0, |offset, &byte| offset << 8 | u64::from(byte));
            base.wrapping_add(offset).wrapping_add(if column == 0 { position as u64 } else { 0 })
        };
        (count <= MAX_RECORDS).then(|| (0..count).map(value).collect())
    };
    (0..columns).map(column).collect::<Option<_>>().filter(|_| payload.is_empty())
}
