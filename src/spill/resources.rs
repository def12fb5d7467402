use std::path::Path;
use std::sync::Arc;

use super::item::Item;
use super::sorter::Sorter;

/// What building a segment may use.
#[derive(Clone)]
pub(crate) struct Resources {
    pub memory: usize,
    pub threads: usize,
    /// Where to spill.
    pub folder: Arc<Path>,
}

impl Resources {
    /// A sorter for records of `stride` items, in so much of the memory.
    pub fn sorter<T: Item>(&self, memory: usize, stride: usize) -> Sorter<T> {
        Sorter::new(self.folder.clone(), memory, stride)
    }
}
