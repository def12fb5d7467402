//! Compares patterns with the tags of a bucket, or in a large one with only the cells that can match.

use std::ops::Range;

use crate::kernel::{Kernel, Pattern, Survivor};
use crate::segment::Layout;

/// Below so many comparisons, finding the cells costs more than it spares.
const LEAST_FOR_CELLS: usize = 4096;

/// The cells that a pattern can match, if its slack is 0 or 1.
fn cells_near(pattern: &Pattern, cell_bits: u32) -> impl Iterator<Item = u32> + use<> {
    let own = pattern.tag.unbounded_shr(32 - cell_bits);
    (0..cell_bits * u32::from(pattern.slack) + 1).map(move |flip| own ^ (1 << flip >> 1))
}

/// The stretches of the directory that hold what a pattern can match in one bucket; its own cell first.
#[inline(always)]
pub(super) fn slots_near(
    layout: Layout,
    prefix: u32,
    pattern: &Pattern,
) -> impl Iterator<Item = Range<u32>> + use<> {
    let (first, is_narrow) =
        (layout.bucket(prefix).start, layout.cell_bits > 0 && pattern.slack <= 1);
    let (bits, length) = if is_narrow { (layout.cell_bits, 1) } else { (0, 1 << layout.cell_bits) };
    cells_near(pattern, bits).map(move |cell| first + cell..first + cell + length)
}

/// Appends the tags that match a pattern, and returns how many comparisons that took. The tags ascend.
#[inline(always)]
pub(super) fn sift(
    kernel: Kernel,
    tags: &[u32],
    all: &[Pattern],
    out: &mut Vec<Survivor>,
) -> usize {
    let is_large =
        tags.len() * all.len() >= LEAST_FOR_CELLS && Layout::cell_bits_for(tags.len()) > 0;
    if is_large && all.iter().all(|pattern| pattern.slack <= 1) {
        return sift_cells(kernel, tags, all, out);
    }
    kernel.sift(tags, all, out);
    tags.len() * all.len()
}

#[inline(never)]
fn sift_cells(kernel: Kernel, tags: &[u32], all: &[Pattern], out: &mut Vec<Survivor>) -> usize {
    let cell_bits = Layout::cell_bits_for(tags.len());
    let (mut starts, mut compared) = ([None; (1 << Layout::MAX_CELL_BITS) + 1], 0);
    let mut start_of = |cell: u32| {
        let find = || tags.partition_point(|tag| tag >> (32 - cell_bits) < cell) as u32;
        *starts[cell as usize].get_or_insert_with(find)
    };
    for pattern in all {
        for cell in cells_near(pattern, cell_bits) {
            let (start, end, earlier) = (start_of(cell), start_of(cell + 1), out.len());
            let own = tags.get(start as usize..end as usize).unwrap_or_default();
            kernel.sift(own, &[*pattern], out);
            out[earlier..].iter_mut().for_each(|survivor| survivor.index += start);
            compared += own.len();
        }
    }
    compared
}
