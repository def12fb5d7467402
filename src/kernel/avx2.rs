//! AVX2 has no popcount, so each nibble's is looked up with a byte shuffle.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::matches::{Near, Pattern, Survivor, push_near, push_survivors, set_bits};
use super::octets::{self, Comparisons, Meeting, Octet, Tests};
use super::panel::{LANES, Panel};
use super::planes::{Passed, Screen, doubled};

/// Takes a vector's lanes from its two halves in turn.
const ACROSS_HALVES: [u32; 8] = [0, 4, 1, 5, 2, 6, 3, 7];
/// With fewer patterns or fewer tags, regrouping the tags by nibble does not pay.
const LEAST_PATTERNS_TO_REGROUP: usize = 6;
const LEAST_TAGS_TO_REGROUP: usize = 10;
/// The tags that are regrouped at a time: eight groups of 32.
const BATCH_TAGS: usize = 256;

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,popcnt")]
pub fn with_instructions<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline]
#[target_feature(enable = "avx2")]
fn ones_per_byte(bytes: __m256i) -> __m256i {
    let lookup = cast([[0u8, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]; 2]);
    let nibble = _mm256_set1_epi8(0x0f);
    let low = _mm256_and_si256(bytes, nibble);
    let high = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble);
    _mm256_add_epi8(_mm256_shuffle_epi8(lookup, low), _mm256_shuffle_epi8(lookup, high))
}

/// The top bit of each 32-bit lane.
#[inline]
#[target_feature(enable = "avx2")]
fn lane_mask(lanes: __m256i) -> u64 {
    _mm256_movemask_ps(_mm256_castsi256_ps(lanes)) as u64
}

#[target_feature(enable = "avx2,popcnt")]
pub fn sift(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    if patterns.len() < LEAST_PATTERNS_TO_REGROUP || tags.len() < LEAST_TAGS_TO_REGROUP {
        sift_directly(tags, patterns, out);
    } else {
        sift_in_batches(tags, patterns, out);
    }
}

/// Not inlined, so that a single probe does not pay for its large stack frame.
#[inline(never)]
#[target_feature(enable = "avx2,popcnt")]
fn sift_in_batches(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    for (batch, tags) in tags.chunks(BATCH_TAGS).enumerate() {
        let first = batch * BATCH_TAGS;
        match tags.len().div_ceil(32) {
            1 => sift_by_nibbles::<1>(tags, first, patterns, out),
            2 => sift_by_nibbles::<2>(tags, first, patterns, out),
            3 => sift_by_nibbles::<3>(tags, first, patterns, out),
            4 => sift_by_nibbles::<4>(tags, first, patterns, out),
            5 => sift_by_nibbles::<5>(tags, first, patterns, out),
            6 => sift_by_nibbles::<6>(tags, first, patterns, out),
            7 => sift_by_nibbles::<7>(tags, first, patterns, out),
            _ => sift_by_nibbles::<8>(tags, first, patterns, out),
        }
    }
}

/// Vector `a` holds the distances from the nibble `a` to each nibble, once for each half of a vector.
static NIBBLE_DISTANCES: [__m256i; 16] = {
    let mut vectors = [[0u8; 32]; 16];
    let mut byte = 0;
    while byte < 16 * 32 {
        vectors[byte / 32][byte % 32] = ((byte / 32) ^ (byte % 16)).count_ones() as u8;
        byte += 1;
    }
    bytemuck::must_cast(vectors)
};

/// Regroups `GROUPS` times 32 tags by nibble, once for all patterns. One shuffle then compares a
/// nibble of 32 tags, which takes a third of the instructions of [`sift_directly`].
#[target_feature(enable = "avx2,popcnt")]
fn sift_by_nibbles<const GROUPS: usize>(
    tags: &[u32],
    first: usize,
    patterns: &[Pattern],
    out: &mut Vec<Survivor>,
) {
    let mut padded = [[0; 32]; GROUPS];
    padded.as_flattened_mut()[..tags.len()].copy_from_slice(tags);
    let mut planes = [[_mm256_setzero_si256(); 8]; GROUPS];
    for (planes, tags) in planes.iter_mut().zip(padded) {
        *planes = nibble_planes(cast(tags));
    }
    let in_last_group = u64::MAX >> (64 - (tags.len() - 32 * (GROUPS - 1)));

    for pattern in patterns {
        let mut distances = [_mm256_setzero_si256(); GROUPS];
        for nibble in 0..8 {
            let lookup = NIBBLE_DISTANCES[(pattern.tag >> (4 * nibble) & 15) as usize];
            for (sum, planes) in distances.iter_mut().zip(&planes) {
                *sum = _mm256_add_epi8(*sum, _mm256_shuffle_epi8(lookup, planes[nibble]));
            }
        }
        let bound = _mm256_set1_epi8(pattern.tag_errors as i8 + 1);
        let matches =
            |distances| u64::from(_mm256_movemask_epi8(_mm256_cmpgt_epi8(bound, distances)) as u32);
        let least = distances.iter().fold(bound, |least, &next| _mm256_min_epu8(least, next));
        if matches(least) == 0 {
            continue;
        }

        // Finding the group without a branch for each spares most mispredictions.
        let mut masks = distances.map(matches);
        masks[GROUPS - 1] &= in_last_group;
        let matching = masks.iter().rfold(0, |groups, &mask| groups << 1 | u64::from(mask != 0));
        for group in set_bits(matching) {
            push_survivors(pattern, first + 32 * group, masks[group], out);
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
    let even_ab = _mm256_unpacklo_epi64(a, b);
    let even_cd = _mm256_unpacklo_epi64(c, d);
    let odd_ab = _mm256_unpackhi_epi64(a, b);
    let odd_cd = _mm256_unpackhi_epi64(c, d);
    let bytes = [
        _mm256_permute2x128_si256::<0x20>(even_ab, even_cd),
        _mm256_permute2x128_si256::<0x20>(odd_ab, odd_cd),
        _mm256_permute2x128_si256::<0x31>(even_ab, even_cd),
        _mm256_permute2x128_si256::<0x31>(odd_ab, odd_cd),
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

/// Compares one pattern at a time with the tags as they lie.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn sift_directly(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    let Some(last) = tags.last_chunk::<32>() else {
        return sift_few(tags, patterns, out);
    };
    for pattern in patterns {
        let tag = _mm256_set1_epi32(pattern.tag as i32);
        let bound = _mm256_set1_epi8(pattern.tag_errors as i8 + 1);
        let matches = |group: &[u32; 32]| {
            let [a, b, c, d]: [__m256i; 4] = cast(*group);
            let errors = |x, y| {
                let halves = _mm256_packus_epi16(errors_per_half(x, tag), errors_per_half(y, tag));
                _mm256_maddubs_epi16(halves, _mm256_set1_epi8(1))
            };
            // Packing interleaves the vectors' halves, and the permutation undoes that.
            let errors = _mm256_packus_epi16(errors(a, b), errors(c, d));
            let errors = _mm256_permutevar8x32_epi32(errors, cast(ACROSS_HALVES));
            u64::from(_mm256_movemask_epi8(_mm256_cmpgt_epi8(bound, errors)) as u32)
        };
        // The last group overlaps the one before, so that there is no tail to branch on.
        let groups = tags[..tags.len() - 1].as_chunks::<32>().0;
        for (group, tags) in groups.iter().enumerate() {
            push_survivors(pattern, 32 * group, matches(tags), out);
        }
        let first = 32 * groups.len();
        push_survivors(pattern, first, matches(last) >> (first + 32 - tags.len()), out);
    }
}

/// For fewer than 32 tags.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn sift_few(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    let (vectors, tail) = tags.as_chunks::<8>();
    let lanes = cast([0i32, 1, 2, 3, 4, 5, 6, 7]);
    let in_tail = _mm256_cmpgt_epi32(_mm256_set1_epi32(tail.len() as i32), lanes);
    // SAFETY: the mask selects only the lanes that lie inside `tail`.
    let last = unsafe { _mm256_maskload_epi32(tail.as_ptr().cast(), in_tail) };
    for pattern in patterns {
        let tag = _mm256_set1_epi32(pattern.tag as i32);
        let bound = _mm256_set1_epi32(i32::from(pattern.tag_errors) + 1);
        let matches = |tags| {
            let errors = _mm256_madd_epi16(errors_per_half(tags, tag), _mm256_set1_epi16(1));
            _mm256_cmpgt_epi32(bound, errors)
        };
        let mut mask = lane_mask(_mm256_and_si256(matches(last), in_tail));
        for tags in vectors.iter().rev() {
            mask = mask << 8 | lane_mask(matches(cast(*tags)));
        }
        push_survivors(pattern, 0, mask, out);
    }
}

/// A byte counts at most 8 errors for each word, so it has room for this many.
const WORDS_PER_BYTE_COUNTER: usize = 31;

/// The distances of a group on at most [`WORDS_PER_BYTE_COUNTER`] of its words.
#[inline]
#[target_feature(enable = "avx2")]
fn group_distances(panel: Panel, first_line: usize, query: &[u64]) -> [__m256i; LANES / 4] {
    let mut sums = [_mm256_setzero_si256(); LANES / 4];
    for (line, &word) in (first_line..).zip(query) {
        let word = _mm256_set1_epi64x(word as i64);
        for (sum, vector) in sums.iter_mut().zip(panel.line(line).as_chunks::<4>().0) {
            *sum = _mm256_add_epi8(*sum, ones_per_byte(_mm256_xor_si256(cast(*vector), word)));
        }
    }
    for sum in &mut sums {
        *sum = _mm256_sad_epu8(*sum, _mm256_setzero_si256());
    }
    sums
}

#[target_feature(enable = "avx2,popcnt")]
pub fn scan<const WORDS: usize>(panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
    let query = if WORDS == 0 { query } else { &query[..WORDS] };
    let (head, tail) = query.split_at(query.len().min(WORDS_PER_BYTE_COUNTER));
    let bound = _mm256_set1_epi64x(i64::from(radius) + 1);
    for (first, first_line) in panel.groups(query.len()) {
        let mut distances = group_distances(panel, first_line, head);
        for (round, words) in (1..).zip(tail.chunks(WORDS_PER_BYTE_COUNTER)) {
            let more = group_distances(panel, first_line + round * WORDS_PER_BYTE_COUNTER, words);
            for (sum, more) in distances.iter_mut().zip(more) {
                *sum = _mm256_add_epi64(*sum, more);
            }
        }
        let within = |distances| {
            _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(bound, distances))) as u64
        };
        // Distances fit the low half of their lanes.
        let mut least = distances[0];
        for &next in &distances[1..] {
            least = _mm256_min_epu32(least, next);
        }
        if within(least) != 0 {
            let mask = distances.iter().rfold(0, |mask, &next| mask << 4 | within(next));
            push_near(&cast::<_, [u64; LANES]>(distances), first, panel.len(), mask, out);
        }
    }
}

#[target_feature(enable = "avx2")]
pub fn screen(screen: &mut Screen, tile: Panel, out: &mut Vec<Passed>) {
    let add = |a, b, c| {
        let odd = _mm256_xor_si256(b, c);
        let sum = _mm256_xor_si256(a, odd);
        let carry = _mm256_or_si256(_mm256_and_si256(b, c), _mm256_and_si256(a, odd));
        (sum, carry)
    };
    match screen.plane_words() {
        4 => screen.run::<__m256i, 4>(add, tile, out),
        _ => screen.run::<[__m256i; 2], 8>(doubled(add), tile, out),
    }
}

#[target_feature(enable = "avx2,popcnt")]
pub fn compare(work: &Comparisons, out: &mut Vec<Meeting>) {
    let bound = _mm256_set1_epi64x(i64::from(work.radius) + 1);
    let distances =
        |a, b| _mm256_sad_epu8(ones_per_byte(_mm256_xor_si256(a, b)), _mm256_setzero_si256());
    let near = |distances| {
        _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(bound, distances))) as u64
    };
    let tests = Tests {
        any_within: |octet: &Octet| {
            let [low, high]: [__m256i; 2] = cast(*octet);
            let turned = |words| _mm256_permute4x64_epi64::<0b00_11_10_01>(words);
            let mut least = bound;
            let mut others = high;
            for _ in 0..4 {
                least = _mm256_min_epu32(least, distances(low, others));
                others = turned(others);
            }
            for half in [low, high] {
                least = _mm256_min_epu32(least, distances(half, turned(half)));
                least = _mm256_min_epu32(least, distances(half, turned(turned(half))));
            }
            near(least) != 0
        },
        any_between: |left: &Octet, right: &Octet| {
            let [low, high]: [__m256i; 2] = cast(*left);
            let mut least = bound;
            for &word in right {
                let word = _mm256_set1_epi64x(word as i64);
                let both = _mm256_min_epu32(distances(low, word), distances(high, word));
                least = _mm256_min_epu32(least, both);
            }
            near(least) != 0
        },
        which_between: |left: &Octet, right: &Octet| {
            let [low, high]: [__m256i; 2] = cast(*left);
            let mut bits = 0;
            for (index, &word) in right.iter().enumerate() {
                let word = _mm256_set1_epi64x(word as i64);
                let lefts = near(distances(low, word)) | near(distances(high, word)) << 4;
                bits |= lefts << (8 * index);
            }
            bits
        },
    };
    octets::compare(work, tests, out);
}
