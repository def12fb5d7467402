//! Plain loops, shaped so that the compiler can vectorise them for any target.

use super::{Near, Needle, Survivor, push_survivors};
use crate::fingerprint::Words;

pub fn sift(tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
    for needle in needles {
        let matches = |tag: &u32| (tag ^ needle.tag).count_ones() <= needle.limit.into();
        for (chunk, tags) in tags.chunks(32).enumerate() {
            if tags.iter().fold(false, |any, tag| any | matches(tag)) {
                let mask = tags.iter().rfold(0, |mask, tag| mask << 1 | u64::from(matches(tag)));
                push_survivors(needle, chunk * 32, mask, out);
            }
        }
    }
}

/// Scans from position `first`, which lets the vector kernels leave their tails to it.
pub fn scan<const W: usize>(
    planes: [&[u64]; W],
    first: usize,
    query: &Words,
    radius: u32,
    out: &mut Vec<Near>,
) {
    for index in first..planes[0].len() {
        let distance = distance(&planes, index, query);
        if distance <= radius {
            out.push(Near { index: index as u32, distance });
        }
    }
}

#[inline(always)]
pub fn distance<const W: usize>(planes: &[&[u64]; W], index: usize, query: &Words) -> u32 {
    (0..W).map(|word| (planes[word][index] ^ query[word]).count_ones()).sum()
}
