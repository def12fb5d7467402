//! Connects a crowd of near fingerprints without meeting each of its pairs.
//!
//! The crowd is split by its bits into a tree, and each part is compared with each other. Two parts
//! are skipped if the bits that each has throughout put them too far apart, or if they are already
//! one group.

use std::ops::Range;

use crate::Result;
use crate::work::bisect::partition_point;
use crate::work::progress::Pulse;

const LEAF: usize = 8;
/// Deeper parts are halved, which bounds the recursion whatever the bits are.
const MAX_DEPTH_BY_BITS: usize = 96;

struct Part {
    members: Range<usize>,
    halves: Option<[usize; 2]>,
    /// Whether its members are known to be one group.
    is_joined: bool,
}

struct Crowd<'a, 'm> {
    fingerprints: &'a [u64],
    words: usize,
    radius: u32,
    parts: Vec<Part>,
    /// For each word of each part: the bits that all members have, and those that any has.
    bounds: Vec<(u64, u64)>,
    parents: Vec<usize>,
    links: Vec<(usize, usize)>,
    pulse: &'a mut Pulse<'m>,
}

/// Fewer links than fingerprints, which connect all that pairs within `radius` do. The fingerprints
/// ascend and lie one after another, and the links are positions among them.
pub(super) fn spanning_links(
    fingerprints: &[u64],
    words: usize,
    radius: u32,
    pulse: &mut Pulse,
) -> Result<Vec<(usize, usize)>> {
    let count = fingerprints.len() / words;
    let ((parts, bounds, links), parents) = (Default::default(), (0..count).collect());
    let mut crowd = Crowd { fingerprints, words, radius, parts, bounds, parents, links, pulse };
    if count > 1 {
        crowd.connect_within(0..count, 0)?;
    }
    Ok(crowd.links)
}

impl<'a> Crowd<'a, '_> {
    fn fingerprint(&self, member: usize) -> &'a [u64] {
        &self.fingerprints[member * self.words..][..self.words]
    }

    fn bounds(&self, part: usize) -> &[(u64, u64)] {
        &self.bounds[part * self.words..][..self.words]
    }

    /// Connects `members` among themselves, and returns the part that they make.
    fn connect_within(&mut self, members: Range<usize>, depth: usize) -> Result<usize> {
        let mut halves = None;
        if members.len() <= LEAF {
            members.clone().for_each(|member| self.compare(member, member + 1..members.end));
            for word in 0..self.words {
                let words = members.clone().map(|member| self.fingerprint(member)[word]);
                self.bounds
                    .push(words.fold((u64::MAX, 0), |(all, any), word| (all & word, any | word)));
            }
        } else {
            let middle = self.split(members.clone(), depth);
            let low = self.connect_within(members.start..middle, depth + 1)?;
            let high = self.connect_within(middle..members.end, depth + 1)?;
            self.connect_between(low, high)?;
            for word in 0..self.words {
                let (low, high) = (self.bounds(low)[word], self.bounds(high)[word]);
                self.bounds.push((low.0 & high.0, low.1 | high.1));
            }
            halves = Some([low, high]);
        }
        self.parts.push(Part { members, halves, is_joined: false });
        self.review(self.parts.len() - 1);
        Ok(self.parts.len() - 1)
    }

    /// The first member that has the highest of the bits in which they differ.
    fn split(&self, members: Range<usize>, depth: usize) -> usize {
        let (first, last) = (self.fingerprint(members.start), self.fingerprint(members.end - 1));
        let word = (0..self.words).find(|&word| first[word] != last[word]);
        let Some(word) = word.filter(|_| depth < MAX_DEPTH_BY_BITS) else {
            return members.start.midpoint(members.end);
        };
        let bit = 1 << (first[word] ^ last[word]).ilog2();
        let inner = members.start + 1..members.end - 1;
        partition_point(inner, |member| self.fingerprint(member)[word] & bit == 0)
    }

    fn connect_between(&mut self, a: usize, b: usize) -> Result<()> {
        if self.are_one_group(a, b) {
            return Ok(());
        }
        let certain = |(a, b): (&(u64, u64), &(u64, u64))| (a.0 & !b.1 | b.0 & !a.1).count_ones();
        if self.bounds(a).iter().zip(self.bounds(b)).map(certain).sum::<u32>() > self.radius {
            return Ok(());
        }
        self.pulse.add(Pulse::LOOKUP * self.words)?;
        let size = |part: usize| self.parts[part].members.len();
        let (larger, smaller) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        match self.parts[larger].halves {
            Some(halves) => {
                halves.into_iter().try_for_each(|half| self.connect_between(half, smaller))?
            }
            None => {
                let [own, others] = [larger, smaller].map(|part| self.parts[part].members.clone());
                own.for_each(|member| self.compare(member, others.clone()));
                self.review(smaller);
            }
        }
        self.review(larger);
        Ok(())
    }

    fn compare(&mut self, member: usize, others: Range<usize>) {
        for other in others {
            let words = self.fingerprint(member).iter().zip(self.fingerprint(other));
            if words.map(|(a, b)| (a ^ b).count_ones()).sum::<u32>() <= self.radius {
                let (a, b) = (self.root(member), self.root(other));
                if a != b {
                    self.parents[a.max(b)] = a.min(b);
                    self.links.push((member, other));
                }
            }
        }
    }

    /// Notes whether a part has become one group.
    fn review(&mut self, part: usize) {
        let Part { ref members, halves, is_joined } = self.parts[part];
        let mut members = members.clone();
        self.parts[part].is_joined = is_joined
            || match halves {
                Some([low, high]) => self.are_one_group(low, high),
                None => {
                    let root = self.root(members.start);
                    members.all(|member| self.root(member) == root)
                }
            };
    }

    fn are_one_group(&mut self, a: usize, b: usize) -> bool {
        let [a, b] =
            [a, b].map(|part| self.parts[part].is_joined.then_some(self.parts[part].members.start));
        a.zip(b).is_some_and(|(a, b)| self.root(a) == self.root(b))
    }

    /// Halves the path to the root on its way.
    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }
}
