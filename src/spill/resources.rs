use std::path::Path;
use std::sync::Arc;

use super::item::Item;
use super::sorter::Sorter;
use crate::work::progress::{Meter, Observer, Stage};

/// What a load may use.
#[derive(Clone)]
pub(crate) struct Resources {
    pub memory: usize,
    pub threads: usize,
    /// Where to spill.
    pub folder: Arc<Path>,
    pub observer: Option<Arc<Observer<'static>>>,
}

impl Resources {
    pub fn meter(&self, stage: Stage, total: Option<u64>) -> Meter<'_> {
        Meter::new(self.observer.as_deref(), stage, total)
    }

    /// A sorter for records of `stride` items, with one part in `parts` of the memory.
    pub(super) fn sorter<T: Item>(&self, parts: usize, stride: usize) -> Sorter<T> {
        Sorter::new(self.folder.clone(), self.memory / parts, stride)
    }
}
