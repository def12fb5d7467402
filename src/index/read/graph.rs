//! The neighbours of every entry, a batch at a time.

use std::collections::VecDeque;

use super::entries::EntryCursor;
use super::runner::Runner;
use super::stream::EntryQueries;
use crate::id::FromAnyId;
use crate::item::Detail;
use crate::{AnyId, Error, Hit, Id, Result};

/// What an entry takes while it waits, beside its fingerprints and the text of its id.
const ENTRY_BYTES: usize = size_of::<AnyId>() + 24;

/// Each entry's id with its hits, from [`Query::graph`](crate::Query::graph). Ends after an error.
pub struct Graph<'a, I> {
    query: Runner<'a>,
    /// `None` at the end.
    walk: Option<Walk<I>>,
    answered: VecDeque<(I, Vec<Hit<I>>)>,
}

/// The entries as queries.
struct Walk<I> {
    entries: EntryCursor,
    ids: Vec<I>,
    asking: EntryQueries,
}

impl Runner<'_> {
    /// Shows `visit` each hit of the graph with its entry's id, within the memory budget.
    pub fn stream_graph<I: FromAnyId, E: From<Error>>(
        &self,
        mut visit: impl FnMut(&I, Hit<AnyId>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut walk = Walk::new(self);
        while walk.has_more(self)? {
            walk.asking.step(self, &mut |position, hit| visit(&walk.ids[position], hit))?;
        }
        Ok(())
    }
}

impl<I: FromAnyId> Walk<I> {
    fn new(query: &Runner) -> Self {
        let state = &query.snapshot.state;
        let entries = EntryCursor::new(state.clone(), Detail::Fingerprints, true);
        let mut asking = EntryQueries::new(query, state.header().fingerprints);
        asking.rounds.start_small(query.snapshot.plan);
        Self { entries, ids: Vec::new(), asking }
    }

    /// Reads on once all are answered. The more entries ask at once, the less a join costs each.
    fn has_more(&mut self, query: &Runner) -> Result<bool> {
        if self.asking.done < self.ids.len() {
            return Ok(true);
        }
        self.ids.clear();
        self.asking.refill(Vec::new(), Vec::new());
        let words = query.snapshot.width().words();
        let (mut fingerprints, mut entries, mut bytes) = (Vec::new(), Vec::new(), 0);
        while bytes < query.snapshot.options().memory_for_results()
            && let Some(entry) = self.entries.next()?
        {
            bytes += ENTRY_BYTES + entry.id.text_bytes() + size_of_val(entry.body.words);
            self.ids.push(I::from_any_id(entry.id.into()));
            fingerprints.extend(entry.body.words);
            entries.push((entry.position, fingerprints.len() / words));
        }
        let header = query.snapshot.state.header();
        let is_everything = entries.len() as u64 == header.fingerprints && query.filter.is_empty();
        let positions = is_everything.then(|| entries.iter().map(|entry| entry.0).collect());
        self.asking.refill(fingerprints, entries);
        self.asking.rounds.query_positions = positions;
        Ok(!self.ids.is_empty())
    }
}

impl<'a, I: Id> Graph<'a, I> {
    pub fn new(query: Runner<'a>) -> Self {
        Self { walk: Some(Walk::new(&query)), query, answered: VecDeque::new() }
    }

    fn answer_batch(&mut self, mut walk: Walk<I>) -> Result<()> {
        if !walk.has_more(&self.query)? {
            return Ok(());
        }
        let (first, mut lists) = (walk.asking.done, Vec::new());
        walk.asking.step(&self.query, &mut |position, Hit { distance, id }| -> Result<()> {
            lists.resize_with(position - first + 1, Vec::new);
            lists[position - first].push(Hit { distance, id: I::from_any_id(id) });
            Ok(())
        })?;
        lists.resize_with(walk.asking.done - first, Vec::new);
        self.answered.extend(walk.ids[first..].iter().cloned().zip(lists));
        self.walk = Some(walk);
        Ok(())
    }
}

impl<I: Id> Iterator for Graph<'_, I> {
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
