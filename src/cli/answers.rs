//! Gathers queries into batches, and prints their hits.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cli::console;
use crate::cli::shown::HitPrinter;
use crate::index::any::AnyQuery;
use crate::{AnyId, Hit, IdRef, MAX_FINGERPRINTS, Match, Stats};

/// Batches start small, so that the first answers come soon, and grow to this many queries.
const MOST_SMALL_BATCH: usize = 1 << 10;
/// Later ones are as large as memory allows, for a join. But one of so many does not wait long for more.
const LARGE_BATCH: usize = 1 << 15;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Answers {
    query: AnyQuery,
    explain: bool,
    printer: HitPrinter,
    /// Whether all queries are one item, and so wait for the end.
    is_together: bool,
    /// Of the queries that wait for their batch.
    labels: Vec<AnyId>,
    fingerprints: Vec<u8>,
    /// What those take, and may take.
    bytes: usize,
    most_bytes: usize,
    last_answer: Instant,
    position: u64,
}

fn print_hit(
    printer: &mut HitPrinter,
    label: &AnyId,
    Hit { id, distance, .. }: Hit<AnyId>,
) -> Result<()> {
    printer
        .print(&id, &[("query", label.into()), ("id", (&id).into()), ("distance", distance.into())])
}

pub fn print_graph(query: AnyQuery, mut printer: HitPrinter) -> Result<()> {
    query.on_progress(console::observe).stream_graph(|id, hit| print_hit(&mut printer, id, hit))?;
    printer.flush()
}

impl Answers {
    /// `memory` is the whole budget.
    pub fn new(
        query: AnyQuery,
        explain: bool,
        is_together: bool,
        printer: HitPrinter,
        memory: usize,
    ) -> Self {
        Self {
            query: query.on_progress(console::stop_if_interrupted),
            explain,
            printer,
            is_together,
            labels: Vec::new(),
            fingerprints: Vec::new(),
            bytes: 0,
            most_bytes: (memory / 8).max(2 << 20),
            last_answer: Instant::now(),
            position: 0,
        }
    }

    /// A query without a label is known by its position.
    pub fn ask(&mut self, label: Option<AnyId>, fingerprint: &[u8]) -> Result<()> {
        if self.is_together {
            self.fingerprints.extend(fingerprint);
            self.position += 1;
            ensure!(
                self.position <= MAX_FINGERPRINTS as u64,
                "--together takes up to {MAX_FINGERPRINTS} fingerprints"
            );
            return Ok(());
        }
        let text_bytes = if let Some(AnyId::Text(text)) = &label { text.len() } else { 0 };
        self.bytes += size_of::<AnyId>() + text_bytes + 2 * fingerprint.len();
        self.labels.push(label.unwrap_or(AnyId::Number(self.position)));
        self.fingerprints.extend(fingerprint);
        self.position += 1;
        if self.is_batch_due() { self.answer_batch() } else { Ok(()) }
    }

    fn is_batch_due(&self) -> bool {
        let waiting = self.labels.len();
        let answered = self.position as usize - waiting;
        let fills_small_batch = answered < MOST_SMALL_BATCH && waiting >= (8 * answered).max(16);
        let is_overdue =
            waiting.is_multiple_of(LARGE_BATCH) && self.last_answer.elapsed() > PATIENCE;
        self.explain || self.bytes >= self.most_bytes || fills_small_batch || is_overdue
    }

    /// Returns whether the id is present.
    pub fn ask_by_id(&mut self, id: IdRef) -> Result<bool> {
        self.answer_batch()?;
        self.position += 1;
        let label = id.into();
        let stats = self.query.stream_id(id, |hit| print_hit(&mut self.printer, &label, hit))?;
        if let Some(stats) = stats {
            self.end_answer(&label, stats)?;
        }
        Ok(stats.is_some())
    }

    /// Passes over a position.
    pub fn skip(&mut self) {
        self.position += 1;
    }

    /// Returns how many queries there were.
    pub fn finish(mut self) -> Result<u64> {
        if self.is_together {
            for Match { id, matched, distance, .. } in self.query.together(&self.fingerprints)? {
                let cells = [
                    ("id", (&id).into()),
                    ("matched", matched.into()),
                    ("distance", distance.into()),
                ];
                self.printer.print(&id, &cells)?;
            }
            self.printer.flush()?;
        }
        self.answer_batch()?;
        Ok(self.position)
    }

    fn end_answer(&mut self, label: &AnyId, stats: Stats) -> Result<()> {
        if self.explain {
            let Stats { plan, probes, candidates, .. } = stats;
            console::note(format_args!(
                "query {label}: plan {plan:?}, {probes} probes, {candidates} candidates"
            ));
        }
        self.printer.flush()
    }

    fn answer_batch(&mut self) -> Result<()> {
        let labels = std::mem::take(&mut self.labels);
        let Some(first) = labels.first() else { return Ok(()) };
        let print = |query: usize, hit| print_hit(&mut self.printer, &labels[query], hit);
        let stats = self.query.stream(&self.fingerprints, print)?;
        self.fingerprints.clear();
        self.bytes = 0;
        self.last_answer = Instant::now();
        self.end_answer(first, stats)
    }
}
