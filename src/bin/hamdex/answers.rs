//! Gathers queries into batches, and prints their hits.

use anyhow::Result;
use hamdex::{AnyId, AnyQuery, Hit, IdRef, Stats};

use crate::console;
use crate::output::{Rows, Style};

/// Batches grow to this many queries, which is enough to share their probes...
const MAX_BATCH: usize = 1 << 15;
/// ...unless their hits would be more than this.
const MAX_HITS: usize = 1 << 20;

pub struct Answers {
    query: AnyQuery<'static>,
    explain: bool,
    rows: Rows,
    /// Of the queries that wait for their batch.
    labels: Vec<AnyId>,
    fingerprints: Vec<u8>,
    batch_size: usize,
    position: u64,
}

fn print_hit(rows: &mut Rows, label: &AnyId, id: &AnyId, distance: u32) -> Result<()> {
    rows.print(&[("query", label.into()), ("id", id.into()), ("distance", distance.into())])
}

pub fn print_graph(query: AnyQuery, style: Style) -> Result<()> {
    let mut rows = Rows::new(style);
    for entry in query.on_progress(console::observe).graph() {
        let (label, hits) = entry?;
        hits.iter().try_for_each(|hit| print_hit(&mut rows, &label, &hit.id, hit.distance))?;
    }
    rows.flush()
}

impl Answers {
    pub fn new(query: AnyQuery<'static>, explain: bool, style: Style) -> Self {
        let (query, rows) = (query.on_progress(console::stop_if_interrupted), Rows::new(style));
        let (labels, fingerprints) = Default::default();
        Self { query, explain, rows, labels, fingerprints, batch_size: 16, position: 0 }
    }

    /// A query without a label is known by its position.
    pub fn ask(&mut self, label: Option<AnyId>, fingerprint: &[u8]) -> Result<()> {
        let label = label.unwrap_or(AnyId::Number(self.position));
        self.position += 1;
        if self.explain {
            return self.print_one(&label, self.query.explain(fingerprint)?);
        }
        self.labels.push(label);
        self.fingerprints.extend(fingerprint);
        if self.labels.len() >= self.batch_size { self.answer_batch() } else { Ok(()) }
    }

    /// Returns whether the id is present.
    pub fn ask_by_id(&mut self, id: IdRef) -> Result<bool> {
        self.answer_batch()?;
        self.position += 1;
        let Some(answer) = self.query.explain_id(id)? else { return Ok(false) };
        self.print_one(&id.into(), answer).map(|()| true)
    }

    /// Passes over a position.
    pub fn skip(&mut self) {
        self.position += 1;
    }

    /// Returns how many queries there were.
    pub fn finish(mut self) -> Result<u64> {
        self.answer_batch().map(|()| self.position)
    }

    fn print_one(&mut self, label: &AnyId, (hits, stats): (Vec<Hit<AnyId>>, Stats)) -> Result<()> {
        if self.explain {
            let Stats { plan, probes, candidates, .. } = stats;
            console::note(format_args!(
                "query {label}: plan {plan:?}, {probes} probes, {candidates} candidates"
            ));
        }
        hits.iter().try_for_each(|hit| print_hit(&mut self.rows, label, &hit.id, hit.distance))?;
        self.rows.flush()
    }

    fn answer_batch(&mut self) -> Result<()> {
        if self.labels.is_empty() {
            return Ok(());
        }
        let hits = self.query.near_each(&self.fingerprints)?;
        for (label, own) in self.labels.iter().zip(hits.ranges()) {
            for hit in own {
                print_hit(&mut self.rows, label, &hits.ids[hit], hits.distances[hit])?;
            }
        }
        let affordable = self.labels.len().saturating_mul(MAX_HITS) / hits.ids.len().max(1);
        self.batch_size = affordable.clamp(1, MAX_BATCH.min(8 * self.batch_size));
        self.labels.clear();
        self.fingerprints.clear();
        self.rows.flush()
    }
}
