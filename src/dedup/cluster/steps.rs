//! The steps that need no text: from keys to the couples to verify, and from matches to removals.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::dedup::sketch::{BandNumber, VERIFIED_CAP};

/// Each member of a bucket meets this many of its first members, which are likely to be kept.
const HEADS: usize = 4;
/// It also meets this many members just before it, unless the bucket is a crowd.
const WINDOW: usize = 28;
/// A bucket with more members is a crowd. Only a template or a flood of copies gives one.
const CROWD: usize = 1024;
/// This bit of a key marks a member that stands for those that [`hold_back_crowds`] has held back.
const PROXY: u64 = 1;
/// Chats with one prompt share all bands of their whole texts, so a band by values counts for more.
const VOTES_BY_VALUES: u64 = 64;

/// What [`couple_buckets`] finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coupled {
    /// The meetings, each as `[later, earlier, votes]`.
    pub meetings: Vec<[u64; 3]>,
    /// Each proxy as `[key, rank]`, with the ranks of the first members of its bucket. They go to
    /// [`couple_crowd`].
    pub heads: Vec<([u64; 2], Vec<u64>)>,
    /// Whether some members of a bucket have not met.
    pub is_capped: bool,
}

/// Takes the crowds out of one machine's `members`, each `[key, rank]`, so that no machine is sent a
/// whole crowd. Of a bucket with over 1,024 members, only the first few and one *proxy* remain.
///
/// Returns each proxy with the ranks that it stands for, which wait for [`couple_crowd`].
///
/// All members must pass through here, since the lowest bit of a key marks a proxy from now on.
pub fn hold_back_crowds(members: &mut Vec<[u64; 2]>) -> Vec<([u64; 2], Vec<u64>)> {
    for [key, _] in members.iter_mut() {
        *key &= !PROXY;
    }
    members.sort_unstable_by_key(|&[key, rank]| as_one_number(key, rank));

    let mut sent = Vec::with_capacity(members.len());
    let mut crowds = Vec::new();
    for bucket in members.chunk_by(|[a, _], [b, _]| a == b) {
        if bucket.len() <= CROWD {
            sent.extend(bucket);
            continue;
        }
        let (heads, held_back) = bucket.split_at(HEADS);
        let [key, first_rank] = held_back[0];
        let proxy = [key | PROXY, first_rank];
        sent.extend(heads);
        sent.push(proxy);
        crowds.push((proxy, held_back.iter().map(|&[_, rank]| rank).collect()));
    }
    *members = sent;
    crowds
}

/// Finds the texts that meet in the buckets of `members`, each `[key, rank]`. It needs whole buckets:
/// all members whose keys are equal but for the lowest bit.
///
/// The ranks below `first_input` are the reference, whose texts are never the later of a meeting.
/// With `against_only`, they alone are the earlier.
pub fn couple_buckets(mut members: Vec<[u64; 2]>, first_input: u64, against_only: bool) -> Coupled {
    members.sort_unstable_by_key(|&[key, rank]| as_one_number(key, rank));

    let mut coupled = Coupled::default();
    let mut ranks = Vec::new();
    let buckets = members.chunk_by(|[a, _], [b, _]| a | PROXY == b | PROXY);
    for bucket in buckets.filter(|bucket| bucket.len() > 1) {
        let [key, _] = bucket[0];
        let first_proxy = bucket.partition_point(|[key, _]| key & PROXY == 0);
        let (texts, proxies) = bucket.split_at(first_proxy);
        ranks.clear();
        ranks.extend(texts.iter().map(|&[_, rank]| rank));

        // Texts with equal sets need to meet only the first of them.
        let are_equal = BandNumber::of_key(key).is_of_equals();
        let head_count = if are_equal { 1 } else { HEADS };
        let is_crowd = ranks.len() > CROWD || !proxies.is_empty();
        let window = if are_equal || is_crowd { 0 } else { WINDOW };

        let may_be_earlier = ranks.partition_point(|&rank| !against_only || rank < first_input);
        let (heads, rest) = ranks[..may_be_earlier].split_at(may_be_earlier.min(head_count));
        coupled.is_capped |= !are_equal && (rest.len() > window + 1 || !proxies.is_empty());

        for (index, &later) in ranks.iter().enumerate() {
            if later >= first_input {
                let end = index.saturating_sub(heads.len()).min(rest.len());
                let just_before = &rest[end.saturating_sub(window)..end];
                meet(key, later, heads, &mut coupled.meetings);
                meet(key, later, just_before, &mut coupled.meetings);
            }
        }
        coupled.heads.extend(proxies.iter().map(|&proxy| (proxy, heads.to_vec())));
    }
    coupled
}

/// The meetings, each `[later, earlier, votes]`, of a crowd with the [`heads`](Coupled::heads) of its
/// bucket. `key` is that of its proxy, and `ranks` are those that [`hold_back_crowds`] gave with it.
/// The ranks below `first_input` are the reference.
pub fn couple_crowd(key: u64, ranks: &[u64], heads: &[u64], first_input: u64) -> Vec<[u64; 3]> {
    let mut meetings = Vec::new();
    for &later in ranks.iter().filter(|&&rank| rank >= first_input) {
        meet(key, later, heads, &mut meetings);
    }
    meetings
}

/// Adds the meetings of `later`, in the bucket of `key`, with those of `others` that come before it.
fn meet(key: u64, later: u64, others: &[u64], meetings: &mut Vec<[u64; 3]>) {
    let votes = if BandNumber::of_key(key).is_by_values() { VOTES_BY_VALUES } else { 1 };
    let before = others.iter().filter(|&&rank| rank < later);
    meetings.extend(before.map(|&earlier| [later, earlier, votes]));
}

/// Chooses the couples to verify, each `[later, earlier]`: for each later text, the 32 with the most
/// votes. It needs all `meetings` of a later text together.
///
/// Also returns whether it was capped, that is whether any couple was dropped.
pub fn best_couples(mut meetings: Vec<[u64; 3]>) -> (Vec<[u64; 2]>, bool) {
    meetings.sort_unstable_by_key(|&[later, earlier, _]| as_one_number(later, earlier));

    let mut best = Vec::new();
    let mut counted = Vec::new();
    let mut is_capped = false;
    for of_later in meetings.chunk_by(|[a, ..], [b, ..]| a == b) {
        counted.clear();
        for of_couple in of_later.chunk_by(|[_, a, _], [_, b, _]| a == b) {
            let [later, earlier, _] = of_couple[0];
            let votes = of_couple.iter().map(|&[.., votes]| votes).fold(0, u64::saturating_add);
            counted.push((Reverse(votes), [later, earlier]));
        }
        counted.sort_unstable();
        is_capped |= counted.len() > VERIFIED_CAP;
        best.extend(counted.iter().take(VERIFIED_CAP).map(|&(_, couple)| couple));
    }
    (best, is_capped)
}

/// Removes each later text that matches a kept one. It needs all `matches` of a later text together,
/// each as `[later, earlier, waits]`.
///
/// `waits` is 1 if the earlier text has matches that another call may be settling. If it is 0, that
/// text counts as kept unless these matches say otherwise.
///
/// Returns the ranks of the removed texts and those of the undecided, in no particular order. The
/// undecided need another round, without their matches with texts that were removed.
pub fn settle(mut matches: Vec<[u64; 3]>) -> (Vec<u64>, Vec<u64>) {
    matches.sort_unstable();

    let mut kept = HashSet::new();
    let mut removed = HashSet::new();
    let mut undecided = HashSet::new();
    for of_later in matches.chunk_by(|[a, ..], [b, ..]| a == b) {
        let [later, ..] = of_later[0];
        let mut standing = of_later.iter().filter(|[_, earlier, _]| !removed.contains(earlier));
        let is_with_kept = |[_, earlier, waits]: &[u64; 3]| {
            kept.contains(earlier) || *waits == 0 && !undecided.contains(earlier)
        };
        if standing.clone().any(is_with_kept) {
            removed.insert(later);
        } else if standing.next().is_some() {
            undecided.insert(later);
        } else {
            kept.insert(later);
        }
    }
    (removed.into_iter().collect(), undecided.into_iter().collect())
}

/// Two words as one sort key, which compares without a branch.
fn as_one_number(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_stays_behind_and_meets_the_heads_of_its_bucket() {
        let key = 6;
        let mut members = Vec::from_iter((0..2000).map(|rank| [key, rank]));
        let crowds = hold_back_crowds(&mut members);
        let proxy = [key | PROXY, 4];
        assert_eq!(members, [[key, 0], [key, 1], [key, 2], [key, 3], proxy]);
        assert_eq!(crowds, [(proxy, Vec::from_iter(4..2000))]);

        let coupled = couple_buckets(members, 0, false);
        assert!(coupled.is_capped);
        assert_eq!(coupled.meetings.len(), 1 + 2 + 3);
        assert_eq!(coupled.heads, [(proxy, vec![0, 1, 2, 3])]);

        let meetings = couple_crowd(proxy[0], &crowds[0].1, &coupled.heads[0].1, 0);
        assert_eq!(meetings.len(), 1996 * HEADS);
    }

    #[test]
    fn only_a_kept_text_removes_another() {
        let (removed, undecided) = settle(vec![[1, 0, 0], [2, 1, 0], [9, 8, 1]]);
        assert_eq!(removed, [1]);
        assert_eq!(undecided, [9]);
    }
}
