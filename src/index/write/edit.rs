//! A write's own copy of the revision, which nobody else sees until it commits.
//!
//! Whoever has one has the turn to write. Nothing else can then drop a segment, so it pins no commit.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::staging::{Drained, Staging};
use crate::index::filter::{Filter, FilterSieve, IdRange};
use crate::index::state::cursor::{SegmentCursor, convert_legacy, rebuild};
use crate::index::state::journal::{BYTES_PER_WEIGHT, Change};
use crate::index::state::live_segment::{LiveSegment, Strategy, live_rows_in};
use crate::index::state::merging::choose_merge;
use crate::index::state::open_file::{Allowance, OpenFile};
use crate::index::state::pending::Pending;
use crate::index::state::revision::{Revision, Whereabouts};
use crate::index::state::vouch::{confirm, expire_verified_chunks};
use crate::item::{Body, BodyBuf, Detail};
use crate::search::Sieve;
use crate::segment::{Buffers, Tally};
use crate::store::{Access, Header, Sink};
use crate::support::progress::{Meter, Observer, Stage};
use crate::{IdRef, Result};

/// What a span of removed entries takes in memory.
const SPAN_BYTES: usize = 24;
/// However small the budget, a segment may have so many spans before they go into its bitmap.
const LEAST_SPAN_LIMIT: usize = 1 << 14;

/// The changes of one write, applied to a copy of the latest revision.
pub struct Edit {
    revision: Revision,
    /// The header of the commit that it started from.
    base: Header,
    /// The changes so far as a record for the journal. It is `None` once they need a new manifest.
    journal_record: Option<Vec<u8>>,
    /// So many of the first segments are in the manifest, and only a merge may replace those.
    published: usize,
    /// Room for an item that is being replaced.
    old_body: BodyBuf,
    file: Arc<OpenFile>,
}

/// How far a load, whose ids ascend, has looked through one segment.
struct Seeker {
    near: Option<u32>,
    buffers: Buffers,
}

/// Beginning and committing.
impl Edit {
    /// A file of an older format is converted first, which `observer` can follow.
    pub fn begin(file: &Arc<OpenFile>, observer: Option<&Observer>) -> Result<Self> {
        file.merge_health.refuse_if_damaged(&file.store)?;
        let current = file.latest_for_writer()?;
        expire_verified_chunks(&current.revision.segments);

        let mut revision = current.revision.clone();
        let base = revision.header.clone();
        let published = revision.segments.len();
        if base.is_legacy() {
            let builder = file.builder(&base, base.entries, Allowance::Half);
            let builder = builder.observed(observer, Stage::Writing);
            let (stored, _) = &file.pin_latest()?;
            revision.segments = convert_legacy(stored, builder)?;
        }
        let may_append = current.is_placed && !base.is_legacy();
        Ok(Self {
            revision,
            base,
            journal_record: may_append.then(Vec::new),
            published,
            old_body: BodyBuf::default(),
            file: file.clone(),
        })
    }

    /// The revision with all changes so far. Its header's counts are those of the start.
    #[inline]
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    /// Fails unless all that has been read of the segments so far was as it is stored.
    pub fn confirm(&self) -> Result<()> {
        confirm(&self.revision.segments)
    }

    /// Does the long work of a commit, which is needed once the journal is full.
    pub fn prepare(&mut self) -> Result<()> {
        if self.journal_record.is_some() {
            return Ok(());
        }
        if self.pending_weight() > self.journal_capacity() / 2 {
            self.flush()?;
        }
        // A few spans are not worth a new bitmap for a large segment.
        let segment_count = self.revision.segments.len();
        let most_spans = self.journal_capacity() / 4 / segment_count.max(1);
        for number in 0..segment_count {
            if self.revision.segments[number].removed.spans().len() > most_spans {
                self.write_bitmap(number)?;
            }
        }
        Ok(())
    }

    /// Makes the changes durable, and hands them to the readers. It writes nothing if there are none.
    pub fn commit(mut self) -> Result<()> {
        self.prepare()?;
        self.confirm()?;
        self.revision.recount();
        self.adopt_recipe(self.file.options.recipe.clone());

        let store = &self.file.store;
        match &self.journal_record {
            Some(record) if record.is_empty() && self.revision.header == self.base => {
                return store.check_writable();
            }
            Some(record) => store.append(&mut self.revision.header, record)?,
            None => self.revision.publish(store)?,
        }
        self.file.hand_over(self.revision);
        Ok(())
    }
}

/// The journal and the header.
impl Edit {
    fn journal_capacity(&self) -> usize {
        self.file.options.thresholds.journal_weight
    }

    /// Whether so many fingerprints and so many bytes leave the journal half empty.
    pub fn fits_journal(&self, rows: u64, bytes: u64) -> bool {
        rows + bytes / BYTES_PER_WEIGHT as u64 <= self.journal_capacity() as u64 / 2
    }

    /// How much the pending entries would fill a new journal.
    fn pending_weight(&self) -> usize {
        let mut weight = 0;
        self.revision.for_each_change(|change| {
            if let Change::Put(..) = change {
                weight += change.weight(self.base.width);
            }
        });
        weight
    }

    /// Makes a change, and records it for as long as the journal has room.
    fn apply(&mut self, change: Change) {
        let width = self.base.width;
        let capacity = self.journal_capacity();
        if let Some(record) = &mut self.journal_record {
            if self.revision.journal_weight + change.weight(width) > capacity {
                self.journal_record = None;
            } else {
                change.encode(width, record);
            }
        }
        self.revision.apply(change);
    }

    pub fn raise_highest_id(&mut self, id: Option<u64>) {
        let header = &mut self.revision.header;
        header.highest_id = header.highest_id.max(id);
    }

    /// Records `recipe`, unless the index has one.
    pub fn adopt_recipe(&mut self, recipe: Option<String>) {
        let header = &mut self.revision.header;
        if header.recipe.is_none() {
            header.recipe = recipe;
        }
    }
}

/// Adding entries.
impl Edit {
    /// Adds an entry, or replaces the item of an id that is present.
    pub fn put(&mut self, id: IdRef, body: Body) -> Result<()> {
        match self.revision.read_item(id, Detail::All, &mut self.old_body)? {
            Some(_) if self.old_body.get() == body => return Ok(()),
            Some(Whereabouts::InSegment(position)) => {
                self.remove_entry(position.segment(), position.entry(), &mut Buffers::default())?;
            }
            // A put replaces a pending entry by itself.
            Some(Whereabouts::Pending) | None => {}
        }
        self.revision.header.has_data |= !body.data.is_empty();
        self.apply(Change::Put(id, body));
        Ok(())
    }

    /// Adds the items of a load: a few to the journal, and more as a new segment.
    pub fn load(&mut self, staging: Staging, observer: Option<&Observer>) -> Result<Drained> {
        let builder = self.file.builder(&self.base, staging.rows(), Allowance::Whole);
        let mut builder = builder.observed(observer, Stage::Writing);
        if self.fits_journal(staging.rows(), staging.bytes()) {
            let drained = staging.drain(|id, body| self.put(id, body))?;
            builder.meter.complete()?;
            return Ok(drained);
        }

        let new_seeker = |_| Seeker { near: None, buffers: Buffers::new(Access::Pass) };
        let mut seekers = Vec::from_iter(self.revision.segments.iter().map(new_seeker));
        let mut count = 0;
        let drained = staging.drain(|id, body| {
            builder.meter.pulse_at(count)?;
            count += 1;
            if self.make_way(id, body, &mut seekers)? {
                self.revision.header.has_data |= !body.data.is_empty();
                builder.push(id, body)?;
            }
            Ok(())
        })?;
        self.add_segments(LiveSegment::built_by(builder)?);
        Ok(drained)
    }

    /// Removes the entry that a loaded one replaces. Returns `false` if the same item is there
    /// already, which then stays.
    #[inline(always)]
    fn make_way(&mut self, id: IdRef, body: Body, seekers: &mut [Seeker]) -> Result<bool> {
        if let Some(slot) = self.revision.pending.find(id) {
            if self.revision.pending.read(slot, &mut self.old_body) == body {
                return Ok(false);
            }
            self.apply(Change::Forget(id));
        }
        for (number, Seeker { near, buffers }) in seekers.iter_mut().enumerate() {
            let live = &self.revision.segments[number];
            let Some(entry) = live.find(id, near, buffers)? else { continue };
            live.segment.read(entry, Detail::All, &mut self.old_body, buffers)?;
            if self.old_body.get() == body {
                return Ok(false);
            }
            self.remove_entry(number, entry, buffers)?;
        }
        Ok(true)
    }
}

/// Removing entries.
impl Edit {
    /// Removes an id, and returns whether it was present.
    pub fn remove(&mut self, id: IdRef) -> Result<bool> {
        match self.revision.read_item(id, Detail::FirstFingerprint, &mut self.old_body)? {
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

    /// Moves a segment's spans of removed entries into a new bitmap in the file.
    fn write_bitmap(&mut self, number: usize) -> Result<()> {
        let LiveSegment { segment, removed, .. } = &mut self.revision.segments[number];
        self.journal_record = None;
        removed.bitmap.confirm()?;
        removed.move_spans_to_bitmap(segment.entries(), &Sink::new(Some(&self.file.store)))
    }
}

/// Changing the list of segments.
impl Edit {
    fn add_segments(&mut self, built: Vec<LiveSegment>) {
        if !built.is_empty() {
            self.journal_record = None;
        }
        self.revision.segments.extend(built);
    }

    /// Drops the segments that a merge has made needless, and puts what it has `built` last.
    pub fn replace_segments(
        &mut self,
        is_needless: impl Fn(&LiveSegment) -> bool,
        built: Vec<LiveSegment>,
    ) {
        self.revision.segments.retain(|live| !is_needless(live));
        self.revision.segments.extend(built);
        self.journal_record = None;
        self.published = self.revision.segments.len();
    }

    /// Makes every entry a pending one. No merge may be running.
    pub fn dissolve_segments(&mut self) -> Result<()> {
        self.confirm()?;
        let mut entries = SegmentCursor::new(&self.revision.segments, Detail::All)?;
        self.replace_segments(|_| true, Vec::new());
        while let Some(entry) = entries.next()? {
            self.apply(Change::Put(entry.id, entry.body));
        }
        Ok(())
    }

    /// Makes a segment of the pending entries.
    pub fn flush(&mut self) -> Result<()> {
        let pending = self.revision.take_pending();
        let builder = self.file.builder(&self.base, pending.rows() as u64, Allowance::Half);
        self.add_segments(pending.build(builder)?);
        self.merge_unpublished()
    }

    /// Keeps the segments few that this edit has made, as merges do with the published ones.
    fn merge_unpublished(&mut self) -> Result<()> {
        let thresholds = &self.file.options.thresholds;
        loop {
            let unpublished = &mut self.revision.segments[self.published..];
            unpublished.sort_by_key(|live| Reverse(live.live_rows()));
            let Some(chosen) = choose_merge(unpublished, thresholds, |_| true) else {
                return Ok(());
            };

            let inputs = &unpublished[chosen.clone()];
            let builder = self.file.builder(&self.base, live_rows_in(inputs), Allowance::Half);
            let outputs = rebuild(inputs, builder)?;
            confirm(inputs)?;
            let replaced = self.published + chosen.start..self.published + chosen.end;
            self.revision.segments.splice(replaced, outputs);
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
