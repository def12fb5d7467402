//! Writing a chain's records as runs that fill their pages.

use super::codec::{Codec, Key, MAX_RUN_RECORDS};
use super::run::{self, Run};
use super::transaction::OpenChain;
use crate::Result;

/// Runs handed to redb at once.
pub(super) const WRITE_BATCH: usize = 128;

/// Cuts the records of one stretch into runs.
pub struct Packer<'a, C: Codec> {
    chain: OpenChain<'a>,
    codec: C,
    /// The fence of the next run to be cut, while a stretch is open.
    fence: Option<Vec<u8>>,
    /// The fence of the first run after the stretch, if there is one.
    end: Option<Vec<u8>>,
    cells: Vec<C::Cell>,
    stale: Vec<Vec<u8>>,
    fresh: Vec<(Vec<u8>, Vec<u8>)>,
}

impl<'a, C: Codec> Packer<'a, C> {
    pub fn new(chain: OpenChain<'a>, codec: C) -> Self {
        let (fence, end, cells, stale, fresh) = Default::default();
        Self { chain, codec, fence, end, cells, stale, fresh }
    }

    fn records(&self) -> usize {
        self.cells.len() / self.codec.stride()
    }

    /// The run to rewrite next: the one that covers `key`, unless the open stretch is so small
    /// that it should swallow its neighbour. Returns `None` once everything is written.
    pub fn next_run(&mut self, key: Option<Vec<u8>>) -> Result<Option<Run>> {
        let is_small =
            || self.codec.fitting(&self.cells, self.codec.run_bytes() / 4) == self.records();
        let key = match &self.end {
            Some(end) if is_small() => Some(end.clone()),
            _ => key,
        };
        let run = key.map(|key| self.chain.run(&key)).transpose()?;
        if run.as_ref().is_none_or(|run| Some(&run.fence) != self.end.as_ref()) {
            self.close_stretch()?;
        }
        if let Some(run) = &run {
            self.fence.get_or_insert_with(|| run.fence.clone());
            self.end = run.next().map(<[u8]>::to_vec);
            self.stale.push(run.fence.clone());
        }
        Ok(run)
    }

    pub fn push(&mut self, cells: &[C::Cell]) -> Result<()> {
        self.cells.extend_from_slice(cells);
        // Two runs' worth stay behind, so that the stretch can end in two even ones.
        if self.records() >= 6 * MAX_RUN_RECORDS {
            let mut start = 0;
            while self.records() - start > 2 * MAX_RUN_RECORDS {
                start += self.cut(start, self.fitting(start))?;
            }
            self.cells.drain(..start * self.codec.stride());
        }
        Ok(())
    }

    fn close_stretch(&mut self) -> Result<()> {
        let mut start = 0;
        while self.fence.is_some() {
            let (left, mut count) = (self.records() - start, self.fitting(start));
            // Even halves leave room for inserts. The chain's last run grows by appending instead.
            if self.end.is_some() && count < left && left < 2 * count {
                count = left.div_ceil(2);
            }
            start += self.cut(start, count)?;
        }
        self.cells.clear();
        self.end = None;
        self.write()
    }

    /// At least one record if there is any, even one too large for a page.
    fn fitting(&self, start: usize) -> usize {
        let cells = &self.cells[start * self.codec.stride()..];
        let room = run::room(self.codec.run_bytes(), self.fence.as_deref().unwrap_or_default());
        self.codec.fitting(cells, room).max(1).min(self.records() - start)
    }

    fn cut(&mut self, start: usize, count: usize) -> Result<usize> {
        let stride = self.codec.stride();
        let (cells, later) = self.cells[start * stride..].split_at(count * stride);
        let following = later.first().map(Key::fence);
        let next = following.as_deref().or(self.end.as_deref());
        let value = run::value(next, |out| self.codec.encode(cells, out));
        let fence = std::mem::replace(&mut self.fence, following);
        self.fresh.extend(fence.map(|fence| (fence, value)));
        if self.fresh.len() >= WRITE_BATCH {
            self.write()?;
        }
        Ok(count)
    }

    fn write(&mut self) -> Result<()> {
        self.chain.replace(&self.stale, &self.fresh)?;
        self.stale.clear();
        self.fresh.clear();
        Ok(())
    }
}
