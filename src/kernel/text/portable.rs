//! The text recipes' loops for any CPU, which the others must equal.

/// MinHashes that are worked out together: with their multipliers, they fill AVX2's registers.
pub const MINHASH_LANES: usize = 48;

pub fn word_mask(bytes: &[u8; 64]) -> u64 {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    bytes.iter().rfold(0, |mask, byte| mask << 1 | u64::from(is_in_word(byte)))
}

pub fn min_hashes(features: &[u64], multipliers: &[u32; MINHASH_LANES]) -> [u32; MINHASH_LANES] {
    let mut minima = [u32::MAX; MINHASH_LANES];
    for &feature in features {
        for (least, multiplier) in minima.iter_mut().zip(multipliers) {
            let hash = multiplier.wrapping_mul(feature as u32).wrapping_add((feature >> 32) as u32);
            *least = hash.min(*least);
        }
    }
    minima
}

#[inline(always)]
pub fn distance(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum()
}
