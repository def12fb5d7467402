//! One commit, held for reading.

use std::sync::Arc;
use std::time::Duration;

use super::cursor::convert;
use super::live_segment::LiveSegment;
use super::open_file::{OpenFile, SearchableRevision};
use super::revision::Revision;
use crate::segment::Builder;
use crate::store::{Header, StoredCommit};
use crate::support::parallel::{self, lock, try_once};
use crate::support::progress::Meter;
use crate::{IdKind, Kernel, Plan, Result};

/// A snapshot that ends so soon never makes a compaction fail.
pub const BRIEF_SNAPSHOT: Duration = Duration::from_millis(100);

pub struct PinnedRevision {
    commit: Arc<SearchableRevision>,
    pub view: StoredCommit,
    pub shared: Arc<OpenFile>,
}

impl PinnedRevision {
    pub fn latest(shared: Arc<OpenFile>) -> Result<Self> {
        shared.latest().map(|(view, commit)| Self { commit, view, shared })
    }

    #[inline]
    pub fn header(&self) -> &Header {
        &self.view.header
    }

    /// All entries as segments: the journal's as one more, and an older file's converted.
    #[inline]
    pub fn members(&self) -> Result<&[LiveSegment]> {
        self.commit.searchable.get().map_or_else(|| self.make_members(), |members| Ok(members))
    }

    #[cold]
    fn make_members(&self) -> Result<&[LiveSegment]> {
        let _making = lock(&self.commit.making);
        // The journal is too short for tables to pay.
        let make =
            || if self.header().is_legacy() { self.converted() } else { self.with_journal(0) };
        Ok(try_once(&self.commit.searchable, make)?)
    }

    fn converted(&self) -> Result<Vec<LiveSegment>> {
        let (header, options) = (self.header(), &self.shared.options);
        let bytes = match header.ids {
            IdKind::Number => Builder::bytes(header, header.entries) + 8 * header.entries,
            IdKind::Text => Builder::bytes(header, header.entries).max(self.view.file_bytes()?),
        };
        convert(&self.view, self.shared.aside(header, bytes, options.working_memory())?)
    }

    /// The segments, and last the journal's entries as one with so many tables.
    fn with_journal(&self, tables: u32) -> Result<Vec<LiveSegment>> {
        let Revision { header, members, pending, .. } = &self.commit.contents;
        let (header, rows) = (&Header { tables, ..header.clone() }, pending.rows as u64);
        let journal = pending.build(Builder::new(header, None, rows, self.shared.resources(1)))?;
        Ok([members.clone(), journal].concat())
    }

    /// The same rows as [`Self::members`], to be searched in another way.
    pub fn replanned(&self, kernel: Kernel, plan: Plan) -> Result<Vec<LiveSegment>> {
        let members = match plan == Plan::Tables && !self.header().is_legacy() {
            true => self.with_journal(self.header().tables)?,
            false => self.members()?.to_vec(),
        };
        let replan = |old: LiveSegment| LiveSegment::new(old.segment, old.removed, kernel, plan);
        Ok(members.into_iter().map(replan).collect())
    }

    /// Copies to memory as much as the budget allows, first what queries read most.
    pub fn preload(&self, threads: usize, meter: &Meter) -> Result<()> {
        let (mut parts, mut tables, budget) = (Vec::new(), Vec::new(), &self.shared.budget);
        for LiveSegment { segment, removed, .. } in self.members()? {
            parts.extend(segment.ranked_parts().chain([(0, &removed.bitmap.part)]));
            tables.extend((0..segment.tables.len()).map(|table| (segment, table)));
        }
        parts.sort_by_key(|part| part.0);
        parallel::map(threads, parts.len(), |at| parts[at].1.preload(budget, || meter.advance(0)))?;
        let add_tails = |at: usize| tables[at].0.preload_tails(tables[at].1, budget, meter);
        parallel::map(threads, tables.len(), add_tails).map(drop)
    }
}
