//! A write's own version of the contents, which nobody else sees until it commits.
//!
//! Whoever has one has the turn to write. Nothing else can then drop a segment, so it needs no view.

use std::cmp::Reverse;
use std::mem::replace;
use std::ops::Range;
use std::sync::Arc;

use super::merge_policy::choose;
use super::staging::{Drained, Staging};
use crate::index::filter::{Filter, IdRange};
use crate::index::state::cursor::{SegmentCursor, convert, rebuild};
use crate::index::state::journal::{BYTES_PER_WEIGHT, Change};
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::index::state::open_file::OpenFile;
use crate::index::state::pending::Pending;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::{confirm, let_marks_lapse};
use crate::item::{Body, BodyBuf, Detail};
use crate::search::Sieve;
use crate::segment::{Buffers, Tally};
use crate::store::{Access, Header, Sink};
use crate::support::progress::{Meter, Observer, Stage};
use crate::{IdRef, Result};

/// What a span of removed entries takes in memory.
const SPAN_BYTES: usize = 24;

pub struct Edit {
    pub contents: Revision,
    /// The header of the commit that it started from.
    base: Header,
    /// The changes so far, as long as the journal can take them.
    record: Option<Vec<u8>>,
    /// So many of the first members are in the manifest, and only a merge may replace those.
    published: usize,
    /// Room for an item that is being replaced.
    old: BodyBuf,
    shared: Arc<OpenFile>,
}

impl Edit {
    /// An older file is converted first, which `observer` can follow.
    pub fn begin(shared: &Arc<OpenFile>, observer: Option<&Observer>) -> Result<Self> {
        shared.check_writable()?;
        let commit = shared.current()?;
        let_marks_lapse(&commit.contents.members);
        let (mut contents, base) = (commit.contents.clone(), commit.contents.header.clone());
        let published = contents.members.len();
        if base.is_legacy() {
            let builder = shared.builder(&base, base.entries, 2).observed(observer, Stage::Writing);
            contents.members = convert(&shared.latest()?.0, builder)?;
        }
        let record = (commit.is_placed && !base.is_legacy()).then(Vec::new);
        Ok(Self {
            contents,
            base,
            record,
            published,
            old: BodyBuf::default(),
            shared: shared.clone(),
        })
    }

    fn apply(&mut self, change: Change) {
        let (width, most) = (self.base.width, self.shared.options.thresholds.journal_weight);
        self.record.take_if(|_| self.contents.journal_weight + change.weight(width) > most);
        self.record.iter_mut().for_each(|record| change.encode(width, record));
        self.contents.apply(change);
    }

    /// Whether so many fingerprints and so many bytes leave the journal half empty.
    pub fn fits_journal(&self, rows: u64, bytes: u64) -> bool {
        rows + bytes / BYTES_PER_WEIGHT as u64
            <= self.shared.options.thresholds.journal_weight as u64 / 2
    }

    /// Sets an id's item, or removes it. Returns whether it was present.
    pub fn set(&mut self, id: IdRef, body: Option<Body>) -> Result<bool> {
        let detail = if body.is_some() { Detail::All } else { Detail::FirstFingerprint };
        let found = self.contents.read_item(id, detail, &mut self.old)?;
        if found.is_some() && body == Some(self.old.get()) {
            return Ok(true);
        } else if let Some(Some((member, entry))) = found {
            self.remove(member, entry..entry + 1, &mut Buffers::default())?;
        }
        self.contents.header.has_data |= body.is_some_and(|body| !body.data.is_empty());
        match body {
            Some(body) => self.apply(Change::Put(id, body)),
            None if found == Some(None) => self.apply(Change::Forget(id)),
            None => {}
        }
        Ok(found.is_some())
    }

    /// For entries that are all live.
    pub fn remove(
        &mut self,
        number: usize,
        entries: Range<u32>,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let member = &self.contents.members[number];
        let count = count_after(member, entries.clone(), Tally::default(), buffers)?;
        let spans = member.removed.spans().len();
        self.apply(Change::Remove(number as u32, entries, count));
        let most_spans = (self.shared.options.memory / 16 / SPAN_BYTES).max(1 << 14);
        if spans > most_spans { self.settle(number) } else { Ok(()) }
    }

    /// Returns how many entries there were. It changes nothing if it fails.
    pub fn remove_range(&mut self, range: &IdRange, meter: &Meter) -> Result<u64> {
        let (before, mut changes) = (self.contents.entries(), Vec::new());
        for (number, member @ LiveSegment { segment, removed, .. }) in
            (0..).zip(&self.contents.members)
        {
            let entries = range.entries_in(segment)?;
            let gone = removed.count_in(entries.clone(), &segment.owners)?;
            let count = count_after(member, entries.clone(), gone, &mut Buffers::default())?;
            changes
                .extend((count != removed.count).then_some(Change::Remove(number, entries, count)));
            meter.advance((count.entries - removed.count.entries) as usize)?;
        }
        meter.advance(0)?;
        changes.into_iter().for_each(|change| self.apply(change));
        self.forget_where(|pending, place| range.contains(pending.id(place)));
        Ok(before - self.contents.entries())
    }

    /// Returns how many entries there were.
    pub fn remove_matching(&mut self, filter: &Filter, meter: &Meter) -> Result<u64> {
        let (before, shared, buffers) =
            (self.contents.entries(), self.shared.clone(), &mut Buffers::new(Access::Pass));
        let sifters = filter.sifters(&self.contents.members, &shared, Default::default())?;
        for (number, sifter) in sifters.iter().enumerate() {
            let mut run = 0..0;
            for (count, entry) in (0..).zip(sifter.selection.candidates()) {
                meter.pulse_at(count)?;
                if sifter.allows(entry, buffers)? {
                    if entry != run.end
                        && let ended = replace(&mut run, entry..entry)
                        && !ended.is_empty()
                    {
                        self.remove(number, ended, buffers)?;
                    }
                    run.end += 1;
                }
            }
            if !run.is_empty() {
                self.remove(number, run, buffers)?;
            }
        }
        self.forget_where(|own, place| {
            filter.holds_for(own.id(place), own.attributes(place), &shared.shape)
        });
        Ok(before - self.contents.entries())
    }

    fn forget_where(&mut self, is_doomed: impl Fn(&Pending, u32) -> bool) {
        let pending = self.contents.pending.clone();
        let doomed = pending.places().filter(|&place| is_doomed(&pending, place));
        doomed.for_each(|place| self.apply(Change::Forget(pending.id(place))));
    }

    pub fn load(&mut self, items: Staging, observer: Option<&Observer>) -> Result<Drained> {
        let mut builder =
            self.shared.builder(&self.base, items.rows, 1).observed(observer, Stage::Writing);
        if self.fits_journal(items.rows, items.bytes) {
            let drained = items.drain(|id, body| self.set(id, Some(body)).map(drop))?;
            return builder.meter.complete().map(|()| drained);
        }
        let seeker = |_| (None, Buffers::new(Access::Pass));
        let (mut seekers, mut count) =
            (Vec::from_iter(self.contents.members.iter().map(seeker)), 0);
        let drained = items.drain(|id, body| {
            builder.meter.pulse_at(count).map(|()| count += 1)?;
            if let Some(place) = self.contents.pending.find(id) {
                if self.contents.pending.read(place, &mut self.old) == body {
                    return Ok(());
                }
                self.apply(Change::Forget(id));
            }
            for (number, (near, buffers)) in seekers.iter_mut().enumerate() {
                let member = &self.contents.members[number];
                let Some(entry) = member.find(id, near, buffers)? else { continue };
                member.segment.read(entry, Detail::All, &mut self.old, buffers)?;
                if self.old.get() == body {
                    return Ok(());
                }
                self.remove(number, entry..entry + 1, buffers)?;
            }
            self.contents.header.has_data |= !body.data.is_empty();
            builder.push(id, body)
        })?;
        self.add(LiveSegment::built_by(builder)?);
        Ok(drained)
    }

    fn add(&mut self, members: Vec<LiveSegment>) {
        self.record.take_if(|_| !members.is_empty());
        self.contents.members.extend(members);
    }

    /// Puts what a merge has built, last, in the place of the members that it has made needless.
    pub fn replace_members(
        &mut self,
        is_needless: impl Fn(&LiveSegment) -> bool,
        built: Vec<LiveSegment>,
    ) {
        self.contents.members.retain(|member| !is_needless(member));
        self.contents.members.extend(built);
        (self.record, self.published) = (None, self.contents.members.len());
    }

    /// Makes every entry a pending one. No merge may be running.
    pub fn dissolve_members(&mut self) -> Result<()> {
        confirm(&self.contents.members)?;
        let mut rows = SegmentCursor::new(&self.contents.members, Detail::All)?;
        self.replace_members(|_| true, Vec::new());
        while let Some(entry) = rows.next()? {
            self.apply(Change::Put(entry.id, entry.body));
        }
        Ok(())
    }

    fn settle(&mut self, member: usize) -> Result<()> {
        let LiveSegment { segment, removed, .. } = &mut self.contents.members[member];
        self.record = None;
        removed.bitmap.confirm()?;
        removed.settle(segment.entries(), &Sink::new(Some(&self.shared.store)))
    }

    /// Makes a segment of the pending entries, and keeps its own segments few.
    pub fn flush(&mut self) -> Result<()> {
        let (shared, header) = (self.shared.clone(), self.base.clone());
        let builder = |rows| shared.builder(&header, rows, 2);
        let pending = replace(&mut self.contents.pending, Arc::new(Pending::new(&header)));
        self.add(pending.build(builder(pending.rows as u64))?);
        loop {
            let own = &mut self.contents.members[self.published..];
            own.sort_by_key(|member| Reverse(member.live_rows()));
            let Some(chosen) = choose(own, &shared.options.thresholds, |_| true) else {
                return Ok(());
            };
            let merged =
                rebuild(&own[chosen.clone()], builder(live_rows_in(&own[chosen.clone()])))?;
            confirm(&own[chosen.clone()])?;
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
            weight += if let Change::Put(..) = change { change.weight(self.base.width) } else { 0 };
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
        confirm(&self.contents.members)?;
        let counts = (self.contents.entries(), self.contents.fingerprints());
        let header = &mut self.contents.header;
        (header.entries, header.fingerprints) = counts;
        header.recipe = header.recipe.take().or_else(|| self.shared.options.recipe.clone());
        match &self.record {
            Some(record) if record.is_empty() && *header == self.base => {
                return self.shared.store.check_writable();
            }
            Some(record) => self.shared.store.append(header, record)?,
            None => self.contents.publish(&self.shared.store)?,
        }
        self.shared.hand_over(self.contents);
        Ok(())
    }
}

/// What will have been removed from `member` once `entries` are, of which so many are `gone` already.
fn count_after(
    member: &LiveSegment,
    entries: Range<u32>,
    gone: Tally,
    buffers: &mut Buffers,
) -> Result<Tally> {
    let (rows, before) =
        (member.segment.owners.rows(entries.clone(), buffers)?, member.removed.count);
    let entries = before.entries + (entries.len() as u32).saturating_sub(gone.entries);
    let count =
        Tally { entries, rows: before.rows + (rows.len() as u32).saturating_sub(gone.rows) };
    if member.can_lose(count) {
        Ok(count)
    } else {
        Err(member.segment.damaged("its manifest counts different entries"))
    }
}
