//! The steps of a deduplication that a cluster shares out; `docs/spark.md` shows how they fit.
//!
//! Texts are known by their ranks, and a *couple* is `[later, earlier]`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::profile::Profile;
use super::rule::{Rule, Verdict};
use super::sketch::{Table, VERIFIED_CAP};
use crate::support::spill::Spill;
use crate::text::Record;
use crate::{Error, Result};

/// Each member of a bucket is coupled with its first few, which are likely to be kept...
const HEADS: usize = 4;
/// ...and with so many just before it...
const WINDOW: usize = 28;
/// ...unless the bucket has more members than this, as only a template or a flood of copies gives.
const CROWD: usize = 1024;
/// In a key: its rank stands for the members that [`hold_back_crowds`] has kept.
const PROXY: u64 = 1;
/// Chats with one prompt share all bands of their whole texts, so a band of their parts counts for more.
const VOTES_BY_PARTS: u64 = 64;
const WRITE_WORDS: usize = 1 << 15;

pub type Couple = [u64; 2];
/// `[later, earlier, votes]`: two texts that have met in a bucket.
pub type Meeting = [u64; 3];
/// `[key, rank]`.
pub type Member = [u64; 2];

/// Members of one bucket that stay where they are, and the proxy that is sent in their place.
pub struct Crowd {
    pub proxy: Member,
    pub ranks: Vec<u64>,
}

/// As one number they compare without a branch.
fn sort(records: &mut [[u64; 2]]) {
    records.sort_unstable_by_key(|&[high, low]| u128::from(high) << 64 | u128::from(low));
}

/// Of a crowded bucket only the heads and a proxy stay in `members`, so that no task gets it whole.
pub fn hold_back_crowds(members: &mut Vec<Member>) -> Vec<Crowd> {
    members.iter_mut().for_each(|member| member[0] &= !PROXY);
    sort(members);
    let (mut sent, mut crowds) = (Vec::with_capacity(members.len()), Vec::new());
    for bucket in members.chunk_by(|a, b| a[0] == b[0]) {
        if bucket.len() <= CROWD {
            sent.extend(bucket);
            continue;
        }
        let proxy = [bucket[0][0] | PROXY, bucket[HEADS][1]];
        sent.extend(bucket[..HEADS].iter().chain([&proxy]));
        crowds
            .push(Crowd { proxy, ranks: bucket[HEADS..].iter().map(|member| member[1]).collect() });
    }
    *members = sent;
    crowds
}

/// Who may be compared with whom.
#[derive(Clone, Copy)]
pub struct Sides {
    /// The ranks below this are the reference.
    pub first_input: u64,
    pub against_only: bool,
}

impl Sides {
    /// How many of these ascending ranks may be the earlier of a couple.
    fn leading(self, ranks: &[u64]) -> usize {
        ranks.partition_point(|&rank| !self.against_only || rank < self.first_input)
    }

    /// Adds the meetings of `later`, in the bucket of `key`, with those of `earlier` that come before it.
    pub fn meet(self, key: u64, later: u64, earlier: &[u64], meetings: &mut Vec<Meeting>) {
        let votes = if Table::of_key(key).is_by_parts() { VOTES_BY_PARTS } else { 1 };
        if later >= self.first_input {
            let before = earlier.iter().filter(|&&rank| rank < later);
            meetings.extend(before.map(|&rank| [later, rank, votes]));
        }
    }
}

/// What whole buckets come to.
#[derive(Default)]
pub struct Coupled {
    pub meetings: Vec<Meeting>,
    /// For each proxy, the heads of its bucket.
    pub heads: Vec<Crowd>,
    /// Whether some members of a bucket have not met.
    pub is_capped: bool,
}

pub fn couple_buckets(mut members: Vec<Member>, sides: Sides) -> Coupled {
    sort(&mut members);
    let (mut out, mut ranks) = (Coupled::default(), Vec::new());
    for bucket in members.chunk_by(|a, b| a[0] | PROXY == b[0] | PROXY).filter(|all| all.len() > 1)
    {
        let (own, proxies) = bucket.split_at(bucket.partition_point(|one| one[0] & PROXY == 0));
        ranks.clear();
        ranks.extend(own.iter().map(|member| member[1]));
        // Equal sets need only their first.
        let key = bucket[0][0];
        let is_set = Table::of_key(key).is_of_equals();
        let leading = &ranks[..sides.leading(&ranks)];
        let (heads, rest) = leading.split_at(leading.len().min(if is_set { 1 } else { HEADS }));
        let is_crowd = is_set || ranks.len() > CROWD || !proxies.is_empty();
        let window = if is_crowd { 0 } else { WINDOW };
        out.is_capped |= !is_set && (rest.len() > window + 1 || !proxies.is_empty());
        for (place, &rank) in ranks.iter().enumerate() {
            let before = &rest[..place.saturating_sub(heads.len()).min(rest.len())];
            sides.meet(key, rank, heads, &mut out.meetings);
            sides.meet(
                key,
                rank,
                &before[before.len().saturating_sub(window)..],
                &mut out.meetings,
            );
        }
        out.heads.extend(proxies.iter().map(|&proxy| Crowd { proxy, ranks: heads.to_vec() }));
    }
    out
}

/// Each couple once, and for each later text those with the most votes. Also returns whether any were dropped.
pub fn best_couples(mut meetings: Vec<Meeting>) -> (Vec<Couple>, bool) {
    meetings
        .sort_unstable_by_key(|&[later, earlier, _]| u128::from(later) << 64 | u128::from(earlier));
    let (mut best, mut counted, mut is_capped) = (Vec::new(), Vec::new(), false);
    for of_later in meetings.chunk_by(|a, b| a[0] == b[0]) {
        counted.clear();
        for of_couple in of_later.chunk_by(|a, b| a[1] == b[1]) {
            let votes: u64 = of_couple.iter().map(|[.., votes]| votes).sum();
            counted.push((Reverse(votes), [of_couple[0][0], of_couple[0][1]]));
        }
        counted.sort_unstable();
        is_capped |= counted.len() > VERIFIED_CAP;
        best.extend(counted.iter().take(VERIFIED_CAP).map(|&(_, couple)| couple));
    }
    (best, is_capped)
}

/// The profiles of the texts that some couples need, in a temporary file.
pub struct Verifier {
    rule: Rule,
    file: Spill,
    unwritten: Vec<u64>,
    /// By rank, the place of its profile in the file, in words.
    places: HashMap<u64, Range<usize>>,
    words: usize,
}

impl Verifier {
    pub fn new(rule: Rule) -> Result<Self> {
        let file = Spill::new(&std::env::temp_dir())?;
        Ok(Self { rule, file, unwritten: Vec::new(), places: HashMap::new(), words: 0 })
    }

    pub fn push(&mut self, rank: u64, record: &Record) -> Result<()> {
        let Some((profile, _)) = self.rule.profile(record) else { return Ok(()) };
        let start = self.words;
        self.words += profile.words.len();
        self.places.insert(rank, start..self.words);
        self.unwritten.extend(&profile.words);
        if self.unwritten.len() < WRITE_WORDS { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        self.file
            .write_bytes(std::io::SeekFrom::End(0), cast_slice(&self.unwritten))
            .map(|()| self.unwritten.clear())
    }

    /// The similarity of each couple of duplicates, and 0 for the others.
    pub fn similarities(&mut self, couples: &[Couple]) -> Result<Vec<f64>> {
        self.flush()?;
        let read = |rank: u64, profile: &mut Profile| {
            let changed = || Error::invalid("the documents changed while they were read");
            let place = self.places.get(&rank).ok_or_else(changed)?;
            profile.words.resize(place.len(), 0);
            self.file.read_bytes(8 * place.start as u64, cast_slice_mut(&mut profile.words))
        };
        let [mut later, mut earlier] = [Profile::default(), Profile::default()];
        let mut similarities = Vec::new();
        for couples in couples.chunk_by(|a, b| a[0] == b[0]) {
            read(couples[0][0], &mut later)?;
            for couple in couples {
                read(couple[1], &mut earlier)?;
                similarities.push(match self.rule.judge(&later, &earlier) {
                    Verdict::Duplicate(similarity) => similarity,
                    Verdict::Spared | Verdict::Different => 0.0,
                });
            }
        }
        Ok(similarities)
    }
}

/// Takes all matches of some later texts, as `[later, earlier, waits]`. `waits` is 0 if the earlier
/// is known to be kept, unless these matches say otherwise. Returns the removed and the undecided.
pub fn settle(mut matches: Vec<[u64; 3]>) -> (Vec<u64>, Vec<u64>) {
    matches.sort_unstable();
    let (mut removed, mut undecided, mut kept) = (HashSet::new(), HashSet::new(), HashSet::new());
    for own in matches.chunk_by(|a, b| a[0] == b[0]) {
        let mut standing = own.iter().filter(|[_, earlier, _]| !removed.contains(earlier));
        let is_kept = |[_, earlier, waits]: &[u64; 3]| {
            kept.contains(earlier) || *waits == 0 && !undecided.contains(earlier)
        };
        match (standing.clone().any(is_kept), standing.next()) {
            (true, _) => &mut removed,
            (false, Some(_)) => &mut undecided,
            (false, None) => &mut kept,
        }
        .insert(own[0][0]);
    }
    (removed.into_iter().collect(), undecided.into_iter().collect())
}
