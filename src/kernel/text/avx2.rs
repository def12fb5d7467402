//! The text recipes' loops for AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::portable::{self, MINHASH_LANES};

/// [`word_mask`] for 32 bytes.
#[inline]
#[target_feature(enable = "avx2")]
fn half_mask(bytes: __m256i) -> u64 {
    let is_between = |bytes, first: u8, last: u8| {
        let above = _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8(first as i8 - 1));
        _mm256_and_si256(above, _mm256_cmpgt_epi8(_mm256_set1_epi8(last as i8 + 1), bytes))
    };
    let letters = is_between(_mm256_or_si256(bytes, _mm256_set1_epi8(0x20)), b'a', b'z');
    // A byte beyond ASCII has its top bit set already.
    let all = _mm256_or_si256(_mm256_or_si256(letters, is_between(bytes, b'0', b'9')), bytes);
    u64::from(_mm256_movemask_epi8(all) as u32)
}

#[target_feature(enable = "avx2")]
pub fn word_mask(bytes: &[u8; 64]) -> u64 {
    let [low, high]: [__m256i; 2] = cast(*bytes);
    half_mask(low) | half_mask(high) << 32
}

#[target_feature(enable = "avx2")]
pub fn min_hashes(features: &[u64], multipliers: &[u32; MINHASH_LANES]) -> [u32; MINHASH_LANES] {
    let multipliers: [__m256i; MINHASH_LANES / 8] = cast(*multipliers);
    let mut minima = [_mm256_set1_epi32(-1); MINHASH_LANES / 8];
    for &feature in features {
        let low = _mm256_set1_epi32(feature as i32);
        let high = _mm256_set1_epi32((feature >> 32) as i32);
        for (least, &multiplier) in minima.iter_mut().zip(&multipliers) {
            let hashes = _mm256_add_epi32(_mm256_mullo_epi32(multiplier, low), high);
            *least = _mm256_min_epu32(*least, hashes);
        }
    }
    cast(minima)
}

#[target_feature(enable = "popcnt")]
pub fn distance(a: &[u64], b: &[u64]) -> u32 {
    portable::distance(a, b)
}
