//! The masks of one stripe: a linear code over its bits.
//!
//! Each bit gets a *label* of b binary digits, where b is the stripe's budget. Each non-zero *vector* of
//! b digits gives a mask: the bits whose label has an odd product with it. The labels of fewer than b
//! errors cannot span the space, so some vector is orthogonal to them all, and its mask has no error.
//! Any labels are exact. Good ones leave no mask with few bits, whose buckets would be large.

use crate::kernel::set_bits;

/// A stripe has 2 to this power of masks at most, less one.
pub const MOST_BUDGET: u32 = 10;
/// How often each label is chosen, given all the others.
const ROUNDS: usize = 4;

/// A bit for each of the vectors that lack the last digit.
type Vectors = [u64; 1 << (MOST_BUDGET - 1 - 6)];

/// The labels of one stripe's bits.
pub struct Code {
    /// The stripe's bits, which all lie in one word.
    pub bits: u64,
    pub budget: u32,
    labels: [u16; 64],
    /// For each bit, the vectors whose masks have it. The last stands for no bit, and has none.
    spoiled: [Vectors; 65],
}

/// Whether the product of a label and a vector is odd.
fn is_odd(label: u16, vector: usize) -> bool {
    (usize::from(label) & vector).count_ones() % 2 == 1
}

impl Code {
    /// `agreement` has, for each bit of the word, the chance that two fingerprints agree in it.
    pub fn new(bits: u64, budget: u32, agreement: &[f64; 64]) -> Self {
        let labels = choose_labels(bits, budget, agreement);
        let mut spoiled = [Vectors::default(); 65];
        for bit in set_bits(bits) {
            for vector in (0..1 << (budget - 1)).filter(|&vector| is_odd(labels[bit], vector)) {
                spoiled[bit][vector / 64] |= 1 << (vector % 64);
            }
        }
        Self { bits, budget, labels, spoiled }
    }

    pub fn vectors(&self) -> std::ops::Range<usize> {
        1..1 << self.budget
    }

    pub fn mask(&self, vector: usize) -> u64 {
        let chosen = set_bits(self.bits).filter(|&bit| is_odd(self.labels[bit], vector));
        chosen.fold(0, |mask, bit| mask | 1 << bit)
    }

    /// The vectors with fewer digits than `vector`, which has an error-free mask. If any lower vector has
    /// one too, then so has one of these, since the sum of two such vectors is another.
    pub fn shorter_vectors(vector: usize) -> ShorterVectors {
        let mut vectors = Vectors::default();
        (1..1 << vector.ilog2()).for_each(|other: usize| vectors[other / 64] |= 1 << (other % 64));
        ShorterVectors(vectors)
    }

    /// Whether each of those vectors' masks has one of `errors`, which are fewer than the budget.
    #[inline(always)]
    pub fn spoils_all(&self, shorter: &ShorterVectors, errors: u64) -> bool {
        let mut unspoiled = shorter.0;
        let mut rest = errors & self.bits;
        for _ in 1..self.budget {
            let spoiled = &self.spoiled[rest.trailing_zeros() as usize];
            unspoiled.iter_mut().zip(spoiled).for_each(|(left, spoiled)| *left &= !spoiled);
            rest &= rest.wrapping_sub(1);
        }
        unspoiled.iter().fold(0, |any, word| any | word) == 0
    }
}

/// See [`Code::shorter_vectors`].
pub struct ShorterVectors(Vectors);

/// Gives each bit, in several rounds, the label that does most good beside those of the others.
fn choose_labels(bits: u64, budget: u32, agreement: &[f64; 64]) -> [u16; 64] {
    // For each mask, the chance that two fingerprints agree in all of it.
    let mut chances = vec![1.0; 1 << budget];
    let parities = Vec::from_iter((0..1usize << budget).map(|both| both.count_ones() as u8 % 2));
    let scale = |chances: &mut [f64], label: u16, factor: f64| {
        for (vector, chance) in chances.iter_mut().enumerate() {
            *chance *= [1.0, factor][usize::from(parities[usize::from(label) & vector])];
        }
    };

    // A bit does most good in the masks that select worst so far, so the best bits come first.
    let mut order = Vec::from_iter(set_bits(bits));
    order.sort_by(|&a, &b| agreement[a].total_cmp(&agreement[b]));
    let mut labels = [0; 64];
    for &bit in order.iter().cycle().take(ROUNDS * order.len()) {
        scale(&mut chances, labels[bit], 1.0 / agreement[bit]);
        labels[bit] = best_label(&chances);
        scale(&mut chances, labels[bit], agreement[bit]);
    }
    labels
}

/// The label whose masks have the greatest sum of `chances`. One Walsh–Hadamard transform gives, for
/// every label, the sum of the other masks less that of the label's masks.
fn best_label(chances: &[f64]) -> u16 {
    let mut sums = chances.to_vec();
    for half in (0..chances.len().ilog2()).map(|digit| 1 << digit) {
        for both in sums.chunks_exact_mut(2 * half) {
            let (even, odd) = both.split_at_mut(half);
            for (even, odd) in even.iter_mut().zip(odd) {
                let difference = *even - *odd;
                *even += *odd;
                *odd = difference;
            }
        }
    }
    (1..sums.len()).min_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(1) as u16
}
