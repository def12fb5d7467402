//! Which documents of each source are kept.

use std::collections::HashSet;

use crate::documents::read::reading::Step;
use crate::documents::read::source::Source;

/// A source, and whether each of its documents is kept.
pub struct Part<'a> {
    pub source: Source,
    pub keep: &'a [bool],
}

#[derive(Default)]
pub struct Kept {
    /// For each source so far, the position of its first document.
    starts: Vec<u32>,
    documents: u32,
    /// The sources that were skipped whole, although they were to be divided.
    left_out: HashSet<usize>,
    keep: Vec<bool>,
}

impl Kept {
    pub fn note<T>(&mut self, step: &Step<T>) {
        match step {
            Step::Document(document) => {
                self.starts.resize(document.source + 1, self.documents);
                self.documents = self.documents.saturating_add(1);
            }
            Step::LeftOut(tally) => _ = self.left_out.insert(tally.source),
        }
    }

    /// Takes the decision on each document that has been noted.
    pub fn decide(&mut self, keep: Vec<bool>) {
        self.keep = keep;
    }

    /// From now on the removed documents count as the kept.
    pub fn invert(&mut self) {
        self.keep.iter_mut().for_each(|own| *own = !*own);
    }

    pub fn is_left_out(&self, source: &Source) -> bool {
        self.left_out.contains(&source.number)
    }

    pub fn part(&self, source: Source) -> Part<'_> {
        Part { keep: &self.keep[self.positions(&source)], source }
    }

    pub fn positions(&self, source: &Source) -> std::ops::Range<usize> {
        let start = |number| *self.starts.get(number).unwrap_or(&self.documents) as usize;
        start(source.number)..start(source.number + 1)
    }
}
