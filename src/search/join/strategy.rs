//! Chooses a join's masks, or none, from a sample. Costs are rough nanoseconds, as the planner's are.
//!
//! More parts need fewer masks, but those have fewer bits and so larger buckets. And a near pair is met
//! under many masks, so crowded data wants few of them.

use super::cover::{Budgets, Cover, information};
use super::crowd::BUNCH;
use super::job::{Join, Wanted};
use super::options::JoinOptions;
use super::partition::ITEM_BYTES;
use super::sample::{Draw, Sample};
use super::{all_pairs, by_masks};
use crate::kernel::Scanner;
use crate::{Plan, Result};

/// For each row: folding it; partitioning it by one mask; and reading it again where memory is short.
pub const FOLDED_ROW: f64 = 25.0;
const PARTITIONED_ROW: f64 = 3.5;
const REREAD_ROW: f64 = 1.0;
/// Gathering one row of a crowd.
const CROWDED_ROW: f64 = 50.0;
/// A row is compared with about so many of the buckets beside its own.
const STRAY_COMPARISONS: f64 = 14.0;
/// Asking who owns a near pair; and noting one where there are no masks.
const MEETING: f64 = 25.0;
const SCANNED_MATCH: f64 = 20.0;
/// Fetching one word of a wide pair.
const FETCHED_WORD: f64 = 8.0;
/// Choosing masks is not worth while below this.
const LEAST_FOR_MASKS: f64 = 500_000.0;
/// Where masks are asked for, they are taken even if they cost this much and the scan less.
const MOST_FOR_FORCED_MASKS: f64 = 20_000_000.0;
const MOST_PARTS_IN_A_WORD: u32 = 8;

pub(super) struct Strategy {
    /// `None` compares everything with everything.
    pub cover: Option<Cover>,
    pub cost: f64,
}

impl Strategy {
    pub fn choose(sample: &Sample, radius: u32, options: &JoinOptions) -> Self {
        let word_cost = Scanner::word_cost(options.kernel, BUNCH);
        let mut cost = sample.pairs() * sample.words() as f64 * word_cost
            + sample.near_pairs(options.kernel, radius) * SCANNED_MATCH
            + sample.rows * CROWDED_ROW;
        match options.plan {
            Plan::Scan => return Self { cover: None, cost },
            Plan::Auto if cost < LEAST_FOR_MASKS => return Self { cover: None, cost },
            Plan::Auto => {}
            Plan::Tables | Plan::Join => cost = cost.max(MOST_FOR_FORCED_MASKS),
        }
        let mut best = Self { cover: None, cost };
        let agreements = sample.agreements();
        let informations = Vec::from_iter(agreements.iter().map(information));
        let telling_words = informations.iter().sum::<f64>()
            / informations.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let parts = |in_a_word: u32| (f64::from(in_a_word) * telling_words).round().max(1.0) as u32;
        let budgets = |in_a_word| Budgets::new(&agreements, parts(in_a_word), radius);
        let mut candidates = Vec::from_iter((1..=MOST_PARTS_IN_A_WORD).rev().filter_map(budgets));
        candidates.dedup();

        let passes = (sample.rows * ITEM_BYTES as f64 / options.memory.max(1) as f64).floor();
        let row_cost = PARTITIONED_ROW
            + REREAD_ROW * passes
            + STRAY_COMPARISONS * options.kernel.comparison_cost();
        let mask_cost = sample.rows * row_cost + sample.crowded_rows * CROWDED_ROW;
        let meeting_cost = MEETING + FETCHED_WORD * (sample.words() - 1) as f64;
        // Crowds that are too small to show in the sample are still found in their buckets.
        let most_for_meetings = match sample.connects_crowds {
            true => sample.rows * 2.0 * CROWDED_ROW,
            false => f64::INFINITY,
        };
        for budgets in candidates {
            let mut cost = budgets.masks() as f64 * mask_cost;
            if cost >= best.cost {
                break;
            }
            let cover = Cover::new(&agreements, &budgets);
            let is_cheaper = cover.masks().all(|mask| {
                let (mates, near) = sample.bucket_mates(&mask);
                cost += (mates - near) * options.kernel.comparison_cost();
                cost += (near * meeting_cost).min(most_for_meetings);
                cost < best.cost
            });
            if is_cheaper {
                best = Self { cover: Some(cover), cost };
            }
        }
        best
    }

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
