//! Pairs of ids, which another thread finds while the caller reads them.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use super::links::LinkSearch;
use super::reader::Reader;
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::lookup::{IdResolver, consecutive_id};
use crate::index::state::vouch::{confirm, vouched};
use crate::search::Link;
use crate::support::debug::debug_as;
use crate::{Error, Result};

/// The text ids of the pairs that are passed on at once take little more than this.
const BATCH_ID_BYTES: usize = 256 << 10;
/// The search waits once the caller is so far behind.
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

/// Puts the two ids of a pair in their order.
type Arrange<I, J> = fn(&mut Pair<I, J>);

impl Runner<'static> {
    pub fn pairs<I: FromAnyId>(self) -> Result<Pairs<I>> {
        self.start_pairs(None, |pair: &mut Pair<I>| {
            if pair.a > pair.b {
                std::mem::swap(&mut pair.a, &mut pair.b);
            }
        })
    }

    pub fn pairs_against<I: FromAnyId, J: FromAnyId>(self, other: &Reader) -> Result<Pairs<I, J>> {
        let header = self.reader.header();
        let other_path = other.pinned.stored.path();
        other.header().check_comparable(other_path, header.width, header.recipe.as_deref())?;
        self.start_pairs(Some(other.clone()), |_| {})
    }

    fn start_pairs<I: FromAnyId, J: FromAnyId>(
        self,
        other: Option<Reader>,
        arrange: Arrange<I, J>,
    ) -> Result<Pairs<I, J>> {
        self.refuse_k()?;
        let (sender, batches) = sync_channel(MOST_WAITING_BATCHES.min(2 * self.reader.threads));
        let path = self.reader.pinned.stored.path().to_owned();
        let is_dropped = Arc::new(AtomicBool::new(false));

        let should_stop = is_dropped.clone();
        let search = move || self.send_pairs(other.as_ref(), arrange, &sender, &should_stop);
        let thread =
            thread::Builder::new().spawn(search).map_err(|cause| Error::io(&path, cause))?;
        let worker = Some(Worker { batches, thread });
        Ok(Pairs { batch: Vec::new().into_iter(), worker, is_dropped })
    }

    /// What the searching thread does.
    fn send_pairs<I: FromAnyId, J: FromAnyId>(
        &self,
        other: Option<&Reader>,
        arrange: Arrange<I, J>,
        sender: &SyncSender<Vec<Pair<I, J>>>,
        should_stop: &AtomicBool,
    ) -> Result<()> {
        // This ends the search even while it finds nothing to send.
        let observer = |progress| {
            if should_stop.load(Ordering::Relaxed) {
                return ControlFlow::Break(());
            }
            match self.pairing_observer() {
                Some(observer) => observer(progress),
                None => ControlFlow::Continue(()),
            }
        };
        let search = LinkSearch { left: self, right: other, observer: &observer };

        let left = self.reader.segments()?;
        let right = other.unwrap_or(&self.reader).segments()?;
        let outlet = PairOutlet { left, right, arrange, sender };
        vouched(left, || vouched(right, || search.run(&|links| outlet.deliver(links))))
    }
}

/// Turns links into pairs of ids, and sends those to the caller.
struct PairOutlet<'a, I, J> {
    left: &'a [LiveSegment],
    right: &'a [LiveSegment],
    arrange: Arrange<I, J>,
    sender: &'a SyncSender<Vec<Pair<I, J>>>,
}

impl<I: FromAnyId, J: FromAnyId> PairOutlet<'_, I, J> {
    fn deliver(&self, links: &[Link]) -> Result<()> {
        let mut left = IdResolver::new(self.left);
        let mut right = IdResolver::new(self.right);
        if let Some(first_left) = left.first_of_consecutive()
            && let Some(first_right) = right.first_of_consecutive()
        {
            // Here the order of the positions is that of the ids, so nothing needs arranging.
            let pair_of = |link: &Link| Pair {
                a: consecutive_id(first_left, link.a),
                b: consecutive_id(first_right, link.b),
                distance: link.distance,
            };
            return self.send(links.iter().map(pair_of).collect());
        }

        let mut pairs = Vec::with_capacity(links.len());
        let mut id_bytes = 0;
        for link in links {
            let a = left.id_at(link.a)?;
            let b = right.id_at(link.b)?;
            let mut pair = Pair {
                a: I::from_any_id(a.into()),
                b: J::from_any_id(b.into()),
                distance: link.distance,
            };
            (self.arrange)(&mut pair);
            pairs.push(pair);

            id_bytes += a.text_bytes() + b.text_bytes();
            if id_bytes > BATCH_ID_BYTES {
                id_bytes = 0;
                self.send(std::mem::take(&mut pairs))?;
            }
        }
        self.send(pairs)
    }

    fn send(&self, pairs: Vec<Pair<I, J>>) -> Result<()> {
        confirm(self.left).and(confirm(self.right))?;
        self.sender.send(pairs).map_err(|_| Error::Cancelled)
    }
}

/// The thread that searches, and the way by which its pairs come.
struct Worker<I, J> {
    batches: Receiver<Vec<Pair<I, J>>>,
    thread: JoinHandle<Result<()>>,
}

/// The pairs from [`Query::pairs`](crate::Query::pairs) and its like. Ends after an error.
/// Dropping it stops the search.
#[must_use]
pub struct Pairs<I = u64, J = I> {
    batch: std::vec::IntoIter<Pair<I, J>>,
    /// This is `None` once the search has ended.
    worker: Option<Worker<I, J>>,
    is_dropped: Arc<AtomicBool>,
}

impl<I, J> Iterator for Pairs<I, J> {
    type Item = Result<Pair<I, J>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(pair) = self.batch.next() {
                return Some(Ok(pair));
            }
            let Ok(batch) = self.worker.as_ref()?.batches.recv() else {
                return match self.worker.take()?.thread.join() {
                    Ok(Ok(())) => None,
                    Ok(Err(error)) => Some(Err(error)),
                    // Only the caller's callbacks can have panicked.
                    Err(panic) => resume_unwind(panic),
                };
            };
            self.batch = batch.into_iter();
        }
    }
}

impl<I, J> Drop for Pairs<I, J> {
    fn drop(&mut self) {
        if let Some(Worker { batches, thread }) = self.worker.take() {
            self.is_dropped.store(true, Ordering::Relaxed);
            drop(batches);
            // Waiting ensures that the search's snapshot is gone when this returns.
            let _ = thread.join();
        }
    }
}

debug_as!(<I, J> Pairs<I, J>, "Pairs", |_| {});
