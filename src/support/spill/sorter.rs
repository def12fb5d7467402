//! An external sort that keeps the last of equal records.
//!
//! Full buffers are sorted and spilled as *lanes*, which a [`Merge`] reads back as one.

use std::path::Path;
use std::sync::Arc;

use super::file::{Frame, Spill};
use super::merge::{Merge, SLICE};
use super::sortable::{Sortable, sort_records};
use crate::kernel::prefer_huge_pages;
use crate::{Error, Result};

/// The most lanes merged at once; with frames sized to match, their windows fit the budget.
const MAX_LANES: usize = 128;
const MIN_MEMORY: usize = 64 << 10;
/// Larger buffers sort no faster, and their lengths would not fit the radix sort's counters.
const MAX_MEMORY: usize = u32::MAX as usize;

/// What building a segment may use.
#[derive(Clone)]
pub(crate) struct Resources {
    pub memory: usize,
    pub threads: usize,
    /// Where to spill.
    pub folder: Arc<Path>,
}

/// Push the items, [finish](Self::finish), and then [read](Self::read) them in order.
pub struct Sorter<T> {
    folder: Arc<Path>,
    memory: usize,
    /// The items in a record.
    stride: usize,
    keeps_equals: bool,
    items: Vec<T>,
    /// The sort's second buffer.
    spare: Vec<T>,
    /// The memory that `items` take.
    item_bytes: usize,
    spill: Option<Spill>,
    lanes: Vec<Vec<Frame>>,
}

impl<T: Sortable> Sorter<T> {
    pub fn new(folder: Arc<Path>, memory: usize, stride: usize) -> Self {
        Self {
            folder,
            memory: memory.clamp(MIN_MEMORY, MAX_MEMORY),
            stride,
            keeps_equals: false,
            items: Vec::new(),
            spare: Vec::new(),
            item_bytes: 0,
            spill: None,
            lanes: Vec::new(),
        }
    }

    /// Has equal records all come out, in any order.
    pub fn keeping_equals(self) -> Self {
        Self { keeps_equals: true, ..self }
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.item_bytes += item.bytes();
        self.items.push(item);
        self.spill_if_full()
    }

    /// [`Self::push`] for items of one size. It may go past the budget by these items.
    #[inline]
    pub fn extend(&mut self, items: impl ExactSizeIterator<Item = T>) -> Result<()> {
        self.item_bytes += items.len() * size_of::<T>();
        self.items.extend(items);
        self.spill_if_full()
    }

    #[inline]
    fn spill_if_full(&mut self) -> Result<()> {
        // The other half is for `spare`.
        if self.item_bytes >= self.memory / 2 { self.spill_items() } else { Ok(()) }
    }

    /// Makes room for `count` more items at once, as far as the budget goes.
    pub fn reserve(&mut self, count: u64) {
        let most = self.memory / 2 / size_of::<T>() + SLICE;
        self.items.reserve_exact(count.min(most as u64) as usize);
        prefer_huge_pages(&self.items);
    }

    #[cfg(feature = "dedup")]
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.lanes.is_empty()
    }

    fn frame_bytes(&self) -> usize {
        (self.memory / MAX_LANES / 8).clamp(1 << 10, 64 << 10)
    }

    #[cold]
    fn spill_items(&mut self) -> Result<()> {
        sort_records(&mut self.items, self.stride, self.keeps_equals, &mut self.spare);
        let spill = match self.spill.take() {
            Some(spill) => spill,
            None => Spill::new(&self.folder)?,
        };
        let mut lane = Vec::new();
        spill.append(&self.items, self.stride, self.frame_bytes(), &mut lane)?;
        self.spill = Some(spill);
        self.lanes.push(lane);
        self.items.clear();
        self.item_bytes = 0;
        Ok(())
    }

    /// Ends the input. Call it before [`Self::read`].
    pub fn finish(&mut self) -> Result<()> {
        self.sort()?;
        self.spare = Vec::new();
        Ok(())
    }

    /// Starts afresh in the same memory.
    pub fn clear(&mut self) {
        self.items.clear();
        self.item_bytes = 0;
        self.spill = None;
        self.lanes = Vec::new();
    }

    /// [`Self::finish`] for a sorter that will be [used again](Self::clear).
    pub fn sort(&mut self) -> Result<()> {
        if self.spill.is_some() {
            self.spill_items()?;
            self.items = Vec::new();
            self.spare = Vec::new();
        }
        sort_records(&mut self.items, self.stride, self.keeps_equals, &mut self.spare);
        while self.lanes.len() > MAX_LANES {
            self.reduce_lanes()?;
        }
        Ok(())
    }

    /// Merges every [`MAX_LANES`] lanes into one, in a new file.
    fn reduce_lanes(&mut self) -> Result<()> {
        let merged = Spill::new(&self.folder)?;
        let mut lanes = Vec::new();
        for group in self.lanes.chunks(MAX_LANES) {
            let mut lane = Vec::new();
            self.merge(group).for_each(|items| {
                merged.append(items, self.stride, self.frame_bytes(), &mut lane)
            })?;
            lanes.push(lane);
        }
        self.spill = Some(merged);
        self.lanes = lanes;
        Ok(())
    }

    /// The items in order. Any number of readers may run at once.
    pub fn read(&self) -> Merge<'_, T> {
        self.merge(&self.lanes)
    }

    /// Ends the input, and shows `visit` the first `most` items.
    pub fn drain<E: From<Error>>(
        mut self,
        most: usize,
        mut visit: impl FnMut(&T) -> Result<(), E>,
    ) -> Result<(), E> {
        self.finish()?;
        let mut sorted = self.read();
        for _ in 0..most {
            let Some(item) = sorted.head()?.first() else { break };
            visit(item)?;
            sorted.advance(1);
        }
        Ok(())
    }

    fn merge<'m>(&'m self, lanes: &'m [Vec<Frame>]) -> Merge<'m, T> {
        Merge::new(&self.items, self.spill.as_ref(), lanes, self.stride, self.keeps_equals)
    }
}

impl Sorter<u64> {
    /// Pushes the record of a fingerprint, whose key is `serial`.
    #[inline]
    pub fn push_fingerprint(&mut self, serial: u64, fingerprint: &[u64]) -> Result<()> {
        match *fingerprint {
            // Copying a slice of unknown length is a call, which the commonest width is spared.
            [word] => self.extend([serial, word].into_iter()),
            _ => {
                self.items.push(serial);
                self.item_bytes += 8;
                self.extend(fingerprint.iter().copied())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn equals_a_map_in_memory_in_one_merge_and_in_several() {
        let folder = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(5);
        let sizes = [(0, 1), (1000, 300), (50_000, 10), (50_000, 40_000), (300_000, 200_000)];
        for (words, (count, keys)) in
            [1, 6].into_iter().flat_map(|words| sizes.map(|size| (words, size)))
        {
            let mut sorter = Sorter::new(folder.path().into(), 0, 1 + words);
            let mut expected = BTreeMap::new();
            for value in 0..count {
                let key = rng.u64(0..keys);
                let value = Vec::from_iter((value..).take(words));
                sorter.push_fingerprint(key, &value).unwrap();
                expected.insert(key, value);
            }
            sorter.finish().unwrap();
            let mut found = Vec::new();
            let collect = |items: &[u64]| {
                found.extend(items.chunks(1 + words).map(|entry| (entry[0], entry[1..].to_vec())));
                Ok(())
            };
            sorter.read().for_each(collect).unwrap();
            assert!(found == Vec::from_iter(expected), "{count} of {words} words");
        }
    }
}
