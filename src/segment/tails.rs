//! The last bits of a table's keys, which `preload` works out from the column.
//!
//! With them a table knows a narrow fingerprint whole, so a search for the nearest rejects candidates
//! without two reads from anywhere in memory. The file has no room for them.

use std::sync::Arc;

use super::buffers::Buffers;
use super::reader::Segment;
use crate::Result;
use crate::store::Budget;
use crate::support::progress::Meter;

/// Rows whose loads from memory overlap.
const STEP: u32 = 256;

impl Segment {
    /// Does nothing unless 16 bits complete the keys, and the budget has room.
    pub fn preload_tails(&self, number: usize, budget: &Arc<Budget>, meter: &Meter) -> Result<()> {
        let (table, buffers) = (&self.tables[number], &mut Buffers::default());
        let (known, count) = (table.layout.prefix_bits + 32, table.item_count);
        let is_useful = self.ring.width().bits() <= 64.min(known + 16);
        if !is_useful || table.tails.get().is_some() || !self.column.part.is_in_memory() {
            return Ok(());
        }
        let Some((mut tails, lease)) = budget.words(count.div_ceil(4) as usize) else {
            return Ok(());
        };
        let (mut rows, fingerprint) = (Vec::new(), &mut [0]);
        let steps = bytemuck::cast_slice_mut::<_, u16>(tails.as_mut()).chunks_mut(STEP as usize);
        for (first, tails) in (0..count).step_by(STEP as usize).zip(steps) {
            for item in first..count.min(first + STEP) {
                rows.push(table.rows(item, buffers)?.first());
                self.column.prefetch(rows[rows.len() - 1]);
            }
            for (row, tail) in rows.drain(..).zip(tails) {
                self.column.read(row, fingerprint, buffers)?;
                *tail = (self.ring.key(fingerprint, number) << known >> 48) as u16;
            }
            meter.pulse_at(first.into())?;
        }
        table.tails.get_or_init(|| (tails, lease));
        Ok(())
    }
}
