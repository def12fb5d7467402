/// A set of rows, quick to ask.
pub struct RowSet {
    /// Ascending.
    pub rows: Vec<u32>,
    /// A bit for each row from the first on; empty if that would be far larger than the list.
    bitmap: Vec<u64>,
}

impl RowSet {
    /// `rows` ascend, but may repeat.
    pub fn new(mut rows: Vec<u32>) -> Self {
        rows.dedup();
        let mut bitmap = Vec::new();
        if let (Some(&first), Some(&last)) = (rows.first(), rows.last())
            && (last - first) as usize / 64 < 2 * rows.len()
        {
            bitmap.resize((last - first) as usize / 64 + 1, 0);
            for offset in rows.iter().map(|row| row - first) {
                bitmap[offset as usize / 64] |= 1 << (offset % 64);
            }
        }
        Self { rows, bitmap }
    }

    pub fn contains(&self, row: u32) -> bool {
        if self.bitmap.is_empty() {
            return self.rows.binary_search(&row).is_ok();
        }
        let offset = row.wrapping_sub(self.rows[0]);
        self.bitmap.get(offset as usize / 64).is_some_and(|word| word >> (offset % 64) & 1 == 1)
    }
}
