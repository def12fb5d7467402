//! Chooses the instruction set for the text recipes' loops.

use super::portable::{self, MINHASH_LANES};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};
use crate::kernel::dispatch::Kernel;

impl Kernel {
    /// A bit for each byte that is an ASCII letter or digit, or is beyond ASCII.
    #[inline]
    pub(crate) fn word_mask(self, bytes: &[u8; 64]) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            // SAFETY: `has_avx2` proves that the CPU has AVX2 and POPCNT.
            return unsafe { avx2::word_mask(bytes) };
        }
        portable::word_mask(bytes)
    }

    /// For each multiplier, the least of `multiplier × low half + high half` over the features.
    #[inline]
    pub(crate) fn min_hashes(
        self,
        features: &[u64],
        multipliers: &[u32; MINHASH_LANES],
    ) -> [u32; MINHASH_LANES] {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512() {
            // SAFETY: `has_avx512` proves that the CPU has AVX-512F.
            return unsafe { avx512::min_hashes(features, multipliers) };
        } else if self.has_avx2() {
            // SAFETY: `has_avx2` proves that the CPU has AVX2 and POPCNT.
            return unsafe { avx2::min_hashes(features, multipliers) };
        }
        portable::min_hashes(features, multipliers)
    }

    /// The distance of two fingerprints that are in no panel.
    #[inline]
    #[cfg_attr(not(feature = "dedup"), allow(dead_code))]
    pub(crate) fn distance(self, a: &[u64], b: &[u64]) -> u32 {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            // SAFETY: `has_avx2` proves that the CPU has AVX2 and POPCNT.
            return unsafe { avx2::distance(a, b) };
        }
        portable::distance(a, b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_equals_the_plain_loops() {
        let mut rng = fastrand::Rng::with_seed(26);
        for round in 0..300 {
            let bytes = std::array::from_fn(|_| rng.u8(..) >> (round % 2));
            let multipliers = std::array::from_fn(|_| rng.u32(..));
            let words = Vec::from_iter((0..2 * round).map(|_| rng.u64(..)));
            let (a, b) = words.split_at(round);
            for kernel in Kernel::available() {
                assert_eq!(kernel.word_mask(&bytes), portable::word_mask(&bytes));
                assert_eq!(
                    kernel.min_hashes(a, &multipliers),
                    portable::min_hashes(a, &multipliers)
                );
                assert_eq!(kernel.distance(a, b), portable::distance(a, b));
            }
        }
    }
}
