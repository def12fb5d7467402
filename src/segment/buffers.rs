use crate::store::{Access, Buffer};

/// A buffer for each array that is read by row, so that reading them in turn evicts nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    pub(super) column: Buffer,
    pub(super) numbers: Buffer,
    pub(super) texts: Buffer,
    pub(super) removed: Buffer,
    pub(super) rows: Buffer,
    pub(super) lists: Buffer,
}

impl Buffers {
    pub fn new(access: Access) -> Self {
        let [column, numbers, texts, removed, rows, lists] = [access; 6].map(Buffer::new);
        Self { column, numbers, texts, removed, rows, lists }
    }
}
