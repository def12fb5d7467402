//! Reading within a transaction, with its changes so far.

use super::transaction::Transaction;
use crate::id::FromAnyId;
use crate::index::filter::Filter;
use crate::index::read::filtered::FilteredSegments;
use crate::index::state::live_segment::Strategy;
use crate::index::state::lookup::{self, IdResolver, Limits};
use crate::index::state::open_file::OpenFile;
use crate::index::state::pending::PendingHit;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::vouched;
use crate::item::{BodyBuf, Detail};
use crate::search::{Position, Sieve};
use crate::segment::Buffers;
use crate::store::{Access, Header};
use crate::support::progress::{Meter, Stage};
use crate::{Hit, IdRef, Result};

impl Transaction {
    pub fn header(&self) -> Result<&Header> {
        Ok(&self.revision()?.header)
    }

    /// So much of an id's item, if it is present.
    pub fn read(&self, id: IdRef, detail: Detail) -> Result<Option<BodyBuf>> {
        self.file().check_kind(id.kind())?;
        let mut body = BodyBuf::default();
        let found = self.revision()?.read_item(id, detail, &mut body)?;
        Ok(found.map(|_| body))
    }

    /// As [`Writer::attribute`](crate::Writer::attribute).
    pub fn attribute(&self, id: IdRef, name: &str) -> Result<Option<i64>> {
        let column = self.file().shape.column(name)?;
        self.file().check_kind(id.kind())?;
        let Revision { pending, segments, .. } = self.revision()?;
        match pending.find(id) {
            Some(slot) => Ok(Some(pending.attributes(slot)[column])),
            None => lookup::attribute(segments, id, column),
        }
    }

    /// As [`Writer::data`](crate::Writer::data).
    pub fn data(&self, id: IdRef) -> Result<Option<Vec<u8>>> {
        self.file().check_kind(id.kind())?;
        let Revision { pending, segments, .. } = self.revision()?;
        match pending.find(id) {
            Some(slot) => Ok(Some(pending.data(slot).to_vec())),
            None => lookup::data(segments, id),
        }
    }

    /// The first `k` entries within `radius` that pass `filter`.
    pub fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<I>>> {
        let mut hits = self.search_segments(query, Limits { k, radius, threads: 1 }, filter)?;
        let radius = match hits.last() {
            Some(farthest) if hits.len() == k => farthest.distance,
            _ => radius,
        };
        let pending_hits = self.search_pending(query, k, radius, filter)?;
        let owned =
            |hit: Hit<IdRef>| Hit { distance: hit.distance, id: I::from_any_id(hit.id.into()) };
        hits.extend(pending_hits.into_iter().map(owned));
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    fn search_segments<I: FromAnyId>(
        &self,
        query: &[u64],
        limits: Limits,
        filter: &Filter,
    ) -> Result<Vec<Hit<I>>> {
        let segments = &self.revision()?.segments;
        if filter.is_empty() {
            return Ok(lookup::search(segments, query, limits)?.hits);
        }
        let strategy = Strategy::default();
        let meter = Meter::new(None, Stage::Searching, None);
        vouched(segments, || {
            let sieves = filter.sieves(segments, self.file(), strategy)?;
            let filtered = FilteredSegments::new(segments, &sieves, strategy);
            Ok(filtered.answer(query, None, limits, &meter)?.hits)
        })
    }

    /// The first `k` hits among the pending entries, in no order.
    fn search_pending(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<IdRef<'_>>>> {
        let pending = &self.revision()?.pending;
        self.note_compared(pending.rows());

        let mut hits = Vec::<Hit<IdRef>>::new();
        for PendingHit { slot, distance } in
            pending.near(query, radius.min(self.file().width.bits()))
        {
            let id = pending.id(slot);
            // An entry's rows follow each other.
            if let Some(last) = hits.last_mut()
                && last.id == id
            {
                last.distance = last.distance.min(distance);
            } else if filter.holds_for(id, pending.attributes(slot), &self.file().shape) {
                hits.push(Hit { distance, id });
            }
        }
        if hits.len() > k {
            hits.select_nth_unstable(k);
            hits.truncate(k);
        }
        Ok(hits)
    }
}

impl Filter<'_> {
    /// Shows `visit` the id of each entry that passes `filter`.
    pub(super) fn for_each_passing(
        &self,
        revision: &Revision,
        file: &OpenFile,
        meter: &Meter,
        mut visit: impl FnMut(IdRef) -> Result<()>,
    ) -> Result<()> {
        let Revision { pending, segments, .. } = revision;
        for slot in pending.slots() {
            if self.holds_for(pending.id(slot), pending.attributes(slot), &file.shape) {
                visit(pending.id(slot))?;
            }
        }

        // Without any condition there would be no sieves.
        let filter = if self.is_empty() { &Filter::new().range::<IdRef>(..) } else { self };
        let mut resolver = IdResolver::new(segments);
        let mut buffers = Buffers::new(Access::Pass);
        vouched(segments, || {
            let sieves = filter.sieves(segments, file, Strategy::default())?;
            for (number, sieve) in sieves.iter().enumerate() {
                for (count, entry) in (0..).zip(sieve.selection.candidates()) {
                    meter.pulse_at(count)?;
                    if sieve.allows(entry, &mut buffers)? {
                        visit(resolver.id_at(Position::new(number, entry))?)?;
                    }
                }
            }
            Ok(())
        })
    }
}
