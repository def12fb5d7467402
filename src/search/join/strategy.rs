//! Chooses a join's masks, or none, from a sample. Costs are rough nanoseconds, as the planner's are.
//!
//! More stripes need fewer masks, but those have fewer bits and so larger buckets. And a near pair is met
//! under many masks, so crowded data wants few of them.

use super::cover::{Agreement, Cover, StripeBudgets, information};
use super::crowd::BUNCH;
use super::job::{Join, Wanted};
use super::options::JoinOptions;
use super::partition::PILED_WORD_BYTES;
use super::sample::{Draw, Sample};
use super::{all_pairs, by_masks};
use crate::kernel::Scanner;
use crate::{Plan, Result};

/// Folding one row.
pub const FOLDED_ROW: f64 = 25.0;
/// Partitioning one row by one mask.
const PARTITIONED_ROW: f64 = 3.5;
/// Reading one row again, where memory is short.
const REREAD_ROW: f64 = 1.0;
/// Gathering one row of a crowd.
const CROWDED_ROW: f64 = 50.0;
/// A row is compared with about so many of the buckets beside its own.
const STRAY_COMPARISONS: f64 = 14.0;
/// Asking who owns a near pair.
const MEETING: f64 = 25.0;
/// Noting a near pair where there are no masks.
const SCANNED_MATCH: f64 = 20.0;
/// Fetching one word of a wide pair.
const FETCHED_WORD: f64 = 8.0;
/// Choosing masks is not worth while below this.
const LEAST_FOR_MASKS: f64 = 500_000.0;
/// Where masks are asked for, they are taken even if they cost this much and the scan less.
const MOST_FOR_FORCED_MASKS: f64 = 20_000_000.0;
const MOST_STRIPES_IN_A_WORD: u32 = 8;

/// A way to run a join, and what it is likely to cost.
pub(super) struct Strategy {
    /// `None` compares everything with everything.
    pub cover: Option<Cover>,
    pub cost: f64,
}

impl Strategy {
    pub fn choose(sample: &Sample, radius: u32, options: &JoinOptions) -> Self {
        let mut best = Self { cover: None, cost: cost_of_all_pairs(sample, radius, options) };
        match options.plan {
            Plan::Scan => return best,
            Plan::Auto if best.cost < LEAST_FOR_MASKS => return best,
            Plan::Auto => {}
            Plan::Tables | Plan::Join => best.cost = best.cost.max(MOST_FOR_FORCED_MASKS),
        }

        let agreements = sample.agreements();
        let mask_cost = cost_of_partitioning(sample, options);
        for budgets in candidate_budgets(&agreements, radius) {
            let fixed_cost = budgets.mask_count() as f64 * mask_cost;
            if fixed_cost >= best.cost {
                break;
            }
            let cover = Cover::new(&agreements, &budgets);
            if let Some(cost) = cost_of_cover(&cover, fixed_cost, best.cost, sample, options) {
                best = Self { cover: Some(cover), cost };
            }
        }
        best
    }

    /// Draws a sample from the join's sides, and chooses by that.
    pub fn for_join(join: &Join) -> Result<Self> {
        let left = join.left.map(Draw::of_folded).transpose()?;
        let mut sample = Sample::new(left, Draw::of_folded(join.right)?, join.right.words());
        if join.wanted == Wanted::Connections {
            sample.unite_crowds(join.options.kernel, join.radius);
        }
        Ok(Self::choose(&sample, join.radius, join.options))
    }

    pub fn run(&self, join: &Join) -> Result<()> {
        match &self.cover {
            _ if join.left().len() == 0 || join.right.len() == 0 => join.meter.complete(),
            Some(cover) => by_masks::run(join, cover),
            None => all_pairs::run(join),
        }
    }
}

fn cost_of_all_pairs(sample: &Sample, radius: u32, options: &JoinOptions) -> f64 {
    let word_cost = Scanner::word_cost(options.kernel, BUNCH);
    sample.pairs() * sample.words() as f64 * word_cost
        + sample.near_pairs(options.kernel, radius) * SCANNED_MATCH
        + sample.rows * CROWDED_ROW
}

/// The ways to cut the bits into stripes that are worth a look, from the fewest masks to the most.
fn candidate_budgets(agreements: &[Agreement], radius: u32) -> Vec<StripeBudgets> {
    // A word in which few bits vary counts only as a fraction of one.
    let informations = Vec::from_iter(agreements.iter().map(information));
    let most_information = informations.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let telling_words = informations.iter().sum::<f64>() / most_information;

    let mut candidates = Vec::new();
    for in_a_word in (1..=MOST_STRIPES_IN_A_WORD).rev() {
        let stripes = (f64::from(in_a_word) * telling_words).round().max(1.0) as u32;
        candidates.extend(StripeBudgets::new(agreements, stripes, radius));
    }
    candidates.dedup();
    candidates
}

/// What any one mask costs, however its buckets turn out.
fn cost_of_partitioning(sample: &Sample, options: &JoinOptions) -> f64 {
    let passes = (sample.rows * PILED_WORD_BYTES as f64 / options.memory.max(1) as f64).floor();
    let row_cost = PARTITIONED_ROW
        + REREAD_ROW * passes
        + STRAY_COMPARISONS * options.kernel.comparison_cost();
    sample.rows * row_cost + sample.crowded_rows * CROWDED_ROW
}

/// Adds the comparisons in a cover's buckets to its `fixed_cost`. Returns `None` as soon as that reaches
/// `cost_to_beat`.
fn cost_of_cover(
    cover: &Cover,
    fixed_cost: f64,
    cost_to_beat: f64,
    sample: &Sample,
    options: &JoinOptions,
) -> Option<f64> {
    let meeting_cost = MEETING + FETCHED_WORD * (sample.words() - 1) as f64;
    // Crowds that are too small to show in the sample are still found in their buckets.
    let most_for_meetings =
        if sample.connects_crowds { sample.rows * 2.0 * CROWDED_ROW } else { f64::INFINITY };

    let mut cost = fixed_cost;
    for mask in cover.masks() {
        let mates = sample.bucket_mates(&mask);
        cost += (mates.all - mates.near) * options.kernel.comparison_cost();
        cost += (mates.near * meeting_cost).min(most_for_meetings);
        if cost >= cost_to_beat {
            return None;
        }
    }
    Some(cost)
}
