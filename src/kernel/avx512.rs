//! AVX-512 with VPOPCNTDQ. Only a short list is loaded under a mask, since masked loads are slow.

use std::arch::x86_64::*;
use std::ptr;

use bytemuck::cast;

use super::matches::{Near, Pattern, Survivor, push_near, push_survivors, set_bits};
use super::octets::{self, Comparisons, Meeting, Octet, Tests};
use super::panel::{LANES, Panel};
use super::planes::{Passed, Screen, doubled};
use super::prefetch::prefetch_one;

/// A scan reads ahead by one page of memory.
const PAGE_WORDS: usize = 512;
/// From so many patterns on, it pays to keep the tags in registers.
const MANY_PATTERNS: usize = 6;

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vpopcntdq")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn sift(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    if patterns.len() >= MANY_PATTERNS && tags.len() >= 64 {
        return sift_for_many(tags, patterns, out);
    }
    let Some(last) = tags.last_chunk::<16>() else {
        let in_use = (1u16 << tags.len()) - 1;
        // SAFETY: the mask selects only the lanes that lie inside `tags`.
        let tags = unsafe { _mm512_maskz_loadu_epi32(in_use, tags.as_ptr().cast()) };
        for pattern in patterns {
            let mask = within(errors(tags, pattern), pattern) & u64::from(in_use);
            push_survivors(pattern, 0, mask, out);
        }
        return;
    };

    let (groups, rest) = tags.as_chunks::<64>();
    let (vectors, tail) = rest.as_chunks::<16>();
    for pattern in patterns {
        for (group, tags) in groups.iter().enumerate() {
            if any_matches(cast(*tags), pattern) {
                push_survivors(pattern, group * 64, matches(cast(*tags), pattern), out);
            }
        }
        // The last vector overlaps the one before, so that no load is masked.
        let mut mask = within(errors(cast(*last), pattern), pattern) >> (16 - tail.len());
        for tags in vectors.iter().rev() {
            mask = mask << 16 | within(errors(cast(*tags), pattern), pattern);
        }
        push_survivors(pattern, groups.len() * 64, mask, out);
    }
}

/// Keeps 64 tags in registers, and notes the patterns that match any of them without a branch.
#[inline(never)]
#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
fn sift_for_many(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    for patterns in patterns.chunks(64) {
        for first in (0..tags.len()).step_by(64) {
            // The last group overlaps the one before.
            let start = first.min(tags.len() - 64);
            let group: [__m512i; 4] =
                bytemuck::pod_read_unaligned(bytemuck::cast_slice(&tags[start..][..64]));
            let mut matching = 0;
            for pattern in patterns.iter().rev() {
                matching = matching << 1 | u64::from(any_matches(group, pattern));
            }
            for pattern in set_bits(matching).map(|index| &patterns[index]) {
                push_survivors(pattern, first, matches(group, pattern) >> (first - start), out);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512vpopcntdq")]
fn errors(tags: __m512i, pattern: &Pattern) -> __m512i {
    _mm512_popcnt_epi32(_mm512_xor_si512(tags, _mm512_set1_epi32(pattern.tag as i32)))
}

/// A bit for each lane whose errors are within the pattern's limit.
#[inline]
#[target_feature(enable = "avx512f")]
fn within(errors: __m512i, pattern: &Pattern) -> u64 {
    _mm512_cmple_epu32_mask(errors, _mm512_set1_epi32(pattern.tag_errors.into())).into()
}

#[inline]
#[target_feature(enable = "avx512f,avx512vpopcntdq")]
fn any_matches([a, b, c, d]: [__m512i; 4], pattern: &Pattern) -> bool {
    let least = |x, y| _mm512_min_epu32(errors(x, pattern), errors(y, pattern));
    within(_mm512_min_epu32(least(a, b), least(c, d)), pattern) != 0
}

#[inline]
#[target_feature(enable = "avx512f,avx512vpopcntdq")]
fn matches([a, b, c, d]: [__m512i; 4], pattern: &Pattern) -> u64 {
    let mask = |tags| within(errors(tags, pattern), pattern);
    mask(a) | mask(b) << 16 | mask(c) << 32 | mask(d) << 48
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn scan<const WORDS: usize>(panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
    let query = if WORDS == 0 { query } else { &query[..WORDS] };
    let radius = _mm512_set1_epi64(i64::from(radius));
    // A long scan of wide rows waits for memory, since the CPU does not read across pages by itself.
    let reads_ahead = WORDS == 0 && panel.len() > LANES;
    let mask = |distances: __m512i| u64::from(_mm512_cmple_epu64_mask(distances, radius));
    for (first, first_line) in panel.groups(query.len()) {
        let mut distances = [_mm512_setzero_si512(); 4];
        for (line, &word) in (first_line..).zip(query) {
            let word = _mm512_set1_epi64(word as i64);
            let line = panel.line(line);
            if reads_ahead {
                line.iter()
                    .step_by(8)
                    .for_each(|word| prefetch_one(ptr::from_ref(word).wrapping_add(PAGE_WORDS)));
            }
            let vectors: [__m512i; 4] = cast(*line);
            for (sum, vector) in distances.iter_mut().zip(vectors) {
                *sum = _mm512_add_epi64(*sum, _mm512_popcnt_epi64(_mm512_xor_si512(vector, word)));
            }
        }
        let [a, b, c, d] = distances;
        if mask(_mm512_min_epu64(_mm512_min_epu64(a, b), _mm512_min_epu64(c, d))) != 0 {
            let mask = mask(a) | mask(b) << 8 | mask(c) << 16 | mask(d) << 24;
            push_near(&cast::<_, [u64; LANES]>(distances), first, panel.len(), mask, out);
        }
    }
}

#[target_feature(enable = "avx512f")]
pub fn screen(screen: &mut Screen, tile: Panel, out: &mut Vec<Passed>) {
    const PARITY: i32 = 0x96;
    /// The first two's value where they agree, and else the opposite of the third.
    const CARRY_GIVEN_SUM: i32 = 0xd4;
    // Each instruction overwrites an input. In this order, no input has to be copied first.
    let add = |digit, a, b| {
        let sum = _mm512_ternarylogic_epi64::<PARITY>(digit, a, b);
        (sum, _mm512_ternarylogic_epi64::<CARRY_GIVEN_SUM>(a, b, sum))
    };
    match screen.plane_words() {
        8 => screen.run::<__m512i, 8>(add, tile, out),
        _ => screen.run::<[__m512i; 2], 16>(doubled(add), tile, out),
    }
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn compare(work: &Comparisons, out: &mut Vec<Meeting>) {
    let radius = _mm512_set1_epi64(work.radius.into());
    let distances = |a, b| _mm512_popcnt_epi64(_mm512_xor_si512(a, b));
    let distances_to =
        |left: &Octet, word: u64| distances(cast(*left), _mm512_set1_epi64(word as i64));
    let near = |distances| _mm512_cmple_epu64_mask(distances, radius);
    let least = |a, b, c, d| _mm512_min_epu64(_mm512_min_epu64(a, b), _mm512_min_epu64(c, d));
    let tests = Tests {
        // Any two of eight lanes are at most four apart, going round.
        any_within: |octet: &Octet| {
            let words = cast(*octet);
            let one = distances(words, _mm512_alignr_epi64::<1>(words, words));
            let two = distances(words, _mm512_alignr_epi64::<2>(words, words));
            let three = distances(words, _mm512_alignr_epi64::<3>(words, words));
            let four = distances(words, _mm512_alignr_epi64::<4>(words, words));
            near(least(one, two, three, four)) != 0
        },
        any_between: |left: &Octet, right: &Octet| {
            // The left octet stays the same for a while, so its words are spread only once.
            let to = |index: usize| distances_to(right, left[index]);
            let low = least(to(0), to(1), to(2), to(3));
            let high = least(to(4), to(5), to(6), to(7));
            near(_mm512_min_epu64(low, high)) != 0
        },
        which_between: |left: &Octet, right: &Octet| {
            let mut bits = 0;
            for (index, &word) in right.iter().enumerate() {
                bits |= u64::from(near(distances_to(left, word))) << (8 * index);
            }
            bits
        },
    };
    octets::compare(work, tests, out);
}
