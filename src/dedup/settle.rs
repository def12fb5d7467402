//! Takes the texts in order, and verifies each against the kept ones that share a block with it.

use super::blocks::{ESTIMATE_COVERS, SET_TABLE, VERIFIED_CAP};
use super::candidates::Membership;
use super::outline::Outlines;
use super::sketches::Sketches;
use super::waiting::{KeptMembers, Waiting};
use crate::text::shingles::{jaccard, radius_holding};
use crate::{Kernel, Result, Width};

/// Texts from one template are all kept and share blocks. Only this many of the latest in a bucket
/// are candidates, which keeps the time linear.
/// A real copy also shares blocks that the template does not explain, and has the best estimate.
const BUCKET_CAP: usize = 256;
/// The leader of a text that a remembered one has removed.
pub const REMEMBERED: u32 = u32::MAX;

/// Texts are known by their ranks here.
pub struct Decider<'a> {
    sketches: Sketches,
    /// The position of each rank.
    order: &'a [u32],
    threshold: f64,
    radius: u32,
    kernel: Kernel,
    /// The ranks below this are kept whatever they match.
    references: u32,
    against_only: bool,
    waiting: Waiting,
    /// For each bucket of the text that is being settled.
    earlier: Vec<KeptMembers>,
    /// For each rank so far.
    pub leaders: Vec<u32>,
    pub capped: usize,
    /// For each rank, the last text whose candidate it was.
    seen_by: Vec<u32>,
    /// Distance and rank.
    candidates: Vec<(u32, u32)>,
    outlines: Outlines,
    own_features: Vec<u64>,
    other_features: Vec<u64>,
}

impl<'a> Decider<'a> {
    pub fn new(
        sketches: Sketches,
        waiting: Waiting,
        order: &'a [u32],
        (threshold, width): (f64, Width),
        references: u32,
        against_only: bool,
    ) -> Self {
        let (earlier, capped, candidates, own_features, other_features) = Default::default();
        Self {
            sketches,
            order,
            threshold,
            radius: radius_holding(ESTIMATE_COVERS, width, threshold),
            kernel: Kernel::default(),
            references,
            against_only,
            waiting,
            earlier,
            leaders: Vec::with_capacity(order.len()),
            capped,
            seen_by: vec![0; order.len()],
            candidates,
            outlines: Outlines::default(),
            own_features,
            other_features,
        }
    }

    /// Decides on the next text, and returns its similarity to its leader. `recalled` is that to the
    /// best of the remembered texts, if one matches.
    pub fn settle(&mut self, memberships: &[Membership], recalled: Option<f64>) -> Result<f64> {
        let rank = self.leaders.len() as u32;
        let is_reference = rank < self.references;
        self.waiting.reach(rank)?;
        self.earlier.extend(memberships.iter().map(|own| self.waiting.take(rank, own.table)));
        let mut best = recalled.map(|similarity| (similarity, REMEMBERED));
        if !is_reference && !memberships.is_empty() && recalled != Some(1.0) {
            best = self.best_match(rank, memberships, best)?;
        }
        let is_candidate = best.is_none() && (is_reference || !self.against_only);
        for (membership, mut kept) in memberships.iter().zip(self.earlier.drain(..)) {
            let Some(next) = membership.next else { continue };
            if is_candidate {
                if kept.ranks.len() == BUCKET_CAP {
                    kept.has_overflowed = kept.ranks.pop_front().is_some();
                }
                kept.ranks.push_back(rank);
            }
            self.waiting.pass_on(next, membership.table, kept)?;
        }
        let (similarity, leader) = best.unwrap_or((1.0, rank));
        self.leaders.push(leader);
        Ok(similarity)
    }

    /// The most similar verified match; of equals, the preferred.
    fn best_match(
        &mut self,
        rank: u32,
        memberships: &[Membership],
        mut best: Option<(f64, u32)>,
    ) -> Result<Option<(f64, u32)>> {
        let position = self.order[rank as usize] as usize;
        self.own_features.clear();
        // The first text with the same set, or else its leader, is verified whatever the caps.
        let equal = memberships.last().filter(|last| last.table == SET_TABLE);
        let equal = equal.and_then(|equal| self.stand_in(equal.first));
        if let Some(other) = equal {
            self.seen_by[other as usize] = rank;
            self.verify(position, other, &mut best)?;
        }
        if best.is_some_and(|(similarity, _)| similarity == 1.0) {
            return Ok(best);
        }
        let has_overflowed = self.gather(rank, memberships)?;
        self.capped += usize::from(has_overflowed || self.candidates.len() > VERIFIED_CAP);
        if self.candidates.len() > VERIFIED_CAP {
            self.candidates.select_nth_unstable(VERIFIED_CAP);
            self.candidates.truncate(VERIFIED_CAP);
        }
        while let Some((_, other)) = self.candidates.pop() {
            self.verify(position, other, &mut best)?;
        }
        Ok(best)
    }

    /// Compares the features of the text at `position` with those of `other`, and notes a better match.
    fn verify(&mut self, position: usize, other: u32, best: &mut Option<(f64, u32)>) -> Result<()> {
        if self.own_features.is_empty() {
            self.sketches.read_features(position, &mut self.own_features)?;
            self.outlines.begin(position, &self.own_features);
        }
        let other_position = self.order[other as usize] as usize;
        let is_ruled_out =
            self.outlines.at_most(other_position, self.kernel).map(|most| most < self.threshold);
        if is_ruled_out == Some(true) {
            return Ok(());
        }
        self.sketches.read_features(other_position, &mut self.other_features)?;
        if is_ruled_out.is_none() {
            self.outlines.note(other_position, &self.other_features);
        }
        let similarity = jaccard(&self.own_features, &self.other_features);
        let beats = |(most, leader)| {
            similarity > most || similarity == most && other < leader && leader != REMEMBERED
        };
        if best.map_or(similarity >= self.threshold, beats) {
            *best = Some((similarity, other));
        }
        Ok(())
    }

    /// The candidate that a bucket's first member gives: itself, or if it was removed its leader.
    fn stand_in(&self, first: u32) -> Option<u32> {
        Some(self.leaders[first as usize])
            .filter(|&kept| kept < self.references || !self.against_only && kept != REMEMBERED)
    }

    /// Lists the kept texts that share a bucket and could reach the threshold. Returns whether a
    /// bucket had more than it lists.
    fn gather(&mut self, rank: u32, memberships: &[Membership]) -> Result<bool> {
        let position = self.order[rank as usize] as usize;
        let (own, own_count) =
            (self.sketches.fingerprint(position)?.to_vec(), self.sketches.feature_count(position));
        let mut has_overflowed = false;
        self.candidates.clear();
        for (membership, kept) in memberships.iter().zip(&self.earlier) {
            has_overflowed |= kept.has_overflowed;
            for &other in self.stand_in(membership.first).iter().chain(&kept.ranks) {
                if std::mem::replace(&mut self.seen_by[other as usize], rank) == rank {
                    continue;
                }
                let position = self.order[other as usize] as usize;
                let distance = self.kernel.distance(&own, self.sketches.fingerprint(position)?);
                let count = self.sketches.feature_count(position);
                // Sets share no more than the smaller has.
                if distance <= self.radius
                    && count.min(own_count) as f64 / count.max(own_count) as f64 >= self.threshold
                {
                    self.candidates.push((distance, other));
                }
            }
        }
        Ok(has_overflowed)
    }
}
