//! Compares patterns with the tags of a bucket, or in a large one with only the sub-buckets that can match.

use std::ops::Range;

use crate::kernel::{Kernel, Pattern, Survivor};
use crate::segment::Layout;

/// Below so many comparisons, finding the sub-buckets costs more than it spares.
const LEAST_FOR_SUB_BUCKETS: usize = 4096;

/// The sub-buckets that a pattern can match, if its slack is 0 or 1: the home of its tag, and then
/// those that are one bit from that.
fn sub_buckets_near(pattern: &Pattern, bits: u32) -> impl Iterator<Item = u32> + use<> {
    let home = pattern.tag.unbounded_shr(32 - bits);
    (0..bits * u32::from(pattern.first_byte_errors) + 1).map(move |flip| home ^ (1 << flip >> 1))
}

/// The stretches of the directory that hold what a pattern can match in one bucket. The home of its
/// tag comes first.
#[inline(always)]
pub(super) fn slots_near(
    layout: Layout,
    prefix: u32,
    pattern: &Pattern,
) -> impl Iterator<Item = Range<u32>> + use<> {
    let first = layout.bucket(prefix).start;
    // With more slack it takes the whole bucket, as one stretch.
    let is_narrow = layout.sub_bucket_bits > 0 && pattern.first_byte_errors <= 1;
    let bits = if is_narrow { layout.sub_bucket_bits } else { 0 };
    let length = if is_narrow { 1 } else { 1 << layout.sub_bucket_bits };
    sub_buckets_near(pattern, bits)
        .map(move |sub_bucket| first + sub_bucket..first + sub_bucket + length)
}

/// Appends the tags that match a pattern, and returns how many comparisons that took. The tags ascend.
#[inline(always)]
pub(super) fn sift(
    kernel: Kernel,
    tags: &[u32],
    patterns: &[Pattern],
    out: &mut Vec<Survivor>,
) -> usize {
    let is_large = tags.len() * patterns.len() >= LEAST_FOR_SUB_BUCKETS
        && Layout::sub_bucket_bits_for(tags.len()) > 0;
    if is_large && patterns.iter().all(|pattern| pattern.first_byte_errors <= 1) {
        return sift_sub_buckets(kernel, tags, patterns, out);
    }
    kernel.sift(tags, patterns, out);
    tags.len() * patterns.len()
}

/// [`sift`] for a large bucket, whose sub-buckets it finds by bisection.
#[inline(never)]
fn sift_sub_buckets(
    kernel: Kernel,
    tags: &[u32],
    patterns: &[Pattern],
    out: &mut Vec<Survivor>,
) -> usize {
    let bits = Layout::sub_bucket_bits_for(tags.len());
    let mut starts = [None; (1 << Layout::MAX_SUB_BUCKET_BITS) + 1];
    let mut start_of = |sub_bucket: u32| {
        let find = || tags.partition_point(|tag| tag >> (32 - bits) < sub_bucket) as u32;
        *starts[sub_bucket as usize].get_or_insert_with(find)
    };

    let mut compared = 0;
    for pattern in patterns {
        for sub_bucket in sub_buckets_near(pattern, bits) {
            let start = start_of(sub_bucket);
            let end = start_of(sub_bucket + 1);
            let earlier = out.len();
            let near_tags = tags.get(start as usize..end as usize).unwrap_or_default();
            kernel.sift(near_tags, &[*pattern], out);
            out[earlier..].iter_mut().for_each(|survivor| survivor.index += start);
            compared += near_tags.len();
        }
    }
    compared
}
