//! AVX2 has no popcount, so each nibble's is looked up with a byte shuffle.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Near, Needle, Survivor, portable, push_survivors, set_bits};
use crate::fingerprint::Words;

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
}

#[inline]
#[target_feature(enable = "avx2")]
fn ones_per_byte(bytes: __m256i) -> __m256i {
    let table = cast([[0u8, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]; 2]);
    let nibble = _mm256_set1_epi8(0x0f);
    let low = _mm256_and_si256(bytes, nibble);
    let high = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble);
    _mm256_add_epi8(_mm256_shuffle_epi8(table, low), _mm256_shuffle_epi8(table, high))
}

#[inline]
#[target_feature(enable = "avx2")]
fn lane_mask(lanes: __m256i) -> u64 {
    _mm256_movemask_ps(_mm256_castsi256_ps(lanes)) as u64
}

#[target_feature(enable = "avx2,popcnt")]
pub fn sift(tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
    let (blocks, rest) = tags.as_chunks::<32>();
    let (vectors, tail) = rest.as_chunks::<8>();
    let lanes = cast([0i32, 1, 2, 3, 4, 5, 6, 7]);
    let in_tail = _mm256_cmpgt_epi32(_mm256_set1_epi32(tail.len() as i32), lanes);
    // SAFETY: the mask selects only the lanes that lie inside `tail`.
    let last = unsafe { _mm256_maskload_epi32(tail.as_ptr().cast(), in_tail) };

    for (position, needle) in needles.iter().enumerate() {
        let tag = _mm256_set1_epi32(needle.tag as i32);
        let bound = _mm256_set1_epi32(needle.limit as i32 + 1);
        let matches = |tags: __m256i| {
            let bytes = ones_per_byte(_mm256_xor_si256(tags, tag));
            let halves = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
            _mm256_cmpgt_epi32(bound, _mm256_madd_epi16(halves, _mm256_set1_epi16(1)))
        };
        for (block, tags) in blocks.iter().enumerate() {
            let [a, b, c, d]: [__m256i; 4] = cast(*tags);
            let (a, b, c, d) = (matches(a), matches(b), matches(c), matches(d));
            if lane_mask(_mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d))) != 0 {
                let mask =
                    lane_mask(a) | lane_mask(b) << 8 | lane_mask(c) << 16 | lane_mask(d) << 24;
                push_survivors(position, block * 32, mask, out);
            }
        }
        let mut mask = lane_mask(_mm256_and_si256(matches(last), in_tail));
        for tags in vectors.iter().rev() {
            mask = mask << 8 | lane_mask(matches(cast(*tags)));
        }
        push_survivors(position, blocks.len() * 32, mask, out);
    }
}

/// Scans whole blocks of 16, and returns how many fingerprints those held.
#[target_feature(enable = "avx2,popcnt")]
pub fn scan<const W: usize>(
    planes: [&[u64]; W],
    query: &Words,
    radius: u32,
    out: &mut Vec<Near>,
) -> usize {
    let count = planes[0].len() / 16;
    let blocks = planes.map(|plane| &plane.as_chunks::<16>().0[..count]);
    let bound = _mm256_set1_epi64x(i64::from(radius) + 1);
    for block in 0..count {
        let mut bytes = [_mm256_setzero_si256(); 4];
        for (plane, &word) in blocks.iter().zip(query) {
            let word = _mm256_set1_epi64x(word as i64);
            let vectors: [__m256i; 4] = cast(plane[block]);
            for (sum, vector) in bytes.iter_mut().zip(vectors) {
                *sum = _mm256_add_epi8(*sum, ones_per_byte(_mm256_xor_si256(vector, word)));
            }
        }
        let within =
            |bytes| _mm256_cmpgt_epi64(bound, _mm256_sad_epu8(bytes, _mm256_setzero_si256()));
        let (a, b, c, d) = (within(bytes[0]), within(bytes[1]), within(bytes[2]), within(bytes[3]));
        if lane_mask(_mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d))) == 0 {
            continue;
        }
        let mask = |lanes| _mm256_movemask_pd(_mm256_castsi256_pd(lanes)) as u64;
        for lane in set_bits(mask(a) | mask(b) << 4 | mask(c) << 8 | mask(d) << 12) {
            let index = block * 16 + lane;
            out.push(Near {
                index: index as u32,
                distance: portable::distance(&planes, index, query),
            });
        }
    }
    count * 16
}
