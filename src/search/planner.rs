//! Chooses between probing the tables and scanning every entry. Costs are rough nanoseconds;
//! only their ratios matter.

use std::sync::LazyLock;

use crate::cache::{Bucket, Tables};
use crate::kernel::{Kernel, Needle};
use crate::rotation::choose;
use crate::similarity::binomial_at_most;

/// The share of a scan's cost that a query may spend on tables before it has a bound.
pub(super) const SPECULATION: f64 = 0.1;

const PROBE: f64 = 60.0;
const SURVIVOR: f64 = 40.0;
const VERIFICATION: f64 = 200.0;
/// Streaming one word from memory.
const STREAMED_WORD: f64 = 0.4;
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
    pub fn needle(self, tag: u32, errors: u32, label: usize) -> Needle {
        let left = |budget: u32| (budget - 1 - errors).min(32) as u8;
        Needle { tag, limit: left(self.tag), slack: left(self.cell), label: label as u16 }
    }
}

pub(crate) struct Planner {
    pub kernel: Kernel,
    pub(super) plan: Plan,
    pub(super) scan_cost: f64,
    pub(super) probe_cost: f64,
    pub(super) tag_cost: f64,
    pub(super) survivor_cost: f64,
    pub(super) verification_cost: f64,
    table_count: usize,
    /// By radius and then table, for the radii at which the tables are to be used.
    budgets: Vec<Budgets>,
    /// For each radius that is cheap enough to try, the hits that uniform data would give.
    expected_hits: Vec<f64>,
}

impl Planner {
    /// `batch` queries will run together, and so share what is read from memory and the file.
    pub fn new(tables: &Tables, kernel: Kernel, plan: Plan, batch: usize) -> Self {
        let (ring, cold, batch) = (tables.ring(), tables.cold_share(), batch.max(1) as f64);
        let words = tables.entries() as f64 * ring.words() as f64;
        let word_cost = kernel.word_cost().max(STREAMED_WORD / batch);
        let buckets = f64::from(tables.prefix_bits(0)).exp2();
        // A large batch on a cold index reads each bucket once for many of its probes.
        let cold_probes = cold * (buckets / (100.0 * batch)).min(1.0);
        let mut planner = Self {
            kernel,
            plan,
            scan_cost: 200.0 + words * (word_cost + cold * DECODED_WORD / batch),
            probe_cost: PROBE + cold_probes * RUN,
            tag_cost: word_cost * 0.7 + cold_probes * 3.0 * DECODED_WORD,
            survivor_cost: SURVIVOR,
            verification_cost: VERIFICATION + cold * RUN,
            table_count: ring.tables(),
            budgets: Vec::new(),
            expected_hits: Vec::new(),
        };
        for (radius, chance) in (0..).zip(binomial_at_most(ring.bits(), 0.5)) {
            let budgets = (0..ring.tables()).map(|table| {
                let budget = |more| ring.budget(radius, table, tables.prefix_bits(table) + more);
                Budgets { prefix: budget(0), cell: budget(Bucket::MAX_CELL_BITS), tag: budget(32) }
            });
            let budgets: Vec<_> = budgets.collect();
            let cost = planner.cost(tables, &budgets);
            let worthwhile = match plan {
                Plan::Auto => cost < planner.scan_cost,
                forced => forced == Plan::Tables,
            };
            if !worthwhile {
                break;
            }
            planner.budgets.extend(budgets);
            if plan == Plan::Tables || cost < SPECULATION * planner.scan_cost {
                planner.expected_hits.push(chance * tables.entries() as f64);
            }
        }
        planner
    }

    /// The largest radius at which the tables beat a scan, if any.
    #[inline]
    pub(super) fn reach(&self) -> Option<u32> {
        ((self.budgets.len() / self.table_count) as u32).checked_sub(1)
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
    pub(super) fn step_cost(&self, tables: &Tables, table: usize, errors: u32) -> f64 {
        let bucket = bucket_size(tables, table);
        choose(tables.prefix_bits(table), errors) * (self.probe_cost + bucket * self.tag_cost)
    }

    fn cost(&self, tables: &Tables, budgets: &[Budgets]) -> f64 {
        // Of the wide fingerprints whose tags pass, about half pass on their whole keys too.
        let verifying = if tables.ring().words() > 1 { self.verification_cost / 2.0 } else { 0.0 };
        let mut cost = 0.0;
        for (table, budgets) in budgets.iter().enumerate() {
            for errors in 0..budgets.prefix {
                let tags = choose(tables.prefix_bits(table), errors) * bucket_size(tables, table);
                let survivors = tags * PASS_RATES[usize::from(budgets.needle(0, errors, 0).limit)];
                cost += self.step_cost(tables, table, errors) + survivors * (SURVIVOR + verifying);
            }
        }
        cost
    }
}

fn bucket_size(tables: &Tables, table: usize) -> f64 {
    tables.entries() as f64 / (1u64 << tables.prefix_bits(table)) as f64
}

/// The share of random tags that have at most so many errors.
static PASS_RATES: LazyLock<Vec<f64>> = LazyLock::new(|| binomial_at_most(32, 0.5).collect());
