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
    sort_into(rows, spare);
    std::mem::swap(rows, spare);
}

/// Leaves the sorted rows in `target`, and `source` in disorder.
fn sort_into<const N: usize, const K: usize>(source: &mut [Row<N, K>], target: &mut [Row<N, K>]) {
    let values = source.iter().map(|row| row.0[0]);
    let (least, greatest) = values.fold((u64::MAX, 0), |(low, high), v| (low.min(v), high.max(v)));
    if least >= greatest {
        return target.copy_from_slice(source);
    }
    let digit_bits = match source.len() {
        count @ ..=FITS_IN_CACHE => count.ilog2() + 1,
        count => (count / 4096).ilog2().min(10),
    };
    let shift = ((greatest - least).ilog2() + 1).saturating_sub(digit_bits);
    let digit = |row: &Row<N, K>| ((row.0[0] - least) >> shift) as usize;

    let mut ends = vec![0u32; ((greatest - least) >> shift) as usize + 1];
    source.iter().for_each(|row| ends[digit(row)] += 1);
    let (mut start, mut largest) = (0, 0);
    for end in &mut ends {
        largest = largest.max(*end);
        start += std::mem::replace(end, start);
    }
    for row in source.iter() {
        let end = &mut ends[digit(row)];
        target[*end as usize] = *row;
        *end += 1;
    }
    if largest as usize <= INSERTION_SORT {
        return insertion_sort(target);
    }

    let mut start = 0;
    for end in ends {
        let (part, scratch) =
            (&mut target[start..end as usize], &mut source[..end as usize - start]);
        if part.len() <= INSERTION_SORT {
            insertion_sort(part);
        } else {
            scratch.copy_from_slice(part);
            sort_into(scratch, part);
        }
        start = end as usize;
    }
}

fn insertion_sort<const N: usize, const K: usize>(rows: &mut [Row<N, K>]) {
    for unsorted in 1..rows.len() {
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
