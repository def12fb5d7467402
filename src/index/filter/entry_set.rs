//! A set of a segment's entries, as a list or as a bitmap.

use crate::kernel::set_bits;

/// A set of a segment's entries that is quick to ask.
pub enum EntrySet {
    /// The entries in ascending order.
    Few(Vec<u32>),
    /// A bit for each entry from `first` on.
    Many { first: u32, bitmap: Vec<u64> },
}

impl EntrySet {
    /// `entries` ascend, but may repeat.
    pub fn new(mut entries: Vec<u32>) -> Self {
        entries.dedup();
        let Some(&first) = entries.first() else { return Self::Few(entries) };
        let last = entries[entries.len() - 1];

        // A bitmap is faster, so it may take up to four times the memory of the list.
        let words = (last - first) as usize / 64 + 1;
        if words > 2 * entries.len() {
            return Self::Few(entries);
        }
        let mut bitmap = vec![0; words];
        for entry in entries {
            let offset = entry - first;
            bitmap[offset as usize / 64] |= 1 << (offset % 64);
        }
        Self::Many { first, bitmap }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Few(entries) => entries.len(),
            Self::Many { bitmap, .. } => bitmap.iter().map(|word| word.count_ones() as usize).sum(),
        }
    }

    /// The entries in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        // One type of iterator serves both forms: one of its two halves is empty.
        let (listed, first, bitmap): (&[u32], u32, &[u64]) = match self {
            Self::Few(entries) => (entries, 0, &[]),
            Self::Many { first, bitmap } => (&[], *first, bitmap),
        };
        let words = (first..).step_by(64).zip(bitmap);
        let marked =
            words.flat_map(|(start, &word)| set_bits(word).map(move |bit| start + bit as u32));
        listed.iter().copied().chain(marked)
    }

    #[inline]
    pub fn contains(&self, entry: u32) -> bool {
        match self {
            Self::Few(entries) => entries.binary_search(&entry).is_ok(),
            Self::Many { first, bitmap } => {
                let offset = entry.wrapping_sub(*first);
                bitmap.get(offset as usize / 64).is_some_and(|word| word >> (offset % 64) & 1 == 1)
            }
        }
    }
}
