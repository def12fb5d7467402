//! A write's own copy of the revision, which nobody else sees until it commits.
//!
//! Whoever has one has the turn to write. Nothing else can then drop a segment, so it pins no commit.
//! [`puts`](super::puts) and [`removals`](super::removals) have its changes to entries.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::Result;
use crate::index::state::cursor::{SegmentCursor, convert_legacy, rebuild};
use crate::index::state::journal::{BYTES_PER_WEIGHT, Change};
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::index::state::merging::choose_merge;
use crate::index::state::open_file::{Allowance, OpenFile};
use crate::index::state::revision::Revision;
use crate::index::state::vouch::{confirm, expire_verified_chunks};
use crate::item::Detail;
use crate::store::{Header, Sink};
use crate::support::progress::{Observer, Stage};

/// However small the budget, a full journal fits.
const LEAST_PENDING_BYTES: usize = 1 << 20;

/// The changes of one write, applied to a copy of the latest revision.
pub struct Edit {
    pub(super) revision: Revision,
    /// The header of the commit that it started from.
    base: Header,
    /// The changes so far as a record for the journal. It is `None` once they need a new manifest.
    journal_record: Option<Vec<u8>>,
    /// So many of the first segments are in the manifest, and only a merge may replace those.
    published: usize,
    pub(super) file: Arc<OpenFile>,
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

    /// Whether its changes are still being recorded for the journal.
    pub fn is_journalled(&self) -> bool {
        self.journal_record.is_some()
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
    pub fn apply(&mut self, change: Change) {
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

/// Changing the list of segments.
impl Edit {
    pub fn add_segments(&mut self, built: Vec<LiveSegment>) {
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

    /// Moves a segment's spans of removed entries into a new bitmap in the file.
    pub fn write_bitmap(&mut self, number: usize) -> Result<()> {
        let LiveSegment { segment, removed, .. } = &mut self.revision.segments[number];
        self.journal_record = None;
        removed.bitmap.confirm()?;
        removed.move_spans_to_bitmap(segment.entries(), &Sink::new(Some(&self.file.store)))
    }

    /// Whether the pending entries take too much memory.
    pub fn is_overfull(&self) -> bool {
        self.revision.pending.bytes() > (self.file.options.memory / 4).max(LEAST_PENDING_BYTES)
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
