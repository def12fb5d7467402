//! XOR, popcount and compare, once per instruction set.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;
#[cfg(test)]
mod tests;

use std::fmt;

use crate::fingerprint::Words;

/// A popcount implementation that this CPU can run. The default is the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Isa);

/// Private, so that holding a `Kernel` proves that the CPU has its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

/// Matches the tags that differ from `tag` in at most `limit` bits, which is at most 32.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needle {
    pub tag: u32,
    pub limit: u8,
    /// The errors allowed in the tag's first byte. The caller may use it to pass fewer tags.
    pub slack: u8,
    /// Tells the caller whose match it is.
    pub label: u16,
}

/// A needle's label, and the position of a tag that it matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Survivor {
    pub label: u16,
    pub index: u32,
}

/// A scanned fingerprint within the radius, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Near {
    pub index: u32,
    pub distance: u32,
}

/// Fingerprints by column: plane `w` holds word `w` of each. Planes past the width are empty.
pub(crate) type Planes<'a> = [&'a [u64]; 4];

impl Kernel {
    /// The kernels that this CPU supports, fastest first. Each displays as `avx512`, `avx2` or
    /// `portable`.
    pub fn available() -> impl Iterator<Item = Self> {
        let support = [
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, avx512::is_supported()),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2, avx2::is_supported()),
            (Isa::Portable, true),
        ];
        support.into_iter().filter_map(|(isa, supported)| supported.then_some(Self(isa)))
    }

    /// Rough nanoseconds to compare one 64-bit word that is in cache, for the planner.
    pub(crate) fn word_cost(self) -> f64 {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => 0.08,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => 0.2,
            Isa::Portable => 0.8,
        }
    }

    /// Appends every match of a needle with a tag, in no promised order.
    #[inline]
    pub(crate) fn sift(self, tags: &[u32], needles: &[Needle], out: &mut Vec<Survivor>) {
        match self.0 {
            // SAFETY: this variant is only made after `avx512::is_supported`.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { avx512::sift(tags, needles, out) },
            // SAFETY: this variant is only made after `avx2::is_supported`.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { avx2::sift(tags, needles, out) },
            Isa::Portable => portable::sift(tags, needles, out),
        }
    }

    /// Appends every fingerprint within `radius` of `query`, in order.
    pub(crate) fn scan(self, planes: &Planes, query: &Words, radius: u32, out: &mut Vec<Near>) {
        match *planes {
            [a, [], ..] => self.scan_width([a], query, radius, out),
            [a, b, [], _] => self.scan_width([a, b], query, radius, out),
            all => self.scan_width(all, query, radius, out),
        }
    }

    fn scan_width<const W: usize>(
        self,
        planes: [&[u64]; W],
        query: &Words,
        radius: u32,
        out: &mut Vec<Near>,
    ) {
        let scanned = match self.0 {
            // SAFETY: this variant is only made after `avx512::is_supported`.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { avx512::scan(planes, query, radius, out) },
            // SAFETY: this variant is only made after `avx2::is_supported`.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { avx2::scan(planes, query, radius, out) },
            Isa::Portable => 0,
        };
        portable::scan(planes, scanned, query, radius, out);
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::available().next().unwrap_or(Self(Isa::Portable))
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => "avx2",
            Isa::Portable => "portable",
        })
    }
}

/// Asks the CPU to start loading `items`.
#[inline]
pub(crate) fn prefetch<T>(items: &[T]) {
    items.iter().step_by(64 / size_of::<T>()).for_each(prefetch_one);
    items.last().into_iter().for_each(prefetch_one);
}

/// Asks the CPU to start loading the cache line of `item`.
#[inline]
pub(crate) fn prefetch_one<T>(item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}

/// The positions of the set bits of `mask`, ascending.
#[inline]
fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// Records the tags from `first` on whose bits are set in `mask`.
#[inline]
fn push_survivors(needle: &Needle, first: usize, mask: u64, out: &mut Vec<Survivor>) {
    for lane in set_bits(mask) {
        out.push(Survivor { label: needle.label, index: (first + lane) as u32 });
    }
}
