//! Brute force, too plain to be wrong, and seeded data to run it on.

use std::collections::BTreeMap;

use fastrand::Rng;
use hamdex::{Bits, Fingerprint, Hit, Hits, Id, Index, LoadSummary, Options, Pairs, Snapshot};
use tempfile::TempDir;

/// A fingerprint as bytes, so that the reference shares no arithmetic with the index.
pub trait TestBits: Fingerprint {
    fn bytes(self) -> [u8; 32];
    fn from_bytes(bytes: [u8; 32]) -> Self;

    fn random(rng: &mut Rng) -> Self {
        Self::from_bytes(std::array::from_fn(|_| rng.u8(..)))
    }

    /// A value at exactly `distance`. Half the time the flips crowd together, which strains the
    /// budgets of single blocks.
    fn flipped(self, distance: u32, rng: &mut Rng) -> Self {
        let span =
            if rng.bool() { Self::BITS } else { rng.u32(distance.min(Self::BITS)..=Self::BITS) };
        let start = rng.u32(..Self::BITS);
        let mut bytes = self.bytes();
        for offset in rng.choose_multiple(0..span, distance as usize) {
            let bit = (start + offset) % Self::BITS;
            bytes[bit as usize / 8] ^= 1 << (bit % 8);
        }
        Self::from_bytes(bytes)
    }
}

macro_rules! integer_bits {
    ($($integer:ty),*) => {$(
        impl TestBits for $integer {
            fn bytes(self) -> [u8; 32] {
                let mut bytes = [0; 32];
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_le_bytes());
                bytes
            }

            fn from_bytes(bytes: [u8; 32]) -> Self {
                Self::from_le_bytes(*bytes.first_chunk().unwrap())
            }
        }
    )*};
}
integer_bits!(u64, u128);

impl<const N: usize> TestBits for [u8; N] {
    fn bytes(self) -> [u8; 32] {
        std::array::from_fn(|byte| *self.get(byte).unwrap_or(&0))
    }

    fn from_bytes(bytes: [u8; 32]) -> Self {
        *bytes.first_chunk().unwrap()
    }
}

pub fn distance<F: TestBits>(a: F, b: F) -> u32 {
    let halves = |value: F| bytemuck::cast::<_, [u128; 2]>(value.bytes());
    halves(a).iter().zip(halves(b)).map(|(a, b)| (a ^ b).count_ones()).sum()
}

pub trait TestId: Id {
    /// A different id for each number, in another order, and of varied sizes.
    fn numbered(number: u64) -> Self;
}

impl TestId for u64 {
    fn numbered(number: u64) -> Self {
        match number % 8 {
            0 => u64::MAX - number,
            1 => number << 40,
            _ => number,
        }
    }
}

impl TestId for String {
    fn numbered(number: u64) -> Self {
        match number % 500 {
            _ if number == 0 => String::new(),
            7 => format!("{number}{}", "long ".repeat(1000)),
            8..50 => number.to_string(),
            _ => format!("é/{}\t{number}", number % 13),
        }
    }
}

pub type Model<I, F> = BTreeMap<I, F>;

pub fn search<I: Id, F: TestBits>(
    model: &Model<I, F>,
    query: F,
    k: usize,
    radius: u32,
) -> Vec<(u32, I)> {
    let all = model.iter().map(|(id, &stored)| (distance(stored, query), id));
    let mut hits: Vec<_> = all.filter(|hit| hit.0 <= radius).collect();
    hits.sort();
    hits.into_iter().take(k).map(|(distance, id)| (distance, id.clone())).collect()
}

pub fn plain<I>(hits: Vec<Hit<I>>) -> Vec<(u32, I)> {
    hits.into_iter().map(|hit| (hit.distance, hit.id)).collect()
}

/// The hits of a batch, as a list for each query.
pub fn nested<I: Id>(hits: Hits<I>) -> Vec<Vec<(u32, I)>> {
    let hit = |at: usize| (hits.distances[at], hits.ids[at].clone());
    hits.ranges().map(|range| range.map(hit).collect()).collect()
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Uniform,
    Clustered,
    Equal,
}

pub const SHAPES: [Shape; 3] = [Shape::Uniform, Shape::Clustered, Shape::Equal];

pub fn generate<F: TestBits>(shape: Shape, count: usize, rng: &mut Rng) -> Vec<F> {
    let centres =
        [F::random(rng), F::random(rng), F::from_bytes([0; 32]), F::from_bytes([0xff; 32])];
    let value = |_| match shape {
        Shape::Uniform => F::random(rng),
        Shape::Clustered => centres[rng.usize(..4)].flipped(rng.u32(0..F::BITS / 6), rng),
        Shape::Equal => centres[0],
    };
    (0..count).map(value).collect()
}

pub fn model_of<I: TestId, F>(fingerprints: impl IntoIterator<Item = F>) -> Model<I, F> {
    (0..).map(I::numbered).zip(fingerprints).collect()
}

pub fn index_of<I: Id, F: TestBits>(
    model: &Model<I, F>,
    options: &Options,
) -> (Index<F, I>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let index = Index::create_with(folder.path().join("test.hdx"), options).unwrap();
    index.bulk_load(model.clone()).unwrap();
    (index, folder)
}

pub fn temporary<F: Bits, I: Id>(options: &Options) -> Index<F, I> {
    Index::temporary(std::env::temp_dir(), options).unwrap()
}

/// Loads the items of `other` as one commit.
pub fn load_index<F: Bits, I: Id>(
    index: &Index<F, I>,
    other: &Snapshot<F, I>,
) -> hamdex::Result<LoadSummary> {
    let mut loader = index.load()?;
    loader.push_index(other)?;
    loader.commit()
}

pub fn sorted<I: Id, J: Id>(pairs: Pairs<I, J>) -> Vec<(I, J, u32)> {
    let mut pairs: Vec<_> =
        pairs.map(Result::unwrap).map(|pair| (pair.a, pair.b, pair.distance)).collect();
    pairs.sort();
    pairs
}

pub fn all_pairs<I: Id, J: Id, F: TestBits>(
    left: &Model<I, F>,
    right: &Model<J, F>,
    radius: u32,
) -> Vec<(I, J, u32)> {
    let mut pairs = Vec::new();
    for (a, &x) in left {
        let near = right.iter().filter(|&(_, &y)| distance(x, y) <= radius);
        pairs.extend(near.map(|(b, &y)| (a.clone(), b.clone(), distance(x, y))));
    }
    pairs
}

/// Spreads the least id along the pairs until nothing changes.
pub fn connected<I: Clone + Ord>(pairs: &[(I, I, u32)]) -> Vec<Vec<I>> {
    let mut least: BTreeMap<&I, &I> = pairs.iter().flat_map(|(a, b, _)| [(a, a), (b, b)]).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (a, b, _) in pairs {
            changed |= least[a] != least[b];
            let label = least[a].min(least[b]);
            least.extend([(a, label), (b, label)]);
        }
    }
    let mut groups = BTreeMap::<&I, Vec<I>>::new();
    least.into_iter().for_each(|(id, label)| groups.entry(label).or_default().push(id.clone()));
    groups.into_values().collect()
}
