//! The neighbours of every entry, a batch at a time.

use std::collections::VecDeque;

use super::builder::AnyQuery;
use super::stream::{MAX_BATCH, Stream};
use crate::debug::debug_as;
use crate::engine::entries::EntryCursor;
use crate::id::FromAnyId;
use crate::{AnyId, Error, Hit, Result};

/// The text ids of one batch take at most this.
const BATCH_ID_BYTES: usize = 8 << 20;

/// Each entry's id with its hits, from [`Query::graph`](crate::Query::graph). Ends after an error.
#[must_use]
pub struct Graph<'a, I = u64> {
    query: AnyQuery<'a>,
    /// `None` at the end.
    walk: Option<Walk>,
    answered: VecDeque<(I, Vec<Hit<I>>)>,
}

/// The entries as queries.
struct Walk {
    entries: EntryCursor,
    ids: Vec<AnyId>,
    stream: Stream,
}

impl<'a> AnyQuery<'a> {
    /// The hits of every entry, in the order of the ids.
    pub fn graph(self) -> Graph<'a, AnyId> {
        Graph::new(self)
    }

    /// [`stream`](Self::stream) for [`graph`](Self::graph): each hit comes with its entry's id.
    pub fn stream_graph<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&AnyId, Hit<AnyId>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut walk = Walk::new(self);
        while walk.has_more()? {
            walk.stream.step(self, &mut |position, hit| visit(&walk.ids[position], hit))?;
        }
        Ok(())
    }
}

impl Walk {
    fn new(query: &AnyQuery) -> Self {
        let stream = Stream::new(Vec::new(), Vec::new(), query.snapshot.len());
        let entries = EntryCursor::new(query.snapshot.state.clone(), true);
        Self { entries, ids: Vec::new(), stream }
    }

    /// Reads on once all are answered. Batches start small, so that the first answers come soon.
    fn has_more(&mut self) -> Result<bool> {
        let Self { entries, ids, stream } = self;
        if stream.done == ids.len() {
            let (count, mut bytes) = ((8 * ids.len()).clamp(16, MAX_BATCH), 0);
            stream.progress.0 += std::mem::take(&mut stream.done) as u64;
            (*ids, stream.queries, stream.positions) = Default::default();
            while ids.len() < count
                && bytes < BATCH_ID_BYTES
                && let Some(entry) = entries.next()?
            {
                bytes += entry.id.text_bytes();
                ids.push(entry.id.into());
                stream.positions.push(entry.position);
                stream.queries.extend(entry.fingerprint);
            }
        }
        Ok(!ids.is_empty())
    }
}

impl<'a, I: FromAnyId> Graph<'a, I> {
    pub(crate) fn new(query: AnyQuery<'a>) -> Self {
        Self { walk: Some(Walk::new(&query)), query, answered: VecDeque::new() }
    }

    fn answer_batch(&mut self, mut walk: Walk) -> Result<()> {
        if !walk.has_more()? {
            return Ok(());
        }
        let (first, mut lists) = (walk.stream.done, Vec::new());
        walk.stream.step(&self.query, &mut |position, Hit { distance, id }| -> Result<()> {
            lists.resize_with(position - first + 1, Vec::new);
            lists[position - first].push(Hit { distance, id: I::from_any_id(id) });
            Ok(())
        })?;
        lists.resize_with(walk.stream.done - first, Vec::new);
        self.answered.extend(walk.ids[first..].iter().cloned().map(I::from_any_id).zip(lists));
        self.walk = Some(walk);
        Ok(())
    }
}

impl<I: FromAnyId> Iterator for Graph<'_, I> {
    type Item = Result<(I, Vec<Hit<I>>)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.answered.is_empty() {
            let walk = self.walk.take()?;
            if let Err(error) = self.answer_batch(walk) {
                return Some(Err(error));
            }
        }
        self.answered.pop_front().map(Ok)
    }
}

debug_as!(<I> Graph<'_, I>, "Graph", |own| { query: own.query });
