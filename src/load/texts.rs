//! Changes keyed by text: sorted by id, given rows, and passed on as changes to entries.

use std::cmp::Ordering;

use super::Resources;
use super::batch::{Batch, Touched, new_batch};
use super::sorter::Sorter;
use super::spill::Item;
use crate::Result;
use crate::fingerprint::Words;
use crate::progress::{Meter, Stage};
use crate::store::{Header, Name, NameCursor, Record, Table, Transaction, View};

/// What the allocator adds to each string, roughly.
const HEAP_OVERHEAD: usize = 24;

#[derive(Clone)]
struct TextChange {
    text: String,
    /// `None` removes the entry.
    fingerprint: Option<Words>,
}

pub(crate) struct TextBatch<'a> {
    resources: &'a Resources,
    changes: Sorter<'a, TextChange>,
}

impl<'a> TextBatch<'a> {
    pub fn new(resources: &'a Resources) -> Self {
        Self { resources, changes: Sorter::new(&resources.folder, resources.memory / 2) }
    }

    /// Sets or removes an id's fingerprint. The last change to an id wins.
    pub fn push(&mut self, text: &str, fingerprint: Option<Words>) -> Result<()> {
        self.changes.push(TextChange { text: text.to_owned(), fingerprint })
    }

    /// `view` shows the state that `transaction` has reached.
    pub fn apply(
        mut self,
        view: &View,
        transaction: &Transaction,
        header: &mut Header,
    ) -> Result<Touched> {
        let Resources { folder, memory, observer, .. } = self.resources;
        let meter = Meter::new(observer.as_ref(), Stage::Writing, None);
        let mut entries = new_batch(header, self.resources);
        let mut by_text = NameChanges::<true>::new(folder, memory / 16);
        let mut by_row = NameChanges::<false>::new(folder, memory / 16);
        let mut names = NameCursor::new(view);
        self.changes.finish()?;
        self.changes.read().for_each(|changes| {
            for TextChange { text, fingerprint } in changes {
                let known = names.row_of(text)?;
                let row = known.unwrap_or(header.next_row);
                if known.is_some() != fingerprint.is_some() {
                    by_text.push(text, row, known.is_none())?;
                    by_row.push(text, row, known.is_none())?;
                    header.next_row += u64::from(known.is_none());
                }
                pass_on(&mut *entries, row, known.is_some(), fingerprint)?;
            }
            meter.advance(changes.len())
        })?;
        drop(self.changes);
        by_text.write(transaction, Table::RowsByName)?;
        by_row.write(transaction, Table::NamesByRow)?;
        entries.apply(transaction, header)
    }
}

fn pass_on(
    entries: &mut dyn Batch,
    row: u64,
    exists: bool,
    fingerprint: &Option<Words>,
) -> Result<()> {
    match fingerprint {
        Some(fingerprint) => entries.put(row, fingerprint),
        None if exists => entries.delete(row),
        None => Ok(()),
    }
}

struct NameChanges<'a, const BY_TEXT: bool> {
    puts: Sorter<'a, Name<BY_TEXT>>,
    deletes: Sorter<'a, Name<BY_TEXT>>,
}

impl<'a, const BY_TEXT: bool> NameChanges<'a, BY_TEXT> {
    fn new(folder: &'a std::path::Path, memory: usize) -> Self {
        Self { puts: Sorter::new(folder, memory), deletes: Sorter::new(folder, memory) }
    }

    fn push(&mut self, text: &str, row: u64, is_new: bool) -> Result<()> {
        let sorter = if is_new { &mut self.puts } else { &mut self.deletes };
        sorter.push(Name { text: text.to_owned(), row })
    }

    fn write(mut self, transaction: &Transaction, table: Table) -> Result<()> {
        self.puts.finish()?;
        self.deletes.finish()?;
        transaction.merge(table, &mut self.puts.read(), &mut self.deletes.read(), |_| Ok(()))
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
        Self::encode(items, out);
    }

    fn read(bytes: &[u8], out: &mut Vec<Self>) {
        out.extend(Self::decode(bytes).expect("written by this process"));
    }
}

impl Item for TextChange {
    fn compare(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + HEAP_OVERHEAD
    }

    fn write(items: &[Self], out: &mut Vec<u8>) {
        for Self { text, fingerprint } in items {
            let lengths = [text.len() as u64, u64::from(fingerprint.is_some())];
            out.extend(bytemuck::bytes_of(&lengths));
            out.extend(bytemuck::bytes_of(&fingerprint.unwrap_or_default()));
            out.extend(text.as_bytes());
        }
    }

    fn read(mut bytes: &[u8], out: &mut Vec<Self>) {
        while let Some((head, rest)) = bytes.split_first_chunk::<48>() {
            let [length, is_put, fingerprint @ ..]: [u64; 6] = bytemuck::cast(*head);
            let text;
            (text, bytes) = rest.split_at(length as usize);
            let text = String::from_utf8_lossy(text).into_owned();
            out.push(Self { text, fingerprint: (is_put == 1).then_some(fingerprint) });
        }
    }
}
