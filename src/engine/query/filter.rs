//! From a caller's conditions on ids to a filter on the rows of each segment.

use std::ops::Range;
use std::sync::OnceLock;

use super::row_set::RowSet;
use crate::engine::id_range::IdRange;
use crate::engine::member::Member;
use crate::search::{Filter, Planners, Scope, Shortlist, Workload};
use crate::segment::Buffers;
use crate::store::Access;
use crate::work::parallel::try_once;
use crate::{IdKind, IdRef, Kernel, Plan, Result};

pub type Predicate<'a> = Box<dyn Fn(IdRef) -> bool + Send + Sync + 'a>;

/// In order, so that finding them takes one pass over a segment.
#[derive(Default)]
pub struct IdList {
    numbers: Vec<u64>,
    texts: Vec<String>,
}

impl IdList {
    pub fn extend<'i>(&mut self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) {
        for id in ids {
            match id.into() {
                IdRef::Number(number) => self.numbers.push(number),
                IdRef::Text(text) => self.texts.push(text.to_owned()),
            }
        }
        self.numbers.sort();
        self.texts.sort();
    }

    fn kinds(&self) -> impl Iterator<Item = IdKind> {
        let number = self.numbers.first().map(|_| IdKind::Number);
        number.into_iter().chain(self.texts.first().map(|_| IdKind::Text))
    }

    /// The live rows of its ids that `is_wanted` accepts.
    fn rows_in(&self, member: &Member, is_wanted: impl Fn(u32) -> bool) -> Result<RowSet> {
        let (mut rows, near, buffers) = (Vec::new(), &mut None, &mut Buffers::new(Access::Random));
        let texts = self.texts.iter().map(|text| IdRef::Text(text));
        for id in self.numbers.iter().copied().map(IdRef::Number).chain(texts) {
            rows.extend(member.find(id, near, buffers)?.filter(|&row| is_wanted(row)));
        }
        Ok(RowSet::new(rows))
    }
}

/// An id counts if it meets them all.
#[derive(Default)]
pub struct Conditions<'a> {
    pub only: Vec<IdList>,
    pub except: IdList,
    pub ranges: Vec<IdRange>,
    pub predicates: Vec<Predicate<'a>>,
}

impl Conditions<'_> {
    pub fn is_empty(&self) -> bool {
        let counts = [self.only.len(), self.ranges.len(), self.predicates.len()];
        counts == [0; 3] && self.except.kinds().count() == 0
    }

    /// The kinds of the ids that they name.
    pub fn kinds(&self) -> impl Iterator<Item = IdKind> {
        let lists = self.only.iter().chain([&self.except]);
        lists.flat_map(IdList::kinds).chain(self.ranges.iter().flat_map(IdRange::kinds))
    }
}

/// What the conditions come to in one segment.
pub struct Selection {
    /// No row outside it counts.
    span: Range<u32>,
    only: Option<RowSet>,
    except: RowSet,
    /// Present if `only` is so short that a scan should read copies of its rows.
    shortlist: Option<OnceLock<Shortlist>>,
    /// For a single query. It takes every predicate to be true; a search that this misleads falls
    /// back on the scan.
    pub workload: Workload,
    pub planners: Planners,
}

impl Selection {
    /// A shortlist may take so much `memory`.
    pub fn new(
        conditions: &Conditions,
        member: &Member,
        memory: usize,
        how: (Kernel, Plan),
    ) -> Result<Self> {
        let (segment, mut span) = (&member.segment, 0..member.segment.rows());
        for range in &conditions.ranges {
            let rows = range.rows_in(segment)?;
            span = span.start.max(rows.start)..span.end.min(rows.end);
        }
        let mut only = None::<RowSet>;
        for list in &conditions.only {
            let is_wanted =
                |row| span.contains(&row) && only.as_ref().is_none_or(|only| only.contains(row));
            only = Some(list.rows_in(member, is_wanted)?);
        }
        let except = conditions.except.rows_in(member, |row| span.contains(&row))?;
        let (listed, row_bytes) =
            (only.as_ref().map(|only| only.rows.len()), 4 + segment.ring.width().bytes());
        let short = listed.filter(|&count| count <= span.len() / 4 && count * row_bytes <= memory);
        let workload = Workload {
            batch: 1,
            scanned: short.unwrap_or(span.len()) as u64,
            allowed: listed.unwrap_or(span.len().saturating_sub(except.rows.len())) as u64,
        };
        let (shortlist, planners) =
            (short.map(|_| OnceLock::new()), Planners::new(how.0, how.1, workload));
        Ok(Self { span, only, except, shortlist, workload, planners })
    }
}

pub struct RowFilter<'q> {
    pub member: &'q Member,
    pub selection: &'q Selection,
    pub predicates: &'q [Predicate<'q>],
}

impl Filter for RowFilter<'_> {
    fn allows(&self, row: u32, buffers: &mut Buffers) -> Result<bool> {
        let Selection { span, only, except, .. } = self.selection;
        let is_chosen = !except.contains(row)
            && match only {
                Some(only) => only.contains(row),
                None => span.contains(&row) && !self.member.removed.contains(row, buffers)?,
            };
        if !is_chosen || self.predicates.is_empty() {
            return Ok(is_chosen);
        }
        let id = self.member.segment.ids.get(row, buffers)?;
        Ok(self.predicates.iter().all(|test| test(id)))
    }

    fn scope(&self) -> Result<Scope<'_>> {
        let Selection { only: Some(only), shortlist: Some(shortlist), .. } = self.selection else {
            return Ok(Scope::Rows(self.selection.span.clone()));
        };
        let copy = || Shortlist::new(&self.member.segment, only.rows.clone());
        try_once(shortlist, copy).map(Scope::Shortlist)
    }
}
