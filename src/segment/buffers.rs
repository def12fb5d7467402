use crate::store::{Access, Buffer};

/// A buffer for each array that is read by row or by entry, so that reading them in turn evicts nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    pub(super) column: Buffer,
    pub(super) ids: [Buffer; 2],
    pub(super) owners: Buffer,
    pub(super) removed: Buffer,
    pub(super) rows: Buffer,
    pub(super) lists: Buffer,
    /// For the data and then the attributes. A search needs none, and would notice their making.
    others: Vec<[Buffer; 2]>,
}

impl Buffers {
    pub fn new(access: Access) -> Self {
        let [column, owners, removed, rows, lists, ids @ ..] = [access; 7].map(Buffer::new);
        Self { column, ids, owners, removed, rows, lists, others: Vec::new() }
    }

    fn other(&mut self, position: usize) -> &mut [Buffer; 2] {
        while self.others.len() <= position {
            self.others.push([self.column.access; 2].map(Buffer::new));
        }
        &mut self.others[position]
    }

    pub(super) fn data(&mut self) -> &mut [Buffer; 2] {
        self.other(0)
    }

    pub(super) fn attribute(&mut self, column: usize) -> &mut Buffer {
        &mut self.other(1 + column / 2)[column % 2]
    }
}
