//! The chains of an older file, and the records in their runs.

use super::columns::unpack;
use crate::Result;
use crate::fingerprint::width::bytes_to_words;
use crate::id::check_length;
use crate::store::bytes::{take, take_counted};
use crate::store::chain::{Chain, Run};
use crate::store::header::Header;
use crate::store::view::StoredCommit;

/// Serials with their fingerprints. A number id is its own serial.
pub const ENTRIES: u64 = 1;
/// Text ids with their serials, in the order of the texts.
pub const NAMES: u64 = 2;

pub fn open(view: &StoredCommit, number: u64) -> Result<Chain> {
    let chain = Chain::open(view.path(), &view.transaction, number)
        .map_err(|error| view.store.with_cause(error))?;
    chain.ok_or_else(|| view.damaged("a chain is missing"))
}

pub fn first_fence(number: u64) -> Option<Vec<u8>> {
    let numbers = if number == NAMES { 0 } else { 1 + usize::from(number > 3) };
    Some(vec![0; 8 * numbers])
}

#[derive(Default)]
pub struct LegacyEntries {
    pub serials: Vec<u64>,
    /// Their fingerprints, one after another.
    pub words: Vec<u64>,
}

impl LegacyEntries {
    pub fn of(view: &StoredCommit, chain: &Chain, run: &Run) -> Result<Self> {
        let entries = Self::decode(&view.header, &run.payload);
        let entries = entries.ok_or_else(|| chain.damaged(view.path(), "is malformed"))?;
        check_order(view, chain, run, entries.serials.iter().map(|serial| serial.to_be_bytes()))?;
        Ok(entries)
    }

    // 1: the serials and each word, as packed columns
    // 2: count: u16 | the fingerprints' bytes | the serials, as one packed column
    fn decode(header: &Header, mut payload: &[u8]) -> Option<Self> {
        let width = header.width;
        if header.version == 1 {
            let mut columns = unpack(payload, 1 + width.words())?;
            let serials = columns.remove(0);
            let words = (0..serials.len()).flat_map(|at| columns.iter().map(move |own| own[at]));
            return Some(Self { words: words.collect(), serials });
        }
        let count = usize::from(u16::from_le_bytes(take(&mut payload)?));
        let fingerprints = payload.split_off(..count * width.bytes())?;
        let serials = unpack(payload, 1)?.pop().filter(|serials| serials.len() == count)?;
        let mut words = vec![0; count * width.words()];
        for (bytes, words) in
            fingerprints.chunks(width.bytes()).zip(words.chunks_mut(width.words()))
        {
            bytes_to_words(bytes, words);
        }
        Some(Self { serials, words })
    }
}

// serial: u64, length: u16, text | serial, length, text | …
pub fn names(view: &StoredCommit, chain: &Chain, run: &Run) -> Result<Vec<(String, u64)>> {
    let (mut payload, mut names) = (&run.payload[..], Vec::new());
    while !payload.is_empty() {
        let serial = take(&mut payload).map(u64::from_le_bytes);
        let text = take_counted(&mut payload).and_then(|text| String::from_utf8(text.into()).ok());
        let name = text.filter(|text| check_length(text).is_ok()).zip(serial);
        names.push(name.ok_or_else(|| chain.damaged(view.path(), "is malformed"))?);
    }
    check_order(view, chain, run, names.iter().map(|name| name.0.as_bytes()))?;
    Ok(names)
}

fn check_order<K: AsRef<[u8]> + Ord>(
    view: &StoredCommit,
    chain: &Chain,
    run: &Run,
    keys: impl DoubleEndedIterator<Item = K> + Clone,
) -> Result<()> {
    let mut ends = keys.clone().next().into_iter().chain(keys.clone().next_back());
    match keys.is_sorted_by(|a, b| a < b) && ends.all(|key| run.covers(key.as_ref())) {
        true => Ok(()),
        false => Err(chain.damaged(view.path(), "is out of order")),
    }
}
