//! Decides whether a batch of queries is cheaper as a join, and at which radius.
//!
//! A few of the queries are first answered from the tables or by a scan, which tells what that costs and
//! how far their hits lie.

use super::folded::Folded;
use super::options::JoinOptions;
use super::ranking::Ranking;
use super::sample::{Draw, Sample};
use super::source::JoinSource;
use super::strategy::{FOLDED_ROW, Strategy};
use crate::Result;
use crate::search::answers::{QueryBatch, Rehearsal, rehearse};
use crate::search::planner::Plan;
use crate::search::stop::unless_overfull;
use crate::support::progress::Meter;

const MOST_QUERIES: usize = 1 << 30;
/// One query in so many is rehearsed, up to a number.
const QUERIES_FOR_A_REHEARSAL: usize = 64;
const MOST_REHEARSED: usize = 96;
/// The fractions of the queries that a radius might settle.
const SETTLED_FRACTIONS: [f64; 4] = [1.0, 0.9, 0.7, 0.4];
/// Noting one hit and putting it in order.
const RANKED_HIT: f64 = 25.0;
/// Handing on one query's hits.
const RANKED_QUERY: f64 = 60.0;
/// What the usual way spends on a hit that it keeps.
const USUAL_HIT: f64 = 8.0;
/// What folding a row costs more if it goes through temporary files.
const SPILLED_ROW: f64 = 150.0;
/// A join takes memory and holds back the first answers, so it must be so many times as cheap.
const LEAST_GAIN: f64 = 1.3;

/// A join that is cheaper than the usual way.
pub(super) struct JoinPlan<'a> {
    /// As many of the first queries as have room for their hits.
    pub batch: QueryBatch<'a>,
    /// It may be short of the goal's, and then leaves some queries unsettled.
    pub radius: u32,
    pub strategy: Strategy,
}

impl<'a> JoinPlan<'a> {
    /// The cheapest join of `batch` with the `entries`, unless the usual way is cheaper.
    pub fn choose(
        batch: QueryBatch<'a>,
        entries: JoinSource,
        options: &JoinOptions,
        hit_memory: usize,
        meter: &Meter,
    ) -> Result<Option<Self>> {
        let rehearsals = rehearse_some(batch, entries.rows(), options.plan, meter)?;
        if rehearsals.is_empty() {
            return Ok(None);
        }
        let batch = shorten(batch, &rehearsals, hit_memory);
        Self::cheapest(batch, entries, rehearsals, options)
    }

    fn cheapest(
        batch: QueryBatch<'a>,
        entries: JoinSource,
        mut rehearsals: Vec<Rehearsal>,
        options: &JoinOptions,
    ) -> Result<Option<Self>> {
        let count = batch.count() as f64;
        let mut least_cost = match options.plan {
            Plan::Join => f64::INFINITY,
            _ => count * usual_cost(&rehearsals, None) / LEAST_GAIN,
        };
        let fixed_cost = fixed_cost(batch, entries, options);
        if least_cost < 1.5 * fixed_cost {
            return Ok(None);
        }

        let sample = draw_sample(batch, entries, options)?;
        let hits_of_a_pair = if batch.query_positions.is_some() { 2.0 } else { 1.0 };
        let kept_hits = count * mean(&rehearsals, |rehearsal| rehearsal.hits as f64);
        rehearsals.sort_by_key(|rehearsal| rehearsal.radius);

        let mut best = None;
        for radius in candidate_radii(&rehearsals) {
            let unsettled_cost = count * usual_cost(&rehearsals, Some(radius));
            if fixed_cost + unsettled_cost >= least_cost {
                break;
            }
            let hits = kept_hits.max(hits_of_a_pair * sample.near_pairs(options.kernel, radius));
            let strategy = Strategy::choose(&sample, radius, options);
            let cost = fixed_cost + strategy.cost + hits * RANKED_HIT + unsettled_cost;
            if cost < least_cost {
                least_cost = cost;
                best = Some(Self { batch, radius, strategy });
            }
        }
        Ok(best)
    }
}

/// Returns nothing if a join with so many `rows` cannot be cheaper however the queries fare, or if their
/// hits do not fit.
fn rehearse_some(
    batch: QueryBatch,
    rows: u64,
    plan: Plan,
    meter: &Meter,
) -> Result<Vec<Rehearsal>> {
    let count = batch.count();
    let most_cost: f64 = batch.segments.iter().map(|segment| segment.planner.most_cost()).sum();
    if plan != Plan::Join && count as f64 * most_cost < rows as f64 * FOLDED_ROW {
        return Ok(Vec::new());
    }
    let rehearsed = (count / QUERIES_FOR_A_REHEARSAL).clamp(2, MOST_REHEARSED);
    let queries = batch.queries.chunks_exact(batch.words).step_by(count.div_ceil(rehearsed));
    let outcome = rehearse(batch.segments, queries, batch.goal, meter);
    Ok(unless_overfull(outcome)?.unwrap_or_default())
}

/// As many of the first queries as have room for their hits in `memory`.
fn shorten<'a>(batch: QueryBatch<'a>, rehearsals: &[Rehearsal], memory: usize) -> QueryBatch<'a> {
    let hits = mean(rehearsals, |rehearsal| rehearsal.hits.min(batch.goal.k) as f64);
    let most = ((memory as f64 / Ranking::bytes(hits)) as usize).clamp(1, MOST_QUERIES);
    if batch.count() <= most {
        return batch;
    }
    let joins = batch.count().div_ceil(most);
    let queries = &batch.queries[..batch.count().div_ceil(joins) * batch.words];
    QueryBatch { queries, query_positions: None, ..batch }
}

/// What the usual way costs for a mean query, if a join has `settled` those within some radius.
fn usual_cost(rehearsals: &[Rehearsal], settled: Option<u32>) -> f64 {
    mean(rehearsals, |rehearsal| {
        let is_settled = settled.is_some_and(|radius| rehearsal.radius <= radius);
        if is_settled { 0.0 } else { rehearsal.cost + rehearsal.hits as f64 * USUAL_HIT }
    })
}

/// What a join costs at any radius: folding its sides, and handing on the answers.
fn fixed_cost(batch: QueryBatch, entries: JoinSource, options: &JoinOptions) -> f64 {
    let count = batch.count() as f64;
    let rows = if batch.query_positions.is_some() { count } else { count + entries.rows() as f64 };
    let fits = Folded::fits(rows as u64, batch.words, options.memory);
    let row_cost = if fits { FOLDED_ROW } else { FOLDED_ROW + SPILLED_ROW };
    rows * row_cost + count * RANKED_QUERY
}

fn draw_sample(batch: QueryBatch, entries: JoinSource, options: &JoinOptions) -> Result<Sample> {
    let queries = Draw::of_source(JoinSource::array(batch.queries, batch.words))?;
    if batch.query_positions.is_none() {
        return Ok(Sample::new(Some(queries), Draw::of_source(entries)?, batch.words));
    }
    let mut sample = Sample::new(None, queries, batch.words);
    sample.fold_equals(options.kernel);
    Ok(sample)
}

/// The radii that are worth a look, the largest first. The `rehearsals` are in the order of their radii.
fn candidate_radii(rehearsals: &[Rehearsal]) -> Vec<u32> {
    let last = (rehearsals.len() - 1) as f64;
    let radius_for = |fraction: f64| rehearsals[(last * fraction) as usize].radius;
    let mut radii = Vec::from(SETTLED_FRACTIONS.map(radius_for));
    radii.dedup();
    radii
}

fn mean(rehearsals: &[Rehearsal], value: impl Fn(&Rehearsal) -> f64) -> f64 {
    rehearsals.iter().map(value).sum::<f64>() / rehearsals.len() as f64
}
