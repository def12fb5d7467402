//! The neighbours of every entry, a batch at a time.

use std::collections::VecDeque;

use super::entries::EntryCursor;
use super::entry_queries::{AskingEntry, EntryQueries};
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::item::Detail;
use crate::{AnyId, Error, Hit, Id, Result};

/// What an entry takes while it waits, beside its fingerprints and the text of its id.
const ENTRY_BYTES: usize = size_of::<AnyId>() + 24;

impl Runner<'_> {
    /// Shows `visit` each hit of the graph with its entry's id, within the memory budget.
    pub fn stream_graph<I: FromAnyId, E: From<Error>>(
        &self,
        mut visit: impl FnMut(&I, Hit<AnyId>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut feed = EntryFeed::new(self);
        while feed.fill(self)? {
            feed.queries.step(self, &mut |number, hit| visit(&feed.ids[number], hit))?;
        }
        Ok(())
    }
}

/// Reads all entries of the index in turn, to serve as queries.
struct EntryFeed<I> {
    entries: EntryCursor,
    /// The ids of the entries that are in `queries` now.
    ids: Vec<I>,
    queries: EntryQueries,
}

impl<I: FromAnyId> EntryFeed<I> {
    fn new(runner: &Runner) -> Self {
        let reader = &runner.reader;
        let entries = EntryCursor::with_positions(reader.pinned.clone(), Detail::Fingerprints);
        let mut queries = EntryQueries::new(runner, reader.header().fingerprints);
        queries.start_small(reader.strategy.plan);
        Self { entries, ids: Vec::new(), queries }
    }

    /// Reads on once all queries are answered, and returns whether any wait for an answer.
    fn fill(&mut self, runner: &Runner) -> Result<bool> {
        if !self.queries.are_all_done() {
            return Ok(true);
        }
        self.ids.clear();
        self.queries.clear();

        // The more entries ask at once, the less a join costs each.
        let words = runner.words();
        let mut fingerprints = Vec::new();
        let mut askers = Vec::new();
        let mut bytes = 0;
        while bytes < runner.memory_for_results()
            && let Some(entry) = self.entries.next()?
        {
            bytes += ENTRY_BYTES + entry.id.text_bytes() + size_of_val(entry.body.words);
            self.ids.push(I::from_any_id(entry.id.into()));
            fingerprints.extend(entry.body.words);
            askers.push(AskingEntry { position: entry.position, end: fingerprints.len() / words });
        }

        let is_everything = askers.len() as u64 == runner.reader.header().fingerprints
            && runner.filter().is_empty();
        let positions = is_everything.then(|| askers.iter().map(|asker| asker.position).collect());
        self.queries.refill(fingerprints, askers, positions);
        Ok(!self.ids.is_empty())
    }
}

/// Each entry's id with its hits, from [`Query::graph`](crate::Query::graph). It ends after an error.
pub struct Graph<'a, I> {
    runner: Runner<'a>,
    /// This is `None` at the end.
    feed: Option<EntryFeed<I>>,
    answered: VecDeque<(I, Vec<Hit<I>>)>,
}

impl<'a, I: Id> Graph<'a, I> {
    pub fn new(runner: Runner<'a>) -> Self {
        Self { feed: Some(EntryFeed::new(&runner)), runner, answered: VecDeque::new() }
    }

    /// Answers the next entries, and keeps the feed unless it has ended or failed.
    fn answer_batch(&mut self, mut feed: EntryFeed<I>) -> Result<()> {
        if !feed.fill(&self.runner)? {
            return Ok(());
        }
        let first = feed.queries.done();
        let mut lists = Vec::new();
        feed.queries.step(&self.runner, &mut |number, Hit { distance, id }| -> Result<()> {
            lists.resize_with(number - first + 1, Vec::new);
            lists[number - first].push(Hit { distance, id: I::from_any_id(id) });
            Ok(())
        })?;
        // The last entries may have had no hits.
        lists.resize_with(feed.queries.done() - first, Vec::new);
        self.answered.extend(feed.ids[first..].iter().cloned().zip(lists));
        self.feed = Some(feed);
        Ok(())
    }
}

impl<I: Id> Iterator for Graph<'_, I> {
    type Item = Result<(I, Vec<Hit<I>>)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.answered.is_empty() {
            let feed = self.feed.take()?;
            if let Err(error) = self.answer_batch(feed) {
                return Some(Err(error));
            }
        }
        self.answered.pop_front().map(Ok)
    }
}
