/// A set of serials, quick to ask.
#[derive(Default)]
pub struct SerialSet {
    sorted: Vec<u64>,
    /// A bit for each serial from the first on; empty if that would be far larger than the list.
    bitmap: Vec<u64>,
}

impl SerialSet {
    pub fn new(mut sorted: Vec<u64>) -> Self {
        sorted.sort_unstable();
        sorted.dedup();
        let mut bitmap = Vec::new();
        if let (Some(&first), Some(&last)) = (sorted.first(), sorted.last())
            && (last - first) / 64 < 2 * sorted.len() as u64
        {
            bitmap.resize(((last - first) / 64) as usize + 1, 0);
            for offset in sorted.iter().map(|serial| serial - first) {
                bitmap[(offset / 64) as usize] |= 1 << (offset % 64);
            }
        }
        Self { sorted, bitmap }
    }

    /// Ascending.
    pub fn as_slice(&self) -> &[u64] {
        &self.sorted
    }

    #[inline]
    pub fn contains(&self, serial: u64) -> bool {
        if self.bitmap.is_empty() {
            return self.sorted.binary_search(&serial).is_ok();
        }
        let offset = serial.wrapping_sub(self.sorted[0]);
        let word = usize::try_from(offset / 64).ok().and_then(|word| self.bitmap.get(word));
        word.is_some_and(|word| word >> (offset % 64) & 1 == 1)
    }
}
