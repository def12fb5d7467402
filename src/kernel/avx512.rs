//! AVX-512 with VPOPCNTDQ. Only a tail is loaded under a mask, since masked loads are slow.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::matches::{Near, Pattern, Survivor, push_near, push_survivors};
use super::panel::{LANES, Panel};

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vpopcntdq")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn sift(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    let (groups, rest) = tags.as_chunks::<64>();
    let (vectors, tail) = rest.as_chunks::<16>();
    let in_tail = (1u16 << tail.len()) - 1;
    // SAFETY: the mask selects only the lanes that lie inside `tail`.
    let last = unsafe { _mm512_maskz_loadu_epi32(in_tail, tail.as_ptr().cast()) };

    for pattern in patterns {
        let tag = _mm512_set1_epi32(pattern.tag as i32);
        let limit = _mm512_set1_epi32(pattern.limit.into());
        let errors = |tags: __m512i| _mm512_popcnt_epi32(_mm512_xor_si512(tags, tag));
        let mask = |errors: __m512i| u64::from(_mm512_cmple_epu32_mask(errors, limit));
        for (group, tags) in groups.iter().enumerate() {
            let [a, b, c, d]: [__m512i; 4] = cast(*tags);
            let (a, b, c, d) = (errors(a), errors(b), errors(c), errors(d));
            if mask(_mm512_min_epu32(_mm512_min_epu32(a, b), _mm512_min_epu32(c, d))) != 0 {
                let mask = mask(a) | mask(b) << 16 | mask(c) << 32 | mask(d) << 48;
                push_survivors(pattern, group * 64, mask, out);
            }
        }
        let mut rest = mask(errors(last)) & u64::from(in_tail);
        for tags in vectors.iter().rev() {
            rest = rest << 16 | mask(errors(cast(*tags)));
        }
        push_survivors(pattern, groups.len() * 64, rest, out);
    }
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn scan<const WORDS: usize>(panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
    let query = if WORDS == 0 { query } else { &query[..WORDS] };
    let radius = _mm512_set1_epi64(i64::from(radius));
    let mask = |distances: __m512i| u64::from(_mm512_cmple_epu64_mask(distances, radius));
    for (first, group) in panel.groups(query.len()) {
        let mut distances = [_mm512_setzero_si512(); 4];
        for (lanes, &word) in group.iter().zip(query) {
            let word = _mm512_set1_epi64(word as i64);
            let vectors: [__m512i; 4] = cast(*lanes);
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
