//! The neighbours of every entry, a batch at a time.

use std::collections::VecDeque;

use super::builder::AnyQuery;
use super::rounds::MAX_BATCH;
use super::stream::EntryQueries;
use crate::debug::debug_as;
use crate::engine::entries::EntryCursor;
use crate::id::FromAnyId;
use crate::item::Detail;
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
    asking: EntryQueries,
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
        while walk.has_more(self.snapshot.width().words())? {
            walk.asking.step(self, &mut |position, hit| visit(&walk.ids[position], hit))?;
        }
        Ok(())
    }
}

impl Walk {
    fn new(query: &AnyQuery) -> Self {
        let state = &query.snapshot.state;
        let entries = EntryCursor::new(state.clone(), Detail::Fingerprints, true);
        Self {
            entries,
            ids: Vec::new(),
            asking: EntryQueries::new(query, state.header().fingerprints),
        }
    }

    /// Reads on once all are answered. Batches start small, so that the first answers come soon.
    fn has_more(&mut self, words: usize) -> Result<bool> {
        let Self { entries, ids, asking } = self;
        if asking.done == ids.len() {
            let (count, mut bytes) = ((8 * asking.rounds.done).clamp(16, MAX_BATCH), 0);
            asking.rounds.progress.0 += std::mem::take(&mut asking.rounds.done) as u64;
            (*ids, asking.rounds.queries, asking.entries, asking.done) = Default::default();
            while asking.rounds.queries.len() < count * words
                && bytes < BATCH_ID_BYTES
                && let Some(entry) = entries.next()?
            {
                bytes += entry.id.text_bytes();
                ids.push(entry.id.into());
                asking.rounds.queries.extend(entry.body.words);
                asking.entries.push((entry.position, asking.rounds.queries.len() / words));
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
        if !walk.has_more(self.query.snapshot.width().words())? {
            return Ok(());
        }
        let (first, mut lists) = (walk.asking.done, Vec::new());
        walk.asking.step(&self.query, &mut |position, Hit { distance, id }| -> Result<()> {
            lists.resize_with(position - first + 1, Vec::new);
            lists[position - first].push(Hit { distance, id: I::from_any_id(id) });
            Ok(())
        })?;
        lists.resize_with(walk.asking.done - first, Vec::new);
        self.answered.extend(walk.ids[first..].iter().cloned().map(I::from_any_id).zip(lists));
        self.walk = Some(walk);
        Ok(())
    }
}

impl<I: FromAnyId> Iterator for Graph<'_, I> {
    type Item = Result<(I, Vec<Hit<I>>)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.answered.is_empty() {
            let walk = self.walk.take()?;
            if let Err(error) = self.answer_batch(walk) {
                return Some(Err(error));
            }
        }
        self.answered.pop_front().map(Ok)
    }
}

debug_as!(<I> Graph<'_, I>, "Graph", |own| { query: own.query });
