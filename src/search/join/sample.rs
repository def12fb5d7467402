//! A few of the real fingerprints, which foretell what a join will meet.

use super::cover::{Agreement, Mask};
use super::folded::Folded;
use super::source::JoinSource;
use crate::kernel::PanelBuf;
use crate::search::position::Position;
use crate::{Kernel, Result};

const MOST_OF_A_SIDE: u64 = 8192;
/// So many that are connected in a sample stand for a crowd.
const LEAST_CROWD: usize = 8;

/// The fingerprints that are drawn from both sides. Its figures are scaled to the whole join.
pub(super) struct Sample {
    words: usize,
    /// Those of the left side, if there are two, and then those of the right.
    fingerprints: Vec<u64>,
    /// A join does not compare two of one group. Between two sides, each is a group.
    groups: Vec<u64>,
    /// The pairs that one of the sample's stands for.
    scale: f64,
    /// The fingerprints of both sides.
    pub rows: f64,
    /// Those that lie in known crowds.
    pub crowded_rows: f64,
    /// Whether the join only has to connect a crowd.
    pub connects_crowds: bool,
}

/// What is drawn from one side.
pub(super) struct Draw {
    fingerprints: Vec<u64>,
    /// For each, a number that only those of one entry share.
    owners: Vec<u64>,
    /// The fingerprints that each stands for.
    weight: f64,
}

/// The pairs that share a bucket of one mask.
pub(super) struct BucketMates {
    pub all: f64,
    /// Those that are near in the mask's word.
    pub near: f64,
}

/// One word of a sampled fingerprint, as one mask sees it.
struct MaskedWord {
    key: u64,
    group: u64,
    word: u64,
}

impl Draw {
    pub fn of_folded(folded: &Folded) -> Result<Self> {
        let mut reader = folded.reader();
        Self::new(folded.len(), folded.words(), |index, fingerprint| {
            reader.read(index, fingerprint)?;
            reader.owner(index).map(Some)
        })
    }

    pub fn of_source(source: JoinSource) -> Result<Self> {
        Self::new(source.rows(), source.words, |row, fingerprint| {
            Ok(source.read(row, fingerprint)?.map(Position::to_bits))
        })
    }

    /// Takes one from each of some equal stretches. Their pairs are about as many as the `rows`.
    /// `read` returns a row's owner, if it counts.
    fn new(
        rows: u64,
        words: usize,
        mut read: impl FnMut(u64, &mut [u64]) -> Result<Option<u64>>,
    ) -> Result<Self> {
        let count = (2 * rows.isqrt()).clamp(64, MOST_OF_A_SIDE).min(rows);
        let mut fingerprints = Vec::new();
        let mut owners = Vec::new();
        let fingerprint = &mut vec![0; words];
        for stretch in 0..count {
            let start = stretch * rows / count;
            let end = (stretch + 1) * rows / count;
            let jitter = xxhash_rust::xxh3::xxh3_64(&stretch.to_le_bytes()) % (end - start);
            if let Some(owner) = read(start + jitter, fingerprint)? {
                fingerprints.extend_from_slice(fingerprint);
                owners.push(owner);
            }
        }
        Ok(Self { fingerprints, owners, weight: rows as f64 / count.max(1) as f64 })
    }

    fn rows(&self) -> f64 {
        self.weight * self.owners.len() as f64
    }
}

impl Sample {
    /// Without a `left` side, the fingerprints of one entry are a group.
    pub fn new(left: Option<Draw>, right: Draw, words: usize) -> Self {
        let Some(left) = left else {
            let scale = right.weight * right.weight;
            let rows = right.rows();
            let Draw { fingerprints, owners: groups, .. } = right;
            return Self {
                words,
                fingerprints,
                groups,
                scale,
                rows,
                crowded_rows: 0.0,
                connects_crowds: false,
            };
        };
        Self {
            words,
            groups: [vec![0; left.owners.len()], vec![1; right.owners.len()]].concat(),
            scale: left.weight * right.weight,
            rows: left.rows() + right.rows(),
            fingerprints: [left.fingerprints, right.fingerprints].concat(),
            crowded_rows: 0.0,
            connects_crowds: false,
        }
    }

    pub fn words(&self) -> usize {
        self.words
    }

    fn fingerprints(&self) -> impl Iterator<Item = &[u64]> {
        self.fingerprints.chunks_exact(self.words)
    }

    fn for_each_near_pair(&self, kernel: Kernel, radius: u32, mut visit: impl FnMut(usize, usize)) {
        let mut earlier = PanelBuf::new(self.words);
        let mut near = Vec::new();
        for (later, fingerprint) in self.fingerprints().enumerate() {
            near.clear();
            kernel.scan(earlier.panel(), fingerprint, radius, &mut near);
            near.iter().for_each(|near| visit(near.index as usize, later));
            earlier.push(fingerprint);
        }
    }

    /// Makes a group of each set of equal fingerprints, which a join would fold.
    pub fn fold_equals(&mut self, kernel: Kernel) {
        let mut groups = self.groups.clone();
        self.for_each_near_pair(kernel, 0, |earlier, later| groups[later] = groups[earlier]);
        self.groups = groups;
    }

    /// Makes a group of each crowd, which a join for clusters connects without meeting its pairs.
    pub fn unite_crowds(&mut self, kernel: Kernel, radius: u32) {
        self.connects_crowds = true;
        let mut parents = Vec::from_iter(0..self.groups.len());
        let root = |parents: &mut [usize], mut member: usize| {
            while parents[member] != member {
                parents[member] = parents[parents[member]];
                member = parents[member];
            }
            member
        };
        self.for_each_near_pair(kernel, radius, |a, b| {
            let a = root(&mut parents, a);
            let b = root(&mut parents, b);
            parents[a.max(b)] = a.min(b);
        });
        let roots = Vec::from_iter((0..parents.len()).map(|member| root(&mut parents, member)));
        let mut sizes = vec![0; roots.len()];
        roots.iter().for_each(|&root| sizes[root] += 1);
        for (member, &root) in roots.iter().enumerate() {
            if sizes[root] >= LEAST_CROWD {
                self.groups[member] = self.groups[root];
                self.crowded_rows += self.rows / roots.len() as f64;
            }
        }
    }

    pub fn agreements(&self) -> Vec<Agreement> {
        let mut ones = vec![[0u32; 64]; self.words];
        for fingerprint in self.fingerprints() {
            for (counts, word) in ones.iter_mut().zip(fingerprint) {
                (0..64).for_each(|bit| counts[bit] += (word >> bit & 1) as u32);
            }
        }
        // A bit that never varied here may still do so elsewhere.
        let agreement = |ones: u32| {
            let fraction = (f64::from(ones) + 0.5) / (self.groups.len() as f64 + 1.0);
            fraction * fraction + (1.0 - fraction) * (1.0 - fraction)
        };
        ones.into_iter().map(|counts| counts.map(agreement)).collect()
    }

    /// All that a join would have to compare without masks.
    pub fn pairs(&self) -> f64 {
        let mut groups = self.groups.clone();
        groups.sort_unstable();
        self.scale * pairs_between(groups.chunk_by(u64::eq).map(<[u64]>::len))
    }

    /// The pairs within `radius` that a join would have to find.
    pub fn near_pairs(&self, kernel: Kernel, radius: u32) -> f64 {
        let mut count = 0u64;
        self.for_each_near_pair(kernel, radius, |a, b| {
            count += u64::from(self.groups[a] != self.groups[b]);
        });
        self.scale * count as f64
    }

    pub fn bucket_mates(&self, mask: &Mask) -> BucketMates {
        let masked = self.fingerprints().zip(&self.groups).map(|(fingerprint, &group)| {
            let word = fingerprint[mask.word];
            MaskedWord { key: word & mask.bits, group, word }
        });
        let mut masked = Vec::from_iter(masked);
        masked.sort_unstable_by_key(|word| u128::from(word.key) << 64 | u128::from(word.group));

        let mut all = 0.0;
        let mut near = 0.0;
        for bucket in masked.chunk_by(|a, b| a.key == b.key).filter(|bucket| bucket.len() > 1) {
            let pairs = pairs_between(bucket.chunk_by(|a, b| a.group == b.group).map(<[_]>::len));
            // One partner each tells how many are near, and the one across is likeliest of another group.
            let across = bucket.iter().cycle().skip(bucket.len() / 2);
            let tried = bucket.iter().zip(across).filter(|(a, b)| a.group != b.group);
            let are_near =
                tried.clone().filter(|(a, b)| (a.word ^ b.word).count_ones() <= mask.word_radius);
            all += pairs;
            near += pairs * are_near.count() as f64 / tried.count().max(1) as f64;
        }
        BucketMates { all: self.scale * all, near: self.scale * near }
    }
}

/// The pairs of two members of different groups, given the groups' sizes.
fn pairs_between(sizes: impl Iterator<Item = usize>) -> f64 {
    let mut members = 0;
    let mut pairs = 0;
    for size in sizes {
        pairs += members * size;
        members += size;
    }
    pairs as f64
}
