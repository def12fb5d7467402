//! Pairs.

use std::fmt;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use super::builder::AnyQuery;
use crate::engine::handle::AnyIndex;
use crate::engine::ids::Namer;
use crate::engine::snapshot::AnySnapshot;
use crate::id::FromAnyId;
use crate::search::{Filter, Join, Link, Workload};
use crate::tables::Reader;
use crate::{AnyId, Error, Result};

/// Two entries within a radius of each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Pair<I = u64, J = I> {
    /// The smaller id; or between two indexes, the first one's.
    pub a: I,
    /// The other id.
    pub b: J,
    /// The number of bits in which their fingerprints differ.
    pub distance: u32,
}

/// The two indexes of a search between two.
pub(super) struct Sides {
    left: AnySnapshot,
    right: AnySnapshot,
    /// Whether `left` is a copy that holds only what passes the filter.
    is_filtered: bool,
}

impl AnyQuery<'_> {
    pub(super) fn refuse_k(&self) -> Result<()> {
        if self.k == usize::MAX {
            return Ok(());
        }
        Err(Error::InvalidArgument(
            "pairs and clusters take no `Query::k`; for each entry's nearest, use `Query::graph`"
                .into(),
        ))
    }

    pub(super) fn join(
        &self,
        sides: Option<&Sides>,
        connect_only: bool,
        deliver: &(dyn Fn(Vec<Link>) -> Result<()> + Sync),
    ) -> Result<()> {
        let AnySnapshot { state, shared, threads, .. } = &self.snapshot;
        let left = sides.map(|sides| Reader::new(&sides.left.state));
        let right = &Reader::new(sides.map_or(state, |sides| &sides.right.state));
        let queries =
            usize::try_from(left.as_ref().unwrap_or(right).entries()).unwrap_or(usize::MAX);
        let filter = self.id_filter()?.filter(|_| sides.is_none_or(|sides| !sides.is_filtered));
        let join = Join {
            left: left.as_ref(),
            right,
            planner: &self.snapshot.planner_for(right, Workload::unfiltered(right, queries)),
            filter: filter.as_ref().map(|filter| filter as &dyn Filter),
            radius: self.radius.min(state.width().bits()),
            connect_only,
            threads: *threads,
            memory: shared.options.working_memory(),
            observer: self.observer.as_deref().or(shared.options.observer.as_deref()),
            deliver,
        };
        join.run()
    }

    /// The entries that pass the filter, in a temporary index with so many tables.
    fn copy_with(&self, tables: u32) -> Result<AnySnapshot> {
        let (own, filter) = (&self.snapshot, self.id_filter()?);
        let options = own.shared.options.clone().tables(tables);
        let copy =
            AnyIndex::temporary(std::env::temp_dir(), own.width(), own.info().ids, &options)?;
        let (mut loader, mut entries) = (copy.load()?, own.cursor());
        while let Some(entry) = entries.next()? {
            if filter.as_ref().map_or(Ok(true), |filter| filter.allows(entry.serial))? {
                loader.push_words((&entry.id).into(), entry.fingerprint)?;
            }
        }
        loader.commit()?;
        copy.snapshot()
    }
}

impl AnyQuery<'static> {
    /// Every pair of entries within the radius.
    pub fn pairs(self) -> Result<Pairs<AnyId>> {
        self.pairs_of()
    }

    /// Every pair within the radius of an entry of this snapshot and one of `other`, which must
    /// have the same width.
    pub fn pairs_against(self, other: &AnySnapshot) -> Result<Pairs<AnyId>> {
        self.pairs_between(other)
    }

    pub(crate) fn pairs_of<I: FromAnyId>(self) -> Result<Pairs<I>> {
        self.refuse_k()?;
        self.start_pairs(None, |pair: &mut Pair<I>| {
            if pair.a > pair.b {
                std::mem::swap(&mut pair.a, &mut pair.b);
            }
        })
    }

    pub(crate) fn pairs_between<I: FromAnyId, J: FromAnyId>(
        self,
        other: &AnySnapshot,
    ) -> Result<Pairs<I, J>> {
        self.refuse_k()?;
        let (ours, tables) = (self.snapshot.info(), other.info().tables);
        other.check_comparable(self.snapshot.width(), ours.recipe.as_deref())?;
        let is_filtered = tables != 0 && tables != ours.tables;
        let left = if is_filtered { self.copy_with(tables)? } else { self.snapshot.clone() };
        self.start_pairs(Some(Sides { left, right: other.clone(), is_filtered }), |_| {})
    }

    fn start_pairs<I: FromAnyId, J: FromAnyId>(
        self,
        sides: Option<Sides>,
        arrange: fn(&mut Pair<I, J>),
    ) -> Result<Pairs<I, J>> {
        let (sender, receiver) = sync_channel(2 * self.snapshot.threads);
        let path = self.snapshot.state.view.path().to_owned();
        let search = move || {
            let own = (&self.snapshot, &self.snapshot);
            let (left, right) = sides.as_ref().map_or(own, |sides| (&sides.left, &sides.right));
            self.join(sides.as_ref(), false, &|links| {
                let (mut left, mut right) = (Namer::new(&left.state), Namer::new(&right.state));
                let name = |Link { a, b, distance }| {
                    let mut pair = Pair { a: left.id_of(a)?, b: right.id_of(b)?, distance };
                    arrange(&mut pair);
                    Ok(pair)
                };
                let pairs = links.into_iter().map(name).collect::<Result<Vec<_>>>()?;
                sender.send(pairs).map_err(|_| Error::Cancelled)
            })
        };
        let worker =
            thread::Builder::new().spawn(search).map_err(|cause| Error::io(&path, cause))?;
        Ok(Pairs { batch: Vec::new().into_iter(), search: Some((receiver, worker)) })
    }
}

type Search<T> = (Receiver<Vec<T>>, JoinHandle<Result<()>>);

/// The pairs from [`Query::pairs`](crate::Query::pairs) and its like. Ends after an error.
/// Dropping it stops the search.
#[must_use]
pub struct Pairs<I = u64, J = I> {
    batch: std::vec::IntoIter<Pair<I, J>>,
    search: Option<Search<Pair<I, J>>>,
}

impl<I, J> Iterator for Pairs<I, J> {
    type Item = Result<Pair<I, J>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(pair) = self.batch.next() {
                return Some(Ok(pair));
            }
            let Ok(batch) = self.search.as_ref()?.0.recv() else {
                // Only the caller's callbacks can have panicked.
                let outcome = self.search.take()?.1.join();
                return outcome
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    .err()
                    .map(Err);
            };
            self.batch = batch.into_iter();
        }
    }
}

impl<I, J> Drop for Pairs<I, J> {
    fn drop(&mut self) {
        if let Some((receiver, worker)) = self.search.take() {
            drop(receiver);
            // Waiting ensures that the search's snapshot is gone when this returns.
            let _ = worker.join();
        }
    }
}

impl<I, J> fmt::Debug for Pairs<I, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairs").finish_non_exhaustive()
    }
}
