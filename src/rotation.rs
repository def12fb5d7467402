//! The ring of bit blocks, and the rule that ties each neighbour of a query to one table.
//!
//! For radius `d`, the blocks get budgets that sum to `d + 1`. Table `t` *owns* a difference of
//! weight `d` if, for every length, the blocks from `t` onward hold fewer errors than their
//! budgets. By the cycle lemma exactly one table does, so a search loses nothing and reports
//! nothing twice. Budgets only grow with the radius, so those of a larger one are a safe filter.

use std::ops::RangeInclusive;

use crate::fingerprint::Words;

#[derive(Clone, Debug)]
pub(crate) struct Ring {
    bits: u32,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    /// Counted from the most significant bit.
    start: u32,
    width: u32,
}

impl Ring {
    /// The numbers of tables that give blocks of 8 to 32 bits.
    pub fn allowed_tables(bits: u32) -> RangeInclusive<u32> {
        bits / 32..=bits / 8
    }

    pub fn new(bits: u32, tables: u32) -> Self {
        let (width, wider) = (bits / tables, bits % tables);
        let block =
            |t: u32| Block { start: t * width + t.min(wider), width: width + u32::from(t < wider) };
        Self { bits, blocks: (0..tables).map(block).collect() }
    }

    pub fn bits(&self) -> u32 {
        self.bits
    }

    pub fn words(&self) -> usize {
        self.bits as usize / 64
    }

    pub fn tables(&self) -> usize {
        self.blocks.len()
    }

    pub fn block_width(&self, table: usize) -> u32 {
        self.blocks[table].width
    }

    /// The first 64 bits of the rotation that starts at block `table`.
    #[inline]
    pub fn key(&self, fingerprint: &Words, table: usize) -> u64 {
        let start = self.blocks[table].start;
        let word = start as usize / 64;
        let high = fingerprint[word & 3];
        let low = fingerprint[(word + 1) & (self.words() - 1) & 3];
        ((u128::from(high) << 64 | u128::from(low)) << (start % 64) >> 64) as u64
    }

    /// The inverse of [`Self::key`] for 64-bit fingerprints, whose keys hold every bit.
    #[inline]
    pub fn unrotate(&self, key: u64, table: usize) -> Words {
        [key.rotate_right(self.blocks[table].start), 0, 0, 0]
    }

    /// The blocks from `table` on, once round the ring, each with its budget for `radius`.
    #[inline]
    fn budgets(&self, radius: u32, table: usize) -> impl Iterator<Item = (usize, u32)> {
        let tables = self.tables() as u32;
        let (share, extra) = ((radius + 1) / tables, ((radius + 1) % tables) as usize);
        let round = (table..self.tables()).chain(0..table);
        round.map(move |block| (block, share + u32::from(block < extra)))
    }

    /// An owned difference within `radius` has fewer errors than this in its key's first `length`
    /// bits.
    pub fn budget(&self, radius: u32, table: usize, length: u32) -> u32 {
        let (mut covered, mut sum) = (0, 0);
        for (block, budget) in self.budgets(radius, table) {
            if covered >= length {
                break;
            }
            covered += self.blocks[block].width;
            sum += budget;
        }
        sum
    }

    /// Whether `table` can own a difference within `radius` whose key is `key_difference`.
    #[inline]
    pub fn may_own(&self, radius: u32, table: usize, key_difference: u64) -> bool {
        let (mut covered, mut sum) = (0, 0);
        for (block, budget) in self.budgets(radius, table) {
            covered += self.blocks[block].width;
            sum += budget;
            if (key_difference >> 64u32.saturating_sub(covered)).count_ones() >= sum {
                return false;
            }
            if covered >= 64 {
                break;
            }
        }
        true
    }

    /// Whether `table` is the one that owns `difference`, which has `distance` bits set.
    #[inline]
    pub fn owns(&self, table: usize, difference: &Words, distance: u32) -> bool {
        let (mut errors, mut sum) = (0, 0);
        self.budgets(distance, table).all(|(block, budget)| {
            errors += (self.key(difference, block) >> (64 - self.blocks[block].width)).count_ones();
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
    (0..ones).fold(1.0, |ways, i| ways * f64::from(bits - i) / f64::from(i + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fingerprint::{WIDTHS, ones};

    #[test]
    fn exactly_one_table_owns_each_difference_and_no_filter_rejects_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in WIDTHS {
            for tables in Ring::allowed_tables(bits) {
                let ring = Ring::new(bits, tables);
                for _ in 0..300 {
                    let mut difference = [0; 4];
                    let span = rng.usize(1..=bits as usize);
                    for _ in 0..rng.u32(0..2 * bits) >> rng.u32(0..6) {
                        let bit = rng.usize(0..span);
                        difference[bit / 64] |= 1 << (bit % 64);
                    }
                    let distance = ones(&difference);
                    let owners: Vec<_> = (0..ring.tables())
                        .filter(|&t| ring.owns(t, &difference, distance))
                        .collect();
                    assert_eq!(owners.len(), 1, "{bits} bits, {tables} tables, {difference:x?}");

                    let key = ring.key(&difference, owners[0]);
                    let (radius, length) = (rng.u32(distance..=bits), rng.u32(1..=64));
                    assert!(ring.may_own(radius, owners[0], key));
                    assert!(
                        (key >> (64 - length)).count_ones()
                            < ring.budget(radius, owners[0], length)
                    );
                }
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
