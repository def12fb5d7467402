//! A stable radix sort by the first column. Each pass divides the range that the values really
//! span, so skewed data costs a pass more rather than a slow comparison sort.

use crate::store::Row;

const INSERTION_SORT: usize = 24;
/// Above this many rows a pass goes to memory, where few destinations at once are faster.
const FITS_IN_CACHE: usize = 1 << 15;

pub fn sort<const N: usize, const K: usize>(rows: &mut Vec<Row<N, K>>, spare: &mut Vec<Row<N, K>>) {
    if rows.is_sorted_by_key(|row| row.0[0]) {
        return;
    }
    spare.reserve_exact(rows.len().saturating_sub(spare.len()));
    spare.resize(rows.len(), Row::default());
    if rows.len() <= FITS_IN_CACHE {
        sort_into(rows, spare);
        return std::mem::swap(rows, spare);
    }
    for part in parts(&scatter(rows, spare)) {
        sort_into(&mut spare[part.clone()], &mut rows[part]);
    }
}

/// Leaves the sorted rows in `target`, and `source` in disorder.
fn sort_into<const N: usize, const K: usize>(source: &mut [Row<N, K>], target: &mut [Row<N, K>]) {
    let ends = scatter(source, target);
    // With one part, all values are equal.
    if ends.len() == 1 {
        return;
    }
    for part in parts(&ends).filter(|part| part.len() > INSERTION_SORT) {
        source[part.clone()].copy_from_slice(&target[part.clone()]);
        sort_into(&mut source[part.clone()], &mut target[part]);
    }
    insertion_sort(target);
}

/// One pass: copies `source` to `target` in the order of a digit, and returns where each ends.
fn scatter<const N: usize, const K: usize>(
    source: &[Row<N, K>],
    target: &mut [Row<N, K>],
) -> Vec<u32> {
    let values = source.iter().map(|row| row.0[0]);
    let (least, greatest) = values.fold((u64::MAX, 0), |(low, high), v| (low.min(v), high.max(v)));
    if least >= greatest {
        target.copy_from_slice(source);
        return vec![source.len() as u32];
    }
    let digit_bits = match source.len() {
        count @ ..=FITS_IN_CACHE => count.ilog2() + 2,
        count => (count / 2048).ilog2().min(10),
    };
    let shift = ((greatest - least).ilog2() + 1).saturating_sub(digit_bits);
    let digit = |row: &Row<N, K>| ((row.0[0] - least) >> shift) as usize;

    let mut ends = vec![0u32; ((greatest - least) >> shift) as usize + 1];
    source.iter().for_each(|row| ends[digit(row)] += 1);
    let mut start = 0;
    for end in &mut ends {
        start += std::mem::replace(end, start);
    }
    for row in source {
        let end = &mut ends[digit(row)];
        target[*end as usize] = *row;
        *end += 1;
    }
    ends
}

fn parts(ends: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end as usize)..end as usize))
}

fn insertion_sort<const N: usize, const K: usize>(rows: &mut [Row<N, K>]) {
    for unsorted in 1..rows.len() {
        if rows[unsorted - 1].0[0] <= rows[unsorted].0[0] {
            continue;
        }
        let (row, mut place) = (rows[unsorted], unsorted);
        while place > 0 && rows[place - 1].0[0] > row.0[0] {
            rows[place] = rows[place - 1];
            place -= 1;
        }
        rows[place] = row;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Posting;

    #[test]
    fn equals_the_standard_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(4);
        let shapes: [fn(u64) -> u64; 4] = [|v| v, |v| v % 7, |v| v >> (v % 64), |v| v | !0xffff];
        for length in [0, 1, 2, 24, 25, 1000, 100_000] {
            for shape in shapes {
                let mut rows: Vec<Posting> =
                    (0..length).map(|i| Row([shape(rng.u64(..)), i])).collect();
                let mut expected = rows.clone();
                expected.sort_by_key(|row| row.0[0]);
                sort(&mut rows, &mut Vec::new());
                assert_eq!(rows, expected);
            }
        }
    }
}
