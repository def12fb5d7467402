//! The ring of bit blocks, and the rule that ties each neighbour of a query to one table.
//!
//! For radius `d`, the blocks get budgets that sum to `d + 1`. Table `t` *owns* a difference of
//! weight `d` if, for every length, the blocks from `t` onward hold fewer errors than their
//! budgets. By the cycle lemma exactly one table does, so a search loses nothing and reports
//! nothing twice. Budgets only grow with the radius, so those of a larger one are a safe filter.
//!
//! The ring of a wide fingerprint covers only its leading bits. That loses nothing: what lies
//! within `d` on all bits lies within `d` on those.

use std::ops::RangeInclusive;

use crate::fingerprint::width::Width;

const MIN_BLOCK_BITS: u32 = 8;
const MAX_BLOCK_BITS: u32 = 32;
const MAX_TABLES: u32 = 128;
/// A ring covers at least so many bits of a fingerprint that has them.
const LEAST_COVERED_BITS: u32 = 256;

/// A fingerprint's bits as a ring of blocks, with one table for each block.
#[derive(Clone, Debug)]
pub(crate) struct Ring {
    width: Width,
    /// The leading bits that the blocks cover.
    bits: u32,
    /// The bits of a key that are in use: all, unless the ring is shorter.
    key_mask: u64,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    /// Counted from the most significant bit.
    start: u32,
    bits: u32,
    /// The bits of its key that come before the ring's end.
    unwrapped: u64,
}

#[inline]
fn leading_mask(bits: u32) -> u64 {
    !u64::MAX.unbounded_shr(bits)
}

impl Width {
    /// Whether an index of this width can have so many [tables](crate::Options::tables).
    pub(crate) fn takes_tables(self, tables: u32) -> bool {
        tables == 0 || Ring::allowed_tables(self).contains(&tables)
    }
}

impl Ring {
    /// The numbers of tables that an index can have, besides none.
    pub fn allowed_tables(width: Width) -> RangeInclusive<u32> {
        let bits = width.bits();
        bits.min(LEAST_COVERED_BITS).div_ceil(MAX_BLOCK_BITS)
            ..=(bits / MIN_BLOCK_BITS).min(MAX_TABLES)
    }

    /// Blocks of 16 bits, up to the number of tables that 256 bits take.
    pub fn default_tables(width: Width) -> u32 {
        width.bits().min(LEAST_COVERED_BITS) / 16
    }

    pub fn new(width: Width, tables: u32) -> Self {
        let bits = width.bits().min(tables * MAX_BLOCK_BITS);
        let block = |table: u32| {
            // The first blocks each take one of the bits that are left over.
            let least = bits / tables;
            let left_over = bits % tables;
            let start = table * least + table.min(left_over);
            Block {
                start,
                bits: least + u32::from(table < left_over),
                unwrapped: leading_mask(bits - start),
            }
        };
        Self { width, bits, key_mask: leading_mask(bits), blocks: (0..tables).map(block).collect() }
    }

    #[inline]
    pub fn width(&self) -> Width {
        self.width
    }

    /// Whether a key holds every bit of its fingerprint.
    #[inline]
    pub fn keys_are_whole(&self) -> bool {
        self.width.bits() <= 64
    }

    pub fn key_bits(&self) -> u32 {
        self.bits.min(64)
    }

    #[inline]
    pub fn tables(&self) -> usize {
        self.blocks.len()
    }

    pub fn block_bits(&self, table: usize) -> u32 {
        self.blocks[table].bits
    }

    /// The first 64 bits of the rotation that starts at block `table`.
    #[inline]
    pub fn key(&self, fingerprint: &[u64], table: usize) -> u64 {
        let Block { start, unwrapped, .. } = self.blocks[table];
        let word = start as usize / 64;
        let high = fingerprint[word];
        let low = fingerprint.get(word + 1).copied().unwrap_or(0);
        let ahead = ((u128::from(high) << 64 | u128::from(low)) << (start % 64) >> 64) as u64;
        let wrapped = fingerprint[0].unbounded_shr(self.bits - start);
        (ahead & unwrapped | wrapped) & self.key_mask
    }

    /// The opposite of [`Self::key`], where [keys are whole](Self::keys_are_whole).
    #[inline]
    pub fn fingerprint(&self, key: u64, table: usize) -> u64 {
        let start = self.blocks[table].start;
        (key >> start | key.unbounded_shl(self.bits - start)) & self.key_mask
    }

    /// The blocks from `table` on, once round the ring, each with its budget for `radius`.
    #[inline]
    fn budgets(&self, radius: u32, table: usize) -> impl Iterator<Item = (usize, u32)> {
        let tables = self.tables() as u32;
        let least = (radius + 1) / tables;
        let left_over = ((radius + 1) % tables) as usize;
        let round = (table..self.tables()).chain(0..table);
        round.map(move |block| (block, least + u32::from(block < left_over)))
    }

    /// An owned difference within `radius` has fewer errors than this in its key's first `length`
    /// bits.
    pub fn budget(&self, radius: u32, table: usize, length: u32) -> u32 {
        let mut covered = 0;
        let mut sum = 0;
        for (block, budget) in self.budgets(radius, table) {
            if covered >= length {
                break;
            }
            covered += self.blocks[block].bits;
            sum += budget;
        }
        sum
    }

    /// Whether `table` can own a difference within `radius` whose key is `key_difference`.
    #[inline]
    pub fn may_own(&self, radius: u32, table: usize, key_difference: u64) -> bool {
        let mut covered = 0;
        let mut sum = 0;
        for (block, budget) in self.budgets(radius, table) {
            covered += self.blocks[block].bits;
            sum += budget;
            let errors = (key_difference >> 64u32.saturating_sub(covered)).count_ones();
            if errors >= sum {
                return false;
            }
            if covered >= 64 {
                break;
            }
        }
        true
    }

    /// The set bits of `difference` in one block.
    #[inline]
    pub fn errors_in(&self, difference: &[u64], block: usize) -> u32 {
        (self.key(difference, block) >> (64 - self.blocks[block].bits)).count_ones()
    }

    /// Whether `table` is the one that owns `difference`, which has `distance` bits set.
    #[inline]
    pub fn owns(&self, table: usize, difference: &[u64], distance: u32) -> bool {
        // The tables past the distance have no budget.
        if table > distance as usize {
            return false;
        }
        let errors_in = |block| self.errors_in(difference, block);
        let on_ring = if self.bits == self.width.bits() {
            distance
        } else {
            (0..self.tables()).map(errors_in).sum()
        };

        let mut errors = 0;
        let mut sum = 0;
        self.budgets(on_ring, table).all(|(block, budget)| {
            errors += errors_in(block);
            sum += budget;
            errors < sum
        })
    }
}

/// Every value of `bits` bits with exactly `ones` of them set, ascending.
#[inline]
pub(crate) fn masks(bits: u32, ones: u32) -> impl Iterator<Item = u32> {
    let end = 1u64 << bits;
    let mut next = if ones > bits { end } else { (1 << ones) - 1 };
    std::iter::from_fn(move || {
        let mask = next;
        if mask >= end {
            return None;
        }
        // Gosper's hack: the lowest run of ones carries one bit up, and its others drop to the bottom.
        let carried = mask + (mask & mask.wrapping_neg());
        next = match mask {
            0 => end,
            _ => carried | (mask ^ carried) >> (2 + mask.trailing_zeros()),
        };
        Some(mask as u32)
    })
}

/// How many values [`masks`] yields.
pub(crate) fn choose(bits: u32, ones: u32) -> f64 {
    if ones > bits {
        return 0.0;
    }
    (0..ones).fold(1.0, |ways, chosen| ways * f64::from(bits - chosen) / f64::from(chosen + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_start_of_the_rotated_ring() {
        let mut rng = fastrand::Rng::with_seed(22);
        for bits in (32..=520).step_by(8).chain([4096]) {
            let width = Width::new(bits).unwrap();
            let bytes: Vec<u8> = (0..bits / 8).map(|_| rng.u8(..)).collect();
            let bit = |index: u32| u64::from(bytes[index as usize / 8] >> (7 - index % 8) & 1);
            for ring in Ring::allowed_tables(width).map(|tables| Ring::new(width, tables)) {
                let table = rng.usize(..ring.tables());
                let rotated = |index| bit((ring.blocks[table].start + index) % ring.bits);
                let expected =
                    (0..ring.key_bits()).map(|index| rotated(index) << (63 - index)).sum::<u64>();
                let check = |words: &[u64]| {
                    assert_eq!(ring.key(words, table), expected, "{ring:?}, table {table}");
                    Ok(())
                };
                width.with_words(&bytes, check).unwrap();
            }
        }
    }

    #[test]
    fn exactly_one_table_owns_each_difference_and_no_filter_rejects_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in [32, 40, 64, 72, 128, 256, 384, 4096] {
            let width = Width::new(bits).unwrap();
            for tables in Ring::allowed_tables(width).step_by(1 + bits as usize / 300) {
                let ring = Ring::new(width, tables);
                for _ in 0..300 {
                    let mut difference = vec![0u64; width.words()];
                    let span = rng.usize(1..=bits as usize);
                    for _ in 0..rng.u32(0..2 * bits) >> rng.u32(0..6) {
                        let bit = rng.usize(0..span);
                        difference[bit / 64] |= 1 << 63 >> (bit % 64);
                    }
                    let distance = difference.iter().map(|word| word.count_ones()).sum();
                    let owners: Vec<_> = (0..ring.tables())
                        .filter(|&table| ring.owns(table, &difference, distance))
                        .collect();
                    assert_eq!(owners.len(), 1, "{bits} bits, {tables} tables, {difference:x?}");

                    let key = ring.key(&difference, owners[0]);
                    let radius = rng.u32(distance..=bits);
                    let length = rng.u32(1..=64);
                    assert!(ring.may_own(radius, owners[0], key));
                    assert!(
                        (key >> (64 - length)).count_ones()
                            < ring.budget(radius, owners[0], length)
                    );
                }
            }
        }
    }

    /// A looser filter would lose no answer, only time.
    #[test]
    fn the_filters_pass_no_more_than_a_table_owns() {
        let mut rng = fastrand::Rng::with_seed(2);
        let width = Width::new(64).unwrap();
        for ring in Ring::allowed_tables(width).map(|tables| Ring::new(width, tables)) {
            for _ in 0..300 {
                let difference = (0..rng.u8(1..5)).fold(u64::MAX, |bits, _| bits & rng.u64(..));
                let radius = difference.count_ones();
                let tables = 0..ring.tables();
                for table in tables.clone() {
                    assert_eq!(
                        ring.may_own(radius, table, ring.key(&[difference], table)),
                        ring.owns(table, &[difference], radius)
                    );
                }
                let of_first_block = |table| ring.budget(radius, table, ring.block_bits(table));
                assert_eq!(tables.map(of_first_block).sum::<u32>(), radius + 1);
            }
        }
    }

    #[test]
    fn masks_are_all_values_of_that_weight() {
        for bits in 0..10 {
            for weight in 0..12 {
                let expected: Vec<u32> =
                    (0..1u32 << bits).filter(|mask| mask.count_ones() == weight).collect();
                assert_eq!(masks(bits, weight).collect::<Vec<_>>(), expected);
                assert_eq!(choose(bits, weight), expected.len() as f64);
            }
        }
    }
}
