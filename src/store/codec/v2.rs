//! Version 2: any width, with or without tables. The payload of entries is:
//!
//! ```text
//! count: u16 | fingerprint 0 | fingerprint 1 | … | the serials, as one packed column
//! ```
//!
//! A fingerprint is its bytes, most significant first. Packing each word, as version 1 does, would
//! spend a seventh of a wide run on footers.

use super::bytes::take;
use super::columns::{self, Columns};
use super::metadata;
use super::record::{MAX_RUN_RECORDS, PAGE_BYTES};
use crate::Width;
use crate::fingerprint::width::{bytes_to_words, words_to_bytes};
use crate::store::header::{Header, Version};

/// With this many entries in a run, at most a thirtieth of it is left empty.
const LEAST_RUN_ENTRIES: usize = 30;

// the common fields | log digest: u64 | log bytes: u64 | start: u64, end: u64 of each sorted stretch
pub fn encode_header(header: &Header, out: &mut Vec<u8>) {
    metadata::encode(header, out);
    let ends = header.sorted_serials.iter().flat_map(|stretch| [stretch.start, stretch.end]);
    out.extend(
        [header.log.digest, header.log.bytes].into_iter().chain(ends).flat_map(u64::to_le_bytes),
    );
}

pub fn decode_header(fields: &mut &[u8]) -> Option<Header> {
    let mut header = metadata::decode(Version::Two, fields)?;
    let mut pair =
        || take::<16>(fields).map(|bytes| bytemuck::cast::<_, [u64; 2]>(bytes).map(u64::from_le));
    [header.log.digest, header.log.bytes] = pair()?;
    header.sorted_serials.extend(std::iter::from_fn(pair).map(|[start, end]| start..end));
    Some(header)
}

pub fn entry_run_bytes(width: Width) -> usize {
    (LEAST_RUN_ENTRIES * width.bytes()).next_power_of_two().max(PAGE_BYTES)
}

fn serials(width: Width, cells: &[u64], most: usize) -> Vec<[u64; 1]> {
    cells.iter().step_by(1 + width.words()).take(most).map(|&serial| [serial]).collect()
}

pub fn fitting_entries(width: Width, cells: &[u64], room: usize) -> usize {
    let serials = serials(width, cells, room / width.bytes());
    columns::fitting::<1, true>(&serials, width.bytes(), room.saturating_sub(2))
}

pub fn encode_entries(width: Width, cells: &[u64], out: &mut Vec<u8>) {
    let serials = serials(width, cells, MAX_RUN_RECORDS);
    out.extend((serials.len() as u16).to_le_bytes());
    let start = out.len();
    out.resize(start + serials.len() * width.bytes(), 0);
    let entries = cells.chunks_exact(1 + width.words());
    for (bytes, entry) in out[start..].chunks_exact_mut(width.bytes()).zip(entries) {
        words_to_bytes(&entry[1..], bytes);
    }
    columns::encode::<1, true>(&serials, out);
}

/// Appends the entries whose serials are from `first` to `last`.
pub fn decode_entries(
    width: Width,
    mut payload: &[u8],
    (first, last): (u64, u64),
    cells: &mut Vec<u64>,
) -> Option<()> {
    let count = usize::from(u16::from_le_bytes(take(&mut payload)?));
    let fingerprints = payload.split_off(..count * width.bytes())?;
    let serials = Columns::parse::<true>(payload, 1).filter(|serials| serials.len() == count)?;
    let (positions, start, stride) =
        (serials.positions(first, last), cells.len(), 1 + width.words());
    cells.resize(start + positions.len() * stride, 0);
    for (entry, position) in cells[start..].chunks_exact_mut(stride).zip(positions) {
        entry[0] = serials.get(0, position);
        match width.bytes() {
            // The commonest width need not go through the loop for any.
            8 => entry[1] = u64::from_be_bytes(fingerprints.as_chunks().0[position]),
            size => bytes_to_words(&fingerprints[position * size..][..size], &mut entry[1..]),
        }
    }
    Some(())
}
