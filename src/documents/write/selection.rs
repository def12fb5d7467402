//! Which documents of each source are kept, and which are removed.

use std::collections::HashMap;

use crate::documents::read::reading::Step;
use crate::documents::read::source::Source;

/// What becomes of a document.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Kept,
    Removed,
}

/// A source, and whether each of its documents is written.
pub struct Portion<'a> {
    pub source: Source,
    pub keep: &'a [bool],
}

/// The fate of every document of the input, which can be looked up by source.
#[derive(Default)]
pub struct Selection {
    /// Whether what could not be read is neither kept nor removed, rather than kept.
    drops_unchecked: bool,
    /// For each source so far, the position of its first document.
    starts: Vec<u32>,
    documents: u32,
    /// The positions of the documents that are neither kept nor removed.
    unchecked: Vec<u32>,
    /// The sources that were skipped whole although they were to be divided, and whether each may hold text.
    left_out: HashMap<usize, bool>,
    kept: Vec<bool>,
    removed: Vec<bool>,
}

impl Selection {
    pub fn new(drops_unchecked: bool) -> Self {
        Self { drops_unchecked, ..Self::default() }
    }

    /// Follows the reading of the input, step by step.
    pub fn note<T>(&mut self, step: &Step<T>) {
        match step {
            Step::Document(document) => {
                self.starts.resize(document.source + 1, self.documents);
                if document.is_unchecked && self.drops_unchecked {
                    self.unchecked.push(self.documents);
                }
                self.documents = self.documents.saturating_add(1);
            }
            Step::LeftOut(totals) => {
                self.left_out.insert(totals.source, totals.is_unchecked);
            }
        }
    }

    /// Takes the decision on each document that has been noted.
    pub fn decide(&mut self, keep: Vec<bool>) {
        self.removed = keep.iter().map(|is_kept| !is_kept).collect();
        self.kept = keep;
        for &position in &self.unchecked {
            self.kept[position as usize] = false;
        }
    }

    pub fn documents(&self) -> usize {
        self.kept.len()
    }

    pub fn has_removed(&self) -> bool {
        self.removed.contains(&true)
    }

    /// Whether it was skipped whole although it was to be divided.
    pub fn is_left_out(&self, source: &Source) -> bool {
        self.left_out.contains_key(&source.number)
    }

    /// Whether it is left out, and gets no copy either.
    pub fn is_dropped(&self, source: &Source) -> bool {
        self.drops_unchecked && self.left_out.get(&source.number) == Some(&true)
    }

    /// Whether any of it is neither kept nor removed.
    pub fn loses_unchecked(&self, source: &Source) -> bool {
        let kept = self.of(source, Fate::Kept);
        let removed = self.of(source, Fate::Removed);
        self.is_dropped(source)
            || kept.iter().zip(removed).any(|(is_kept, is_removed)| !is_kept && !is_removed)
    }

    /// Whether each of its documents has this fate.
    pub fn of(&self, source: &Source, fate: Fate) -> &[bool] {
        let start = |number| *self.starts.get(number).unwrap_or(&self.documents) as usize;
        let all = match fate {
            Fate::Kept => &self.kept,
            Fate::Removed => &self.removed,
        };
        &all[start(source.number)..start(source.number + 1)]
    }

    /// How many of its documents have this fate.
    pub fn count(&self, source: &Source, fate: Fate) -> usize {
        self.of(source, fate).iter().filter(|&&has_fate| has_fate).count()
    }

    pub fn portion(&self, source: Source, fate: Fate) -> Portion<'_> {
        Portion { keep: self.of(&source, fate), source }
    }
}
