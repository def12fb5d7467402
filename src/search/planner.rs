//! Chooses between probing the tables and scanning every entry. Costs are rough nanoseconds;
//! only their ratios matter.

use std::sync::{LazyLock, OnceLock};

use crate::fingerprint::ring::choose;
use crate::fingerprint::similarity::binomial_at_most;
use crate::kernel::{Kernel, Pattern};
use crate::tables::{Bucket, Coldness, Reader};

/// The share of a scan's cost that a query may spend on tables before it has a bound.
pub(super) const SPECULATION: f64 = 0.1;

const PROBE: f64 = 60.0;
const SURVIVOR: f64 = 40.0;
const VERIFICATION: f64 = 200.0;
/// Streaming one word from memory.
const STREAMED_WORD: f64 = 0.4;
/// So many words stay in the CPU's caches from one scan to the next.
const NEAR_WORDS: f64 = 500_000.0;
/// Finding, reading and verifying one run in the file.
const RUN: f64 = 4000.0;
/// Decoding one word from a run.
const DECODED_WORD: f64 = 3.0;

/// How a search finds its candidates. Every plan gives the same answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Plan {
    /// Whichever of the other two is cheaper, switching midway if need be.
    #[default]
    Auto,
    /// Prefix range scans on the tables.
    Tables,
    /// Comparing with every entry.
    Scan,
}

/// For one radius and table, what the errors in three lengths of key must stay below.
#[derive(Clone, Copy)]
pub(super) struct Budgets {
    pub prefix: u32,
    cell: u32,
    tag: u32,
}

impl Budgets {
    /// For a bucket whose prefix has `errors` errors, fewer than its budget.
    #[inline]
    pub fn pattern(self, tag: u32, errors: u32, label: usize) -> Pattern {
        let left = |budget: u32| (budget - 1 - errors).min(32) as u8;
        Pattern { tag, limit: left(self.tag), slack: left(self.cell), label: label as u16 }
    }
}

pub(crate) struct Planner {
    pub kernel: Kernel,
    pub plan: Plan,
    pub(super) scanned: u64,
    pub(super) scan_cost: f64,
    pub(super) probe_cost: f64,
    pub(super) tag_cost: f64,
    pub(super) survivor_cost: f64,
    pub(super) verification_cost: f64,
    table_count: usize,
    reach: Option<u32>,
    /// By radius and then table, for the radii at which the tables are to be used.
    budgets: Vec<Budgets>,
    /// For each radius that is cheap enough to try, the hits that uniform data would give.
    expected_hits: Vec<f64>,
}

/// The queries that a planner is for.
#[derive(Clone, Copy)]
pub(crate) struct Workload {
    /// How many run together, and so share what is read from memory and the file.
    pub batch: usize,
    /// Roughly how many entries a scan reads, and how many of those pass the filter.
    pub scanned: u64,
    pub allowed: u64,
}

impl Workload {
    pub fn unfiltered(reader: &Reader, batch: usize) -> Self {
        Self { batch, scanned: reader.entries(), allowed: reader.entries() }
    }
}

/// The planners for single queries on one state, each made when the cache first calls for it.
pub(crate) struct Planners {
    pub kernel: Kernel,
    pub plan: Plan,
    workload: Workload,
    by_coldness: [OnceLock<Box<Planner>>; Coldness::COUNT],
}

impl Planners {
    pub fn new(kernel: Kernel, plan: Plan, workload: Workload) -> Self {
        Self { kernel, plan, workload, by_coldness: Default::default() }
    }

    pub fn unfiltered(reader: &Reader, kernel: Kernel, plan: Plan) -> Self {
        Self::new(kernel, plan, Workload::unfiltered(reader, 1))
    }

    #[inline]
    pub fn current(&self, reader: &Reader) -> &Planner {
        let make = || Box::new(Planner::new(reader, self.kernel, self.plan, self.workload));
        self.by_coldness[reader.coldness().number()].get_or_init(make)
    }
}

impl Planner {
    pub fn new(reader: &Reader, kernel: Kernel, plan: Plan, workload: Workload) -> Self {
        let (ring, cold, batch) = (reader.ring(), reader.coldness(), workload.batch.max(1) as f64);
        let words = ring.width().words() as f64;
        let is_near = workload.scanned as f64 * words <= NEAR_WORDS;
        let streamed =
            if is_near { STREAMED_WORD.min(2.0 * kernel.word_cost()) } else { STREAMED_WORD };
        let word_cost = kernel.word_cost().max(streamed / batch);
        let buckets =
            if ring.tables() == 0 { 0.0 } else { f64::from(reader.prefix_bits(0)).exp2() };
        // A large batch on a cold index reads each bucket once for many of its probes.
        let cold_probes = cold.of_buckets() * (buckets / (100.0 * batch)).min(1.0);
        let scanned_word = word_cost + cold.of_chunks() * DECODED_WORD / batch;
        let mut planner = Self {
            kernel,
            plan,
            scanned: workload.scanned,
            scan_cost: 200.0 + workload.scanned as f64 * words * scanned_word,
            probe_cost: PROBE + cold_probes * RUN,
            tag_cost: word_cost * 0.7 + cold_probes * 3.0 * DECODED_WORD,
            survivor_cost: SURVIVOR,
            verification_cost: VERIFICATION * (words / 8.0).max(1.0) + cold.of_chunks() * RUN,
            table_count: ring.tables(),
            reach: None,
            budgets: Vec::new(),
            expected_hits: Vec::new(),
        };
        if ring.tables() > 0 && plan != Plan::Scan {
            planner.extend_reach(reader, workload.allowed);
        }
        planner
    }

    fn extend_reach(&mut self, reader: &Reader, allowed: u64) {
        let ring = reader.ring();
        for (radius, chance) in (0..).zip(binomial_at_most(ring.width().bits(), 0.5)) {
            let budgets = (0..ring.tables()).map(|table| {
                let budget = |more| ring.budget(radius, table, reader.prefix_bits(table) + more);
                Budgets { prefix: budget(0), cell: budget(Bucket::MAX_CELL_BITS), tag: budget(32) }
            });
            let budgets: Vec<_> = budgets.collect();
            let cost = if self.plan == Plan::Tables { 0.0 } else { self.cost(reader, &budgets) };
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

    /// The largest radius at which the tables beat a scan, if any.
    #[inline]
    pub(super) fn reach(&self) -> Option<u32> {
        self.reach
    }

    /// A cheap radius that holds the `limit` nearest unless the data is far from uniform.
    pub(super) fn guess(&self, limit: usize) -> Option<u32> {
        let enough = limit as f64 + 3.0 * (limit as f64).sqrt() + 4.0;
        self.expected_hits.iter().position(|&hits| hits >= enough).map(|radius| radius as u32)
    }

    /// For a radius within [reach](Self::reach).
    #[inline]
    pub(super) fn budgets(&self, radius: u32, table: usize) -> Budgets {
        self.budgets[radius as usize * self.table_count + table]
    }

    /// Probing every prefix with exactly `errors` errors, before anything survives.
    pub(super) fn step_cost(&self, reader: &Reader, table: usize, errors: u32) -> f64 {
        let bucket = bucket_size(reader, table);
        choose(reader.prefix_bits(table), errors) * (self.probe_cost + bucket * self.tag_cost)
    }

    fn cost(&self, reader: &Reader, budgets: &[Budgets]) -> f64 {
        // Of the wide fingerprints whose tags pass, about half pass on their whole keys too.
        let verifying =
            if reader.ring().keys_are_whole() { 0.0 } else { self.verification_cost / 2.0 };
        let mut cost = 0.0;
        for (table, budgets) in budgets.iter().enumerate().filter(|(_, own)| own.prefix > 0) {
            // A near-duplicate of the query turns up in most tables.
            cost += SURVIVOR + verifying;
            let pass_rates = &PASS_RATES
                [(reader.ring().key_bits() - reader.prefix_bits(table)).min(32) as usize];
            for errors in 0..budgets.prefix.min(33) {
                let tags = choose(reader.prefix_bits(table), errors) * bucket_size(reader, table);
                let limit = usize::from(budgets.pattern(0, errors, 0).limit);
                let survivors = tags * pass_rates.get(limit).unwrap_or(&1.0);
                cost += self.step_cost(reader, table, errors) + survivors * (SURVIVOR + verifying);
            }
        }
        cost
    }
}

fn bucket_size(reader: &Reader, table: usize) -> f64 {
    reader.entries() as f64 / (1u64 << reader.prefix_bits(table)) as f64
}

/// By the bits of a tag that are in use: the share of random tags with at most so many errors.
static PASS_RATES: LazyLock<[Vec<f64>; 33]> =
    LazyLock::new(|| std::array::from_fn(|bits| binomial_at_most(bits as u32, 0.5).collect()));

#[cfg(test)]
mod tests {
    use super::*;

    /// A looser pattern would lose no answer, only time.
    #[test]
    fn a_pattern_allows_one_error_less_than_the_prefix_has_left() {
        let pattern = Budgets { prefix: 3, cell: 5, tag: 9 }.pattern(0, 2, 0);
        assert_eq!((pattern.slack, pattern.limit), (2, 6));
    }
}
