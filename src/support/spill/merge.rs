//! Reads a sorter's records in order.
//!
//! It takes from every lane what lies below a common bound and sorts that *window* in the CPU's cache,
//! so its cost does not grow with the lanes.

use super::file::{Frame, Spill};
use super::sortable::{Sortable, sort_records};
use crate::Result;
use crate::support::bisect::partition_point;

/// The most items that are passed on at once.
pub const SLICE: usize = 1 << 12;

/// Sorted records in a file, of which the next few are in memory.
struct Lane<'a, T> {
    /// Those that have not been read yet.
    frames: &'a [Frame],
    items: Vec<T>,
    /// How many items the latest frame had.
    frame_items: usize,
}

impl<T: Sortable> Lane<'_, T> {
    /// Reads the next frame, if at most half of one is left.
    fn top_up(&mut self, spill: &Spill, buffer: &mut Vec<u8>) -> Result<()> {
        if self.items.len() <= self.frame_items / 2
            && let Some(frame) = self.frames.split_off_first()
        {
            let before = self.items.len();
            buffer.resize((frame.end - frame.start) as usize, 0);
            spill.read_bytes(frame.start, buffer)?;
            T::read(buffer, &mut self.items);
            self.frame_items = self.items.len() - before;
        }
        Ok(())
    }

    /// The last key in memory, if more follow in the file.
    fn bound(&self, stride: usize) -> Option<&T> {
        if self.frames.is_empty() {
            return None;
        }
        self.items.iter().step_by(stride).next_back()
    }
}

/// A cursor in sorted records.
pub struct Merge<'a, T> {
    stride: usize,
    keeps_equals: bool,
    /// All items, if there is no `spill`.
    unspilled: &'a [T],
    spill: Option<&'a Spill>,
    lanes: Vec<Lane<'a, T>>,
    window: Vec<T>,
    /// The items of `window`, or of `unspilled`, that have been passed.
    taken: usize,
    /// The sort's second buffer.
    spare: Vec<T>,
    frame_buffer: Vec<u8>,
}

impl<'a, T: Sortable> Merge<'a, T> {
    pub(super) fn new(
        unspilled: &'a [T],
        spill: Option<&'a Spill>,
        lanes: &'a [Vec<Frame>],
        stride: usize,
        keeps_equals: bool,
    ) -> Self {
        let lanes = lanes.iter().map(|frames| Lane { frames, items: Vec::new(), frame_items: 0 });
        Self {
            stride,
            keeps_equals,
            unspilled,
            spill,
            lanes: lanes.collect(),
            window: Vec::new(),
            taken: 0,
            spare: Vec::new(),
            frame_buffer: Vec::new(),
        }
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

    /// Passes so many items of the [head](Self::head).
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.taken += count;
    }

    /// Shows `visit` all that is left, some whole records at a time.
    pub fn for_each(mut self, mut visit: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        let most = SLICE / self.stride * self.stride;
        loop {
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
        let stride = self.stride;
        for lane in &mut self.lanes {
            lane.top_up(spill, &mut self.frame_buffer)?;
        }

        // Nothing that is still in the file lies below this.
        let bound = self.lanes.iter().filter_map(|lane| lane.bound(stride)).min().cloned();
        let is_safe = |key: &T| bound.as_ref().is_none_or(|bound| key <= bound);
        self.window.clear();
        self.taken = 0;
        for lane in &mut self.lanes {
            let records = lane.items.len() / stride;
            let count = partition_point(0..records, |record| is_safe(&lane.items[record * stride]));
            self.window.extend(lane.items.drain(..count * stride));
        }
        sort_records(&mut self.window, stride, self.keeps_equals, &mut self.spare);
        Ok(())
    }
}
