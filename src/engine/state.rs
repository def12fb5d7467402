//! One commit, held for reading.

use std::sync::Arc;

use super::aside::{convert, place_for};
use super::member::Member;
use super::shared::{Commit, Shared};
use crate::segment::Builder;
use crate::store::{Header, View};
use crate::work::parallel::{self, lock};
use crate::work::progress::{Meter, Stage};
use crate::{IdKind, Kernel, Plan, Result};

pub struct State {
    commit: Arc<Commit>,
    pub view: View,
    pub shared: Arc<Shared>,
}

impl State {
    pub fn latest(shared: Arc<Shared>) -> Result<Self> {
        shared.latest().map(|(view, commit)| Self { commit, view, shared })
    }

    #[inline]
    pub fn header(&self) -> &Header {
        &self.view.header
    }

    /// All entries as segments: the journal's as one more, and an older file's converted.
    #[inline]
    pub fn members(&self) -> Result<&[Member]> {
        self.commit.searchable.get().map_or_else(|| self.make_members(), |members| Ok(members))
    }

    #[cold]
    fn make_members(&self) -> Result<&[Member]> {
        let _making = lock(&self.commit.making);
        if let Some(members) = self.commit.searchable.get() {
            return Ok(members);
        }
        let members = match self.header().is_legacy() {
            true => self.converted()?,
            // The journal is too short for tables to pay.
            false => [self.commit.contents.members.clone(), self.journal(0)?].concat(),
        };
        Ok(self.commit.searchable.get_or_init(|| members))
    }

    fn converted(&self) -> Result<Vec<Member>> {
        let (header, options) = (self.header(), &self.shared.options);
        let bytes = match header.ids {
            IdKind::Number => Builder::bytes(header, header.entries) + 8 * header.entries,
            IdKind::Text => Builder::bytes(header, header.entries).max(self.view.file_bytes()?),
        };
        let (store, resources) = place_for(header, bytes, options.working_memory(), options)?;
        let meter = Meter::new(None, Stage::Writing, None);
        convert(
            &self.view,
            Builder::new(header, store.as_ref(), header.entries, &resources, &meter),
        )
    }

    fn journal(&self, tables: u32) -> Result<Vec<Member>> {
        let pending = &self.commit.contents.pending;
        if pending.len() == 0 {
            return Ok(Vec::new());
        }
        let (header, resources) =
            (Header { tables, ..self.header().clone() }, self.shared.resources(1));
        let meter = Meter::new(None, Stage::Writing, None);
        pending.build(Builder::new(&header, None, pending.len() as u64, &resources, &meter))
    }

    /// The same rows as [`Self::members`], to be searched in another way.
    pub fn replanned(&self, kernel: Kernel, plan: Plan) -> Result<Vec<Member>> {
        let members = match plan == Plan::Tables && !self.header().is_legacy() {
            true => {
                [self.commit.contents.members.clone(), self.journal(self.header().tables)?].concat()
            }
            false => self.members()?.to_vec(),
        };
        let replan = |old: Member| {
            let mut member = Member::new(old.segment, kernel, plan);
            member.removed = old.removed;
            member
        };
        Ok(members.into_iter().map(replan).collect())
    }

    /// Copies to memory as much as the budget allows, first what queries read most.
    pub fn preload(&self, threads: usize, meter: &Meter) -> Result<()> {
        let (mut parts, mut tables, budget) = (Vec::new(), Vec::new(), &self.shared.budget);
        for Member { segment, removed, .. } in self.members()? {
            parts.extend(segment.ranked_parts().chain([(0, &*removed.bitmap)]));
            tables.extend((0..segment.tables.len()).map(|table| (segment, table)));
        }
        parts.sort_by_key(|part| part.0);
        parallel::map(threads, parts.len(), |at| parts[at].1.preload(budget, || meter.advance(0)))?;
        let add_tails = |at: usize| tables[at].0.preload_tails(tables[at].1, budget, meter);
        parallel::map(threads, tables.len(), add_tails).map(drop)
    }
}
