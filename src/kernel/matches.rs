//! What a kernel looks for, and what it finds.

/// Matches the tags that differ from `tag` in at most `tag_errors` bits, which is at most 32.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern {
    pub tag: u32,
    pub tag_errors: u8,
    /// The errors allowed in the tag's first byte. The caller may use it to pass fewer tags.
    pub first_byte_errors: u8,
    /// Tells the caller whose match it is.
    pub label: u16,
}

/// A pattern's label, and the index of a tag that it matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Survivor {
    pub label: u16,
    pub index: u32,
}

/// A scanned fingerprint within the radius, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Near {
    pub index: u32,
    pub distance: u32,
}

/// The indices of the set bits of `mask`, ascending.
#[inline]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// Records the tags from `first` on whose bits are set in `mask`.
#[inline]
pub fn push_survivors(pattern: &Pattern, first: usize, mask: u64, out: &mut Vec<Survivor>) {
    for lane in set_bits(mask) {
        out.push(Survivor { label: pattern.label, index: (first + lane) as u32 });
    }
}

/// Records the fingerprints from `first` on whose bits are set in `mask`, but none of the padding
/// from `count` on.
#[inline]
pub fn push_near(distances: &[u64], first: usize, count: usize, mask: u64, out: &mut Vec<Near>) {
    for lane in set_bits(mask).take_while(|lane| first + lane < count) {
        out.push(Near { index: (first + lane) as u32, distance: distances[lane] as u32 });
    }
}
