//! A proof that two sets are not similar enough, without reading either.
//!
//! An outline has a bit for each of 1,024 classes of features, which says whether the set has an odd
//! number of them. Where two outlines differ, one set has a feature that the other lacks.

use crate::Kernel;

const WORDS: usize = 16;
/// So many outlines are cached. The texts that are verified again and again are recent ones from the
/// same template.
const CACHED: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
struct Outline {
    /// The text's position plus one, so that 0 marks an empty slot.
    owner: u32,
    features: u32,
    parities: [u64; WORDS],
}

impl Outline {
    fn new(position: usize, features: &[u64]) -> Self {
        let mut parities = [0; WORDS];
        for feature in features {
            parities[(feature >> 6) as usize % WORDS] ^= 1 << (feature % 64);
        }
        Self { owner: position as u32 + 1, features: features.len() as u32, parities }
    }
}

/// The outline of the text that is being settled, and those of recent texts.
#[derive(Default)]
pub struct Outlines {
    current: Outline,
    cached: Vec<Outline>,
}

impl Outlines {
    /// Takes the text that others will be compared with.
    pub fn begin(&mut self, position: usize, features: &[u64]) {
        self.note(position, features);
        self.current = self.cached[position % CACHED];
    }

    /// Caches a text's outline.
    pub fn note(&mut self, position: usize, features: &[u64]) {
        let slot = position % CACHED;
        if slot >= self.cached.len() {
            self.cached.resize(slot + 1, Outline::default());
        }
        self.cached[slot] = Outline::new(position, features);
    }

    /// The most that the current text's Jaccard index with the one at `position` can be, if that
    /// one's outline is cached.
    pub fn at_most(&self, position: usize, kernel: Kernel) -> Option<f64> {
        let other = self.cached.get(position % CACHED)?;
        if other.owner != position as u32 + 1 {
            return None;
        }
        let total = u64::from(self.current.features) + u64::from(other.features);
        let unshared = u64::from(kernel.distance(&self.current.parities, &other.parities));
        let shared = (total - unshared) / 2;
        Some(shared as f64 / (total - shared) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::shingles::jaccard;

    #[test]
    fn the_bound_holds_and_is_close() {
        let mut rng = fastrand::Rng::with_seed(8);
        let mut outlines = Outlines::default();
        for size in 1..1000 {
            let mut all = Vec::from_iter((0..size).map(|_| rng.u64(..)));
            all.sort_unstable();
            let mut subset = || {
                let is_chosen = |&feature: &u64| feature == all[0] || rng.u8(..8) > 0;
                Vec::from_iter(all.iter().copied().filter(is_chosen))
            };
            let a = subset();
            let b = subset();

            outlines.note(size, &a);
            outlines.begin(size + 1, &b);
            let most = outlines.at_most(size, Kernel::default()).unwrap();
            assert!((0.0..0.1).contains(&(most - jaccard(&a, &b))), "{size}");
            assert_eq!(outlines.at_most(size + CACHED, Kernel::default()), None);
        }
    }
}
