//! What has been found out about one text while it is compared with the kept ones.

use super::rule::Verdict;

/// Stands for the rank of a leader that an earlier run has remembered.
pub const REMEMBERED: u32 = u32::MAX;

/// A kept text that has been verified to be a duplicate.
#[derive(Clone, Copy)]
pub struct Leader {
    pub similarity: f64,
    /// Its rank, or [`REMEMBERED`].
    pub rank: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Finding {
    /// The most similar verified match; of equals, the preferred.
    pub best: Option<Leader>,
    /// Whether it has met a text that only [the rule](Verdict::Spared) tells it from.
    pub is_spared: bool,
    /// Whether it had more candidates than are compared.
    pub is_capped: bool,
}

impl Finding {
    /// Whether it has a match that no other could be more similar than.
    pub fn is_final(&self) -> bool {
        self.best.is_some_and(|best| best.similarity == 1.0)
    }

    /// Takes the verdict on the text and the kept one of this rank.
    #[inline]
    pub fn note(&mut self, rank: u32, verdict: Verdict) {
        match verdict {
            Verdict::Duplicate(similarity) => {
                let beats = |best: Leader| {
                    let is_preferred = rank < best.rank && best.rank != REMEMBERED;
                    similarity > best.similarity || similarity == best.similarity && is_preferred
                };
                if self.best.is_none_or(beats) {
                    self.best = Some(Leader { similarity, rank });
                }
            }
            Verdict::Spared => self.is_spared = true,
            Verdict::Different => {}
        }
    }
}
