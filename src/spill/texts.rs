//! Changes keyed by text: sorted by id, given serials, and passed on as changes to entries.

use std::cmp::Ordering;

use bytemuck::cast_slice;

use super::entries::EntryChanges;
use super::item::{HEAP_OVERHEAD, Item};
use super::resources::Resources;
use super::sorter::Sorter;
use crate::Result;
use crate::store::{Chain, Change, Codec, Header, Key, Name, NameCursor, Names, Transaction, View};
use crate::work::progress::{Meter, Stage};

/// Sorting texts cannot be cancelled, so it is done in lanes that take a fraction of a second.
const MOST_SORTER_BYTES: usize = 64 << 20;

/// The id's text, then the words of its fingerprint; without any, the entry is removed. One
/// allocation holds both.
#[derive(Clone)]
struct TextChange {
    content: Box<[u8]>,
    text_bytes: usize,
}

impl TextChange {
    fn parts(&self) -> (&[u8], &[u8]) {
        self.content.split_at(self.text_bytes)
    }
}

pub struct TextChanges {
    resources: Resources,
    changes: Sorter<TextChange>,
}

impl TextChanges {
    pub fn new(resources: &Resources) -> Self {
        let parts = (resources.memory / MOST_SORTER_BYTES).max(2);
        Self { resources: resources.clone(), changes: resources.sorter(parts, 1) }
    }

    /// Sets an id's fingerprint, or with an empty one removes it. The last change to an id wins.
    pub fn push(&mut self, text: &str, fingerprint: &[u64]) -> Result<()> {
        let content = [text.as_bytes(), cast_slice(fingerprint)].concat().into();
        self.changes.push(TextChange { content, text_bytes: text.len() })
    }

    /// Writes the names, and leaves the rest to `entries`.
    pub fn apply(
        mut self,
        view: &View,
        transaction: &Transaction,
        header: &mut Header,
        entries: &mut EntryChanges,
    ) -> Result<()> {
        let meter = self.resources.meter(Stage::Writing, None);
        let mut by_text = NameChanges::<true>::new(&self.resources);
        let mut by_serial = NameChanges::<false>::new(&self.resources);
        let (mut names, mut fingerprint) = (NameCursor::new(view), Vec::new());
        let first_new = header.next_serial;
        self.changes.finish()?;
        self.changes.read().for_each(|changes| {
            for (text, words) in changes.iter().map(TextChange::parts) {
                let text = String::from_utf8_lossy(text);
                let known = names.serial_of(&text)?;
                let serial = known.unwrap_or(header.next_serial);
                if known.is_some() == words.is_empty() {
                    by_text.push(&text, serial, known.is_none())?;
                    by_serial.push(&text, serial, known.is_none())?;
                    header.next_serial += u64::from(known.is_none());
                }
                if !words.is_empty() {
                    fingerprint.clear();
                    u64::read(words, &mut fingerprint);
                    entries.put(serial, &fingerprint)?;
                } else if known.is_some() {
                    entries.delete(serial)?;
                }
            }
            meter.advance(changes.len())
        })?;
        header.note_sorted(first_new);
        drop(self.changes);
        by_text.write(transaction, Chain::SerialsByName, &meter)?;
        by_serial.write(transaction, Chain::NamesBySerial, &meter)
    }
}

struct NameChanges<const BY_TEXT: bool> {
    puts: Sorter<Name<BY_TEXT>>,
    deletes: Sorter<Name<BY_TEXT>>,
}

impl<const BY_TEXT: bool> NameChanges<BY_TEXT> {
    fn new(resources: &Resources) -> Self {
        Self { puts: resources.sorter(16, 1), deletes: resources.sorter(16, 1) }
    }

    fn push(&mut self, text: &str, serial: u64, is_new: bool) -> Result<()> {
        let sorter = if is_new { &mut self.puts } else { &mut self.deletes };
        sorter.push(Name { text: text.to_owned(), serial })
    }

    fn write(mut self, transaction: &Transaction, chain: Chain, meter: &Meter) -> Result<()> {
        self.puts.finish()?;
        self.deletes.finish()?;
        let (puts, deletes) = (&mut self.puts.read(), &mut self.deletes.read());
        transaction.merge(chain, Names, puts, deletes, |change| match change {
            Change::Added(_) => meter.advance(0),
            Change::Removed(name) => meter.pulse_at(name[0].serial),
        })
    }
}

impl<const BY_TEXT: bool> Item for Name<BY_TEXT> {
    fn compare(&self, other: &Self) -> Ordering {
        self.order(other)
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + HEAP_OVERHEAD
    }

    fn write(items: &[Self], out: &mut Vec<u8>) {
        Names.encode(items, out);
    }

    fn read(bytes: &[u8], out: &mut Vec<Self>) {
        out.extend(Names.decode(bytes).expect("written by this process"));
    }
}

impl Item for TextChange {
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
