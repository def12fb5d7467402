//! The neighbours of every entry, a batch at a time.

use std::collections::VecDeque;
use std::fmt;

use super::builder::AnyQuery;
use crate::engine::entries::EntryCursor;
use crate::engine::ids;
use crate::id::FromAnyId;
use crate::{AnyId, Hit, Result};

/// Batches grow to this many entries, which is enough to share their probes...
const MAX_BATCH: usize = 1 << 15;
/// ...unless their hits would be more than this.
const MAX_HITS: usize = 1 << 20;

/// Each entry's id with its hits, from [`Query::graph`](crate::Query::graph). Ends after an error.
#[must_use]
pub struct Graph<'a, I = u64> {
    query: AnyQuery<'a>,
    /// `None` at the end.
    entries: Option<EntryCursor>,
    answered: VecDeque<(I, Vec<Hit<I>>)>,
    done: u64,
    batch_size: usize,
}

impl<'a> AnyQuery<'a> {
    /// The hits of every entry, in the order of the ids.
    pub fn graph(self) -> Graph<'a, AnyId> {
        Graph::new(self)
    }
}

impl<'a, I: FromAnyId> Graph<'a, I> {
    pub(crate) fn new(query: AnyQuery<'a>) -> Self {
        let entries = Some(query.snapshot.cursor());
        Self { query, entries, answered: VecDeque::new(), done: 0, batch_size: 16 }
    }

    fn answer_batch(&mut self, mut entries: EntryCursor) -> Result<()> {
        let (mut names, mut serials, mut queries) = (Vec::new(), Vec::new(), Vec::new());
        while names.len() < self.batch_size
            && let Some(entry) = entries.next()?
        {
            names.push(I::from_any_id(entry.id));
            serials.push(entry.serial);
            queries.extend_from_slice(entry.fingerprint);
        }
        let AnyQuery { snapshot, k, .. } = &self.query;
        let collect = |part: &mut Vec<_>, position: usize, hits: &[Hit]| {
            part.push(ids::name_neighbours(&snapshot.state, hits.to_vec(), serials[position], *k)?);
            Ok(())
        };
        let meter = self.query.meter(snapshot.len()).starting_at(self.done);
        let parts =
            self.query.run_batch(&queries, k.saturating_add(1), &meter, Vec::new, collect)?;
        self.answered.extend(names.into_iter().zip(parts.into_iter().flatten()));

        self.done += serials.len() as u64;
        self.entries = (serials.len() == self.batch_size).then_some(entries);
        let hits: usize = self.answered.iter().map(|(_, hits)| hits.len()).sum();
        let affordable = self.batch_size.saturating_mul(MAX_HITS) / hits.max(1);
        self.batch_size = affordable.clamp(1, MAX_BATCH.min(8 * self.batch_size));
        Ok(())
    }
}

impl<I: FromAnyId> Iterator for Graph<'_, I> {
    type Item = Result<(I, Vec<Hit<I>>)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.answered.is_empty() {
            let entries = self.entries.take()?;
            if let Err(error) = self.answer_batch(entries) {
                return Some(Err(error));
            }
        }
        self.answered.pop_front().map(Ok)
    }
}

impl<I> fmt::Debug for Graph<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("query", &self.query).finish_non_exhaustive()
    }
}
