//! Room for reading a segment where it does not lie in memory.

use crate::store::{Access, Buffer};

/// A buffer for each array that is read by row or by entry, so that reading them in turn evicts nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    pub(super) column: Buffer,
    pub(super) ids: StringBuffers,
    pub(super) owners: Buffer,
    pub(super) removed: Buffer,
    pub(super) rows: Buffer,
    pub(super) lists: Buffer,
    /// Made at the first use, as those of the attributes are. A search needs none, and would notice
    /// their making.
    data: Option<StringBuffers>,
    attributes: Vec<Buffer>,
}

#[derive(Default)]
pub(super) struct StringBuffers {
    pub ends: Buffer,
    pub bytes: Buffer,
}

impl Buffers {
    pub fn new(access: Access) -> Self {
        Self {
            column: Buffer::new(access),
            ids: StringBuffers::new(access),
            owners: Buffer::new(access),
            removed: Buffer::new(access),
            rows: Buffer::new(access),
            lists: Buffer::new(access),
            data: None,
            attributes: Vec::new(),
        }
    }

    pub(super) fn data(&mut self) -> &mut StringBuffers {
        self.data.get_or_insert_with(|| StringBuffers::new(self.column.access))
    }

    pub(super) fn attribute(&mut self, column: usize) -> &mut Buffer {
        while self.attributes.len() <= column {
            self.attributes.push(Buffer::new(self.column.access));
        }
        &mut self.attributes[column]
    }
}

impl StringBuffers {
    fn new(access: Access) -> Self {
        Self { ends: Buffer::new(access), bytes: Buffer::new(access) }
    }
}
