//! Connected groups, by union-find over only the positions that have a link.

use super::links::Link;
use crate::Result;
use crate::spill::Paged;

/// Positions that differ only in so many low bits lie side by side in the table.
const NEAR_BITS: u32 = 8;
const LEAST_BITS: u32 = 10;

/// A hash table from each position that is no root to its parent, which is lower. So a slot whose
/// position is 0 is empty, and a group's root is its least position.
pub(crate) struct Groups {
    slots: Paged<[u64; 2]>,
    bits: u32,
    count: u64,
    memory: usize,
}

impl Groups {
    pub fn new(memory: usize) -> Self {
        Self::with_bits(LEAST_BITS, memory)
    }

    fn with_bits(bits: u32, memory: usize) -> Self {
        Self { slots: Paged::new(memory), bits, count: 0, memory }
    }

    pub fn connect(&mut self, link: Link) -> Result<()> {
        let (a, b) = (self.root_of(link.a)?, self.root_of(link.b)?);
        if a == b {
            return Ok(());
        }
        if self.count >> (self.bits - 1) > 0 {
            let mut wider = Self::with_bits(self.bits + 1, self.memory);
            self.for_each_child(|child, root| wider.add(child, root))?;
            *self = wider;
        }
        self.add(a.max(b), a.min(b))
    }

    fn add(&mut self, child: u64, parent: u64) -> Result<()> {
        self.count += 1;
        self.slot(child).map(|slot| *slot = [child, parent])
    }

    /// The slot that holds `position`, or the empty one where it belongs.
    fn slot(&mut self, position: u64) -> Result<&mut [u64; 2]> {
        let hash = (position >> NEAR_BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut place = (hash >> (64 - self.bits)).wrapping_add(position % (1 << NEAR_BITS));
        // An odd step visits every slot, and this one clears a stretch of neighbours at once.
        loop {
            place &= (1 << self.bits) - 1;
            if [0, position].contains(&self.slots.at(place)?[0]) {
                return self.slots.at(place);
            }
            place += 1 << NEAR_BITS | 1;
        }
    }

    fn parent_of(&mut self, position: u64) -> Result<Option<u64>> {
        self.slot(position).map(|&mut [child, parent]| (child != 0).then_some(parent))
    }

    /// Halves the path to the root on its way.
    pub fn root_of(&mut self, mut position: u64) -> Result<u64> {
        while let Some(parent) = self.parent_of(position)? {
            let Some(grandparent) = self.parent_of(parent)? else { return Ok(parent) };
            self.slot(position)?[1] = grandparent;
            position = grandparent;
        }
        Ok(position)
    }

    /// Shows `visit` each linked position but the roots, with its root.
    pub fn for_each_child(&mut self, mut visit: impl FnMut(u64, u64) -> Result<()>) -> Result<()> {
        for place in 0..1 << self.bits {
            let [child, parent] = *self.slots.at(place)?;
            if child != 0 {
                visit(child, self.root_of(parent)?)?;
            }
        }
        Ok(())
    }
}
