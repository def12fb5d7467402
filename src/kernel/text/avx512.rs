//! MinHash for AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::portable::MINHASH_LANES;

#[target_feature(enable = "avx512f")]
pub fn min_hashes(features: &[u64], multipliers: &[u32; MINHASH_LANES]) -> [u32; MINHASH_LANES] {
    let multipliers: [__m512i; MINHASH_LANES / 16] = cast(*multipliers);
    let mut minima = [_mm512_set1_epi32(-1); MINHASH_LANES / 16];
    // Each half is then broadcast from memory, which leaves the vector ports to the arithmetic.
    for &[low, high] in bytemuck::cast_slice::<_, [i32; 2]>(features) {
        let low = _mm512_set1_epi32(low);
        let high = _mm512_set1_epi32(high);
        for (least, &multiplier) in minima.iter_mut().zip(&multipliers) {
            let hashes = _mm512_add_epi32(_mm512_mullo_epi32(multiplier, low), high);
            *least = _mm512_min_epu32(*least, hashes);
        }
    }
    cast(minima)
}
