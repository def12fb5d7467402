//! Binary search in what is no plain slice.

use std::ops::Range;

/// The first of `indices` that is not before what is sought.
#[inline]
pub(crate) fn partition_point(indices: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let Range { start: mut low, end: mut high } = indices;
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
