//! A stable radix sort of pairs by their keys. Each pass takes the first bits in which the keys really
//! differ, so skewed data costs a pass more rather than a slow comparison sort.

/// A key, and what goes with it.
type Pair = [u64; 2];

const INSERTION_SORT: usize = 24;
/// Above this many pairs a pass goes to memory, where few destinations at once are faster.
const FITS_IN_CACHE: usize = 1 << 15;

/// `spare` is as long as `pairs`.
pub fn sort(pairs: &mut [Pair], spare: &mut [Pair]) {
    if pairs.is_sorted_by_key(|pair| pair[0]) {
        return;
    }
    if pairs.len() <= FITS_IN_CACHE {
        spare.copy_from_slice(pairs);
        return sort_into(spare, pairs);
    }
    for part in parts(&scatter(pairs, spare).0) {
        sort_into(&mut spare[part.clone()], &mut pairs[part]);
    }
}

/// Leaves the sorted pairs in `target`, and `source` in disorder.
fn sort_into(source: &mut [Pair], target: &mut [Pair]) {
    let (ends, longest) = scatter(source, target);
    // With one part, all values are equal.
    if ends.len() == 1 {
        return;
    }
    if longest > INSERTION_SORT {
        for part in parts(&ends).filter(|part| part.len() > INSERTION_SORT) {
            source[part.clone()].copy_from_slice(&target[part.clone()]);
            sort_into(&mut source[part.clone()], &mut target[part]);
        }
    }
    insertion_sort(target);
}

/// One pass: copies `source` to `target` in the order of a digit. Returns where each digit's part ends,
/// and the length of the longest.
fn scatter(source: &[Pair], target: &mut [Pair]) -> (Vec<u32>, usize) {
    let differing = source.iter().fold(0, |bits, pair| bits | pair[0] ^ source[0][0]);
    if differing == 0 {
        target.copy_from_slice(source);
        return (vec![source.len() as u32], source.len());
    }
    let key_bits = differing.ilog2() + 1;
    let digit_bits = key_bits.min(match source.len() {
        count @ ..=FITS_IN_CACHE => count.ilog2() + 1,
        count => (count / 2048).ilog2().min(9),
    });
    let digit = |pair: &Pair| (pair[0] >> (key_bits - digit_bits)) as usize % (1 << digit_bits);

    let mut ends = vec![0u32; 1 << digit_bits];
    source.iter().for_each(|pair| ends[digit(pair)] += 1);
    let (mut start, mut longest) = (0, 0);
    for end in &mut ends {
        longest = longest.max(*end);
        start += std::mem::replace(end, start);
    }
    for pair in source {
        let end = &mut ends[digit(pair)];
        target[*end as usize] = *pair;
        *end += 1;
    }
    (ends, longest as usize)
}

fn parts(ends: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end as usize)..end as usize))
}

fn insertion_sort(pairs: &mut [Pair]) {
    for unsorted in 1..pairs.len() {
        if pairs[unsorted - 1][0] <= pairs[unsorted][0] {
            continue;
        }
        let (pair, mut place) = (pairs[unsorted], unsorted);
        while place > 0 && pairs[place - 1][0] > pair[0] {
            pairs[place] = pairs[place - 1];
            place -= 1;
        }
        pairs[place] = pair;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_standard_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(4);
        let shapes: [fn(u64) -> u64; 5] =
            [|v| v, |v| (1 << 40) - 500 + v % 1000, |v| v % 7, |v| v >> (v % 64), |v| v | !0xffff];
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
