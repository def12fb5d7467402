//! Brings entries into the order of their ids. Of those with one id, the last wins.

use std::cmp::Ordering;

use bytemuck::cast_slice;

use super::item::{HEAP_OVERHEAD, Item};
use super::resources::Resources;
use super::sorter::Sorter;
use crate::{IdRef, Result, Width};

/// Sorting texts cannot be cancelled, so it is done in lanes that take a fraction of a second.
const MOST_TEXT_BYTES: usize = 64 << 20;

/// For ids of one kind.
pub(crate) struct EntrySorter {
    /// Each id, and then the words of its fingerprint.
    numbers: Sorter<u64>,
    texts: Sorter<TextEntry>,
    words: usize,
}

impl EntrySorter {
    pub fn new(width: Width, resources: &Resources) -> Self {
        let (memory, words) = (resources.memory / 2, width.words());
        let texts = resources.sorter(memory.min(MOST_TEXT_BYTES), 1);
        Self { numbers: resources.sorter(memory, 1 + words), texts, words }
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
                let content = [text.as_bytes(), cast_slice(fingerprint)].concat().into();
                self.texts.push(TextEntry { content, text_bytes: text.len() })
            }
        }
    }

    #[inline]
    pub fn drain(mut self, mut visit: impl FnMut(IdRef, &[u64]) -> Result<()>) -> Result<()> {
        self.numbers.finish()?;
        self.numbers.read().for_each(|cells| {
            cells.chunks_exact(1 + self.words).try_for_each(|own| visit(own[0].into(), &own[1..]))
        })?;
        self.texts.finish()?;
        let mut fingerprint = Vec::new();
        self.texts.read().for_each(|entries| {
            entries.iter().map(TextEntry::parts).try_for_each(|(text, words)| {
                fingerprint.clear();
                u64::read(words, &mut fingerprint);
                visit(IdRef::Text(&String::from_utf8_lossy(text)), &fingerprint)
            })
        })
    }
}

/// The id's text, then the words of its fingerprint, in one allocation.
#[derive(Clone)]
struct TextEntry {
    content: Box<[u8]>,
    text_bytes: usize,
}

impl TextEntry {
    fn parts(&self) -> (&[u8], &[u8]) {
        self.content.split_at(self.text_bytes)
    }
}

impl Item for TextEntry {
    fn compare(&self, other: &Self) -> Ordering {
        self.parts().0.cmp(other.parts().0)
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.content.len() + HEAP_OVERHEAD
    }

    fn write(items: &[Self], out: &mut Vec<u8>) {
        for Self { content, text_bytes } in items {
            out.extend(bytemuck::bytes_of(&[content.len() as u32, *text_bytes as u32]));
            out.extend(content);
        }
    }

    fn read(mut bytes: &[u8], out: &mut Vec<Self>) {
        while let Some((lengths, rest)) = bytes.split_first_chunk::<8>() {
            let [length, text_bytes]: [u32; 2] = bytemuck::cast(*lengths);
            let content;
            (content, bytes) = rest.split_at(length as usize);
            out.push(Self { content: content.into(), text_bytes: text_bytes as usize });
        }
    }
}
