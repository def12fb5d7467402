//! Takes the texts in order, and verifies each against the kept ones that share a band with it.

use super::candidates::Membership;
use super::finding::{Finding, REMEMBERED};
use super::outline::Outlines;
use super::profile::{Gist, Profile};
use super::rule::{Rule, may_match};
use super::settings::Settings;
use super::sketch::{ESTIMATE_COVERS, VERIFIED_CAP};
use super::sketch_file::{SketchFile, Summary};
use super::waiting::{KeptMembers, Waiting};
use crate::text::shingles::radius_holding;
use crate::{Kernel, Result};

/// A kept text that may be a duplicate. Candidates sort by the distance of their estimates.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    distance: u32,
    rank: u32,
}

/// Decides on one text after another. It knows them by their ranks, which are their turns.
pub struct Decider<'a> {
    sketches: SketchFile,
    /// The position of each rank.
    order: &'a [u32],
    rule: Rule,
    /// A text whose estimate is farther away is not verified.
    radius: u32,
    kernel: Kernel,
    /// The ranks below this are kept whatever they match.
    references: u32,
    against_only: bool,
    waiting: Waiting,
    /// The kept members of each bucket of the text that is being settled.
    earlier: Vec<KeptMembers>,
    /// The leader of each rank so far, which for a kept text is itself.
    pub leaders: Vec<u32>,
    /// For each rank, the last text whose candidate it was.
    last_met_by: Vec<u32>,
    candidates: Vec<Candidate>,
    /// Those that are near as whole texts but can be no match. They only tell whether a text is spared.
    lookalikes: Vec<Candidate>,
    outlines: Outlines,
    /// The profile of the text that is being settled. It is empty until it is needed.
    profile: Profile,
    other_profile: Profile,
}

impl<'a> Decider<'a> {
    pub fn new(
        sketches: SketchFile,
        settings: &Settings,
        rule: Rule,
        order: &'a [u32],
        references: u32,
    ) -> Self {
        Self {
            sketches,
            order,
            rule,
            radius: radius_holding(ESTIMATE_COVERS, settings.width, rule.threshold),
            kernel: Kernel::default(),
            references,
            against_only: settings.against_only,
            waiting: Waiting::new(settings.options.memory / 4),
            earlier: Vec::new(),
            leaders: Vec::with_capacity(order.len()),
            last_met_by: vec![0; order.len()],
            candidates: Vec::new(),
            lookalikes: Vec::new(),
            outlines: Outlines::default(),
            profile: Profile::default(),
            other_profile: Profile::default(),
        }
    }

    /// Decides on the next text. `finding` has what the remembered texts have given.
    pub fn settle(&mut self, memberships: &[Membership], mut finding: Finding) -> Result<Finding> {
        let rank = self.leaders.len() as u32;
        let is_reference = rank < self.references;

        self.waiting.reach(rank)?;
        for membership in memberships {
            self.earlier.push(self.waiting.take(rank, membership.band));
        }
        if !is_reference && !memberships.is_empty() && !finding.is_final() {
            self.search(rank, memberships, &mut finding)?;
        }

        let is_candidate = finding.best.is_none() && (is_reference || !self.against_only);
        for (membership, mut kept) in memberships.iter().zip(self.earlier.drain(..)) {
            let Some(next) = membership.next else { continue };
            if is_candidate {
                kept.push(rank);
            }
            self.waiting.pass_on(next, membership.band, kept)?;
        }
        self.leaders.push(finding.best.map_or(rank, |best| best.rank));
        Ok(finding)
    }

    /// Verifies the text against the most promising of the kept ones in its buckets.
    fn search(
        &mut self,
        rank: u32,
        memberships: &[Membership],
        finding: &mut Finding,
    ) -> Result<()> {
        self.profile.words.clear();

        // The first text with the same features, or else its leader, is verified whatever the caps.
        for equal in memberships.iter().filter(|membership| membership.band.is_of_equals()) {
            if let Some(other) = self.stand_in(equal.first)
                && is_first_meeting(&mut self.last_met_by, rank, other)
            {
                self.verify(rank, other, finding)?;
            }
        }
        if finding.is_final() {
            return Ok(());
        }

        let has_overflowed = self.gather(rank, memberships)?;
        finding.is_capped |= has_overflowed || self.candidates.len() > VERIFIED_CAP;
        keep_nearest(&mut self.candidates);
        while let Some(candidate) = self.candidates.pop() {
            self.verify(rank, candidate.rank, finding)?;
        }

        keep_nearest(&mut self.lookalikes);
        while finding.best.is_none()
            && !finding.is_spared
            && let Some(lookalike) = self.lookalikes.pop()
        {
            self.verify(rank, lookalike.rank, finding)?;
        }
        Ok(())
    }

    /// Compares two texts, unless their outlines prove them different, and notes the verdict.
    fn verify(&mut self, rank: u32, other: u32, finding: &mut Finding) -> Result<()> {
        if self.profile.words.is_empty() {
            let position = self.order[rank as usize] as usize;
            self.sketches.read_profile(position, &mut self.profile)?;
            self.outlines.begin(position, self.profile.features());
        }

        let other_position = self.order[other as usize] as usize;
        let bound = self.outlines.at_most(other_position, self.kernel);
        if bound.is_some_and(|most| most < self.rule.threshold) {
            return Ok(());
        }

        self.sketches.read_profile(other_position, &mut self.other_profile)?;
        if bound.is_none() {
            self.outlines.note(other_position, self.other_profile.features());
        }
        finding.note(other, self.rule.judge(&self.profile, &self.other_profile));
        Ok(())
    }

    /// The candidate that a bucket's first member gives: itself, or if it was removed its leader.
    fn stand_in(&self, first: u32) -> Option<u32> {
        let kept = self.leaders[first as usize];
        let is_candidate = kept < self.references || !self.against_only && kept != REMEMBERED;
        is_candidate.then_some(kept)
    }

    /// Lists the kept texts that share a bucket and could reach the threshold. Returns whether a
    /// bucket in which a duplicate is to be expected had more than it lists.
    fn gather(&mut self, rank: u32, memberships: &[Membership]) -> Result<bool> {
        // It is copied, since another text's summary may take its slot in the cache.
        let words = self.sketches.summary(self.order[rank as usize] as usize)?.0.to_vec();
        let summary = Summary(&words);
        let gist = summary.gist();
        let mut has_overflowed = false;
        self.candidates.clear();
        self.lookalikes.clear();

        for (membership, kept) in memberships.iter().zip(&self.earlier) {
            let expects_duplicate =
                membership.band.is_by_values() == gist.asks_more_than_whole_text();
            has_overflowed |= kept.has_overflowed && expects_duplicate;

            for &other in self.stand_in(membership.first).iter().chain(&kept.ranks) {
                if !is_first_meeting(&mut self.last_met_by, rank, other) {
                    continue;
                }
                let other_summary = self.sketches.summary(self.order[other as usize] as usize)?;
                let other_gist = other_summary.gist();
                let mut distance = self.kernel.distance(summary.whole(), other_summary.whole());
                if distance > self.radius || size_ratio(gist, other_gist) < self.rule.threshold {
                    continue;
                }

                let lookalike = Candidate { distance, rank: other };
                if gist.long_values > 1 && gist.long_values == other_gist.long_values {
                    distance = self.kernel.distance(summary.by_values(), other_summary.by_values());
                }
                if distance <= self.radius && may_match(gist, other_gist) {
                    self.candidates.push(Candidate { distance, rank: other });
                } else {
                    self.lookalikes.push(lookalike);
                }
            }
        }
        Ok(has_overflowed)
    }
}

/// Notes that `other` is a candidate of `rank`, and returns whether that is new.
#[inline]
fn is_first_meeting(last_met_by: &mut [u32], rank: u32, other: u32) -> bool {
    std::mem::replace(&mut last_met_by[other as usize], rank) != rank
}

/// The greatest Jaccard index that sets of these sizes can have: they share no more than the smaller has.
#[inline]
fn size_ratio(a: Gist, b: Gist) -> f64 {
    let a = f64::from(a.whole.features);
    let b = f64::from(b.whole.features);
    a.min(b) / a.max(b)
}

/// Leaves as many candidates as are verified, with the nearest last.
fn keep_nearest(candidates: &mut Vec<Candidate>) {
    if candidates.len() > VERIFIED_CAP {
        candidates.select_nth_unstable(VERIFIED_CAP);
        candidates.truncate(VERIFIED_CAP);
    }
    candidates.sort_unstable_by(|a, b| b.cmp(a));
}
