//! The masks cover every set of errors, and a join equals brute force with any cover in any memory.

use std::sync::Mutex;

use fastrand::Rng;

use super::code::{Code, MOST_BUDGET};
use super::cover::{Agreement, Cover, StripeBudgets};
use super::folded::Folded;
use super::job::{Join, Match, Outlet, Wanted};
use super::strategy::Strategy;
use super::*;
use crate::search::Position;
use crate::support::progress::{Meter, Stage};
use crate::{Kernel, Options, Plan, Result};

fn random_agreement(rng: &mut Rng) -> Agreement {
    std::array::from_fn(|_| [0.5, 0.5, 0.7, 0.999][rng.usize(..4)])
}

/// Each subset of `bits`.
fn subsets(bits: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(bits), move |&subset| (subset != 0).then(|| (subset - 1) & bits))
}

fn random_bits(count: usize, rng: &mut Rng) -> u64 {
    rng.choose_multiple(0..64, count).into_iter().fold(0, |bits, bit| bits | 1 << bit)
}

#[test]
fn one_mask_of_a_stripe_owns_each_set_of_fewer_errors_than_its_budget() {
    let mut rng = Rng::with_seed(1);
    for budget in 1..=MOST_BUDGET {
        for size in [0, 1, 5, 9, 13] {
            let code = Code::new(random_bits(size, &mut rng), budget, &random_agreement(&mut rng));
            let masks =
                code.vectors().map(|vector| (code.mask(vector), Code::shorter_vectors(vector)));
            let masks = Vec::from_iter(masks);
            for errors in subsets(code.bits).filter(|errors| errors.count_ones() < budget) {
                let owners = masks.iter().filter(|(mask, shorter)| {
                    errors & mask == 0 && code.spoils_all(shorter, errors)
                });
                assert_eq!(owners.count(), 1, "budget {budget}, errors {errors:#x}");
            }
        }
    }
}

#[test]
fn one_mask_of_a_cover_owns_each_set_of_errors_within_the_radius() {
    let mut rng = Rng::with_seed(2);
    for (radius, stripes) in
        (0..=9).flat_map(|radius| [1, 2, 3, 5].map(|stripes| (radius, stripes)))
    {
        let agreements = [0; 2].map(|_| random_agreement(&mut rng));
        let cover =
            Cover::new(&agreements, &StripeBudgets::new(&agreements, stripes, radius).unwrap());
        let masks = Vec::from_iter(cover.masks());
        let varying = [7, 5].map(|count| random_bits(count, &mut rng));
        for errors in subsets(varying[0]).flat_map(|a| subsets(varying[1]).map(move |b| [a, b])) {
            let counts = errors.map(u64::count_ones);
            let owners = masks.iter().filter(|mask| mask.owns(&[0, 0], &errors));
            if counts[0] + counts[1] <= radius {
                assert_eq!(
                    owners.count(),
                    1,
                    "radius {radius}, {stripes} stripes, errors {errors:x?}"
                );
            }
        }
    }
}

/// Uniform values, near copies, ties and crowds, in which only `free` bits of each word vary.
fn skewed(count: usize, words: usize, free: u64, rng: &mut Rng) -> Vec<u64> {
    let mut all = Vec::new();
    for made in 0..count {
        let model = match rng.u8(..4) {
            _ if made < 3 => None,
            0 => None,
            1 => Some(rng.usize(..made)),
            _ => Some(rng.usize(..3)),
        };
        match model {
            None => all.extend((0..words).map(|_| rng.u64(..) & free)),
            Some(model) => all.extend_from_within(model * words..(model + 1) * words),
        }
        for _ in 0..rng.usize(..6 * words) {
            all[made * words + rng.usize(..words)] ^= 1 << rng.u32(..64) & free;
        }
    }
    all
}

fn distance(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum()
}

fn options(memory: usize, rng: &mut Rng) -> JoinOptions {
    let kernel = rng.choice(Vec::from_iter(Kernel::available())).unwrap();
    let threads = rng.usize(1..=3);
    JoinOptions { kernel, plan: Plan::Join, threads, memory, ..Options::new().for_join(memory) }
}

#[derive(Default)]
struct Collector(Mutex<Vec<(u64, u64, u32)>>);

impl Outlet for Collector {
    fn take(&self, matches: &[Match]) -> Result<()> {
        let plain = matches.iter().map(|found| (found.left, found.right, found.distance));
        self.0.lock().unwrap().extend(plain);
        Ok(())
    }
}

fn fingerprints_of(folded: &Folded) -> Vec<Vec<u64>> {
    let read = |index| {
        let mut fingerprint = vec![0; folded.words()];
        folded.reader().read(index, &mut fingerprint).unwrap();
        fingerprint
    };
    (0..folded.len()).map(read).collect()
}

/// The pairs of indexes within `radius`, in order and with their distances, by comparing all.
fn brute_force(left: Option<&Folded>, right: &Folded, radius: u32) -> Vec<(u64, u64, u32)> {
    let ours = fingerprints_of(left.unwrap_or(right));
    let theirs = fingerprints_of(right);
    let mut pairs = Vec::new();
    for (a, our) in (0..).zip(&ours) {
        for (b, their) in (0..).zip(&theirs) {
            let distance = distance(our, their);
            if (left.is_some() || a < b) && distance <= radius {
                pairs.push((a, b, distance));
            }
        }
    }
    pairs
}

#[test]
fn any_cover_finds_each_pair_once_at_every_radius() {
    let mut rng = Rng::with_seed(3);
    let meter = &Meter::new(None, Stage::Pairing, None);
    for (words, step) in [(1, 1), (2, 5), (3, 17)] {
        for radius in (0..=64 * words as u32).step_by(step) {
            let options = &options([3000, 20_000, 1 << 30][rng.usize(..3)], &mut rng);
            let free = [u64::MAX, u64::MAX, u64::MAX << 24, 0x0ff0_0000_0000_0ff0][rng.usize(..4)];
            let count = if radius < 12 * words as u32 { 700 } else { 90 };
            let all = skewed(count, words, free, &mut rng);
            let fold = |fingerprints| {
                let options = JoinOptions { memory: 1 << 30, ..options.clone() };
                Folded::new(JoinSource::array(fingerprints, words), usize::MAX, &options, meter)
                    .unwrap()
            };
            let (front, back) = all.split_at(rng.usize(1..count) * words);
            let left = rng.bool().then(|| fold(front));
            let right = fold(if left.is_some() { back } else { &all });

            let agreements = Vec::from_iter((0..words).map(|_| random_agreement(&mut rng)));
            let stripes = (radius + 1).div_ceil(rng.u32(1..=6));
            let cover =
                Cover::new(&agreements, &StripeBudgets::new(&agreements, stripes, radius).unwrap());
            let expected = brute_force(left.as_ref(), &right, radius);
            for cover in [Some(cover), None] {
                let outlet = &Collector::default();
                let join = Join {
                    options,
                    left: left.as_ref(),
                    right: &right,
                    radius,
                    wanted: Wanted::Every,
                    outlet,
                    meter,
                };
                Strategy { cover, cost: 0.0 }.run(&join).unwrap();
                let mut found = outlet.0.lock().unwrap();
                for (a, b, _) in found.iter_mut().filter(|(a, b, _)| left.is_none() && a > b) {
                    std::mem::swap(a, b);
                }
                found.sort_unstable();
                assert!(*found == expected, "{words} words, radius {radius}, {stripes} stripes");
            }
        }
    }
}

/// Each fingerprint's least fellow in its group, by a flood fill.
fn roots(all: &[u64], words: usize, radius: u32) -> Vec<u64> {
    let mut rest = Vec::from_iter(all.chunks(words).enumerate().rev());
    let mut roots = vec![0; rest.len()];
    while let Some(first) = rest.pop() {
        let mut reached = vec![first];
        while let Some((member, fingerprint)) = reached.pop() {
            roots[member] = first.0 as u64;
            reached.extend(rest.extract_if(.., |other| distance(fingerprint, other.1) <= radius));
        }
    }
    roots
}

#[test]
fn groups_equal_a_flood_fill_in_any_memory() {
    let mut rng = Rng::with_seed(4);
    let meter = &Meter::new(None, Stage::Pairing, None);
    for round in 0..60 {
        let words = [1, 1, 2][round % 3];
        let count = 3000;
        let free = [u64::MAX, 0xfff << 30, 0xf_ffff][rng.usize(..3)];
        let all = skewed(count, words, free, &mut rng);
        let radius = (rng.u32(..=12) >> rng.u32(..3)) * words as u32;
        let mut options = options([60_000, 1 << 30][round % 2], &mut rng);
        options.plan = [Plan::Join, Plan::Join, Plan::Scan][rng.usize(..3)];
        let groups = Groups::new([count as u32].into_iter(), options.memory / 8);
        let mut groups =
            find_groups(JoinSource::array(&all, words), groups, radius, &options, meter).unwrap();
        let found = Vec::from_iter(
            (0..count as u64)
                .map(|member| groups.root_of(Position::from_bits(member)).unwrap().to_bits()),
        );
        assert!(found == roots(&all, words, radius), "round {round}");
    }
}

#[test]
fn teams_of_threads_find_what_was_planted() {
    const COUNT: usize = 400_000;
    let mut rng = Rng::with_seed(5);
    let meter = &Meter::new(None, Stage::Pairing, None);
    let mut all = Vec::from_iter((0..COUNT).map(|_| rng.u64(..)));
    let mut expected = Vec::new();
    for copy in (1..COUNT).step_by(10) {
        let distance = rng.u32(..=4);
        all[copy] = all[copy - 1] ^ random_bits(distance as usize, &mut rng);
        expected.push((copy as u64 - 1, copy as u64, distance));
    }
    // In a file and by ranges of piles; as one team; and as a team each.
    for memory in [5 << 20, 14 << 20, 1 << 30] {
        let options = JoinOptions { threads: 2, ..options(memory, &mut rng) };
        let found = Mutex::new(Vec::new());
        find_pairs(None, JoinSource::array(&all, 1), 4, &options, meter, &|links| {
            let pairs = links.iter().map(|link| {
                (link.a.min(link.b).to_bits(), link.a.max(link.b).to_bits(), link.distance)
            });
            found.lock().unwrap().extend(pairs);
            Ok(())
        })
        .unwrap();
        let mut found = found.into_inner().unwrap();
        found.sort_unstable();
        assert!(found == expected, "{memory}");
    }
}
