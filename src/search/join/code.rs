//! The masks of one part: a linear code over its bits.
//!
//! Each bit gets a *column* of b binary digits, where b is the part's budget. Each non-zero *vector* of
//! b digits gives a mask: the bits whose column has an odd product with it. The columns of fewer than b
//! errors cannot span the space, so some vector is orthogonal to them all, and its mask has no error.
//! Any columns are exact. Good ones leave no mask with few bits, whose buckets would be large.

use crate::kernel::set_bits;

/// A part has 2 to this power of masks at most, less one.
pub const MOST_BUDGET: u32 = 10;
/// How often each column is chosen, given all the others.
const ROUNDS: usize = 4;

/// A bit for each of the vectors that lack the last digit.
type Vectors = [u64; 1 << (MOST_BUDGET - 1 - 6)];

pub struct Code {
    /// Of one word.
    pub bits: u64,
    pub budget: u32,
    columns: [u16; 64],
    /// For each bit, the vectors whose masks have it; and for no bit, none.
    spoiled: [Vectors; 65],
}

fn is_odd(column: u16, vector: usize) -> bool {
    (usize::from(column) & vector).count_ones() % 2 == 1
}

impl Code {
    /// `agreement` has, for each bit of the word, the chance that two fingerprints agree in it.
    pub fn new(bits: u64, budget: u32, agreement: &[f64; 64]) -> Self {
        // For each mask, the chance that two fingerprints agree in all of it.
        let mut chances = vec![1.0; 1 << budget];
        let parities =
            Vec::from_iter((0..1usize << budget).map(|both| both.count_ones() as u8 % 2));
        let scale = |chances: &mut [f64], column: u16, factor: f64| {
            for (vector, chance) in chances.iter_mut().enumerate() {
                *chance *= [1.0, factor][usize::from(parities[usize::from(column) & vector])];
            }
        };
        // A bit does most good in the masks that select worst so far, so the best bits come first.
        let mut order = Vec::from_iter(set_bits(bits));
        order.sort_by(|&a, &b| agreement[a].total_cmp(&agreement[b]));
        let mut columns = [0; 64];
        for &bit in order.iter().cycle().take(ROUNDS * order.len()) {
            scale(&mut chances, columns[bit], 1.0 / agreement[bit]);
            columns[bit] = best_column(&chances);
            scale(&mut chances, columns[bit], agreement[bit]);
        }

        let mut spoiled = [Vectors::default(); 65];
        for bit in set_bits(bits) {
            for vector in (0..1 << (budget - 1)).filter(|&vector| is_odd(columns[bit], vector)) {
                spoiled[bit][vector / 64] |= 1 << (vector % 64);
            }
        }
        Self { bits, budget, columns, spoiled }
    }

    pub fn vectors(&self) -> std::ops::Range<usize> {
        1..1 << self.budget
    }

    pub fn mask(&self, vector: usize) -> u64 {
        let chosen = set_bits(self.bits).filter(|&bit| is_odd(self.columns[bit], vector));
        chosen.fold(0, |mask, bit| mask | 1 << bit)
    }

    /// The vectors with fewer digits than `vector`, which has an error-free mask. If any lower vector has
    /// one too, then so has one of these, since the sum of two such vectors is another.
    pub fn shorter_vectors(vector: usize) -> Shorter {
        let mut vectors = Vectors::default();
        (1..1 << vector.ilog2()).for_each(|other: usize| vectors[other / 64] |= 1 << (other % 64));
        Shorter(vectors)
    }

    /// Whether each of those vectors' masks has one of `errors`, which are fewer than the budget.
    #[inline(always)]
    pub fn spoils_all(&self, shorter: &Shorter, errors: u64) -> bool {
        let (mut unspoiled, mut rest) = (shorter.0, errors & self.bits);
        for _ in 1..self.budget {
            let spoiled = &self.spoiled[rest.trailing_zeros() as usize];
            unspoiled.iter_mut().zip(spoiled).for_each(|(left, spoiled)| *left &= !spoiled);
            rest &= rest.wrapping_sub(1);
        }
        unspoiled.iter().fold(0, |any, word| any | word) == 0
    }
}

/// See [`Code::shorter_vectors`].
pub struct Shorter(Vectors);

/// The column whose masks have the greatest sum of `chances`. One Walsh–Hadamard transform gives, for
/// every column, the sum of the other masks less that of its own.
fn best_column(chances: &[f64]) -> u16 {
    let mut sums = chances.to_vec();
    for half in (0..chances.len().ilog2()).map(|digit| 1 << digit) {
        for both in sums.chunks_exact_mut(2 * half) {
            let (even, odd) = both.split_at_mut(half);
            for (even, odd) in even.iter_mut().zip(odd) {
                (*even, *odd) = (*even + *odd, *even - *odd);
            }
        }
    }
    (1..sums.len()).min_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(1) as u16
}
