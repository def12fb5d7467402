//! The last bits of a table's keys, which `preload` works out from the column.
//!
//! With them a table knows a narrow fingerprint whole, so a search for the nearest rejects candidates
//! without two reads from anywhere in memory. The file has no room for them.

use std::sync::Arc;

use super::buffers::Buffers;
use super::reader::Segment;
use super::table::Tails;
use crate::Result;
use crate::store::Budget;
use crate::support::progress::Meter;

/// Rows whose loads from memory overlap.
const STEP: u32 = 256;
const TAIL_BITS: u32 = u16::BITS;

impl Segment {
    /// Does nothing unless 16 bits complete the keys, and the budget has room.
    pub fn preload_tails(&self, number: usize, budget: &Arc<Budget>, meter: &Meter) -> Result<()> {
        let table = &self.tables[number];
        let count = table.posting_count;
        let known_bits = table.layout.prefix_bits + 32;
        let is_useful = self.ring.width().bits() <= 64.min(known_bits + TAIL_BITS);
        if !is_useful || table.tails.get().is_some() || !self.column.part.is_in_memory() {
            return Ok(());
        }
        let Some((mut words, lease)) = budget.words(count.div_ceil(64 / TAIL_BITS) as usize) else {
            return Ok(());
        };

        let mut buffers = Buffers::default();
        let mut rows = Vec::new();
        let mut fingerprint = [0];
        let steps = bytemuck::cast_slice_mut::<_, u16>(words.as_mut()).chunks_mut(STEP as usize);
        for (first, tails) in (0..count).step_by(STEP as usize).zip(steps) {
            for posting in first..count.min(first + STEP) {
                let row = table.rows(posting, &mut buffers)?.first();
                self.column.prefetch(row);
                rows.push(row);
            }
            for (row, tail) in rows.drain(..).zip(tails) {
                self.column.read(row, &mut fingerprint, &mut buffers)?;
                let key = self.ring.key(&fingerprint, number);
                *tail = (key << known_bits >> (64 - TAIL_BITS)) as u16;
            }
            meter.pulse_at(first.into())?;
        }
        table.tails.get_or_init(|| Tails { words, _lease: lease });
        Ok(())
    }
}
