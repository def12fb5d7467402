//! AVX2 has no popcount, so each nibble's is looked up with a byte shuffle.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Near, Needle, Survivor, portable, push_survivors, set_bits};
use crate::fingerprint::Words;

/// Takes a vector's lanes from its two halves in turn.
const ACROSS_HALVES: [u32; 8] = [0, 4, 1, 5, 2, 6, 3, 7];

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
    if needles.len() < 6 || tags.len() < 10 {
        sift_directly(tags, needles, out);
    } else {
        sift_in_parts(tags, needles, out);
    }
}

/// Not inlined, so that a single probe does not pay for its large stack frame.
#[inline(never)]
#[target_feature(enable = "avx2,popcnt")]
fn sift_in_parts(tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
    for (part, tags) in tags.chunks(256).enumerate() {
        let first = part * 256;
        match tags.len().div_ceil(32) {
            1 => sift_by_nibbles::<1>(tags, first, needles, out),
            2 => sift_by_nibbles::<2>(tags, first, needles, out),
            3 => sift_by_nibbles::<3>(tags, first, needles, out),
            4 => sift_by_nibbles::<4>(tags, first, needles, out),
            5 => sift_by_nibbles::<5>(tags, first, needles, out),
            6 => sift_by_nibbles::<6>(tags, first, needles, out),
            7 => sift_by_nibbles::<7>(tags, first, needles, out),
            _ => sift_by_nibbles::<8>(tags, first, needles, out),
        }
    }
}

/// Row `a` holds the distances from the nibble `a` to each nibble, once for each half of a vector.
static NIBBLE_DISTANCES: [__m256i; 16] = {
    let (mut rows, mut cell) = ([[0u8; 32]; 16], 0);
    while cell < 16 * 32 {
        rows[cell / 32][cell % 32] = ((cell / 32) ^ (cell % 16)).count_ones() as u8;
        cell += 1;
    }
    bytemuck::must_cast(rows)
};

/// Regroups `BLOCKS` times 32 tags by nibble, once for all needles. One shuffle then compares a
/// nibble of 32 tags, which takes a third of the instructions of [`sift_directly`].
#[target_feature(enable = "avx2,popcnt")]
fn sift_by_nibbles<const BLOCKS: usize>(
    tags: &[u32],
    first: usize,
    needles: &[Needle],
    out: &mut Vec<Survivor>,
) {
    let mut padded = [[0; 32]; BLOCKS];
    padded.as_flattened_mut()[..tags.len()].copy_from_slice(tags);
    let mut planes = [[_mm256_setzero_si256(); 8]; BLOCKS];
    for (planes, tags) in planes.iter_mut().zip(padded) {
        *planes = nibble_planes(cast(tags));
    }
    let in_last_block = u64::MAX >> (64 - (tags.len() - 32 * (BLOCKS - 1)));

    for needle in needles {
        let mut distances = [_mm256_setzero_si256(); BLOCKS];
        for nibble in 0..8 {
            let row = NIBBLE_DISTANCES[(needle.tag >> (4 * nibble) & 15) as usize];
            for (sum, planes) in distances.iter_mut().zip(&planes) {
                *sum = _mm256_add_epi8(*sum, _mm256_shuffle_epi8(row, planes[nibble]));
            }
        }
        let bound = _mm256_set1_epi8(needle.limit as i8 + 1);
        let matches =
            |distances| u64::from(_mm256_movemask_epi8(_mm256_cmpgt_epi8(bound, distances)) as u32);
        if matches(distances.iter().fold(bound, |least, &next| _mm256_min_epu8(least, next))) == 0 {
            continue;
        }
        // Finding the block without a branch for each spares most mispredictions.
        let mut masks = distances.map(matches);
        masks[BLOCKS - 1] &= in_last_block;
        for block in set_bits(masks.iter().rfold(0, |any, &mask| any << 1 | u64::from(mask != 0))) {
            push_survivors(needle, first + 32 * block, masks[block], out);
        }
    }
}

/// Byte `t` of plane `n` is nibble `n` of tag `t`.
#[inline]
#[target_feature(enable = "avx2")]
fn nibble_planes(tags: [__m256i; 4]) -> [__m256i; 8] {
    let by_byte = cast([[0u8, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]; 2]);
    let across_halves = cast(ACROSS_HALVES);
    // Word `b` of each vector now holds byte `b` of its eight tags.
    let [a, b, c, d] = tags
        .map(|tags| _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(tags, by_byte), across_halves));
    let even = (_mm256_unpacklo_epi64(a, b), _mm256_unpacklo_epi64(c, d));
    let odd = (_mm256_unpackhi_epi64(a, b), _mm256_unpackhi_epi64(c, d));
    let bytes = [
        _mm256_permute2x128_si256::<0x20>(even.0, even.1),
        _mm256_permute2x128_si256::<0x20>(odd.0, odd.1),
        _mm256_permute2x128_si256::<0x31>(even.0, even.1),
        _mm256_permute2x128_si256::<0x31>(odd.0, odd.1),
    ];
    let nibble = _mm256_set1_epi8(0x0f);
    cast(bytes.map(|bytes| {
        [_mm256_and_si256(bytes, nibble), _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble)]
    }))
}

/// The errors in each half of each tag.
#[inline]
#[target_feature(enable = "avx2")]
fn errors_per_half(tags: __m256i, tag: __m256i) -> __m256i {
    _mm256_maddubs_epi16(ones_per_byte(_mm256_xor_si256(tags, tag)), _mm256_set1_epi8(1))
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn sift_directly(tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
    let Some(last) = tags.last_chunk::<32>() else {
        return sift_few(tags, needles, out);
    };
    for needle in needles {
        let tag = _mm256_set1_epi32(needle.tag as i32);
        let bound = _mm256_set1_epi8(needle.limit as i8 + 1);
        let matches = |block: &[u32; 32]| {
            let [a, b, c, d]: [__m256i; 4] = cast(*block);
            let errors = |x, y| {
                let halves = _mm256_packus_epi16(errors_per_half(x, tag), errors_per_half(y, tag));
                _mm256_maddubs_epi16(halves, _mm256_set1_epi8(1))
            };
            // Packing interleaves the vectors' halves, and the permutation undoes that.
            let errors = _mm256_packus_epi16(errors(a, b), errors(c, d));
            let errors = _mm256_permutevar8x32_epi32(errors, cast(ACROSS_HALVES));
            u64::from(_mm256_movemask_epi8(_mm256_cmpgt_epi8(bound, errors)) as u32)
        };
        // The last block overlaps the one before, so that there is no tail to branch on.
        let blocks = tags[..tags.len() - 1].as_chunks::<32>().0;
        for (block, tags) in blocks.iter().enumerate() {
            push_survivors(needle, 32 * block, matches(tags), out);
        }
        let first = 32 * blocks.len();
        push_survivors(needle, first, matches(last) >> (first + 32 - tags.len()), out);
    }
}

/// For fewer than 32 tags.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn sift_few(tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
    let (vectors, tail) = tags.as_chunks::<8>();
    let lanes = cast([0i32, 1, 2, 3, 4, 5, 6, 7]);
    let in_tail = _mm256_cmpgt_epi32(_mm256_set1_epi32(tail.len() as i32), lanes);
    // SAFETY: the mask selects only the lanes that lie inside `tail`.
    let last = unsafe { _mm256_maskload_epi32(tail.as_ptr().cast(), in_tail) };
    for needle in needles {
        let tag = _mm256_set1_epi32(needle.tag as i32);
        let bound = _mm256_set1_epi32(i32::from(needle.limit) + 1);
        let matches = |tags| {
            _mm256_cmpgt_epi32(
                bound,
                _mm256_madd_epi16(errors_per_half(tags, tag), _mm256_set1_epi16(1)),
            )
        };
        let mut mask = lane_mask(_mm256_and_si256(matches(last), in_tail));
        for tags in vectors.iter().rev() {
            mask = mask << 8 | lane_mask(matches(cast(*tags)));
        }
        push_survivors(needle, 0, mask, out);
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
