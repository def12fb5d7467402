//! Connected groups, by union-find over only the serials that have a link.

use std::collections::HashMap;

use super::links::Link;

/// A table that is this sparse takes no more memory than a map, within a factor of two.
const SERIALS_PER_NODE: u64 = 4;

/// Halves the path to the root on its way.
#[inline]
pub(super) fn root_of(parents: &mut [usize], mut node: usize) -> usize {
    while parents[node] != node {
        parents[node] = parents[parents[node]];
        node = parents[node];
    }
    node
}

#[derive(Default)]
pub(crate) struct Groups {
    /// For the lowest serials, once they are dense enough for a table: their nodes plus one.
    table: Vec<usize>,
    others: HashMap<u64, usize>,
    parents: Vec<usize>,
}

impl Groups {
    pub fn connect(&mut self, link: Link) {
        let (a, b) = (self.root_of_serial(link.a), self.root_of_serial(link.b));
        self.parents[a.max(b)] = a.min(b);
    }

    fn root_of_serial(&mut self, serial: u64) -> usize {
        let next = self.parents.len();
        if (self.table.len() as u64..SERIALS_PER_NODE * next as u64).contains(&serial) {
            self.widen_table((serial as usize + 1).next_power_of_two());
        }
        let place = match usize::try_from(serial).ok().and_then(|serial| self.table.get_mut(serial))
        {
            Some(place) => place,
            None => self.others.entry(serial).or_default(),
        };
        if *place == 0 {
            *place = next + 1;
            self.parents.push(next);
        }
        root_of(&mut self.parents, *place - 1)
    }

    #[cold]
    fn widen_table(&mut self, length: usize) {
        self.table.resize(length, 0);
        for (serial, node) in self.others.extract_if(|&serial, _| serial < length as u64) {
            self.table[serial as usize] = node;
        }
    }

    /// Every linked serial in ascending order, with a label that its group alone has.
    pub fn into_members(self) -> Vec<(u64, usize)> {
        let Self { table, others, mut parents } = self;
        let nodes = (0..).zip(table).filter(|&(_, node)| node > 0).chain(others);
        let mut members =
            Vec::from_iter(nodes.map(|(serial, node)| (serial, root_of(&mut parents, node - 1))));
        members.sort_unstable();
        members
    }
}
