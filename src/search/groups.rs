//! Connected groups, by union-find over only the serials that have a link.

use std::collections::HashMap;

use super::links::Link;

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
    nodes: HashMap<u64, usize>,
    parents: Vec<usize>,
}

impl Groups {
    pub fn connect(&mut self, link: Link) {
        let (a, b) = (self.root_of_serial(link.a), self.root_of_serial(link.b));
        self.parents[a.max(b)] = a.min(b);
    }

    fn root_of_serial(&mut self, serial: u64) -> usize {
        let node = *self.nodes.entry(serial).or_insert(self.parents.len());
        if node == self.parents.len() {
            self.parents.push(node);
        }
        root_of(&mut self.parents, node)
    }

    /// Every linked serial in ascending order, with a label that its group alone has.
    pub fn into_members(mut self) -> Vec<(u64, usize)> {
        let nodes = std::mem::take(&mut self.nodes);
        let mut members: Vec<_> = nodes
            .into_iter()
            .map(|(serial, node)| (serial, root_of(&mut self.parents, node)))
            .collect();
        members.sort_unstable();
        members
    }
}
