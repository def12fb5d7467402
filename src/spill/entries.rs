//! Brings entries into the order of their ids. Of those with one id, the last wins.

use bytemuck::cast_slice;

use super::sorter::{Resources, Sorter};
use crate::{IdRef, Result, Width};

/// Sorting texts cannot be cancelled, so it is done in lanes that take a fraction of a second.
const MOST_TEXT_BYTES: usize = 64 << 20;

/// For ids of one kind.
pub(crate) struct EntrySorter {
    /// Each id, and then the words of its fingerprint.
    numbers: Sorter<u64>,
    /// Each id, a number that falls with time, and the words.
    texts: Sorter<Box<[u8]>>,
    later: u64,
    words: usize,
}

impl EntrySorter {
    pub fn new(width: Width, resources: &Resources) -> Self {
        let (memory, words) = (resources.memory / 2, width.words());
        let texts = Sorter::new(resources.folder.clone(), memory.min(MOST_TEXT_BYTES), 1);
        let numbers = Sorter::new(resources.folder.clone(), memory, 1 + words);
        Self { numbers, texts, later: u64::MAX, words }
    }

    /// Makes room for so many entries with number ids, as far as the budget goes.
    pub fn reserve(&mut self, entries: u64) {
        self.numbers.reserve(entries.saturating_mul(1 + self.words as u64));
    }

    #[inline]
    pub fn push(&mut self, id: IdRef, fingerprint: &[u64]) -> Result<()> {
        match id {
            IdRef::Number(number) => self.numbers.push_entry(number, fingerprint),
            IdRef::Text(text) => {
                self.later -= 1;
                // UTF-8 has no byte 0xff, which frees 0 to mark the end.
                let id = text.bytes().map(|byte| byte + 1).chain([0]);
                let rest = cast_slice(fingerprint).iter().copied();
                self.texts.push(id.chain(self.later.to_be_bytes()).chain(rest).collect())
            }
        }
    }

    #[inline]
    pub fn drain(mut self, mut visit: impl FnMut(IdRef, &[u64]) -> Result<()>) -> Result<()> {
        self.numbers.finish()?;
        self.numbers.read().for_each(|cells| {
            cells.chunks_exact(1 + self.words).try_for_each(|own| visit(own[0].into(), &own[1..]))
        })?;
        let (mut id, mut words, tail) = (Vec::new(), Vec::new(), 8 * (1 + self.words));
        self.texts.drain(usize::MAX, |record| {
            let (text, rest) = record.split_at(record.len() - tail - 1);
            let text = text.iter().map(|byte| byte - 1);
            if !words.is_empty() && text.clone().eq(id.iter().copied()) {
                return Ok(());
            }
            (id, words) = (text.collect(), bytemuck::pod_collect_to_vec(&rest[9..]));
            visit(IdRef::Text(&String::from_utf8_lossy(&id)), &words)
        })
    }
}
