//! Chooses the instruction set.

use std::fmt;

use super::matches::{Near, Pattern, Survivor};
#[cfg(target_arch = "aarch64")]
use super::neon;
use super::octets::{Comparisons, Meeting};
use super::panel::Panel;
use super::planes::{Passed, Screen};
use super::portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};

/// A popcount implementation that this CPU can run. The default is the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(InstructionSet);

/// Private, so that holding a `Kernel` proves that the CPU has its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Kernel {
    /// The kernels that this CPU supports, fastest first. Each displays as `avx512`, `avx2`,
    /// `neon` or `portable`.
    pub fn available() -> impl Iterator<Item = Self> {
        let support = [
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, avx512::is_supported() && avx2::is_supported()),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, avx2::is_supported()),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, neon::is_supported()),
            (InstructionSet::Portable, true),
        ];
        support.into_iter().filter_map(|(set, is_supported)| is_supported.then_some(Self(set)))
    }

    #[cfg(all(feature = "text", target_arch = "x86_64"))]
    #[inline]
    pub(super) fn has_avx2(self) -> bool {
        self.0 != InstructionSet::Portable
    }

    #[cfg(all(feature = "text", target_arch = "x86_64"))]
    #[inline]
    pub(super) fn has_avx512(self) -> bool {
        self.0 == InstructionSet::Avx512
    }

    /// Rough nanoseconds to compare one 64-bit word that is in cache, for the planner.
    pub(crate) fn word_cost(self) -> f64 {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => 0.06,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => 0.2,
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => 0.3,
            InstructionSet::Portable => 0.8,
        }
    }

    /// The same for two words in [`Self::compare`].
    pub(crate) fn comparison_cost(self) -> f64 {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => 0.045,
            _ => self.word_cost() * 0.8,
        }
    }

    /// Appends every match of a pattern with a tag, in no promised order.
    #[inline]
    pub(crate) fn sift(self, tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
        match self.0 {
            // SAFETY: this variant is only made after `avx512::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::sift(tags, patterns, out) },
            // SAFETY: this variant is only made after `avx2::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::sift(tags, patterns, out) },
            // SAFETY: this variant is only made after `neon::is_supported`.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::sift(tags, patterns, out) },
            InstructionSet::Portable => portable::sift(tags, patterns, out),
        }
    }

    /// Appends the words that meet.
    pub(crate) fn compare(self, work: &Comparisons, out: &mut Vec<Meeting>) {
        match self.0 {
            // SAFETY: this variant is only made after `avx512::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::compare(work, out) },
            // SAFETY: this variant is only made after `avx2::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::compare(work, out) },
            // Every such CPU has NEON, so the compiler makes use of it by itself.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => portable::compare(work, out),
            InstructionSet::Portable => portable::compare(work, out),
        }
    }

    /// Runs plain `work` with this kernel's instructions at the compiler's disposal, popcount among them.
    #[inline(always)]
    pub(crate) fn with_instructions<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.0 != InstructionSet::Portable {
            // SAFETY: both other variants are only made after `avx2::is_supported`.
            return unsafe { avx2::with_instructions(work) };
        }
        work()
    }

    /// The words in one plane of fingerprints of so many `words`: two vectors if all planes then fit the
    /// CPU's first cache, and else one.
    pub(super) fn plane_words(self, words: usize) -> usize {
        match (self.0, words) {
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, ..=4) => 16,
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, _) | (InstructionSet::Avx2, ..=4) => 8,
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, _) => 4,
            _ => 2,
        }
    }

    /// Lists the queries of `screen` that may have a row in `tile`.
    pub(super) fn screen(self, screen: &mut Screen, tile: Panel, out: &mut Vec<Passed>) {
        match self.0 {
            // SAFETY: this variant is only made after `avx512::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::screen(screen, tile, out) },
            // SAFETY: this variant is only made after `avx2::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::screen(screen, tile, out) },
            // SAFETY: this variant is only made after `neon::is_supported`.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::screen(screen, tile, out) },
            InstructionSet::Portable => portable::screen(screen, tile, out),
        }
    }

    /// Appends every fingerprint within `radius` of `query`, in order.
    #[inline]
    pub(crate) fn scan(self, panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
        match query.len() {
            1 => self.scan_words::<1>(panel, query, radius, out),
            2 => self.scan_words::<2>(panel, query, radius, out),
            4 => self.scan_words::<4>(panel, query, radius, out),
            _ => self.scan_words::<0>(panel, query, radius, out),
        }
    }

    /// `WORDS` is the query's length where a loop that is unrolled for it pays, and else 0.
    #[inline]
    fn scan_words<const WORDS: usize>(
        self,
        panel: Panel,
        query: &[u64],
        radius: u32,
        out: &mut Vec<Near>,
    ) {
        match self.0 {
            // SAFETY: this variant is only made after `avx512::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::scan::<WORDS>(panel, query, radius, out) },
            // SAFETY: this variant is only made after `avx2::is_supported`.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::scan::<WORDS>(panel, query, radius, out) },
            // SAFETY: this variant is only made after `neon::is_supported`.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::scan::<WORDS>(panel, query, radius, out) },
            InstructionSet::Portable => portable::scan::<WORDS>(panel, query, radius, out),
        }
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::available().next().unwrap_or(Self(InstructionSet::Portable))
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => "neon",
            InstructionSet::Portable => "portable",
        })
    }
}
