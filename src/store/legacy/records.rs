//! Decodes the records in the runs of an older file.

use crate::Result;
use crate::Width;
use crate::fingerprint::width::bytes_to_words;
use crate::id::check_length;
use crate::store::bytes::{take, take_text, take_u16, take_u64};
use crate::store::chain::{Chain, Run};
use crate::store::stored_commit::StoredCommit;

/// A packed column's base and the size of its offsets.
const FOOTER_BYTES: usize = 9;
const MAX_RECORDS: usize = 2048;

/// The entries of one run.
#[derive(Default)]
pub struct LegacyEntries {
    pub serials: Vec<u64>,
    /// Their fingerprints, one after another.
    pub words: Vec<u64>,
}

impl LegacyEntries {
    pub fn of(stored: &StoredCommit, chain: &Chain, run: &Run) -> Result<Self> {
        let entries = match stored.header.version {
            1 => Self::decode_version_1(stored.header.width, &run.payload),
            _ => Self::decode_version_2(stored.header.width, &run.payload),
        };
        let entries = entries.ok_or_else(|| chain.damaged(stored.path(), "is malformed"))?;
        check_order(stored, chain, run, entries.serials.iter().map(|serial| serial.to_be_bytes()))?;
        Ok(entries)
    }

    /// The serials and each word of the fingerprints are packed columns.
    fn decode_version_1(width: Width, payload: &[u8]) -> Option<Self> {
        let mut columns = unpack_columns(payload, 1 + width.words())?;
        let serials = columns.remove(0);
        let mut words = Vec::with_capacity(serials.len() * columns.len());
        for entry in 0..serials.len() {
            words.extend(columns.iter().map(|column| column[entry]));
        }
        Some(Self { serials, words })
    }

    /// ```text
    /// count: u16 | the fingerprints' bytes | the serials, as one packed column
    /// ```
    fn decode_version_2(width: Width, mut payload: &[u8]) -> Option<Self> {
        let count = usize::from(take_u16(&mut payload)?);
        let fingerprints = payload.split_off(..count * width.bytes())?.chunks(width.bytes());
        let serials = unpack_columns(payload, 1)?.pop()?;
        if serials.len() != count {
            return None;
        }

        let mut words = vec![0; count * width.words()];
        for (bytes, words) in fingerprints.zip(words.chunks_mut(width.words())) {
            bytes_to_words(bytes, words);
        }
        Some(Self { serials, words })
    }
}

/// A text id, with the serial of its entry.
pub struct LegacyName {
    pub text: String,
    pub serial: u64,
}

impl LegacyName {
    /// The names of one run.
    pub fn all_of(stored: &StoredCommit, chain: &Chain, run: &Run) -> Result<Vec<Self>> {
        let mut payload = &run.payload[..];
        let mut names = Vec::new();
        while !payload.is_empty() {
            let name = Self::take(&mut payload);
            names.push(name.ok_or_else(|| chain.damaged(stored.path(), "is malformed"))?);
        }
        check_order(stored, chain, run, names.iter().map(|name| name.text.as_bytes()))?;
        Ok(names)
    }

    /// ```text
    /// serial: u64 | length: u16 | text
    /// ```
    fn take(payload: &mut &[u8]) -> Option<Self> {
        let serial = take_u64(payload)?;
        let text = take_text(payload)?;
        check_length(&text).ok()?;
        Some(Self { text, serial })
    }
}

/// Fails unless the keys ascend, and lie between the run's fence and the next.
fn check_order<K: AsRef<[u8]> + Ord>(
    stored: &StoredCommit,
    chain: &Chain,
    run: &Run,
    keys: impl DoubleEndedIterator<Item = K> + Clone,
) -> Result<()> {
    let is_covered = |key: K| run.covers(key.as_ref());
    let is_in_order = keys.clone().next().is_none_or(is_covered)
        && keys.clone().next_back().is_none_or(is_covered)
        && keys.is_sorted_by(|a, b| a < b);
    if is_in_order { Ok(()) } else { Err(chain.damaged(stored.path(), "is out of order")) }
}

/// Reads numbers that are packed by column.
///
/// ```text
/// count: u16 | column 0 | column 1 | … | base 0: u64, size 0: u8 | base 1, size 1 | …
/// ```
///
/// A column is `count` offsets from its base, of `size` bytes each. The first column holds serials,
/// each less its index in the run.
fn unpack_columns(mut payload: &[u8], column_count: usize) -> Option<Vec<Vec<u64>>> {
    let count = usize::from(take_u16(&mut payload)?);
    if count > MAX_RECORDS {
        return None;
    }
    let footers_start = payload.len().checked_sub(column_count * FOOTER_BYTES)?;
    let mut footers = payload.split_off(footers_start..)?;

    let mut columns = Vec::new();
    for column in 0..column_count {
        let base = take_u64(&mut footers)?;
        let [size @ 0..=8] = take(&mut footers)? else { return None };
        let size = usize::from(size);
        let offsets = payload.split_off(..size * count)?;
        let value = |index: usize| {
            let bytes = offsets[index * size..][..size].iter();
            let offset = bytes.rfold(0, |offset, &byte| offset << 8 | u64::from(byte));
            base.wrapping_add(offset).wrapping_add(if column == 0 { index as u64 } else { 0 })
        };
        columns.push((0..count).map(value).collect());
    }
    payload.is_empty().then_some(columns)
}
