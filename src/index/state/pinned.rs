//! One commit, held for reading.

use std::sync::Arc;
use std::time::Duration;

use super::cursor::convert_legacy;
use super::live_segment::{LiveSegment, Strategy};
use super::open_file::{Allowance, OpenFile, SearchableRevision};
use crate::segment::Builder;
use crate::store::{Header, StoredCommit};
use crate::support::parallel;
use crate::support::progress::Meter;
use crate::{IdKind, Plan, Result};

/// A snapshot that ends so soon never makes a compaction fail.
pub const BRIEF_SNAPSHOT: Duration = Duration::from_millis(100);

/// A revision, with the stored commit that keeps its segments where they are in the file.
pub struct PinnedRevision {
    searchable: Arc<SearchableRevision>,
    pub stored: StoredCommit,
    pub file: Arc<OpenFile>,
}

impl PinnedRevision {
    pub fn latest(file: Arc<OpenFile>) -> Result<Self> {
        let (stored, searchable) = file.pin_latest()?;
        Ok(Self { searchable, stored, file })
    }

    #[inline]
    pub fn header(&self) -> &Header {
        &self.stored.header
    }

    /// All entries as segments: the journal's as one more, and an older file's converted.
    #[inline]
    pub fn segments(&self) -> Result<&[LiveSegment]> {
        self.searchable.segments_or_make(|| {
            if self.header().is_legacy() {
                self.converted()
            } else {
                // The journal is too short for tables to pay.
                self.with_journal(0)
            }
        })
    }

    fn converted(&self) -> Result<Vec<LiveSegment>> {
        let header = self.header();
        let without_ids = Builder::bytes(header, header.entries);
        let bytes = match header.ids {
            IdKind::Number => without_ids + 8 * header.entries,
            IdKind::Text => without_ids.max(self.stored.file_bytes()?),
        };
        convert_legacy(&self.stored, self.file.scratch_builder(header, bytes)?)
    }

    /// The segments, and last the journal's entries as one with so many tables.
    fn with_journal(&self, tables: u32) -> Result<Vec<LiveSegment>> {
        let revision = &self.searchable.revision;
        let header = Header { tables, ..revision.header.clone() };
        let rows = revision.pending.rows() as u64;
        let builder = Builder::new(&header, None, rows, self.file.resources(Allowance::Whole));
        let journal = revision.pending.build(builder)?;
        Ok([revision.segments.clone(), journal].concat())
    }

    /// The same rows as [`Self::segments`], to be searched in another way.
    pub fn replanned(&self, strategy: Strategy) -> Result<Vec<LiveSegment>> {
        let segments = if strategy.plan == Plan::Tables && !self.header().is_legacy() {
            self.with_journal(self.header().tables)?
        } else {
            self.segments()?.to_vec()
        };
        let replan = |live: LiveSegment| LiveSegment::new(live.segment, live.removed, strategy);
        Ok(segments.into_iter().map(replan).collect())
    }

    /// Copies to memory as much as the budget allows, first what queries read most.
    pub fn preload(&self, threads: usize, meter: &Meter) -> Result<()> {
        let mut parts = Vec::new();
        let mut tables = Vec::new();
        for LiveSegment { segment, removed, .. } in self.segments()? {
            parts.extend(segment.ranked_parts());
            parts.push((0, &removed.bitmap.part));
            tables.extend((0..segment.tables.len()).map(|table| (segment, table)));
        }
        parts.sort_by_key(|&(rank, _)| rank);

        let budget = &self.file.budget;
        parallel::map(threads, parts.len(), |number| {
            let (_, part) = parts[number];
            part.preload(budget, || meter.advance(0))
        })?;
        parallel::map(threads, tables.len(), |number| {
            let (segment, table) = tables[number];
            segment.preload_tails(table, budget, meter)
        })?;
        Ok(())
    }
}
