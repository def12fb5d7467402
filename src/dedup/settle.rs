//! Takes the texts in order, and verifies each against the kept ones that share a band with it.

use super::candidates::Membership;
use super::outline::Outlines;
use super::profile::Profile;
use super::rule::{Rule, Verdict, may_match};
use super::settings::Settings;
use super::sketch::{ESTIMATE_COVERS, VERIFIED_CAP};
use super::sketches::{Sketches, Summary};
use super::waiting::{KeptMembers, Waiting};
use crate::text::shingles::radius_holding;
use crate::{Kernel, Result};

/// Texts from one template are all kept and share bands. Only this many of the latest in a bucket
/// are candidates, which keeps the time linear.
/// A real copy also shares bands that the template does not explain, and has the best estimate.
const BUCKET_CAP: usize = 256;
/// The leader of a text that a remembered one has removed.
pub const REMEMBERED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Match {
    pub similarity: f64,
    pub leader: u32,
}

/// What has been found out about one text.
#[derive(Clone, Copy, Default)]
pub struct Finding {
    /// The most similar verified match; of equals, the preferred.
    pub best: Option<Match>,
    /// Whether it has met a text that only [the rule](Verdict::Spared) tells it from.
    pub is_spared: bool,
    /// Whether it had more candidates than are compared.
    pub is_capped: bool,
}

impl Finding {
    fn is_final(&self) -> bool {
        self.best.is_some_and(|best| best.similarity == 1.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    distance: u32,
    rank: u32,
}

/// Texts are known by their ranks here.
pub struct Decider<'a> {
    sketches: Sketches,
    /// The position of each rank.
    order: &'a [u32],
    rule: Rule,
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
    /// For each rank, the last text whose candidate it was.
    seen_by: Vec<u32>,
    candidates: Vec<Candidate>,
    /// Those that are near as whole texts but can be no match. They only tell whether a text is spared.
    lookalikes: Vec<Candidate>,
    outlines: Outlines,
    /// That of the text that is being settled, once it is needed.
    profile: Profile,
    other_profile: Profile,
}

impl<'a> Decider<'a> {
    pub fn new(
        sketches: Sketches,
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
            seen_by: vec![0; order.len()],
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
            self.earlier.push(self.waiting.take(rank, membership.table.0));
        }
        if !is_reference && !memberships.is_empty() && !finding.is_final() {
            self.search(rank, memberships, &mut finding)?;
        }
        let is_candidate = finding.best.is_none() && (is_reference || !self.against_only);
        for (membership, mut kept) in memberships.iter().zip(self.earlier.drain(..)) {
            let Some(next) = membership.next else { continue };
            if is_candidate {
                if kept.ranks.len() == BUCKET_CAP {
                    kept.has_overflowed = kept.ranks.pop_front().is_some();
                }
                kept.ranks.push_back(rank);
            }
            self.waiting.pass_on(next, membership.table.0, kept)?;
        }
        self.leaders.push(finding.best.map_or(rank, |best| best.leader));
        Ok(finding)
    }

    fn search(
        &mut self,
        rank: u32,
        memberships: &[Membership],
        finding: &mut Finding,
    ) -> Result<()> {
        self.profile.words.clear();
        // The first text with the same features, or else its leader, is verified whatever the caps.
        for equal in memberships.iter().filter(|membership| membership.table.is_of_equals()) {
            if let Some(other) = self.stand_in(equal.first)
                && std::mem::replace(&mut self.seen_by[other as usize], rank) != rank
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
        match self.rule.judge(&self.profile, &self.other_profile) {
            Verdict::Duplicate(similarity) => {
                let beats = |best: Match| {
                    let is_preferred = other < best.leader && best.leader != REMEMBERED;
                    similarity > best.similarity || similarity == best.similarity && is_preferred
                };
                if finding.best.is_none_or(beats) {
                    finding.best = Some(Match { similarity, leader: other });
                }
            }
            Verdict::Spared => finding.is_spared = true,
            Verdict::Different => {}
        }
        Ok(())
    }

    /// The candidate that a bucket's first member gives: itself, or if it was removed its leader.
    fn stand_in(&self, first: u32) -> Option<u32> {
        Some(self.leaders[first as usize])
            .filter(|&kept| kept < self.references || !self.against_only && kept != REMEMBERED)
    }

    /// Lists the kept texts that share a bucket and could reach the threshold. Returns whether a
    /// bucket in which a duplicate is to be expected had more than it lists.
    fn gather(&mut self, rank: u32, memberships: &[Membership]) -> Result<bool> {
        let summary = self.sketches.summary(self.order[rank as usize] as usize)?.0.to_vec();
        let summary = Summary(&summary);
        let gist = summary.gist();
        let mut has_overflowed = false;
        self.candidates.clear();
        self.lookalikes.clear();
        for (membership, kept) in memberships.iter().zip(&self.earlier) {
            has_overflowed |=
                kept.has_overflowed && membership.table.is_by_parts() == gist.has_parts();
            for &other in self.stand_in(membership.first).iter().chain(&kept.ranks) {
                if std::mem::replace(&mut self.seen_by[other as usize], rank) == rank {
                    continue;
                }
                let other_summary = self.sketches.summary(self.order[other as usize] as usize)?;
                let other_gist = other_summary.gist();
                let mut distance = self.kernel.distance(summary.whole(), other_summary.whole());
                // Sets share no more than the smaller has.
                let sizes = [gist, other_gist].map(|gist| f64::from(gist.whole.features));
                if distance > self.radius
                    || sizes[0].min(sizes[1]) / sizes[0].max(sizes[1]) < self.rule.threshold
                {
                    continue;
                }
                let lookalike = Candidate { distance, rank: other };
                if gist.long_values > 1 && gist.long_values == other_gist.long_values {
                    distance = self.kernel.distance(summary.parts(), other_summary.parts());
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

/// Leaves as many as are verified, with the nearest last.
fn keep_nearest(candidates: &mut Vec<Candidate>) {
    if candidates.len() > VERIFIED_CAP {
        candidates.select_nth_unstable(VERIFIED_CAP);
        candidates.truncate(VERIFIED_CAP);
    }
    candidates.sort_unstable_by(|a, b| b.cmp(a));
}
