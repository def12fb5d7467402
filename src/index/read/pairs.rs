//! Pairs.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use super::reader::Reader;
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::lookup::Namer;
use crate::index::state::vouch::{confirm, vouched};
use crate::search::Link;
use crate::support::debug::debug_as;
use crate::{AnyId, Error, Result};

/// The text ids of the pairs that are passed on at once take little more than this.
const BATCH_ID_BYTES: usize = 256 << 10;
const MOST_WAITING_BATCHES: usize = 32;

/// Two entries within a radius of each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Pair<I = u64, J = I> {
    /// The smaller id; or between two indexes, the first one's.
    pub a: I,
    /// The other id.
    pub b: J,
    /// The number of bits in which their fingerprints differ; of several, the least.
    pub distance: u32,
}

impl Runner<'_> {
    pub fn refuse_k(&self) -> Result<()> {
        let cause =
            "pairs and clusters take no `Query::k`; for each entry's nearest, use `Query::graph`";
        if self.k == usize::MAX { Ok(()) } else { Err(Error::invalid(cause)) }
    }
}

impl Runner<'static> {
    pub fn pairs_of<I: FromAnyId>(self) -> Result<Pairs<I>> {
        self.start_pairs(None, |pair: &mut Pair<I>| {
            if pair.a > pair.b {
                std::mem::swap(&mut pair.a, &mut pair.b);
            }
        })
    }

    pub fn pairs_between<I: FromAnyId, J: FromAnyId>(self, other: &Reader) -> Result<Pairs<I, J>> {
        let (own, view) = (self.snapshot.state.header(), &other.state.view);
        view.header.check_comparable(view.path(), own.width, own.recipe.as_deref())?;
        self.start_pairs(Some(other.clone()), |_| {})
    }

    fn start_pairs<I: FromAnyId, J: FromAnyId>(
        mut self,
        other: Option<Reader>,
        arrange: fn(&mut Pair<I, J>),
    ) -> Result<Pairs<I, J>> {
        self.refuse_k()?;
        let (sender, receiver) = sync_channel(MOST_WAITING_BATCHES.min(2 * self.snapshot.threads));
        let path = self.snapshot.state.view.path().to_owned();
        let is_dropped = Arc::new(AtomicBool::new(false));
        self.stop_once(is_dropped.clone());
        let search = move || {
            let (left, right) =
                (self.snapshot.members()?, other.as_ref().unwrap_or(&self.snapshot).members()?);
            let send = |pairs| {
                confirm(left).and(confirm(right))?;
                sender.send(pairs).map_err(|_| Error::Cancelled)
            };
            let deliver = |links: &[Link]| {
                let (mut left, mut right) = (Namer::new(left), Namer::new(right));
                // Here the order of the positions is that of the ids.
                if let Some(firsts) = left.first_of_consecutive().zip(right.first_of_consecutive())
                {
                    return send(links.iter().map(|link| numbered(link, firsts)).collect());
                }
                let (mut pairs, mut bytes) = (Vec::with_capacity(links.len()), 0);
                for &Link { a, b, distance } in links {
                    let (a, b) = (left.id_at(a)?, right.id_at(b)?);
                    let mut pair =
                        Pair { a: I::from_any_id(a.into()), b: J::from_any_id(b.into()), distance };
                    arrange(&mut pair);
                    pairs.push(pair);
                    bytes += a.text_bytes() + b.text_bytes();
                    if bytes > BATCH_ID_BYTES {
                        bytes = 0;
                        send(std::mem::take(&mut pairs))?;
                    }
                }
                send(pairs)
            };
            vouched(left, || vouched(right, || self.distinct_pairs(other.as_ref(), &deliver)))
        };
        let worker =
            thread::Builder::new().spawn(search).map_err(|cause| Error::io(&path, cause))?;
        Ok(Pairs { batch: Vec::new().into_iter(), search: Some((receiver, worker)), is_dropped })
    }

    /// Has the search cancelled once `flag` is set, however long it finds nothing.
    fn stop_once(&mut self, flag: Arc<AtomicBool>) {
        let observer = self.observer.take().map(Arc::from).or(self.snapshot.observer.clone());
        self.observer = Some(Box::new(move |progress| match flag.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => {
                observer.as_ref().map_or(ControlFlow::Continue(()), |observer| observer(progress))
            }
        }));
    }
}

/// The pair of a link between consecutive ids, which start at these.
#[inline]
fn numbered<I: FromAnyId, J: FromAnyId>(link: &Link, (left, right): (u64, u64)) -> Pair<I, J> {
    Pair {
        a: I::from_any_id(AnyId::Number(left.wrapping_add(link.a.to_bits()))),
        b: J::from_any_id(AnyId::Number(right.wrapping_add(link.b.to_bits()))),
        distance: link.distance,
    }
}

type Search<T> = (Receiver<Vec<T>>, JoinHandle<Result<()>>);

/// The pairs from [`Query::pairs`](crate::Query::pairs) and its like. Ends after an error.
/// Dropping it stops the search.
#[must_use]
pub struct Pairs<I = u64, J = I> {
    batch: std::vec::IntoIter<Pair<I, J>>,
    search: Option<Search<Pair<I, J>>>,
    is_dropped: Arc<AtomicBool>,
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
                return outcome.unwrap_or_else(|panic| resume_unwind(panic)).err().map(Err);
            };
            self.batch = batch.into_iter();
        }
    }
}

impl<I, J> Drop for Pairs<I, J> {
    fn drop(&mut self) {
        if let Some((receiver, worker)) = self.search.take() {
            self.is_dropped.store(true, Ordering::Relaxed);
            drop(receiver);
            // Waiting ensures that the search's snapshot is gone when this returns.
            let _ = worker.join();
        }
    }
}

debug_as!(<I, J> Pairs<I, J>, "Pairs", |_| {});
