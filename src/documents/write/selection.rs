//! Which documents of each source are kept, and which are removed.

use std::collections::HashMap;

use crate::documents::read::reading::Step;
use crate::documents::read::source::Source;

#[derive(Clone, Copy, PartialEq)]
pub enum Share {
    Kept,
    Removed,
}

/// A source, and whether each of its documents is written.
pub struct Part<'a> {
    pub source: Source,
    pub keep: &'a [bool],
}

#[derive(Default)]
pub struct Selection {
    /// Whether what could not be read is in neither share, rather than kept.
    drops_unchecked: bool,
    /// For each source so far, the position of its first document.
    starts: Vec<u32>,
    documents: u32,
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

    pub fn note<T>(&mut self, step: &Step<T>) {
        match step {
            Step::Document(document) => {
                self.starts.resize(document.source + 1, self.documents);
                if document.is_unchecked && self.drops_unchecked {
                    self.unchecked.push(self.documents);
                }
                self.documents = self.documents.saturating_add(1);
            }
            Step::LeftOut(totals) => _ = self.left_out.insert(totals.source, totals.is_unchecked),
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

    pub fn is_left_out(&self, source: &Source) -> bool {
        self.left_out.contains_key(&source.number)
    }

    /// Whether it is left out, and gets no copy either.
    pub fn is_dropped(&self, source: &Source) -> bool {
        self.drops_unchecked && self.left_out.get(&source.number) == Some(&true)
    }

    /// Whether any of it is in neither share.
    pub fn loses_unchecked(&self, source: &Source) -> bool {
        let [kept, removed] = [Share::Kept, Share::Removed].map(|share| self.of(source, share));
        self.is_dropped(source)
            || kept.iter().zip(removed).any(|(is_kept, is_removed)| !is_kept && !is_removed)
    }

    /// Whether each of its documents is in the share.
    pub fn of(&self, source: &Source, share: Share) -> &[bool] {
        let start = |number| *self.starts.get(number).unwrap_or(&self.documents) as usize;
        let all = if share == Share::Kept { &self.kept } else { &self.removed };
        &all[start(source.number)..start(source.number + 1)]
    }

    pub fn count(&self, source: &Source, share: Share) -> usize {
        self.of(source, share).iter().filter(|&&is_in| is_in).count()
    }

    pub fn part(&self, source: Source, share: Share) -> Part<'_> {
        Part { keep: self.of(&source, share), source }
    }
}
