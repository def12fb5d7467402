//! A proof that two sets are not similar enough, without reading either.
//!
//! An outline has a bit for each of 1,024 classes of features, which says whether the set has an odd
//! number of them. Where two outlines differ, one set has a feature that the other lacks.

use crate::Kernel;

const WORDS: usize = 16;
/// The texts that are verified again and again are recent ones from the same template.
const CACHED: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
struct Outline {
    /// Plus one.
    position: u32,
    features: u32,
    parities: [u64; WORDS],
}

#[derive(Default)]
pub struct Outlines {
    own: Outline,
    cached: Vec<Outline>,
}

impl Outlines {
    /// Takes the text that others will be compared with.
    pub fn begin(&mut self, position: usize, features: &[u64]) {
        self.note(position, features);
        self.own = self.cached[position % CACHED];
    }

    pub fn note(&mut self, position: usize, features: &[u64]) {
        let mut parities = [0; WORDS];
        features.iter().for_each(|own| parities[(own >> 6) as usize % WORDS] ^= 1 << (own % 64));
        self.cached.resize(self.cached.len().max(position % CACHED + 1), Outline::default());
        self.cached[position % CACHED] =
            Outline { position: position as u32 + 1, features: features.len() as u32, parities };
    }

    /// The most that its Jaccard index with the text at `position` can be, if that has an outline.
    pub fn at_most(&self, position: usize, kernel: Kernel) -> Option<f64> {
        let other =
            self.cached.get(position % CACHED).filter(|own| own.position == position as u32 + 1)?;
        let total = u64::from(self.own.features) + u64::from(other.features);
        let shared = (total - u64::from(kernel.distance(&self.own.parities, &other.parities))) / 2;
        Some(shared as f64 / (total - shared) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::shingles::jaccard;

    #[test]
    fn the_bound_holds_and_is_close() {
        let (mut rng, mut outlines) = (fastrand::Rng::with_seed(8), Outlines::default());
        for size in 1..1000 {
            let mut all = Vec::from_iter((0..size).map(|_| rng.u64(..)));
            all.sort_unstable();
            let [a, b] = [(); 2].map(|()| {
                Vec::from_iter(all.iter().copied().filter(|own| *own == all[0] || rng.u8(..8) > 0))
            });
            outlines.note(size, &a);
            outlines.begin(size + 1, &b);
            let most = outlines.at_most(size, Kernel::default()).unwrap();
            assert!((0.0..0.1).contains(&(most - jaccard(&a, &b))), "{size}");
            assert_eq!(outlines.at_most(size + CACHED, Kernel::default()), None);
        }
    }
}
