//! A write's own version of the contents, which nobody else sees until it commits.
//!
//! Whoever has one has the turn to write. Nothing else can then drop a segment, so it needs no view.

use std::cmp::Reverse;
use std::mem::replace;
use std::sync::Arc;

use super::contents::Contents;
use super::id_range::IdRange;
use super::journal::Change;
use super::member::{Member, live_in};
use super::merge_policy::choose;
use super::pending::Pending;
use super::rows::{RowCursor, convert, rebuild};
use super::shared::Shared;
use crate::fingerprint::width::MAX_WORDS;
use crate::segment::Buffers;
use crate::spill::EntrySorter;
use crate::store::{Access, Header, Sink};
use crate::work::progress::{Meter, Observer, Stage};
use crate::{IdRef, Result};

/// What a span of removed rows takes in memory.
const SPAN_BYTES: usize = 24;

pub struct Edit {
    pub contents: Contents,
    /// The header of the commit that it started from.
    base: Header,
    /// The changes so far, as long as the journal can take them.
    record: Option<Vec<u8>>,
    /// So many of the first members are in the manifest, and only a merge may replace those.
    published: usize,
    shared: Arc<Shared>,
}

impl Edit {
    /// An older file is converted first, which `observer` can follow.
    pub fn begin(shared: &Arc<Shared>, observer: Option<&Observer>) -> Result<Self> {
        shared.store.check_writable()?;
        let commit = shared.current()?;
        let (mut contents, base) = (commit.contents.clone(), commit.contents.header.clone());
        let published = contents.members.len();
        if base.is_legacy() {
            let builder = shared.builder(&base, base.entries, 2).observed(observer, Stage::Writing);
            contents.members = convert(&shared.latest()?.0, builder)?;
        }
        let record = (commit.is_placed && !base.is_legacy()).then(Vec::new);
        Ok(Self { contents, base, record, published, shared: shared.clone() })
    }

    fn apply(&mut self, change: Change) {
        self.record.iter_mut().for_each(|record| change.encode(record));
        self.contents.apply(change);
        if self.contents.journal_weight > self.shared.options.thresholds.journal_weight {
            self.record = None;
        }
    }

    /// Sets an id's fingerprint, or removes it.
    pub fn set(&mut self, id: IdRef, fingerprint: Option<&[u64]>) -> Result<()> {
        let old = &mut [0; MAX_WORDS][..self.base.width.words()];
        let found = self.contents.find(id, old)?;
        if found.is_some() && fingerprint == Some(old) {
            return Ok(());
        } else if let Some(Some((member, row))) = found {
            self.remove_row(member, row)?;
        }
        match fingerprint {
            Some(fingerprint) => self.apply(Change::Put(id, fingerprint)),
            None if found == Some(None) => self.apply(Change::Forget(id)),
            None => {}
        }
        Ok(())
    }

    /// For a row that is live.
    pub fn remove_row(&mut self, member: usize, row: u32) -> Result<()> {
        let removed = &self.contents.members[member].removed;
        let (count, spans) = (removed.count + 1, removed.spans().len());
        if count > self.contents.members[member].segment.rows() {
            return Err(removed.bitmap.damaged("its manifest counts different entries"));
        }
        self.apply(Change::Remove { member: member as u32, rows: row..row + 1, count });
        let most_spans = (self.shared.options.memory / 16 / SPAN_BYTES).max(1 << 14);
        if spans > most_spans { self.settle(member) } else { Ok(()) }
    }

    /// Returns how many entries there were. It changes nothing if it fails.
    pub fn remove_range(&mut self, range: &IdRange, meter: &Meter) -> Result<u64> {
        let (before, mut changes) = (self.contents.entries(), Vec::new());
        for (member, Member { segment, removed, .. }) in (0..).zip(&self.contents.members) {
            let rows = range.rows_in(segment)?;
            let more = rows.len() as u32 - removed.count_in(rows.clone())?;
            let count = (removed.count + more).min(segment.rows());
            changes.extend((more > 0).then_some(Change::Remove { member, rows, count }));
            meter.advance(more as usize)?;
        }
        let pending = self.contents.pending.clone();
        let ids =
            (0..pending.len()).map(|place| pending.id(place)).filter(|&id| range.contains(id));
        meter.advance(0)?;
        changes.into_iter().chain(ids.map(Change::Forget)).for_each(|change| self.apply(change));
        Ok(before - self.contents.entries())
    }

    /// Sets at most `count` entries, and returns how many different ids they had.
    pub fn load(
        &mut self,
        entries: EntrySorter,
        count: u64,
        observer: Option<&Observer>,
    ) -> Result<u64> {
        let mut builder =
            self.shared.builder(&self.base, count, 1).observed(observer, Stage::Writing);
        let mut distinct = 0;
        if count <= self.shared.options.thresholds.journal_weight as u64 / 2 {
            entries
                .drain(|id, fingerprint| self.set(id, Some(fingerprint)).map(|()| distinct += 1))?;
            return builder.meter.complete().map(|()| distinct);
        }
        let seeker = |_| (None, Buffers::new(Access::Pass));
        let mut seekers = Vec::from_iter(self.contents.members.iter().map(seeker));
        let old = &mut vec![0; self.base.width.words()];
        entries.drain(|id, fingerprint| {
            distinct += 1;
            builder.meter.pulse_at(distinct)?;
            if let Some(place) = self.contents.pending.find(id) {
                self.contents.pending.read(place, old);
                if old == fingerprint {
                    return Ok(());
                }
                self.apply(Change::Forget(id));
            }
            for (number, (near, buffers)) in seekers.iter_mut().enumerate() {
                let member = &self.contents.members[number];
                let Some(row) = member.find(id, near, buffers)? else { continue };
                member.segment.column.read(row, old, buffers)?;
                if old == fingerprint {
                    return Ok(());
                }
                self.remove_row(number, row)?;
            }
            builder.push(id, fingerprint)
        })?;
        self.add(Member::built_by(builder)?);
        Ok(distinct)
    }

    fn add(&mut self, members: Vec<Member>) {
        self.record.take_if(|_| !members.is_empty());
        self.contents.members.extend(members);
    }

    /// Puts what a merge has built, last, in the place of the members that it has made needless.
    pub fn replace_members(&mut self, is_needless: impl Fn(&Member) -> bool, built: Vec<Member>) {
        self.contents.members.retain(|member| !is_needless(member));
        self.contents.members.extend(built);
        (self.record, self.published) = (None, self.contents.members.len());
    }

    /// Makes every entry a pending one. No merge may be running.
    pub fn dissolve_members(&mut self) -> Result<()> {
        let mut rows = RowCursor::new(&self.contents.members)?;
        self.replace_members(|_| true, Vec::new());
        while let Some(entry) = rows.next()? {
            self.apply(Change::Put(entry.id, entry.fingerprint));
        }
        Ok(())
    }

    fn settle(&mut self, member: usize) -> Result<()> {
        let Member { segment, removed, .. } = &mut self.contents.members[member];
        self.record = None;
        removed.settle(segment.rows(), &Sink::new(Some(&self.shared.store)))
    }

    /// Makes a segment of the pending entries, and keeps its own segments few.
    pub fn flush(&mut self) -> Result<()> {
        let (shared, header) = (self.shared.clone(), self.base.clone());
        let builder = |rows| shared.builder(&header, rows, 2);
        let pending = replace(&mut self.contents.pending, Arc::new(Pending::new(header.width)));
        self.add(pending.build(builder(pending.len() as u64))?);
        loop {
            let own = &mut self.contents.members[self.published..];
            own.sort_by_key(|member| Reverse(member.live()));
            let Some(chosen) = choose(own, &shared.options.thresholds, |_| true) else {
                return Ok(());
            };
            let merged = rebuild(&own[chosen.clone()], builder(live_in(&own[chosen.clone()])))?;
            let chosen = self.published + chosen.start..self.published + chosen.end;
            self.contents.members.splice(chosen, merged);
        }
    }

    /// Does the long part of a commit, which is needed once the journal is full.
    pub fn prepare(&mut self) -> Result<()> {
        if self.record.is_some() {
            return Ok(());
        }
        let (most, mut weight) = (self.shared.options.thresholds.journal_weight, 0);
        self.contents.for_each_change(|change| {
            weight += if let Change::Put(..) = change { change.weight() } else { 0 };
        });
        if weight > most / 2 {
            self.flush()?;
        }
        // A few spans are not worth a new bitmap for a large segment.
        let most_spans = most / 4 / self.contents.members.len().max(1);
        for member in 0..self.contents.members.len() {
            if self.contents.members[member].removed.spans().len() > most_spans {
                self.settle(member)?;
            }
        }
        Ok(())
    }

    /// Writes nothing if nothing has changed.
    pub fn commit(mut self) -> Result<()> {
        self.prepare()?;
        let (entries, header) = (self.contents.entries(), &mut self.contents.header);
        header.entries = entries;
        header.recipe = header.recipe.take().or_else(|| self.shared.options.recipe.clone());
        match &self.record {
            Some(record) if record.is_empty() && *header == self.base => return Ok(()),
            Some(record) => self.shared.store.append(header, record)?,
            None => self.contents.publish(&self.shared.store)?,
        }
        self.shared.hand_over(self.contents);
        Ok(())
    }
}
