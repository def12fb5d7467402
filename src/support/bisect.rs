use std::ops::Range;

/// The first of `positions` that is not before what is sought, for what is no plain slice.
#[inline]
pub(crate) fn partition_point(positions: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let Range { start: mut low, end: mut high } = positions;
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
