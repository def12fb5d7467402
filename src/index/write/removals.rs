//! How an edit removes entries. Those in segments are only marked.

use std::ops::Range;

use super::edit::Edit;
use crate::index::filter::{Filter, FilterSieve, IdRange};
use crate::index::state::journal::Change;
use crate::index::state::live_segment::{LiveSegment, Strategy};
use crate::index::state::pending::Pending;
use crate::index::state::revision::Whereabouts;
use crate::search::Sieve;
use crate::segment::{Buffers, Tally};
use crate::store::Access;
use crate::support::progress::Meter;
use crate::{IdRef, Result};

/// What a span of removed entries takes in memory.
const SPAN_BYTES: usize = 24;
/// However small the budget, a segment may have so many spans before they go into its bitmap.
const LEAST_SPAN_LIMIT: usize = 1 << 14;

impl Edit {
    /// Removes an id, and returns whether it was present.
    pub fn remove(&mut self, id: IdRef) -> Result<bool> {
        match self.revision.whereabouts(id)? {
            Some(Whereabouts::InSegment(position)) => {
                self.remove_entry(position.segment(), position.entry(), &mut Buffers::default())?;
            }
            Some(Whereabouts::Pending) => self.apply(Change::Forget(id)),
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Removes a live entry of the segment with this `number`.
    pub fn remove_entry(&mut self, number: usize, entry: u32, buffers: &mut Buffers) -> Result<()> {
        self.remove_span(number, entry..entry + 1, buffers)
    }

    /// Removes entries, which must all be live, of the segment with this `number`.
    fn remove_span(
        &mut self,
        number: usize,
        entries: Range<u32>,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let live = &self.revision.segments[number];
        let removed_in_all = removed_after(live, entries.clone(), Tally::default(), buffers)?;
        let spans = live.removed.spans().len();
        self.apply(Change::Remove { segment: number as u32, entries, removed_in_all });

        let most_spans = (self.file.options.memory / 16 / SPAN_BYTES).max(LEAST_SPAN_LIMIT);
        if spans > most_spans {
            self.write_bitmap(number)?;
        }
        Ok(())
    }

    /// Removes the ids in a range, and returns how many there were. It changes nothing if it fails.
    pub fn remove_range(&mut self, range: &IdRange, meter: &Meter) -> Result<u64> {
        let entries_before = self.revision.entries();
        let mut changes = Vec::new();
        for (segment, live) in (0..).zip(&self.revision.segments) {
            let entries = range.entries_in(&live.segment)?;
            let gone = live.removed.count_in(entries.clone(), &live.segment.owners)?;
            let removed_in_all =
                removed_after(live, entries.clone(), gone, &mut Buffers::default())?;
            if removed_in_all != live.removed.count {
                changes.push(Change::Remove { segment, entries, removed_in_all });
            }
            meter.advance((removed_in_all.entries - live.removed.count.entries) as usize)?;
        }
        meter.advance(0)?;

        for change in changes {
            self.apply(change);
        }
        self.forget_where(|pending, slot| range.contains(pending.id(slot)));
        Ok(entries_before - self.revision.entries())
    }

    /// Removes the entries that pass `filter`, which must have conditions, and returns how many there
    /// were.
    pub fn remove_matching(&mut self, filter: &Filter, meter: &Meter) -> Result<u64> {
        let entries_before = self.revision.entries();
        let mut buffers = Buffers::new(Access::Pass);
        let sieves = filter.sieves(&self.revision.segments, &self.file, Strategy::default())?;
        for (number, sieve) in sieves.iter().enumerate() {
            self.remove_allowed(number, sieve, meter, &mut buffers)?;
        }

        let shape = self.file.shape.clone();
        self.forget_where(|pending, slot| {
            filter.holds_for(pending.id(slot), pending.attributes(slot), &shape)
        });
        Ok(entries_before - self.revision.entries())
    }

    /// Removes what `sieve` allows of one segment. Entries that follow each other go as one span.
    fn remove_allowed(
        &mut self,
        number: usize,
        sieve: &FilterSieve,
        meter: &Meter,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let mut span = 0..0;
        for (count, entry) in (0..).zip(sieve.selection.candidates()) {
            meter.pulse_at(count)?;
            if !sieve.allows(entry, buffers)? {
                continue;
            }
            if entry != span.end {
                if !span.is_empty() {
                    self.remove_span(number, span, buffers)?;
                }
                span = entry..entry;
            }
            span.end += 1;
        }
        if !span.is_empty() {
            self.remove_span(number, span, buffers)?;
        }
        Ok(())
    }

    fn forget_where(&mut self, is_unwanted: impl Fn(&Pending, u32) -> bool) {
        // Forgetting changes the slots, so these are read from a copy.
        let pending = self.revision.pending.clone();
        for slot in pending.slots() {
            if is_unwanted(&pending, slot) {
                self.apply(Change::Forget(pending.id(slot)));
            }
        }
    }
}

/// What will have been removed from a segment once `entries` are, of which so many are `gone` already.
fn removed_after(
    live: &LiveSegment,
    entries: Range<u32>,
    gone: Tally,
    buffers: &mut Buffers,
) -> Result<Tally> {
    let rows = live.segment.owners.rows(entries.clone(), buffers)?;
    let before = live.removed.count;
    let after = Tally {
        entries: before.entries + (entries.len() as u32).saturating_sub(gone.entries),
        rows: before.rows + (rows.len() as u32).saturating_sub(gone.rows),
    };
    if !live.can_lose(after) {
        return Err(live.segment.damaged("its manifest counts different entries"));
    }
    Ok(after)
}
