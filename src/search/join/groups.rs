//! Connected groups of entries, by union-find.

use crate::Result;
use crate::search::position::Position;
use crate::support::spill::Paged;

/// Entries are numbered through all segments. Each knows how far before it its parent stands, which is 0
/// for a root. So a group's root is its least position.
pub(crate) struct Groups {
    /// The number of each segment's first entry, and the count of all.
    starts: Vec<u64>,
    /// The lower half of each entry's step back to its parent.
    lower_steps: Paged<u32>,
    /// The upper half, which is used only beyond 2³² entries.
    upper_steps: Paged<u32>,
    memory: usize,
}

impl Groups {
    /// For segments of so many `entries` each. What does not fit the `memory` lies in a temporary file.
    pub fn new(entries: impl Iterator<Item = u32>, memory: usize) -> Self {
        let mut starts = vec![0];
        let mut count = 0;
        for in_segment in entries {
            count += u64::from(in_segment);
            starts.push(count);
        }
        let halves = if count > u32::MAX.into() { 2 } else { 1 };
        let memory = memory.min(4 * halves * count as usize);
        Self {
            starts,
            lower_steps: Paged::new(memory / halves),
            upper_steps: Paged::new(memory / halves),
            memory,
        }
    }

    /// What it may take of the process's private memory.
    pub fn bytes(&self) -> usize {
        self.memory
    }

    fn count(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    #[inline]
    fn number(&self, position: Position) -> u64 {
        self.starts[position.segment()] + u64::from(position.entry())
    }

    #[inline]
    fn position(&self, number: u64) -> Position {
        let segment = self.starts.partition_point(|&start| start <= number) - 1;
        Position::new(segment, (number - self.starts[segment]) as u32)
    }

    #[inline]
    fn parent(&mut self, number: u64) -> Result<u64> {
        let upper = if number > u32::MAX.into() { self.upper_steps.get(number)? } else { 0 };
        Ok(number - (u64::from(upper) << 32 | u64::from(self.lower_steps.get(number)?)))
    }

    #[inline]
    fn set_parent(&mut self, number: u64, parent: u64) -> Result<()> {
        let step = number - parent;
        if number > u32::MAX.into() {
            *self.upper_steps.at(number)? = (step >> 32) as u32;
        }
        *self.lower_steps.at(number)? = step as u32;
        Ok(())
    }

    /// Halves the path to the root on its way.
    #[inline]
    fn root(&mut self, mut number: u64) -> Result<u64> {
        loop {
            let parent = self.parent(number)?;
            let grandparent = if parent == number { parent } else { self.parent(parent)? };
            if grandparent == parent {
                return Ok(parent);
            }
            self.set_parent(number, grandparent)?;
            number = grandparent;
        }
    }

    #[inline]
    pub fn prefetch(&self, position: Position) {
        self.lower_steps.prefetch(self.number(position));
    }

    #[inline]
    pub fn connect(&mut self, a: Position, b: Position) -> Result<()> {
        let a = self.root(self.number(a))?;
        let b = self.root(self.number(b))?;
        if a == b { Ok(()) } else { self.set_parent(a.max(b), a.min(b)) }
    }

    #[inline]
    pub fn root_of(&mut self, position: Position) -> Result<Position> {
        self.root(self.number(position)).map(|root| self.position(root))
    }

    /// Shows `visit` each linked position but the roots, with its root.
    pub fn for_each_child(
        &mut self,
        mut visit: impl FnMut(Position, Position) -> Result<()>,
    ) -> Result<()> {
        for number in 0..self.count() {
            let root = self.root(number)?;
            if root != number {
                visit(self.position(number), self.position(root))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_may_stand_more_than_four_billion_entries_before() {
        let mut groups = Groups::new([1 << 30; 6].into_iter(), 1 << 30);
        let first = Position::new(0, 7);
        let middle = Position::new(4, 30);
        let last = Position::new(5, 9);
        groups.connect(last, middle).unwrap();
        assert_eq!(groups.root_of(last).unwrap(), middle);
        groups.connect(first, last).unwrap();
        assert_eq!([middle, last].map(|member| groups.root_of(member).unwrap()), [first; 2]);
    }
}
