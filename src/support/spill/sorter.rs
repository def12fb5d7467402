//! An external sort that keeps the last of equal records.
//!
//! Full buffers are sorted and spilled as *lanes*. The merge takes from every lane what lies below
//! a common bound and sorts that window in cache, so its cost does not grow with the lanes.

use std::path::Path;
use std::sync::Arc;

use super::file::{Frame, Spill};
use super::item::Item;
use crate::kernel::prefer_huge_pages;
use crate::support::bisect::partition_point;
use crate::{Error, Result};

/// The most lanes merged at once; with frames sized to match, their windows fit the budget.
const MAX_LANES: usize = 128;
/// Items that a merge passes on at once.
const SLICE: usize = 1 << 12;
const MIN_MEMORY: usize = 64 << 10;
/// Larger buffers sort no faster, and their positions would not fit the radix sort's counters.
const MAX_MEMORY: usize = u32::MAX as usize;

/// What building a segment may use.
#[derive(Clone)]
pub(crate) struct Resources {
    pub memory: usize,
    pub threads: usize,
    /// Where to spill.
    pub folder: Arc<Path>,
}

pub struct Sorter<T> {
    folder: Arc<Path>,
    memory: usize,
    /// The items in a record.
    stride: usize,
    keeps_equals: bool,
    items: Vec<T>,
    /// The sort's second buffer.
    spare: Vec<T>,
    item_bytes: usize,
    spill: Option<Spill>,
    lanes: Vec<Vec<Frame>>,
}

impl<T: Item> Sorter<T> {
    pub fn new(folder: Arc<Path>, memory: usize, stride: usize) -> Self {
        let (items, spare, lanes) = Default::default();
        let memory = memory.clamp(MIN_MEMORY, MAX_MEMORY);
        Self {
            folder,
            memory,
            stride,
            keeps_equals: false,
            items,
            spare,
            item_bytes: 0,
            spill: None,
            lanes,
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
        if self.item_bytes >= self.memory / 2 { self.spill_items() } else { Ok(()) }
    }

    /// Makes room for `count` more items at once, as far as the budget goes.
    pub fn reserve(&mut self, count: u64) {
        self.items
            .reserve_exact(count.min((self.memory / 2 / size_of::<T>() + SLICE) as u64) as usize);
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
        let spill = self.spill.take().map_or_else(|| Spill::new(&self.folder), Ok)?;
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
        self.sort().map(|()| self.spare = Vec::new())
    }

    /// Starts afresh in the same memory.
    pub fn clear(&mut self) {
        self.items.clear();
        (self.item_bytes, self.spill, self.lanes) = Default::default();
    }

    /// [`Self::finish`] for a sorter that will be [used again](Self::clear).
    pub fn sort(&mut self) -> Result<()> {
        if self.spill.is_some() {
            self.spill_items()?;
            (self.items, self.spare) = Default::default();
        }
        sort_records(&mut self.items, self.stride, self.keeps_equals, &mut self.spare);
        while self.lanes.len() > MAX_LANES {
            let (merged, mut lanes) = (Spill::new(&self.folder)?, Vec::new());
            for group in self.lanes.chunks(MAX_LANES) {
                let mut lane = Vec::new();
                self.merge(group).for_each(|items| {
                    merged.append(items, self.stride, self.frame_bytes(), &mut lane)
                })?;
                lanes.push(lane);
            }
            (self.spill, self.lanes) = (Some(merged), lanes);
        }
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
            visit(item).map(|()| sorted.advance(1))?;
        }
        Ok(())
    }

    fn merge<'m>(&'m self, lanes: &'m [Vec<Frame>]) -> Merge<'m, T> {
        let lane = |frames: &'m Vec<Frame>| Lane { frames, items: Vec::new(), frame_items: 0 };
        let (window, spare, buffer) = Default::default();
        let (lanes, spill) = (lanes.iter().map(lane).collect(), self.spill.as_ref());
        let Self { stride, keeps_equals, .. } = *self;
        Merge {
            stride,
            keeps_equals,
            unspilled: &self.items,
            spill,
            lanes,
            window,
            taken: 0,
            spare,
            buffer,
        }
    }
}

impl Sorter<u64> {
    #[inline]
    pub fn push_entry(&mut self, serial: u64, fingerprint: &[u64]) -> Result<()> {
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

fn sort_records<T: Item>(
    items: &mut Vec<T>,
    stride: usize,
    keeps_equals: bool,
    spare: &mut Vec<T>,
) {
    let are_distinct = |items: &[T]| items.iter().step_by(stride).is_sorted_by(|a, b| a < b);
    if are_distinct(items) {
        return;
    }
    T::sort(items, stride, spare);
    if keeps_equals || are_distinct(items) {
        return;
    }
    let mut kept = 0;
    for start in (0..items.len()).step_by(stride) {
        if items.get(start + stride) != Some(&items[start]) {
            (0..stride).for_each(|item| items.swap(kept + item, start + item));
            kept += stride;
        }
    }
    items.truncate(kept);
}

struct Lane<'a, T> {
    frames: &'a [Frame],
    items: Vec<T>,
    frame_items: usize,
}

pub struct Merge<'a, T> {
    stride: usize,
    keeps_equals: bool,
    unspilled: &'a [T],
    spill: Option<&'a Spill>,
    lanes: Vec<Lane<'a, T>>,
    window: Vec<T>,
    taken: usize,
    spare: Vec<T>,
    buffer: Vec<u8>,
}

impl<T: Item> Merge<'_, T> {
    pub fn for_each(mut self, mut visit: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        loop {
            let most = SLICE / self.stride * self.stride;
            let head = self.head()?;
            let count = head.len().min(most);
            if count == 0 {
                return Ok(());
            }
            visit(&head[..count])?;
            self.advance(count);
        }
    }

    fn refill(&mut self, spill: &Spill) -> Result<()> {
        for lane in &mut self.lanes {
            if lane.items.len() <= lane.frame_items / 2
                && let Some(frame) = lane.frames.split_off_first()
            {
                let before = lane.items.len();
                self.buffer.resize((frame.end - frame.start) as usize, 0);
                spill.read_bytes(frame.start, &mut self.buffer)?;
                T::read(&self.buffer, &mut lane.items);
                lane.frame_items = lane.items.len() - before;
            }
        }
        let unfinished = self.lanes.iter().filter(|lane| !lane.frames.is_empty());
        let lasts =
            unfinished.filter_map(|lane| lane.items.iter().step_by(self.stride).next_back());
        let bound = lasts.min().cloned();
        self.window.clear();
        self.taken = 0;
        for lane in &mut self.lanes {
            let is_safe = |item: &T| bound.as_ref().is_none_or(|bound| item <= bound);
            let records = lane.items.len() / self.stride;
            let count =
                partition_point(0..records, |record| is_safe(&lane.items[record * self.stride]));
            self.window.extend(lane.items.drain(..count * self.stride));
        }
        sort_records(&mut self.window, self.stride, self.keeps_equals, &mut self.spare);
        Ok(())
    }

    /// The next whole records; empty only at the end.
    #[inline]
    pub fn head(&mut self) -> Result<&[T]> {
        let Some(spill) = self.spill else {
            return Ok(&self.unspilled[self.taken..]);
        };
        if self.taken == self.window.len() {
            self.refill(spill)?;
        }
        Ok(&self.window[self.taken..])
    }

    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.taken += count;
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
        for (words, (count, keys)) in [1, 6].into_iter().flat_map(|w| sizes.map(|size| (w, size))) {
            let mut sorter = Sorter::new(folder.path().into(), 0, 1 + words);
            let mut expected = BTreeMap::new();
            for value in 0..count {
                let (key, value) = (rng.u64(0..keys), Vec::from_iter((value..).take(words)));
                sorter.push_entry(key, &value).unwrap();
                expected.insert(key, value);
            }
            sorter.finish().unwrap();
            let mut found = Vec::new();
            let collect = |cells: &[u64]| {
                found.extend(cells.chunks(1 + words).map(|entry| (entry[0], entry[1..].to_vec())));
                Ok(())
            };
            sorter.read().for_each(collect).unwrap();
            assert!(found == Vec::from_iter(expected), "{count} of {words} words");
        }
    }
}
