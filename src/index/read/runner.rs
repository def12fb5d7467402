//! A query's settings, and the run for one fingerprint. Other files add the other runs.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use super::filtered::FilteredSegments;
use super::reader::Reader;
use crate::id::FromAnyId;
use crate::index::filter::{Filter, FilterSieve};
use crate::index::state::live_segment::Strategy;
use crate::index::state::lookup::{Answer, Limits};
use crate::index::state::vouch::vouched;
use crate::search::{JoinOptions, Position};
use crate::support::parallel::try_once;
use crate::support::progress::{Meter, Observer, Stage};
use crate::{Error, Result};

/// A [`Query`](crate::Query) without its types.
pub struct Runner<'a> {
    pub reader: Reader,
    pub k: usize,
    pub radius: u32,
    /// As [`Query::matched`](crate::Query::matched).
    pub matched: usize,
    pub observer: Option<Box<Observer<'a>>>,
    filter: Filter<'a>,
    /// The filter's sieve for each segment, from the first run on.
    sieves: OnceLock<Vec<FilterSieve<'a>>>,
}

impl<'a> Runner<'a> {
    /// Until it is narrowed, it finds every entry.
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            k: usize::MAX,
            radius: u32::MAX,
            matched: 1,
            observer: None,
            filter: Filter::new(),
            sieves: OnceLock::new(),
        }
    }

    pub fn add_filter(&mut self, filter: &Filter<'a>) {
        self.filter = std::mem::take(&mut self.filter).and(filter);
        self.sieves = OnceLock::new();
    }

    /// The hits of one fingerprint.
    pub fn answer<I: FromAnyId>(&self, query: &[u64]) -> Result<Answer<I>> {
        self.answer_for(query, None)
    }

    /// [`Self::answer`] without the entry at the position `asker`, whose only fingerprint it is.
    pub(super) fn answer_for<I: FromAnyId>(
        &self,
        query: &[u64],
        asker: Option<Position>,
    ) -> Result<Answer<I>> {
        let limits = Limits { k: self.k, radius: self.radius, threads: self.reader.threads };
        self.vouched(|| self.filtered()?.answer(query, asker, limits, &self.meter(1)))
    }
}

/// What the runs have in common.
impl<'a> Runner<'a> {
    /// [`vouched`] for its reader's segments.
    #[inline]
    pub(super) fn vouched<T, E: From<Error>>(
        &self,
        read: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        vouched(self.reader.segments()?, read)
    }

    pub(super) fn filter(&self) -> &Filter<'a> {
        &self.filter
    }

    pub(super) fn filtered(&self) -> Result<FilteredSegments<'_>> {
        Ok(FilteredSegments::new(self.reader.segments()?, self.sieves()?, self.reader.strategy))
    }

    /// A sieve for each segment, or none at all if there are no conditions.
    pub(super) fn sieves(&self) -> Result<&[FilterSieve<'a>]> {
        // Every run comes here, but for those that count matches, which have runners of their own.
        if self.matched != 1 {
            return Err(Error::invalid("only pairs and clusters take `Query::matched`"));
        }
        let make = || {
            let segments = self.reader.segments()?;
            let file = &self.reader.pinned.file;
            vouched(segments, || self.filter.sieves(segments, file, self.reader.strategy))
        };
        Ok(try_once(&self.sieves, make)?)
    }

    /// The number of words in a fingerprint.
    #[inline]
    pub(super) fn words(&self) -> usize {
        self.reader.width().words()
    }

    /// The radius, or the width if that is less.
    pub(super) fn bounded_radius(&self) -> u32 {
        self.radius.min(self.reader.width().bits())
    }

    pub(super) fn memory_for_results(&self) -> usize {
        self.reader.options().memory_for_results()
    }

    pub(super) fn join_options(&self) -> JoinOptions {
        let Strategy { kernel, plan } = self.reader.strategy;
        let options = self.reader.options().for_join(self.reader.pinned.file.free_memory());
        JoinOptions { kernel, plan, threads: self.reader.threads, ..options }
    }

    /// Counts so many queries, for the query's observer alone.
    pub(super) fn meter(&self, queries: u64) -> Meter<'_> {
        Meter::new(self.observer.as_deref(), Stage::Searching, Some(queries))
    }

    /// Who follows a search for pairs or clusters: the query's observer, or else the index's.
    pub(super) fn pairing_observer(&self) -> Option<&Observer<'a>> {
        self.observer.as_deref().or(self.reader.observer.as_deref())
    }

    /// A runner with this one's radius and threads, for queries that are part of a longer job. They count
    /// nothing on its `meter`, but give that a chance to cancel.
    pub(super) fn side_job<'j>(
        &self,
        reader: &Reader,
        filter: &Filter<'j>,
        meter: &'j Meter,
    ) -> Runner<'j> {
        let mut runner = Runner::new(reader.with_threads(self.reader.threads));
        runner.radius = self.radius;
        runner.add_filter(filter);
        runner.observer = Some(Box::new(|_| match meter.advance(0) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }));
        runner
    }

    /// Fails if `k` is set, which means nothing for pairs and clusters.
    pub(super) fn refuse_k(&self) -> Result<()> {
        if self.k == usize::MAX {
            return Ok(());
        }
        Err(Error::invalid(
            "pairs and clusters take no `Query::k`; for each entry's nearest, use `Query::graph`",
        ))
    }
}
