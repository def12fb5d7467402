//! A stable radix sort of pairs by their keys. Each pass takes the first bits in which the keys really
//! differ, so skewed data costs a pass more rather than a slow comparison sort.

use std::ops::Range;

/// A key, and what goes with it.
type Pair = [u64; 2];

/// Up to this many pairs, an insertion sort is quicker than another pass.
const INSERTION_SORT: usize = 24;
/// Above this many pairs a pass goes to memory, where few destinations at once are faster.
const FITS_IN_CACHE: usize = 1 << 15;

/// What a pass leaves: a bucket of pairs for each value of its digit.
struct Buckets {
    ends: Vec<u32>,
    longest: usize,
}

impl Buckets {
    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            let bucket = start..end as usize;
            start = bucket.end;
            bucket
        })
    }
}

/// `spare` is as long as `pairs`.
pub fn sort(pairs: &mut [Pair], spare: &mut [Pair]) {
    if pairs.is_sorted_by_key(|pair| pair[0]) {
        return;
    }
    if pairs.len() <= FITS_IN_CACHE {
        spare.copy_from_slice(pairs);
        return sort_into(spare, pairs);
    }
    for bucket in scatter(pairs, spare).ranges() {
        sort_into(&mut spare[bucket.clone()], &mut pairs[bucket]);
    }
}

/// Leaves the sorted pairs in `target`, and `source` in disorder.
fn sort_into(source: &mut [Pair], target: &mut [Pair]) {
    let buckets = scatter(source, target);
    // With one bucket, all keys are equal.
    if buckets.ends.len() == 1 {
        return;
    }
    if buckets.longest > INSERTION_SORT {
        for bucket in buckets.ranges().filter(|bucket| bucket.len() > INSERTION_SORT) {
            source[bucket.clone()].copy_from_slice(&target[bucket.clone()]);
            sort_into(&mut source[bucket.clone()], &mut target[bucket]);
        }
    }
    insertion_sort(target);
}

/// One pass: copies `source` to `target` in the order of a digit.
fn scatter(source: &[Pair], target: &mut [Pair]) -> Buckets {
    let differing = source.iter().fold(0, |bits, pair| bits | pair[0] ^ source[0][0]);
    if differing == 0 {
        target.copy_from_slice(source);
        return Buckets { ends: vec![source.len() as u32], longest: source.len() };
    }
    let key_bits = differing.ilog2() + 1;
    let digit_bits = key_bits.min(match source.len() {
        count @ ..=FITS_IN_CACHE => count.ilog2() + 1,
        count => (count / 2048).ilog2().min(9),
    });
    let digit = |pair: &Pair| (pair[0] >> (key_bits - digit_bits)) as usize % (1 << digit_bits);

    let mut ends = vec![0u32; 1 << digit_bits];
    for pair in source {
        ends[digit(pair)] += 1;
    }
    // Each count becomes the start of its bucket, and moves to the end as the bucket fills.
    let mut start = 0;
    let mut longest = 0;
    for end in &mut ends {
        let count = *end;
        *end = start;
        start += count;
        longest = longest.max(count);
    }
    for pair in source {
        let end = &mut ends[digit(pair)];
        target[*end as usize] = *pair;
        *end += 1;
    }
    Buckets { ends, longest: longest as usize }
}

fn insertion_sort(pairs: &mut [Pair]) {
    for unsorted in 1..pairs.len() {
        if pairs[unsorted - 1][0] <= pairs[unsorted][0] {
            continue;
        }
        let pair = pairs[unsorted];
        let mut hole = unsorted;
        while hole > 0 && pairs[hole - 1][0] > pair[0] {
            pairs[hole] = pairs[hole - 1];
            hole -= 1;
        }
        pairs[hole] = pair;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_standard_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(4);
        let shapes: [fn(u64) -> u64; 5] = [
            |key| key,
            |key| (1 << 40) - 500 + key % 1000,
            |key| key % 7,
            |key| key >> (key % 64),
            |key| key | !0xffff,
        ];
        for length in [0, 1, 2, 24, 25, 1000, 100_000] {
            for shape in shapes {
                let mut pairs: Vec<Pair> = (0..length).map(|i| [shape(rng.u64(..)), i]).collect();
                let mut expected = pairs.clone();
                expected.sort_by_key(|pair| pair[0]);
                sort(&mut pairs, &mut vec![[0; 2]; length as usize]);
                assert_eq!(pairs, expected);
            }
        }
    }
}
