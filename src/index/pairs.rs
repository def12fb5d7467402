//! Pairs and clusters.

use std::fmt;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::queries::id_of;
use super::{Index, Snapshot};
use crate::cache::Tables;
use crate::parallel::lock;
use crate::search::{Groups, Join, Link, Searcher};
use crate::store::NameCursor;
use crate::{Error, Fingerprint, Id, Result};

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

impl<F: Fingerprint, I: Id> Snapshot<F, I> {
    /// Every pair of entries within `radius`, once, in no promised order.
    ///
    /// Pairs are found on other threads as the iterator is read, so memory does not grow with
    /// their number. `n` equal fingerprints make `n(n − 1)/2` pairs;
    /// [`clusters`](Self::clusters) takes them in linear time.
    pub fn pairs(&self, radius: u32) -> Result<Pairs<I>> {
        let smaller_first = |pair: &mut Pair<I>| {
            if pair.a > pair.b {
                std::mem::swap(&mut pair.a, &mut pair.b);
            }
        };
        self.stream(None, self.tables.clone(), radius, smaller_first)
    }

    /// Every pair within `radius` of an entry of this snapshot and one of `other`.
    ///
    /// If both record a recipe it must be the same. If their numbers of tables differ, this
    /// snapshot is first copied to an index in the system's temporary folder.
    pub fn pairs_against<J: Id>(&self, other: &Snapshot<F, J>, radius: u32) -> Result<Pairs<I, J>> {
        let (ours, theirs) = (self.info(), other.info());
        if let (Some(expected), Some(found)) = (ours.recipe, theirs.recipe)
            && expected != found
        {
            return Err(Error::WrongRecipe {
                path: other.tables.view.path().into(),
                found,
                expected,
            });
        }
        let left = if ours.tables == theirs.tables {
            self.tables.clone()
        } else {
            let options = self.shared.options.clone().tables(theirs.tables);
            let copy = Index::<F, I>::temporary(std::env::temp_dir(), &options)?;
            copy.try_bulk_load(self)?;
            copy.snapshot()?.tables
        };
        self.stream(Some(left), other.tables.clone(), radius, |_| {})
    }

    /// The groups of two or more entries that pairs within `radius` connect. Members are in the
    /// order of their ids, and groups in the order of their first members.
    ///
    /// A chain of near entries is one group, however far apart its ends are. Memory grows with the
    /// entries that are in a group.
    pub fn clusters(&self, radius: u32) -> Result<Vec<Vec<I>>> {
        let groups = Mutex::new(Groups::default());
        self.join(None, &self.tables, radius, true, &|links| {
            let mut groups = lock(&groups);
            links.into_iter().for_each(|link| groups.connect(link));
            Ok(())
        })?;
        let members = std::mem::take(&mut *lock(&groups)).into_members();
        let mut clusters = vec![Vec::new(); members.len()];
        let mut names = NameCursor::new(&self.tables.view);
        for (row, label) in members {
            clusters[label].push(id_of::<I>(&mut names, row)?);
        }
        clusters.retain(|cluster| !cluster.is_empty());
        clusters.iter_mut().for_each(|cluster| cluster.sort_unstable());
        clusters.sort_unstable();
        Ok(clusters)
    }

    fn join(
        &self,
        left: Option<&Tables>,
        right: &Tables,
        radius: u32,
        connect_only: bool,
        deliver: &(dyn Fn(Vec<Link>) -> Result<()> + Sync),
    ) -> Result<()> {
        let queries = usize::try_from(left.unwrap_or(right).entries()).unwrap_or(usize::MAX);
        let options = &self.shared.options;
        let join = Join {
            left,
            right: Searcher { tables: right, planner: &self.planner_for(right, queries) },
            radius: radius.min(F::BITS),
            connect_only,
            threads: self.threads,
            memory: options.working_memory(),
            observer: options.observer.as_ref(),
            deliver,
        };
        join.run()
    }

    fn stream<J: Id>(
        &self,
        left: Option<Arc<Tables>>,
        right: Arc<Tables>,
        radius: u32,
        arrange: fn(&mut Pair<I, J>),
    ) -> Result<Pairs<I, J>> {
        let (sender, receiver) = sync_channel(2 * self.threads);
        let snapshot = self.clone();
        let search = move || {
            snapshot.join(left.as_deref(), &right, radius, false, &|links| {
                let mut left_names = NameCursor::new(&left.as_ref().unwrap_or(&right).view);
                let mut right_names = NameCursor::new(&right.view);
                let name = |Link { a, b, distance }| {
                    let (a, b) = (id_of(&mut left_names, a)?, id_of(&mut right_names, b)?);
                    let mut pair = Pair { a, b, distance };
                    arrange(&mut pair);
                    Ok(pair)
                };
                let pairs = links.into_iter().map(name).collect::<Result<Vec<_>>>()?;
                sender.send(pairs).map_err(|_| Error::Cancelled)
            })
        };
        let worker = thread::Builder::new().spawn(search);
        let worker = worker.map_err(|cause| Error::io(self.tables.view.path(), cause))?;
        Ok(Pairs { batch: Vec::new().into_iter(), search: Some((receiver, worker)) })
    }
}

type Search<T> = (Receiver<Vec<T>>, JoinHandle<Result<()>>);

/// The pairs from [`Snapshot::pairs`] or [`Snapshot::pairs_against`]. Ends after an error.
/// Dropping it stops the search.
#[must_use]
pub struct Pairs<I: Id = u64, J: Id = I> {
    batch: std::vec::IntoIter<Pair<I, J>>,
    search: Option<Search<Pair<I, J>>>,
}

impl<I: Id, J: Id> Iterator for Pairs<I, J> {
    type Item = Result<Pair<I, J>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(pair) = self.batch.next() {
                return Some(Ok(pair));
            }
            let Ok(batch) = self.search.as_ref()?.0.recv() else {
                // Only the caller's progress callback can have panicked.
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

impl<I: Id, J: Id> Drop for Pairs<I, J> {
    fn drop(&mut self) {
        if let Some((receiver, worker)) = self.search.take() {
            drop(receiver);
            // Waiting ensures that the search's snapshot is gone when this returns.
            let _ = worker.join();
        }
    }
}

impl<I: Id, J: Id> fmt::Debug for Pairs<I, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairs").finish_non_exhaustive()
    }
}
