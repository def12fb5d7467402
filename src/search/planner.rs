//! Chooses between probing the tables and scanning every entry. Costs are rough nanoseconds;
//! only their ratios matter.

use std::sync::{LazyLock, OnceLock};

use crate::fingerprint::ring::{Ring, choose};
use crate::fingerprint::similarity::binomial_at_most;
use crate::kernel::{Kernel, Pattern, Scanner};
use crate::segment::{Layout, Segment};

/// The fraction of a scan's cost that a query may spend on tables before it has a bound.
pub(super) const SPECULATION: f64 = 0.1;
/// The scans whose cost a query may spend on tables before it gives up on those.
pub(super) const PATIENCE: f64 = 1.5;

/// Finding one bucket.
const PROBE: f64 = 60.0;
/// In a large batch, a query's probes after the first few share their buckets with those of others.
const SHARED_PROBE: f64 = 12.0;
const UNSHARED_PROBES: u64 = 20;
/// Looking at a tag that has matched.
const MATCH: f64 = 15.0;
/// Fetching its row, and then each of up to eight words of its fingerprint.
const ROW: f64 = 30.0;
const FETCHED_WORD: f64 = 25.0;
/// Streaming one word from memory.
const STREAMED_WORD: f64 = 0.4;
/// So many words stay in the CPU's caches from one scan to the next.
const NEAR_WORDS: f64 = 500_000.0;
/// Without the map: reading and verifying one chunk, and one word among many.
const READ: f64 = 700.0;
const READ_WORD: f64 = 1.2;

/// How a search finds its candidates. Every plan gives the same answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Plan {
    /// Whichever of the others is cheapest, switching midway if need be.
    #[default]
    Auto,
    /// Prefix range scans on the tables.
    Tables,
    /// Comparing with every entry.
    Scan,
    /// Tables that are made for one job and then dropped. It serves pairs, clusters and large batches.
    Join,
}

/// For one radius and table, what the errors in three lengths of key must stay below.
#[derive(Clone, Copy)]
pub(super) struct KeyBudgets {
    pub prefix: u32,
    sub_bucket: u32,
    tag: u32,
    /// The bits of a key that `sub_bucket` is for, if no other length needs a look once a tag has matched.
    deciding_bits: Option<u8>,
}

impl KeyBudgets {
    fn new(ring: &Ring, radius: u32, table: usize, layout: Layout) -> Self {
        let budget =
            |bits_after_prefix| ring.budget(radius, table, layout.prefix_bits + bits_after_prefix);
        Self {
            prefix: budget(0),
            sub_bucket: budget(Layout::MAX_SUB_BUCKET_BITS),
            tag: budget(32),
            deciding_bits: deciding_bits(ring, table, layout),
        }
    }

    /// The pattern for a bucket whose prefix has `errors` errors, fewer than its budget.
    pub fn pattern(self, tag: u32, errors: u32, label: usize) -> Pattern {
        let left = |budget: u32| (budget - 1 - errors).min(32) as u8;
        Pattern {
            tag,
            tag_errors: left(self.tag),
            first_byte_errors: left(self.sub_bucket),
            label: label as u16,
        }
    }
}

/// The costs of searching one segment, and the radii at which its tables pay.
pub(crate) struct Planner {
    pub kernel: Kernel,
    pub plan: Plan,
    /// Roughly how many rows a scan reads.
    pub(super) scanned: u64,
    pub(super) scan_cost: f64,
    pub(super) probe_cost: f64,
    pub(super) tag_cost: f64,
    /// The cost of reading and judging the fingerprint of a tag that has matched.
    pub(super) survivor_cost: f64,
    table_count: usize,
    /// The largest radius at which the tables beat a scan, if any.
    pub(super) reach: Option<u32>,
    /// By radius and then table, for the radii at which the tables are to be used.
    budgets: Vec<KeyBudgets>,
    /// For each radius that is cheap enough to try, the hits that uniform data would give.
    expected_hits: Vec<f64>,
}

/// The queries that a planner is for.
#[derive(Clone, Copy)]
pub(crate) struct Workload {
    /// How many run together, and so share what is read from memory.
    pub batch: usize,
    /// Roughly how many rows a scan reads.
    pub scanned: u64,
    /// Roughly how many entries pass the filter.
    pub allowed: u64,
}

impl Workload {
    pub fn unfiltered(segment: &Segment, batch: usize) -> Self {
        Self { batch, scanned: segment.rows().into(), allowed: segment.entries().into() }
    }
}

/// The planners for single queries on one segment, each made when it is first needed.
pub(crate) struct Planners {
    kernel: Kernel,
    plan: Plan,
    workload: Workload,
    /// There are two, since preloading a segment that is not mapped changes its costs.
    made: [OnceLock<Box<Planner>>; 2],
}

impl Planners {
    pub fn new(kernel: Kernel, plan: Plan, workload: Workload) -> Self {
        Self { kernel, plan, workload, made: Default::default() }
    }

    #[inline]
    pub fn current(&self, segment: &Segment) -> &Planner {
        let make = || Box::new(Planner::new(segment, self.kernel, self.plan, self.workload));
        self.made[usize::from(segment.is_read_each_time())].get_or_init(make)
    }
}

impl Planner {
    pub fn new(segment: &Segment, kernel: Kernel, plan: Plan, workload: Workload) -> Self {
        let words = segment.column.words as f64;
        let batch = workload.batch.max(1) as f64;
        let is_near = workload.scanned as f64 * words <= NEAR_WORDS;
        let streamed =
            if is_near { STREAMED_WORD.min(2.0 * kernel.word_cost()) } else { STREAMED_WORD };
        let word_cost = kernel.word_cost().max(streamed / batch);
        let scanned_word_cost = Scanner::word_cost(kernel, workload.batch).max(streamed / batch);

        // This is 1 if the segment is read from the file each time, and otherwise 0.
        let reads = f64::from(u8::from(segment.is_read_each_time()));
        // A large batch reads each bucket once for many of its probes.
        let buckets = segment.tables.first().map_or(0.0, |table| table.layout.slots() as f64);
        let probe_reads = reads * (buckets / (100.0 * batch)).min(1.0);

        let mut planner = Self {
            kernel,
            // What a join leaves open is searched as usual.
            plan: if plan == Plan::Join { Plan::Auto } else { plan },
            scanned: workload.scanned,
            scan_cost: 100.0
                + workload.scanned as f64 * words * (scanned_word_cost + reads * READ_WORD / batch),
            probe_cost: PROBE + probe_reads * 2.0 * READ,
            tag_cost: word_cost * 0.7 + probe_reads * READ_WORD / 2.0,
            survivor_cost: ROW + FETCHED_WORD * words + reads * READ * (1.0 + (words / 4.0).ceil()),
            table_count: segment.tables.len(),
            reach: None,
            budgets: Vec::new(),
            expected_hits: Vec::new(),
        };
        if planner.table_count > 0 && plan != Plan::Scan {
            planner.extend_reach(segment, workload.allowed);
        }
        planner
    }

    /// Notes the budgets for one radius after another, until the tables cost more than a scan.
    fn extend_reach(&mut self, segment: &Segment, allowed: u64) {
        let ring = &segment.ring;
        for (radius, chance) in (0..).zip(binomial_at_most(ring.width().bits(), 0.5)) {
            let tables = segment.tables.iter().enumerate();
            let budgets =
                tables.map(|(number, table)| KeyBudgets::new(ring, radius, number, table.layout));
            let budgets: Vec<_> = budgets.collect();
            let cost = if self.plan == Plan::Tables { 0.0 } else { self.cost(segment, &budgets) };
            if cost >= self.scan_cost {
                break;
            }
            self.reach = Some(radius);
            self.budgets.extend(budgets);
            if cost < SPECULATION * self.scan_cost {
                self.expected_hits.push(chance * allowed as f64);
            }
        }
    }

    /// What a query costs at worst, apart from its hits.
    pub(super) fn most_cost(&self) -> f64 {
        (1.0 + PATIENCE) * self.scan_cost
    }

    pub fn reaches(&self, radius: u32) -> bool {
        self.reach.is_some_and(|reach| radius <= reach)
    }

    /// A cheap radius that holds the `limit` nearest unless the data is far from uniform.
    pub(super) fn guess(&self, limit: usize) -> Option<u32> {
        let enough = limit as f64 + 3.0 * (limit as f64).sqrt() + 4.0;
        self.expected_hits.iter().position(|&hits| hits >= enough).map(|radius| radius as u32)
    }

    /// For a radius within [reach](Self::reach).
    pub(super) fn budgets(&self, radius: u32, table: usize) -> KeyBudgets {
        self.budgets[radius as usize * self.table_count + table]
    }

    /// [`Ring::may_own`] for a key whose tag has matched, which mostly needs no loop.
    #[inline(always)]
    pub(super) fn may_own(&self, ring: &Ring, radius: u32, table: usize, difference: u64) -> bool {
        match self.budgets(radius, table) {
            KeyBudgets { sub_bucket, deciding_bits: Some(bits), .. } => {
                (difference >> (64 - bits)).count_ones() < sub_bucket
            }
            _ => ring.may_own(radius, table, difference),
        }
    }

    /// Probing every prefix with exactly `errors` errors, before anything survives.
    pub(super) fn step_cost(&self, segment: &Segment, table: usize, errors: u32) -> f64 {
        let bits = segment.tables[table].layout.prefix_bits;
        choose(bits, errors) * (self.probe_cost + mean_bucket_size(segment, table) * self.tag_cost)
    }

    /// What a query costs on tables that have these `budgets`.
    fn cost(&self, segment: &Segment, budgets: &[KeyBudgets]) -> f64 {
        // Of the tags that match, about half go on to the column.
        let match_cost = MATCH + self.survivor_cost / 2.0;
        let mut cost = 0.0;
        for (table, budgets) in budgets.iter().enumerate() {
            if budgets.prefix == 0 {
                continue;
            }
            // A near-duplicate of the query turns up in most tables.
            cost += match_cost;
            let bits = segment.tables[table].layout.prefix_bits;
            let bucket = mean_bucket_size(segment, table);
            let pass_rates = &PASS_RATES[(segment.ring.key_bits() - bits).min(32) as usize];
            for errors in 0..budgets.prefix.min(33) {
                let limit = usize::from(budgets.pattern(0, errors, 0).tag_errors);
                let matches = choose(bits, errors) * bucket * pass_rates.get(limit).unwrap_or(&1.0);
                cost += self.step_cost(segment, table, errors) + matches * match_cost;
            }
        }
        cost
    }
}

/// What a query with so many `probes` saves by being in a large batch.
pub(super) fn saving_in_a_batch(probes: u64) -> f64 {
    probes.saturating_sub(UNSHARED_PROBES) as f64 * (PROBE - SHARED_PROBE)
}

/// The bits of a table's first two blocks, if those alone decide what it may own.
fn deciding_bits(ring: &Ring, table: usize, layout: Layout) -> Option<u8> {
    let first = ring.block_bits(table);
    let second = ring.block_bits((table + 1) % ring.tables());
    let is_decisive = ring.tables() > 1 && layout.prefix_bits == first && second >= 16;
    is_decisive.then_some((first + second) as u8)
}

fn mean_bucket_size(segment: &Segment, table: usize) -> f64 {
    f64::from(segment.rows()) / f64::from(1 << segment.tables[table].layout.prefix_bits)
}

/// By the bits of a tag that are in use: the fraction of random tags with at most so many errors.
static PASS_RATES: LazyLock<[Vec<f64>; 33]> =
    LazyLock::new(|| std::array::from_fn(|bits| binomial_at_most(bits as u32, 0.5).collect()));

#[cfg(test)]
mod tests {
    use super::*;

    /// A looser pattern would lose no answer, only time.
    #[test]
    fn a_pattern_allows_one_error_less_than_the_prefix_has_left() {
        let pattern =
            KeyBudgets { prefix: 3, sub_bucket: 5, tag: 9, deciding_bits: None }.pattern(0, 2, 0);
        assert_eq!((pattern.first_byte_errors, pattern.tag_errors), (2, 6));
    }
}
