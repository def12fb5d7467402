//! AVX-512 with VPOPCNTDQ. Only a tail is loaded under a mask, since masked loads are slow.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Near, Needle, Survivor, portable, push_survivors, set_bits};
use crate::fingerprint::Words;

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vpopcntdq")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn sift(tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
    let (blocks, rest) = tags.as_chunks::<64>();
    let (vectors, tail) = rest.as_chunks::<16>();
    let in_tail = (1u16 << tail.len()) - 1;
    // SAFETY: the mask selects only the lanes that lie inside `tail`.
    let last = unsafe { _mm512_maskz_loadu_epi32(in_tail, tail.as_ptr().cast()) };

    for needle in needles {
        let tag = _mm512_set1_epi32(needle.tag as i32);
        let limit = _mm512_set1_epi32(needle.limit.into());
        let errors = |tags: __m512i| _mm512_popcnt_epi32(_mm512_xor_si512(tags, tag));
        let mask = |errors: __m512i| u64::from(_mm512_cmple_epu32_mask(errors, limit));
        for (block, tags) in blocks.iter().enumerate() {
            let [a, b, c, d]: [__m512i; 4] = cast(*tags);
            let (a, b, c, d) = (errors(a), errors(b), errors(c), errors(d));
            if mask(_mm512_min_epu32(_mm512_min_epu32(a, b), _mm512_min_epu32(c, d))) != 0 {
                let mask = mask(a) | mask(b) << 16 | mask(c) << 32 | mask(d) << 48;
                push_survivors(needle, block * 64, mask, out);
            }
        }
        let mut rest = mask(errors(last)) & u64::from(in_tail);
        for tags in vectors.iter().rev() {
            rest = rest << 16 | mask(errors(cast(*tags)));
        }
        push_survivors(needle, blocks.len() * 64, rest, out);
    }
}

/// Scans whole blocks of 32, and returns how many fingerprints those held.
#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn scan<const W: usize>(
    planes: [&[u64]; W],
    query: &Words,
    radius: u32,
    out: &mut Vec<Near>,
) -> usize {
    let count = planes[0].len() / 32;
    let blocks = planes.map(|plane| &plane.as_chunks::<32>().0[..count]);
    let radius = _mm512_set1_epi64(i64::from(radius));
    let mask = |distances: __m512i| u64::from(_mm512_cmple_epu64_mask(distances, radius));
    for block in 0..count {
        let mut distances = [_mm512_setzero_si512(); 4];
        for (plane, &word) in blocks.iter().zip(query) {
            let word = _mm512_set1_epi64(word as i64);
            let vectors: [__m512i; 4] = cast(plane[block]);
            for (sum, vector) in distances.iter_mut().zip(vectors) {
                *sum = _mm512_add_epi64(*sum, _mm512_popcnt_epi64(_mm512_xor_si512(vector, word)));
            }
        }
        let [a, b, c, d] = distances;
        if mask(_mm512_min_epu64(_mm512_min_epu64(a, b), _mm512_min_epu64(c, d))) == 0 {
            continue;
        }
        for lane in set_bits(mask(a) | mask(b) << 8 | mask(c) << 16 | mask(d) << 24) {
            let index = block * 32 + lane;
            out.push(Near {
                index: index as u32,
                distance: portable::distance(&planes, index, query),
            });
        }
    }
    count * 32
}
