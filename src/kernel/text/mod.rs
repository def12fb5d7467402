//! The inner loops of the text recipes. A CPU with AVX-512 runs those for AVX2, except for MinHash.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dispatch;
mod portable;

pub(crate) use portable::MINHASH_LANES;
