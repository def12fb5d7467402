use crate::kernel::set_bits;

/// A set of a segment's entries, quick to ask.
pub enum EntrySet {
    /// Ascending.
    Few(Vec<u32>),
    /// A bit for each entry from the first on.
    Many(u32, Vec<u64>),
}

impl EntrySet {
    /// `entries` ascend, but may repeat.
    pub fn new(mut entries: Vec<u32>) -> Self {
        entries.dedup();
        match (entries.first(), entries.last()) {
            (Some(&first), Some(&last)) if (last - first) as usize / 64 < 2 * entries.len() => {
                let mut bitmap = vec![0; (last - first) as usize / 64 + 1];
                for offset in entries.iter().map(|entry| entry - first) {
                    bitmap[offset as usize / 64] |= 1 << (offset % 64);
                }
                Self::Many(first, bitmap)
            }
            _ => Self::Few(entries),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Few(entries) => entries.len(),
            Self::Many(_, bitmap) => bitmap.iter().map(|word| word.count_ones() as usize).sum(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let (listed, first, bitmap): (&[u32], _, &[u64]) = match self {
            Self::Few(entries) => (entries, 0, &[]),
            Self::Many(first, bitmap) => (&[], *first, bitmap),
        };
        let of_word = |(start, &word): (u32, _)| set_bits(word).map(move |bit| start + bit as u32);
        listed.iter().copied().chain((first..).step_by(64).zip(bitmap).flat_map(of_word))
    }

    #[inline]
    pub fn contains(&self, entry: u32) -> bool {
        match self {
            Self::Few(entries) => entries.binary_search(&entry).is_ok(),
            Self::Many(first, bitmap) => {
                let offset = entry.wrapping_sub(*first);
                bitmap.get(offset as usize / 64).is_some_and(|word| word >> (offset % 64) & 1 == 1)
            }
        }
    }
}
